#include "plan/report.h"

#include "base/hash.h"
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
    report->victims = cohort->selection->victims.count;
    LIST_EACH(queue, &cohort->scope->queues)
        report->fences += (*queue)->has_fence;
    for (size_t fr = 0; fr < cohort->flavor_resources.count; fr++) {
        const struct flavor_resource *named = &cohort->flavor_resources.items[fr];
        quantity_milli exposure = bound_exposure(cohort->bound, fr);

        if (named->decides_ownership && cohort->claims->claimed[fr].is_pressing)
            ARENA_ADD(arena, &report->wanted_flavors, arena_strdup(arena, named->flavor));
        if (exposure)
            ARENA_ADD(arena, &report->exposures,
                      {arena_strdup(arena, named->flavor), arena_strdup(arena, named->resource),
                       exposure});
    }
}

void report_fill(const struct cohort *cohort, struct plan_report *report)
{
    uint64_t hash = hash_text(hash_text(HASH_START, report->digest.text), report->paused);

    if (cohort->policy)
        count(cohort, report);
    LIST_EACH(problem, &report->problems)
        hash = hash_text(hash, problem->message);
    LIST_EACH(exposure, &report->exposures)
        hash = hash_number(hash_text(hash_text(hash, exposure->flavor), exposure->resource),
                           (uint64_t)exposure->quantity);
    report->standing = hash;
}
