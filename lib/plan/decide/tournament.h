/* The order in which waiting borrowers are served, which is that of Kueue's fair sharing: each
 * tenant puts one forward, and each cohort the one of its child with the lowest share. */
#pragma once

#include "plan/rules/shares.h"

struct tournament;

struct tournament *tournament_new(const struct cohort *cohort);

/* Puts a tenant's job forward, or with NULL none. Its shares count that job as running, unless it
 * is `pressing`: a large one would never win otherwise. */
void tournament_enter(struct tournament *tournament, const struct tenant *tenant,
                      const struct job *job, bool pressing);

/* Call it when a tenant's usage has changed. */
void tournament_touch(struct tournament *tournament, const struct tenant *tenant);

const struct job *tournament_winner(struct tournament *tournament); /* or NULL */
