/* Step 8: admits or holds the work for which Kueue has reserved quota. */
#pragma once

#include "plan/decide/gate_checks.h"

void gate_plan(const struct cohort *cohort);

/* Checks the job in full, and commits that. */
struct decision gate_judge(const struct cohort *cohort, const struct job *job);

/* Plans the patch that holds a workload. */
void gate_hold(const struct cohort *cohort, const struct job *job, struct why why,
               enum plan_urgency urgency);
