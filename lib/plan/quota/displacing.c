/* Replacing a tenant's loans never costs another tenant one. But loans that are recalled for a
 * claim can make room for its tenant's more urgent job, even if that must borrow: a promised claim
 * then starts first and is displaced, and one with no promise yet gives way. */
#include "plan/quota/displacing.h"

#include "plan/quota/class_fit.h"
#include "plan/quota/demand.h"
#include "plan/quota/fill_order.h"
#include "plan/snapshot/quota_tree.h"

/* Work that could make way. */
struct holder {
    const struct job *job;
    enum { IS_LEAVING, IS_WARNED, IS_UNTOUCHED } stage;
    amounts left; /* of its usage, what no more urgent work has counted on yet */
    bool taken;
};
typedef LIST(struct holder *) holder_list;

/* Of one tenant. */
struct pool {
    LIST(struct holder) holders;
    bool sorted;
    bool awaits_head; /* under StrictFIFO: earlier work is about to borrow, and what is left shows
                         then */
    quantity_milli *room; /* by `fr`: what Kueue has for it, less what its earlier work takes */
    int64_t lowest;       /* priority, among the holders and the evicted */
    int64_t evicted;      /* the same among work that has made way, and is still held for that */
};

struct displacing {
    const struct cohort *cohort;
    struct pool *pools; /* by quota node */
    bool *contested;    /* likewise: see displacing_is_in_vain() */
};

/* One way to make room for one job. */
struct attempt {
    const struct cohort *cohort;
    const struct job *job;
    const struct tenant_fill *fill;
    bool takes_firm;      /* though it would be a loan */
    bool takes_shared;    /* even firm work that draws on a Cohort's quota or the pool */
    bool owns;            /* it takes its tenant's quota, and not the place of loans */
    quantity_milli *have; /* by `fr`, with no victim; may be negative */
    struct demand demand;
    holder_list chosen; /* empty if it fails */
};

/* Its recall stays Released until it runs again, and it can be held for much else before then. */
static bool has_made_way(const struct job *job)
{
    if (job->state != JOB_OUT &&
        !(job->state == JOB_HELD && (job->recall || job->held_for == REASON_RECALLED)))
        return false;
    LIST_EACH(recall, &job->work->recalls)
        if ((*recall)->record.cause == CAUSE_PRIORITY && (*recall)->record.phase <= PHASE_RELEASED)
            return true;
    return false;
}

static void add_to_pool(const struct cohort *cohort, struct pool *pool, const struct job *job)
{
    bool leaves = job->state == JOB_ADMITTED ? job->presence == LEAVING
                                             : job->state != JOB_OUT && job_lingers(cohort, job);

    if (has_made_way(job)) {
        pool->evicted = LESSER(pool->evicted, job->priority);
        pool->lowest = LESSER(pool->lowest, job->priority);
    }
    /* What is recalled for another cause is spoken for. */
    if ((!leaves && !job_is_displaceable(cohort, job)) ||
        (job->recall && job->recall->record.cause != CAUSE_PRIORITY))
        return;
    pool->lowest = LESSER(pool->lowest, job->priority);
    ARENA_ADD(cohort->arena, &pool->holders,
              {job,
               leaves                                 ? IS_LEAVING
               : job->recall || job->recall_in_flight ? IS_WARNED
                                                      : IS_UNTOUCHED,
               job->usage, false});
}

/* Work at the gate has no right to its quota yet, and lingering pods have not really freed theirs.
 */
static void measure_room(const struct displacing *displacing)
{
    const struct cohort *cohort = displacing->cohort;
    size_t mark = trial_begin(cohort->trial);

    LIST_EACH(job, &cohort->need_attention)
        if ((*job)->state == JOB_AT_GATE)
            quota_free(cohort, (*job)->tenant, &(*job)->reservation);
        else if ((*job)->state != JOB_OUT && job_lingers(cohort, *job))
            quota_take(cohort, (*job)->tenant, &(*job)->usage);
    LIST_EACH(tenant, &cohort->tenants) {
        struct pool *pool = &displacing->pools[tenant->quota.index];

        if (pool->lowest == INT64_MAX)
            continue;
        pool->room = NEW_BY_FR(cohort, quantity_milli);
        for (size_t fr = 0; fr < cohort->flavor_resources.count; fr++)
            pool->room[fr] = quota_available(cohort, tenant, fr);
    }
    trial_roll_back(cohort->trial, mark);
}

