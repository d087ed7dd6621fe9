#include "stage.h"

#define TERMS(untested)       \
    "mode: enforce\n" CLASSES \
    "\n- {name: proven, yield: {notice: 10s, checkpoint: required, untested: " untested "}}"
#define TRAIN(...) SUBMIT(borrower, 1, .saves_every = 20 * S, .save_time = S, __VA_ARGS__)

static int owner, borrower;

/* The referee takes a drill for needless harm, since no claim needs it. */
static void lend(const char *terms)
{
    owner = tenant(8, HASTY);
    borrower = tenant(0, "classes: [proven]");
    world_set_policy(world, terms);
    referee.fragments = true;
}

STAGE_TEST(an_untested_recipe_is_drilled_once_and_then_borrows_freely)
{
    lend(TERMS("drill"));
    struct world_job *first = TRAIN(.conduct = WORLD_SAVES),
                     *second = TRAIN(.conduct = WORLD_SAVES);
    struct world_job *unrelated = TRAIN(.conduct = WORLD_SAVES, .recipe = "other");

    assert_held(second, "DrillUnderWay");
    ck_assert(unrelated->run_start);
    world_run(world, 30 * S);
    ck_assert_int_eq(world_recall_of(first)->cause, CAUSE_DRILL);
    ck_assert_int_eq(phase_of(first), PHASE_RESUMED);
    assert_held(second, "DrillUnderWay");

    world_crash(world, 0);
    world_run(world, HOUR_MS);
    assert_at(second->first_start, world_recall_of(first)->resume.proven_at);
    ck_assert_int_eq(first->evictions, 1);
    ck_assert_int_eq(second->evictions, 0);
    ck_assert(!world_recall_of(first)->open);
}

STAGE_TEST(a_recipe_that_fails_its_drill_is_refused_with_the_reason_for_a_day)
{
    lend(TERMS("drill"));
    struct world_job *first = TRAIN(.conduct = WORLD_CORRUPTS),
                     *second = TRAIN(.conduct = WORLD_CORRUPTS);
    world_run(world, 23 * HOUR_MS);

    assert_held(first, "RecipeFailed");
    assert_held(second, "RecipeFailed");
    assert_contains(second->hold.message, "its checkpoint was invalid");
    ck_assert_int_eq(first->evictions + second->evictions, 1);
    world_run(world, 2 * HOUR_MS);
    ck_assert_int_eq(first->evictions + second->evictions, 2);
}

STAGE_TEST(a_recipe_that_saves_only_in_its_grace_passes_its_drill)
{
    owner = tenant(8, PATIENT);
    borrower = tenant(0, "classes: [proven]");
    world_set_policy(world, TERMS("drill"));
    referee.fragments = true;
    struct world_job *first = TRAIN(.conduct = WORLD_SAVES, .saves_in_grace = true, .grace = 3 * S),
                     *second = TRAIN(.conduct = WORLD_SAVES);
    world_run(world, 5 * MINUTE_MS);

    assert_at(second->first_start, world_recall_of(first)->resume.proven_at);
    ck_assert_int_eq(first->evictions + second->evictions, 1);
}

STAGE_TEST(a_job_that_never_saves_is_drilled_after_five_minutes)
{
    lend(TERMS("drill"));
    struct world_job *job = SUBMIT(borrower, 1, .conduct = WORLD_SAVES, .save_time = HOUR_MS);
    world_run(world, 10 * MINUTE_MS);

    assert_at(job->told_at, job->first_start + 5 * MINUTE_MS);
    assert_contains(job->hold.message, "no checkpoint within its notice");
}

STAGE_TEST(an_owners_recall_tests_a_recipe_for_a_class_that_denies_untested_work)
{
    lend(TERMS("deny"));
    struct world_job *denied = TRAIN(.conduct = WORLD_SAVES);
    assert_held(denied, "Untested");

    world_set_policy(world, TERMS("allow"));
    world_run(world, S);
    world_set_policy(world, TERMS("deny"));
    SUBMIT(owner, 8, .lasts = 5 * S);
    world_run(world, MINUTE_MS);
    ck_assert_int_eq(denied->evictions, 1);
    ck_assert(TRAIN(.conduct = WORLD_SAVES)->run_start);
}

