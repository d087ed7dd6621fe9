#include "slurm/dry_run.h"

#define MOST_FACTS 24
/* The rest are kept for the backfilled jobs that were not at fault. */
#define MOST_BLOCKERS 16

static bool has_room(const struct slurm_miss *miss)
{
    return miss->evidence.count < MOST_BLOCKERS;
}

void slurm_evidence_add(struct slurm_miss *miss, struct arena *arena, struct slurm_fact fact)
{
    if (miss->evidence.count < MOST_FACTS)
        ARENA_ADD(arena, &miss->evidence, fact);
}

static const char *spell_end(instant_ms end, struct arena *arena)
{
    return end == TIME_NEVER ? "no set time" : arena_strdup(arena, time_format(end).text);
}

static const char *tell_holder(const struct slurm_dry_run *dry_run,
                               const struct slurm_blocker *blocker)
{
    struct arena *arena = dry_run->arena;
    const struct slurm_job *job = &blocker->job->job;
    const char *end = spell_end(slurm_due_to_end(job, TIME_NEVER), arena);

    if (!job->started_at || (job->ended_at && job->ended_at <= dry_run->due))
        return "had ended, and was still completing";
    switch (blocker->factor) {
    case SLURM_OVERRAN:
        return arena_printf(arena, "was due to end at %s, and ran on", end);
    case SLURM_RAISED:
        return arena_printf(
            arena, "was due to end at %s, until its limit was raised to end at %s",
            spell_end(slurm_due_to_end(job, dry_run->promise->watched_at + 1), arena), end);
    case SLURM_ARRIVED:
        return arena_printf(arena, "came later, with priority %lld against %lld, and started at %s",
                            (long long)job->priority, (long long)dry_run->lead->priority,
                            time_format(job->started_at).text);
    case SLURM_BACKFILLED:
        return arena_printf(arena, "was backfilled at %s, with a limit that ends at %s",
                            time_format(job->started_at).text, end);
    default:
        return arena_printf(arena, "had a limit that ends at %s", end);
    }
}

static struct slurm_fact tell(const struct slurm_dry_run *dry_run,
                              const struct slurm_blocker *blocker)
{
    const struct slurm_node *node = blocker->node;
    const struct slurm_reservation *reservation = blocker->reservation;

    if (node)
        return (struct slurm_fact){
            .node = node->name,
            .message = arena_printf(dry_run->arena, "node %s was %s since %s: %.200s", node->name,
                                    node->down_state, time_format(node->down_at).text,
                                    node->down_reason ?: "no reason was given")};
    if (reservation)
        return (struct slurm_fact){
            .message = arena_printf(dry_run->arena, "a reservation covered %.200s from %s to %s",
                                    reservation->nodes, time_format(reservation->from).text,
                                    time_format(reservation->to).text)};

    const struct slurm_job *job = &blocker->job->job;
    return (struct slurm_fact){.job = job->id,
                               .message = arena_printf(dry_run->arena, "job %lld on %.200s %s",
                                                       (long long)job->id,
                                                       job->nodes ?: blocker->job->completing_on,
                                                       tell_holder(dry_run, blocker))};
}

static void add_overtaker(struct slurm_miss *miss, const struct slurm_dry_run *dry_run,
                          const struct slurm_job_info *other)
{
    const char *message = arena_printf(
        dry_run->arena,
        "job %lld came later, with priority %lld against %lld, and waited ahead of it",
        (long long)other->job.id, (long long)other->priority, (long long)dry_run->lead->priority);

    slurm_evidence_add(miss, dry_run->arena,
                       (struct slurm_fact){other->job.id, .message = message});
}

void slurm_evidence_of(struct slurm_miss *miss, const struct slurm_dry_run *dry_run,
                       unsigned factors, bool of_last_try)
{
    LIST_EACH(blocker, &dry_run->blockers)
        if (has_room(miss) && (blocker->factor & factors) &&
            (!of_last_try || slurm_dry_run_used(dry_run, blocker->nodes)))
            slurm_evidence_add(miss, dry_run->arena, tell(dry_run, blocker));
    LIST_EACH(other, &dry_run->overtakers)
        if (has_room(miss) && of_last_try)
            add_overtaker(miss, dry_run, *other);
}
