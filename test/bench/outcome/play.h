/* Plays a trace in the simulated cluster, and prints what each job logged and each receipt says.
 *
 * It measures nothing: outcome_logs.py reads these lines, and the lab's, in one way. Each begins
 * with a word and the job's place in the trace. Times are in ms, and -1 is none.
 *
 *     start, work, pause, saved, exit, complete    JOB TIME
 *     placed     JOB TIME, when a job of several pods has the first of them on a node
 *     stranded   JOB TIME, when such a job is evicted before it has started
 *     promise    JOB VERDICT CLAIMED_AT ACTUAL_START
 *     run        JOB STARTED_AT ENDED_AT BILLED_SECONDS
 *     recall     JOB NOTICE_AT EVICTED_AT CHECKPOINT_IS_VALID LOST_SECONDS */
#pragma once

#include "../../unit/plan/world.h"
#include "trace.h"

struct play_tenant {
    int quota, borrows;
    const char *terms; /* its keys in the policy */
};

/* How the fleet is run. The numbers that are not quantities are 0 or 1. */
struct play_way {
    LIST(struct play_tenant) tenants; /* by the trace's `queue` */
    const char *policy;               /* reclaimd's, without its head and tenants; or NULL */
    int64_t preempts;                 /* reclaimWithinCohort: Any */
    int64_t assigns_nodes;            /* Kueue's topology-aware scheduling */
    int64_t packs;                    /* the scheduler prefers the tightest node */
    int64_t saves_on_sigterm;
    int64_t node_gpus;
    duration_ms length, grace, restart, save_every;
};

/* The jobs of one tenant and size, by their places in the trace. One that is far back can be no
 * claim, and would be refused for whatever keeps those before it waiting. So it stays out of the
 * world, where thousands would take most of the time. */
struct line {
    int queue, gpus;
    int vacancies; /* at its front, which is in the world */
    LIST(size_t) jobs;
    size_t entered;
};

enum program_state {
    PROGRAM_OFF,
    PROGRAM_RESTORING,
    PROGRAM_WORKING,
    PROGRAM_SAVING,
    PROGRAM_PARKED, /* it ended under notice, and its agent waits */
};

/* What runs in one job's pods. */
struct program {
    const struct trace_job *entry;
    struct world_job *job;
    struct line *line;
    bool waits;           /* at the front of that, for quota or for an owner */
    instant_ms queued_at; /* by which Kueue orders it */
    int timeouts;         /* of waitForPodsReady */
    enum program_state state;
    instant_ms since; /* in this state, or since `progress` */
    duration_ms progress, kept;
    int starts, saves;
    bool terminated, placed;
    const char *heard;       /* the last notice that it acted on */
    instant_ms warned_until; /* the end of the last notice that its agent saw */
};

struct play {
    const struct play_way *way;
    const trace_jobs *trace;
    struct world *world;
    struct program *programs; /* by place in the trace */
    size_t submitted;
    LIST(struct line *) lines;
    int gpus; /* of all the quota */

    /* Kueue's. */
    instant_ms retry_at;
    uint64_t jobs_seen, queues_seen; /* versions */
    int used_seen;
};

void play_trace(const struct play_way *way, const trace_jobs *trace);

/* For this folder's own files. */
void kueue_serve(struct world *world);

/* Notes whether its job waits. Returns the job that this lets into the world, or NULL. */
struct world_job *line_follow(struct play *play, struct program *program);
void line_join(struct play *play, size_t number);
void program_step(const struct play *play, struct program *program);

static inline int64_t play_time(instant_ms time)
{
    return time ? time - WORLD_EPOCH : -1;
}

static inline size_t play_number(const struct play *play, const struct program *program)
{
    return (size_t)(program - play->programs);
}
