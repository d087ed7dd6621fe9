#include "plan/rules/recipe_records.h"

#include "receipt/billing.h"

#define SUCCESS_LASTS_MS (30 * 24 * HOUR_MS)
#define FAILURE_LASTS_MS (24 * HOUR_MS)

bool recall_shows_recipe(const struct reclaim_receipt *recall)
{
    return recall->recipe && recall->notice_at && recall->cause != CAUSE_EXTERNAL &&
           recall->phase != PHASE_WITHDRAWN;
}

/* A job may still save in its grace. A pod that is stuck has had that. */
bool recall_is_final(const struct reclaim_receipt *recall)
{
    return recall->phase > PHASE_EVICTED ||
           (recall->phase == PHASE_EVICTED && recall->stuck_pods.count);
}

/* A job that was given notice before it had started, or on a node that was lost, had no chance to
 * save. */
struct fleet_recipe recipe_result(const struct job *job, const struct reclaim_receipt *recall,
                                  instant_ms succeeded_at)
{
    struct fleet_recipe result = {.ns = job_namespace(job), .name = recall->recipe};
    const struct receipt_run *run = job_run(job, recall->attempt);

    if (!recall_shows_recipe(recall) || !recall_is_final(recall))
        return result;
    if (recall->checkpoint.verdict != SAVED_VALID) {
        bool had_a_chance = billing_was_cut_off(run) && !recall->stuck_pods.count &&
                            (recall->cause == CAUSE_DRILL || recall->last_saved_at ||
                             run->started_at + BILLING_DRILL_WARM_UP_MS <= recall->notice_at);

        result.time = had_a_chance ? recall->evicted_at : TIME_UNSET;
        result.failure = recall->checkpoint.verdict == SAVED_INVALID
                             ? "its checkpoint was invalid"
                             : "it saved no checkpoint within its notice";
    } else if (recall->snapshot.outcome == SNAPSHOT_NOT_RESTORED && recall->resume.time) {
        result.time =
            recall->resume.time + 1; /* after any success that the restore was taken for */
        result.failure = "its snapshot was not restored";
    } else if (recall->resume.outcome == OUTCOME_RESTARTED) {
        /* Evidence may come hours into the run, and settles the recall. */
        result.time = recall->resume.evidence ? recall->closed_at : recall->resume.time;
        result.failure = "it saved a checkpoint, and then started again from the beginning";
    } else if (recall->resume.outcome == OUTCOME_RESUMED &&
               recall->resume.step < recall->checkpoint.step) {
        result.time = recall->resume.time;
        result.failure = "it saved a checkpoint, and then resumed from an earlier one";
    } else {
        result.time = succeeded_at;
    }
    return result;
}

bool recipe_is_current(const struct cohort *cohort, const struct fleet_recipe *recipe)
{
    return !REACHED(cohort, recipe->time + (recipe->failure ? FAILURE_LASTS_MS : SUCCESS_LASTS_MS));
}

bool recipe_is_news(const struct cohort *cohort, const struct fleet_recipe *result,
                    const struct fleet_recipe *known, const struct reclaim_receipt *recall)
{
    if (!result->time || !recipe_is_current(cohort, result))
        return false;

    /* One that is older than the whole record may have been dropped from it. */
    return known ? known->time < result->time
                 : recall->open && !REACHED(cohort, result->time + HOUR_MS);
}

static int compare_newest_first(const void *first, const void *second)
{
    const struct fleet_recipe *a = first, *b = second;

    ORDER_BY(b->time, a->time);
    return fleet_recipe_compare(a, b);
}

static int compare_within_recipes(const void *a, const void *b)
{
    return fleet_recipe_compare(a, b) ?: compare_newest_first(a, b);
}

static int compare_within_namespaces(const void *first, const void *second)
{
    const struct fleet_recipe *a = first, *b = second;

    return strcmp(a->ns, b->ns) ?: compare_newest_first(a, b);
}

static void keep_newest(const struct recipe_record *record, fleet_recipes *all)
{
    size_t kept = 0, bytes = 0;

    LIST_SORT(all, compare_within_recipes);
    LIST_EACH(recipe, all)
        if (!kept || fleet_recipe_compare(recipe, &all->items[kept - 1]))
            all->items[kept++] = *recipe;
    all->count = kept;

    kept = 0;
    LIST_SORT(all, compare_within_namespaces);
    LIST_EACH(recipe, all)
        if (kept < record->most_in_namespace ||
            !text_equal(recipe->ns, all->items[kept - record->most_in_namespace].ns))
            all->items[kept++] = *recipe;
    all->count = kept;

    kept = 0;
    LIST_SORT(all, compare_newest_first);
    LIST_EACH(recipe, all) {
        bytes += strlen(recipe->ns) + strlen(recipe->name);
        kept += kept < record->most && bytes <= record->most_name_bytes;
    }
    all->count = kept;
}

void recipe_record_plan(const struct cohort *cohort, const struct recipe_record *record,
                        const fleet_recipes *stored)
{
    fleet_recipes all = {0};
    plan_events events = {0};

    LIST_EACH(job, &cohort->need_attention)
        LIST_EACH(recall, &(*job)->work->recalls) {
            struct fleet_recipe result = record->news(cohort, *job, &(*recall)->record);

            if (!result.time)
                continue;
            ARENA_ADD(cohort->arena, &all, result);
            ARENA_ADD(cohort->arena, &events,
                      {result.failure ? record->failure : record->success,
                       SAY(cohort, "%s/%s", result.ns, result.name), PLAN_LOG_ONLY});
        }
    if (!all.count)
        return;
    LIST_EACH(recipe, stored)
        if (recipe_is_current(cohort, recipe))
            ARENA_ADD(cohort->arena, &all, *recipe);
    keep_newest(record, &all);
    LIST_SORT(&all, fleet_recipe_compare);

    struct plan_write *write =
        plan_write_to(cohort->plan, record->action, PLAN_FOR_GATE, &cohort->scope->state->object);
    write->recipes = all;
    write->events = events;
}
