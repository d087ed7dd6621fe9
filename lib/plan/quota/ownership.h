/* Step 2: what fits its tenant's quota, and so which work is a loan and which a claim. */
#pragma once

#include "plan/quota/fit.h"

/* The same jobs, in the order in which they fill quota. */
job_list ownership_order(const struct cohort *cohort, const job_list *jobs);

/* Gives each job its `fit`. With no policy nothing is owned. */
const struct ownership *ownership_fill(const struct cohort *cohort);

/* In Kueue's order of one queue. */
bool job_queued_before(const struct job *a, const struct job *b);
