/* What the operator asks for, and evictions that are not reclaimd's. */
#include "world.h"

void world_request_recall(struct world *world, struct world_job *job, duration_ms notice, int node)
{
    job->request = (struct world_request){
        true,   true, job->attempt,
        notice, node, node == WORLD_NONE ? 0 : world->nodes.items[node].stamp.version};
    world_touch(world, &world->state_stamp);
}

void world_cordon(struct world *world, int node, bool cordoned)
{
    if (!world->nodes.items[node].cordoned)
        world->nodes.items[node].cordoned_at = world->now;
    world->nodes.items[node].cordoned = cordoned;
    world_touch(world, &world->nodes.items[node].stamp);
}

static bool runs_on(const struct world_pod *pod, int node)
{
    return !pod->gone && pod->node == node;
}

void world_drain(struct world *world, int node, duration_ms notice)
{
    world_cordon(world, node, true);
    LIST_EACH(job, &world->jobs)
        LIST_EACH(pod, &(*job)->pods)
            if ((*job)->admitted && runs_on(*pod, node) && !(*job)->request.stored)
                world_request_recall(world, *job, notice, node);
}

void world_evict_pod(struct world *world, struct world_job *job, struct world_pod *pod,
                     const char *reason)
{
    if (pod->gone || pod->deleted_by)
        return;
    pod->disruption = reason;
    pod->disrupted_at = world->now;
    pod->was_cordoned = pod->node != WORLD_NONE && world->nodes.items[pod->node].cordoned;
    world_delete_pod(world, pod, job->spec.grace ?: SECOND_MS);
}

void world_evict_for(struct world *world, struct world_job *job, const char *reason)
{
    world_evict(world, job);
    job->evicted_for = reason;
    job->requeue_at = world->now + job->spec.grace + SECOND_MS; /* a stop, or a backoff */
    job->evicted_unasked_at = world->now;
}
