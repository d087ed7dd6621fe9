/* Step 8, first: a loan in a class that also promises becomes firm once it fits its tenant's quota,
 * and the gate would admit it as firm. Until then a hastier owner may rely on its leaving. */
#pragma once

#include "plan/decide/claims.h"

/* Marks each as `promoted`, and counts it in the bound as firm. It is so once its receipt says so.
 * Returns the cohort's `need_attention`, with them in it. */
job_list promotions_plan(const struct cohort *cohort);
