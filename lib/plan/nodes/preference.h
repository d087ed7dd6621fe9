/* The nodes that the gate's answer has a job's pods prefer: see fleet/marks.h. */
#pragma once

#include "plan/nodes/node_map.h"

/* Whether the scheduler would follow the gate's answer for this waiting job. */
bool job_is_steerable(const struct cohort *cohort, const struct job *job);

/* For the answer. It is empty if there are too many nodes to name. */
fleet_place preference_for(const struct cohort *cohort, const spot_list *spots);

/* Admitted work's requests, each kept to the nodes that the answer named for it, if it named any.
 */
pod_requests preference_follow(struct node_map *map, const struct job *job, pod_requests requests);
