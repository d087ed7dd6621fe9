/* What one poll saw, in the same form for every version of Slurm's API. */
#pragma once

#include "slurm/records.h"
#include "slurm/stream.h"

/* A job's record, and what is true of it only for now. */
struct slurm_job_info {
    struct slurm_job job;
    const char *name, *reason;
    instant_ms eligible_at, expected_start;
    int64_t priority;
    bool has_association, has_dependency;
    bool is_exclusive;
    bool has_untracked_needs; /* it asks for something whose availability is not followed here */
    bool by_main_scheduler;   /* Slurm says that backfill did not start it */
    const char *completing_on;
    int64_t array_id, array_task; /* the task is -1 for none */
    const char *array_tasks;      /* those that are pending, if it stands for them all */
    int64_t het_id;
    const struct slurm_job_info *next_part; /* the audit links a heterogeneous job's components */
};

#define SLURM_EACH_PART(part, lead) \
    for (const struct slurm_job_info *(part) = (lead); (part); (part) = (part)->next_part)

/* All zeroes is an empty one. */
struct slurm_sample {
    struct arena arena;
    instant_ms time;     /* before the first request: all that it shows is at least as new */
    instant_ms ended_at; /* after the last answer */
    LIST(struct slurm_job_info) jobs;
    LIST(struct slurm_node) nodes; /* `down_state` is set on those that are out of service */
    LIST(struct slurm_reservation) reservations;
    bool counts_memory;            /* some node has memory allocated, so jobs compete for it */
    size_t unreadable;             /* items that were left out */
    LIST(int64_t) unreadable_jobs; /* the IDs of those that had one */
};

void slurm_sample_clear(struct slurm_sample *sample);

/* The lists of a poll are those of the kinds before SLURM_PROMISE. */
extern const char *const slurm_list_names[SLURM_PROMISE];

/* A stream that adds one list to the sample. */
struct slurm_stream *slurm_sample_stream(struct slurm_sample *sample, enum slurm_kind list);
