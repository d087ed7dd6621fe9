#include "formula.h"

#include "base/compare.h"

bool formula_waits(const struct world_job *job)
{
    return job->exists && !job->finished &&
           (job->hold.reason || (job->active && (!job->reserved || job->answer == FLEET_ASKED)));
}

static bool has_quota(const struct world_job *job)
{
    return job->reserved && job->active && !job->finished && !formula_waits(job);
}

bool formula_is_present(const struct world_job *job)
{
    LIST_EACH(pod, &job->pods)
        if (!(*pod)->gone)
            return true;
    return has_quota(job);
}

static bool is_promised(const struct world_job *job)
{
    return job->start.promised_start && !job->first_start && !job->start.lapse;
}

bool formula_is_firm(const struct world_job *job)
{
    const struct receipt_run *run = LIST_LAST(&job->start.runs);

    if (!policy_bursts(job->class))
        return false;
    if (has_quota(job) && !(run && run->attempt == job->attempt))
        return job->start.quota.attempt == job->attempt &&
               job->start.quota.ownership == OWNERSHIP_OWNED;
    return run && (run->promoted_at || run->ownership == OWNERSHIP_OWNED);
}

static bool yields(const struct world_job *job)
{
    if (!policy_bursts(job->class))
        return job->class->yields;
    return has_quota(job) ? !formula_is_firm(job) : !job->fits;
}

static bool always_yields(const struct world_job *job)
{
    return job->class->yields && !job->class->promises;
}

/* A loan that could be firm competes with its tenant's waiting work. */
static bool is_settled(const struct world_job *job)
{
    return has_quota(job) && !(policy_bursts(job->class) && !formula_is_firm(job));
}

static int compare_fill_order(const void *first, const void *second)
{
    const struct world_job *a = *(struct world_job *const *)first,
                           *b = *(struct world_job *const *)second;

    ORDER_BY(always_yields(a), always_yields(b));
    ORDER_BY(!is_settled(a), !is_settled(b));
    if (!is_settled(a) || always_yields(a))
        ORDER_BY(b->spec.priority, a->spec.priority);
    ORDER_BY(has_quota(a) || !is_promised(a), has_quota(b) || !is_promised(b));
    ORDER_BY(!has_quota(a), !has_quota(b));
    if (has_quota(a))
        ORDER_BY(a->admitted_at ?: TIME_NEVER, b->admitted_at ?: TIME_NEVER);
    else
        ORDER_BY(a->submitted_at, b->submitted_at);
    return strcmp(a->uid, b->uid);
}

static bool shares_quota(const struct world_job *a, const struct world_job *b)
{
    return a->spec.queue == b->spec.queue && a->spec.flavor == b->spec.flavor;
}

static bool lets_work_displace(const struct world *world, int queue)
{
    LIST_EACH(tenant, &world->policy->tenants)
        if (strcmp(tenant->cluster_queue, world->queues[queue].name) == 0)
            return tenant->displaces;
    return false;
}

bool formula_displaces(const struct world *world, const struct world_job *job, bool claims)
{
    int left = world->queues[job->spec.queue].quotas[job->spec.flavor].nominal;
    bool any = false;

    if (!formula_waits(job) || job->fits || !lets_work_displace(world, job->spec.queue))
        return false;
    LIST_EACH(each, &world->jobs) {
        const struct world_job *other = *each;

        if (!shares_quota(job, other) || !has_quota(other))
            continue;
        any |= other->class->yields && other->spec.priority < job->spec.priority &&
               (!claims || always_yields(job) || formula_is_firm(other));
        left -= always_yields(job) || !yields(other) ? world_size(other) : 0;
    }
    return any && (!claims || left > 0);
}

void formula_fill(struct world *world)
{
    int filled[WORLD_QUEUES][WORLD_FLAVORS] = {0}, unfit[WORLD_QUEUES][WORLD_FLAVORS] = {0};
    bool contested[WORLD_QUEUES][WORLD_FLAVORS] = {0};
    AUTO_LIST LIST(struct world_job *) jobs = {0};

    LIST_EACH(job, &world->jobs) {
        (*job)->fits = false;
        if (has_quota(*job) || formula_waits(*job))
            LIST_ADD(&jobs, *job);
    }
    LIST_SORT(&jobs, compare_fill_order);
    LIST_EACH(each, &jobs) {
        struct world_job *job = *each;
        int queue = job->spec.queue, flavor = job->spec.flavor, *total = &filled[queue][flavor];

        job->fits = *total + (always_yields(job) ? unfit[queue][flavor] : 0) + world_size(job) <=
                    world->queues[queue].quotas[flavor].nominal;
        /* How much of what is left the more urgent work needs depends on the choice of victims. */
        if (contested[queue][flavor] && !has_quota(job) && !is_promised(job))
            job->fits = false;
        contested[queue][flavor] |= formula_displaces(world, job, true);
        if (job->fits || is_settled(job))
            *total += world_size(job);
        else if (has_quota(job))
            unfit[queue][flavor] += world_size(job);
    }
}

