/* One eviction has one true receipt, however slow the API server or Kueue is. */
#include "receipt/meter.h"
#include "stage.h"

static int owner, borrower;

static void lend_eight(void)
{
    owner = tenant(8, PATIENT);
    borrower = tenant(0, BORROWER);
    enforce();
}

static void run_until(const struct world_job *job, enum receipt_phase phase)
{
    for (int i = 0; i < 1000 && phase_of(job) != phase; i++)
        world_run(world, WORLD_ROUND_MS);
    ck_assert_int_eq(phase_of(job), phase);
}

/* The referee objects to a hold that follows the withdrawal. */
STAGE_TEST_EACH(no_hold_is_sent_while_a_withdrawal_is_on_its_way, 8)
{
    lend_eight();
    struct world_job *loan = SUBMIT(borrower, 8), *claim = SUBMIT(owner, 8);

    world_run(world, world_recall_of(loan)->evict_at - world->now - S / 2);
    world->slowness = 3 * S + round * S / 10;
    world_delete(world, claim);
    world_run(world, 4 * WORLD_ROUND_MS);
    SUBMIT(owner, 8);
    world_run(world, MINUTE_MS);

    ck_assert_int_eq(loan->recalls.items[0]->record.phase, PHASE_WITHDRAWN);
    ck_assert_uint_eq(loan->recalls.count, 2);
    ck_assert_int_eq(loan->evictions, 1);
    ck_assert_int_eq(world_recall_of(loan)->evicted_at, loan->held_at);
}

/* Kueue writes to a new Workload several times, and each makes a hold conflict. */
STAGE_TEST_EACH(no_notice_is_given_and_withdrawn_while_a_new_claims_hold_keeps_failing, 4)
{
    owner = tenant(16, PATIENT);
    borrower = tenant(0, BORROWER);
    enforce();
    SUBMIT(borrower, 8);
    struct world_job *dear = SUBMIT(borrower, 8, .class_name = "dear");

    SUBMIT(owner, 8);
    world->slowness = 60 + 30 * round;
    struct world_job *second =
        world_submit(world, (struct world_spec){.queue = owner, .pods = 4, .gpus = 1});

    second->untried = true;
    for (int i = 0; i < 40; i++) {
        world_run(world, 10);
        world_touch(world, &second->stamp);
    }
    second->untried = false;
    world_touch(world, &second->stamp);
    world_run(world, 2 * S);
    ck_assert_uint_eq(dear->recalls.count, 1);
    ck_assert_int_eq(phase_of(dear), PHASE_WARNED);
}

/* Its hold and its receipt are sent together, and its victim's receipt may land before both. */
STAGE_TEST_EACH(no_notice_is_withdrawn_while_a_new_claim_is_being_held_at_the_gate, 16)
{
    tenant(8, HASTY);
    owner = tenant(8, PATIENT);
    borrower = tenant(0, BORROWER);
    enforce();
    struct world_job *slow = SUBMIT(borrower, 8, .class_name = "slow");

    for (int i = 0; i < round; i++)
        world_random(world, 0, 1); /* so that the writes land in another order */
    world->slowness = 400;
    struct world_job *claim = SUBMIT(owner, 8);

    world_run(world, 2 * S);
    assert_held(claim, "SlowLoanLeaving");
    ck_assert_uint_eq(slow->recalls.count, 1);
    ck_assert_int_eq(phase_of(slow), PHASE_WARNED);
}

STAGE_TEST(a_pod_that_a_lagging_kueue_starts_after_an_eviction_is_on_the_same_receipt)
{
    lend_eight();
    struct world_job *loan = SUBMIT(borrower, 8, .grace = S), *claim = SUBMIT(owner, 8);

    claim->complaint = "Kueue lags";
    run_until(loan, PHASE_RELEASED);
    loan->suspended = false;
    run_until(loan, PHASE_EVICTED);
    claim->complaint = NULL;
    world_run(world, 8 * S);

    ck_assert_uint_eq(loan->recalls.count, 1);
    ck_assert_int_eq(phase_of(loan), PHASE_RELEASED);
    ck_assert_uint_eq(world_recall_of(loan)->stuck_pods.count, 0);
    ck_assert_int_eq(claim->start.verdict, VERDICT_KEPT);
}

STAGE_TEST(a_job_deleted_between_its_hold_and_the_record_of_that_was_evicted)
{
    lend_eight();
    struct world_job *loan = SUBMIT(borrower, 8, .grace = 5 * S);

    SUBMIT(owner, 8);
    while (!loan->held_at)
        world_run(world, 1);
    world->trouble = 100;
    world_replan(world);
    world->trouble = 0;
    ck_assert_int_eq(phase_of(loan), PHASE_WARNED);
    world_delete(world, loan);
    world_run(world, 20 * S);

    ck_assert_int_eq(world_recall_of(loan)->evicted_at, loan->held_at);
    ck_assert_int_eq(loan->start.runs.items->end, END_RECALLED);
    ck_assert_int_eq(loan->start.runs.items->ended_at, loan->held_at);
}

