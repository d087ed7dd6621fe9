/* Step 9: ends each hold once its reason has, and holds the work that would overtake a fenced
 * claim.
 */
#pragma once

#include "plan/snapshot/cohort.h"

void holds_plan(const struct cohort *cohort);

/* Reactivates it, if Kueue is done with its hold. */
void holds_end(const struct cohort *cohort, const struct job *job);

/* Whether it is held for a claim that has yet to be served. */
bool holds_await_owner(const struct cohort *cohort, const struct job *job);
