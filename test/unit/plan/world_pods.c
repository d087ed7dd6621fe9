/* The Job controller, the scheduler, the nodes, and what borrowers do in their pods. */
#include "world.h"

#include "base/compare.h"

#include <stdio.h>

static bool runs_on(const struct world_pod *pod)
{
    return !pod->gone && !pod->deleted_by;
}

static void schedule(struct world *world, struct world_job *job, struct world_pod *pod)
{
    pod->node = world_choose_node(world, job, pod);
    if (pod->node != WORLD_NONE) {
        world->nodes.items[pod->node].used += job->spec.gpus;
        pod->placed_at = world->now;
    } else {
        world_name_rack(world, job);
    }
    if (pod->node != WORLD_NONE || !pod->waited)
        world_touch(world, &pod->stamp);
    pod->waited |= pod->node == WORLD_NONE;
}

static void leave_node(struct world *world, const struct world_job *job, struct world_pod *pod)
{
    pod->gone = true;
    pod->held_until = world->now;
    world_touch(world, &pod->stamp);
    if (pod->node != WORLD_NONE)
        world->nodes.items[pod->node].used -= job->spec.gpus;
}

void world_end_pod(struct world *world, struct world_job *job, struct world_pod *pod,
                   bool succeeded)
{
    pod->remains = true;
    pod->succeeded = succeeded;
    job->done += succeeded;
    leave_node(world, job, pod);
}

/* A grace that has begun is never shortened. A deletion with none takes the pod away. */
void world_delete_pod(struct world *world, struct world_pod *pod, duration_ms grace)
{
    if (pod->gone || (pod->deleted_by && (grace || !pod->deletion_grace_seconds)))
        return;
    pod->deletion_grace_seconds = grace / SECOND_MS;
    pod->deleted_by = world->now + grace;
    world_touch(world, &pod->stamp);
}

static void create_pod(struct world *world, struct world_job *job)
{
    struct world_pod *pod =
        *ARENA_ADD(&job->arena, &job->pods, ARENA_NEW(&job->arena, struct world_pod, 1));

    *pod = (struct world_pod){.node = WORLD_NONE, .place = job->place, .created_at = world->now};
    world_touch(world, &pod->stamp);
    snprintf(pod->name, sizeof(pod->name), "%s-%d", job->name, (int)world->version);
}

static void start_pod(struct world *world, const struct world_job *job, struct world_pod *pod)
{
    if (!pod->held_from) {
        pod->held_from = world->now;
        world_touch(world, &pod->stamp);
    }
    if (!world_reached(world, pod->held_from + job->spec.init_time))
        return;
    pod->started_at = world->now;
    pod->agent.resumed_step = job->saved_step;
    world_touch(world, &pod->stamp);
    if (world_has_agent(job))
        world_touch(world, &pod->agent.stamp);
}

static void save_unasked(struct world *world, struct world_job *job, struct world_pod *pod)
{
    if (pod->agent.notice || !job->spec.saves_every ||
        !world_reached(world,
                       GREATER(pod->started_at, pod->agent.saved_at) + job->spec.saves_every))
        return;
    pod->agent.reported_at = pod->agent.saved_at = world->now;
    pod->agent.saved_since_start = true;
    pod->agent.step = job->saved_step = 100 * (int64_t)job->recalls.count + 1;
    world_touch(world, &pod->agent.stamp);
}

static void report(struct world *world, struct world_job *job, struct world_pod *pod)
{
    instant_ms asked_at = job->spec.saves_in_grace
                              ? pod->deleted_by - pod->deletion_grace_seconds * SECOND_MS
                              : pod->agent.told_at;

    if (!pod->deleted_by)
        save_unasked(world, job, pod);
    if (!pod->agent.notice || pod->agent.answers == pod->agent.notice ||
        job->spec.saves_in_grace != (pod->deleted_by != TIME_UNSET) ||
        !world_reached(world, asked_at + job->spec.save_time))
        return;
    pod->agent.answers = pod->agent.notice;
    pod->agent.invalid = job->spec.conduct != WORLD_SAVES;
    pod->agent.reported_at = world->now;
    pod->agent.step = 100 * (int64_t)job->recalls.count;
    world_touch(world, &pod->agent.stamp);
    if (job->spec.conduct != WORLD_SAVES)
        return;
    LIST_EACH(other, &job->pods)
        if ((pod->deleted_by ? !(*other)->gone && (*other)->agent.notice : runs_on(*other)) &&
            !((*other)->agent.answers && (*other)->agent.step == pod->agent.step))
            return;
    job->saved_at = world->now;
    job->saved_step = pod->agent.step;
}