struct displacing *displacing_begin(const struct cohort *cohort, bool *contested)
{
    bool any = false;

    LIST_EACH(tenant, &cohort->tenants)
        any |= tenant->displaces;
    if (!any || cohort->paused)
        return NULL;

    struct displacing *displacing = ARENA_NEW(cohort->arena, struct displacing, 1);
    *displacing = (struct displacing){
        cohort, ARENA_NEW(cohort->arena, struct pool, cohort->quota_nodes.count), contested};
    for (size_t i = 0; i < cohort->quota_nodes.count; i++)
        displacing->pools[i].lowest = displacing->pools[i].evicted = INT64_MAX;
    LIST_EACH(job, &cohort->jobs)
        if ((*job)->tenant->displaces)
            add_to_pool(cohort, &displacing->pools[(*job)->tenant->quota.index], *job);
    measure_room(displacing);
    return displacing;
}

/* As in Kueue: the lowest priority, and then the newest. */
static int compare_holders(const void *first, const void *second)
{
    const struct holder *a = first, *b = second;

    ORDER_BY(a->stage, b->stage);
    ORDER_BY(a->job->priority, b->job->priority);
    ORDER_BY(b->job->since, a->job->since);
    return strcmp(a->job->key, b->job->key);
}

static bool is_within(const amounts *list, const quantity_milli *have)
{
    LIST_EACH(amount, list)
        if (amount->quantity > have[amount->fr])
            return false;
    return true;
}

static bool may_take_firm(const struct attempt *attempt, const struct holder *holder)
{
    const struct job *job = holder->job;

    return attempt->takes_firm && job->class_bursts &&
           (holder->stage == IS_LEAVING ||
            (job->fit && (attempt->takes_shared || !job->fit->draws.count)));
}

/* Work with a right to its tenant's quota would claim it straight back from work with less. */
static bool may_take(const struct attempt *attempt, const struct holder *holder)
{
    const struct job *job = holder->job;
    bool is_late = job_fills_late(attempt->cohort, job);

    if (job->priority >= attempt->job->priority)
        return false;
    if (attempt->owns && !job_fills_late(attempt->cohort, attempt->job))
        return !is_late && !job_awaits_promotion(job);
    return is_late || may_take_firm(attempt, holder) ||
           (job_awaits_promotion(job) &&
            !(job->fit ? job->fit->owned : is_within(&job->usage, attempt->fill->unfilled)));
}

static void add_left(quantity_milli *have, const struct holder *holder, int sign)
{
    LIST_EACH(amount, &holder->left)
        have[amount->fr] += sign * amount->quantity;
}

static quantity_milli *copy_by_fr(const struct cohort *cohort, const quantity_milli *values)
{
    return arena_copy_items(cohort->arena, values, cohort->flavor_resources.count, sizeof(*values));
}

/* Its flavors are those that it would choose with all gone that it may take. */
static bool choose_demand(struct attempt *attempt, const struct pool *pool)
{
    const struct job *job = attempt->job;

    if (job->state == JOB_AT_GATE || !demand_has_choice(job))
        return true;

    quantity_milli *most = copy_by_fr(attempt->cohort, attempt->have);
    LIST_EACH(holder, &pool->holders)
        if (may_take(attempt, holder))
            add_left(most, holder, +1);
    attempt->demand = demand_choose(attempt->cohort, job, most, DEMAND_OWNED);
    return !attempt->demand.incomplete &&
           !class_fit_check(attempt->cohort, job, &attempt->demand.amounts).reason;
}

