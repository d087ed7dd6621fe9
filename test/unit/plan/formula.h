/* The bound, written out row by row with no thought for speed, over what is really in a world. */
#pragma once

#include "world.h"

/* When a job is to be gone, if it is a victim; else TIME_UNSET. */
typedef instant_ms formula_victim(const struct world_job *job, const void *context);

/* Sets each job's `fits`: whether its tenant's quota, its Cohorts' and the pool cover it, filled in
 * the contract's order. */
void formula_fill(struct world *world);

/* Whether its latest admission, in a class that both promises and yields, is on record as firm. */
bool formula_is_firm(const struct world_job *job);

/* Whether it waits, does not fit, and could take the place of its tenant's less urgent work. With
 * `claims`, only if it may also have a right to quota that its tenant has lent. */
bool formula_displaces(const struct world *world, const struct world_job *job, bool claims);

/* Its nominal quota, and what it may draw on the Cohorts between it and the root. */
int formula_owned(const struct world *world, int queue, int quota);

bool formula_lets_work_displace(const struct world *world, int queue);
duration_ms formula_shortest_horizon(const struct world *world);
bool formula_shares_quota(const struct world_job *a, const struct world_job *b);
bool formula_waits(const struct world_job *job);
bool formula_is_present(const struct world_job *job);
duration_ms formula_return_time(const struct world *world, const struct world_job *job);

/* Whether every row of a flavor, or of WORLD_CPU, holds, if all work leaves `slack` later than it
 * should. */
bool formula_holds(const struct world *world, int flavor, formula_victim *victim,
                   const void *context, duration_ms slack);
