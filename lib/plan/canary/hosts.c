/* Where a canary runs, has room, or is already. */
#include "plan/canary/canaries.h"

#include "fleet/names.h"
#include "plan/nodes/node_map.h"

bool canaries_cover(const struct fleet *fleet, const struct fleet_host *host)
{
    const struct fleet_checks *checks = fleet_checks(fleet);
    const struct fleet_node *node = host->node;

    if (!checks || !checks->runs_canaries || !node || !fleet_node_takes_pods(node))
        return false;
    LIST_EACH(request, &checks->requests)
        if (fleet_requested(&node->allocatable, request->resource) < request->quantity)
            return false;
    LIST_EACH(taint, &node->taints)
        if (!text_equal(taint->key, FLEET_TAINT) &&
            !fleet_tolerates(&checks->constraints.tolerations, &(fleet_tolerations){0},
                             &(fleet_taints){taint, 1}))
            return false;
    return fleet_allows(&checks->constraints, &node->labels, NULL);
}

bool canaries_have_room(const struct canaries *canaries, const struct fleet_host *host)
{
    if (!host || !canaries_cover(canaries->cohort->fleet, host))
        return false;
    LIST_EACH(request, &canaries->checks->requests) {
        quantity_milli used = fleet_requested(&host->used, request->resource);

        /* A free slice may be of a busy GPU. */
        if (used + request->quantity >
                fleet_requested(&host->node->allocatable, request->resource) ||
            (used && fleet_node_replicas(host->node, request->resource) > 1))
            return false;
    }
    /* No claim counts on a node that has failed. */
    LIST_EACH(flavor, &canaries->wanted)
        if (!fleet_host_failure(host) &&
            fleet_labels_include(&host->node->labels, &(*flavor)->node_labels))
            return false;
    return true;
}

const struct fleet_pod *canaries_find(const struct fleet *fleet, const char *node)
{
    LIST_EACH(pod, &fleet->canaries)
        if (text_equal((*pod)->probe->target, node))
            return *pod;
    return NULL;
}
