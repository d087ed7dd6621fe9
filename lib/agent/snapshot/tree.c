#include "agent/snapshot/tree.h"

#include "base/text.h"
#include "base/time.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <limits.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <signal.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/pidfd.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define LOWEST_PID 1000
/* A connection that has been silent for so long is taken for one that a client keeps for later. It
 * may have a few unread bytes, such as a server's farewell. */
#define IDLE_TIME (10 * SECOND_MS)
#define MOST_UNREAD_BYTES 1024
#define DELETED " (deleted)"

static void add_descriptors(pid_t pid, snapshot_holdings *holdings)
{
    AUTO_FREE char *path = mem_printf("/proc/%d/fd", pid);
    AUTO_DIR DIR *folder = opendir(path);
    char target[PATH_MAX];

    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        ssize_t length = readlinkat(dirfd(folder), entry->d_name, target, sizeof(target));

        if (length > 0)
            LIST_ADD(holdings, {mem_strndup(target, (size_t)length),
                                .fd = (int)strtol(entry->d_name, NULL, 10)});
    }
}

/* A line is "BEGIN-END MODE OFFSET DEVICE INODE PATH". */
static void add_mappings(pid_t pid, snapshot_holdings *holdings)
{
    AUTO_FREE char *path = mem_printf("/proc/%d/maps", pid), *line = NULL;
    AUTO_FILE FILE *maps = fopen(path, "re");

    for (size_t room = 0; maps && getline(&line, &room, maps) > 0;) {
        char *rest, *name = strpbrk(line, "/[");
        unsigned long begin = strtoul(line, &rest, 16), end = strtoul(rest + 1, NULL, 16);

        if (name)
            LIST_ADD(holdings, {mem_strndup(name, strcspn(name, "\n")), -1, begin, end - begin});
    }
}

snapshot_holdings snapshot_tree_holdings(pid_t pid)
{
    snapshot_holdings holdings = {0};

    add_mappings(pid, &holdings);
    add_descriptors(pid, &holdings);
    return holdings;
}

void snapshot_holdings_clear(snapshot_holdings *holdings)
{
    LIST_EACH(each, holdings)
        free(each->path);
    free(holdings->items);
}

/* A zombie has no memory. */
bool snapshot_tree_lives(pid_t pid)
{
    return agent_process_number(pid, "status", "VmSize", 10) > 0;
}

/* Each reading of that file walks all of the process's pages, so there is only one. */
static int64_t kibibytes_of(pid_t pid)
{
    static const char *const labels[] = {"Anonymous:", "Pss_Shmem:", "Swap:"};
    AUTO_FREE char *path = mem_printf("/proc/%d/smaps_rollup", pid), *line = NULL;
    AUTO_FILE FILE *sums = fopen(path, "re");
    int64_t kibibytes = 0;

    for (size_t room = 0; sums && getline(&line, &room, sums) > 0;)
        for (size_t i = 0; i < COUNT_OF(labels); i++)
            if (text_starts_with(line, labels[i]))
                kibibytes += strtoll(line + strlen(labels[i]), NULL, 10);
    return kibibytes;
}

/* CRIU writes a page that a fork shares with its parent for each of them. */
int64_t snapshot_tree_bytes(pid_t root)
{
    AUTO_LIST agent_pids tree = agent_process_tree(root);
    int64_t kibibytes = 0;

    LIST_EACH(pid, &tree)
        kibibytes += kibibytes_of(*pid);
    return kibibytes * 1024;
}

bool snapshot_tree_has_worked(pid_t root, int64_t *used_ns)
{
    AUTO_LIST agent_pids tree = agent_process_tree(root);
    int64_t before = *used_ns;

    *used_ns = 0;
    LIST_EACH(pid, &tree) {
        struct timespec used;
        clockid_t clock;

        if (clock_getcpuclockid(*pid, &clock) == 0 && clock_gettime(clock, &used) == 0)
            *used_ns += used.tv_sec * 1000000000 + used.tv_nsec;
    }
    return *used_ns != before;
}

/* Connections. */

struct endpoint {
    char text[INET6_ADDRSTRLEN + 32];
};

struct connection {
    struct endpoint own, peer;
    bool is_idle;
};
typedef LIST(struct connection) connection_list;

/* A server that takes both families sees an IPv4 address as ::ffff:1.2.3.4. */
static struct endpoint endpoint_of(int fd, __typeof__(getsockname) *which)
{
    struct sockaddr_storage address;
    socklen_t size = sizeof(address);
    char host[INET6_ADDRSTRLEN] = "", port[8] = "";
    struct endpoint endpoint;

