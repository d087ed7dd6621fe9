/* Would a job have had nodes when it was due, if some things had not been in its way?
 * Private to lib/slurm.
 *
 * It follows partitions, CPUs, GPUs and their type, memory, plain features, node lists,
 * reservations, leaf switches, and the jobs that rank above it for the same nodes, which are placed
 * first. A job's needs are spread evenly over its nodes. Where that is too crude, the answer errs
 * towards no. */
#pragma once

#include "slurm/cluster.h"

/* Each thing in the way is exactly one of these. "New" is since the job came on the clock. */
enum slurm_factor {
    SLURM_NEW_OUTAGE = 1 << 0,
    SLURM_OLD_OUTAGE = 1 << 1,
    SLURM_NEW_RESERVATION = 1 << 2,
    SLURM_OLD_RESERVATION = 1 << 3,
    SLURM_RAISED = 1 << 4,     /* a job that was due to end, until its limit was raised */
    SLURM_OVERRAN = 1 << 5,    /* one that was past its limit, or slow to let go */
    SLURM_ARRIVED = 1 << 6,    /* one that came later and ranks above, running or not */
    SLURM_BACKFILLED = 1 << 7, /* one that ranks below, and was started while this one waited */
    SLURM_OTHER_WORK = 1 << 8,
    SLURM_SWITCHES = 1 << 9,
    SLURM_NODE_LISTS = 1 << 10, /* its own --nodelist and --exclude */

    /* No thing of its own: the jobs of all other tenants, of whatever factor. A try without them
     * places all of a pending array's tasks, and not only the first. */
    SLURM_OTHER_TENANTS = 1 << 11,
};

#define SLURM_ALL_WORK \
    (SLURM_RAISED | SLURM_OVERRAN | SLURM_ARRIVED | SLURM_BACKFILLED | SLURM_OTHER_WORK)

/* One of the pointers is set. */
struct slurm_blocker {
    enum slurm_factor factor;
    slurm_positions nodes;
    const struct slurm_job_info *job;
    const struct slurm_node *node;
    const struct slurm_reservation *reservation;
};

typedef LIST(const struct slurm_job_info *) slurm_job_infos;

/* How far the search for a node had got, for jobs like this one. */
struct slurm_cursor {
    const struct slurm_partition *partition;
    const struct slurm_job_info *job;
    size_t step;
};

struct slurm_dry_run {
    struct slurm_cluster *cluster;
    const struct slurm_promise *promise;
    const struct slurm_job_info *lead;
    instant_ms due;
    int64_t switches; /* the most leaves that it may span; 0 for any, or if they are unknown */
    struct arena *arena;

    LIST(struct slurm_blocker) blockers;              /* all but the jobs that were waiting */
    unsigned factors;                                 /* of those */
    LIST(const struct slurm_partition *) overlapping; /* all that have any of its nodes */

    /* Of the last try. */
    struct slurm_node_space *spaces;
    slurm_job_infos overtakers; /* those that it left out */
    struct slurm_cursor last;
};

struct slurm_dry_run slurm_dry_run_of(struct slurm_cluster *cluster,
                                      const struct slurm_promise *promise,
                                      const struct slurm_job_info *lead, struct arena *arena);

/* `without` is of enum slurm_factor. The answer means nothing once the cluster's effort is spent.
 */
bool slurm_dry_run_fits(struct slurm_dry_run *dry_run, unsigned without);

/* Whether the last try, which succeeded, used any of these nodes. */
bool slurm_dry_run_used(const struct slurm_dry_run *dry_run, slurm_positions nodes);

/* When a job would end under the limit that it had at a time. */
instant_ms slurm_due_to_end(const struct slurm_job *job, instant_ms as_of);

/* Whether `other` ranks above the job, and came only after the job was on the clock. */
bool slurm_dry_run_overtook(const struct slurm_dry_run *dry_run, const struct slurm_job_info *other,
                            int64_t its_priority);

/* One node in a try. */
struct slurm_node_space {
    struct slurm_amounts free;
    bool concerns, is_closed, is_out, is_shared, was_cleared, is_used;
    unsigned char mark; /* for the job being placed */
};

/* The steps of a try. */

/* Takes nodes for one job, or one task. If it fails, it may have taken some. */
bool slurm_dry_run_place(struct slurm_dry_run *dry_run, const struct slurm_partition *partition,
                         const struct slurm_job_info *seen, unsigned without);

/* Whether a node is of the job's kind, and has room for its share. */
bool slurm_dry_run_suits(const struct slurm_dry_run *dry_run, size_t at,
                         const struct slurm_job_info *seen);
void slurm_node_space_occupy(struct slurm_node_space *space, const struct slurm_job_info *seen);

/* A kind is a type of GPU and a set of features. */
bool slurm_node_is_of_kind(const struct slurm_node *node, const struct slurm_job_info *seen);
bool slurm_want_same_kind(const struct slurm_job_info *a, const struct slurm_job_info *b);

/* cause.c: why a promise was missed. docs/reference/slurm-audit.md gives the order of
 * the tests. */

/* Fills in the promise's `miss` and its receipt's `failure`, with their text in `arena`.
 * `was_watched` is false if no sample shows the cluster as it was when the promise passed. */
void slurm_cause_find(struct slurm_promise *promise, const struct slurm_job_info *lead,
                      struct slurm_cluster *cluster, bool was_watched, struct arena *arena);

/* evidence.c: puts the facts behind a cause into words. They name other jobs by ID alone, since a
 * receipt never names another tenant. */

/* A list that is full takes no more. */
void slurm_evidence_add(struct slurm_miss *miss, struct arena *arena, struct slurm_fact fact);

/* What was in the way, of these factors: on the nodes that the last try used, or else on any in
 * the job's partitions. */
void slurm_evidence_of(struct slurm_miss *miss, const struct slurm_dry_run *dry_run,
                       unsigned factors, bool of_last_try);
