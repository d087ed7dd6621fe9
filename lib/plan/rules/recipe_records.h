/* What recalls show of their recipes, and how that gets into the cohort's state. recipes.h and
 * savers.h each keep one such record. */
#pragma once

#include "plan/snapshot/job.h"

/* Whether the job was given notice and evicted, or may yet be. */
bool recall_shows_recipe(const struct reclaim_receipt *recall);

/* Whether its checkpoint's verdict is final. */
bool recall_is_final(const struct reclaim_receipt *recall);

/* With no `time` while it has shown nothing. A success counts from `succeeded_at`, if that is set.
 */
struct fleet_recipe recipe_result(const struct job *job, const struct reclaim_receipt *recall,
                                  instant_ms succeeded_at);

bool recipe_is_current(const struct cohort *cohort, const struct fleet_recipe *recipe);

/* Whether a record lacks this result of `recall`. `known` is what it has instead, or NULL. */
bool recipe_is_news(const struct cohort *cohort, const struct fleet_recipe *result,
                    const struct fleet_recipe *known, const struct reclaim_receipt *recall);

struct recipe_record {
    enum plan_action action;
    size_t most, most_in_namespace, most_name_bytes; /* beyond these, the oldest are dropped */
    const char *success, *failure;                   /* the events */

    /* The result that the record lacks, or one with no `time`. */
    struct fleet_recipe (*news)(const struct cohort *cohort, const struct job *job,
                                const struct reclaim_receipt *recall);
};

/* Plans the write that adds any news to what is `stored`. It is in fleet_recipe_compare()'s order.
 */
void recipe_record_plan(const struct cohort *cohort, const struct recipe_record *record,
                        const fleet_recipes *stored);
