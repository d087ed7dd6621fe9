#include "base/text.h"
#include "slurm/dry_run.h"
#include "slurm/reason.h"

static bool is_left_out(const struct slurm_dry_run *dry_run, const struct slurm_job_info *other,
                        unsigned without)
{
    return other && (without & SLURM_OTHER_TENANTS) &&
           !text_equal(other->job.tenant, dry_run->lead->job.tenant);
}

static void set_up(struct slurm_dry_run *dry_run, unsigned without)
{
    const struct slurm_sample *sample = dry_run->cluster->sample;

    dry_run->overtakers.count = 0;
    dry_run->last = (struct slurm_cursor){0};
    for (size_t i = 0; i < sample->nodes.count; i++) {
        bool concerns = dry_run->spaces[i].concerns;

        dry_run->spaces[i] = (struct slurm_node_space){
            sample->nodes.items[i].has, .concerns = concerns, .is_closed = !concerns};
    }
    LIST_EACH(blocker, &dry_run->blockers)
        LIST_EACH(at, &blocker->nodes) {
            struct slurm_node_space *space = &dry_run->spaces[*at];

            if ((blocker->factor & without) || is_left_out(dry_run, blocker->job, without))
                space->was_cleared = true;
            else if (blocker->job)
                slurm_node_space_occupy(space, blocker->job);
            else
                space->is_closed = true;
            space->is_out |= blocker->node && !(blocker->factor & without);
        }
}

static bool place_all(struct slurm_dry_run *dry_run, const struct slurm_partition *partition,
                      const struct slurm_job_info *seen, unsigned without)
{
    for (int64_t tasks = slurm_names_count_tasks(seen->array_tasks) ?: 1; tasks; tasks--)
        if (!slurm_dry_run_place(dry_run, partition, seen, without))
            return false;
    return true;
}

/* Slurm keeps no room for a job that needs more nodes than are in service. */
static bool is_stranded(struct slurm_dry_run *dry_run, const struct slurm_partition *partition,
                        const struct slurm_job_info *other)
{
    int64_t in_service = 0;

    if (!text_equal(other->reason, SLURM_NODES_OUT))
        return false;
    dry_run->cluster->effort += partition->nodes.count;
    LIST_EACH(at, &partition->nodes)
        in_service += !dry_run->spaces[*at].is_out;
    return in_service < other->job.least_nodes;
}

/* A job that names all its nodes takes them or waits for them, and leaves the others alone. */
static bool take_named(struct slurm_dry_run *dry_run, const struct slurm_job_info *other)
{
    CLEANUP(arena_clear) struct arena arena = {0};
    slurm_positions named =
        slurm_cluster_locate(dry_run->cluster, other->job.required_nodes, &arena);

    if ((int64_t)named.count < other->job.requests.nodes || other->array_tasks)
        return false;
    dry_run->cluster->effort += named.count;
    LIST_EACH(at, &named) {
        dry_run->spaces[*at].is_closed |= !slurm_dry_run_suits(dry_run, *at, other);
        slurm_node_space_occupy(&dry_run->spaces[*at], other);
    }
    return true;
}

/* For a job that cannot be placed, Slurm would have kept the nodes of its kind. False if that
 * leaves the partition none. */
static bool keep_room_for(struct slurm_dry_run *dry_run, const struct slurm_partition *partition,
                          const struct slurm_job_info *other)
{
    bool has_room = false;

    dry_run->cluster->effort += partition->nodes.count;
    LIST_EACH(at, &partition->nodes) {
        struct slurm_node_space *space = &dry_run->spaces[*at];

        space->is_closed |=
            slurm_node_is_of_kind(&dry_run->cluster->sample->nodes.items[*at], other);
        has_room |= !space->is_closed;
    }
    return has_room;
}

static bool wants_kind_of(const slurm_job_infos *jobs, const struct slurm_job_info *other)
{
    LIST_EACH(each, jobs)
        if (slurm_want_same_kind(*each, other))
            return true;
    return false;
}

/* Room that a job of higher rank would have taken is no room. One that also waits in `served_later`
 * is placed there. */
static void place_those_ahead(struct slurm_dry_run *dry_run,
                              const struct slurm_partition *partition, const char *served_later,
                              unsigned without)
{
    const struct slurm_job_info *lead = dry_run->lead;
    AUTO_LIST slurm_job_infos unplaced = {0};

    LIST_EACH(each, &partition->queue) {
        const struct slurm_job_info *other = *each;

        if (!slurm_ranks_above(other->priority, other->job.id, lead->priority, lead->job.id) ||
            (without & SLURM_ALL_WORK) == SLURM_ALL_WORK ||
            slurm_cluster_is_spent(dry_run->cluster))
            break;
        if (!slurm_waited_at(other, dry_run->due) || is_left_out(dry_run, other, without) ||
            (lead->het_id && other->het_id == lead->het_id) ||
            !text_equal(other->job.reservation, lead->job.reservation) ||
            (served_later &&
             slurm_names_have(other->job.partition, served_later, strlen(served_later))))
            continue;
        if ((without & SLURM_ARRIVED) && slurm_dry_run_overtook(dry_run, other, other->priority)) {
            ARENA_ADD(dry_run->arena, &dry_run->overtakers, other);
            continue;
        }
        dry_run->cluster->effort += unplaced.count;
        if (wants_kind_of(&unplaced, other) || take_named(dry_run, other) ||
            is_stranded(dry_run, partition, other) ||
            place_all(dry_run, partition, other, SLURM_SWITCHES))
            continue;
        if (!keep_room_for(dry_run, partition, other))
            break;
        LIST_ADD(&unplaced, other);
    }
}

static bool fits_from(struct slurm_dry_run *dry_run, const char *first_partition, unsigned without)
{
    const struct slurm_partition *first =
        slurm_cluster_partition(dry_run->cluster, first_partition);
    const struct slurm_partition *served = NULL;

    set_up(dry_run, without);
    /* Those of other partitions are kept to the shared nodes, which errs towards no. That is no
     * ground on which to blame a tenant. */
    LIST_EACH(other, &dry_run->overlapping)
        if (*other != first && !(without & SLURM_OTHER_TENANTS))
            place_those_ahead(dry_run, *other, first->name, without);
    SLURM_EACH_PART(part, dry_run->lead) {
        const struct slurm_partition *partition =
            part == dry_run->lead ? first
                                  : slurm_cluster_partition(dry_run->cluster, part->job.partition);

        if (partition != served)
            place_those_ahead(dry_run, partition, NULL, without);
        if (!(without & SLURM_OTHER_TENANTS ? place_all : slurm_dry_run_place)(dry_run, partition,
                                                                               part, without))
            return false;
        served = partition;
    }
    return true;
}

bool slurm_dry_run_fits(struct slurm_dry_run *dry_run, unsigned without)
{
    SLURM_EACH_NAME(name, dry_run->lead->job.partition)
        if (fits_from(dry_run, name, without))
            return true;
    return false;
}
