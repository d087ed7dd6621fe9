/* Follows the cluster for a pilot, with watches on a loop of its own. Nothing that it keeps changes
 * except within pilot_watches_look(). */
#pragma once

#include "fleet/fleet.h"
#include "kube/config.h"
#include "pilot/record.h"

struct pilot_watches;

/* The config, the record and the scenario, whose entries are placed, must outlive it. */
struct pilot_watches *pilot_watches_open(const struct kube_config *config, const char *reclaimd_ns,
                                         const struct pilot_scenario *scenario,
                                         struct pilot_record *record);
void pilot_watches_close(struct pilot_watches *watches);
DEFINE_CLEANUP(struct pilot_watches *, pilot_watches_close)

/* Takes in events for this long, into the record and the fleet. */
void pilot_watches_look(struct pilot_watches *watches, duration_ms duration);

/* The cluster's states, Cohorts, queues and Workloads, divided. */
struct fleet *pilot_watches_fleet(const struct pilot_watches *watches);

/* The plural of a kind that it has not listed yet or cannot follow now, or NULL. */
const char *pilot_watches_blind_to(const struct pilot_watches *watches);