static duration_ms horizon_of(const struct world *world, int queue)
{
    duration_ms horizon = TIME_NEVER;
    size_t count = 0;
    const struct policy_class *const *classes =
        world->queues[queue].terms
            ? policy_classes_of(world->policy, world->queues[queue].name, &count)
            : NULL;

    for (size_t i = 0; i < count; i++)
        if (classes[i]->promises)
            horizon = LESSER(horizon, classes[i]->promise.start_within -
                                          classes[i]->promise.start_allowance);
    return horizon;
}

static duration_ms due_in(const struct world *world, const struct world_job *job)
{
    const struct policy_promise *promise = &job->class->promise;

    if (!job->class->promises || job->first_start)
        return TIME_NEVER;
    return GREATER((job->start.claimed_at ?: world->now) + promise->start_within -
                       promise->start_allowance - world->now,
                   0);
}

duration_ms formula_return_time(const struct world *world, const struct world_job *job)
{
    const struct policy_yield *yield = &job->class->yield;

    return GREATER((job->admitted_at ?: world->now) + yield->min_runtime - world->now, 0) +
           yield->notice + job->spec.grace;
}

struct question {
    const struct world *world;
    int flavor;
    formula_victim *victim;
    const void *context;
    duration_ms slack;
    duration_ms horizons[WORLD_QUEUES];
};

static bool is_still_there(const struct question *question, const struct world_job *job,
                           duration_ms h, duration_ms t)
{
    const struct world *world = question->world;
    instant_ms gone_at = question->victim(job, question->context);

    /* A claim with no promise recalls only loans. */
    if (gone_at && !(t == TIME_NEVER && job->fits && has_quota(job)))
        return gone_at + question->slack - world->now > t;
    if (!has_quota(job))
        return job->spec.grace + question->slack > t;
    return job->spared || h == 0 || job->class->yield.notice + job->spec.grace > h ||
           formula_return_time(world, job) + question->slack > t;
}

static bool row_holds(const struct question *question, duration_ms h, duration_ms t)
{
    const struct world *world = question->world;
    int usage[WORLD_QUEUES] = {0}, firm[WORLD_QUEUES] = {0};

    LIST_EACH(each, &world->jobs) {
        const struct world_job *job = *each;
        bool claims = formula_waits(job) && job->fits && due_in(world, job) <= t;

        if (job->spec.flavor != question->flavor)
            continue;
        if (!yields(job) && (has_quota(job) || claims))
            firm[job->spec.queue] += world_size(job);
        else if (claims && (h == 0 || formula_return_time(world, job) > h))
            usage[job->spec.queue] += world_size(job);
        if (formula_is_present(job) && (yields(job) || !has_quota(job)) &&
            is_still_there(question, job, h, t))
            usage[job->spec.queue] += world_size(job);
    }
    for (int i = 0; i < world->queue_count; i++)
        usage[i] += GREATER(firm[i], question->horizons[i] <= h
                                         ? world->queues[i].quotas[question->flavor].nominal
                                         : 0);
    return world_within_quota(world, question->flavor, usage);
}

static bool rows_hold(const struct question *question, duration_ms h)
{
    LIST_EACH(job, &question->world->jobs)
        if (formula_waits(*job) && (*job)->fits && due_in(question->world, *job) >= h &&
            !row_holds(question, h, due_in(question->world, *job)))
            return false;
    return h == 0 || row_holds(question, h, h);
}

bool formula_holds(const struct world *world, int flavor, formula_victim *victim,
                   const void *context, duration_ms slack)
{
    struct question question = {world, flavor, victim, context, slack, {0}};

    for (int i = 0; i < world->queue_count; i++)
        question.horizons[i] = horizon_of(world, i);
    for (int i = 0; i < world->queue_count; i++)
        if (question.horizons[i] < TIME_NEVER && !rows_hold(&question, question.horizons[i]))
            return false;
    return rows_hold(&question, 0);
}
