#include "plan/nodes/claimants.h"

#include "fleet/marks.h"
#include "plan/nodes/pod_requests.h"
#include "plan/nodes/preference.h"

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

struct node_map *claimants_map_new(const struct cohort *cohort, const struct claimants *claimants)
{
    job_list jobs = claimants->jobs;

    ARENA_UNSHARE(cohort->arena, &jobs);
    LIST_EACH(job, &cohort->need_attention)
        if (job_awaits_nodes(*job) || (job_waits(*job) && job_demand(*job)->count))
            ARENA_ADD(cohort->arena, &jobs, *job);
    return node_map_new(cohort, &jobs, false);
}

/* Pods that are on their way to room that is free are as good as there. */
static void count_as_arrived(struct node_map *map, struct claimant *claimant)
{
    const struct job *job = claimant->job;

    if (job->state != JOB_ADMITTED || !fleet_place_of(job->work)->count ||
        job_has_unschedulable_pod(job))
        return;

    pod_requests preferred = preference_follow(map, job, claimant->requests);
    map->spots = &claimant->arriving;
    if (node_map_place_whole(map, &preferred))
        claimant->requests.count = 0;
    map->spots = NULL;
}

static void try_idle_nodes(struct claimants *claimants)
{
    node_map_reset(claimants->map);
    claimants->any_short = false;
    LIST_EACH(claimant, &claimants->all) {
        claimant->short_of_nodes = !node_map_place(claimants->map, &claimant->requests);
        claimant->awaits_nodes = claimant->short_of_nodes || was_turned_away(claimant->job);
        claimants->any_short |= claimant->short_of_nodes;
    }
}

void claimants_survey(const struct cohort *cohort, struct claimants *claimants)
{
    LIST_EACH(claimant, &claimants->all)
        ARENA_ADD(cohort->arena, &claimants->jobs, claimant->job);
    claimants->diagnosis = ARENA_NEW(cohort->arena, struct diagnosis, 1);
    if (!claimants->all.count)
        return;

    struct node_map *map = claimants->map = claimants_map_new(cohort, claimants);
    if (cohort->steers)
        together_find_firm(map);
    LIST_EACH(claimant, &claimants->all) {
        claimant->steerable = job_is_steerable(cohort, claimant->job);
        claimant->requests = pod_requests_of(map, claimant->job);
        count_as_arrived(map, claimant);
    }
    node_map_settle(map);
    try_idle_nodes(claimants);
    if (together_weigh(claimants))
        try_idle_nodes(claimants);
}

static bool place_all(const struct claimants *claimants, const departure_list *departures,
                      bool notes)
{
    struct node_map *map = claimants->map;
    size_t gone = 0;
    bool placed = true;

    node_map_reset(map);
    LIST_EACH(claimant, &claimants->all) {
        if (claimant->has_no_place || !placed)
            continue;
        if (notes) {
            claimant->place = (spot_list){0};
            map->spots = &claimant->place;
        }
        gone = node_map_vacate_until(map, departures, gone, claimant->ready_by);
        placed = node_map_place(map, &claimant->requests);
    }
    map->spots = NULL;
    return placed;
}

bool claimants_fit(const struct claimants *claimants, const departure_list *departures)
{
    return place_all(claimants, departures, false);
}

void claimants_note_places(struct claimants *claimants, const departure_list *departures)
{
    if (!claimants->any_short)
        place_all(claimants, &(departure_list){0}, true);
    else if (claimants_fit(claimants, departures))
        place_all(claimants, departures, true);
}
