/* What a job's answer to its notice, and its next run, put on its receipt. */
#include "stage.h"

#define CREDITED                                                                             \
    "mode: enforce\n" CLASSES "\n- {name: kept, yield: {notice: 10s, checkpoint: required, " \
    "untested: allow, restartPaidBy: provider}, " PRICED(3600) "}"

static int owner, borrower;

static void lend_eight(void)
{
    owner = tenant(8, PATIENT);
    borrower = tenant(0, "classes: [kept]");
    world_set_policy(world, CREDITED);
}

static struct world_job *recall_after_a_minute(const struct world_job *loan)
{
    world_run(world, loan->first_start + MINUTE_MS - world->now);

    struct world_job *claim = SUBMIT(owner, 8, .lasts = 5 * S);
    world_run(world, 25 * S);
    return claim;
}

STAGE_TEST(a_checkpoint_with_no_proof_counts_only_when_notice_has_run_out)
{
    lend_eight();
    struct world_job *loan =
        SUBMIT(borrower, 8, .conduct = WORLD_SAVES, .save_time = 3 * S, .unproven = true);
    struct world_job *claim = recall_after_a_minute(loan);
    const struct reclaim_receipt *recall = world_recall_of(loan);

    assert_at(recall->evicted_at, claim->submitted_at + 10 * S);
    ck_assert_int_eq(recall->checkpoint.verdict, SAVED_VALID);
    ck_assert_int_eq(recall->checkpoint.proof, 0);
    ck_assert_int_eq(recall->lost_seconds, 7);
}

static void evict_on_any_answer(struct world *sabotaged, struct plan *plan)
{
    (void)sabotaged;
    LIST_EACH(write, &plan->writes)
        if (write->action == PLAN_RECLAIM_RECEIPT && write->recall->phase == PHASE_WARNED &&
            write->recall->checkpoint.verdict == SAVED_VALID)
            ((struct reclaim_receipt *)write->recall)->phase = PHASE_CHECKPOINTED;
}

STAGE_TEST(the_referee_notices_a_notice_that_ends_without_proof)
{
    lend_eight();
    referee.saboteur = evict_on_any_answer;
    recall_after_a_minute(
        SUBMIT(borrower, 8, .conduct = WORLD_SAVES, .save_time = S, .unproven = true));

    ck_assert_int_eq(referee.broken, NOTICE_IS_NEVER_CUT_SHORT);
    referee.broken = 0;
}

STAGE_TEST(a_save_in_the_grace_is_valid_and_loses_nothing)
{
    lend_eight();
    struct world_job *loan = SUBMIT(borrower, 8, .conduct = WORLD_SAVES, .saves_in_grace = true,
                                    .save_time = 2 * S, .grace = 5 * S);
    recall_after_a_minute(loan);
    const struct reclaim_receipt *recall = world_recall_of(loan);

    ck_assert_int_eq(recall->checkpoint.verdict, SAVED_VALID);
    ck_assert_int_gt(recall->checkpoint.reported_at, recall->evicted_at);
    ck_assert_int_eq(recall->lost_seconds, 0);
    ck_assert_str_eq(recall->billing.credit, "0.00");
}

STAGE_TEST_EACH(a_pod_that_left_earlier_in_the_grace_still_counts, 2)
{
    lend_eight();
    struct world_job *loan = SUBMIT(borrower, 2, .conduct = WORLD_SAVES, .saves_in_grace = true,
                                    .save_time = HOUR_MS, .grace = 10 * S);
    SUBMIT(owner, 8);
    world_run(world, 11 * S);

    struct world_pod *first = loan->pods.items[0];
    if (round) {
        first->agent.answers = first->agent.notice;
        first->agent.reported_at = world->now;
        first->agent.step = 100;
        world_touch(world, &first->agent.stamp);
    }
    first->deleted_by = world->now + S;
    world_run(world, 2 * S);
    referee_crash(world, 0);
    loan->spec.save_time = 0;
    world_run(world, 20 * S);

    ck_assert_int_eq(world_recall_of(loan)->checkpoint.verdict,
                     round ? SAVED_VALID : SAVED_MISSING);
}

STAGE_TEST(a_checkpoint_that_was_only_offered_is_no_resumption)
{
    lend_eight();
    struct world_job *loan = SUBMIT(borrower, 8, .conduct = WORLD_SAVES, .saves_every = 20 * S,
                                    .comeback = WORLD_RESUMES_UNSEEN);
    recall_after_a_minute(loan);
    world_run(world, MINUTE_MS);

    ck_assert_int_eq(world_recall_of(loan)->resume.outcome, OUTCOME_UNKNOWN);
    ck_assert(!world_recall_of(loan)->resume.proven_at);
}

STAGE_TEST(a_job_that_begins_again_lost_its_whole_run_and_earns_no_credit_by_it)
{
    lend_eight();
    struct world_job *loan = SUBMIT(borrower, 8, .conduct = WORLD_SAVES, .saves_every = 2 * HOUR_MS,
                                    .comeback = WORLD_BEGINS_AGAIN);
    recall_after_a_minute(loan);
    ck_assert_int_eq(world_recall_of(loan)->lost_seconds, 0);
    world_run(world, 3 * HOUR_MS);
    const struct reclaim_receipt *recall = world_recall_of(loan);

    ck_assert_int_eq(recall->resume.outcome, OUTCOME_RESTARTED);
    ck_assert_int_eq(recall->lost_seconds, 60);
    ck_assert_str_eq(recall->billing.cost, "480.00");
    ck_assert_str_eq(recall->billing.credit, "0.00");
    assert_contains(world->recipes.items[0].failure, "started again from the beginning");
}