    if (which(fd, (struct sockaddr *)&address, &size) == 0)
        getnameinfo((struct sockaddr *)&address, size, host, sizeof(host), port, sizeof(port),
                    NI_NUMERICHOST | NI_NUMERICSERV);
    snprintf(endpoint.text, sizeof(endpoint.text), "%s:%s",
             host + (text_starts_with(host, "::ffff:") ? strlen("::ffff:") : 0), port);
    return endpoint;
}

static void add_connection(int fd, connection_list *connections)
{
    struct tcp_info info;
    int unread = 0;

    if (getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof(info)}) < 0 ||
        info.tcpi_state == TCP_LISTEN || info.tcpi_state == TCP_CLOSE)
        return;
    ioctl(fd, FIONREAD, &unread);

    bool is_silent = info.tcpi_state == TCP_ESTABLISHED && info.tcpi_last_data_recv >= IDLE_TIME &&
                     info.tcpi_last_data_sent >= IDLE_TIME;
    LIST_ADD(connections,
             {endpoint_of(fd, getsockname), endpoint_of(fd, getpeername),
              (is_silent || info.tcpi_state == TCP_CLOSE_WAIT) && unread <= MOST_UNREAD_BYTES});
}

static void add_connections(pid_t pid, connection_list *connections)
{
    CLEANUP(snapshot_holdings_clear) snapshot_holdings holdings = {0};
    AUTO_CLOSE int process = pidfd_open(pid, 0);

    add_descriptors(pid, &holdings);
    LIST_EACH(each, &holdings) {
        AUTO_CLOSE int fd =
            text_starts_with(each->path, "socket:") ? pidfd_getfd(process, each->fd, 0) : -1;

        if (fd >= 0)
            add_connection(fd, connections);
    }
}

static bool check_connections(const connection_list *connections, struct error *error)
{
    LIST_EACH(each, connections) {
        LIST_EACH(other, connections)
            if (text_equal(each->peer.text, other->own.text))
                return error_set(error, "its processes talk over TCP, at %s, which cannot be saved",
                                 each->peer.text);
        if (!each->is_idle)
            return error_set(error, "it is using a connection to %s, which cannot be saved",
                             each->peer.text);
    }
    return true;
}

/* CRIU would find out only with the job frozen, and not say what it is. */
static bool has_io_uring(pid_t pid)
{
    CLEANUP(snapshot_holdings_clear) snapshot_holdings holdings = {0};

    add_descriptors(pid, &holdings);
    LIST_EACH(each, &holdings)
        if (text_equal(each->path, "anon_inode:[io_uring]"))
            return true;
    return false;
}

bool snapshot_tree_check(pid_t root, struct error *error)
{
    AUTO_LIST agent_pids tree = agent_process_tree(root);
    AUTO_LIST connection_list connections = {0};

    LIST_EACH(pid, &tree) {
        if (agent_process_number(*pid, "status", "Uid", 10))
            return error_set(error, "process %d does not run as root, so it cannot be restored",
                             *pid);
        if (has_io_uring(*pid))
            return error_set(
                error, "process %d has an io_uring, as torchrun does, which cannot be saved", *pid);
        add_connections(*pid, &connections);
    }
    return check_connections(&connections, error);
}

void snapshot_tree_signal(pid_t root, int signal)
{
    AUTO_LIST agent_pids tree = agent_process_tree(root);

    LIST_EACH(pid, &tree)
        kill(*pid, signal);
}

void snapshot_tree_kill_descendants(void)
{
    do
        agent_process_kill_descendants(getpid());
    while (waitpid(-1, NULL, __WALL) > 0);
}

static void drop_links_beside(const char *path)
{
    AUTO_FREE char *parent = mem_strndup(path, (size_t)(basename(path) - path));
    AUTO_DIR DIR *folder = opendir(parent);

    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        if (text_starts_with(entry->d_name, "link_remap."))
            unlinkat(dirfd(folder), entry->d_name, 0);
}

void snapshot_tree_drop_links(pid_t root)
{
    AUTO_LIST agent_pids tree = agent_process_tree(root);

    LIST_EACH(pid, &tree) {
        CLEANUP(snapshot_holdings_clear) snapshot_holdings holdings = snapshot_tree_holdings(*pid);

        LIST_EACH(each, &holdings)
            if (text_ends_with(each->path, DELETED))
                drop_links_beside(each->path);
    }
}

static pid_t use_pid(void)
{
    pid_t pid = vfork(); /* NOLINT(clang-analyzer-security.insecureAPI.vfork): it only exits */

    if (pid == 0)
        _exit(0);
    return pid < 0 ? pid : waitpid(pid, NULL, 0);
}

/* A container cannot write ns_last_pid. */
void snapshot_tree_raise_pids(void)
{
    for (pid_t pid = use_pid(); pid > 0 && pid < LOWEST_PID;)
        pid = use_pid();
}
