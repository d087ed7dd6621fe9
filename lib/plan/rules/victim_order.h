/* The order in which recallable work goes.
 *
 * Any tenant can name any priority, so priority orders the jobs of one tenant and never those of
 * two. Each tenant offers its next victim, and the choice is among the offers. */
#pragma once

#include "plan/rules/eviction_rules.h"

typedef LIST(struct victim *) victim_order;

/* Sorts them, the one most worth sparing first. Each has its `cost`, which is raised to that of the
 * work that its tenant would rather lose, so that clearing nodes follows priority too. */
void victim_order_sort(const struct cohort *cohort, victim_order *victims);

/* The first `fr` of the policy's `resources` that it uses, or SIZE_MAX. */
static inline size_t victim_first_device(const struct cohort *cohort, const struct job *job)
{
    size_t first = SIZE_MAX;

    LIST_EACH(amount, &job->usage)
        if (decides_ownership(cohort, amount->fr))
            first = LESSER(first, amount->fr);
    return first;
}
