#include "plan/rules/savers.h"

#include "plan/rules/recipe_records.h"

/* A run whose recipe has turned this often has no more periods. */
#define MOST_PERIODS 10

static const struct fleet_recipe *find(const struct cohort *cohort, const char *ns,
                                       const char *name)
{
    const fleet_recipes *savers = &cohort->scope->state->savers;

    return savers->count ? bsearch(&(struct fleet_recipe){.ns = ns, .name = name}, savers->items,
                                   savers->count, sizeof(*savers->items), fleet_recipe_compare)
                         : NULL;
}

bool savers_include(const struct cohort *cohort, const struct job *job,
                    const struct receipt_run *run)
{
    if (!policy_discounts(job->class) || !cohort->policy || !run->class_name || !job->workload ||
        !job->workload->recipe || run->ownership != OWNERSHIP_BORROWED || run->promoted_at ||
        (run->saver_periods.count >= MOST_PERIODS && !run_is_discounted(run)))
        return false;

    const struct fleet_recipe *known = find(cohort, job_namespace(job), job->workload->recipe);
    return known && !known->failure && known->saves_within <= job->class_notice &&
           recipe_is_current(cohort, known);
}

/* While no terms have the discount, nothing is recorded. */
static bool is_of_use(const struct cohort *cohort, const struct reclaim_receipt *recall)
{
    LIST_EACH(class, &cohort->policy->classes)
        if (policy_discounts(*class))
            return true;
    return policy_discounts(recall->subject.terms);
}

static struct fleet_recipe news_of(const struct cohort *cohort, const struct job *job,
                                   const struct reclaim_receipt *recall)
{
    static const struct fleet_recipe none;

    if (!cohort->policy || !is_of_use(cohort, recall))
        return none;

    struct fleet_recipe result = recipe_result(
        job, recall, recall->resume.outcome == OUTCOME_RESUMED ? recall->resume.time : TIME_UNSET);
    const struct fleet_recipe *known = result.time ? find(cohort, result.ns, result.name) : NULL;

    /* Less notice than it is known to need shows nothing. */
    if (!recipe_is_news(cohort, &result, known, recall) ||
        (known && recall->checkpoint.verdict != SAVED_VALID &&
         recall->notice_ms < known->saves_within))
        return none;
    if (!result.failure)
        result.saves_within = LESSER(GREATER(recall->checkpoint.reported_at - recall->notice_at, 0),
                                     recall->notice_ms);
    return result;
}

bool savers_lack(const struct cohort *cohort, const struct job *job,
                 const struct reclaim_receipt *recall)
{
    return news_of(cohort, job, recall).time;
}

void savers_plan(const struct cohort *cohort)
{
    /* With the rest of each entry, that is under half of what a ConfigMap holds. */
    static const struct recipe_record record = {.action = PLAN_SAVERS,
                                                .most = 1500,
                                                .most_in_namespace = 250,
                                                .most_name_bytes = (size_t)128 * 1024,
                                                .success = "SaverKnown",
                                                .failure = "SaverFailed",
                                                .news = news_of};

    if (cohort->policy)
        recipe_record_plan(cohort, &record, &cohort->scope->state->savers);
}
