/* Whether an admission's pods have all been placed, and have all run at once.
 *
 * A pod that has succeeded counts as there, unless another cannot be placed: one slot that a gang's
 * pods take in turn is no start. A pod that failed counts only while it ran. */
#pragma once

#include "plan/snapshot/job.h"

struct gang {
    pod_list pods; /* with those that have vanished */
    struct fleet_admission admission;
    int64_t unfinished; /* the pods that Kueue still keeps quota for; 0 if that is unknown */
};

/* The job's latest admission that reclaimd has seen. */
struct gang progress_gang(const struct cohort *cohort, const struct job *job);

/* Each is unset until then. Devices are held from a pod's first container on, init or not. */
instant_ms progress_placed_at(const struct gang *gang);
instant_ms progress_started_at(const struct gang *gang, struct arena *arena);
instant_ms progress_held_at(const struct gang *gang, struct arena *arena);

/* How its pods ended of themselves, END_SUCCEEDED or END_FAILED; 0 if the last was cut off. */
enum receipt_end progress_outcome(const struct gang *gang);
