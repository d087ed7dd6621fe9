/* Why work has not started, and whose doing that is. */
#pragma once

#include "plan/snapshot/job.h"

/* For a job that has not started its current run. */
struct why waiting_explain(const struct cohort *cohort, const struct job *job);

/* Why Kueue or the scheduler did not start it although it had room. */
const char *waiting_stall_reason(const struct cohort *cohort, const struct job *job);
