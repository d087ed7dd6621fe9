/* Keeps other borrowers from what goes to one whose turn it is, or to a claim on a Cohort's quota
 * or the pool. Neither has that in a queue to fence, so their queues get a lower borrowingLimit.
 * The gate holds whoever is quicker than that. */
#pragma once

#include "plan/decide/turns.h"

/* By quota node and `fr`, the borrowingLimit to set or FLEET_NO_LIMIT. NULL if there are none. */
const quantity_milli *caps_find(const struct cohort *cohort);
