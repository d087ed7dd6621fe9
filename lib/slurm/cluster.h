/* A sample arranged for questions: who waits in each partition, and who holds each node. Each part
 * is built when it is first needed, since most polls ask nothing. Private to lib/slurm. */
#pragma once

#include "slurm/sample.h"
#include "slurm/topology.h"

typedef LIST(size_t) slurm_positions; /* among the sample's nodes */

struct slurm_partition {
    const char *name;
    slurm_positions nodes;
    LIST(const struct slurm_job_info *) queue; /* who competes, or lately did; first rank first */
};

struct slurm_holder {
    const struct slurm_job_info *seen;
    slurm_positions nodes, completing_on;
};

/* Set the first four, and zero the rest. */
struct slurm_cluster {
    const struct slurm_sample *sample;
    const struct slurm_topology *topology;
    instant_ms since; /* how far back it can tell */
    size_t most_effort;

    struct arena arena;
    json_t *partition_at, *node_at;
    LIST(struct slurm_partition *) partitions;
    LIST(struct slurm_holder) holders;
    slurm_positions *reserved; /* for each of the sample's reservations */
    int *leaves;               /* for each node */

    /* Of the misses that were examined so far. */
    size_t effort;              /* how many jobs and nodes were looked at */
    const char *crowded_tenant; /* that of the last, if its own jobs were too many */
};

void slurm_cluster_clear(struct slurm_cluster *cluster);

static inline bool slurm_cluster_is_spent(const struct slurm_cluster *cluster)
{
    return cluster->effort > cluster->most_effort;
}

/* The partition that a list begins with. */
const struct slurm_partition *slurm_cluster_partition(struct slurm_cluster *cluster,
                                                      const char *list) RETURNS_NONNULL;

/* Fills in `holders`, `reserved`, `leaves` and each partition's `nodes`. */
void slurm_cluster_index(struct slurm_cluster *cluster);

/* Once it is indexed. Names that are no node's are left out. */
slurm_positions slurm_cluster_locate(const struct slurm_cluster *cluster, const char *hostlist,
                                     struct arena *arena);

/* Slurm's order within a partition: by priority, then by ID. */
bool slurm_ranks_above(int64_t priority, int64_t id, int64_t other_priority, int64_t other_id);

bool slurm_waited_at(const struct slurm_job_info *seen, instant_ms time);

/* A job that ranked above one which has just started, and was left waiting; or 0. */
int64_t slurm_cluster_passed_over(struct slurm_cluster *cluster,
                                  const struct slurm_job_info *started);
