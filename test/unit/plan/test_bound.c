#include "stage.h"

STAGE_TEST(a_patient_owner_recalls_the_slow_loan_and_leaves_the_fast_one_for_the_hasty)
{
    int h = tenant(1, HASTY), p = tenant(1, PATIENT), borrower = tenant(0, BORROWER);
    enforce();
    struct world_job *fast = SUBMIT(borrower, 1), *slow = SUBMIT(borrower, 1, .class_name = "slow");

    instant_ms zero = world->now;
    struct world_job *patient = SUBMIT(p, 1);
    assert_at(slow->told_at, zero);
    ck_assert_int_eq(phase_of(fast), 0);

    struct world_job *hasty = SUBMIT(h, 1, .after = 9 * S);
    world_run(world, 40 * S);
    assert_at(hasty->first_start, zero + 20 * S);
    assert_at(patient->first_start, zero + 30 * S);
}

STAGE_TEST(a_job_that_straddles_its_tenants_quota_counts_whole)
{
    int h = tenant(1, HASTY);
    tenant(1, PATIENT);
    enforce();

    struct world_job *job = SUBMIT(h, 2, .class_name = "slow");
    assert_held(job, "TooSlow");
    ck_assert_int_eq(job->pods.count, 0);
    assert_contains(job->start.quota.message, "must be back within 10s");
}

STAGE_TEST(a_loan_that_comes_to_fit_still_counts)
{
    int h = tenant(1, HASTY);
    tenant(1, PATIENT);
    enforce();
    struct world_job *firm = SUBMIT(h, 1, .lasts = 5 * S),
                     *first = SUBMIT(h, 1, .class_name = "slow");
    world_run(world, 10 * S);
    ck_assert(firm->finished && first->run_start);
    ck_assert_int_eq(world->report.loans, 0);

    assert_held(SUBMIT(h, 1, .class_name = "slow"), "TooSlow");
}

STAGE_TEST(an_idle_gpu_is_kept_for_the_claim_that_relies_on_it)
{
    int a = tenant(2, PATIENT), b = tenant(1, PATIENT), borrower = tenant(0, BORROWER);
    enforce();
    SUBMIT(borrower, 1, .class_name = "slow");
    SUBMIT(borrower, 1, .class_name = "slow");

    instant_ms zero = world->now;
    struct world_job *first = SUBMIT(a, 2), *second = SUBMIT(b, 1, .after = 19 * S);
    world_run(world, 60 * S);
    assert_at(first->first_start, zero + 30 * S);
    assert_at(second->first_start, zero + 50 * S);
    ck_assert_int_eq(first->start.verdict, VERDICT_KEPT);
    ck_assert_int_eq(second->start.verdict, VERDICT_KEPT);
}

STAGE_TEST(grace_counts_toward_the_return_time)
{
    tenant(2, HASTY);
    int borrower = tenant(0, BORROWER);
    enforce();

    assert_held(SUBMIT(borrower, 1, .grace = S), "TooSlow");
    ck_assert(SUBMIT(borrower, 1)->run_start);
}

STAGE_TEST(a_loan_held_for_lack_of_patient_quota_runs_once_the_other_slow_loan_ends)
{
    tenant(1, HASTY);
    tenant(1, PATIENT);
    int borrower = tenant(0, BORROWER);
    enforce();
    struct world_job *first = SUBMIT(borrower, 1, .class_name = "slow", .lasts = 20 * S);
    struct world_job *second = SUBMIT(borrower, 1, .class_name = "slow");

    assert_held(second, "TooSlow");
    world_run(world, 30 * S);
    assert_at(second->first_start, first->finished_at);
}

STAGE_TEST(quota_that_a_child_cohort_keeps_backs_no_loan_outside_it)
{
    int child = world_add_queue(world, 0, 0, NULL);
    world->queues[child].quotas[0].lending = 0;
    world_add_queue(world, child, 2, PATIENT);
    tenant(2, HASTY);
    int inside = world_add_queue(world, child, 0, BORROWER), outside = tenant(0, BORROWER);
    enforce();

    assert_held(SUBMIT(outside, 1, .class_name = "slow"), "TooSlow");
    ck_assert(SUBMIT(inside, 2, .class_name = "slow")->run_start);
}

STAGE_TEST(a_queue_without_the_check_has_the_shortest_horizon)
{
    int ungated = tenant(1, PATIENT), borrower = tenant(0, BORROWER);
    tenant(1, HASTY);
    world->queues[ungated].ungated = true;
    world->queues[ungated].quotas[0].borrowing = world->queues[ungated].quotas[1].borrowing = 0;
    enforce();

    assert_held(SUBMIT(borrower, 1, .class_name = "slow"), "TooSlow");
}

