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
    ORDER_BY(has_quota(a) || !is_promised(a), has_quota(b) || !is_promised(b));
    ORDER_BY(!has_quota(a), !has_quota(b));
    if (has_quota(a))
        ORDER_BY(a->admitted_at ?: TIME_NEVER, b->admitted_at ?: TIME_NEVER);
    else
        ORDER_BY(a->submitted_at, b->submitted_at);
    return strcmp(a->uid, b->uid);
}

static bool outranks(const struct world_job *a, const struct world_job *b)
{
    return a->spec.queue == b->spec.queue && a->spec.priority > b->spec.priority &&
           always_yields(a) == always_yields(b) && is_settled(a) == is_settled(b) &&
           (!is_settled(a) || always_yields(a));
}

static bool awaits_promise(const struct world_job *job)
{
    return !has_quota(job) && is_promised(job);
}

/* 0 for promised work, 1 for such work that may be overtaken and for what may overtake it, or 2. */
static int contest_of(struct world_job *const *jobs, size_t count, const struct world_job *job)
{
    bool promised = awaits_promise(job);

    for (size_t i = 0; i < count; i++)
        if (promised != awaits_promise(jobs[i]) &&
            (promised ? outranks(jobs[i], job) : outranks(job, jobs[i])))
            return 1;
    return promised ? 0 : 2;
}

/* Each tenant keeps the places that age and promises gave it, and gives them to its most urgent
 * work. */
static void apply_priorities(struct world_job **jobs, size_t count)
{
    AUTO_LIST LIST(struct world_job *) claims = {0};
    size_t first = 0;

    while (first < count && is_settled(jobs[first]) && !always_yields(jobs[first]))
        first++;
    for (int contest = 0; contest <= 2; contest++)
        for (size_t i = first; i < count && !always_yields(jobs[i]); i++)
            if (contest_of(jobs, count, jobs[i]) == contest)
                LIST_ADD(&claims, jobs[i]);
    LIST_EACH(job, &claims)
        jobs[first++] = *job;
    for (size_t i = 1; i < count; i++)
        for (size_t at = i, before = i; before-- > 0;)
            if (outranks(jobs[at], jobs[before])) {
                struct world_job *urgent = jobs[at];

                jobs[at] = jobs[before];
                jobs[at = before] = urgent;
            }
}

/* What has been filled of a flavor, or of CPU, at each queue and Cohort. It includes what passes
 * through to the Cohorts above. */
typedef int filled_quota[WORLD_QUEUES];

static int left_for(const struct world *world, const filled_quota filled, int queue, int quota)
{
    const struct world_quota *own = &world->queues[queue].quotas[quota];

    if (!queue)
        return 0;

    int above = left_for(world, filled, world->queues[queue].parent, quota);
    if (own->borrowing != WORLD_NONE)
        above = LESSER(above, own->borrowing - GREATER(filled[queue] - own->nominal, 0));
    return GREATER(own->nominal - filled[queue], 0) + GREATER(above, 0);
}

static void fill(const struct world *world, filled_quota filled, int queue, int quota, int amount)
{
    for (; queue && amount > 0; queue = world->queues[queue].parent) {
        int left = GREATER(world->queues[queue].quotas[quota].nominal - filled[queue], 0);

        filled[queue] += amount;
        amount -= left;
    }
}

int formula_owned(const struct world *world, int queue, int quota)
{
    return left_for(world, (filled_quota){0}, queue, quota);
}

bool formula_shares_quota(const struct world_job *a, const struct world_job *b)
{
    return a->spec.queue == b->spec.queue &&
           (a->spec.flavor == b->spec.flavor || (a->spec.cpus && b->spec.cpus));
}

bool formula_lets_work_displace(const struct world *world, int queue)
{
    LIST_EACH(tenant, &world->policy->tenants)
        if (strcmp(tenant->cluster_queue, world->queues[queue].name) == 0)
            return tenant->displaces;
    return false;
}

