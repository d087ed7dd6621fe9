#include "agent/snapshot/gpu.h"

#include "agent/driver.h"
#include "agent/nvml.h"
#include "agent/snapshot/tracee.h"
#include "agent/snapshot/tree.h"
#include "base/compare.h"
#include "base/file.h"
#include "base/text.h"

#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define DEVICE_PREFIX "/dev/nvidia"
#define LOCK_PATIENCE_MS 10000 /* for the work that is already on the GPU */
#define FIRST_VERSION_WITH_PAIRS 13000
#define FORKED_WITHOUT_EXEC 0x40 /* among a process's flags */

/* From cuda.h, so that the build needs nothing of NVIDIA's. Each returns 0 for success. */
enum cuda_state { CUDA_RUNNING, CUDA_LOCKED, CUDA_CHECKPOINTED, CUDA_FAILED };

struct gpu_pair {
    struct snapshot_gpu_id before, now;
};

union cuda_arguments {
    uint64_t reserved[8];
    unsigned timeout_ms; /* to lock */
    struct {
        struct gpu_pair *pairs;
        unsigned pair_count;
    }; /* to restore */
};

typedef unsigned cuda_step(int pid, union cuda_arguments *arguments);

static struct {
    unsigned (*cuGetErrorName)(unsigned code, const char **name);
    unsigned (*cuInit)(unsigned flags);
    unsigned (*cuDriverGetVersion)(int *version);
    unsigned (*cuDeviceGetCount)(int *count);
    unsigned (*cuDeviceGet)(int *device, int ordinal);
    unsigned (*cuDeviceGetName)(char *name, int size, int device);
    unsigned (*cuDeviceGetUuid_v2)(struct snapshot_gpu_id *id, int device);
    unsigned (*cuDeviceTotalMem_v2)(size_t *bytes, int device);
    unsigned (*cuCheckpointProcessGetState)(int pid, enum cuda_state *state);
    cuda_step *cuCheckpointProcessLock, *cuCheckpointProcessCheckpoint;
    cuda_step *cuCheckpointProcessRestore, *cuCheckpointProcessUnlock;
} cuda;

#define ENTRY(name)       \
    {                     \
#name, &cuda.name \
    }

static const struct agent_driver_entry entries[] = {
    ENTRY(cuGetErrorName),
    ENTRY(cuInit),
    ENTRY(cuDriverGetVersion),
    ENTRY(cuDeviceGetCount),
    ENTRY(cuDeviceGet),
    ENTRY(cuDeviceGetName),
    ENTRY(cuDeviceGetUuid_v2),
    ENTRY(cuDeviceTotalMem_v2),
    ENTRY(cuCheckpointProcessGetState),
    ENTRY(cuCheckpointProcessLock),
    ENTRY(cuCheckpointProcessCheckpoint),
    ENTRY(cuCheckpointProcessRestore),
    ENTRY(cuCheckpointProcessUnlock),
};

static bool succeeded(const char *call, unsigned code, struct error *error)
{
    const char *name = NULL;

    if (!code)
        return true;
    cuda.cuGetErrorName(code, &name);
    return error_set(error, "%s: %s (%u)", call, name ?: "error", code);
}

#define CALL(error, function, ...) succeeded(#function, cuda.function(__VA_ARGS__), error)

/* The child. */

/* It is in memory that the child shares. */
struct errand {
    pid_t root;
    struct snapshot_suspended *suspended;
    const struct snapshot_gpus *before;
    struct snapshot_gpus gpus;
    bool is_done;
    struct error error;
};

static bool load(struct error *error)
{
    if (!agent_driver_load("libcuda.so.1", entries, COUNT_OF(entries), error))
        return error_wrap(error, "it takes NVIDIA's driver 570 or later");
    return CALL(error, cuInit, 0);
}

