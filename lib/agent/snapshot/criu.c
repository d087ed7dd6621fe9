#include "agent/snapshot/criu.h"

#include "agent/environment.h"
#include "agent/process.h"
#include "agent/snapshot/tree.h"
#include "base/file.h"
#include "base/list.h"
#include "base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

/* Less than a stream's ring, so CRIU has read a chunk before its place is used again. */
#define PIPE_BYTES ((int)((SNAPSHOT_RING_CHUNKS - 2) * SNAPSHOT_CHUNK_BYTES))
#define MOST_REQUEST_BYTES 127 /* so its length takes one byte */
#define MOST_LOG_BYTES ((size_t)1024 * 1024)
#define QUOTED_ERRORS 3
#define QUOTED_BYTES 250
#define TICK_MS 500
#define LONGEST_RELEASE (10 * SECOND_MS)
#define FIRST_OUTPUT 3 /* the descriptor at which CRIU finds the job's first pipe */

/* Finding it. */

char *snapshot_criu_find(struct error *error)
{
    const char *given = getenv(SNAPSHOT_CRIU_VARIABLE);
    AUTO_FREE char *program = realpath("/proc/self/exe", NULL);
    AUTO_FREE char *folders = mem_strdup(getenv("PATH"));
    char *found;

    if (given && *given) {
        if (!(found = realpath(given, NULL)))
            error_errno(error, SNAPSHOT_CRIU_VARIABLE ": %s", given);
        return found;
    }

    AUTO_FREE char *beside = mem_printf("%.*s../" SNAPSHOT_CRIU_FOLDER,
                                        program ? (int)(basename(program) - program) : 0, program);
    found = realpath(beside, NULL);
    for (char *rest = folders, *folder; !found && (folder = strsep(&rest, ":"));) {
        AUTO_FREE char *path = mem_printf("%s/criu", folder);

        found = realpath(path, NULL);
    }
    if (!found)
        error_set(error,
                  "there is no CRIU; in a pod, inject the manifest again with the annotation "
                  "in place, and elsewhere install CRIU 4.1 or later");
    return found;
}

bool snapshot_criu_check(struct error *error)
{
    uint64_t held = (uint64_t)agent_process_number(getpid(), "status", "CapEff", 16);
    AUTO_FREE char *criu = NULL;

    /* For another user the dump works, and the restore hangs. */
    if (geteuid())
        return error_set(error, "the job must run as root; set runAsUser to 0");
    if (!(held >> CAP_CHECKPOINT_RESTORE & 1 && held >> CAP_SYS_PTRACE & 1))
        return error_set(error, "the container lacks a capability; add CHECKPOINT_RESTORE and "
                                "SYS_PTRACE to its securityContext, as inject does");
    if (prctl(PR_GET_SECCOMP) > 0)
        return error_set(error, "the container has a seccomp filter; set its seccompProfile to "
                                "Unconfined, as inject does");
    return (criu = snapshot_criu_find(error)) != NULL;
}

/* Its words. */

char *snapshot_criu_parse_request(const unsigned char *message, size_t size)
{
    static const unsigned char first_field = 0x0a; /* and it has a length */

    if (size < 3 || size > MOST_REQUEST_BYTES || message[0] != first_field ||
        message[1] != size - 2)
        return NULL;

    AUTO_FREE char *name = mem_strndup((const char *)message + 2, size - 2);
    bool is_plain =
        strlen(name) == size - 2 && text_has_only(name, "abcdefghijklmnopqrstuvwxyz0123456789-_.");
    return is_plain ? TAKE(name) : NULL;
}

/* A line is "(00.1) Error (criu/files.c:9): Can't ...". The first few give the cause, and the rest
 * only pass it on. Probes of the kernel that fail are no cause unless CRIU then says so. */
void snapshot_criu_explain(char *log, struct error *error)
{
    AUTO_FREE char *all = NULL;
    const char *last = "it gave no reason";
    size_t count = 0;

    for (char *rest = log, *line; count < QUOTED_ERRORS && (line = strsep(&rest, "\n"));) {
        const char *mark = strstr(line, "Error ("), *words = mark ? strstr(mark, "): ") : NULL;

        last = *line ? line : last;
        if (!words)
            continue;

        AUTO_FREE char *said = text_printable(words + 3, QUOTED_BYTES), *before = TAKE(all);
        all = before ? mem_printf("%s; %s", before, said) : TAKE(said);
        count++;
    }
    all = all ?: text_printable(last, QUOTED_BYTES);
    error_set(error, "CRIU: %s", all);
}

/* Serving it. CRIU asks for each file on a socket, and passes one end of a pipe for it. One loop
 * serves them all: a thread for each would use up the pids that a restore needs. */

