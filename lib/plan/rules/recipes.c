#include "plan/rules/recipes.h"

#include "fleet/names.h"
#include "receipt/billing.h"

#define TESTED_FOR_MS (30 * 24 * HOUR_MS)
#define FAILED_FOR_MS (24 * HOUR_MS)

#define ASK_FOR_DRILL "ask the operator to drill it, with kubectl reclaim pilot --drill"

/* These keep the record within the limit on annotations. A recipe that is dropped is untested. */
#define MOST_RECIPES 300
#define MOST_IN_NAMESPACE 50

static bool is_current(const struct cohort *cohort, const struct fleet_recipe *recipe)
{
    return !REACHED(cohort, recipe->time + (recipe->failure ? FAILED_FOR_MS : TESTED_FOR_MS));
}

static bool is_named(const struct fleet_recipe *recipe, const char *ns, const char *name)
{
    return text_equal(recipe->name, name) && text_equal(recipe->ns, ns);
}

static const struct fleet_recipe *find(const struct cohort *cohort, const char *ns,
                                       const char *name)
{
    LIST_EACH(recipe, &cohort->scope->state->recipes)
        if (is_named(recipe, ns, name))
            return recipe;
    return NULL;
}

static bool is_a_test(const struct reclaim_receipt *recall)
{
    return recall->recipe && recall->notice_at && recall->cause != CAUSE_EXTERNAL &&
           policy_requires_checkpoint(recall->subject.terms) && recall->phase != PHASE_WITHDRAWN;
}

/* A job may still save in its grace. A pod that is stuck has had that. */
static bool is_final(const struct reclaim_receipt *recall)
{
    return recall->phase > PHASE_EVICTED ||
           (recall->phase == PHASE_EVICTED && recall->stuck_pods.count);
}

/* With no `time` while it has shown nothing. A job that was given notice before it had started, or
 * on a node that was lost, had no chance to save. */
static struct fleet_recipe result_of(const struct job *job, const struct reclaim_receipt *recall)
{
    struct fleet_recipe result = {job_namespace(job), recall->recipe, TIME_UNSET, NULL};
    const struct receipt_run *run = job_run(job, recall->attempt);

    if (!is_a_test(recall) || !is_final(recall))
        return result;
    if (recall->checkpoint.verdict != SAVED_VALID) {
        bool had_a_chance = billing_was_cut_off(run) && !recall->stuck_pods.count &&
                            (recall->cause == CAUSE_DRILL || recall->last_saved_at ||
                             run->started_at + BILLING_DRILL_WARM_UP_MS <= recall->notice_at);

        result.time = had_a_chance ? recall->evicted_at : TIME_UNSET;
        result.failure = recall->checkpoint.verdict == SAVED_INVALID
                             ? "its checkpoint was invalid"
                             : "it saved no checkpoint within its notice";
    } else if (recall->resume.outcome == OUTCOME_RESTARTED) {
        /* Evidence may come hours into the run, and settles the recall. */
        result.time = recall->resume.evidence ? recall->closed_at : recall->resume.time;
        result.failure = "it saved a checkpoint, and then started again from the beginning";
    } else if (recall->resume.outcome == OUTCOME_RESUMED &&
               recall->resume.step < recall->checkpoint.step) {
        result.time = recall->resume.time;
        result.failure = "it saved a checkpoint, and then resumed from an earlier one";
    } else {
        result.time = recall->resume.proven_at;
    }
    return result;
}

bool recipes_lack(const struct cohort *cohort, const struct job *job,
                  const struct reclaim_receipt *recall)
{
    struct fleet_recipe result = result_of(job, recall);

    if (!cohort->policy || !result.time || !is_current(cohort, &result))
        return false;

    /* One that is older than the whole record may have been dropped from it. */
    const struct fleet_recipe *known = find(cohort, result.ns, result.name);
    return known ? known->time < result.time
                 : recall->open && !REACHED(cohort, result.time + HOUR_MS);
}

/* Its test is under way: it was recalled, and has neither failed nor proven that it resumed. */
static bool is_being_tested(const struct cohort *cohort, const struct job *job)
{
    LIST_EACH(each, &job->work->recalls) {
        const struct reclaim_receipt *recall = &(*each)->record;

        if (is_a_test(recall) && recall->phase >= PHASE_EVICTED &&
            (!is_final(recall) || recipes_lack(cohort, job, recall) ||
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

    if (recipe && recipe->failure && is_current(cohort, recipe))
        return why_worded(REASON_RECIPE_FAILED,
                          SAY(cohort, "recipe %s failed a recall at %s: %s", name,
                              time_format(recipe->time).text, recipe->failure),
                          drills ? "mend the job and give it a new " FLEET_RECIPE
                                   ", or wait a day for another drill"
                                 : "mend the job, and " ASK_FOR_DRILL);
    if (recipe && is_current(cohort, recipe))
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
    if (recipe && is_current(cohort, recipe) && !job->drill_requested)
        return false;
    return REACHED(cohort, job->started_at + job->terms->min_runtime) &&
           (job->has_saved || REACHED(cohort, job->started_at + BILLING_DRILL_WARM_UP_MS));
}

static int compare_newest_first(const void *first, const void *second)
{
    ORDER_BY(((const struct fleet_recipe *)second)->time,
             ((const struct fleet_recipe *)first)->time);
    return 0;
}

static bool has_place(const fleet_recipes *kept, const struct fleet_recipe *recipe)
{
    size_t neighbours = 0;

    LIST_EACH(newer, kept) {
        if (is_named(newer, recipe->ns, recipe->name))
            return false;
        neighbours += text_equal(newer->ns, recipe->ns);
    }
    return kept->count < MOST_RECIPES && neighbours < MOST_IN_NAMESPACE;
}

void recipes_plan(const struct cohort *cohort)
{
    fleet_recipes all = {0}, kept = {0};
    plan_events events = {0};

    LIST_EACH(job, &cohort->need_attention)
        LIST_EACH(recall, &(*job)->work->recalls) {
            if (!recipes_lack(cohort, *job, &(*recall)->record))
                continue;
            const struct fleet_recipe *result =
                ARENA_ADD(cohort->arena, &all, result_of(*job, &(*recall)->record));
            ARENA_ADD(cohort->arena, &events,
                      {result->failure ? "RecipeFailed" : "RecipeTested",
                       SAY(cohort, "%s/%s", result->ns, result->name), PLAN_LOG_ONLY});
        }
    if (!all.count)
        return;
    LIST_EACH(recipe, &cohort->scope->state->recipes)
        if (is_current(cohort, recipe))
            ARENA_ADD(cohort->arena, &all, *recipe);
    LIST_SORT(&all, compare_newest_first);
    LIST_EACH(recipe, &all)
        if (has_place(&kept, recipe))
            ARENA_ADD(cohort->arena, &kept, *recipe);

    struct plan_write *write =
        plan_write_to(cohort->plan, PLAN_RECIPES, PLAN_FOR_GATE, &cohort->scope->state->object);
    write->recipes = kept;
    write->events = events;
}
