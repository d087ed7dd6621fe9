/* Says in which rows each kind of work counts. */
#include "plan/bound/bound.h"

#include "plan/bound/rows.h"
#include "plan/bound/whole_quota.h"
#include "plan/quota/fill_order.h"
#include "plan/rules/eviction_rules.h"

/* A job in one of its roles, and the rule that says in which rows of a horizon it counts so. */
struct load {
    struct span (*rule)(const struct bound *bound, const struct load *load, duration_ms horizon);
    const struct job *job;
    const amounts *amounts;
    instant_ms gone_at; /* of work that leaves */
    size_t row;         /* of a claim */
    bool is_reserved;   /* it is to be firm, so whole quotas count some of it already */
};

static struct span every_row(const struct bound *bound)
{
    return (struct span){0, bound->times.count, true};
}

/* Work that is no victim. With h = 0 nobody else is coming, so it is never recalled; but a booking
 * is known ahead, so work can be counted out of it until the last moment to warn it. */
static struct span staying(const struct bound *bound, const struct load *load, duration_ms horizon)
{
    const struct job *job = load->job;

    if (!job->terms->yields)
        return every_row(bound);

    bool slow = horizon == 0 || job_lead(job) > horizon || job->exempt;
    instant_ms back_at = job->exempt ? TIME_NEVER
                         : slow      ? job->terms->lent_until
                                     : job_back_at(bound->cohort, job);
    return (struct span){0, rows_until(bound, LESSER(back_at, job->ends_at)), slow};
}

static bool counts_whole(const struct tenant *tenant, duration_ms horizon)
{
    return tenant->horizon <= horizon;
}

/* Firm work that lingers is part of its tenant's whole quota, since no claim can have that yet. */
static struct span leaving(const struct bound *bound, const struct load *load, duration_ms horizon)
{
    const struct job *job = load->job;

    if (job->firm && counts_whole(job->tenant, horizon) &&
        (job->state == JOB_ADMITTED || job_lingers(bound->cohort, job)))
        return (struct span){0};
    return (struct span){0, rows_until(bound, load->gone_at), false};
}

/* The rows that work is out of for being a victim. Firm work is out of none, so that nobody comes
 * to rely on its leaving: the work that displaces it counts only with what it needs beyond that. */
static struct span recalled(const struct bound *bound, const struct load *load, duration_ms horizon)
{
    struct span span = staying(bound, load, horizon);

    if (!load->job->terms->yields)
        return (struct span){0};
    return (struct span){rows_until(bound, load->gone_at), span.to,
                         span.last && may_recall(bound->cohort, NULL, load->job)};
}

static struct span waiting(const struct bound *bound, const struct load *load, duration_ms horizon)
{
    const struct job *job = load->job;

    if (job->terms->yields)
        return (struct span){.last = horizon == 0 || job_return_time(job) > horizon};
    return (struct span){load->row, bound->times.count, !job->terms->far_off};
}

/* The rows that waiting work is not in yet, and would be in if it ran. */
static struct span starting(const struct bound *bound, const struct load *load, duration_ms horizon)
{
    const struct job *job = load->job;
    bool served = load->row != BOUND_NO_ROW;
    struct span span = staying(bound, load, horizon);

    if (served && !job->terms->yields)
        span.to = load->row;
    span.last &= !served;
    return span;
}

/* The rows that a loan is not in, and would be in if it were firm. */
static struct span firming(const struct bound *bound, const struct load *load, duration_ms horizon)
{
    struct span span = staying(bound, load, horizon);

    return (struct span){span.to, bound->times.count, !span.last};
}

static quantity_milli weight(const struct load *load, struct amount amount, duration_ms horizon)
{
    return load->is_reserved ? whole_quota_leaves(load->job, amount, horizon) : amount.quantity;
}

static struct overflow apply(const struct bound *bound, const struct load *load, int sign,
                             enum rows_action action)
{
    struct overflow overflow = {0};

    for (size_t h = 0; h < bound->horizons.count; h++) {
        struct span span = load->rule(bound, load, bound->horizons.items[h]);

        LIST_EACH(amount, load->amounts) {
            quantity_milli quantity = weight(load, *amount, bound->horizons.items[h]);

            if (quantity)
                rows_apply(bound, &load->job->tenant->quota,
                           (struct amount){amount->fr, sign * quantity}, h, span, action,
                           &overflow);
        }
    }
    return overflow;
}

#define PRESENT(rule, job, time) (&(struct load){rule, job, &(job)->usage, .gone_at = (time)})
#define COMING(rule, job, from) \
    (&(struct load){rule, job, coming(job), .row = (from), !(job)->terms->yields})

