/* Recalls that the operator asks for: of one job, or of all on a node. */
#include "receipt/money.h"
#include "stage.h"

#define REFUNDED                                                       \
    "mode: enforce\nmaxRecalledPerHour: {nvidia.com/gpu: 1}\n" CLASSES \
    "\n- {name: refunded, yield: {notice: 10s, restartPaidBy: provider}, " PRICED(3600) "}"

static void recall(struct world_job *job, duration_ms notice)
{
    world_request_recall(world, job, notice, WORLD_NONE);
    referee_excuse(world);
    world_run(world, S);
}

static void assert_had_notice(const struct world_job *job, enum receipt_cause cause,
                              duration_ms notice)
{
    ck_assert_int_eq(job->evictions, 1);
    ck_assert_int_eq(world_recall_of(job)->cause, cause);
    ck_assert_int_eq(world_recall_of(job)->notice_ms, notice);
    assert_at(job->held_at, job->told_at + notice);
}

STAGE_TEST_EACH(the_operator_can_lengthen_a_loans_notice_and_never_shorten_it, 3)
{
    static const duration_ms asked[] = {FLEET_NO_NOTICE, S, 25 * S};

    tenant(2, PATIENT);
    int borrower = tenant(0, BORROWER);
    enforce();
    struct world_job *loan = SUBMIT(borrower, 1), *other = SUBMIT(borrower, 1);

    recall(loan, asked[round]);
    world_run(world, 5 * MINUTE_MS);
    assert_had_notice(loan, CAUSE_OPERATOR, round == 2 ? 25 * S : 10 * S);
    ck_assert(loan->run_start > loan->held_at && !loan->request.stored && !other->told_at);
}

STAGE_TEST(firm_work_is_recalled_only_with_a_notice_and_its_quota_is_not_lent_slowly_meanwhile)
{
    int owner = tenant(2, HASTY), borrower = tenant(0, BORROWER);
    tenant(1, HASTY);
    enforce();
    struct world_job *firm = SUBMIT(owner, 2);

    recall(firm, FLEET_NO_NOTICE);
    ck_assert(!world_recall_of(firm));
    recall(firm, 5 * S);
    assert_held(SUBMIT(borrower, 1, .class_name = "slow"), "TooSlow");
    world_run(world, MINUTE_MS);
    assert_had_notice(firm, CAUSE_OPERATOR, 5 * S);
    ck_assert(firm->run_start > firm->held_at);
}

STAGE_TEST(a_requested_recall_waits_for_min_runtime)
{
    tenant(1, PATIENT);
    int borrower = tenant(0, BORROWER);
    enforce();
    struct world_job *loan = SUBMIT(borrower, 1, .class_name = "fresh");

    recall(loan, FLEET_NO_NOTICE);
    world_run(world, MINUTE_MS);
    assert_at(loan->told_at, loan->first_start + 20 * S);
}

STAGE_TEST(a_notice_that_is_planned_and_not_yet_given_can_still_be_lengthened)
{
    tenant(1, PATIENT);
    int borrower = tenant(0, BORROWER);
    enforce();
    struct world_job *loan = SUBMIT(borrower, 1, .class_name = "fresh");

    recall(loan, FLEET_NO_NOTICE);
    ck_assert_int_eq(phase_of(loan), PHASE_PLANNED);
    recall(loan, 25 * S);
    world_run(world, 2 * MINUTE_MS);
    assert_had_notice(loan, CAUSE_OPERATOR, 25 * S);
}

STAGE_TEST(a_drain_moves_all_work_off_its_node_and_no_other)
{
    int owner = tenant(4, PATIENT), borrower = tenant(0, BORROWER);
    world_add_nodes(world, 4, 2, 0, 0);
    enforce();
    struct world_job *firm = SUBMIT(owner, 1), *gang = SUBMIT(borrower, 2),
                     *beside = SUBMIT(borrower, 1);

    world_drain(world, 0, 20 * S);
    world_run(world, S);
    referee_crash(world, 0);
    world_run(world, MINUTE_MS);
    assert_had_notice(firm, CAUSE_MAINTENANCE, 20 * S);
    assert_had_notice(gang, CAUSE_MAINTENANCE, 20 * S);
    ck_assert_int_eq(world->nodes.items[0].used, 0);
    ck_assert(firm->run_start && gang->run_start && !beside->told_at);
}

