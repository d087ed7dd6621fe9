/* Step 2: what fits its tenant's quota, and so which work is a loan and which a claim. */
#pragma once

#include "plan/quota/fit.h"

/* Gives each job its `fit`. With no policy nothing is owned. */
const struct ownership *ownership_fill(const struct cohort *cohort);
