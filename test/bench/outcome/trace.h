/* The trace: the jobs that tenants submit. trace.c has its parameters.
 *
 * As text it is one job a line, in order of submission, with the fields of `struct trace_job`. */
#pragma once

#include "base/list.h"
#include "base/time.h"

#include <stdio.h>

#define TRACE_NEVER_SAVES (-1)
#define TRACE_SAVES 60 /* after so many on request, a job's failures repeat */

struct trace_job {
    duration_ms submitted; /* from the trace's beginning */
    int queue, gpus;
    duration_ms work;
    duration_ms save_time; /* on request; or TRACE_NEVER_SAVES */
    int64_t failures;      /* bit N is set if its Nth such save fails */
    int recipe;            /* among its tenant's; the generator leaves it 0 */
};
typedef LIST(struct trace_job) trace_jobs;

struct trace_shape {
    int64_t seed;
    duration_ms length;
    int64_t borrowers_percent; /* of the fleet, that they ask for */
    int64_t long_jobs;         /* picks the second fit of durations */
    int64_t all_save;          /* the same jobs, but each saves within 240 s */
};

/* Both add to `jobs`. Reading fails at the first line that is no job, or is out of order. */
void trace_generate(const struct trace_shape *shape, trace_jobs *jobs);
bool trace_read(FILE *file, int queues, trace_jobs *jobs, struct error *error);

void trace_write(FILE *file, const trace_jobs *jobs);
