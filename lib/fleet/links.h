/* Inside the fleet: keeps its joins and scopes in step with its objects. */
#pragma once

#include "fleet/fleet.h"

/* Room for "NAMESPACE/NAME" at the greatest lengths that Kubernetes allows. */
struct fleet_key {
    char text[63 + 1 + 253 + 1];
    unsigned length;
};

struct fleet_key fleet_key(const char *ns, const char *name);

/* Points every join at `object` in place of `old`, and marks the scopes that this touches. One of
 * the two may be NULL; if neither is, they have one `uid` or are receipts. `old` is still readable.
 */
void fleet_relink(struct fleet *fleet, struct fleet_object *old, struct fleet_object *object);

/* The two halves of fleet_divide(). */
void fleet_recount(struct fleet *fleet);
void fleet_divide_scopes(struct fleet *fleet);

/* Moves work into the scope of its queue, and marks both scopes. */
void fleet_assign(struct fleet *fleet, struct fleet_work *work);
void fleet_unassign(struct fleet_work *work);

void fleet_touch(const struct fleet_work *work); /* marks its scope */
void fleet_touch_all(struct fleet *fleet);
