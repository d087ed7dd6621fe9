/* Inside the fleet: makes one job of an elastic job's slices.
 *
 * Kueue gives such a job a new Workload, a slice, each time that it grows. One work of them all,
 * the job's own, has the runs, the recalls and the pods, and its `workload` is always the slice
 * that Kueue acts on. Each of the others `follows` it, and can have a receipt for one growth. */
#pragma once

#include "fleet/fleet.h"

/* Call it when a Workload or a receipt of the group's has come, changed or gone. */
void fleet_follow_slices(struct fleet *fleet, const struct fleet_group *group);
