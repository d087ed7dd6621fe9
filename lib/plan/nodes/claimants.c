#include "plan/nodes/claimants.h"

#include "plan/nodes/pod_requests.h"

bool job_has_unschedulable_pod(const struct job *job)
{
    LIST_EACH(pod, &job->pods)
        if ((*pod)->unschedulable && !(*pod)->object.deleted_by)
            return true;
    return false;
}

/* Kueue and the scheduler each take a moment to try again once a node is clear. */
static bool was_turned_away(const struct job *job)
{
    return job_has_unschedulable_pod(job) ||
           (job->state == JOB_PENDING && (job->workload->pending.topics & KUEUE_TOPOLOGY));
}

void claimants_survey(const struct cohort *cohort, struct claimants *claimants)
{

    LIST_EACH(claimant, &claimants->all)
        ARENA_ADD(cohort->arena, &claimants->jobs, claimant->job);
    claimants->diagnosis = ARENA_NEW(cohort->arena, struct diagnosis, 1);
    claimants->map = node_map_new(cohort, &claimants->jobs, false);
    LIST_EACH(claimant, &claimants->all) {
        claimant->requests = pod_requests_of(claimants->map, claimant->job);
        claimant->short_of_nodes = !node_map_place(claimants->map, &claimant->requests);
        claimant->awaits_nodes = claimant->short_of_nodes || was_turned_away(claimant->job);
        claimants->any_short |= claimant->short_of_nodes;
    }
}

bool claimants_fit(const struct claimants *claimants, const departure_list *departures)
{
    size_t gone = 0;

    node_map_reset(claimants->map);
    LIST_EACH(claimant, &claimants->all) {
        if (claimant->has_no_place)
            continue;
        while (gone < departures->count && departures->items[gone].gone_at <= claimant->ready_by)
            node_map_vacate(claimants->map, departures->items[gone++].job, +1);
        if (!node_map_place(claimants->map, &claimant->requests))
            return false;
    }
    return true;
}
