#include "plan/quota/ownership.h"

#include "fleet/queue_order.h"
#include "plan/quota/bookings.h"
#include "plan/quota/class_fit.h"
#include "plan/quota/demand.h"
#include "plan/quota/displacing.h"
#include "plan/quota/fill_order.h"
#include "plan/snapshot/quota_tree.h"
#include "plan/snapshot/volumes.h"

/* One job, and what its tenant has left when its turn comes. */
struct turn {
    const struct cohort *cohort;
    const struct job *job;
    const quantity_milli *unfilled;
    struct holdings *holdings;
};

/* The first amount that is more than the tenant has left, or NULL. */
static const struct amount *excess(const struct turn *turn, const amounts *list, bool only_deciding)
{
    LIST_EACH(amount, list)
        if (amount->quantity > turn->unfilled[amount->fr] &&
            (!only_deciding || decides_ownership(turn->cohort, amount->fr)))
            return amount;
    return NULL;
}

static bool wants_devices(const struct cohort *cohort, const amounts *demand)
{
    LIST_EACH(amount, demand)
        if (decides_ownership(cohort, amount->fr))
            return true;
    return false;
}

static struct demand choose(const struct turn *turn, enum demand_rule rule)
{
    return demand_choose(turn->cohort, turn->job, turn->unfilled, rule);
}

/* What would keep it from starting however much quota were free. */
static struct why obstacle(const struct cohort *cohort, const struct job *job)
{
    const struct fleet_workload *workload = job->workload;
    const struct fleet_local_queue *local =
        fleet_find(cohort->fleet, FLEET_LOCAL_QUEUE, workload->object.ns, workload->local_queue);
    const struct fleet_namespace *ns =
        fleet_find(cohort->fleet, FLEET_NAMESPACE, NULL, workload->object.ns);

    if (!local || !job->tenant->queue)
        return why_of(REASON_NO_QUEUE);
    if (local->stopped || !job->tenant->queue->admits)
        return why_of(REASON_QUEUE_STOPPED);
    if (!fleet_selects(&job->tenant->queue->namespaces, ns ? &ns->labels : &(fleet_labels){0}))
        return why_of(REASON_QUEUE_CLOSED);
    if (workload->bar == FLEET_ADMISSION_GATED)
        return why_of(REASON_ADMISSION_GATED);
    if (workload->bar == FLEET_AWAITS_REPLACEMENTS)
        return why_of(REASON_NO_PODS);
    if (workload->bar == FLEET_FAILED_CHECK && !workload->backing_off)
        return why_of(REASON_FAILED_CHECK);
    if (workload->backing_off)
        return why_of(REASON_BACKING_OFF);
    if (workload->pending.topics & KUEUE_INVALID_REQUESTS)
        return why_worded(
            REASON_INVALID_REQUESTS,
            SAY(cohort, "Kueue says: %s", kueue_message_restate(cohort->arena, workload->pending)),
            NULL);
    return volumes_awaited(cohort, job);
}

static bool can_await_own_flavor(const struct job *job)
{
    return job->tenant->queue && job->tenant->queue->prefers_own_flavor && !job->class_yields &&
           !demand_is_elastic(job);
}

/* While the flavor that it owns is lent, Kueue 0.19 gives it another whatever its queue prefers. It
 * stays a claim meanwhile, or its victims' notices would be withdrawn. */
static void look_past_reservation(const struct turn *turn, struct fit *fit)
{
    if (!can_await_own_flavor(turn->job) || turn->job->workload->admitted ||
        !excess(turn, &fit->demand.amounts, true))
        return;

    struct demand own = choose(turn, DEMAND_OWNED);
    if (own.incomplete || excess(turn, &own.amounts, false))
        return;
    fit->demand = own;
    fit->would_borrow = fit->awaits_own_flavor = true;
}

/* Kueue prefers borrowing an earlier flavor to an owned one, and more pods to fewer. */
static void compare_with_offer(const struct turn *turn, struct fit *fit)
{
    struct demand offer = choose(turn, DEMAND_OFFERED);
    bool offered = fit->is_claim && quota_fits(turn->cohort, turn->job->tenant, &offer.amounts);
    bool borrows = offered && excess(turn, &offer.amounts, false);

    if (borrows && turn->job->class_yields)
        fit->is_claim = fit->owned = false;
    fit->would_borrow = fit->is_claim && borrows;
    fit->awaits_own_flavor = fit->would_borrow && can_await_own_flavor(turn->job);
    if (!fit->is_claim || (offered && !borrows))
        fit->demand = offer;
}

