/* Step 5: who must leave, when, and with which cause. */
#pragma once

#include "plan/decide/claims.h"

struct selection {
    victim_list victims;
    departure_list departures; /* those, and the work that is leaving anyway */
};

/* Serves the claims, and gives each job that must leave a `victim`. */
const struct selection *victims_choose(const struct cohort *cohort, struct claims *claims);

/* Wakes the plan when the mere passing of time could next end a hold or spare a victim. */
void victims_wake(const struct cohort *cohort);
