/* Arithmetic on lists of resources. */
#pragma once

#include "fleet/objects.h"

/* Adds to a resource's quantity, up to QUANTITY_MAX. The list borrows the name. */
void fleet_requests_add(struct arena *arena, fleet_requests *list, const char *resource,
                        quantity_milli quantity);

/* Adds what each resource of `list` lacks of its quantity in `least`. */
void fleet_requests_raise(struct arena *arena, fleet_requests *list, const fleet_requests *least);

/* Makes `*list` a copy of `fresh`, names and all, and returns whether it was any different. Its old
 * items stay as they were, for whoever shares them. */
bool fleet_requests_update(struct arena *arena, fleet_requests *list, const fleet_requests *fresh);

uint64_t fleet_requests_hash(uint64_t hash, const fleet_requests *list);
