/* How a cohort stands once it is planned. */
#pragma once

#include "plan/snapshot/cohort.h"

/* Adds the counts and exposures to what the snapshot and the recalls have put in the report. */
void report_fill(const struct cohort *cohort, struct plan_report *report);
