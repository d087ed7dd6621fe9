/* A fingerprint of all that the planner does in a world, to show that a change of its code has
 * changed nothing else. */
#pragma once

#include "world.h"

/* Adds each write of the plan, in order and whole, and the time at which it wakes. */
void digest_plan(struct world *world, struct plan *plan);

/* Returns the fingerprint so far, and begins another. */
uint64_t digest_take(void);
