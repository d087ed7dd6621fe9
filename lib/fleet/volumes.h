/* Whether a pod's PersistentVolumeClaims let it start, and on which nodes, by the scheduler's
 * rules. While the fleet has not listed all three kinds, they let it start anywhere. */
#pragma once

#include "fleet/fleet.h"

/* Where a volume can be used, or where a class can make one. */
struct fleet_reach {
    fleet_node_terms terms; /* one must hold, if there are any */
    fleet_selector zones;   /* by the older labels; a node that has no such label passes */
    const char *node;       /* the one for which a volume is being made, or NULL */
};
typedef LIST(const struct fleet_reach *) fleet_reaches;

struct fleet_volume_claim {
    struct fleet_object object;
    const char *volume, *class_name; /* either may be NULL */
    bool bound, lost;
    struct fleet_reach reach; /* until it is bound */
};

struct fleet_volume {
    struct fleet_object object;
    struct fleet_reach reach;
};

struct fleet_storage_class {
    struct fleet_object object;
    bool waits_for_pod; /* WaitForFirstConsumer */
    struct fleet_reach reach;
};

/* The first of these claims that keeps a pod from every node, or NULL. */
const char *fleet_missing_volume(const struct fleet *fleet, const char *ns,
                                 const receipt_texts *claims);

/* Those of the claims' reaches that leave out some node. The list lives in `arena`. */
fleet_reaches fleet_volume_reaches(const struct fleet *fleet, struct arena *arena, const char *ns,
                                   const receipt_texts *claims);

bool fleet_all_reach(const fleet_reaches *reaches, const struct fleet_node *node);

/* The labels by which a volume names its zones, and those that a node may have in their place. */
extern const struct fleet_zone_key {
    const char *key, *successor;
} fleet_zone_keys[4];