/* Kueue gives work that can start with fewer pods as many as there is room for. If that may be more
 * than its tenant owns, victims could be evicted only for the gate to refuse it. */
static bool may_be_overserved(const struct turn *turn)
{
    const struct job *job = turn->job;

    if (job->state == JOB_AT_GATE || job->class_yields || !demand_is_elastic(job))
        return false;

    struct demand most = choose(turn, DEMAND_MOST);
    const struct amount *over = most.incomplete ? NULL : excess(turn, &most.amounts, false);
    const struct quota_share *share = over ? &job->tenant->quota.shares[over->fr] : NULL;
    return share && share->ceiling != share->nominal &&
           turn->cohort->root->shares[over->fr].subtree > share->nominal - share->unshared;
}

/* Its demand, and why it is no claim even if that fits. */
static struct fit find_demand(const struct turn *turn)
{
    const struct job *job = turn->job;
    struct fit fit = {.demand.amounts = job->reservation};

    if (job->state != JOB_AT_GATE)
        fit.no_claim = obstacle(turn->cohort, job);
    if (job->state != JOB_AT_GATE && !fit.no_claim.reason)
        fit.demand = choose(turn, DEMAND_OWNED);
    if (fit.demand.incomplete)
        fit.no_claim = why_of(REASON_NO_FLAVOR);
    if (job->bad_class)
        fit.no_claim = why_of(REASON_UNKNOWN_CLASS);
    if (job_lacks_pods(job))
        fit.no_claim = why_of(REASON_NO_PODS);
    fit.would_borrow = !fit.no_claim.reason && may_be_overserved(turn);
    if (fit.would_borrow)
        fit.no_claim = why_worded(
            REASON_DOES_NOT_FIT,
            "Kueue may give it more pods than its queue's quota holds, and its class never borrows",
            NULL);
    return fit;
}

/* Work with no devices has no right to its place in the pool, so nobody is recalled for that. */
static const struct amount *lacks_idle_pool(const struct turn *turn, const amounts *demand)
{
    const struct job *job = turn->job;

    if (job->state == JOB_AT_GATE || wants_devices(turn->cohort, demand))
        return NULL;
    LIST_EACH(amount, demand)
        if (amount->quantity >
                holdings_available(turn->holdings, job->tenant, amount->fr, POOL_NONE) &&
            !quota_has_room(turn->cohort, job->tenant, amount->fr, amount->quantity))
            return amount;
    return NULL;
}

static struct fit fit_waiting(const struct turn *turn)
{
    const struct cohort *cohort = turn->cohort;
    const struct job *job = turn->job;
    struct fit fit = find_demand(turn);
    const amounts *demand = &fit.demand.amounts;

    if (fit.no_claim.reason)
        return fit;
    if (job->state == JOB_AT_GATE)
        look_past_reservation(turn, &fit);

    const struct amount *devices_over = excess(turn, demand, true);
    const struct amount *over = devices_over ?: excess(turn, demand, false) ?: lacks_idle_pool(turn, demand);
    fit.lacks = over ? &cohort->flavor_resources.items[over->fr] : NULL;
    fit.owned = !job->drill_requested && !over;
    fit.is_claim = fit.owned || (!job->drill_requested && job->class_yields && !job->class_bursts &&
                                 !devices_over && wants_devices(cohort, demand));
    if (job->state != JOB_AT_GATE && demand_has_choice(job))
        compare_with_offer(turn, &fit);
    fit.misfit = class_fit_check(cohort, job, demand);
    if (fit.misfit.reason)
        fit.is_claim = fit.owned = false;
    if (!fit.is_claim)
        fit.no_claim = fit.misfit.reason ? fit.misfit : why_of(REASON_DOES_NOT_FIT);
    return fit;
}

static struct fit *keep(const struct cohort *cohort, struct fit fit)
{
    return memcpy(ARENA_NEW(cohort->arena, struct fit, 1), &fit, sizeof(fit));
}

struct filling {
    const struct cohort *cohort;
    struct ownership *ownership;
    struct displacing *displacing;
    job_list deferred; /* loans that could be firm, and do not fit: they take only what is left */
    bool is_firm;      /* the work whose turn it is */
    quantity_milli *slow; /* by `fr`, what slow loans hold; NULL until it is needed */
};

static bool has_promise(const struct job *job)
{
    return job->start && job->start->promised_start && !job->start->actual_start;
}

static enum pooling pooling_of(const struct filling *filling, const struct job *job)
{
    if (!filling->is_firm)
        return POOL_NONE;
    return (job_waits(job) ? has_promise(job) : !job_awaits_promotion(job)) ? POOL_KEPT : POOL_NEW;
}

