#include "plan/decide/stalls.h"

#include "base/hash.h"
#include "plan/snapshot/later_pods.h"

#include <inttypes.h>

#define UNTRIED_MS 500

bool claim_is_untried(const struct cohort *cohort, const struct job *job)
{
    return (job->state == JOB_PENDING || job_hold_may_fail(job)) && !job->start &&
           !job->workload->pending.text && !job->workload->reserved_in &&
           !REACHED(cohort, job->workload->submitted_at + UNTRIED_MS);
}

bool claim_runs_out_of_patience(const struct cohort *cohort, const struct job *job)
{
    instant_ms *since = &job->work->notes.room_since;

    *since = *since ? *since : cohort->now;
    return REACHED(cohort, *since + STALL_MS);
}

const char *claim_fingerprint(const struct cohort *cohort, const struct job *job)
{
    uint64_t hash = hash_text(HASH_START, cohort->scope->state->digest.text);

    hash = hash_number(hash, job->borrower ? 2 : job->state == JOB_ADMITTED);

    /* A job in stages stalls while it has no pods to place. */
    instant_ms refused_since =
        job->state == JOB_ADMITTED ? later_pods_since(cohort, job) : TIME_UNSET;
    if (refused_since)
        hash = hash_number(hash, (uint64_t)refused_since);
    LIST_EACH(quota, &job->tenant->queue->quotas) {
        hash = hash_text(hash_text(hash, quota->flavor), quota->resource);
        hash = hash_number(hash_number(hash, (uint64_t)quota->nominal),
                           (uint64_t)quota->borrowing_limit);
    }
    for (size_t fr = 0; fr < cohort->flavor_resources.count; fr++) {
        const struct quota_share *share = &job->tenant->quota.shares[fr];

        if (share->owned != share->nominal)
            hash = hash_number(hash, (uint64_t)share->owned);
    }
    LIST_EACH(fr, &cohort->flavor_resources)
        hash = hash_number(hash, fr->usable_nodes);
    return SAY(cohort, "%016" PRIx64, hash);
}

/* If Kueue gave no reason but quota, it may only have been down or behind. Such a claim is tried
 * again each time its age has doubled. */
bool claim_is_stalled(const struct cohort *cohort, const struct job *job)
{
    const struct start_receipt *start = job->start;

    if (!start || !start->stall.since || job->state == JOB_AT_GATE ||
        !text_equal(start->stall.fingerprint, claim_fingerprint(cohort, job)))
        return false;
    if (job->state == JOB_ADMITTED ||
        !text_starts_with(start->stall.reason ?: "", why_of(REASON_STALLED).message))
        return true;
    return !REACHED(
        cohort,
        start->stall.since +
            GREATER(start->stall.since - (start->claimed_at ?: start->submitted_at), MINUTE_MS));
}
