/* Short holds, which keep a job's place in its queue, where Kueue would leave room unused.
 *
 * Once a queue may not reclaim, Kueue sets free quota aside for its head whenever that does not
 * fit. Under StrictFIFO, or for a head that may mix flavors, it does so in every cycle, so other
 * tenants' work that has room never starts. Such a queue's waiting work is held until that work is
 * in, and so is a job whose pod sets Kueue keeps trying on the wrong flavors. */
#pragma once

#include "plan/quota/fit.h"

/* Part of step 9. Plans those holds, and their ends. */
void aside_plan(const struct cohort *cohort);

/* Whether Kueue could keep this waiting job at the head of its queue, and crowd others out. */
bool aside_may_stay_head(const struct job *job);