struct transfer {
    int pipe;
    struct snapshot_stream stream;
};

struct server {
    const struct snapshot_criu_run *run;
    bool dumps;
    int listener, connection, log, process;
    LIST(struct transfer) transfers;
    bool has_exited;
};

static void transfer_clear(struct transfer *transfer)
{
    mem_close_at(&transfer->pipe);
    snapshot_stream_clear(&transfer->stream);
}

static void hang_up(struct server *server)
{
    LIST_EACH(transfer, &server->transfers)
        transfer_clear(transfer);
    free(TAKE(server->transfers.items));
    server->transfers.count = 0;
    mem_close_at(&server->listener);
    mem_close_at(&server->connection);
    server->listener = server->connection = -1;
}

static void server_clear(struct server *server)
{
    hang_up(server);
    mem_close_at(&server->log);
    mem_close_at(&server->process);
    snapshot_criu_tidy(server->run->work_folder);
}

void snapshot_criu_tidy(const char *work_folder)
{
    AUTO_DIR DIR *folder = opendir(work_folder);

    for (const struct dirent *entry; folder && (entry = readdir(folder));)
        unlinkat(dirfd(folder), entry->d_name, 0);
    rmdir(work_folder);
}

static bool listen_for_criu(struct server *server, struct error *error)
{
    const char *folder = server->run->work_folder;
    struct sockaddr_un address = {AF_UNIX, ""};

    snprintf(address.sun_path, sizeof(address.sun_path), "%s/streamer-%s.sock", folder,
             server->dumps ? "capture" : "serve");
    snapshot_criu_tidy(folder);
    server->listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    return (mkdir(folder, 0700) == 0 &&
            bind(server->listener, (struct sockaddr *)&address, sizeof(address)) == 0 &&
            listen(server->listener, 1) == 0) ||
           error_errno(error, "%s", address.sun_path);
}

static int receive_pipe(int connection)
{
    union {
        struct cmsghdr header;
        char room[CMSG_SPACE(sizeof(int))];
    } control = {0};
    struct msghdr message = {.msg_iov = &(struct iovec){&(char){0}, 1},
                             .msg_iovlen = 1,
                             .msg_control = &control,
                             .msg_controllen = sizeof(control)};
    int fd = -1;

    if (recvmsg(connection, &message, MSG_CMSG_CLOEXEC) == 1 &&
        control.header.cmsg_type == SCM_RIGHTS) {
        memcpy(&fd, CMSG_DATA(&control.header), sizeof(fd));
        fcntl(fd, F_SETFL, O_NONBLOCK);
    }
    return fd;
}

static bool take_request(struct server *server, struct error *error)
{
    unsigned char message[MOST_REQUEST_BYTES];
    uint32_t size;

    if (recv(server->connection, &size, sizeof(size), MSG_WAITALL) != sizeof(size)) {
        mem_close_at(&server->connection);
        server->connection = -1;
        return true;
    }

    AUTO_FREE char *name =
        size <= sizeof(message) && recv(server->connection, message, size, MSG_WAITALL) == size
            ? snapshot_criu_parse_request(message, size)
            : NULL;
    struct transfer transfer = {.pipe = -1};
    if (!name)
        return error_set(error, "CRIU sent a request that is not understood");
    if (server->dumps) {
        transfer.stream = snapshot_stream_create(server->run->image, name);
    } else {
        bool exists = snapshot_stream_open(server->run->image, name, &transfer.stream);
        struct __attribute__((packed)) {
            uint32_t size;
            uint8_t field, value;
        } reply = {2, 0x08, exists};

        send(server->connection, &reply, sizeof(reply), MSG_NOSIGNAL);
        if (!exists)
            return true;
    }
    transfer.pipe = receive_pipe(server->connection);
    if (text_starts_with(name, "pages-"))
        fcntl(transfer.pipe, F_SETPIPE_SZ, PIPE_BYTES);
    LIST_ADD(&server->transfers, transfer);
    return transfer.pipe >= 0 || error_set(error, "CRIU sent no pipe for %s", name);
}

/* Each moves what it can without waiting, and sets `*is_over` at the file's end. */

static bool take_in(struct transfer *transfer, bool *is_over, struct error *error)
{
    struct snapshot_stream *stream = &transfer->stream;
    ssize_t got =
        read(transfer->pipe, stream->data + stream->end, SNAPSHOT_CHUNK_BYTES - stream->end);

    if (got < 0)
        return errno == EAGAIN || error_errno(error, "cannot read from CRIU");
    stream->end += (size_t)got;
    *is_over = !got;
    return (got && stream->end < SNAPSHOT_CHUNK_BYTES) || snapshot_stream_flush(stream, error);
}

/* The pipe is lent the pages, since a copy would lock it against CRIU. CRIU does not read every
 * file to its end. */
