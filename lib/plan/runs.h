/* Inside the planner: what other steps ask about a StartReceipt's runs. */
#pragma once

#include "plan/cohort.h"

/* That run of the stored receipt, with readings that are up to date; or NULL. */
const struct receipt_run *runs_metered(struct cohort *cohort, const struct job *job,
                                       int64_t attempt);

/* Whether its pods may have changed since the stored receipt's readings were found to be right. */
bool runs_have_news(const struct job *job);
