#include "slurm/cluster.h"

#include "base/compare.h"
#include "base/text.h"
#include "slurm/reason.h"

void slurm_cluster_clear(struct slurm_cluster *cluster)
{
    arena_clear(&cluster->arena);
    json_decref(cluster->partition_at);
    json_decref(cluster->node_at);
}

bool slurm_ranks_above(int64_t priority, int64_t id, int64_t other_priority, int64_t other_id)
{
    return priority != other_priority ? priority > other_priority : id < other_id;
}

bool slurm_waited_at(const struct slurm_job_info *seen, instant_ms time)
{
    return seen->eligible_at <= time && (!seen->job.started_at || seen->job.started_at > time);
}

static struct slurm_partition *partition_named(struct slurm_cluster *cluster, const char *list)
{
    size_t length = strcspn(list, ",");
    const json_t *at = json_object_getn(cluster->partition_at, list, length);

    if (at)
        return cluster->partitions.items[json_integer_value(at)];

    struct slurm_partition *partition = ARENA_NEW(&cluster->arena, struct slurm_partition, 1);
    partition->name = arena_printf(&cluster->arena, "%.*s", (int)length, list);
    json_object_setn_new_nocheck(cluster->partition_at, list, length,
                                 json_integer((json_int_t)cluster->partitions.count));
    return *ARENA_ADD(&cluster->arena, &cluster->partitions, partition);
}

static bool competes(const struct slurm_cluster *cluster, const struct slurm_job_info *seen)
{
    if (seen->job.phase != SLURM_PENDING)
        return seen->job.started_at > cluster->since;
    return seen->priority > 0 && !slurm_reason_off_clock(seen, cluster->sample->ended_at) &&
           slurm_reason_obstacle(seen->reason) == SLURM_COMPETING;
}

static int compare_ranks(const void *left, const void *right)
{
    const struct slurm_job_info *a = *(const struct slurm_job_info *const *)left;
    const struct slurm_job_info *b = *(const struct slurm_job_info *const *)right;

    ORDER_BY(b->priority, a->priority);
    ORDER_BY(a->job.id, b->job.id);
    return 0;
}

static void form_queues(struct slurm_cluster *cluster)
{
    if (cluster->partition_at)
        return;
    cluster->partition_at = mem_check(json_object());
    LIST_EACH(seen, &cluster->sample->jobs)
        if (competes(cluster, seen))
            SLURM_EACH_NAME(name, seen->job.partition) {
                struct slurm_partition *partition = partition_named(cluster, name);

                ARENA_ADD(&cluster->arena, &partition->queue, seen);
            }
    LIST_EACH(partition, &cluster->partitions)
        LIST_SORT(&(*partition)->queue, compare_ranks);
}

const struct slurm_partition *slurm_cluster_partition(struct slurm_cluster *cluster,
                                                      const char *list)
{
    form_queues(cluster);
    return partition_named(cluster, list ?: "");
}

slurm_positions slurm_cluster_locate(const struct slurm_cluster *cluster, const char *hostlist,
                                     struct arena *arena)
{
    slurm_names names = slurm_names_expand(hostlist, arena);
    slurm_positions positions = {0};

    LIST_EACH(name, &names) {
        const json_t *at = json_object_get(cluster->node_at, *name);

        if (at)
            ARENA_ADD(arena, &positions, (size_t)json_integer_value(at));
    }
    return positions;
}

static void index_nodes(struct slurm_cluster *cluster)
{
    const struct slurm_sample *sample = cluster->sample;

    cluster->leaves = ARENA_NEW(&cluster->arena, int, sample->nodes.count);
    for (size_t i = 0; i < sample->nodes.count; i++) {
        const struct slurm_node *node = &sample->nodes.items[i];

        json_object_set_new(cluster->node_at, node->name, json_integer((json_int_t)i));
        cluster->leaves[i] = slurm_topology_leaf(cluster->topology, node->name);
        SLURM_EACH_NAME(name, node->partitions) {
            struct slurm_partition *partition = partition_named(cluster, name);

            ARENA_ADD(&cluster->arena, &partition->nodes, i);
        }
    }
}

void slurm_cluster_index(struct slurm_cluster *cluster)
{
    const struct slurm_sample *sample = cluster->sample;
    struct arena *arena = &cluster->arena;

    if (cluster->node_at)
        return;
    cluster->node_at = mem_check(json_object());
    form_queues(cluster);
    index_nodes(cluster);
    LIST_EACH(seen, &sample->jobs) {
        const struct slurm_job *job = &seen->job;
        bool held = job->started_at && (!job->ended_at || job->ended_at >= cluster->since);

        if ((held && job->phase != SLURM_SUSPENDED) || seen->completing_on)
            ARENA_ADD(arena, &cluster->holders,
                      {seen, slurm_cluster_locate(cluster, job->nodes, arena),
                       slurm_cluster_locate(cluster, seen->completing_on, arena)});
    }
    cluster->reserved = ARENA_NEW(arena, slurm_positions, sample->reservations.count);
    for (size_t i = 0; i < sample->reservations.count; i++)
        cluster->reserved[i] =
            slurm_cluster_locate(cluster, sample->reservations.items[i].nodes, arena);
}

static bool are_one_job(const struct slurm_job_info *a, const struct slurm_job_info *b)
{
    return (a->array_id && a->array_id == b->array_id) || (a->het_id && a->het_id == b->het_id);
}

/* Slurm's main scheduler stops at the first job of a partition that lacks nodes, unless that job
 * waits for particular ones. */
static bool stops_main_scheduler(const struct slurm_job_info *seen)
{
    return !seen->job.reservation && !seen->job.required_nodes &&
           !text_equal(seen->reason, SLURM_NODES_OUT);
}

/* Whatever starts from behind a job that stops the main scheduler was started by backfill. */
int64_t slurm_cluster_passed_over(struct slurm_cluster *cluster,
                                  const struct slurm_job_info *started)
{
    const struct slurm_job *job = &started->job;

    if (started->by_main_scheduler || job->reservation)
        return 0;

    const struct slurm_partition *partition = slurm_cluster_partition(cluster, job->partition);
    LIST_EACH(each, &partition->queue) {
        const struct slurm_job_info *other = *each;

        if (!slurm_ranks_above(other->priority, other->job.id, started->priority, job->id))
            break;
        /* Within one second, only the IDs tell which came first. */
        bool was_there = other->eligible_at < job->started_at || other->job.id < job->id;
        if (was_there && slurm_waited_at(other, job->started_at) && stops_main_scheduler(other) &&
            !are_one_job(other, started))
            return other->job.id;
    }
    return 0;
}