static void misbehave(struct world *world, struct world_job *job, struct world_pod *pod)
{
    if (job->spec.conduct == WORLD_STRIPS && world_reached(world, pod->started_at) &&
        world->now < job->told_at + 3 * SECOND_MS) {
        pod->evict_at = TIME_UNSET;
        world_touch(world, &pod->stamp);
    } else if (job->spec.conduct == WORLD_REPLACES &&
               world_reached(world, pod->started_at + 3 * SECOND_MS)) {
        world_delete_pod(world, pod, 0);
    } else if (job->spec.conduct == WORLD_LINGERS) {
        world_delete_pod(world, pod, job->spec.grace);
    } else if (job->spec.conduct == WORLD_QUITS &&
               world_reached(world, job->told_at + job->spec.save_time)) {
        world_delete(world, job);
    }
}

/* Every pod takes its whole grace. */
static void step_pod(struct world *world, struct world_job *job, struct world_pod *pod)
{
    struct world_node *node = pod->node == WORLD_NONE ? NULL : &world->nodes.items[pod->node];

    if (node && node->dead) {
        pod->was_cut_off = true;
        return;
    }
    if (pod->deleted_by && (!node || world_reached(world, pod->deleted_by))) {
        leave_node(world, job, pod);
    } else if (pod->started_at && job->spec.conduct == WORLD_DRIVEN) {
        return;
    } else if (pod->deleted_by) {
        if (pod->started_at && world_has_agent(job))
            report(world, job, pod);
    } else if (!node) {
        if (!job->spec.obstacle)
            schedule(world, job, pod);
    } else if (!pod->started_at) {
        start_pod(world, job, pod);
    } else if (world_has_agent(job)) {
        report(world, job, pod);
    } else if (pod->evict_at) {
        misbehave(world, job, pod);
    }
}

/* A pod is replaced only once it is gone, or deleted on a dead node. */
static void step_job(struct world *world, struct world_job *job)
{
    int present = job->done + job->spec.refused_pods, started = job->done, holding = job->done;

    for (size_t i = 0; i < job->pods.count; i++) {
        struct world_pod *pod = job->pods.items[i];

        if (!pod->gone)
            step_pod(world, job, pod);
        present += !pod->gone && !(pod->deleted_by && pod->node != WORLD_NONE &&
                                   world->nodes.items[pod->node].dead);
        started += pod->started_at && pod->created_at >= job->admitted_at && !pod->gone;
        holding += pod->held_from && pod->created_at >= job->admitted_at && !pod->gone;
    }
    LIST_EACH(pod, &job->pods)
        if (job->admitted && (job->run_start || holding == job->spec.pods) && !(*pod)->gone &&
            (*pod)->held_from && !(*pod)->whole_at)
            (*pod)->whole_at = world->now;
    if (!job->exists || job->finished)
        return;
    for (; !job->suspended && present < job->spec.pods; present++)
        create_pod(world, job);
    if (job->admitted && !job->run_start && started == job->spec.pods) {
        job->run_start = world->now;
        job->first_start = job->first_start ?: world->now;
    }
    /* Pods that slip a hold can still start. A pod's times are in whole seconds, so within the
     * second of the hold that is the run's start for all that anyone can see. */
    if (!job->first_start && job->spec.conduct == WORLD_SLIPS && started == job->spec.pods &&
        time_whole_second(world->now) <= job->held_at)
        job->first_start = world->now;
}

void world_step_pods(struct world *world)
{
    LIST_EACH(node, &world->nodes)
        node->dead_since = node->dead ? node->dead_since ?: world->now : TIME_UNSET;
    LIST_EACH(job, &world->jobs)
        step_job(world, *job);
}
