/* Takes and restores a snapshot of the job. docs/reference/snapshots.md has the rules.
 *
 * Each function blocks, and runs in a worker of its own that the agent may stop at any moment. */
#pragma once

#include "agent/settings.h"
#include "agent/snapshot/criu.h"
#include "agent/snapshot/gpu.h"
#include "agent/snapshot/grant.h"
#include "agent/snapshot/image.h"
#include "checkpoint/checkpoint.h"

/* What a worker has done to the job, so that the next can undo it. It is in shared memory. */
struct snapshot_traces {
    struct snapshot_criu_traces criu;
    pid_t root; /* once a restore has begun */
    struct snapshot_suspended suspended;
};

/* The agent's two files. Their paths are a pod's own, and a restored job has those of its first. */
struct snapshot_paths {
    char notice[PATH_MAX], word[PATH_MAX]; /* the second may be empty */
};

struct snapshot_task {
    const struct agent_settings *settings;
    const struct snapshot_grant *grant;
    struct snapshot_traces *traces;
    struct snapshot_paths own_paths;
    const char *work_folder;
    int outputs[2]; /* the write ends of the job's pipes */

    /* Of a job that runs. */
    pid_t root;
    struct snapshot_paths known_paths;
    instant_ms since; /* by the system's clock, when the container began */
};

/* The job is left stopped if the result is valid. Otherwise it must be thawed. SIGTERM ends the
 * worker as soon as that is safe. `deadline` is by time_monotonic(). */
struct checkpoint snapshot_take_now(const struct snapshot_task *task, const char *notice_id,
                                    duration_ms deadline);

/* Lets the job go on, from wherever a taking got to. If it fails, the job is of no more use. */
bool snapshot_thaw(const struct snapshot_task *task, struct error *error);

/* If the result is valid the job runs, as a child of this process, with the pid in the traces.
 * Otherwise nothing is left of it. Either way the snapshot is used up, and is to be deleted. */
struct checkpoint snapshot_restore(const struct snapshot_task *task,
                                   struct snapshot_paths *known_paths);

/* What taking and restoring share. */

/* A new object with what must be the same at a restore, but for the GPUs. */
json_t *snapshot_circumstances(const struct snapshot_task *task);

/* The first difference that matters between those of a snapshot and those of now. */
bool snapshot_compare_circumstances(const json_t *before, const json_t *now, struct error *error);

/* What is stored in a stream of its own, since paths need not be text. */
#define SNAPSHOT_STATE_STREAM "State"
struct snapshot_state {
    pid_t root;
    int64_t clock_ms; /* CLOCK_MONOTONIC */
    struct snapshot_gpus gpus;
    struct snapshot_suspended suspended;
    struct snapshot_paths known_paths;
};

int64_t snapshot_clock_ms(void);

struct snapshot_criu_run snapshot_plan_criu(const struct snapshot_task *task,
                                            struct snapshot_image *image);

/* For the driver to move so many bytes. */
duration_ms snapshot_driver_patience(const struct snapshot_task *task, int64_t bytes);

struct checkpoint snapshot_as_checkpoint(const struct snapshot_task *task,
                                         const struct snapshot_image *image);
