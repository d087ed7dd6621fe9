#include "agent/process.h"

#include "base/file.h"
#include "base/text.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAX_PROC_BYTES (4 * 1024 * 1024)

struct process {
    pid_t pid, parent;
};

typedef LIST(struct process) process_list;

static char *read_proc(pid_t pid, const char *name, size_t *size)
{
    AUTO_FREE char *path = mem_printf("/proc/%d/%s", pid, name);

    return file_read(path, MAX_PROC_BYTES, size, NULL);
}

/* What follows "\nNAME:" in /proc/PID/status, or "". */
static const char *status_field(const char *status, const char *label)
{
    const char *line = status ? strstr(status, label) : NULL;

    return line ? line + strlen(label) : "";
}

static process_list list_living(void)
{
    AUTO_DIR DIR *proc = opendir("/proc");
    process_list all = {0};

    for (const struct dirent *entry; proc && (entry = readdir(proc));) {
        pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
        AUTO_FREE char *status = pid > 0 ? read_proc(pid, "status", NULL) : NULL;
        pid_t parent = (pid_t)strtol(status_field(status, "\nPPid:"), NULL, 10);

        if (status && status_field(status, "\nState:\t")[0] != 'Z')
            LIST_ADD(&all, (struct process){pid, parent});
    }
    return all;
}

/* `root` first, and each process after its parent. */
static process_list list_tree(pid_t root)
{
    AUTO_LIST process_list all = list_living();
    process_list tree = {0};

    LIST_ADD(&tree, (struct process){root, 0});
    for (size_t i = 0; i < tree.count; i++)
        LIST_EACH(each, &all)
            if (each->parent == tree.items[i].pid && each->pid != root)
                LIST_ADD(&tree, *each);
    return tree;
}

agent_pids agent_process_tree(pid_t root)
{
    AUTO_LIST process_list tree = list_tree(root);
    agent_pids pids = {0};

    LIST_EACH(each, &tree)
        LIST_ADD(&pids, each->pid);
    return pids;
}

int64_t agent_process_number(pid_t pid, const char *file, const char *label, int base)
{
    AUTO_FREE char *text = read_proc(pid, file, NULL), *start = mem_printf("\n%s:", label);

    return strtoll(status_field(text, start), NULL, base);
}

void agent_process_kill_descendants(pid_t root)
{
    AUTO_LIST process_list tree = list_tree(root);

    for (size_t i = 1; i < tree.count; i++)
        kill(tree.items[i].pid, SIGKILL);
}

static bool same_command(pid_t a, pid_t b)
{
    size_t a_size, b_size;
    AUTO_FREE char *a_line = read_proc(a, "cmdline", &a_size);
    AUTO_FREE char *b_line = read_proc(b, "cmdline", &b_size);

    return a_line && b_line && a_size == b_size && memcmp(a_line, b_line, a_size) == 0;
}

static bool is_shell(pid_t pid)
{
    static const char *const names[] = {"sh", "ash", "bash", "dash", "ksh", "zsh"};
    AUTO_FREE char *line = read_proc(pid, "cmdline", NULL);

    return line && text_index(basename(line), names, COUNT_OF(names)) >= 0;
}

/* Shells and wrappers catch signals in order to die tidily, or to pass them to a child that may not
 * be ready. */
static bool is_launcher(pid_t pid)
{
    static const char *const names[] = {"tini",
                                        "dumb-init",
                                        "timeout",
                                        "sudo",
                                        "uv",
                                        "mpirun",
                                        "mpiexec",
                                        "orted",
                                        "prted",
                                        "srun",
                                        "torchrun",
                                        "accelerate",
                                        "deepspeed",
                                        "torch.distributed.run",
                                        "torch.distributed.launch",
                                        "deepspeed.launcher.launch"};
    size_t size;
    AUTO_FREE char *line = read_proc(pid, "cmdline", &size);
    const char *word = line;

    if (!line)
        return false;
    if (is_shell(pid))
        return true;
    if (text_starts_with(basename(line), "python"))
        do
            word += strlen(word) + 1;
        while (word < line + size && *word == '-');
    return word < line + size && text_index(basename(word), names, COUNT_OF(names)) >= 0;
}

