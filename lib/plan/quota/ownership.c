#include "plan/quota/ownership.h"

#include "plan/quota/bookings.h"
#include "plan/quota/class_fit.h"
#include "plan/quota/demand.h"
#include "plan/snapshot/quota_tree.h"

/* Work admitted under no terms cannot yield, whatever its class, unless the policy says so. */
static bool fills_late(const struct cohort *cohort, const struct job *job)
{
    return job->class_yields &&
           (job->state != JOB_ADMITTED || job->under_terms || cohort->policy->recalls_preexisting);
}

/* Pods that have lost their quota, and that no owner could wait out, still use their tenant's. */
static bool lingers(const struct cohort *cohort, const struct job *job)
{
    return job->state == JOB_OUT && !job->class_yields &&
           (job->presence == STAYING ||
            (job->presence == LEAVING && job->leaves_at - cohort->now > cohort->shortest_horizon));
}

/* Otherwise older work that comes to fit would take the quota that was promised. Under StrictFIFO
 * it must, since Kueue would admit nothing behind it. */
static bool keeps_its_place(const struct job *job)
{
    return job->start && job->start->promised_start && !job->start->actual_start &&
           !job->start->lapse && job->tenant->queue && !job->tenant->queue->strict_fifo;
}

/* What decides a job's place, kept apart from it so that sorting reads little memory. */
struct sort_key {
    int rank;
    instant_ms time;
    uint64_t uid_prefix;
    const struct job *job;
};

static int compare_keys(const void *first, const void *second)
{
    const struct sort_key *a = first, *b = second;

    ORDER_BY(a->rank, b->rank);
    ORDER_BY(a->time, b->time);
    ORDER_BY(a->uid_prefix, b->uid_prefix);
    return strcmp(a->job->key, b->job->key);
}

job_list ownership_order(const struct cohort *cohort, const job_list *jobs)
{
    if (!cohort->policy)
        return *jobs;

    LIST(struct sort_key) keys = {ARENA_NEW(cohort->arena, struct sort_key, jobs->count), 0};
    job_list sorted = *jobs;

    LIST_EACH(each, jobs) {
        const struct job *job = *each;
        bool admitted = job->state == JOB_ADMITTED || lingers(cohort, job);
        int rank = admitted ? 0 : keeps_its_place(job) ? 1 : 2;

        keys.items[keys.count++] =
            (struct sort_key){3 * fills_late(cohort, job) + rank,
                              admitted ? job->since : job->queued_at, job->uid_prefix, job};
    }
    LIST_SORT(&keys, compare_keys);
    ARENA_UNSHARE(cohort->arena, &sorted);
    for (size_t i = 0; i < keys.count; i++)
        sorted.items[i] = keys.items[i].job;
    return sorted;
}

/* One job, and what its tenant has left when its turn comes. */
struct turn {
    const struct cohort *cohort;
    const struct job *job;
    const quantity_milli *unfilled;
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

/* What would keep Kueue from admitting it however much quota were free. */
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
    return (struct why){0};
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

static struct fit fit_waiting(const struct turn *turn)
{
    const struct cohort *cohort = turn->cohort;
    const struct job *job = turn->job;
    struct fit fit = find_demand(turn);
    const amounts *demand = &fit.demand.amounts;

    if (fit.no_claim.reason)
        return fit;