bool formula_displaces(const struct world *world, const struct world_job *job, bool claims)
{
    int left = formula_owned(world, job->spec.queue, job->spec.flavor);
    bool any = false;

    if (!formula_waits(job) || job->fits || !formula_lets_work_displace(world, job->spec.queue))
        return false;
    LIST_EACH(each, &world->jobs) {
        const struct world_job *other = *each;

        if (!formula_shares_quota(job, other) || !has_quota(other))
            continue;
        any |= other->class->yields && other->spec.priority < job->spec.priority &&
               (!claims || always_yields(job) || formula_is_firm(other));
        left -= always_yields(job) || !yields(other) ? world_need(other, job->spec.flavor) : 0;
    }
    return any && (!claims || left > 0 || job->spec.cpus);
}

static duration_ms horizon_of(const struct world *world, int queue, int quota)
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
    for (int child = queue + 1; queue && child < world->queue_count; child++)
        if (world->queues[child].parent == queue && world->queues[child].quotas[quota].borrowing)
            horizon = LESSER(horizon, horizon_of(world, child, quota));
    return horizon;
}

duration_ms formula_shortest_horizon(const struct world *world)
{
    duration_ms shortest = TIME_NEVER;

    for (int i = 1; i < world->queue_count; i++)
        shortest = LESSER(shortest, horizon_of(world, i, 0));
    return shortest;
}

/* Only queues and the root have CPU here. `firm` is by queue, without the job. */
static bool pool_holds(const struct world *world, const filled_quota firm,
                       const struct world_job *job)
{
    int usage[WORLD_QUEUES] = {0}, used[WORLD_QUEUES] = {0};

    LIST_EACH(other, &world->jobs)
        if (has_quota(*other) && !is_settled(job) && !awaits_promise(job))
            used[(*other)->spec.queue] += world_need(*other, WORLD_CPU);
    for (int i = 1; i < world->queue_count; i++) {
        const struct world_queue *queue = &world->queues[i];
        int own = queue->quotas[WORLD_CPU].nominal;
        int kept = horizon_of(world, i, WORLD_CPU) < TIME_NEVER ? own : LESSER(own, used[i]);

        if (queue->terms)
            usage[i] = i == job->spec.queue ? firm[i] + world_need(job, WORLD_CPU)
                                            : GREATER(firm[i], kept);
    }
    return world_within_quota(world, WORLD_CPU, usage);
}

static void take(const struct world *world, filled_quota *filled, const struct world_job *job)
{
    for (int quota = 0; quota < WORLD_QUOTAS; quota++)
        fill(world, filled[quota], job->spec.queue, quota, world_need(job, quota));
}

static void judge_fit(const struct world *world, filled_quota *filled, struct world_job *job)
{
    int queue = job->spec.queue, flavor = job->spec.flavor;

    job->pools = world_need(job, WORLD_CPU) > left_for(world, filled[WORLD_CPU], queue, WORLD_CPU);
    job->fits = world_size(job) <= left_for(world, filled[flavor], queue, flavor) &&
                (!job->pools || (!always_yields(job) && pool_holds(world, filled[WORLD_CPU], job)));
}

