/* Says in which rows each kind of work counts. */
#include "plan/bound.h"

#include "base/unused.h"
#include "plan/jobs.h"
#include "plan/rows.h"

typedef struct span span_rule(const struct cohort *cohort, const struct job *job,
                              duration_ms horizon);

static struct span always(const struct cohort *cohort, const struct job *job UNUSED,
                          duration_ms horizon UNUSED)
{
    return (struct span){0, cohort->bound->times.count, true};
}

/* Work that is no victim. With h = 0 nobody else is coming, so it is never recalled; but a booking
 * is known ahead, so work can be counted out of it until the last moment to warn it. */
static struct span staying(const struct cohort *cohort, const struct job *job, duration_ms horizon)
{
    if (!job->yields)
        return always(cohort, job, horizon);

    bool slow = horizon == 0 || job_lead(job) > horizon || job->spared;
    instant_ms back_at = job->spared ? TIME_NEVER
                         : slow      ? job->lent_until
                                     : job_earliest_notice(cohort, job) + job_lead(job);
    return (struct span){0, rows_until(cohort, LESSER(back_at, job->ends_at)), slow};
}

static struct span leaving(const struct cohort *cohort, const struct job *job,
                           duration_ms horizon UNUSED)
{
    return (struct span){0, rows_until(cohort, job->gone_at), false};
}

/* The rows that work is out of for being a victim. */
static struct span recalled(const struct cohort *cohort, const struct job *job, duration_ms horizon)
{
    struct span span = staying(cohort, job, horizon);

    return (struct span){rows_until(cohort, job->gone_at), span.to, span.last && !job->owned};
}

static bool counts_whole(const struct job *job, duration_ms horizon)
{
    return job->tenant->horizon <= horizon;
}

static struct span waiting(const struct cohort *cohort, const struct job *job, duration_ms horizon)
{
    if (job->yields)
        return (struct span){.last = horizon == 0 || job->min_runtime + job_lead(job) > horizon};
    if (counts_whole(job, horizon))
        return (struct span){0};
    return (struct span){job->row, cohort->bound->times.count, !job->far_off};
}

/* The rows that waiting work is not in yet, and would be in if it ran. */
static struct span starting(const struct cohort *cohort, const struct job *job, duration_ms horizon)
{
    bool served = job->standing == CLAIM_SERVED;
    struct span span = staying(cohort, job, horizon);

    if (!job->yields && counts_whole(job, horizon))
        return (struct span){0};
    if (served && !job->yields)
        span.to = job->row;
    span.last &= !served;
    return span;
}

static struct overflow apply(struct cohort *cohort, const struct job *job, const amounts *list,
                             span_rule *rule, int sign, enum rows_check check)
{
    const durations *horizons = &cohort->bound->horizons;
    struct overflow overflow = {0};

    for (size_t h = 0; h < horizons->count; h++) {
        struct span span = rule(cohort, job, horizons->items[h]);

        LIST_EACH(amount, list)
            rows_add(cohort, &job->tenant->pool,
                     (struct amount){amount->slot, sign * amount->quantity}, h, span, check,
                     &overflow);
    }
    return overflow;
}

/* A tenant that may return counts with its whole quota, or with what it runs if that is more. */
static void count_whole_quota(struct cohort *cohort, const struct tenant *tenant,
                              const quantity_milli *firm)
{
    const durations *horizons = &cohort->bound->horizons;

    for (size_t slot = 0; slot < cohort->slots.count; slot++) {
        struct amount idle = {slot, tenant->pool.shares[slot].nominal - firm[slot]};

        for (size_t h = 0; h < horizons->count && idle.quantity > 0; h++)
            if (tenant->horizon <= horizons->items[h])
                rows_add(cohort, &tenant->pool, idle, h, always(cohort, NULL, 0), CHECK_NOTHING,
                         NULL);
    }
}

static void count_present(struct cohort *cohort)
{
    size_t slots = cohort->slots.count;
    quantity_milli *firm = ARENA_NEW(cohort->arena, quantity_milli, cohort->pools.count * slots);

    LIST_EACH(each, &cohort->gathered) {
        const struct job *job = *each;

        if (job->presence == LEAVING)
            apply(cohort, job, &job->usage, leaving, +1, CHECK_NOTHING);
        if (job->presence != STAYING)
            continue;
        apply(cohort, job, &job->usage, staying, +1, CHECK_NOTHING);
        if (job->victim)
            apply(cohort, job, &job->usage, recalled, -1, CHECK_NOTHING);
        if (!job->yields && job->state == JOB_ADMITTED)
            LIST_EACH(amount, &job->usage)
                firm[job->tenant->pool.index * slots + amount->slot] += amount->quantity;
    }
    LIST_EACH(tenant, &cohort->tenants)
        count_whole_quota(cohort, tenant, &firm[tenant->pool.index * slots]);
}

static void find_exposure(struct cohort *cohort, const struct pool *pool, size_t slot)
{
    const struct bound *bound = cohort->bound;
    quantity_milli *exposure = &cohort->slots.items[slot].exposure;

    for (size_t h = 1; h < bound->horizons.count; h++) {
        struct table *table = rows_table(cohort, pool, slot, h);
        quantity_milli excess = table ? table->demand[bound->first_rows[h]] - table->ceiling : 0;

        if (excess <= 0)
            continue;
        table->exposed = true;
        table->watchers[bound->times.count] +=
            cohort->policy->on_exposure == POLICY_EXPOSURE_RECALL;
        *exposure = GREATER(*exposure, excess);
    }
}

void bound_build(struct cohort *cohort)
{
    rows_lay_out(cohort);
    count_present(cohort);
    LIST_EACH(pool, &cohort->pools)
        for (size_t slot = 0; slot < cohort->slots.count; slot++)
            find_exposure(cohort, *pool, slot);
}

