/* Inside the fleet: what a tenant asks of reclaimd in a pod template's annotations.
 *
 * Kueue leaves those out of the Workloads of Pods, Deployments and StatefulSets. Their pods exist
 * before they are admitted, behind a scheduling gate, so they are read instead. */
#pragma once

#include "base/json.h"
#include "fleet/fleet.h"

/* Of a pod or a pod template. */
struct fleet_wishes fleet_read_wishes(struct arena *arena, const json_t *pod);
struct fleet_wishes fleet_copy_wishes(struct arena *arena, struct fleet_wishes wishes);

struct fleet_wishes fleet_wishes_of(const struct fleet_workload *workload);

/* Adds those of a further pod set or pod. The first to name a class or a recipe decides. */
void fleet_add_wishes(struct fleet_wishes *all, struct fleet_wishes more);

/* Gives the Workload a copy. */
void fleet_set_wishes(struct fleet_workload *workload, struct fleet_wishes wishes);

/* Brings a Workload that is `made_for_pods` up to date with them. True if that changed it. */
bool fleet_follow_pods(const struct fleet_work *work);
