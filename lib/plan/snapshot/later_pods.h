/* The pods that a run needs after it has started: a retry, the next completion, a later stage, or
 * a replacement for one on a lost node. Kueue has kept their quota, and nothing their places. */
#pragma once

#include "plan/snapshot/job.h"

/* How many of the pod set's the scheduler has refused, as far as the job has quota for them. One
 * that is about to get the place of its own predecessor does not count. */
int64_t later_pods_count(const struct cohort *cohort, const struct job *job,
                         const struct fleet_pod_set *set);

/* When the oldest of those, in any pod set, was created; unset if there is none. */
instant_ms later_pods_since(const struct cohort *cohort, const struct job *job);

/* The refused pods of each pod set that has some such. */
pod_list later_pods_list(const struct cohort *cohort, const struct job *job);
