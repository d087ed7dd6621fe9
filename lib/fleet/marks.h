/* How the gate's answer steers pods, with the stock scheduler.
 *
 * Each node bears a *mark*: the taint FLEET_MARK, with the effect PreferNoSchedule and a value of
 * its own. An answer tolerates the marks of the nodes that were planned, so the scheduler scores
 * those above all others. A mark never changes and keeps no pod from its node, so no pod depends on
 * reclaimd to be placed. */
#pragma once

#include "fleet/fleet.h"

#define FLEET_MARK_EFFECT "PreferNoSchedule"

/* The value of a node's mark: its name, if that is short enough for a taint. */
const char *fleet_mark_for(struct arena *arena, const char *node_name);

/* The host whose node has this value for its mark, or NULL. */
const struct fleet_host *fleet_host_marked(const struct fleet *fleet, const char *mark);

/* Whether a pod with these tolerations would not follow an answer: it tolerates marks already. */
bool fleet_ignores_marks(const fleet_tolerations *tolerations);

/* Where the answer that it has, or that is on its way, sends its pods. */
const fleet_place *fleet_place_of(const struct fleet_work *work);

fleet_place fleet_place_copy(struct arena *arena, fleet_place place);

/* Whether the chart has steering on. */
bool fleet_steers(const struct fleet *fleet);