static const amounts *coming(const struct job *job)
{
    return job->fit->displaces && job->fit->owned ? &job->fit->beyond_firm : job_demand(job);
}

/* A loan too counts without what its firm victims hold, but only while it waits: the gate asks for
 * all of it. */
static struct load awaited(const struct job *job, size_t row)
{
    struct load load = *COMING(waiting, job, row);

    if (job->fit->displaced.count)
        load.amounts = &job->fit->beyond_firm;
    return load;
}

static void take_devices(struct bound *bound, const amounts *list, int sign)
{
    LIST_EACH(amount, list) {
        TRIAL_KEEP(bound->cohort->trial, bound->idle[amount->fr]);
        bound->idle[amount->fr] -= sign * amount->quantity;
    }
}

struct bound *bound_build(const struct cohort *cohort, const job_list *claims)
{
    struct bound *bound = rows_lay_out(cohort, claims);
    size_t width = cohort->flavor_resources.count;
    quantity_milli *firm =
        ARENA_NEW(cohort->arena, quantity_milli, cohort->quota_nodes.count * width);

    LIST_EACH(each, &cohort->jobs) {
        const struct job *job = *each;

        if (job->presence == LEAVING || job->presence == STAYING)
            take_devices(bound, &job->usage, +1);
        if (job->presence == LEAVING)
            apply(bound, PRESENT(leaving, job, job->leaves_at), +1, ROWS_ADD);
        if (job->presence != STAYING)
            continue;
        apply(bound, PRESENT(staying, job, TIME_NEVER), +1, ROWS_ADD);
        if (!job->terms->yields && job->state == JOB_ADMITTED)
            LIST_EACH(amount, &job->usage)
                firm[job->tenant->quota.index * width + amount->fr] += amount->quantity;
    }
    whole_quota_count(bound, firm);
    return bound;
}

static void find_exposure(struct bound *bound, const struct quota_node *node, size_t fr)
{
    for (size_t h = 1; h < bound->horizons.count; h++) {
        struct table *table = rows_table(bound, node, fr, h);
        quantity_milli excess = table ? table->demand[bound->first_rows[h]] - table->ceiling : 0;

        if (excess <= 0)
            continue;
        table->exposed = true;
        table->watchers[bound->times.count] +=
            bound->cohort->policy->on_exposure == POLICY_EXPOSURE_RECALL;
        bound->exposures[fr] = GREATER(bound->exposures[fr], excess);
    }
}

void bound_find_exposure(struct bound *bound)
{
    LIST_EACH(node, &bound->cohort->quota_nodes)
        for (size_t fr = 0; fr < bound->cohort->flavor_resources.count; fr++)
            find_exposure(bound, *node, fr);
}

quantity_milli bound_exposure(const struct bound *bound, size_t fr)
{
    return bound->exposures[fr];
}

bool bound_lacks_devices(const struct bound *bound, struct amount amount)
{
    return bound->exposures[amount.fr] &&
           bound->cohort->flavor_resources.items[amount.fr].missing &&
           amount.quantity > bound->idle[amount.fr];
}

void bound_recall(struct bound *bound, const struct job *job, instant_ms gone_at)
{
    apply(bound, PRESENT(recalled, job, gone_at), -1, ROWS_ADD);
}

bool bound_spare(struct bound *bound, const struct job *job, instant_ms gone_at)
{
    if (apply(bound, PRESENT(recalled, job, gone_at), +1, ROWS_CHECK).refused)
        return false;
    apply(bound, PRESENT(recalled, job, gone_at), +1, ROWS_ADD);
    return true;
}

void bound_forget(struct bound *bound, const struct job *job, int sign)
{
    if (job->presence == LEAVING)
        apply(bound, PRESENT(leaving, job, job->leaves_at), -sign, ROWS_ADD);
    if (job->presence != STAYING)
        return;
    apply(bound, PRESENT(staying, job, TIME_NEVER), -sign, ROWS_ADD);
    if (job->victim)
        apply(bound, PRESENT(recalled, job, job->victim->gone_at), sign, ROWS_ADD);
}

bool bound_delay(struct bound *bound, const struct job *job, instant_ms gone_at, instant_ms later)
{
    struct trial *trial = bound->cohort->trial;
    size_t mark = trial_begin(trial);

    bound_recall(bound, job, later);
    bool allowed = bound_spare(bound, job, gone_at);
    allowed ? trial_commit(trial) : trial_roll_back(trial, mark);
    return allowed;
}

/* Counts a claim, or with -1 takes it out, together with its watch on the rows that it relies on.
 */
