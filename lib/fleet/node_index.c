#include "fleet/node_index.h"

#include "base/compare.h"
#include "base/text.h"
#include "fleet/health.h"

static void count_node(struct arena *arena, struct fleet_node_index *index,
                       const struct fleet_host *host)
{
    const struct fleet_node *node = host->node;
    quantity_milli devices = fleet_requested(&node->allocatable, index->resource);

    index->has_nodes |= devices > 0 || fleet_requested(&node->unhealthy, index->resource);
    index->capacity += devices + fleet_requested(&node->unhealthy, index->resource);
    if (!devices)
        return;
    index->any_marked |= node->marked;
    index->largest = GREATER(index->largest, devices);

    int64_t replicas = fleet_node_replicas(node, index->resource);
    index->replicas = LESSER(index->replicas ?: INT64_MAX, replicas);
    if (replicas > 1)
        *(fleet_node_uses_mps(node) ? &index->mps : &index->time_sliced) = true;
    if (fleet_node_takes_pods(node))
        ARENA_ADD(arena, &index->offers, {host, devices});
    else if (node->ready && node->cordoned)
        ARENA_ADD(arena, &index->cordoned, host);
}

const struct fleet_node_index *fleet_node_index(struct fleet *fleet, const char *flavor_name,
                                                const char *resource)
{
    for (const struct fleet_node_index *index = fleet->node_indexes; index; index = index->next)
        if (text_equal(index->flavor, flavor_name) && text_equal(index->resource, resource))
            return index;

    const struct fleet_flavor *flavor = fleet_find(fleet, FLEET_FLAVOR, NULL, flavor_name);
    struct arena *arena = &fleet->node_index_arena;
    struct fleet_node_index *index = ARENA_NEW(arena, struct fleet_node_index, 1);
    bool any = false, any_ready = false;

    index->flavor = arena_strdup(arena, flavor_name);
    index->resource = arena_strdup(arena, resource);
    MAP_EACH(host, fleet->hosts)
        if (flavor && host->node &&
            fleet_labels_include(&host->node->labels, &flavor->node_labels)) {
            count_node(arena, index, host);
            any = true;
            any_ready |= host->node->ready;
        }
    index->has_nodes |= any && !any_ready;
    index->next = fleet->node_indexes;
    fleet->node_indexes = index;
    return index;
}

size_t fleet_number_hosts(struct fleet *fleet)
{
    size_t index = 0;

    if (!fleet->hosts_numbered)
        MAP_EACH(host, fleet->hosts)
            host->index = index++;
    fleet->hosts_numbered = true;
    return HASH_COUNT(fleet->hosts);
}

void fleet_forget_node_indexes(struct fleet *fleet)
{
    arena_clear(&fleet->node_index_arena);
    fleet->node_indexes = NULL;
    fleet->node_index_epoch++;
    fleet->hosts_numbered = false;
    fleet->marks_dirty = true;
}