static bool run_errand(bool (*work)(struct errand *, struct error *), struct errand *given,
                       duration_ms limit, struct error *error)
{
    struct errand *errand = mem_shared(sizeof(*errand));

    *errand = *given;
    error_set(&errand->error, "the CUDA driver crashed");

    pid_t pid = fork();
    if (pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        agent_driver_prepare();
        errand->is_done = load(&errand->error) && work(errand, &errand->error);
        _exit(0);
    }

    AUTO_CLOSE int process = pid < 0 ? -1 : pidfd_open(pid, 0);
    if (process < 0) {
        error_errno(&errand->error, "cannot start a process");
    } else if (poll(&(struct pollfd){process, POLLIN, 0}, 1,
                    (int)GREATER(LESSER(limit, INT_MAX), 0)) == 1) {
        waitpid(pid, NULL, 0);
    } else {
        kill(pid, SIGKILL);
        error_set(&errand->error, "the CUDA driver did not answer within %s",
                  duration_format(limit).text);
    }
    *given = *errand;
    munmap(errand, sizeof(*errand));
    return given->is_done || error_set(error, "%s", given->error.text);
}

/* Describing. */

static bool describe(struct errand *errand, struct error *error)
{
    struct snapshot_gpus *gpus = &errand->gpus;
    struct agent_nvml_usage usage;
    char model[96] = "";
    int version, count;

    if (!CALL(error, cuDriverGetVersion, &version) || !CALL(error, cuDeviceGetCount, &count))
        return false;
    if (count < 1 || count > SNAPSHOT_MOST_GPUS)
        return error_set(error, "the container has %d GPUs", count);
    gpus->count = count;
    for (int i = 0, device; i < count; i++) {
        size_t total;

        if (!CALL(error, cuDeviceGet, &device, i) ||
            !CALL(error, cuDeviceGetName, model, sizeof(model), device) ||
            !CALL(error, cuDeviceGetUuid_v2, &gpus->ids[i], device) ||
            !CALL(error, cuDeviceTotalMem_v2, &total, device))
            return false;
        usage = agent_nvml_usage(gpus->ids[i].bytes);
        gpus->used_bytes += usage.is_known ? usage.used_bytes : (int64_t)total;
    }
    snprintf(gpus->kind, sizeof(gpus->kind), "%d x %s, with driver %s and CUDA %d.%d", count, model,
             *usage.driver ? usage.driver : "unknown", version / 1000, version % 1000 / 10);
    return true;
}

bool snapshot_gpu_describe(struct snapshot_gpus *gpus, duration_ms limit, struct error *error)
{
    struct errand errand = {0};
    bool is_done = run_errand(describe, &errand, limit, error);

    *gpus = errand.gpus;
    return is_done;
}

/* Suspending. */

/* Those with which it would let go of the GPU's devices. */
static snapshot_syscalls calls_to_let_go(pid_t pid)
{
    CLEANUP(snapshot_holdings_clear) snapshot_holdings holdings = snapshot_tree_holdings(pid);
    snapshot_syscalls calls = {0};

    LIST_EACH(each, &holdings)
        if (text_starts_with(each->path, DEVICE_PREFIX))
            LIST_ADD(&calls,
                     each->fd < 0
                         ? (struct snapshot_syscall){SYS_munmap, {each->address, each->length}}
                         : (struct snapshot_syscall){SYS_close, {(unsigned long)each->fd}});
    return calls;
}

bool snapshot_gpu_is_used(pid_t root)
{
    AUTO_LIST agent_pids tree = agent_process_tree(root);

    LIST_EACH(pid, &tree) {
        AUTO_LIST snapshot_syscalls calls = calls_to_let_go(*pid);

        if (calls.count)
            return true;
    }
    return false;
}

static bool has_cuda_state(pid_t pid, enum cuda_state *state)
{
    return cuda.cuCheckpointProcessGetState(pid, state) == 0;
}

/* The ninth field of `stat`. The second may have blanks. */
static bool is_plain_fork(pid_t pid)
{
    AUTO_FREE char *path = mem_printf("/proc/%d/stat", pid);
    AUTO_FREE char *line = file_read(path, PATH_MAX, NULL, NULL);
    const char *field = line ? strrchr(line, ')') : NULL;

    for (int number = 2; field && number < 9; number++)
        field = strchr(field + 1, ' ');
    return field && strtoul(field, NULL, 10) & FORKED_WITHOUT_EXEC;
}

/* A fork, such as a loader's worker, inherits its parent's devices, which CRIU cannot save. CUDA
 * does not work in it, so it cannot miss them. */
