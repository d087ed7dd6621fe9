#include "slurm/dry_run.h"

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

bool slurm_dry_run_overtook(const struct slurm_dry_run *dry_run, const struct slurm_job_info *other,
                            int64_t its_priority)
{
    const struct slurm_job_info *lead = dry_run->lead;
    instant_ms claimed = dry_run->promise->receipt.claimed_at;
    bool came_later = other->eligible_at > claimed ||
                      (other->eligible_at == claimed && other->job.id > lead->job.id);

    return came_later && its_priority > lead->priority;
}

/* A priority grows with age and stops at the start, so one job is below another for certain only if
 * it was below the least that the other has had. */
static bool was_backfilled_past(const struct slurm_dry_run *dry_run, const struct slurm_job *job)
{
    const struct slurm_promise *promise = dry_run->promise;
    int64_t least = LESSER(promise->priority ?: INT64_MAX, dry_run->lead->priority);

    return job->passed_over && job->started_at >= promise->receipt.claimed_at &&
           slurm_ranks_above(least, dry_run->lead->job.id, job->priority, job->id);
}

static enum slurm_factor factor_of(const struct slurm_dry_run *dry_run,
                                   const struct slurm_job_info *holder)
{
    const struct slurm_job *job = &holder->job;
    instant_ms was_due = slurm_due_to_end(job, dry_run->promise->watched_at + 1);

    if (slurm_due_to_end(job, TIME_NEVER) <= dry_run->due)
        return SLURM_OVERRAN;
    if (was_due <= dry_run->due)
        return SLURM_RAISED;
    if (slurm_dry_run_overtook(dry_run, holder, job->priority))
        return SLURM_ARRIVED;
    return was_backfilled_past(dry_run, job) ? SLURM_BACKFILLED : SLURM_OTHER_WORK;
}

/* Whether any of the nodes is in one of the job's partitions. */
static bool concerns(const struct slurm_dry_run *dry_run, slurm_positions nodes)
{
    LIST_EACH(at, &nodes)
        if (dry_run->spaces[*at].concerns)
            return true;
    return false;
}

static void add(struct slurm_dry_run *dry_run, struct slurm_blocker blocker)
{
    if (!concerns(dry_run, blocker.nodes))
        return;
    ARENA_ADD(dry_run->arena, &dry_run->blockers, blocker);
    dry_run->factors |= blocker.factor;
}

static void add_holders(struct slurm_dry_run *dry_run)
{
    LIST_EACH(holder, &dry_run->cluster->holders) {
        const struct slurm_job *job = &holder->seen->job;

        if (job->started_at > dry_run->due)
            continue;
        if (job->started_at && (!job->ended_at || job->ended_at > dry_run->due))
            add(dry_run, (struct slurm_blocker){factor_of(dry_run, holder->seen), holder->nodes,
                                                .job = holder->seen});
        else
            add(dry_run,
                (struct slurm_blocker){SLURM_OVERRAN, holder->completing_on, .job = holder->seen});
    }
}

static void add_outages(struct slurm_dry_run *dry_run)
{
    const struct slurm_sample *sample = dry_run->cluster->sample;

    for (size_t i = 0; i < sample->nodes.count; i++) {
        const struct slurm_node *node = &sample->nodes.items[i];
        struct slurm_blocker blocker = {.node = node};

        if (!node->down_at || node->down_at > dry_run->due ||
            (node->up_at ?: TIME_NEVER) <= dry_run->due)
            continue;
        blocker.factor = node->down_at >= dry_run->promise->receipt.claimed_at ? SLURM_NEW_OUTAGE
                                                                               : SLURM_OLD_OUTAGE;
        ARENA_ADD(dry_run->arena, &blocker.nodes, i);
        add(dry_run, blocker);
    }
}

/* A job may not start on nodes that are reserved at any time before its own limit. */
static void add_reservations(struct slurm_dry_run *dry_run)
{
    const struct slurm_sample *sample = dry_run->cluster->sample;
    int64_t minutes = slurm_job_minutes(&dry_run->lead->job);
    instant_ms end = minutes ? dry_run->due + minutes * MINUTE_MS : TIME_NEVER;

    for (size_t i = 0; i < sample->reservations.count; i++) {
        const struct slurm_reservation *reservation = &sample->reservations.items[i];
        bool is_new = reservation->seen_at > dry_run->promise->watched_at;

        if (reservation->from < end && reservation->to > dry_run->due &&
            !text_equal(reservation->name, dry_run->lead->job.reservation))
            add(dry_run,
                (struct slurm_blocker){is_new ? SLURM_NEW_RESERVATION : SLURM_OLD_RESERVATION,
                                       dry_run->cluster->reserved[i], .reservation = reservation});
    }
}

struct slurm_dry_run slurm_dry_run_of(struct slurm_cluster *cluster,
                                      const struct slurm_promise *promise,
                                      const struct slurm_job_info *lead, struct arena *arena)
{
    struct slurm_dry_run dry_run = {
        cluster,
        promise,
        lead,
        .due = promise->receipt.promised_start,
        .switches = cluster->topology->leaves.count ? promise->topology.allowed : 0,
        .arena = arena,
        .spaces = ARENA_NEW(arena, struct slurm_node_space, cluster->sample->nodes.count),
    };

    slurm_cluster_index(cluster);
    SLURM_EACH_PART(part, lead)
        SLURM_EACH_NAME(name, part->job.partition) {
            const struct slurm_partition *partition = slurm_cluster_partition(cluster, name);

            LIST_EACH(at, &partition->nodes)
                dry_run.spaces[*at].concerns = true;
        }
    LIST_EACH(partition, &cluster->partitions)
        if (concerns(&dry_run, (*partition)->nodes))
            ARENA_ADD(arena, &dry_run.overlapping, *partition);
    add_holders(&dry_run);
    add_outages(&dry_run);
    add_reservations(&dry_run);
    return dry_run;
}

bool slurm_dry_run_used(const struct slurm_dry_run *dry_run, slurm_positions nodes)
{
    LIST_EACH(at, &nodes)
        if (dry_run->spaces[*at].is_used)
            return true;
    return false;
}
