#include "plan/rules/eviction_rules.h"

#include "plan/rules/recipes.h"

static bool is_drained(const struct cohort *cohort UNUSED, const struct job *job)
{
    return job->terms->requested && job->request->nodes.count;
}

static bool is_requested(const struct cohort *cohort UNUSED, const struct job *job)
{
    return job->terms->requested;
}

static bool has_outgrown(const struct cohort *cohort UNUSED, const struct job *job)
{
    return job->outgrown;
}

/* Every cause for which reclaimd recalls work, the strongest first. One with `takes` picks its own
 * victims, which are never spared. The others get theirs from the bound and the nodes. */
static const struct {
    enum receipt_cause cause;
    bool (*takes)(const struct cohort *cohort, const struct job *job);
} causes[] = {
    {CAUSE_GROWTH, has_outgrown},   {CAUSE_MAINTENANCE, is_drained},
    {CAUSE_OPERATOR, is_requested}, {CAUSE_DRILL, recipes_drill_is_due},
    {CAUSE_OWNER_RETURN, NULL},     {CAUSE_BOOKING, NULL},
    {CAUSE_PRIORITY, NULL},         {CAUSE_EXPOSURE, NULL},
    {CAUSE_FAIR_SHARE, NULL},
};

enum receipt_cause cause_of_its_own(const struct cohort *cohort, const struct job *job)
{
    for (size_t i = 0; i < COUNT_OF(causes); i++)
        if (causes[i].takes && causes[i].takes(cohort, job))
            return causes[i].cause;
    return 0;
}

enum receipt_cause cause_of_claim(const struct job *claim)
{
    return claim->booking ? CAUSE_BOOKING : claim->fit->owned ? CAUSE_OWNER_RETURN : CAUSE_PRIORITY;
}

enum receipt_cause cause_stronger(enum receipt_cause a, enum receipt_cause b)
{
    for (size_t i = 0; i < COUNT_OF(causes); i++)
        if (causes[i].cause == a || causes[i].cause == b)
            return causes[i].cause;
    return 0;
}