/* The urgent job comes just after the promotion was decided. */
STAGE_TEST_EACH(nobody_is_promised_the_quota_of_a_loan_whose_promotion_is_on_its_way, 4)
{
    int team = tenant(8, TEAM);

    tenant(8, PATIENT);
    enforce();
    struct world_job *first = SUBMIT(team, 8), *loan = SUBMIT(team, 8);

    world_run(world, 5 * S);
    world->slowness = 3 * S;
    world_finish(world, first);
    struct world_job *urgent =
        SUBMIT(team, 8, .class_name = "patient", .priority = 10, .after = (round + 1) * (S / 10));
    world_run(world, 60 * S);
    ck_assert(loan->start.runs.items[0].promoted_at && !urgent->start.promised_start);
}

STAGE_TEST(work_whose_clock_stopped_after_its_admission_is_promised_from_when_it_next_fits)
{
    int team = tenant(8, TEAM);

    enforce_with_priority();
    struct world_job *low = SUBMIT(team, 8, .init_time = 20 * S);

    world_delete(world, SUBMIT(team, 8, .priority = 10));
    world_run(world, S);
    ck_assert(low->start.overtaken_at && !low->start.claimed_at);

    instant_ms evicted_at = world->now;
    world_evict(world, low);
    world_run(world, 5 * S);
    assert_at(low->start.claimed_at, evicted_at);
}

/* Half of what is displaced is left over, and would hold the loan. The hold may yet fail. */
STAGE_TEST_EACH(no_loan_is_promoted_into_the_quota_of_firm_work_whose_hold_is_on_its_way, 4)
{
    int team = tenant(8, TEAM);

    tenant(4, PATIENT);
    enforce_with_priority();
    struct world_job *firm = SUBMIT(team, 8), *loan = SUBMIT(team, 4);

    SUBMIT(team, 4, .class_name = "patient", .priority = 10);
    world_run(world, world_recall_of(firm)->evict_at - world->now - S / 2);
    world->random += (uint64_t)round;
    world->slowness = 3 * S;
    world_run(world, S);
    world_touch(world, &world->state_stamp);
    world_run(world, 30 * S);
    ck_assert_int_ge(loan->start.runs.items[0].promoted_at, time_whole_second(firm->held_at));
}

/* By round, a pod of the evicted run is gone or is stuck on a dead node. */
STAGE_TEST_EACH(pods_that_are_seen_before_their_admission_are_not_taken_for_the_evicted_runs, 2)
{
    world->stays_enforced = true;
    world_add_nodes(world, 3, 8, 0, 0);
    lend_eight();
    struct world_job *loan = SUBMIT(borrower, 8, .grace = 5 * S), *claim = SUBMIT(owner, 8);

    run_until(loan, PHASE_EVICTED);
    world->nodes.items[0].dead = round;
    world_touch(world, &world->nodes.items[0].stamp);
    world->queues[borrower].ungated = true;
    world_touch(world, &world->queues[borrower].stamp);
    referee_excuse(world);
    loan->complaint = "Kueue lags";
    world_run(world, 30 * S);
    world_delete(world, claim);
    world_run(world, 5 * S);

    ck_assert(loan->active && world_reserve(world, loan));
    loan->stamp.unseen = false;
    world_run(world, 3 * S);
    world_touch(world, &loan->stamp);
    world_run(world, 10 * S);
    ck_assert(loan->run_start && !loan->suspended && loan->recalls.count == 1);
    ck_assert_uint_eq(loan->pods.count, 16);
}

STAGE_TEST(a_job_deleted_while_its_hold_is_on_its_way_was_not_recalled)
{
    lend_eight();
    struct world_job *loan = SUBMIT(borrower, 8, .grace = 8 * S);

    SUBMIT(owner, 8);
    world_run(world, world_recall_of(loan)->evict_at - world->now - S / 10);
    world->trouble = 100;
    world_run(world, S);
    world_delete(world, loan);
    world_replan(world);

    /* Only the ReclaimReceipt can be written for a while. */
    world->trouble = 0;
    uint64_t version = loan->start_stamp.version++;
    world_run(world, S);
    loan->start_stamp.version = version;
    world_run(world, 20 * S);
    ck_assert_int_eq(loan->start.runs.items->end, END_DELETED);
}

/* As when it was sent between a pod's failure and its replacement's start, in the same second. */
STAGE_TEST(a_reading_that_was_outdated_when_it_landed_is_put_right)
{
    lend_eight();
    struct world_job *loan = SUBMIT(borrower, 1);

    world_run(world, MINUTE_MS);
    struct receipt_run *run = loan->start.runs.items;
    run->metered_at = time_whole_second(world->now);
    meter_append(&run->readings, run->metered_at, 0, 0, &loan->arena);
    world_touch(world, &loan->start_stamp);
    world_run(world, HOUR_MS);
    ck_assert_uint_eq(loan->start.runs.items->readings.count, 1);
}
