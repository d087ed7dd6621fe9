/* Whether a tenant's queue could ever hold what its booking asks for. */
#pragma once

#include "fleet/fleet.h"

/* The quota that one amount of a booking comes out of: that of its flavor, or without one the first
 * that is large enough, or else the largest. NULL if the queue has none of that resource. */
const struct fleet_quota *fleet_booked_quota(const struct fleet_scope *scope,
                                             const struct fleet_queue *queue,
                                             const struct policy_booking *booking,
                                             const struct policy_amount *amount);

/* Why the booking is impossible, with the remedy, in `arena`; or NULL. `queue` is NULL if the
 * cohort has none of its tenant's name. */
const char *fleet_booking_flaw(const struct fleet_scope *scope, const struct policy *policy,
                               const struct fleet_queue *queue,
                               const struct policy_booking *booking, struct arena *arena);

/* A booking that is not over, and how it stands with the queues. */
struct fleet_booking {
    const struct policy_tenant *tenant;
    const struct policy_booking *booking;
    const char *flaw; /* or NULL */
};
typedef LIST(struct fleet_booking) fleet_bookings;

/* Those of a scope's policy, soonest first, in `arena`. */
fleet_bookings fleet_list_bookings(const struct fleet_scope *scope, const struct policy *policy,
                                   instant_ms now, struct arena *arena);