static bool free_forks(pid_t root, struct error *error)
{
    AUTO_LIST agent_pids tree = agent_process_tree(root);

    LIST_EACH(pid, &tree) {
        AUTO_LIST snapshot_syscalls calls = calls_to_let_go(*pid);

        if (calls.count && is_plain_fork(*pid) && !has_cuda_state(*pid, &(enum cuda_state){0}) &&
            !snapshot_tracee_call(*pid, &calls, error))
            return false;
    }
    return true;
}

/* All are locked before any is moved, since one may wait for another's work. */
static bool suspend(struct errand *errand, struct error *error)
{
    struct snapshot_suspended *suspended = errand->suspended;
    AUTO_LIST agent_pids tree = agent_process_tree(errand->root);

    if (!free_forks(errand->root, error))
        return false;
    LIST_EACH(pid, &tree) {
        union cuda_arguments arguments = {0};

        if (!has_cuda_state(*pid, &(enum cuda_state){0}))
            continue;
        if (suspended->count == SNAPSHOT_MOST_CUDA_PROCESSES)
            return error_set(error, "too many of its processes use CUDA");
        suspended->pids[suspended->count++] = *pid;
        arguments.timeout_ms = LOCK_PATIENCE_MS;
        if (!CALL(error, cuCheckpointProcessLock, *pid, &arguments))
            return false;
    }
    for (int i = 0; i < suspended->count; i++)
        if (!CALL(error, cuCheckpointProcessCheckpoint, suspended->pids[i],
                  &(union cuda_arguments){0}))
            return false;
    return free_forks(errand->root, error); /* those that were made meanwhile */
}

bool snapshot_gpu_suspend(pid_t root, struct snapshot_suspended *suspended, duration_ms limit,
                          struct error *error)
{
    return run_errand(suspend, &(struct errand){root, .suspended = suspended}, limit, error);
}

/* Resuming. */

/* Before version 580 the driver takes no pairs, and decides for itself. */
static bool pair_gpus(struct errand *errand, struct gpu_pair *pairs,
                      union cuda_arguments *arguments, struct error *error)
{
    const struct snapshot_gpus *before = errand->before, *now = &errand->gpus;
    int version;

    if (!describe(errand, error) || !CALL(error, cuDriverGetVersion, &version))
        return false;
    if (version < FIRST_VERSION_WITH_PAIRS || memcmp(before->ids, now->ids, sizeof(now->ids)) == 0)
        return true;
    for (int i = 0; i < now->count; i++)
        pairs[i] = (struct gpu_pair){before->ids[i], now->ids[i]};
    arguments->pairs = pairs;
    arguments->pair_count = (unsigned)now->count;
    return true;
}

/* It is passed over if it has ended, or is not in the state `from`. */
static bool needs_step(pid_t pid, enum cuda_state from, bool *needs, struct error *error)
{
    enum cuda_state state = CUDA_RUNNING;

    if (snapshot_tree_lives(pid) && !CALL(error, cuCheckpointProcessGetState, pid, &state))
        return false;
    *needs = state == from;
    return state != CUDA_FAILED || error_set(error, "the driver gave up on process %d", pid);
}

static bool resume(struct errand *errand, struct error *error)
{
    const struct snapshot_suspended *suspended = errand->suspended;
    struct gpu_pair pairs[SNAPSHOT_MOST_GPUS];
    union cuda_arguments arguments = {0};
    bool needs;

    if (errand->before && !pair_gpus(errand, pairs, &arguments, error))
        return false;
    for (int i = 0; i < suspended->count; i++)
        if (!needs_step(suspended->pids[i], CUDA_CHECKPOINTED, &needs, error) ||
            (needs && !CALL(error, cuCheckpointProcessRestore, suspended->pids[i], &arguments)))
            return false;
    for (int i = 0; i < suspended->count; i++)
        if (!needs_step(suspended->pids[i], CUDA_LOCKED, &needs, error) ||
            (needs && !CALL(error, cuCheckpointProcessUnlock, suspended->pids[i],
                            &(union cuda_arguments){0})))
            return false;
    return true;
}

bool snapshot_gpu_resume(const struct snapshot_suspended *suspended,
                         const struct snapshot_gpus *before, duration_ms limit, struct error *error)
{
    struct snapshot_suspended copy = *suspended;

    return !copy.count ||
           run_errand(resume, &(struct errand){.suspended = &copy, .before = before}, limit, error);
}
