#include "slurm/trial.h"

#include "base/compare.h"
#include "base/text.h"

instant_ms slurm_due_to_end(const struct slurm_job *job, instant_ms as_of)
{
    int64_t minutes = 0;

    LIST_EACH(limit, &job->limits)
        if (limit == job->limits.items || limit->time < GREATER(as_of, job->started_at))
            minutes = limit->minutes;
    return minutes ? job->started_at + minutes * MINUTE_MS : TIME_NEVER;
}

bool slurm_trial_overtook(const struct slurm_trial *trial, const struct slurm_sighting *other,
                          int64_t its_priority)
{
    const struct slurm_sighting *lead = trial->lead;
    instant_ms claimed = trial->promise->receipt.claimed_at;
    bool came_later = other->eligible_at > claimed ||
                      (other->eligible_at == claimed && other->job.id > lead->job.id);

    return came_later && its_priority > lead->priority;
}

/* A priority grows with age and stops at the start, so one job is below another for certain only if
 * it was below the least that the other has had. */
static bool was_backfilled_past(const struct slurm_trial *trial, const struct slurm_job *job)
{
    const struct slurm_promise *promise = trial->promise;
    int64_t least = LESSER(promise->priority ?: INT64_MAX, trial->lead->priority);

    return job->passed_over && job->started_at >= promise->receipt.claimed_at &&
           slurm_ranks_above(least, trial->lead->job.id, job->priority, job->id);
}

static enum slurm_factor factor_of(const struct slurm_trial *trial,
                                   const struct slurm_sighting *holder)
{
    const struct slurm_job *job = &holder->job;
    instant_ms was_due = slurm_due_to_end(job, trial->promise->watched_at + 1);

    if (slurm_due_to_end(job, TIME_NEVER) <= trial->due)
        return SLURM_OVERRAN;
    if (was_due <= trial->due)
        return SLURM_RAISED;
    if (slurm_trial_overtook(trial, holder, job->priority))
        return SLURM_ARRIVED;
    return was_backfilled_past(trial, job) ? SLURM_BACKFILLED : SLURM_OTHER_WORK;
}

/* Whether any of the nodes is in one of the job's partitions. */
static bool concerns(const struct slurm_trial *trial, slurm_positions nodes)
{
    LIST_EACH(at, &nodes)
        if (trial->rooms[*at].concerns)
            return true;
    return false;
}

static void add(struct slurm_trial *trial, struct slurm_blocker blocker)
{
    if (!concerns(trial, blocker.nodes))
        return;
    ARENA_ADD(trial->arena, &trial->blockers, blocker);
    trial->factors |= blocker.factor;
}

static void add_holders(struct slurm_trial *trial)
{
    LIST_EACH(holder, &trial->scene->holders) {
        const struct slurm_job *job = &holder->seen->job;

        if (job->started_at > trial->due)
            continue;
        if (job->started_at && (!job->ended_at || job->ended_at > trial->due))
            add(trial, (struct slurm_blocker){factor_of(trial, holder->seen), holder->nodes,
                                              .job = holder->seen});
        else
            add(trial,
                (struct slurm_blocker){SLURM_OVERRAN, holder->completing_on, .job = holder->seen});
    }
}

static void add_outages(struct slurm_trial *trial)
{
    const struct slurm_sample *sample = trial->scene->sample;

    for (size_t i = 0; i < sample->nodes.count; i++) {
        const struct slurm_node *node = &sample->nodes.items[i];
        struct slurm_blocker blocker = {.node = node};

        if (!node->down_at || node->down_at > trial->due ||
            (node->up_at ?: TIME_NEVER) <= trial->due)
            continue;
        blocker.factor = node->down_at >= trial->promise->receipt.claimed_at ? SLURM_NEW_OUTAGE
                                                                             : SLURM_OLD_OUTAGE;
        ARENA_ADD(trial->arena, &blocker.nodes, i);
        add(trial, blocker);
    }
}

/* A job may not start on nodes that are reserved at any time before its own limit. */
static void add_reservations(struct slurm_trial *trial)
{
    const struct slurm_sample *sample = trial->scene->sample;
    int64_t minutes = slurm_job_minutes(&trial->lead->job);
    instant_ms end = minutes ? trial->due + minutes * MINUTE_MS : TIME_NEVER;

    for (size_t i = 0; i < sample->reservations.count; i++) {
        const struct slurm_reservation *reservation = &sample->reservations.items[i];
        bool is_new = reservation->seen_at > trial->promise->watched_at;

        if (reservation->from < end && reservation->to > trial->due &&
            !text_equal(reservation->name, trial->lead->job.reservation))
            add(trial,
                (struct slurm_blocker){is_new ? SLURM_NEW_RESERVATION : SLURM_OLD_RESERVATION,
                                       trial->scene->reserved[i], .reservation = reservation});
    }
}

struct slurm_trial slurm_trial_of(struct slurm_scene *scene, const struct slurm_promise *promise,
                                  const struct slurm_sighting *lead, struct arena *arena)
{
    struct slurm_trial trial = {
        scene,
        promise,
        lead,
        .due = promise->receipt.promised_start,
        .switches = scene->topology->leaves.count ? promise->topology.allowed : 0,
        .arena = arena,
        .rooms = ARENA_NEW(arena, struct slurm_room, scene->sample->nodes.count),
    };

    slurm_scene_survey(scene);
    SLURM_EACH_PART(part, lead)
        SLURM_EACH_NAME(name, part->job.partition) {
            const struct slurm_partition *partition = slurm_scene_partition(scene, name);

            LIST_EACH(at, &partition->nodes)
                trial.rooms[*at].concerns = true;
        }
    LIST_EACH(partition, &scene->partitions)
        if (concerns(&trial, (*partition)->nodes))
            ARENA_ADD(arena, &trial.overlapping, *partition);
    add_holders(&trial);
    add_outages(&trial);
    add_reservations(&trial);
    return trial;
}

bool slurm_trial_used(const struct slurm_trial *trial, slurm_positions nodes)
{
    LIST_EACH(at, &nodes)
        if (trial->rooms[*at].is_used)
            return true;
    return false;
}
