/* Capacity to be cleared by a stated time. A booking that is impossible counts for nothing. */
#pragma once

#include "plan/quota/fit.h"

/* Makes a claim of each booking that is near, for what its tenant's unfilled quota allows and the
 * work that has come for it does not take. Call it once the work that cannot yield has its quota.
 */
job_list bookings_claim(const struct cohort *cohort, struct holdings *unfilled);

/* For yielding work: when the first booking is due that it could still leave in time for, were it
 * warned a little later; or TIME_NEVER. The plan wakes when that is no longer so. */
instant_ms bookings_lend_until(const struct cohort *cohort, const struct job *job);

/* Whether this work could not be back by the time of a booking that is no claim yet. */
bool bookings_outlasted(const struct cohort *cohort, const struct job *job);
