#include "plan/snapshot/topology.h"

const char *topology_domain_of(const struct cohort *cohort, const struct fleet_node *node,
                               const struct fleet_flavor *flavor, const char *level)
{
    const struct fleet_topology *topology = topology_of(cohort, flavor);
    const char *name = "";

    if (!topology || text_index(level, topology->levels.items, topology->levels.count) < 0)
        return fleet_label_value(&node->labels, level);
    LIST_EACH(key, &topology->levels) {
        const char *value = fleet_label_value(&node->labels, *key);

        if (!value)
            return NULL;
        name = *name ? SAY(cohort, "%s/%s", name, value) : value;
        if (text_equal(*key, level))
            break;
    }
    return name;
}