void formula_fill(struct world *world)
{
    filled_quota filled[WORLD_QUOTAS] = {0};
    filled_quota most[WORLD_QUOTAS] = {0}; /* were all that may claim to do so in full */
    bool contested[WORLD_QUEUES][WORLD_FLAVORS] = {0};
    AUTO_LIST LIST(struct world_job *) jobs = {0};
    AUTO_LIST LIST(struct world_job *) unfit = {0};

    LIST_EACH(job, &world->jobs) {
        (*job)->fits = (*job)->may_claim = false;
        if (has_quota(*job) || formula_waits(*job))
            LIST_ADD(&jobs, *job);
    }
    LIST_SORT(&jobs, compare_fill_order);
    apply_priorities(jobs.items, jobs.count);
    LIST_EACH(each, &jobs) {
        struct world_job *job = *each;
        int queue = job->spec.queue, flavor = job->spec.flavor;

        for (; always_yields(job) && unfit.count; unfit.count--) {
            take(world, filled, *LIST_LAST(&unfit));
            take(world, most, *LIST_LAST(&unfit));
        }
        filled_quota seen[WORLD_QUOTAS];
        memcpy(seen, filled, sizeof(seen));
        if (policy_bursts(job->class) && !job->reserved && !is_promised(job))
            LIST_EACH(loan, &unfit)
                if ((*loan)->spec.queue == queue)
                    take(world, seen, *loan);
        judge_fit(world, seen, job);
        /* How much of what is left the more urgent work needs depends on the choice of victims. */
        if (job->fits && !has_quota(job) && !is_promised(job)) {
            judge_fit(world, most, job);
            job->fits &= !contested[queue][flavor];
            job->may_claim = !job->fits;
        } else if (formula_displaces(world, job, true)) {
            job->may_claim = contested[queue][flavor] = true;
        }
        if (job->fits || job->may_claim || is_settled(job))
            take(world, most, job);
        if (job->fits || is_settled(job))
            take(world, filled, job);
        else if (has_quota(job))
            LIST_ADD(&unfit, job);
    }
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
    int usage[WORLD_QUEUES] = {0}, firm[WORLD_QUEUES] = {0}, flavor = question->flavor;
    filled_quota filled = {0}, open = {0};

    LIST_EACH(each, &world->jobs) {
        const struct world_job *job = *each;
        bool claims = formula_waits(job) && job->fits && due_in(world, job) <= t;
        int size = world_need(job, flavor);

        if (job->may_claim && due_in(world, job) <= t)
            (always_yields(job) ? usage : open)[job->spec.queue] += size;
        if (!yields(job) && (has_quota(job) || claims))
            firm[job->spec.queue] += size;
        else if (claims && (h == 0 || formula_return_time(world, job) > h))
            usage[job->spec.queue] += size;
        if (formula_is_present(job) && (yields(job) || !has_quota(job)) &&
            is_still_there(question, job, h, t))
            usage[job->spec.queue] += size;
    }
    for (int i = 1; i < world->queue_count; i++) {
        /* What it takes from firm work is counted already. The pool has no owner. */
        if (open[i] && flavor != WORLD_CPU)
            open[i] = LESSER(open[i], GREATER(formula_owned(world, i, flavor) - firm[i], 0));
        fill(world, filled, i, flavor, firm[i] += open[i]);
    }
    for (int i = 1; i < world->queue_count; i++)
        usage[i] += firm[i] + (question->horizons[i] <= h
                                   ? GREATER(world->queues[i].quotas[flavor].nominal - filled[i], 0)
                                   : 0);

    /* An owner may also fill its borrowing limit with what it draws on its Cohorts, once the
     * others have left them. */
    for (int i = 1; i < world->queue_count; i++) {
        int drawn = formula_owned(world, i, flavor) -
                    GREATER(world->queues[i].quotas[flavor].nominal, filled[i]);

        if (question->horizons[i] <= h && drawn > 0 &&
            !world_within_limit(world, flavor, usage, i, drawn))
            return false;
    }
    return world_within_quota(world, flavor, usage);
}

static bool rows_hold(const struct question *question, duration_ms h)
{
    LIST_EACH(each, &question->world->jobs) {
        const struct world_job *job = *each;
        duration_ms due = due_in(question->world, job);

        if (formula_waits(job) && (job->fits || job->may_claim) && due >= h &&
            !row_holds(question, h, due))
            return false;
        if (job->may_claim && !row_holds(question, h, TIME_NEVER))
            return false; /* it has no promise while it displaces */
    }
    return h == 0 || row_holds(question, h, h);
}

bool formula_holds(const struct world *world, int flavor, formula_victim *victim,
                   const void *context, duration_ms slack)
{
    struct question question = {world, flavor, victim, context, slack, {0}};

    for (int i = 0; i < world->queue_count; i++)
        question.horizons[i] = horizon_of(world, i, flavor);
    for (int i = 0; i < world->queue_count; i++)
        if (question.horizons[i] < TIME_NEVER && !rows_hold(&question, question.horizons[i]))
            return false;
    return rows_hold(&question, 0);
}