void bound_mark(struct cohort *cohort, struct job *job)
{
    if (!job->victim)
        apply(cohort, job, &job->usage, recalled, -1, CHECK_NOTHING);
    job->victim = true;
}

bool bound_spare(struct cohort *cohort, struct job *job)
{
    job->victim = false;
    if (apply(cohort, job, &job->usage, recalled, +1, CHECK_WATCHED).refused)
        bound_mark(cohort, job);
    return !job->victim;
}

static struct overflow move_departure(struct cohort *cohort, struct job *job, instant_ms gone_at)
{
    struct job later = *job;
    struct overflow overflow;

    later.gone_at = gone_at;
    apply(cohort, &later, &job->usage, recalled, -1, CHECK_NOTHING);
    overflow = apply(cohort, job, &job->usage, recalled, +1, CHECK_WATCHED);
    job->gone_at = gone_at;
    return overflow;
}

bool bound_delay(struct cohort *cohort, struct job *job, instant_ms gone_at)
{
    instant_ms before = job->gone_at;

    if (!move_departure(cohort, job, gone_at).refused)
        return true;
    move_departure(cohort, job, before);
    return false;
}

static void watch(struct cohort *cohort, const struct job *claim, int change)
{
    const struct bound *bound = cohort->bound;

    for (size_t h = 0; h < (claim->due < TIME_NEVER ? 1 : bound->horizons.count); h++) {
        if (!claim->far_off && !waiting(cohort, claim, bound->horizons.items[h]).last)
            continue;
        LIST_EACH(amount, &claim->demand)
            for (const struct pool *pool = &claim->tenant->pool; pool; pool = pool->parent) {
                struct table *table = rows_table(cohort, pool, amount->slot, h);

                if (table)
                    table->watchers[claim->row] += (unsigned)change;
            }
    }
}

static instant_ms time_of(const struct cohort *cohort, size_t row)
{
    const durations *times = &cohort->bound->times;

    return row < times->count ? cohort->now + times->items[row] : TIME_NEVER;
}

/* A row for a hastier owner that is missed by a hair was met when the claim came. It is worth that
 * hair, or the victims that it asks for would be spared. */
static enum claim_standing find_row(struct cohort *cohort, struct job *claim,
                                    struct overflow overflow)
{
    if (claim->due >= TIME_NEVER) {
        if (overflow.refusal.by_claim)
            return CLAIM_STARVED;
        return overflow.refused || overflow.refusal.by_exposure ? CLAIM_IGNORED : CLAIM_SERVED;
    }
    if (overflow.claimed_row == cohort->bound->times.count)
        return CLAIM_STARVED;

    claim->row = GREATER(claim->row, overflow.claimed_row);
    claim->ready_by = GREATER(claim->due, time_of(cohort, claim->row));
    if (overflow.any_row > claim->row &&
        time_of(cohort, overflow.any_row) <= claim->ready_by + REACTION_MS) {
        claim->row = overflow.any_row;
        claim->ready_by = GREATER(claim->due, time_of(cohort, claim->row));
    }
    return CLAIM_SERVED;
}

void bound_serve(struct cohort *cohort, struct job *claim)
{
    claim->row =
        claim->due < TIME_NEVER ? rows_from(cohort, claim->due) : cohort->bound->times.count;

    struct overflow overflow = apply(cohort, claim, &claim->demand, waiting, +1, CHECK_ALL);
    apply(cohort, claim, &claim->demand, waiting, -1, CHECK_NOTHING);
    claim->standing = find_row(cohort, claim, overflow);
    if (claim->standing != CLAIM_SERVED)
        return;
    apply(cohort, claim, &claim->demand, waiting, +1, CHECK_NOTHING);
    watch(cohort, claim, +1);
}

void bound_withdraw(struct cohort *cohort, struct job *claim)
{
    apply(cohort, claim, &claim->demand, waiting, -1, CHECK_NOTHING);
    watch(cohort, claim, -1);
}

void bound_revoke(struct cohort *cohort, const struct job *job)
{
    apply(cohort, job, &job->demand, starting, -1, CHECK_NOTHING);
}

bool bound_admit(struct cohort *cohort, const struct job *job, struct bound_refusal *refusal)
{
    struct overflow overflow = apply(cohort, job, &job->demand, starting, +1, CHECK_WATCHED);

    *refusal = overflow.refusal;
    refusal->by_exposure &= job->due >= TIME_NEVER;
    if (refusal->by_claim || refusal->horizon || refusal->by_exposure) {
        bound_revoke(cohort, job);
        return false;
    }
    return true;
}

static void wake_within_horizons(struct cohort *cohort, instant_ms time)
{
    LIST_EACH(horizon, &cohort->bound->horizons)
        if (*horizon && time < TIME_NEVER)
            REACHED(cohort, time - *horizon);
}

/* Rows lose work when its leaving comes within their horizon, and a claim is in all of them once
 * its due time does. */
void bound_wake(struct cohort *cohort)
{
    LIST_EACH(each, &cohort->gathered) {
        const struct job *job = *each;
        bool announced = job->victim && job->announced == 2;

        if (job->claim)
            wake_within_horizons(cohort, job->ready_by);
        if (job->presence == LEAVING || announced)
            wake_within_horizons(cohort, job->gone_at);
        if (job->presence != STAYING || !job->yields)
            continue;
        wake_within_horizons(cohort, job->ends_at);
        if (!announced &&
            (job->victim ? job->warn_at : job->since + job->min_runtime) > cohort->now)
            wake_within_horizons(cohort, job->gone_at);
    }
}