STAGE_TEST_EACH(failure_or_age_revokes_a_tested_recipe, 2)
{
    lend(TERMS("drill"));
    struct world_job *job = TRAIN(.conduct = WORLD_SAVES, .lasts = MINUTE_MS);
    world_run(world, 5 * MINUTE_MS);
    ck_assert(job->finished);

    if (round) {
        world_run(world, 30 * 24 * HOUR_MS);
        ck_assert_str_eq(TRAIN(.conduct = WORLD_SAVES)->start.quota.reason, "Drill");
        return;
    }
    ck_assert_ptr_null(TRAIN(.conduct = WORLD_CORRUPTS)->start.quota.reason);
    SUBMIT(owner, 8, .after = 30 * S, .lasts = S);
    world_run(world, MINUTE_MS);
    assert_held(TRAIN(.conduct = WORLD_SAVES), "RecipeFailed");
}

/* As `pilot` does it: the request is there before the job is. */
static struct world_job *drill(int queue, enum world_conduct conduct)
{
    struct world_job *job = world_submit(world, (struct world_spec){.queue = queue,
                                                                    .pods = 1,
                                                                    .gpus = 1,
                                                                    .after = S,
                                                                    .saves_every = 20 * S,
                                                                    .save_time = S,
                                                                    .conduct = conduct});

    world->drill = (struct fleet_drill){"id", "work", job->name, NULL};
    world_touch(world, &world->state_stamp);
    world_run(world, 10 * MINUTE_MS);
    return job;
}

STAGE_TEST(a_drill_that_the_operator_asks_for_opens_a_class_that_denies_untested_work)
{
    lend(TERMS("deny"));
    struct world_job *denied = TRAIN(.conduct = WORLD_SAVES);
    assert_held(denied, "Untested");

    struct world_job *drilled = drill(borrower, WORLD_SAVES);
    ck_assert_int_eq(drilled->evictions, 1);
    ck_assert_int_eq(world_recall_of(drilled)->cause, CAUSE_DRILL);
    assert_at(denied->first_start, world_recall_of(drilled)->resume.proven_at);
    ck_assert_int_eq(denied->evictions, 0);
}

STAGE_TEST(a_request_retests_a_recipe_whatever_its_record_and_is_good_for_one_drill)
{
    lend(TERMS("deny"));
    struct world_job *broken = drill(borrower, WORLD_CORRUPTS);
    assert_held(broken, "RecipeFailed");
    ck_assert_int_eq(broken->evictions, 1);
    world_delete(world, broken);

    ck_assert_int_eq(drill(borrower, WORLD_SAVES)->evictions, 1);
    ck_assert(TRAIN(.conduct = WORLD_SAVES)->run_start);

    ck_assert_int_eq(drill(borrower, WORLD_CORRUPTS)->evictions, 1);
    assert_held(TRAIN(.conduct = WORLD_SAVES), "RecipeFailed");
}

STAGE_TEST_EACH(a_request_is_for_one_job_alone, 3)
{
    lend(TERMS("deny"));
    struct world_job *job = TRAIN(.conduct = WORLD_SAVES);

    world->drill =
        (struct fleet_drill){"id", round == 0 ? "other" : "work", round == 1 ? "other" : job->name,
                             round == 2 ? "other" : job->name};
    world_touch(world, &world->state_stamp);
    world_run(world, MINUTE_MS);
    assert_held(job, "Untested");

    world->drill = (struct fleet_drill){"id", "work", job->name, job->name};
    world_touch(world, &world->state_stamp);
    world_run(world, S);
    ck_assert(job->run_start);
}

STAGE_TEST(a_drill_recalls_nobody_even_if_it_fits_its_tenants_quota)
{
    int lender = tenant(8, "classes: [proven]");
    borrower = tenant(0, BORROWER);
    world_set_policy(world, TERMS("deny"));
    referee.fragments = true;
    struct world_job *loan = SUBMIT(borrower, 8), *drilled = drill(lender, WORLD_SAVES);

    ck_assert_ptr_null(world_recall_of(loan));
    ck_assert(!drilled->run_start);
    world_delete(world, loan);
    world_run(world, 10 * MINUTE_MS);
    ck_assert_int_eq(world_recall_of(drilled)->cause, CAUSE_DRILL);
    ck_assert(world_recall_of(drilled)->resume.proven_at);
}
