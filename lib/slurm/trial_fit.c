#include "base/text.h"
#include "slurm/reason.h"
#include "slurm/trial.h"

static bool is_left_out(const struct slurm_trial *trial, const struct slurm_sighting *other,
                        unsigned without)
{
    return other && (without & SLURM_OTHER_TENANTS) &&
           !text_equal(other->job.tenant, trial->lead->job.tenant);
}

static void set_up(struct slurm_trial *trial, unsigned without)
{
    const struct slurm_sample *sample = trial->scene->sample;

    trial->overtakers.count = 0;
    trial->last = (struct slurm_cursor){0};
    for (size_t i = 0; i < sample->nodes.count; i++) {
        bool concerns = trial->rooms[i].concerns;

        trial->rooms[i] = (struct slurm_room){sample->nodes.items[i].has, .concerns = concerns,
                                              .is_closed = !concerns};
    }
    LIST_EACH(blocker, &trial->blockers)
        LIST_EACH(at, &blocker->nodes) {
            struct slurm_room *room = &trial->rooms[*at];

            if ((blocker->factor & without) || is_left_out(trial, blocker->job, without))
                room->was_cleared = true;
            else if (blocker->job)
                slurm_room_occupy(room, blocker->job);
            else
                room->is_closed = true;
            room->is_out |= blocker->node && !(blocker->factor & without);
        }
}

static bool place_all(struct slurm_trial *trial, const struct slurm_partition *partition,
                      const struct slurm_sighting *seen, unsigned without)
{
    for (int64_t tasks = slurm_names_count_tasks(seen->array_tasks) ?: 1; tasks; tasks--)
        if (!slurm_trial_place(trial, partition, seen, without))
            return false;
    return true;
}

/* Slurm keeps no room for a job that needs more nodes than are in service. */
static bool is_stranded(struct slurm_trial *trial, const struct slurm_partition *partition,
                        const struct slurm_sighting *other)
{
    int64_t in_service = 0;

    if (!text_equal(other->reason, SLURM_NODES_OUT))
        return false;
    trial->scene->effort += partition->nodes.count;
    LIST_EACH(at, &partition->nodes)
        in_service += !trial->rooms[*at].is_out;
    return in_service < other->job.least_nodes;
}

/* A job that names all its nodes takes them or waits for them, and leaves the others alone. */
static bool take_named(struct slurm_trial *trial, const struct slurm_sighting *other)
{
    CLEANUP(arena_clear) struct arena arena = {0};
    slurm_positions named = slurm_scene_locate(trial->scene, other->job.required_nodes, &arena);

    if ((int64_t)named.count < other->job.asks.nodes || other->array_tasks)
        return false;
    trial->scene->effort += named.count;
    LIST_EACH(at, &named) {
        trial->rooms[*at].is_closed |= !slurm_trial_suits(trial, *at, other);
        slurm_room_occupy(&trial->rooms[*at], other);
    }
    return true;
}

/* For a job that cannot be placed, Slurm would have kept the nodes of its kind. False if that
 * leaves the partition none. */
static bool keep_room_for(struct slurm_trial *trial, const struct slurm_partition *partition,
                          const struct slurm_sighting *other)
{
    bool has_room = false;

    trial->scene->effort += partition->nodes.count;
    LIST_EACH(at, &partition->nodes) {
        struct slurm_room *room = &trial->rooms[*at];

        room->is_closed |= slurm_node_is_of_kind(&trial->scene->sample->nodes.items[*at], other);
        has_room |= !room->is_closed;
    }
    return has_room;
}

static bool wants_kind_of(const slurm_sightings *jobs, const struct slurm_sighting *other)
{
    LIST_EACH(each, jobs)
        if (slurm_want_same_kind(*each, other))
            return true;
    return false;
}

/* Room that a job of higher rank would have taken is no room. One that also waits in `served_later`
 * is placed there. */
static void place_those_ahead(struct slurm_trial *trial, const struct slurm_partition *partition,
                              const char *served_later, unsigned without)
{
    const struct slurm_sighting *lead = trial->lead;
    AUTO_LIST slurm_sightings unplaced = {0};

    LIST_EACH(each, &partition->queue) {
        const struct slurm_sighting *other = *each;

        if (!slurm_ranks_above(other->priority, other->job.id, lead->priority, lead->job.id) ||
            (without & SLURM_ALL_WORK) == SLURM_ALL_WORK || slurm_scene_is_spent(trial->scene))
            break;
        if (!slurm_waited_at(other, trial->due) || is_left_out(trial, other, without) ||
            (lead->het_id && other->het_id == lead->het_id) ||
            !text_equal(other->job.reservation, lead->job.reservation) ||
            (served_later &&
             slurm_names_have(other->job.partition, served_later, strlen(served_later))))
            continue;
        if ((without & SLURM_ARRIVED) && slurm_trial_overtook(trial, other, other->priority)) {
            ARENA_ADD(trial->arena, &trial->overtakers, other);
            continue;
        }
        trial->scene->effort += unplaced.count;
        if (wants_kind_of(&unplaced, other) || take_named(trial, other) ||
            is_stranded(trial, partition, other) ||
            place_all(trial, partition, other, SLURM_SWITCHES))
            continue;
        if (!keep_room_for(trial, partition, other))
            break;
        LIST_ADD(&unplaced, other);
    }
}

static bool fits_from(struct slurm_trial *trial, const char *first_partition, unsigned without)
{
    const struct slurm_partition *first = slurm_scene_partition(trial->scene, first_partition);
    const struct slurm_partition *served = NULL;

    set_up(trial, without);
    /* Those of other partitions are kept to the shared nodes, which errs towards no. That is no
     * ground on which to blame a tenant. */
    LIST_EACH(rival, &trial->overlapping)
        if (*rival != first && !(without & SLURM_OTHER_TENANTS))
            place_those_ahead(trial, *rival, first->name, without);
    SLURM_EACH_PART(part, trial->lead) {
        const struct slurm_partition *partition =
            part == trial->lead ? first : slurm_scene_partition(trial->scene, part->job.partition);

        if (partition != served)
            place_those_ahead(trial, partition, NULL, without);
        if (!(without & SLURM_OTHER_TENANTS ? place_all : slurm_trial_place)(trial, partition, part,
                                                                             without))
            return false;
        served = partition;
    }
    return true;
}

bool slurm_trial_fits(struct slurm_trial *trial, unsigned without)
{
    SLURM_EACH_NAME(name, trial->lead->job.partition)
        if (fits_from(trial, name, without))
            return true;
    return false;
}
