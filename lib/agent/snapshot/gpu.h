/* Moves the job's GPU state into its own memory, where CRIU finds it, and back, through the CUDA
 * driver's checkpoint calls. Each call loads the driver in a child, and gives that `limit`. */
#pragma once

#include "base/time.h"

#include <sys/types.h>

#define SNAPSHOT_MOST_GPUS 16
#define SNAPSHOT_MOST_CUDA_PROCESSES 64

struct snapshot_gpu_id {
    unsigned char bytes[16];
};

/* The container's. It holds no pointers, and is stored as it is. */
struct snapshot_gpus {
    char kind[256]; /* how many of which model, under which driver; empty for none */
    int64_t used_bytes;
    int32_t count;
    struct snapshot_gpu_id ids[SNAPSHOT_MOST_GPUS];
};

/* The processes whose CUDA state may have been touched. */
struct snapshot_suspended {
    int32_t count;
    pid_t pids[SNAPSHOT_MOST_CUDA_PROCESSES];
};

bool snapshot_gpu_is_used(pid_t root);

bool snapshot_gpu_describe(struct snapshot_gpus *gpus, duration_ms limit, struct error *error);

/* Afterwards the tree runs on, but waits in any CUDA call. `suspended` must be in shared memory. It
 * is kept up to date, so whatever happens here, resuming those undoes it. */
bool snapshot_gpu_suspend(pid_t root, struct snapshot_suspended *suspended, duration_ms limit,
                          struct error *error);

/* The processes must be running. `before` are the GPUs that they had, or NULL if it is these. */
bool snapshot_gpu_resume(const struct snapshot_suspended *suspended,
                         const struct snapshot_gpus *before, duration_ms limit,
                         struct error *error);
