/* Inside the fleet: open receipts that are not where they can stay. See `keeps_receipts`. */
#pragma once

#include "fleet/fleet.h"

bool fleet_is_open_receipt(const struct fleet_object *object);

/* Whether an object that has left the API server stays in the fleet, as `missing`. */
bool fleet_miss(struct fleet *fleet, struct fleet_object *object);

/* Keeps `displaced` and `unswept` in step. The arguments are fleet_relink()'s. */
void fleet_note_displaced(struct fleet *fleet, struct fleet_object *old,
                          struct fleet_object *object);

void fleet_note_unswept(struct fleet *fleet, const char *ns);