/* Until Kueue has really given the job room elsewhere, a notice that was given for it stands. */
static bool is_of_use(const struct attempt *attempt, const struct holder *holder,
                      const quantity_milli *have)
{
    bool stands =
        !attempt->chosen.count && holder->stage == IS_WARNED && attempt->job->state == JOB_PENDING;

    LIST_EACH(amount, &attempt->demand.amounts)
        if ((stands || amount->quantity > have[amount->fr]) &&
            amounts_of(&holder->left, amount->fr))
            return may_take(attempt, holder);
    return false;
}

/* Takes holders until the job fits, and then gives back those that it can do without. */
static void choose_holders(struct attempt *attempt, const struct pool *pool)
{
    const amounts *demand = &attempt->demand.amounts;
    quantity_milli *have = copy_by_fr(attempt->cohort, attempt->have);
    holder_list *chosen = &attempt->chosen;

    for (int taken = true; taken >= 0; taken--)
        LIST_EACH(holder, &pool->holders) {
            if (chosen->count && is_within(demand, have))
                break;
            if (holder->taken == taken && is_of_use(attempt, holder, have))
                add_left(have, *ARENA_ADD(attempt->cohort->arena, chosen, holder), +1);
        }
    if (!is_within(demand, have))
        chosen->count = 0;
    for (size_t i = chosen->count; i-- > 0 && chosen->count > 1;) {
        add_left(have, chosen->items[i], -1);
        if (is_within(demand, have))
            chosen->items[i] = chosen->items[--chosen->count];
        else
            add_left(have, chosen->items[i], +1);
    }
}

static struct attempt try(struct attempt attempt, const struct pool *pool, bool owns)
{
    attempt.owns = owns;
    attempt.have = copy_by_fr(attempt.cohort, owns ? attempt.fill->unfilled : pool->room);
    for (size_t fr = 0; owns && fr < attempt.cohort->flavor_resources.count; fr++)
        attempt.have[fr] -= attempt.fill->overdrawn[fr];
    if (choose_demand(&attempt, pool))
        choose_holders(&attempt, pool);
    return attempt;
}

static int64_t highest_priority(const struct attempt *attempt)
{
    int64_t highest = INT64_MIN;

    LIST_EACH(holder, &attempt->chosen)
        highest = GREATER(highest, (*holder)->job->priority);
    return highest;
}

static duration_ms time_to_return(const struct job *job)
{
    return job->class_min_runtime + job->class_notice + job->grace;
}

/* Only if that harms less, and the gate is as good as sure to lend it what they had. */
static bool prefers_loans(const struct attempt *own, const struct attempt *loans)
{
    const struct job *job = own->job;

    if (!own->chosen.count || !loans->chosen.count)
        return !own->chosen.count;
    if (policy_requires_checkpoint(job->class))
        return false;
    LIST_EACH(holder, &loans->chosen)
        if (time_to_return((*holder)->job) < time_to_return(job))
            return false;
    if (highest_priority(loans) != highest_priority(own))
        return highest_priority(loans) < highest_priority(own);
    return loans->chosen.count < own->chosen.count;
}

/* The gate has refused it as a loan, and room alone would not change that. */
static bool was_refused(const struct job *job)
{
    return job->state == JOB_HELD && job->held_for != REASON_RECALLED &&
           job->held_for != REASON_OWNER_WAITING && job->held_for != REASON_BEHIND_CLAIM &&
           job->held_for != REASON_NO_PLACE && !job_stands_aside(job);
}

/* Work that could be firm keeps its tenant's quota from less urgent work even as a loan, so nothing
 * claims that back. It must be quick enough for every owner, who has never waited for its victims.
 */
static bool may_borrow_for_firm(const struct cohort *cohort, const struct job *job)
{
    return job->class_bursts && !was_refused(job) &&
           time_to_return(job) <= cohort->shortest_horizon;
}

/* Takes up to `wanted` from the chosen holders. Returns what they could not give, and lowers `firm`
 * by what those gave that the bound goes on counting. */
