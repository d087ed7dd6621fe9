#include "stage.h"

/* The example in docs/receipts.md. */
#define EXAMPLE(yield)                                                              \
    "mode: enforce\ncurrency: USD\nclasses:\n"                                      \
    "- name: reserved\n"                                                            \
    "  promise: {startWithin: 15m, lateCreditPercent: 200, lateCreditLimit: 24h}\n" \
    "  " PRICED(3.20) "\n"                                                          \
                      "- name: burst\n"                                             \
                      "  yield: {notice: 5m, " yield "}\n"                          \
                      "  " PRICED(1.90)

static int owner, borrower;

static void sell(const char *terms)
{
    owner = tenant(8, "classes: [reserved]");
    borrower = tenant(0, "classes: [burst]");
    world_set_policy(world, terms);
}

static void run_until(instant_ms time)
{
    world_run(world, time - world->now);
}

STAGE_TEST(the_bill_in_the_manual_comes_out_as_it_says)
{
    sell(EXAMPLE("restartPaidBy: provider"));
    struct world_job *loan = SUBMIT(borrower, 8, .conduct = WORLD_CORRUPTS,
                                    .saves_every = 50 * MINUTE_MS, .lasts = 2 * HOUR_MS);

    run_until(loan->first_start + HOUR_MS);
    struct world_job *claim = world_submit(
        world, (struct world_spec){.queue = owner, .gpus = 8, .lasts = 30 * MINUTE_MS});
    referee_crash(world, 20 * MINUTE_MS);
    world_run(world, 5 * HOUR_MS);

    const struct reclaim_receipt *recall = world_recall_of(loan);
    ck_assert_str_eq(loan->start.runs.items[0].per_hour, "15.20");
    ck_assert_int_eq(loan->start.runs.items[0].billed_seconds, 5100);
    ck_assert_str_eq(loan->start.runs.items[0].charge, "21.533333");
    ck_assert_str_eq(loan->start.runs.items[1].charge, "30.40");
    ck_assert_str_eq(loan->start.billing.charge, "51.933333");
    ck_assert_str_eq(loan->start.billing.currency, "USD");
    ck_assert_int_eq(recall->lost_seconds, 2100);
    ck_assert_str_eq(recall->billing.credit, "8.866667");
    ck_assert_int_eq(claim->start.billing.late_seconds, 600);
    ck_assert_str_eq(claim->start.billing.credit, "8.533333");
    ck_assert_str_eq(claim->start.billing.charge, "12.80");
}

STAGE_TEST(a_borrower_that_never_reports_is_credited_no_more_than_its_run_cost)
{
    sell(EXAMPLE("restartPaidBy: provider"));
    struct world_job *loan = SUBMIT(borrower, 8);
    SUBMIT(owner, 8, .after = HOUR_MS);
    world_run(world, 2 * HOUR_MS);

    ck_assert_str_eq(world_recall_of(loan)->billing.credit, loan->start.billing.charge);
}

STAGE_TEST(lost_work_is_priced_but_not_credited_where_the_borrower_pays)
{
    sell(EXAMPLE("restartPaidBy: borrower"));
    struct world_job *loan = SUBMIT(borrower, 8);
    SUBMIT(owner, 8);
    world_run(world, HOUR_MS);

    ck_assert_int_eq(world_recall_of(loan)->billing.paid_by, PAYER_BORROWER);
    ck_assert_str_eq(world_recall_of(loan)->billing.cost, loan->start.billing.charge);
    ck_assert_str_eq(world_recall_of(loan)->billing.credit, "0.00");
}

STAGE_TEST(a_drill_is_neither_charged_nor_credited)
{
    sell(EXAMPLE("restartPaidBy: provider, checkpoint: required, untested: drill"));
    referee.fragments = true;
    struct world_job *loan =
        SUBMIT(borrower, 8, .conduct = WORLD_SAVES, .saves_every = MINUTE_MS, .lasts = HOUR_MS);
    world_run(world, 2 * HOUR_MS);

    ck_assert_str_eq(loan->start.runs.items[0].charge, "0.00");
    ck_assert_str_eq(world_recall_of(loan)->billing.credit, "0.00");
    ck_assert_str_eq(loan->start.billing.charge, "15.20");
}

STAGE_TEST_EACH(a_late_credit_ends_at_its_limit_or_when_the_tenant_gives_up, 2)
{
    sell(EXAMPLE("minRuntime: 0s"));
    struct world_job *loan = SUBMIT(borrower, 8);
    loan->spared = true;
    world_touch(world, &loan->stamp);
    referee_excuse(world);
    struct world_job *claim = SUBMIT(owner, 8);

    run_until(claim->start.promised_start + (round ? 48 : 1) * HOUR_MS);
    claim->active = false;
    world_touch(world, &claim->stamp);
    world_run(world, 48 * HOUR_MS);
    ck_assert_str_eq(claim->start.billing.credit, round ? "1228.80" : "51.20");
}

