/* Kueue serves a fenced queue before all others, but two fences that cannot both be met block each
 * other. So each contested resource is fenced for one claim at a time. */
#include "plan/decide/fences.h"

#include "fleet/queue_order.h"
#include "plan/decide/caps.h"
#include "plan/snapshot/quota_tree.h"

struct contest {
    bool contested;
    bool fenced;
};

/* A fence stays up until its claim has taken the room that it made. */
static void note_contests(const struct cohort *cohort, const struct job *claim,
                          struct contest *contests)
{
    LIST_EACH(amount, job_demand(claim)) {
        const struct fleet_quota *quota = claim->tenant->quota.shares[amount->fr].quota;

        contests[amount->fr].contested |= cohort->claims->claimed[amount->fr].is_short ||
                                          claim->state == JOB_HELD || claim->booking ||
                                          (quota && quota->fenced_to != FLEET_NO_LIMIT);
    }
}

static void fence_for(const struct cohort *cohort, const struct job *claim, struct fence *fence,
                      struct contest *contests)
{
    LIST_EACH(amount, job_demand(claim))
        if (contests[amount->fr].fenced)
            return;
    LIST_EACH(amount, job_demand(claim)) {
        if (!contests[amount->fr].contested)
            continue;
        fence->to_keep = fence->to_keep ?: NEW_BY_FR(cohort, quantity_milli);
        fence->to_keep[amount->fr] += amount->quantity;
        /* A booking that has its room blocks nobody, and waits for a long time. */
        contests[amount->fr].fenced = !(claim->booking && claim->claim->has_room);
        if (!claim->booking && !fence->claim)
            fence->claim = claim;
    }
}

/* A later claim of the same size that Kueue will reach second is no danger. */
static bool would_overtake(const struct job *job, const struct job *claim)
{
    if (!(job->fit->owned || job->fit->displaces) ||
        fleet_compare_in_queue(job->workload, claim->workload) <= 0)
        return true;
    LIST_EACH(amount, job_demand(claim))
        if (amounts_of(job_demand(job), amount->fr) < amount->quantity)
            return true;
    return false;
}

bool fences_hold_back(const struct cohort *cohort, const struct job *job)
{
    const struct fence *fence = &cohort->fences->tenants[job->tenant->quota.index];

    if (!fence->claim || fence->claim == job ||
        (job->state != JOB_PENDING && job->state != JOB_HELD))
        return false;
    LIST_EACH(amount, job_demand(fence->claim))
        if (fence->to_keep[amount->fr] && amounts_of(job_demand(job), amount->fr))
            return would_overtake(job, fence->claim);
    return false;
}

/* A lendingLimit is measured against all the queue's usage, not the claim's alone. */
static void keep_own_usage(struct fence *fence, const struct job *job)
{
    if (fence->to_keep &&
        (job->state == JOB_ADMITTED ? !job->victim : job->state == JOB_AT_GATE && job->fit->owned))
        LIST_EACH(amount, job_amounts(job))
            if (fence->to_keep[amount->fr])
                fence->to_keep[amount->fr] += amount->quantity;
}

static quantity_milli fence_limit(const struct fence *fence, const struct fleet_quota *quota,
                                  size_t fr)
{

    if (!fence->to_keep || !fence->to_keep[fr])
        return FLEET_NO_LIMIT;

    quantity_milli idle = GREATER(quota->nominal - fence->to_keep[fr], 0);
    quantity_milli lent =
        quota->lending_limit == FLEET_NO_LIMIT ? quota->nominal : quota->lending_limit;
    return idle < lent ? idle : FLEET_NO_LIMIT;
}

/* Caps can be many, and must delay nothing that is done for an owner. */
static enum plan_urgency add_caps(const struct cohort *cohort, const struct tenant *tenant,
                                  const quantity_milli *caps, struct plan_write *wanted)
{
    enum plan_urgency urgency = PLAN_URGENCIES;

    for (size_t fr = 0; fr < cohort->flavor_resources.count; fr++) {
        const struct fleet_quota *quota = tenant->quota.shares[fr].quota;
        quantity_milli cap =
            caps ? caps[tenant->quota.index * cohort->flavor_resources.count + fr] : FLEET_NO_LIMIT;

        if (quota && cap != FLEET_NO_LIMIT)
            ARENA_ADD(cohort->arena, &wanted->limits, {quota, cap, true});
        if (!quota || cap == (quota->capped ? quota->capped_to : FLEET_NO_LIMIT))
            continue;
        bool opens = quota->capped && (cap == FLEET_NO_LIMIT || cap > quota->capped_to);
        enum plan_urgency needed = tenant_fill(cohort, tenant)->has_claim ? PLAN_FOR_NOTICE
                                   : opens                                ? PLAN_FOR_GATE
                                                                          : PLAN_FOR_RECORD;
        urgency = LESSER(urgency, needed);
    }
    return urgency;
}

static void write_fences(const struct cohort *cohort, struct fences *fences,
                         const struct tenant *tenant, const quantity_milli *caps)
{
    struct plan_write wanted = {0};
    bool differs = false;

    for (size_t fr = 0; fr < cohort->flavor_resources.count; fr++) {
        const struct fleet_quota *quota = tenant->quota.shares[fr].quota;

        if (!quota)
            continue;
        quantity_milli limit = fence_limit(&fences->tenants[tenant->quota.index], quota, fr);
        differs |= limit != quota->fenced_to;
        fences->are_up &= limit == FLEET_NO_LIMIT || quota->fenced_to != FLEET_NO_LIMIT;
        if (limit != FLEET_NO_LIMIT)
            ARENA_ADD(cohort->arena, &wanted.limits, {quota, limit, false});
    }

    enum plan_urgency for_fences = wanted.limits.count ? PLAN_FOR_EVICTION : PLAN_FOR_NOTICE,
                      for_caps = add_caps(cohort, tenant, caps, &wanted);
    differs |= for_caps == PLAN_URGENCIES && tenant->queue->has_fence != (wanted.limits.count > 0);
    if (!differs && for_caps == PLAN_URGENCIES)
        return;

    struct plan_write *write = plan_write_to(
        cohort->plan, PLAN_FENCE, differs ? for_fences : for_caps, &tenant->queue->object);
    write->limits = wanted.limits;
    ARENA_ADD(cohort->arena, &write->events,
              {wanted.limits.count ? "Fenced" : "FenceLifted", NULL, PLAN_LOG_ONLY});
}

const struct fences *fences_plan(const struct cohort *cohort)
{
    struct fences *fences = ARENA_NEW(cohort->arena, struct fences, 1);
    struct contest *contests = NEW_BY_FR(cohort, struct contest);
    job_list waiting = {0};

    fences->tenants = ARENA_NEW(cohort->arena, struct fence, cohort->quota_nodes.count);
    fences->are_up = true;
    LIST_EACH(job, &cohort->claims->jobs)
        if (cohort->enforcing && !cohort->paused && claim_lacks_quota((*job)->claim))
            note_contests(cohort, *ARENA_ADD(cohort->arena, &waiting, *job), contests);
    LIST_EACH(job, &waiting)
        fence_for(cohort, *job, &fences->tenants[(*job)->tenant->quota.index], contests);
    if (waiting.count)
        LIST_EACH(job, &cohort->jobs)
            keep_own_usage(&fences->tenants[(*job)->tenant->quota.index], *job);

    const quantity_milli *caps = caps_find(cohort);
    LIST_EACH(tenant, &cohort->tenants)
        write_fences(cohort, fences, tenant, caps);
    return fences;
}
