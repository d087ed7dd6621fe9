/* Looks for a cheaper set of victims than the one that their order gave.
 *
 * That order takes one job at a time, so it may take 8 GPUs at $1 where 1 GPU at $3 would do. Here
 * the loans that are about to be warned, and a few of those that were spared, are tried in every
 * combination. A set is better if it is lent for less an hour, and its lost work is worth no more.
 */
#pragma once

#include "plan/rules/eviction_rules.h"

/* The choice of victims, as the search sees it. */
struct cheapest_choice {
    void *context;
    bool (*is_marked)(void *context, const struct victim *victim);
    void (*mark)(void *context, const struct victim *victim);
    bool (*spare)(void *context, const struct victim *victim);  /* if every claim allows it */
    void (*unmark)(void *context, const struct victim *victim); /* asks only the bound */
    size_t effort; /* of one call to `spare`, in jobs and nodes visited */
};

/* `ranked` is all that can be recalled, most worth sparing first. True if it changed the marks. */
bool cheapest_search(const struct cohort *cohort, const victim_list *ranked,
                     const struct cheapest_choice *choice);
