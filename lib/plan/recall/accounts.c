#include "plan/recall/accounts.h"

#include "plan/decide/claims.h"
#include "plan/snapshot/quota_tree.h"

static bool could_use(const struct cohort *cohort, const struct job *claim,
                      const struct job *victim)
{
    LIST_EACH(amount, &victim->usage)
        if (decides_ownership(cohort, amount->fr) && amounts_of(job_amounts(claim), amount->fr))
            return true;
    return false;
}

static bool lacks_room(const struct job *claim)
{
    return claim->claim->nodes->short_of_nodes ||
           (claim->state != JOB_ADMITTED && claim->state != JOB_AT_GATE && !claim->claim->has_room);
}

enum receipt_account accounts_recalled_for(const struct cohort *cohort, const struct job *victim,
                                           enum receipt_account so_far)
{
    instant_ms newest[2][2] = {0}; /* by whether a claim lacks room, and is its account's own */

    if (victim->victim->cause == CAUSE_DRILL || cause_is_operators(victim->victim->cause))
        return so_far;
    if (victim->victim->cause == CAUSE_GROWTH)
        return victim->recall ? so_far : ACCOUNT_OWN;
    if (victim->victim->taken_for)
        return tenants_share_account(victim->victim->taken_for, victim->tenant) ? ACCOUNT_OWN
                                                                                : ACCOUNT_OTHER;
    if (victim->victim->cause == CAUSE_PRIORITY)
        return ACCOUNT_OWN;
    LIST_EACH(each, &cohort->claims->jobs) {
        const struct job *claim = *each;

        if (claim->claim->standing != CLAIM_SERVED || !claim->fit->owned ||
            !could_use(cohort, claim, victim))
            continue;
        instant_ms *since =
            &newest[lacks_room(claim)][tenants_share_account(claim->tenant, victim->tenant)];
        *since = GREATER(*since, claim->terms->claimed_at ?: claim->since ?: 1);
    }

    /* A claim that has room can still need a victim, so that the bound holds once it runs. */
    const instant_ms *kinds = newest[newest[true][false] || newest[true][true]];
    instant_ms others = kinds[false], own = kinds[true];
    if (!own == !others && (so_far || !own))
        return so_far;
    return own >= others ? ACCOUNT_OWN : ACCOUNT_OTHER;
}

enum receipt_account accounts_preempted_for(const struct cohort *cohort, const struct job *job)
{
    const struct fleet_work *work = fleet_work(cohort->fleet, job->workload->preemptor_uid);

    if (job->workload->preempted_within)
        return ACCOUNT_OWN;
    if (!work)
        return 0;
    return tenants_share_account(tenant_find(cohort, fleet_queue_name(cohort->fleet, work)),
                                 job->tenant)
               ? ACCOUNT_OWN
               : ACCOUNT_OTHER;
}
