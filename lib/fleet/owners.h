/* A cohort's owners as its quota log describes them, and whose terms are in force. */
#pragma once

#include "fleet/fleet.h"
#include "receipt/quota_log.h"

/* Its queues and Cohorts as they stand, or none if it has no policy. The result points into the
 * fleet and the arena. */
quota_log_changes fleet_list_owners(const struct fleet *fleet, const struct fleet_scope *scope,
                                    struct arena *arena);

/* MODE_ENFORCE only once the policy has taken effect. The state must have one. */
enum receipt_mode fleet_mode_of(const struct fleet_state *state);