static draw_list take_quota(struct filling *filling, const struct job *job, const amounts *list)
{
    struct tenant_fill *fill = &filling->ownership->tenants[job->tenant->quota.index];
    draw_list draws = {0};

    LIST_EACH(amount, list)
        fill->overdrawn[amount->fr] += holdings_take(filling->ownership->unfilled, job->tenant,
                                                     *amount, pooling_of(filling, job), &draws);
    return draws;
}

static bool running_job_fits(const struct filling *filling, const struct job *job)
{
    LIST_EACH(amount, &job->usage)
        if (amount->quantity > holdings_available(filling->ownership->unfilled, job->tenant,
                                                  amount->fr, pooling_of(filling, job)))
            return false;
    return job->state == JOB_ADMITTED && filling->cohort->policy && !job->drill_requested;
}

/* Work that may borrow is no claim to what its tenant's loans ahead of it use, even if those do not
 * fit. It would have them recalled, though they are no less urgent. */
static quantity_milli left_for(const struct filling *filling, const struct job *job,
                               const struct tenant_fill *fill, size_t fr)
{
    quantity_milli left =
        holdings_available(filling->ownership->unfilled, job->tenant, fr, pooling_of(filling, job));

    if (!fill->in_loans || !job->class_bursts || job->state == JOB_AT_GATE ||
        job_keeps_its_place(job))
        return left;
    return GREATER(left - fill->in_loans[fr], 0);
}

static void defer(struct filling *filling, const struct job *job, struct tenant_fill *fill)
{
    ARENA_ADD(filling->cohort->arena, &filling->deferred, job);
    fill->in_loans = fill->in_loans ?: NEW_BY_FR(filling->cohort, quantity_milli);
    LIST_EACH(amount, job_amounts(job))
        fill->in_loans[amount->fr] += amount->quantity;
}

static struct fit fit_of_waiting(struct filling *filling, const struct job *job,
                                 struct tenant_fill *fill)
{
    const struct cohort *cohort = filling->cohort;
    const struct turn turn = {cohort, job, fill->unfilled, filling->ownership->unfilled};

    if (!cohort->policy)
        return (struct fit){.demand.amounts = job->reservation};
    for (size_t fr = 0; fr < cohort->flavor_resources.count; fr++)
        fill->unfilled[fr] = left_for(filling, job, fill, fr);

    struct fit fit = fit_waiting(&turn);
    displacing_consider(filling->displacing, job, fill, &fit);
    return fit;
}

static quantity_milli *add_up_slow_loans(const struct cohort *cohort)
{
    quantity_milli *slow = NEW_BY_FR(cohort, quantity_milli);

    LIST_EACH(each, &cohort->jobs) {
        const struct job *job = *each;
        duration_ms lead = job->under_terms ? job->class_min_runtime + job->class_notice
                                            : cohort->policy->preexisting_notice;

        if ((job_fills_late(cohort, job) || job_awaits_promotion(job)) &&
            (job->exempt || lead + job->grace > cohort->shortest_horizon))
            LIST_EACH(amount, &job->usage)
                slow[amount->fr] += amount->quantity;
    }
    return slow;
}

/* The bound keeps nothing of the pool for claims that have not come. Once one is promised, it does.
 */
static bool waits_for_slow_loans(struct filling *filling, const struct job *job,
                                 const draw_list *draws)
{
    if (job->state == JOB_AT_GATE || has_promise(job))
        return false;
    LIST_EACH(draw, draws) {
        size_t fr = draw->amount.fr;

        if (draw->from)
            continue;
        filling->slow = filling->slow ?: add_up_slow_loans(filling->cohort);
        if (filling->slow[fr] >
            holdings_available(filling->ownership->unfilled, job->tenant, fr, POOL_NEW))
            return true;
    }
    return false;
}

static void fill_with(struct filling *filling, const struct job *job)
{
    static const struct fit owned = {.owned = true}, not_owned;
    const struct cohort *cohort = filling->cohort;
    struct tenant_fill *fill = &filling->ownership->tenants[job->tenant->quota.index];
    struct fit *own = job_waits(job) ? keep(cohort, fit_of_waiting(filling, job, fill)) : NULL;
    const struct fit *fit = own ?: running_job_fits(filling, job) ? &owned : &not_owned;
    draw_list draws = {0};

    JOB_ATTACH(job, fit, fit);
    fill->has_claim |= (fit->is_claim || fit->displaces) && job->state == JOB_PENDING;
    if (!fit->owned && job->class_bursts &&
        (fit->displaces || fit->takes_room || job_awaits_promotion(job)))
        defer(filling, job, fill);
    else if (fit->owned && fit->displaces)
        draws = take_quota(filling, job, &fit->beyond_all);
    else if (fit->owned || fit->displaces || job->state == JOB_ADMITTED ||
             (job->state == JOB_OUT && job_lingers(cohort, job)))
        draws = take_quota(filling, job, job_amounts(job));
    if (!fit->owned || !draws.count)
        return;
    own = own ?: keep(cohort, owned);
    own->draws = draws;
    own->lacks_promise = job_waits(job) && waits_for_slow_loans(filling, job, &draws);
    JOB_ATTACH(job, fit, own);
}