static quantity_milli draw(const struct attempt *attempt, struct amount wanted,
                           quantity_milli *firm)
{
    LIST_EACH(holder, &attempt->chosen)
        LIST_EACH(left, &(*holder)->left) {
            quantity_milli part =
                left->fr == wanted.fr ? LESSER(left->quantity, wanted.quantity) : 0;

            left->quantity -= part;
            wanted.quantity -= part;
            if ((*holder)->job->firm && (*holder)->stage != IS_LEAVING)
                *firm -= part;
        }
    return wanted.quantity;
}

static void adopt(const struct attempt *attempt, struct pool *pool, struct tenant_fill *fill,
                  struct fit *fit)
{
    struct arena *arena = attempt->cohort->arena;

    *fit = (struct fit){.displaces = true,
                        .owned = attempt->owns,
                        .is_claim = attempt->owns,
                        .demand = attempt->demand,
                        .lacks = attempt->owns ? NULL : fit->lacks,
                        .no_claim = attempt->owns ? (struct why){0} : why_of(REASON_DOES_NOT_FIT)};
    LIST_EACH(holder, &attempt->chosen) {
        if (!(*holder)->taken)
            ARENA_UNSHARE(arena, &(*holder)->left);
        (*holder)->taken = true;
        ARENA_ADD(arena, &fit->displaced, (*holder)->job);
    }
    LIST_EACH(amount, &fit->demand.amounts) {
        size_t fr = amount->fr;
        quantity_milli debt = GREATER(-attempt->have[fr], 0), beyond = amount->quantity;
        quantity_milli rest = draw(attempt, (struct amount){fr, amount->quantity + debt}, &beyond);

        amounts_add(arena, &fit->beyond_firm, fr, beyond);
        pool->room[fr] += attempt->owns ? -rest : debt - rest;
        if (attempt->owns) {
            amounts_add(arena, &fit->beyond_all, fr, LESSER(fill->unfilled[fr], rest));
            fill->overdrawn[fr] = 0;
        }
    }
}

static void take_room(struct pool *pool, const amounts *demand)
{
    LIST_EACH(amount, demand)
        pool->room[amount->fr] -= LESSER(GREATER(pool->room[amount->fr], 0), amount->quantity);
}

static bool would_displace(const struct pool *pool, const struct job *job, const struct fit *fit)
{
    return job->priority > pool->lowest && job->presence == ABSENT && !job->drill_requested &&
           fit->lacks && !fit->misfit.reason;
}

static bool has_given_notice(const struct pool *pool, const struct job *job)
{
    LIST_EACH(holder, &pool->holders)
        if (holder->stage == IS_UNTOUCHED)
            break;
        else if (holder->stage == IS_WARNED && !holder->taken &&
                 holder->job->priority < job->priority)
            return job->state == JOB_PENDING;
    return false;
}

/* Its flavors were chosen as if the work at the gate could keep what it has reserved. */
static void look_past_gate(const struct cohort *cohort, const struct pool *pool,
                           const struct job *job, struct fit *fit)
{
    if (pool->evicted >= job->priority || job->state == JOB_AT_GATE || !job->class_yields ||
        !demand_has_choice(job) || is_within(&fit->demand.amounts, pool->room))
        return;

    struct demand demand = demand_choose(cohort, job, pool->room, DEMAND_OWNED);
    if (!demand.incomplete && is_within(&demand.amounts, pool->room) &&
        !class_fit_check(cohort, job, &demand.amounts).reason)
        fit->demand = demand;
}

void displacing_consider(struct displacing *displacing, const struct job *job,
                         struct tenant_fill *fill, struct fit *fit)
{
    struct pool *pool = displacing ? &displacing->pools[job->tenant->quota.index] : NULL;

