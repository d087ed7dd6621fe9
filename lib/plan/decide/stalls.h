/* When reclaimd begins to work for a claim, and when it gives up on one. */
#pragma once

#include "plan/snapshot/job.h"

/* How long a claim may have room and not get it before reclaimd stops working for it. The scheduler
 * alone may wait 10 s before it tries a pod again. */
#define STALL_MS (30 * SECOND_MS)

/* Whether Kueue has only just been shown it, and may yet admit it with no help. */
bool claim_is_untried(const struct cohort *cohort, const struct job *job);

/* Whether it has had room for too long without getting it. Ask at each plan in which it has room.
 */
bool claim_runs_out_of_patience(const struct cohort *cohort, const struct job *job);

/* Of all that could make another try at a stalled claim end differently. */
const char *claim_fingerprint(const struct cohort *cohort, const struct job *job);

/* Whether its receipt has a stall, and nothing has changed since. */
bool claim_is_stalled(const struct cohort *cohort, const struct job *job);
