/* Which of several loans is recalled, when any of them would do. */
#include "stage.h"

static int owner, other, borrower;

static void two_owners(void)
{
    owner = tenant(8, HASTY);
    other = tenant(8, PATIENT);
    borrower = tenant(0, BORROWER);
    enforce();
    world->on_write = NULL;
    world->after_step = NULL;
}

static struct world_job *submit_saver(duration_ms saves_every)
{
    return SUBMIT(borrower, 1, .gpus = 8, .conduct = WORLD_SAVES, .saves_every = saves_every,
                  .save_time = HOUR_MS);
}

static void assert_recalls(const struct world_job *victim, const struct world_job *spared)
{
    SUBMIT(owner, 8);
    ck_assert_int_eq(phase_of(victim), PHASE_WARNED);
    ck_assert_int_eq(phase_of(spared), 0);
}

STAGE_TEST(a_young_run_that_has_not_saved_yet_outlasts_an_old_one_that_has_just_saved)
{
    two_owners();
    struct world_job *old = submit_saver(MINUTE_MS);
    world_run(world, 30 * MINUTE_MS);
    struct world_job *young = submit_saver(30 * MINUTE_MS);

    world_run(world, 20 * MINUTE_MS);
    assert_recalls(old, young);
}

/* In youth and after it. The saver is the newer, so it would go first if they were alike. */
STAGE_TEST_EACH(of_two_runs_of_one_age_the_silent_one_goes, 2)
{
    two_owners();
    struct world_job *silent = submit_saver(0), *saver = submit_saver(MINUTE_MS);

    world_run(world, (round ? 62 : 22) * MINUTE_MS);
    assert_recalls(silent, saver);
}

STAGE_TEST(a_young_run_that_declares_no_checkpoint_is_not_waited_for)
{
    two_owners();
    struct world_job *old = submit_saver(MINUTE_MS);
    world_run(world, 30 * MINUTE_MS);
    struct world_job *young = SUBMIT(borrower, 1, .gpus = 8);

    world_run(world, 20 * MINUTE_MS);
    assert_recalls(young, old);
}

STAGE_TEST(a_run_that_never_saves_loses_its_place_when_its_youth_is_over)
{
    two_owners();
    struct world_job *old = submit_saver(MINUTE_MS);
    world_run(world, 30 * MINUTE_MS);
    struct world_job *silent = submit_saver(0);

    world_run(world, 46 * MINUTE_MS);
    assert_recalls(silent, old);
}

STAGE_TEST(a_silent_loan_goes_before_one_that_has_only_just_saved)
{
    two_owners();
    struct world_job *silent = SUBMIT(borrower, 8);
    struct world_job *saver =
        SUBMIT(borrower, 1, .gpus = 8, .conduct = WORLD_SAVES, .saves_every = 10 * S);

    SUBMIT(owner, 8, .after = saver->first_start + 10 * S - world->now);
    world_run(world, 15 * S);
    ck_assert_int_eq(phase_of(saver), 0);
    ck_assert_int_eq(phase_of(silent), PHASE_WARNED);
}

/* Otherwise work that has once saved is always spared, and recalls fall again and again on the jobs
 * that lose most by them. */
STAGE_TEST_EACH(a_checkpoint_counts_as_work_to_lose_unless_the_job_only_resumed_from_it, 2)
{
    two_owners();
    SUBMIT(other, 8);
    struct world_job *silent = SUBMIT(borrower, 1, .gpus = 4);
    struct world_job *resumed = SUBMIT(borrower, 1, .gpus = 4, .conduct = WORLD_DRIVEN);
    struct world_pod *pod = resumed->pods.items[0];

    pod->agent.resumed_step = 7;
    pod->agent.step = 7 + round;
    pod->agent.reported_at = pod->agent.saved_at = world->now;
    world_touch(world, &pod->agent.stamp);
    world_run(world, 5 * S);
    SUBMIT(owner, 4);
    ck_assert_int_eq(phase_of(round ? silent : resumed), PHASE_WARNED);
    ck_assert_int_eq(phase_of(round ? resumed : silent), 0);
}

/* The claim lacks two GPUs, and the silent loan would lose its work on eight. */
STAGE_TEST(a_loan_much_larger_than_the_shortfall_outlasts_a_small_one_that_saves)
{
    two_owners();
    SUBMIT(other, 4);
    struct world_job *large = SUBMIT(borrower, 8);
    struct world_job *saver = SUBMIT(borrower, 1, .gpus = 2, .conduct = WORLD_SAVES,
                                     .saves_every = 10 * S, .save_time = HOUR_MS);

    world_run(world, 15 * S);
    SUBMIT(owner, 4);
    ck_assert_int_eq(phase_of(large), 0);
    ck_assert_int_eq(phase_of(saver), PHASE_WARNED);
}

