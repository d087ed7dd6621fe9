/* One promise's way through one sample. Private to lib/slurm. */
#pragma once

#include "slurm/audit.h"
#include "slurm/cluster.h"

struct slurm_pass {
    struct slurm_audit *audit;
    const struct slurm_sample *sample;
    struct slurm_cluster cluster;
    bool follows_gap;
};

/* A promise that is being edited. It starts as a shallow copy of the stored one. */
struct slurm_draft {
    struct slurm_pass *pass;
    const struct slurm_job_info *lead; /* NULL once the job is gone */
    struct slurm_promise promise;
    struct arena arena;
    bool is_new_job; /* no sample before had it, nor its array */
};

/* Opens, advances or closes the promise of a job, if it has one. Call it before the jobs' records
 * are replaced, and for the tasks of an array before the record that they came from. */
void slurm_promise_follow(struct slurm_pass *pass, const struct slurm_job_info *lead);

/* Closes the promise, if any, of a job that Slurm no longer lists. */
void slurm_promise_abandon(struct slurm_pass *pass, const char *key);

/* The class that the policy gives to all of a job's components, or NULL. */
const struct policy_class *slurm_terms_of(const struct policy *policy,
                                          const struct slurm_job_info *lead);

/* Whom the job is billed to. Without accounting a user can name any account, so it counts only if
 * Slurm or a rule vouches for it. */
const char *slurm_terms_tenant(const struct policy *policy, const struct slurm_job_info *seen);

/* Until the verdict: keeps the terms, the deadline and the clock up to date. */
void slurm_terms_follow(struct slurm_draft *draft);

/* Why the job is off the clock, or NULL. */
const char *slurm_terms_off_clock(const struct slurm_draft *draft);

/* Whether it has since been held, deferred or made into another request than was promised. */
bool slurm_terms_were_left(const struct slurm_draft *draft);

/* When its last component ended, or TIME_NEVER. */
instant_ms slurm_runs_ended_at(const struct slurm_job_info *lead);

/* What it asks for, under the policy's first resource. */
receipt_amounts slurm_runs_usage(struct slurm_draft *draft);

/* Opens and ends runs, with their nodes, devices and charges. */
void slurm_runs_follow(struct slurm_draft *draft);
void slurm_runs_end(struct slurm_draft *draft, instant_ms time, enum receipt_end end);

/* Adds to a list that may still be shared with the stored promise. */
#define SLURM_APPEND(draft, list, ...) \
    (ARENA_UNSHARE(&(draft)->arena, list), ARENA_ADD(&(draft)->arena, list, __VA_ARGS__))
