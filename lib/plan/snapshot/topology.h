/* Kueue's topology domains. */
#pragma once

#include "plan/snapshot/cohort.h"

static inline const struct fleet_topology *topology_of(const struct cohort *cohort,
                                                       const struct fleet_flavor *flavor)
{
    return fleet_find(cohort->fleet, FLEET_TOPOLOGY, NULL, flavor->topology);
}

/* Names the domain of a topology level that a node is in: a rack is known by its block too. NULL if
 * the node lacks one of the labels. */
const char *topology_domain_of(const struct cohort *cohort, const struct fleet_node *node,
                               const struct fleet_flavor *flavor, const char *level);
