/* Gives each job that is to start a place on the nodes, which the gate's answer then steers it to.
 *
 * The place is only preferred: see fleet/marks.h. So work is admitted when its place is clear, and
 * not before, or its pods would take whatever came free first. */
#pragma once

#include "plan/nodes/claimants.h"

/* The room that is left for other work, once the claims have their places. */
struct steering;

/* Settles each claimant's `place`, and who `overtakes`, is `in_doubt` or `waits`. */
struct steering *steering_plan(const struct cohort *cohort, struct claimants *claimants,
                               const departure_list *departures);

/* Whether waiting work could run on these nodes, but not in what is left of them, even once the
 * work that is leaving has gone. */
bool steering_lacks_room(struct steering *steering, const struct job *job);

/* For work that has passed the gate: keeps its place from the next, and returns it for the answer.
 * It is empty if the work is not steered. `claimant` is all zeroes if the job is none. */
fleet_place steering_admit(struct steering *steering, const struct job *job,
                           const struct claimant *claimant);