    if (!pool || !pool->room)
        return;
    if (fit->owned)
        take_room(pool, &fit->demand.amounts);
    if (fit->owned || !would_displace(pool, job, fit))
        return;
    if (!pool->sorted)
        LIST_SORT(&pool->holders, compare_holders);
    pool->sorted = true;
    look_past_gate(displacing->cohort, pool, job, fit);

    const struct attempt blank = {displacing->cohort, job, fill, .demand = fit->demand};
    bool has_room = job->class_yields && is_within(&fit->demand.amounts, pool->room);
    if (((!has_room || was_refused(job)) && !pool->awaits_head) || has_given_notice(pool, job)) {
        struct attempt own = try(blank, pool, true), loans = blank;

        if (job->class_yields && !(was_refused(job) && own.chosen.count))
            loans = try(blank, pool, false);
        if (!own.chosen.count && !loans.chosen.count &&
            may_borrow_for_firm(displacing->cohort, job)) {
            loans = blank;
            loans.takes_firm = true;
            loans.takes_shared = !displacing->contested[job->tenant->quota.index];
            loans = try(loans, pool, false);
        }
        const struct attempt *best = prefers_loans(&own, &loans) ? &loans : &own;
        if (best->chosen.count) {
            adopt(best, pool, fill, fit);
            return;
        }
    }
    if (!has_room || (was_refused(job) && job->held_for != REASON_DISPLACING))
        return;

    /* The room that its victims have left is kept for it until it is admitted. */
    take_room(pool, &fit->demand.amounts);
    fit->takes_room = true;
    pool->awaits_head = job->tenant->queue->strict_fifo && job->state == JOB_PENDING;
    fit->displaces = pool->evicted < job->priority;
}

static bool may_draw_on(const struct tenant *tenant, const struct draw *draw)
{
    const struct quota_node *node = &tenant->quota;

    while (node && node != draw->from)
        node = node->parent;
    return node == draw->from;
}

/* Whether `rival` would come to fit by what the firm victims of `job` give back. */
static bool would_claim(const struct job *rival, const struct job *job, struct holdings *claimable)
{
    bool gains = false;

    LIST_EACH(amount, job_demand(rival)) {
        quantity_milli lacking =
            amount->quantity - holdings_available(claimable, rival->tenant, amount->fr, POOL_NEW);

        gains |= lacking > 0;
        LIST_EACH(victim, &job->fit->displaced)
            LIST_EACH(draw, &(*victim)->fit->draws)
                if ((*victim)->firm && draw->amount.fr == amount->fr &&
                    may_draw_on(rival->tenant, draw))
                    lacking -= draw->amount.quantity;
        if (lacking > 0)
            return false;
    }
    return gains;
}

static bool frees_shared_quota(const struct job *job)
{
    LIST_EACH(victim, &job->fit->displaced)
        if ((*victim)->firm && (*victim)->presence == STAYING && (*victim)->fit->draws.count)
            return !job->fit->owned;
    return false;
}

bool displacing_is_in_vain(const struct displacing *displacing, struct holdings *claimable)
{
    bool any = false;

    if (!displacing)
        return false;
    LIST_EACH(job, &displacing->cohort->need_attention) {
        bool *contested = &displacing->contested[(*job)->tenant->quota.index];

        if (*contested || !frees_shared_quota(*job))
            continue;
        LIST_EACH(rival, &displacing->cohort->need_attention)
            *contested = *contested || ((*rival)->tenant != (*job)->tenant &&
                                        (*rival)->fit->no_claim.reason == REASON_DOES_NOT_FIT &&
                                        !job_fills_late(displacing->cohort, *rival) &&
                                        would_claim(*rival, *job, claimable));
        any |= *contested;
    }
    return any;
}

void displacing_end(const struct displacing *displacing)
{
    static const struct fit not_owned;

    for (size_t i = 0; displacing && i < displacing->cohort->quota_nodes.count; i++)
        LIST_EACH(holder, &displacing->pools[i].holders)
            if (holder->taken && holder->job->state == JOB_ADMITTED && !holder->job->firm)
                JOB_ATTACH(holder->job, fit, &not_owned);
}
