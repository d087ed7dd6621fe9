#include "plan/report.h"

#include "base/hash.h"
#include "fleet/bookings.h"
#include "plan/decide/victims.h"

static bool is_late(const struct cohort *cohort, const struct job *job)
{
    instant_ms due = job->terms->due;

    return job->fit->is_claim && due < TIME_NEVER &&
           (claim_of(job)->standing != CLAIM_SERVED || job->claim->ready_by > due + REACTION_MS ||
            due < cohort->now);
}

static void count(const struct cohort *cohort, struct plan_report *report)
{
    struct arena *arena = &report->arena;

    LIST_EACH(each, &cohort->jobs) {
        const struct job *job = *each;

        report->loans += job->state == JOB_ADMITTED && !job->fit->owned;
        report->claims += job->fit->is_claim;
        report->late_claims += is_late(cohort, job);
        report->holds += job->state == JOB_HELD;
    }
    LIST_EACH(claim, &cohort->claims->jobs)
        report->owner_waits |= (*claim)->booking || (*claim)->fit->is_claim || (*claim)->fit->owned;
    report->victims = cohort->selection->victims.count;
    LIST_EACH(queue, &cohort->scope->queues)
        report->fences += (*queue)->has_fence;
    for (size_t fr = 0; fr < cohort->flavor_resources.count; fr++) {
        const struct flavor_resource *named = &cohort->flavor_resources.items[fr];
        quantity_milli exposure = bound_exposure(cohort->bound, fr);

        if (named->decides_ownership && cohort->claims->claimed[fr].is_pressing)
            ARENA_ADD(arena, &report->wanted_flavors, arena_strdup(arena, named->flavor));
        if (named->wants_marks)
            ARENA_ADD(arena, &report->steered,
                      {arena_strdup(arena, named->flavor), arena_strdup(arena, named->resource)});
        if (exposure)
            ARENA_ADD(arena, &report->exposures,
                      {arena_strdup(arena, named->flavor), arena_strdup(arena, named->resource),
                       exposure});
    }
}

static void name_impossible_bookings(const struct cohort *cohort, struct plan_report *report)
{
    fleet_bookings bookings =
        fleet_list_bookings(cohort->scope, cohort->policy, cohort->now, cohort->arena);

    LIST_EACH(each, &bookings)
        if (each->flaw && !REACHED(cohort, each->booking->at + each->booking->wait))
            ARENA_ADD(&report->arena, &report->impossible_bookings,
                      arena_printf(&report->arena, "booking %s of %s is impossible: %s",
                                   each->booking->name, each->tenant->cluster_queue, each->flaw));
}

void report_fill(const struct cohort *cohort, struct plan_report *report)
{
    uint64_t hash = hash_text(hash_text(HASH_START, report->digest.text), report->paused);

    if (cohort->policy) {
        count(cohort, report);
        name_impossible_bookings(cohort, report);
    }
    hash = hash_number(hash, report->enforcing);
    LIST_EACH(sentence, &report->impossible_bookings)
        hash = hash_text(hash, *sentence);
    LIST_EACH(problem, &report->problems)
        hash = hash_text(hash, problem->message);
    LIST_EACH(exposure, &report->exposures)
        hash = hash_number(hash_text(hash_text(hash, exposure->flavor), exposure->resource),
                           (uint64_t)exposure->quantity);
    LIST_EACH(steered, &report->steered)
        hash = hash_text(hash_text(hash, steered->flavor), steered->resource);
    report->standing = hash;
}