/* By round: uncordoned, spared, or no longer enforced. */
STAGE_TEST_EACH(a_drain_that_is_called_off_withdraws_its_notices_for_good, 3)
{
    tenant(1, PATIENT);
    int borrower = tenant(0, BORROWER);
    enforce();
    struct world_job *loan = SUBMIT(borrower, 1);

    world_drain(world, 0, FLEET_NO_NOTICE);
    world_run(world, 2 * S);
    ck_assert_int_eq(phase_of(loan), PHASE_WARNED);
    world_cordon(world, 0, round != 0);
    loan->spared = round == 1;
    world_touch(world, &loan->stamp);
    if (round == 2)
        world_set_policy(world, "mode: observe\n" CLASSES);
    world_run(world, 2 * S);
    ck_assert_int_eq(phase_of(loan), PHASE_WITHDRAWN);

    world_cordon(world, 0, true);
    loan->spared = false;
    world_touch(world, &loan->stamp);
    enforce();
    world_run(world, MINUTE_MS);
    ck_assert_int_eq(loan->recalls.count, 1);
}

STAGE_TEST(a_request_that_is_seen_before_its_cordon_is_kept)
{
    tenant(1, PATIENT);
    int borrower = tenant(0, BORROWER);
    enforce();
    struct world_job *loan = SUBMIT(borrower, 1);

    world_drain(world, 0, FLEET_NO_NOTICE);
    world->nodes.items[0].stamp.unseen = false;
    world_run(world, 2 * S);
    world->nodes.items[0].stamp.unseen = true;
    world_run(world, 2 * S);
    ck_assert_int_eq(phase_of(loan), PHASE_WARNED);
}

STAGE_TEST(a_pause_puts_a_requested_recall_off)
{
    tenant(1, PATIENT);
    int borrower = tenant(0, BORROWER);
    enforce();
    struct world_job *loan = SUBMIT(borrower, 1);

    recall(loan, FLEET_NO_NOTICE);
    world->paused = "by the operator";
    world_touch(world, &world->state_stamp);
    world_run(world, MINUTE_MS);
    ck_assert_int_eq(phase_of(loan), PHASE_WITHDRAWN);
    world->paused = NULL;
    world_touch(world, &world->state_stamp);
    world_run(world, MINUTE_MS);
    assert_had_notice(loan, CAUSE_OPERATOR, 10 * S);
}

STAGE_TEST(the_operators_recall_is_credited_though_its_own_account_waits_and_pauses_nothing)
{
    int team = tenant(2, "classes: [refunded, patient]");
    world_set_policy(world, REFUNDED);
    struct world_job *loan = SUBMIT(team, 2);

    recall(loan, FLEET_NO_NOTICE);
    SUBMIT(team, 2, .class_name = "patient");
    world_run(world, MINUTE_MS);
    ck_assert_int_eq(world_recall_of(loan)->cause, CAUSE_OPERATOR);
    ck_assert_int_eq(world_recall_of(loan)->billing.paid_by, PAYER_PROVIDER);
    ck_assert(money_read(world_recall_of(loan)->billing.credit) > 0 && !world->paused);
}

STAGE_TEST(displaced_work_that_the_operator_recalls_too_still_makes_the_room)
{
    int team = tenant(8, TEAM);

    enforce_with_priority();
    struct world_job *older = SUBMIT(team, 4), *newer = SUBMIT(team, 4);
    struct world_job *urgent = SUBMIT(team, 4, .priority = 10);

    recall(newer, 25 * S);
    world_run(world, 15 * S);
    assert_had_notice(newer, CAUSE_PRIORITY, 10 * S);
    ck_assert(urgent->first_start && !older->recalls.count);
}
