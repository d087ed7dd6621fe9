/* Kueue: quota in a tree of cohorts, and the life of a Workload. It serves in a random order. */
#include "world.h"

#include "base/compare.h"

struct tally {
    int subtree, kept, used;
};

static void add_up(const struct world *world, int flavor, const int *usage, bool fenced,
                   struct tally *tallies)
{
    memset(tallies, 0, (size_t)world->queue_count * sizeof(*tallies));
    for (int i = world->queue_count; i-- > 0;) {
        const struct world_quota *quota = &world->queues[i].quotas[flavor];
        int lending = fenced && quota->fenced != WORLD_NONE ? quota->fenced : quota->lending;
        struct tally *tally = &tallies[i];

        tally->subtree += quota->nominal;
        tally->used += usage ? usage[i] : world->queues[i].used[flavor];
        tally->kept = lending == WORLD_NONE ? 0 : GREATER(tally->subtree - lending, 0);
        if (i > 0) {
            tallies[world->queues[i].parent].subtree += tally->subtree - tally->kept;
            tallies[world->queues[i].parent].used += GREATER(tally->used - tally->kept, 0);
        }
    }
}

bool world_within_quota(const struct world *world, int flavor, const int usage[WORLD_QUEUES])
{
    struct tally tallies[WORLD_QUEUES];

    add_up(world, flavor, usage, false, tallies);
    for (int i = 0; i < world->queue_count; i++) {
        int borrowing = i ? world->queues[i].quotas[flavor].borrowing : 0;

        if (borrowing != WORLD_NONE && tallies[i].used > tallies[i].subtree + borrowing)
            return false;
    }
    return true;
}

bool world_within_limit(const struct world *world, int flavor, const int usage[WORLD_QUEUES],
                        int queue, int more)
{
    struct tally tallies[WORLD_QUEUES];
    int borrowing = world->queues[queue].quotas[flavor].borrowing;

    add_up(world, flavor, usage, false, tallies);
    return borrowing == WORLD_NONE ||
           tallies[queue].used + more <= tallies[queue].subtree + borrowing;
}

static int available(const struct world *world, int flavor, int index, const struct tally *tallies)
{
    const struct tally *tally = &tallies[index];

    if (index == 0)
        return tally->subtree - tally->used;

    int above = available(world, flavor, world->queues[index].parent, tallies);
    const struct world_quota *quota = &world->queues[index].quotas[flavor];
    int borrowing = quota->capped != WORLD_NONE ? quota->capped : quota->borrowing;
    if (borrowing != WORLD_NONE)
        above = LESSER(above, tally->subtree - GREATER(tally->used, tally->kept) + borrowing);
    return GREATER(tally->kept - tally->used, 0) + above;
}

static void admit(const struct world *world, struct world_job *job)
{
    job->admitted = true;
    job->ran_unasked = job->answer == FLEET_UNASKED;
    job->suspended = false;
    job->admitted_at = world->now;
}

static bool has_quota(const struct world *world, const struct world_job *job)
{
    struct tally tallies[WORLD_QUEUES];

    for (int quota = 0; quota < WORLD_QUOTAS; quota++) {
        if (!world_need(job, quota))
            continue;
        add_up(world, quota, NULL, true, tallies);
        if (available(world, quota, job->spec.queue, tallies) < world_need(job, quota))
            return false;
    }
    return true;
}

bool world_reserve(struct world *world, struct world_job *job)
{
    struct world_queue *queue = &world->queues[job->spec.queue];
    bool fits = has_quota(world, job), lacks_nodes = fits && !world_can_assign(world, job);

    if (job->lacks_nodes != lacks_nodes)
        world_touch(world, &job->stamp);
    job->lacks_nodes = lacks_nodes;
    if (!fits || lacks_nodes ||
        (job->spec.one_rack && !world->assigns_nodes && world_find_rack(world, job) == WORLD_NONE))
        return false;
    world_assign(world, job);
    for (int quota = 0; quota < WORLD_QUOTAS; quota++)
        queue->used[quota] += world_need(job, quota);
    job->reserved = true;
    job->evicted = false;
    job->evicted_at = TIME_UNSET;
    job->answer = queue->ungated ? FLEET_UNASKED : FLEET_ASKED;
    if (queue->ungated)
        admit(world, job); /* in the same write */
    world_touch(world, &job->stamp);
    return true;
}

static void free_quota(struct world *world, struct world_job *job, bool deletes_pods)
{
    for (int quota = 0; job->reserved && !job->finished && quota < WORLD_QUOTAS; quota++)
        world->queues[job->spec.queue].used[quota] -= world_need(job, quota);
    world_count_places(world, job, -1);
    job->places.count = 0;
    job->has_rack = false;
    job->place = (fleet_place){0};
    if (deletes_pods && !job->spec.orphans)
        LIST_EACH(pod, &job->pods)
            world_delete_pod(world, *pod, job->spec.grace);
    world_touch(world, &job->stamp);
}

void world_delete(struct world *world, struct world_job *job)
{
    if (job->exists)
        free_quota(world, job, true);
    else if (!job->stamp.version)
        job->submitted_at = TIME_NEVER;
    job->exists = job->reserved = job->admitted = false;
}

void world_evict(struct world *world, struct world_job *job)
{
    bool slips = job->spec.conduct == WORLD_SLIPS && job->hold.reason;

    free_quota(world, job, !slips);
    job->executed += job->admitted ? world->now - job->admitted_at : 0;
    job->suspended = !slips || !job->admitted;
    job->reserved = job->admitted = false;
    job->admitted_at = job->run_start = TIME_UNSET;
    job->evicted = true;
    job->evicted_for = job->preempted ? "Preempted" : NULL;
    job->evicted_at = world->now;
    job->answer = job->answer ? FLEET_ASKED : FLEET_UNASKED;
    job->attempt++;
}

void world_finish(struct world *world, struct world_job *job)
{
    free_quota(world, job, false);
    LIST_EACH(pod, &job->pods) {
        (*pod)->succeeded |= !(*pod)->gone && !(*pod)->deleted_by;
        world_delete_pod(world, *pod, 0);
    }
    job->finished = true;
    job->finished_at = world->now;
}

static void step_reserved(struct world *world, struct world_job *job)
{
    const struct world_spec *spec = &job->spec;

    if (job->admitted && spec->limit &&
        world_reached(world, job->admitted_at + spec->limit - job->executed))
        job->active = false;
    if (!job->active || job->preempted) {
        world_evict(world, job);
    } else if (!job->admitted && job->answer != FLEET_ASKED) {
        admit(world, job);
        world_touch(world, &job->stamp);
    } else if (job->run_start && spec->lasts &&
               world_reached(world, job->run_start + spec->lasts)) {
        world_finish(world, job);
    }
}

void world_step_kueue(struct world *world)
{
    size_t count = world->jobs.count,
           first = count ? (size_t)world_random(world, 0, (int)count - 1) : 0;

    for (size_t i = 0; i < count; i++) {
        struct world_job *job = world->jobs.items[(first + i) % count];

        if (!job->stamp.version && world_reached(world, job->submitted_at)) {
            job->exists = job->suspended = true;
            world_touch(world, &job->stamp);
        } else if (!job->exists || job->finished) {
            continue;
        } else if (job->reserved) {
            step_reserved(world, job);
        } else if (job->active && !job->complaint && !world->serve &&
                   world_reached(world, job->requeue_at)) {
            world_reserve(world, job);
        }
    }
    if (world->serve)
        world->serve(world);
}
