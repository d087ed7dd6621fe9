/* Step 3: how soon each job can be made to leave, and by when each claim must be served. */
#pragma once

#include "plan/quota/fit.h"

/* Gives each job its `terms`. With no policy nothing yields, and nothing is promised. */
void terms_assign(const struct cohort *cohort);

/* When work that became a claim at `claimed_at` must have its capacity. */
static inline instant_ms terms_due(const struct policy_class *class, instant_ms claimed_at)
{
    return class && class->promises ? claimed_at + policy_horizon(class) : TIME_NEVER;
}