STAGE_TEST_EACH(of_silent_loans_the_smaller_go_first_unless_they_are_much_older, 2)
{
    two_owners();
    SUBMIT(other, 8);
    struct world_job *small[4];

    for (size_t i = 0; i < COUNT_OF(small); i++)
        small[i] = SUBMIT(borrower, 1);
    world_run(world, round ? 10 * MINUTE_MS : S);
    struct world_job *large = SUBMIT(borrower, 4);

    SUBMIT(owner, 4);
    ck_assert_int_eq(phase_of(large), round ? PHASE_WARNED : 0);
    for (size_t i = 0; i < COUNT_OF(small); i++)
        ck_assert_int_eq(phase_of(small[i]), round ? 0 : PHASE_WARNED);
}

/* Quota is free in these two, and the owner lacks only a whole node. `first` runs on the first of
 * two nodes, and `second` on the other after `gap`. */
static void assert_clears_second_node(struct world_spec first, duration_ms gap,
                                      struct world_spec second)
{
    owner = tenant(16, HASTY);
    first.queue = second.queue = tenant(0, BORROWER);
    world_add_nodes(world, 2, 8, 0, 0);
    enforce();
    referee.fragments = true;

    struct world_job *spared = stage_submit(first);
    struct world_job *filler = SUBMIT(owner, 1, .gpus = 8 - first.gpus);
    world_run(world, gap);
    struct world_job *victim = stage_submit(second);
    world_delete(world, filler);
    world_run(world, 5 * S);

    SUBMIT(owner, 1, .gpus = 8);
    ck_assert_int_eq(phase_of(victim), PHASE_WARNED);
    ck_assert_int_eq(phase_of(spared), 0);
}

STAGE_TEST(a_node_is_cleared_of_the_younger_loan_just_as_quota_is)
{
    assert_clears_second_node((struct world_spec){.gpus = 2}, HOUR_MS,
                              (struct world_spec){.gpus = 2});
}

STAGE_TEST(a_node_is_cleared_of_the_cheaper_class_just_as_quota_is)
{
    assert_clears_second_node((struct world_spec){.gpus = 1, .class_name = "dear"}, S,
                              (struct world_spec){.gpus = 2, .class_name = "fast"});
}

STAGE_TEST(one_dear_gpu_goes_rather_than_four_cheap_ones_that_cost_more)
{
    assert_clears_second_node((struct world_spec){.gpus = 4, .class_name = "fast"}, S,
                              (struct world_spec){.gpus = 1, .class_name = "dear"});
}

/* Though it is the older, and with or without the dearer class. */
STAGE_TEST_EACH(of_one_tenants_loans_that_of_lower_priority_goes, 2)
{
    two_owners();
    struct world_job *low = SUBMIT(borrower, 8, .class_name = round ? "dear" : "fast");
    struct world_job *high = SUBMIT(borrower, 8, .priority = 10);

    assert_recalls(low, high);
}

STAGE_TEST(priority_never_counts_between_tenants)
{
    two_owners();
    struct world_job *low = SUBMIT(borrower, 8), *high;

    high = SUBMIT(other, 8, .class_name = "fast", .priority = 10);
    world->queues[other].quotas[0].nominal = 0;
    world->queues[0].quotas[0].nominal = 8;
    world_touch(world, &world->queues[other].stamp);
    world_touch(world, &world->queues[0].stamp);
    assert_recalls(high, low);
}

/* One job on each node leaves the owner none, and its quota needs only half of one. */
STAGE_TEST_EACH(a_node_is_cleared_of_a_tenants_least_urgent_work, 2)
{
    world_add_nodes(world, 2, 8, 0, 0);
    two_owners();
    struct world_job *first = SUBMIT(borrower, 1, .gpus = 5, .priority = round);
    struct world_job *second = SUBMIT(borrower, 1, .gpus = 4 + 2 * round, .priority = !round);

    SUBMIT(owner, 1, .gpus = 5);
    ck_assert_int_eq(phase_of(round ? second : first), PHASE_WARNED);
    ck_assert_int_eq(phase_of(round ? first : second), 0);
}
