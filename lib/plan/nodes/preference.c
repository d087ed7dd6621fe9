#include "plan/nodes/preference.h"

#include "fleet/marks.h"

/* Every pod of a job bears a toleration for each of its nodes. */
#define MOST_STEERED_NODES 64

bool job_is_steerable(const struct cohort *cohort, const struct job *job)
{
    bool any = false;

    /* An elastic job's later slices keep what its first was answered. */
    if (!job_waits(job) || job->grows || job->workload->replaces || job->workload->names_node)
        return false;
    LIST_EACH(set, &job->workload->pod_sets)
        if (fleet_ignores_marks(&set->constraints.tolerations))
            return false;
    LIST_EACH(amount, job_demand(job)) {
        const struct flavor_resource *fr = &cohort->flavor_resources.items[amount->fr];

        if (fr->decides_ownership && !fr->steered)
            return false;
        any |= fr->steered;
    }
    return any;
}

pod_requests preference_follow(struct node_map *map, const struct job *job, pod_requests requests)
{
    const fleet_place *place = fleet_place_of(job->work);
    struct arena *arena = map->cohort->arena;

    ARENA_UNSHARE(arena, &requests);
    LIST_EACH(request, &requests) {
        node_list nodes = {0};

        LIST_EACH(spot, place) {
            const struct fleet_host *host = text_equal(spot->pod_set, request->set->name)
                                                ? fleet_host_marked(map->cohort->fleet, spot->mark)
                                                : NULL;

            if (host && map->all.items[host->index].node)
                ARENA_ADD(arena, &nodes, &map->all.items[host->index]);
        }
        if (!nodes.count)
            continue;
        request->domains = (domain_list){0};
        ARENA_ADD(arena, &request->domains, nodes);
    }
    return requests;
}

fleet_place preference_for(const struct cohort *cohort, const spot_list *spots)
{
    fleet_place place = {0};

    LIST_EACH(spot, spots) {
        struct fleet_spot named = {spot->request->set->name, spot->space->node->mark};
        bool known = false;

        LIST_EACH(other, &place)
            known |= other->pod_set == named.pod_set && other->mark == named.mark;
        if (known || !spot->request->device || !named.pod_set)
            continue;
        if (place.count == MOST_STEERED_NODES)
            return (fleet_place){0};
        ARENA_ADD(cohort->arena, &place, named);
    }
    return place;
}
