#include "plan/snapshot/later_pods.h"

#include "fleet/health.h"

static bool is_refused(const struct fleet_pod *pod)
{
    return pod->unschedulable && pod_is_live(pod) && !pod->object.deleted_by && !pod->obstacle;
}

static bool makes_way(const struct cohort *cohort, const struct fleet_pod *pod)
{
    return fleet_node_takes_pods(pod->host->node) &&
           !pod_is_stuck(cohort, pod, pod->object.deleted_by);
}

int64_t later_pods_count(const struct cohort *cohort, const struct job *job,
                         const struct fleet_pod_set *set)
{
    int64_t refused = 0, placed = 0, leaving = 0;

    LIST_EACH(each, &job->pods) {
        const struct fleet_pod *pod = *each;

        if (!pod_is_live(pod) || !pod_is_of_set(job, pod, set))
            continue;
        refused += is_refused(pod);
        if (pod->host && pod->host->node) {
            placed += !pod->object.deleted_by;
            leaving += pod->object.deleted_by && makes_way(cohort, pod);
        }
    }
    return GREATER(LESSER(refused, GREATER(set->assigned, set->min_count) - placed) - leaving, 0);
}

pod_list later_pods_list(const struct cohort *cohort, const struct job *job)
{
    pod_list pods = {0};

    LIST_EACH(set, &job->workload->pod_sets) {
        size_t before = pods.count;

        LIST_EACH(pod, &job->pods)
            if (is_refused(*pod) && pod_is_of_set(job, *pod, set))
                ARENA_ADD(cohort->arena, &pods, *pod);
        if (pods.count > before && !later_pods_count(cohort, job, set))
            pods.count = before;
    }
    return pods;
}

instant_ms later_pods_since(const struct cohort *cohort, const struct job *job)
{
    pod_list pods = later_pods_list(cohort, job);
    instant_ms since = TIME_NEVER;

    LIST_EACH(pod, &pods)
        since = LESSER(since, (*pod)->object.created_at);
    return since < TIME_NEVER ? since : TIME_UNSET;
}
