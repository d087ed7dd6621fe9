/* The planner's first steps, for lib/capacity and the census. */
#pragma once

#include "plan/snapshot/cohort.h"

/* Plans a scope as far as the gate's answers. Overwrites `plan`, in whose arena the cohort lies,
 * and replaces the old `report`. */
const struct cohort *plan_assess(struct fleet *fleet, const struct fleet_scope *scope,
                                 instant_ms now, struct plan *plan, struct plan_report *report);
