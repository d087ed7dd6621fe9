/* A run's readings, from the times that its pods' nodes report.
 *
 * The last few minutes are worked out anew each time, since a node's news can be late. So the
 * result does not depend on when reclaimd heard of a pod, or on which of its writes landed. */
#pragma once

#include "plan/snapshot/job.h"

/* Readings that were this old when news of a pod came are final. */
#define METERING_REVISES_MS (5 * MINUTE_MS)

/* New readings wait at most this long for a write that is needed anyway. */
#define METERING_WAITS_MS (30 * SECOND_MS)

/* The readings that the run should have, as a list of its own, if it holds nothing from `until`
 * on. `receipt` has the terms and the quota with which it was admitted. */
receipt_readings metering_read(const struct cohort *cohort, const struct job *job,
                               const struct start_receipt *receipt, const struct receipt_run *run,
                               instant_ms until);

/* That run of the stored receipt, with readings that are up to date; or NULL. */
const struct receipt_run *metering_run(const struct cohort *cohort, const struct job *job,
                                       int64_t attempt);

/* Changes with anything about the job's pods that a reading depends on. Never 0. */
uint64_t metering_stamp(const struct job *job);

/* Whether a pod may still run, or yet start, on a node that answers. */
bool metering_goes_on(const struct job *job);
