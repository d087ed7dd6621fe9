/* Kueue 0.19's scheduler with its defaults, for one flat cohort of BestEffortFIFO queues and one
 * priority. */
#include "play.h"

#include "base/compare.h"

/* Work that did not fit is tried again this long after quota was freed or edited. */
#define RETRY_MS SECOND_MS

/* waitForPodsReady. */
#define READY_TIMEOUT_MS (30 * MINUTE_MS)
#define LEAST_BACKOFF_MS MINUTE_MS
#define MOST_BACKOFF_MS HOUR_MS

typedef LIST(struct world_job *) job_list;

static int all_used(const struct world *world)
{
    int used = 0;

    for (int i = 0; i < world->queue_count; i++)
        used += world->queues[i].used[0];
    return used;
}

/* Of its tenant's own quota. Below 0 if the tenant borrows. */
static int unused_by_tenant(const struct world *world, const struct world_job *job)
{
    const struct world_queue *queue = &world->queues[job->spec.queue];

    return queue->quotas[0].nominal - queue->used[0];
}

static bool would_borrow(const struct world *world, const struct world_job *job)
{
    return world_size(job) > unused_by_tenant(world, job);
}

static int compare_newest_first(const void *first, const void *second)
{
    const struct world_job *a = *(struct world_job *const *)first,
                           *b = *(struct world_job *const *)second;

    ORDER_BY(b->admitted_at ?: TIME_NEVER, a->admitted_at ?: TIME_NEVER);
    return strcmp(a->uid, b->uid);
}

/* For a trial: -1 takes it out of the usage, and 1 puts it back. */
static void count(struct world *world, const struct world_job *job, int sign)
{
    world->queues[job->spec.queue].used[0] += sign * world_size(job);
    world_count_places(world, job, sign);
}

static bool fits(const struct play *play, const struct world_job *job)
{
    return all_used(play->world) + world_size(job) <= play->gpus &&
           world_can_assign(play->world, job);
}

/* Takes the most recently admitted work of tenants that borrow, until the job fits. Then, from the
 * last back to the first, it puts back each that the job can do without. If the job would not fit
 * even without them all, it takes none. */
static bool preempt_for(const struct play *play, const struct world_job *job)
{
    struct world *world = play->world;
    AUTO_LIST job_list running = {0}, taken = {0}, victims = {0};

    LIST_EACH(other, &world->jobs)
        if ((*other)->reserved && !(*other)->finished && unused_by_tenant(world, *other) < 0)
            LIST_ADD(&running, *other);
    LIST_SORT(&running, compare_newest_first);
    LIST_EACH(other, &running)
        if (unused_by_tenant(world, *other) < 0 && !fits(play, job))
            count(world, *LIST_ADD(&taken, *other), -1);

    bool helps = fits(play, job);
    for (size_t i = taken.count; i-- > 0;) {
        count(world, taken.items[i], 1);
        if (helps && !fits(play, job))
            count(world, *LIST_ADD(&victims, taken.items[i]), -1);
    }
    LIST_EACH(victim, &victims) {
        count(world, *victim, 1);
        world_evict(world, *victim);
    }
    return helps;
}

static bool try(struct play *play, struct world_job *job)
{
    struct world *world = play->world;

    if (world_reserve(world, job))
        return true;
    if (!play->way->preempts || would_borrow(world, job) || !preempt_for(play, job))
        return false;
    play->retry_at = play->retry_at ?: world->now + RETRY_MS;
    return world_reserve(world, job);
}

static bool is_time_to_retry(struct play *play)
{
    struct world *world = play->world;
    uint64_t newest = 0;

    for (int i = 0; i < world->queue_count; i++)
        newest = GREATER(newest, world->queues[i].stamp.version);
    if (!play->retry_at && (newest > play->queues_seen || all_used(world) < play->used_seen))
        play->retry_at = world->now + RETRY_MS;
    play->queues_seen = newest;
    if (!play->retry_at || !world_reached(world, play->retry_at))
        return false;
    play->retry_at = TIME_UNSET;
    return true;
}

/* Work whose pods do not all start is evicted, and queued as new after a backoff. */
static void wait_for_pods(struct world *world, struct world_job *job)
{
    struct program *program = job->context;

    if (job->admitted && !job->run_start && !job->finished &&
        world_reached(world, job->admitted_at + READY_TIMEOUT_MS)) {
        world_evict_for(world, job, "PodsReadyTimeout");
        job->requeue_at =
            world->now + LESSER(LEAST_BACKOFF_MS << LESSER(program->timeouts, 6), MOST_BACKOFF_MS);
        program->timeouts++;
        program->queued_at = world->now;
    }
    if (job->requeue_at && world_reached(world, job->requeue_at)) {
        job->requeue_at = TIME_UNSET;
        world_touch(world, &job->stamp);
    }
}

/* What does not borrow goes first, and then the oldest. */
static int compare_turns(const struct world *world, const struct world_job *a,
                         const struct world_job *b)
{
    const struct program *first = a->context, *second = b->context;

    ORDER_BY(would_borrow(world, a), would_borrow(world, b));
    ORDER_BY(first->queued_at, second->queued_at);
    ORDER_BY(first, second);
    return 0;
}

/* Such a job needs no turn: quota only dwindles within a pass, unless a claim preempts. */
static bool is_hopeless(const struct play *play, const struct world_job *job, int unused)
{
    return !job->lacks_nodes && would_borrow(play->world, job) &&
           (world_size(job) > unused || !play->way->tenants.items[job->spec.queue - 1].borrows);
}

/* Or NULL. */
static struct world_job *take_next(const struct play *play, job_list *waiting)
{
    int unused = play->gpus - all_used(play->world);
    struct world_job *next = NULL;
    size_t kept = 0;

    LIST_EACH(each, waiting) {
        struct world_job *job = *each, *loser = next;

        if (is_hopeless(play, job, unused))
            continue;
        if (!next || compare_turns(play->world, job, next) < 0)
            next = job;
        else
            loser = job;
        if (loser)
            waiting->items[kept++] = loser;
    }
    waiting->count = kept;
    return next;
}

void kueue_serve(struct world *world)
{
    struct play *play = world->context;
    AUTO_LIST job_list waiting = {0};

    for (size_t i = 0; i < world->jobs.count; i++) {
        wait_for_pods(world, world->jobs.items[i]);
        line_follow(play, world->jobs.items[i]->context);
    }

    uint64_t tried = is_time_to_retry(play) ? 0 : play->jobs_seen;
    LIST_EACH(job, &world->jobs)
        if ((*job)->stamp.version > tried && !(*job)->reserved && (*job)->active &&
            !(*job)->requeue_at)
            LIST_ADD(&waiting, *job);
    for (struct world_job *job; (job = take_next(play, &waiting));) {
        struct program *program = job->context;

        if (try(play, job) && (job = line_follow(play, program)))
            LIST_ADD(&waiting, job);
    }
    play->jobs_seen = world->version;
    play->used_seen = all_used(world);
}