STAGE_TEST(a_drill_that_is_put_off_does_not_make_the_whole_run_free)
{
    sell(EXAMPLE("checkpoint: required, untested: drill"));
    referee.fragments = true;
    struct world_job *loan = SUBMIT(borrower, 8, .conduct = WORLD_SAVES, .saves_every = MINUTE_MS);
    referee_crash(world, 41 * MINUTE_MS);
    world_run(world, MINUTE_MS);

    ck_assert_int_eq(world_recall_of(loan)->cause, CAUSE_DRILL);
    ck_assert_int_eq(loan->start.runs.items[0].billed_seconds / 60, 30);
}

STAGE_TEST(a_drill_beyond_the_hourly_limit_does_not_pause_the_cohort)
{
    sell("maxRecalledPerHour: {nvidia.com/gpu: 4}\n" EXAMPLE(
        "checkpoint: required, untested: drill"));
    referee.fragments = true;
    struct world_job *loan = SUBMIT(borrower, 8, .conduct = WORLD_SAVES, .saves_every = MINUTE_MS);
    world_run(world, HOUR_MS);

    ck_assert_int_eq(loan->evictions, 1);
    ck_assert_ptr_null(world->paused);
}

STAGE_TEST(an_agent_that_backdates_its_report_gains_no_credit_by_a_restart)
{
    sell(EXAMPLE("restartPaidBy: provider"));
    struct world_job *loan =
        SUBMIT(borrower, 1, .gpus = 8, .conduct = WORLD_CORRUPTS, .saves_every = HOUR_MS);
    run_until(loan->first_start + HOUR_MS + S);
    loan->spec.saves_every = 0;
    loan->pods.items[0]->agent.saved_at = WORLD_EPOCH;
    referee_crash(world, 0);
    SUBMIT(owner, 8);
    world_run(world, HOUR_MS);

    ck_assert_int_eq(world_recall_of(loan)->lost_seconds, 301);
}

STAGE_TEST(the_orphans_of_a_deleted_job_earn_no_credit_when_they_are_recalled)
{
    sell(EXAMPLE("restartPaidBy: provider"));
    world->on_write = NULL;
    world->after_step = NULL;
    struct world_job *loan = SUBMIT(borrower, 8, .orphans = true);
    world_run(world, HOUR_MS);
    world_delete(world, loan);
    SUBMIT(owner, 8, .after = MINUTE_MS);
    world_run(world, HOUR_MS);

    ck_assert_str_eq(world_recall_of(loan)->billing.credit, "0.00");
}

STAGE_TEST(a_run_that_kueue_evicted_during_an_outage_is_billed_until_it_was_last_seen)
{
    sell(EXAMPLE("minRuntime: 0s"));
    struct world_job *loan = SUBMIT(borrower, 8);
    run_until(loan->first_start + HOUR_MS);
    struct receipt_outage outage = {world->now, world->now + 3 * HOUR_MS};

    fleet_free(TAKE(world->fleet));
    loan->preempted = true;
    world_run(world, 1);
    loan->preempted = false;
    run_until(outage.to);
    world_crash(world, 0);
    world->fleet->outage = outage;
    world_run(world, MINUTE_MS);
    ck_assert_str_eq(loan->start.runs.items[0].charge, "15.20");
}

/* The replacement vanishes unseen, and its time is then no longer charged. */
STAGE_TEST(a_credit_follows_a_charge_that_is_revised_after_the_eviction)
{
    sell(EXAMPLE("restartPaidBy: provider"));
    struct world_job *loan = SUBMIT(borrower, 1, .grace = 5 * S);

    SUBMIT(owner, 8);
    run_until(world_recall_of(loan)->evict_at - 26 * S);
    world_end_pod(world, loan, loan->pods.items[0], false);
    run_until(world_recall_of(loan)->evict_at + S);
    referee_crash(world, 20 * S);
    world_run(world, 5 * S);
    ck_assert_str_eq(world_recall_of(loan)->billing.credit, loan->start.runs.items[0].charge);
}

STAGE_TEST(promised_work_that_finishes_before_its_admission_is_recorded_is_billed)
{
    world->stays_enforced = true;
    sell(EXAMPLE("restartPaidBy: provider"));
    world->queues[owner].ungated = true;
    world_touch(world, &world->queues[owner].stamp);
    struct world_job *claim =
        world_submit(world, (struct world_spec){.queue = owner, .gpus = 8, .lasts = 9 * S});

    claim->complaint = "Kueue lags";
    world_run(world, S);
    claim->complaint = NULL;
    world->trouble = 100;
    world_run(world, 20 * S);
    world->trouble = 0;
    world_run(world, 20 * S);
    ck_assert_str_eq(claim->start.billing.charge, "0.064");
}
