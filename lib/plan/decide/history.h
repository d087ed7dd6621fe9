/* What fairSharing remembers, in the cohort's state, and what it reports.
 *
 * The state has each use as an average until some time, and as a rate from then on. So it is
 * written only when a rate has changed, and a plan needs no memory of its own. */
#pragma once

#include "plan/decide/turns.h"

/* Plans the write that brings the history up to date, or removes one that is of no more use. */
void history_plan(const struct cohort *cohort);

/* Fills in the report's `shares`. */
void history_report(const struct cohort *cohort, struct plan_report *report);