static bool hand_out(struct transfer *transfer, bool *is_over, struct error *error)
{
    struct snapshot_stream *stream = &transfer->stream;

    if (stream->begin == stream->end)
        snapshot_stream_turn(stream);
    if (!snapshot_stream_refill(stream, error))
        return false;

    struct iovec rest = {stream->data + stream->begin, stream->end - stream->begin};
    ssize_t put = vmsplice(transfer->pipe, &rest, 1, SPLICE_F_NONBLOCK);
    if (put > 0)
        stream->begin += (size_t)put;
    *is_over = put == 0 || (put < 0 && errno != EAGAIN);
    return true;
}

/* A dump may be silent for long, while it walks a large address space. A restore always has
 * something to ask for. */
static bool await_any(const struct server *server, struct pollfd *wanted, size_t count,
                      struct error *error)
{
    struct snapshot_criu_traces *traces = server->run->traces;

    for (int64_t used_ns = 0; poll(wanted, count, TICK_MS) == 0;) {
        bool works = server->dumps && snapshot_tree_has_worked(traces->pid, &used_ns);

        traces->stalled = works ? 0 : traces->stalled + TICK_MS;
        if (!works && traces->stalled >= server->run->patience)
            return error_set(error, "CRIU made no progress for %s",
                             duration_format(server->run->patience).text);
    }
    traces->stalled = 0;
    return true;
}

static bool take_turn(struct server *server, struct error *error)
{
    size_t count = server->transfers.count, kept = 0;
    AUTO_FREE struct pollfd *wanted = mem_alloc(count + 3, sizeof(*wanted));
    struct pollfd *others = wanted + count;
    bool is_well = true;

    for (size_t i = 0; i < count; i++)
        wanted[i] =
            (struct pollfd){server->transfers.items[i].pipe, server->dumps ? POLLIN : POLLOUT, 0};
    others[0] = (struct pollfd){server->listener, POLLIN, 0};
    others[1] = (struct pollfd){server->connection, POLLIN, 0};
    others[2] = (struct pollfd){server->has_exited ? -1 : server->process, POLLIN, 0};
    if (!await_any(server, wanted, count + 3, error))
        return false;

    for (size_t i = 0; i < count; i++) {
        struct transfer *transfer = &server->transfers.items[i];
        bool is_over = false;

        if (is_well && wanted[i].revents)
            is_well = (server->dumps ? take_in : hand_out)(transfer, &is_over, error);
        if (is_over)
            transfer_clear(transfer);
        else
            server->transfers.items[kept++] = *transfer;
    }
    server->transfers.count = kept;
    server->has_exited |= others[2].revents != 0;
    if (others[0].revents) {
        server->connection = accept4(server->listener, NULL, NULL, SOCK_CLOEXEC);
        mem_close_at(&server->listener);
        server->listener = -1;
    }
    return is_well && (!others[1].revents || take_request(server, error));
}

/* What CRIU wrote before it exited may still be in its pipes. */
static bool is_served(const struct server *server)
{
    return server->has_exited &&
           (!server->dumps || (!server->transfers.count && server->connection < 0));
}

/* Running it. */

__attribute__((noreturn)) static void become_criu(const struct server *server, const char *criu,
                                                  const char *const *own)
{
    const char *folder = server->run->work_folder;
    /* The job's image may have plug-ins and settings for a CRIU of its own. */
    const char *const common[] = {"--no-default-config",
                                  "--libdir",
                                  folder,
                                  "--stream",
                                  "--images-dir",
                                  folder,
                                  "--unprivileged",
                                  "--manage-cgroups=ignore",
                                  "--network-lock=skip",
                                  "--leave-stopped",
                                  "--file-locks",
                                  "--tcp-close",
                                  "--cpu-cap=ins",
                                  "-v1",
                                  NULL};
    const char *const loaded[] = {mem_printf("%s/" AGENT_LOADER_NAME, criu),
                                  "--inhibit-cache",
                                  "--library-path",
                                  criu,
                                  mem_printf("%s/criu", criu),
                                  NULL};
    const char *const plain[] = {criu, NULL};
    const char *const *parts[] = {access(loaded[0], F_OK) == 0 ? loaded : plain, own, common};
    LIST(const char *) words = {0};
    int outputs[2];

    for (size_t i = 0; i < COUNT_OF(parts); i++)
        for (const char *const *word = parts[i]; *word; word++)
            LIST_ADD(&words, *word);
    LIST_ADD(&words, NULL);

    int log = fcntl(server->log, F_DUPFD, FIRST_OUTPUT + 2);
    for (int i = 0; i < 2; i++)
        outputs[i] = fcntl(server->run->outputs[i], F_DUPFD, FIRST_OUTPUT + 2);
    dup2(open("/dev/null", O_RDONLY), STDIN_FILENO);
    dup2(log, STDOUT_FILENO);
    dup2(log, STDERR_FILENO);
    for (int i = 0; i < 2; i++)
        dup2(outputs[i], FIRST_OUTPUT + i);
    closefrom(FIRST_OUTPUT + (server->dumps ? 0 : 2));
    sigprocmask(SIG_SETMASK, &(sigset_t){0}, NULL);
    setsid(); /* out of a terminal's reach */
    execve(words.items[0], (char *const *)words.items, (char *const[]){"PATH=/usr/bin:/bin", NULL});
    dprintf(STDERR_FILENO, "%s: %s\n", words.items[0], strerror(errno));
    _exit(EXIT_FAILURE);
}