static bool is_data_loader(pid_t pid)
{
    AUTO_FREE char *name = read_proc(pid, "comm", NULL);

    return text_equal(name, "pt_data_worker\n");
}

agent_pids agent_process_leaves(pid_t root, int signal)
{
    bool stops = signal == SIGTERM || signal == SIGINT || signal == SIGHUP || signal == SIGQUIT;
    AUTO_LIST process_list tree = list_tree(root);
    AUTO_FREE bool *launches = mem_alloc(tree.count, sizeof(bool));
    agent_pids leaves = {0};

    for (size_t i = tree.count; i-- > 0;) {
        pid_t pid = tree.items[i].pid;

        for (size_t child = i + 1; child < tree.count && !launches[i]; child++)
            if (tree.items[child].parent == pid)
                launches[i] = launches[child] || !same_command(pid, tree.items[child].pid);
        if (launches[i] ? !stops && !is_launcher(pid) : !is_data_loader(pid))
            LIST_ADD(&leaves, pid);
    }
    return leaves;
}

static bool has_signal(pid_t pid, const char *label, int signal)
{
    AUTO_FREE char *status = read_proc(pid, "status", NULL);

    return strtoull(status_field(status, label), NULL, 16) >> (signal - 1) & 1;
}

bool agent_process_handles(pid_t pid, int signal)
{
    return has_signal(pid, "\nSigCgt:", signal);
}

bool agent_process_awaits(pid_t pid, int signal)
{
    AUTO_FREE char *sleeps_in = read_proc(pid, "wchan", NULL);

    return has_signal(pid, "\nSigBlk:", signal) || (sleeps_in && strstr(sleeps_in, "sigtimedwait"));
}

/* Shells catch SIGINT of their own accord. With a trap on EXIT, bash catches every fatal signal in
 * order to die of it, even one that no script would trap. */
static bool traps(pid_t shell, int signal)
{
    return signal != SIGINT && agent_process_handles(shell, signal) &&
           !agent_process_handles(shell, SIGVTALRM);
}

struct agent_shelled agent_process_past_shells(pid_t root, int signal)
{
    AUTO_LIST process_list tree = list_tree(root);
    struct agent_shelled found = {0};

    LIST_EACH(process, &tree) {
        bool is_reached = process->pid == root;

        LIST_EACH(shell, &found.shells)
            is_reached |= *shell == process->parent;
        if (!is_reached)
            continue;
        if (is_shell(process->pid) && !traps(process->pid, signal))
            LIST_ADD(&found.shells, process->pid);
        else
            LIST_ADD(&found.commands, process->pid);
    }
    return found;
}

void agent_shelled_clear(struct agent_shelled *shelled)
{
    free(shelled->shells.items);
    free(shelled->commands.items);
}

static bool is_within(const char *file, const char *path)
{
    return text_starts_with(file, path) && (!file[strlen(path)] || file[strlen(path)] == '/');
}

static char *find_writing(pid_t pid, const char *path)
{
    AUTO_FREE char *folder = mem_printf("/proc/%d/fd", pid);
    AUTO_DIR DIR *fds = opendir(folder);

    for (const struct dirent *entry; fds && (entry = readdir(fds));) {
        char file[PATH_MAX] = "";
        struct stat link;

        /* The link's own mode shows how the file was opened. */
        if (readlinkat(dirfd(fds), entry->d_name, file, sizeof(file) - 1) > 0 &&
            is_within(file, path) &&
            fstatat(dirfd(fds), entry->d_name, &link, AT_SYMLINK_NOFOLLOW) == 0 &&
            link.st_mode & S_IWUSR)
            return mem_strdup(file);
    }
    return NULL;
}

char *agent_process_find_writing(pid_t root, const char *path)
{
    AUTO_LIST process_list tree = list_tree(root);
    char *file = NULL;

    for (size_t i = 1; i < tree.count && !file; i++)
        file = find_writing(tree.items[i].pid, path);
    return file;
}