static bool blocks_its_queue(const struct cohort *cohort, const struct job *job)
{
    enum reason reason = job->fit->no_claim.reason;

    return job_is_in_line(job) && job->tenant->queue && job->tenant->queue->strict_fifo &&
           (reason == REASON_INVALID_REQUESTS || reason == REASON_NO_FLAVOR ||
            (reason == REASON_DOES_NOT_FIT && !quota_fits(cohort, job->tenant, job_demand(job))));
}

static void keep_first(const struct job **first, const struct job *job)
{
    if (!*first || fleet_is_queued_before(job->workload, (*first)->workload))
        *first = job;
}

/* StrictFIFO admits nothing behind its head, and an operator who chose it wants just that. */
static void apply_strict_fifo(const struct cohort *cohort, struct ownership *ownership)
{
    LIST_EACH(job, &cohort->need_attention) {
        struct tenant_fill *fill = &ownership->tenants[(*job)->tenant->quota.index];

        if (blocks_its_queue(cohort, *job))
            keep_first(&fill->blocked_head, *job);
        if (job_stands_aside(*job))
            keep_first(&fill->first_aside, *job);
    }
    LIST_EACH(job, &cohort->need_attention) {
        const struct job *head = ownership->tenants[(*job)->tenant->quota.index].blocked_head;

        if (!head || !((*job)->fit->is_claim || (*job)->fit->displaces) || !job_is_in_line(*job) ||
            !fleet_is_queued_before(head->workload, (*job)->workload))
            continue;
        struct fit fit = *(*job)->fit;
        fit.is_claim = fit.owned = fit.displaces = false;
        fit.displaced.count = 0;
        fit.no_claim = why_of(REASON_BEHIND_HEAD);
        JOB_ATTACH(*job, fit, keep(cohort, fit));
    }
}

/* NULL if it must be done again. */
static const struct ownership *fill_all(const struct cohort *cohort, bool *contested)
{
    struct ownership *ownership = ARENA_NEW(cohort->arena, struct ownership, 1);
    size_t nodes = cohort->quota_nodes.count, next = 0;
    job_list jobs = ownership->jobs = fill_order_sort(cohort, &cohort->jobs);
    struct filling filling = {cohort, ownership, .displacing = displacing_begin(cohort, contested),
                              .is_firm = true};

    ownership->unfilled = holdings_new(cohort);
    ownership->tenants = ARENA_NEW(cohort->arena, struct tenant_fill, nodes);
    for (size_t i = 0; i < nodes; i++) {
        ownership->tenants[i].unfilled = NEW_BY_FR(cohort, quantity_milli);
        ownership->tenants[i].overdrawn = NEW_BY_FR(cohort, quantity_milli);
    }

    /* Displaced work waits again while its pods are still leaving. */
    LIST_EACH(job, &cohort->need_attention)
        if (job_waits(*job) && job_lingers(cohort, *job))
            take_quota(&filling, *job, &(*job)->usage);
    for (; next < jobs.count && !(cohort->policy && job_fills_late(cohort, jobs.items[next]));
         next++)
        fill_with(&filling, jobs.items[next]);
    ownership->bookings = bookings_claim(cohort, ownership->unfilled);
    ownership->claimable = holdings_copy(ownership->unfilled);
    filling.is_firm = false;
    LIST_EACH(job, &filling.deferred)
        take_quota(&filling, *job, job_amounts(*job));
    for (; next < jobs.count; next++)
        fill_with(&filling, jobs.items[next]);
    if (displacing_is_in_vain(filling.displacing, ownership->claimable))
        return NULL;
    displacing_end(filling.displacing);
    apply_strict_fifo(cohort, ownership);
    return ownership;
}

const struct ownership *ownership_fill(const struct cohort *cohort)
{
    bool *contested = ARENA_NEW(cohort->arena, bool, cohort->quota_nodes.count);
    const struct ownership *ownership;

    while (!(ownership = fill_all(cohort, contested)))
        LIST_EACH(job, &cohort->jobs)
            JOB_ATTACH(*job, fit, NULL);
    return ownership;
}
