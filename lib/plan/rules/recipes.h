/* Which recipes have shown that they come back from a recall.
 *
 * A recall is a test of its recipe if its class requires a checkpoint. The result is kept in the
 * cohort's state, and the recall's receipt stays open until it is there. */
#pragma once

#include "plan/quota/fit.h"

/* Why a loan may not run on its recipe's record. REASON_DRILL lets it run, as a drill. */
struct why recipes_check(const struct cohort *cohort, const struct job *job);

/* Whether running work is to be recalled now, as a drill. */
bool recipes_drill_is_due(const struct cohort *cohort, const struct job *job);

/* Whether the state lacks what this recall has shown. */
bool recipes_lack(const struct cohort *cohort, const struct job *job,
                  const struct reclaim_receipt *recall);

/* Plans the writes that add those results to the state, and those of savers.h. */
void recipes_plan(const struct cohort *cohort);