STAGE_TEST_EACH(an_exposure_stops_slow_loans_and_recalls_only_if_the_policy_says_so, 2)
{
    int h = tenant(1, HASTY), p = tenant(3, PATIENT), borrower = tenant(0, BORROWER);
    world_set_policy(world, round ? "mode: enforce\nonExposure: recall\n" CLASSES
                                  : "mode: enforce\n" CLASSES);
    struct world_job *slow = SUBMIT(borrower, 2, .class_name = "slow");

    world->queues[h].quotas[0].nominal = 3;
    world->queues[p].quotas[0].nominal = 1;
    world_touch(world, &world->queues[h].stamp);
    world_touch(world, &world->queues[p].stamp);
    referee_excuse(world);
    assert_held(SUBMIT(borrower, 1, .class_name = "fresh"), "Exposure");
    ck_assert(world->report.exposures.items[0].quantity == QUANTITY_UNIT);
    ck_assert(SUBMIT(h, 1)->run_start);

    world_run(world, 60 * S);
    ck_assert_int_eq(slow->evictions, round);
    ck_assert_int_eq(world->report.exposures.count, !round);
    ck_assert(!round || world_recall_of(slow)->cause == CAUSE_EXPOSURE);
}

STAGE_TEST(a_booking_is_cleared_by_its_time_kept_for_its_wait_and_lent_again)
{
    tenant(2, "classes: [patient], bookings: [{name: run, at: 2027-01-15T08:05:00Z, wait: 1m, "
              "resources: {nvidia.com/gpu: 2}}]");
    int borrower = tenant(0, BORROWER);
    enforce();
    referee.fragments = true; /* the referee knows no bookings */
    struct world_job *loan = SUBMIT(borrower, 2, .class_name = "slow");

    world_run(world, 5 * MINUTE_MS - S);
    ck_assert_int_eq(phase_of(loan), PHASE_RELEASED);
    ck_assert_int_eq(world_recall_of(loan)->cause, CAUSE_BOOKING);
    ck_assert_int_gt(loan->held_at, world->now - 5 * S);
    world_run(world, 2 * MINUTE_MS);
    assert_at(loan->run_start, WORLD_EPOCH + 6 * MINUTE_MS);
}

STAGE_TEST(work_that_comes_for_one_booking_leaves_its_tenants_other_one_kept)
{
    int owner =
        tenant(4, "classes: [patient], bookings: ["
                  "{name: a, at: 2027-01-15T08:05:00Z, wait: 9m, resources: {nvidia.com/gpu: 2}}, "
                  "{name: b, at: 2027-01-15T08:05:00Z, wait: 9m, resources: {nvidia.com/gpu: 2}}]");
    int borrower = tenant(0, BORROWER);
    enforce();
    referee.fragments = true;
    struct world_job *loan = SUBMIT(borrower, 2);

    world_run(world, 6 * MINUTE_MS);
    ck_assert(SUBMIT(owner, 2)->admitted);
    world_run(world, MINUTE_MS);
    ck_assert(!loan->admitted);
    ck_assert(SUBMIT(owner, 2)->admitted);
}

STAGE_TEST(until_a_booking_its_capacity_is_lent_to_work_that_ends_or_can_return_in_time)
{
    tenant(3, "classes: [plain], bookings: [{name: run, at: 2027-01-15T09:00:00Z, resources: "
              "{nvidia.com/gpu: 3}}]");
    int borrower = tenant(0, "classes: [fast, glacial]");
    world_set_policy(world, "mode: enforce\n" CLASSES "\n- {name: glacial, yield: {notice: 2h}}");
    referee.fragments = true;
    struct world_job *fast = SUBMIT(borrower, 1),
                     *brief = SUBMIT(borrower, 1, .class_name = "glacial", .limit = 10 * MINUTE_MS);

    assert_held(SUBMIT(borrower, 1, .class_name = "glacial"), "TooSlow");
    ck_assert(fast->run_start && brief->run_start);
    world_run(world, 59 * MINUTE_MS);
    ck_assert(!fast->told_at && !brief->told_at);
    world_run(world, 55 * S);
    ck_assert_int_eq(phase_of(fast), PHASE_RELEASED);
}

STAGE_TEST(the_example_in_the_architecture_page_holds)
{
    int a = tenant(8, "classes: [a]"), borrower = tenant(0, "classes: [quick, slow]");

    tenant(8, "classes: [b]");
    world_set_policy(world, "mode: enforce\nclasses:\n"
                            "- {name: a, promise: {startWithin: 3m, startAllowance: 1m}}\n"
                            "- {name: b, promise: {startWithin: 13m, startAllowance: 1m}}\n"
                            "- {name: quick, yield: {notice: 1m}}\n"
                            "- {name: slow, yield: {notice: 10m}}");
    struct world_job *slow = SUBMIT(borrower, 8, .class_name = "slow");
    assert_held(SUBMIT(borrower, 1, .class_name = "slow"), "TooSlow");
    struct world_job *quick = SUBMIT(borrower, 8, .class_name = "quick");
    ck_assert(slow->admitted && quick->admitted);

    SUBMIT(a, 8);
    ck_assert_int_eq(phase_of(quick), PHASE_WARNED);
    ck_assert_int_eq(phase_of(slow), 0);
}
