#include "plan/decide/scale_back.h"

#include "fleet/job_kinds.h"
#include "plan/snapshot/growth.h"
#include "plan/snapshot/quota_tree.h"

/* How long KubeRay gets to create the pods that it is then told to delete. */
#define CREATION_MS (5 * SECOND_MS)

static bool is_in_the_way(const struct cohort *cohort, const struct job *growth)
{
    LIST_EACH(each, &cohort->claims->jobs) {
        const struct job *claim = *each;

        if (claim == growth)
            return false;
        if (claim_lacks_quota(claim->claim) && !claim->claim->has_room)
            LIST_EACH(amount, job_demand(claim))
                if (amounts_of(job_demand(growth), amount->fr))
                    return true;
    }
    return true;
}

static bool may_wait(const struct cohort *cohort, const struct job *growth, enum reason reason)
{
    return growth->fit->owned && claim_of(growth)->standing == CLAIM_SERVED &&
           (reason == REASON_SLOW_LOAN || reason == REASON_OWNER_WAITING) &&
           !is_in_the_way(cohort, growth);
}

/* The cluster of a RayJob or a RayService is known only through its pods. */
static const struct fleet_pod *pod_of_ray(const struct job *job)
{
    LIST_EACH(pod, &job->pods)
        if ((*pod)->ray_cluster)
            return *pod;
    return NULL;
}

/* False while some of the pods that it would add are yet to be created. */
static bool list_sizes(const struct cohort *cohort, const struct job *growth, plan_sizes *sizes)
{
    const struct job *job = growth->grows;
    bool complete = true;

    for (size_t i = 0; i < growth->workload->pod_sets.count; i++) {
        const struct fleet_pod_set *added = &growth->workload->pod_sets.items[i];
        struct plan_size size = {i, job->workload->pod_sets.items[i].assigned, {0}};

        if (!added->count)
            continue;
        LIST_EACH(pod, &job->pods)
            if (pod_is_live(*pod) && !(*pod)->node && text_equal((*pod)->pod_set, added->name))
                ARENA_ADD(cohort->arena, &size.unplaced_pods, (*pod)->object.name);
        complete &= (int64_t)size.unplaced_pods.count >= added->count;
        ARENA_ADD(cohort->arena, sizes, size);
    }
    return complete;
}

void scale_back(const struct cohort *cohort, const struct job *growth, struct why refusal)
{
    const struct job *job = growth->grows;
    const struct fleet_workload *workload = job->workload;
    const struct fleet_pod *of_ray = pod_of_ray(job);
    instant_ms *refused_at = &job->work->notes.refused_at;
    bool is_batch =
        text_equal(workload->job.api_version, "batch/v1") && text_equal(workload->job.kind, "Job");
    plan_sizes sizes = {0};

    if (may_wait(cohort, growth, refusal.reason)) {
        *refused_at = TIME_UNSET;
        return;
    }
    *refused_at = *refused_at ?: cohort->now;
    REACHED(cohort, *refused_at + GROWTH_SCALING_MS);

    /* KubeRay deletes any pods, even ones that run, unless it is told which. */
    bool complete = list_sizes(cohort, growth, &sizes);
    if (!is_batch && !(of_ray && (complete || REACHED(cohort, *refused_at + CREATION_MS))))
        return;

    struct plan_write *write =
        plan_write_named(cohort->plan, PLAN_SCALE_BACK, PLAN_FOR_NOTICE, NULL, workload->object.ns,
                         is_batch ? workload->job.name : of_ray->ray_cluster);
    write->job.kind =
        is_batch ? fleet_job_kind("batch/v1", "Job") : fleet_job_kind("ray.io/v1", "RayCluster");
    write->job.uid = is_batch ? workload->job.uid : of_ray->owner_uid;
    write->job.sizes = sizes;
    ARENA_ADD(cohort->arena, &write->events,
              {"ScaledBack",
               SAY(cohort, "it runs on at its old size, since it may not grow: %s: %s",
                   reason_name(refusal.reason), refusal.message),
               PLAN_WARNING});
}
