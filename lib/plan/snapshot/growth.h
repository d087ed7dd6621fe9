/* An elastic job that grows is two jobs to the planner: what runs, and its growth.
 *
 * Kueue finishes the old slice as soon as the new one has quota, before the gate is asked. So each
 * of the two gets a copy of the new slice, cut to its part. The growth has no pods and is never
 * present: once it has passed the gate, its quota is the job's. */
#pragma once

#include "plan/snapshot/job.h"

/* How long a job whose growth is refused gets to be scaled back, before it is recalled. */
#define GROWTH_SCALING_MS (10 * SECOND_MS)

/* The job's Workload; or while that awaits admission, the part of it that runs. Sets `resizing`. */
const struct fleet_workload *growth_running_part(const struct cohort *cohort, struct job *job);

/* What a work that `follows` would add to `job`, which may be NULL. NULL if it adds nothing. */
const struct fleet_workload *growth_added_part(const struct cohort *cohort,
                                               const struct fleet_work *work,
                                               const struct job *job);

/* Once its pods are known: sets `outgrown`, and finds how far its new pods have got. */
void growth_observe(const struct cohort *cohort, struct job *job);

/* The most that its run has had of each resource, if that is more than its receipt says. */
receipt_amounts growth_raised_quota(const struct cohort *cohort, const struct job *job);

/* Whether its stored receipt has its slice and its size. True of work that is not elastic. */
bool growth_is_on_record(const struct cohort *cohort, const struct job *job);

/* Kueue keeps a growing pod set in the flavors that it has. */
bool growth_may_use(const struct job *job, const char *set_name, const char *flavor);
