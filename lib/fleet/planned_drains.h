/* Maintenance that an operator has planned, with `drain --at`. It is an annotation of the node,
 * which no tenant can write. */
#pragma once

#include "fleet/objects.h"

struct json_t;

/* If reclaimd has not cordoned the node this long after its time, the maintenance may have been
 * done without it, and the plan is void. */
#define FLEET_DRAIN_EXPIRES_MS HOUR_MS

/* All zeroes if the node has none, or one that cannot be read. */
struct fleet_planned_drain fleet_read_planned_drain(const struct json_t *node);

/* The annotation's value. */
struct json_t *fleet_spell_planned_drain(const struct fleet_planned_drain *drain);

/* From when it is planned until the node is uncordoned again. `node` may be NULL. */
static inline bool fleet_drain_stands(const struct fleet_node *node, instant_ms now)
{
    return node && node->drain.at &&
           (node->drain.begun ? node->cordoned : now < node->drain.at + FLEET_DRAIN_EXPIRES_MS);
}
