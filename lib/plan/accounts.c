#include "plan/accounts.h"

#include "plan/jobs.h"
#include "plan/pools.h"

static const char *account_of(const struct tenant *tenant)
{
    return (tenant->entry ? tenant->entry->account : NULL) ?: tenant->pool.name;
}

bool accounts_are_one(const struct tenant *a, const struct tenant *b)
{
    return a == b || (a->queue && b->queue && text_equal(account_of(a), account_of(b)));
}

static bool could_use(const struct cohort *cohort, const struct job *claim,
                      const struct job *victim)
{
    LIST_EACH(amount, &victim->usage)
        if (cohort->slots.items[amount->slot].decides_ownership &&
            amounts_of(job_amounts(claim), amount->slot))
            return true;
    return false;
}

static bool lacks_room(const struct job *claim)
{
    return claim->short_of_nodes ||
           (claim->state != JOB_ADMITTED && claim->state != JOB_AT_GATE && !claim->has_room);
}

enum receipt_account accounts_recalled_for(const struct cohort *cohort, const struct job *victim,
                                           enum receipt_account so_far)
{
    instant_ms newest[2][2] = {0}; /* by whether a claim lacks room, and is its account's own */

    LIST_EACH(each, &cohort->claims) {
        const struct job *claim = *each;

        if (claim->standing != CLAIM_SERVED || !could_use(cohort, claim, victim))
            continue;
        instant_ms *since =
            &newest[lacks_room(claim)][accounts_are_one(claim->tenant, victim->tenant)];
        *since = GREATER(*since, claim->claimed_at ?: claim->since ?: 1);
    }

    /* A claim that has room can still need a victim, so that the bound holds once it runs. */
    const instant_ms *kinds = newest[newest[true][false] || newest[true][true]];
    instant_ms others = kinds[false], own = kinds[true];
    if (!own == !others && (so_far || !own))
        return so_far;
    return own >= others ? ACCOUNT_OWN : ACCOUNT_OTHER;
}

enum receipt_account accounts_preempted_for(struct cohort *cohort, const struct job *job)
{
    const struct fleet_work *work = fleet_work(cohort->fleet, job->workload->preemptor_uid);

    if (job->workload->preempted_within)
        return ACCOUNT_OWN;
    if (!work)
        return 0;
    return accounts_are_one(pools_tenant(cohort, fleet_queue_name(cohort->fleet, work)),
                            job->tenant)
               ? ACCOUNT_OWN
               : ACCOUNT_OTHER;
}
