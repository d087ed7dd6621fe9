/* What the fleet remembers of objects that are gone, until a receipt has accounted for them.
 *
 * A pod can come and go between two writes of its job's receipt, and so can the whole Workload. */
#pragma once

#include "fleet/fleet.h"

/* Inside the fleet: call it just before a pod is forgotten. Its group's `departed` gets a copy with
 * its name, node, times, outcome and tenure, and no links. */
void fleet_add_departed(const struct fleet_pod *pod);
void fleet_clear_departed(struct fleet_group *group);

/* Forgets the departed pods with a `vanished_at` before `time`. `group` may be NULL. A group for
 * which this was never called keeps only the latest few. */
void fleet_prune_departed(struct fleet_group *group, instant_ms time);

/* Inside the fleet: brings `admission` up to date with the Workload. */
void fleet_note_admission(struct fleet_work *work);