/* With its streamer gone CRIU fails, and leaves the job as it found it, so it has time for that. If
 * it is killed instead, the kernel ends its tracing, and its code in the job puts the registers
 * back and stays there unused. Only while that code is being put in or taken out would the job
 * crash. */
void snapshot_criu_release(struct snapshot_criu_traces *traces)
{
    AUTO_CLOSE int process = traces->pid ? pidfd_open(traces->pid, 0) : -1;
    struct pollfd exited = {process, POLLIN, 0};
    duration_ms waited = 0, stalled = 0;

    for (int64_t used_ns = 0; process >= 0 && poll(&exited, 1, TICK_MS) <= 0;) {
        waited += TICK_MS;
        stalled = snapshot_tree_has_worked(traces->pid, &used_ns) ? 0 : stalled + TICK_MS;
        if (stalled >= SNAPSHOT_CRIU_STALL || waited >= LONGEST_RELEASE) {
            traces->killed_at = time_monotonic();
            snapshot_tree_signal(traces->pid, SIGKILL);
        }
    }
}

static bool run_criu(const struct snapshot_criu_run *run, const char *const *words,
                     struct error *error)
{
    CLEANUP(server_clear)
    struct server server = {run, text_equal(words[0], "dump"),          -1,
                            -1,  memfd_create("criu.log", MFD_CLOEXEC), .process = -1};
    AUTO_FREE char *criu = snapshot_criu_find(error);
    int status = -1;

    if (!criu || !listen_for_criu(&server, error))
        return false;

    pid_t pid = fork();
    if (pid < 0)
        return error_errno(error, "cannot start CRIU");
    if (pid == 0) {
        run->traces->pid = getpid();
        become_criu(&server, criu, words);
    }
    run->traces->pid = pid;
    server.process = pidfd_open(pid, 0);

    bool is_well = server.process >= 0 || error_errno(error, "cannot follow CRIU");
    while (is_well && !is_served(&server))
        is_well = take_turn(&server, error);
    hang_up(&server);
    if (server.dumps)
        snapshot_criu_release(run->traces);
    else if (!is_well)
        kill(pid, SIGKILL);
    waitpid(pid, &status, 0);
    run->traces->pid = 0;
    if (!is_well || !status)
        return is_well;

    lseek(server.log, 0, SEEK_SET);
    AUTO_FREE char *log = file_read_fd(server.log, MOST_LOG_BYTES, NULL, NULL) ?: mem_strdup("");
    snapshot_criu_explain(log, error);
    return false;
}

static json_int_t inode_of(int fd)
{
    struct stat status = {0};

    fstat(fd, &status);
    return (json_int_t)status.st_ino;
}

bool snapshot_criu_dump(const struct snapshot_criu_run *run, pid_t root, struct error *error)
{
    AUTO_FREE char *tree = mem_printf("--tree=%d", root);
    /* PyTorch's loaders pass their batches in deleted files of /dev/shm. */
    const char *const words[] = {"dump", tree, "--ghost-limit=4095M", "--link-remap", NULL};

    json_object_set_new(snapshot_image_facts(run->image), "outputs",
                        json_pack("[I,I]", inode_of(run->outputs[0]), inode_of(run->outputs[1])));
    return run_criu(run, words, error);
}

static char *inherit_output(const struct snapshot_criu_run *run, int which)
{
    const json_t *inodes = json_object_get(snapshot_image_facts(run->image), "outputs");

    return mem_printf("--inherit-fd=fd[%d]:pipe:[%" JSON_INTEGER_FORMAT "]", FIRST_OUTPUT + which,
                      json_integer_value(json_array_get(inodes, (size_t)which)));
}

bool snapshot_criu_restore(const struct snapshot_criu_run *run, struct error *error)
{
    AUTO_FREE char *out = inherit_output(run, 0), *err = inherit_output(run, 1);

    return run_criu(run, (const char *const[]){"restore", "--restore-detached", out, err, NULL},
                    error);
}