static void count_claim(struct bound *bound, const struct job *claim, size_t row, int sign)
{
    const struct load whole = awaited(claim, row), *load = &whole;

    apply(bound, load, sign, ROWS_ADD);
    if (!claim->terms->far_off)
        take_devices(bound, load->amounts, sign);
    for (size_t h = 0; h < (job_is_promised(claim) ? 1 : bound->horizons.count); h++) {
        if (!claim->terms->far_off && !waiting(bound, load, bound->horizons.items[h]).last)
            continue;
        LIST_EACH(amount, load->amounts)
            for (const struct quota_node *node = &claim->tenant->quota; node; node = node->parent) {
                struct table *table = rows_table(bound, node, amount->fr, h);

                if (!table || !weight(load, *amount, bound->horizons.items[h]))
                    continue;
                TRIAL_KEEP(bound->cohort->trial, table->watchers[row]);
                table->watchers[row] += (unsigned)sign;
            }
    }
}

static struct bound_service service_from(const struct bound *bound, const struct job *claim,
                                         size_t row)
{
    instant_ms time =
        row < bound->times.count ? bound->cohort->now + bound->times.items[row] : TIME_NEVER;

    return (struct bound_service){row, GREATER(claim->terms->due, time), false};
}

static struct bound_service find_service(const struct bound *bound, const struct job *claim)
{
    size_t last = bound->times.count;
    size_t row = job_is_promised(claim) ? rows_from(bound, claim->terms->due) : last;
    const struct load load = awaited(claim, row);
    struct overflow overflow = apply(bound, &load, +1, ROWS_CHECK_CLAIM);
    struct bound_service none = {BOUND_NO_ROW, claim->terms->due,
                                 row == last ? overflow.refusal.by_claim
                                             : overflow.claimed_row == last};

    if (none.starved || (row == last && (overflow.refused || overflow.refusal.by_exposure)))
        return none;

    /* A victim whose notice took a second to deliver is gone a second after the claim is due. For
     * that second a hastier owner's row would be too full, though it was not when the claim came.
     * So the claim waits up to REACTION_MS for such rows too, and counts from after them. */
    struct bound_service own = service_from(bound, claim, GREATER(row, overflow.claimed_row));
    struct bound_service all = service_from(bound, claim, GREATER(own.row, overflow.any_row));
    return all.ready_by <= own.ready_by + REACTION_MS ? all : own;
}

struct bound_service bound_serve(struct bound *bound, const struct job *claim)
{
    struct bound_service service = find_service(bound, claim);

    if (service.row != BOUND_NO_ROW)
        count_claim(bound, claim, service.row, +1);
    return service;
}

void bound_discount_missing(struct bound *bound, size_t fr, size_t from)
{
    const struct cohort *cohort = bound->cohort;
    const struct flavor_resource *counted = &cohort->flavor_resources.items[fr];
    struct table *table = rows_table(bound, cohort->root, fr, 0);
    quantity_milli lacking = counted->missing ? table->ceiling - counted->devices : 0;

    for (size_t row = from; row < bound->times.count; row++)
        lacking = LESSER(lacking, table->ceiling - table->demand[row]);
    if (lacking > 0)
        rows_apply(bound, cohort->root, (struct amount){fr, lacking}, 0,
                   (struct span){from, bound->times.count, false}, ROWS_ADD, NULL);
}

void bound_withdraw(struct bound *bound, const struct job *claim, size_t row)
{
    count_claim(bound, claim, row, -1);
}

bool bound_allows(const struct bound *bound, const struct job *job, size_t row,
                  struct bound_refusal *refusal)
{
    *refusal = apply(bound, COMING(starting, job, row), +1, ROWS_CHECK).refusal;
    refusal->by_exposure &= !job_is_promised(job);
    return !refusal->by_claim && !refusal->horizon && !refusal->by_exposure;
}

void bound_admit(struct bound *bound, const struct job *job, size_t row)
{
    apply(bound, COMING(starting, job, row), +1, ROWS_ADD);
    if (row == BOUND_NO_ROW)
        take_devices(bound, job_demand(job), +1);
}

bool bound_promote(struct bound *bound, const struct job *job)
{
    const struct load load = {firming, job, &job->usage, .is_reserved = true};

    if (apply(bound, &load, +1, ROWS_CHECK).refused)
        return false;
    apply(bound, &load, +1, ROWS_ADD);
    return true;
}

void bound_wake_before(const struct bound *bound, instant_ms time)
{
    LIST_EACH(horizon, &bound->horizons)
        if (*horizon && time < TIME_NEVER)
            REACHED(bound->cohort, time - *horizon);
}