    const struct amount *devices_over = excess(turn, demand, true);
    const struct amount *over = devices_over ?: excess(turn, demand, false);
    fit.lacks = over ? &cohort->flavor_resources.items[over->fr] : NULL;
    fit.owned = !job->drill_requested && !over;
    fit.is_claim =
        fit.owned || (!job->drill_requested && !devices_over && wants_devices(cohort, demand));
    if (job->state != JOB_AT_GATE && demand_has_choice(job))
        compare_with_offer(turn, &fit);
    fit.misfit = class_fit_check(cohort, job, demand);
    if (fit.misfit.reason)
        fit.is_claim = fit.owned = false;
    if (!fit.is_claim)
        fit.no_claim = fit.misfit.reason ? fit.misfit : why_of(REASON_DOES_NOT_FIT);
    return fit;
}

static const struct fit *keep(const struct cohort *cohort, struct fit fit)
{
    return memcpy(ARENA_NEW(cohort->arena, struct fit, 1), &fit, sizeof(fit));
}

static void fill_with(const struct cohort *cohort, struct ownership *ownership,
                      const struct job *job)
{
    static const struct fit owned = {.owned = true}, not_owned;
    struct tenant_fill *fill = &ownership->tenants[job->tenant->quota.index];
    const struct turn turn = {cohort, job, fill->unfilled};
    const struct fit *fit = &not_owned;

    if (job_waits(job))
        fit = keep(cohort, cohort->policy ? fit_waiting(&turn)
                                          : (struct fit){.demand.amounts = job->reservation});
    else if (job->state == JOB_ADMITTED && cohort->policy && !job->drill_requested &&
             !excess(&turn, &job->usage, false))
        fit = &owned;
    JOB_ATTACH(job, fit, fit);
    fill->has_claim |= fit->is_claim && job->state == JOB_PENDING;
    if (fit->owned || job->state == JOB_ADMITTED || lingers(cohort, job))
        LIST_EACH(amount, job_amounts(job))
            fill->unfilled[amount->fr] -= LESSER(fill->unfilled[amount->fr], amount->quantity);
}

bool job_queued_before(const struct job *a, const struct job *b)
{
    if (a->workload->priority != b->workload->priority)
        return a->workload->priority > b->workload->priority;
    if (a->workload->object.created_at != b->workload->object.created_at)
        return a->workload->object.created_at < b->workload->object.created_at;
    return strcmp(a->key, b->key) < 0; /* Kueue, too, breaks a tie by `uid` */
}

static bool blocks_its_queue(const struct cohort *cohort, const struct job *job)
{
    enum reason reason = job->fit->no_claim.reason;

    return job->state == JOB_PENDING && job->tenant->queue && job->tenant->queue->strict_fifo &&
           (reason == REASON_INVALID_REQUESTS || reason == REASON_NO_FLAVOR ||
            (reason == REASON_DOES_NOT_FIT && !quota_fits(cohort, job->tenant, job_demand(job))));
}

/* StrictFIFO admits nothing behind its head, and an operator who chose it wants just that. */
static void apply_strict_fifo(const struct cohort *cohort, struct ownership *ownership)
{
    LIST_EACH(job, &cohort->need_attention) {
        const struct job **head = &ownership->tenants[(*job)->tenant->quota.index].blocked_head;

        if (blocks_its_queue(cohort, *job) && (!*head || job_queued_before(*job, *head)))
            *head = *job;
    }
    LIST_EACH(job, &cohort->need_attention) {
        const struct job *head = ownership->tenants[(*job)->tenant->quota.index].blocked_head;

        if (!head || !(*job)->fit->is_claim || (*job)->state != JOB_PENDING ||
            !job_queued_before(head, *job))
            continue;
        struct fit fit = *(*job)->fit;
        fit.is_claim = fit.owned = false;
        fit.no_claim = why_of(REASON_BEHIND_HEAD);
        JOB_ATTACH(*job, fit, keep(cohort, fit));
    }
}

const struct ownership *ownership_fill(const struct cohort *cohort)
{
    struct ownership *ownership = ARENA_NEW(cohort->arena, struct ownership, 1);
    size_t nodes = cohort->quota_nodes.count, width = cohort->flavor_resources.count, next = 0;
    job_list jobs = ownership->jobs = ownership_order(cohort, &cohort->jobs);

    ownership->tenants = ARENA_NEW(cohort->arena, struct tenant_fill, nodes);
    for (size_t i = 0; i < nodes; i++) {
        ownership->tenants[i].unfilled = NEW_BY_FR(cohort, quantity_milli);
        for (size_t fr = 0; fr < width; fr++)
            ownership->tenants[i].unfilled[fr] = cohort->quota_nodes.items[i]->shares[fr].nominal;
    }

    for (; next < jobs.count && !(cohort->policy && fills_late(cohort, jobs.items[next])); next++)
        fill_with(cohort, ownership, jobs.items[next]);
    ownership->bookings = bookings_claim(cohort, ownership->tenants);
    for (struct tenant_fill *fill = ownership->tenants; fill < ownership->tenants + nodes; fill++)
        fill->claimable =
            arena_copy_items(cohort->arena, fill->unfilled, width, sizeof(*fill->unfilled));
    for (; next < jobs.count; next++)
        fill_with(cohort, ownership, jobs.items[next]);
    apply_strict_fifo(cohort, ownership);
    return ownership;
}
