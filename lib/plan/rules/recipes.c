#include "plan/rules/recipes.h"

#include "fleet/names.h"
#include "plan/rules/recipe_records.h"
#include "plan/rules/savers.h"
#include "receipt/billing.h"

#define ASK_FOR_DRILL "ask the operator to drill it, with kubectl reclaim pilot --drill"

static const struct fleet_recipe *find(const struct cohort *cohort, const char *ns,
                                       const char *name)
{
    LIST_EACH(recipe, &cohort->scope->state->recipes)
        if (text_equal(recipe->name, name) && text_equal(recipe->ns, ns))
            return recipe;
    return NULL;
}

static bool is_a_test(const struct reclaim_receipt *recall)
{
    return recall_shows_recipe(recall) && policy_requires_checkpoint(recall->subject.terms);
}

static struct fleet_recipe result_of(const struct job *job, const struct reclaim_receipt *recall)
{
    return is_a_test(recall) ? recipe_result(job, recall, recall->resume.proven_at)
                             : (struct fleet_recipe){0};
}

static struct fleet_recipe news_of(const struct cohort *cohort, const struct job *job,
                                   const struct reclaim_receipt *recall)
{
    struct fleet_recipe result = result_of(job, recall);

    return cohort->policy && result.time &&
                   recipe_is_news(cohort, &result, find(cohort, result.ns, result.name), recall)
               ? result
               : (struct fleet_recipe){0};
}

bool recipes_lack(const struct cohort *cohort, const struct job *job,
                  const struct reclaim_receipt *recall)
{
    return news_of(cohort, job, recall).time;
}

/* Its test is under way: it was recalled, and has neither failed nor proven that it resumed. */
static bool is_being_tested(const struct cohort *cohort, const struct job *job)
{
    LIST_EACH(each, &job->work->recalls) {
        const struct reclaim_receipt *recall = &(*each)->record;

        if (is_a_test(recall) && recall->phase >= PHASE_EVICTED &&
            (!recall_is_final(recall) || recipes_lack(cohort, job, recall) ||
             (recall->phase < PHASE_SETTLED && recall->checkpoint.verdict == SAVED_VALID &&
              !result_of(job, recall).time)))
            return true;
    }
    return false;
}

static bool another_is_on_trial(const struct cohort *cohort, const struct job *job)
{
    LIST_EACH(each, &cohort->need_attention) {
        const struct job *other = *each;

        if (other != job && other->workload &&
            text_equal(other->workload->recipe, job->workload->recipe) &&
            text_equal(job_namespace(other), job_namespace(job)) &&
            ((job_has_passed_gate(other) && other->decision->on_trial) || other->awaits_drill ||
             (other->state != JOB_OUT && is_being_tested(cohort, other))))
            return true;
    }
    return false;
}

static bool has_unrecorded_result(const struct cohort *cohort, const struct job *job)
{
    LIST_EACH(recall, &job->work->recalls)
        if (recipes_lack(cohort, job, &(*recall)->record))
            return true;
    return false;
}

/* A recall's receipt is forgotten once it is closed, and by then its run has ended. */
static bool was_recalled(const struct job *job)
{
    LIST_EACH(recall, &job->work->recalls)
        if ((*recall)->record.evicted_at)
            return true;
    if (job->start)
        LIST_EACH(run, &job->start->runs)
            if (run->end == END_RECALLED)
                return true;
    return false;
}

struct why recipes_check(const struct cohort *cohort, const struct job *job)
{
    /* A request is good for one recall, and for the run after it that shows whether it resumed. */
    if (job->drill_requested && !was_recalled(job))
        return why_of(REASON_DRILL);
    if (!policy_requires_checkpoint(job->class) || !job->workload->recipe ||
        job->class->yield.untested == POLICY_UNTESTED_ALLOW ||
        (job->drill_requested && is_being_tested(cohort, job) &&
         !has_unrecorded_result(cohort, job)))
        return (struct why){0};

    const char *name = job->workload->recipe;
    const struct fleet_recipe *recipe = find(cohort, job_namespace(job), name);
    bool drills = job->class->yield.untested == POLICY_UNTESTED_DRILL;

    if (recipe && recipe->failure && recipe_is_current(cohort, recipe))
        return why_worded(REASON_RECIPE_FAILED,
                          SAY(cohort, "recipe %s failed a recall at %s: %s", name,
                              time_format(recipe->time).text, recipe->failure),
                          drills ? "mend the job and give it a new " FLEET_RECIPE
                                   ", or wait a day for another drill"
                                 : "mend the job, and " ASK_FOR_DRILL);
    if (recipe && recipe_is_current(cohort, recipe))
        return (struct why){0};
    if (is_being_tested(cohort, job) && !has_unrecorded_result(cohort, job))
        return (struct why){0};
    if (drills && text_equal(job->workload->job.kind, "Pod"))
        return why_worded(
            REASON_UNTESTED,
            SAY(cohort, "recipe %s is untested, and plain Pods would not survive a drill", name),
            "run the recipe once as a Job");
    if (!drills)
        return why_worded(
            REASON_UNTESTED,
            SAY(cohort,
                "class %s lends only to recipes that have resumed from a recall, and %s has not",
                job->class->name, name),
            ASK_FOR_DRILL);
    if (cohort->enforcing &&
        (has_unrecorded_result(cohort, job) || another_is_on_trial(cohort, job)))
        return why_worded(
            REASON_DRILL_UNDER_WAY,
            SAY(cohort, "recipe %s is untested, and one job of it is being drilled", name), NULL);
    return why_of(REASON_DRILL);
}

bool recipes_drill_is_due(const struct cohort *cohort, const struct job *job)
{
    if (!cohort->enforcing || !job->awaits_drill || !job->started_at)
        return false;
    if (job->recall)
        return job->recall->record.cause == CAUSE_DRILL;

    const struct fleet_recipe *recipe = find(cohort, job_namespace(job), job->workload->recipe);
    if (recipe && recipe_is_current(cohort, recipe) && !job->drill_requested)
        return false;
    return REACHED(cohort, job->started_at + job->terms->min_runtime) &&
           (job->has_saved || REACHED(cohort, job->started_at + BILLING_DRILL_WARM_UP_MS));
}

void recipes_plan(const struct cohort *cohort)
{
    /* That is within the limit on annotations. A recipe that is dropped is untested. */
    static const struct recipe_record record = {.action = PLAN_RECIPES,
                                                .most = 300,
                                                .most_in_namespace = 50,
                                                .most_name_bytes = SIZE_MAX,
                                                .success = "RecipeTested",
                                                .failure = "RecipeFailed",
                                                .news = news_of};

    if (cohort->policy)
        recipe_record_plan(cohort, &record, &cohort->scope->state->recipes);
    savers_plan(cohort);
}
