/* Whether waiting work may run. The checks change nothing: gate_commit() does. */
#pragma once

#include "plan/decide/claims.h"

enum gate_checks {
    GATE_TERMS = 1,  /* those that depend on nothing but the job and its tenant */
    GATE_RECIPE = 2, /* its recipe's record */
    GATE_QUOTA = 4,  /* bookings and the bound */
    GATE_NODES = 8,
    GATE_PLACE = 16, /* room on the nodes, after the claims and all that has passed */
    GATE_ALL = GATE_TERMS | GATE_RECIPE | GATE_QUOTA | GATE_NODES | GATE_PLACE,
};

/* The cohort must have a policy. */
struct decision gate_check(const struct cohort *cohort, const struct job *job,
                           enum gate_checks which);

/* Whether a pause lifts this refusal of GATE_QUOTA or GATE_NODES. */
bool gate_waives(const struct cohort *cohort, enum reason reason);

/* Makes it the job's `decision`. If it passed, later checks count it as running. */
void gate_commit(const struct cohort *cohort, const struct job *job, struct decision decision);
