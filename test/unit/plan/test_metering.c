/* A run is charged for what its pods held. The referee also checks each bill as it is closed. */
#include "receipt/meter.h"
#include "stage.h"

/* A GPU costs 1 a second. */
#define TERMS                                                                         \
    "mode: enforce\ncurrency: USD\nclasses:\n"                                        \
    "- {name: reserved, promise: {startWithin: 2m, lateCreditPercent: 100}, " PRICED( \
        3600) "}\n"                                                                   \
              "- {name: burst, yield: {notice: 10s, restartPaidBy: provider}, " PRICED(3600) "}"

static int owner, borrower;

static void sell(int quota)
{
    owner = tenant(quota, "classes: [reserved, burst], account: acme");
    borrower = tenant(0, "classes: [burst]");
    world_set_policy(world, TERMS);
    referee.fragments = true;
}

static int64_t whole(const char *money)
{
    return money ? (int64_t)(money_read(money) / 1000000) : 0;
}

static int64_t accrued(const struct world_job *job)
{
    return (int64_t)(meter_between(LIST_LAST(&job->start.runs), TIME_UNSET, world->now).charge /
                     1000000);
}

static int64_t final_charge(struct world_job *job)
{
    world_delete(world, job);
    world_run(world, MINUTE_MS);
    ck_assert(!job->start.open);
    return whole(job->start.billing.charge);
}

#define assert_about(actual, expected, slack) \
    ck_assert_msg(llabs((actual) - (expected)) <= (slack), #actual " is %ld", (long)(actual))

static void change_node(int index, bool dead, bool cordoned)
{
    world->nodes.items[index].dead = dead;
    world->nodes.items[index].cordoned = cordoned;
    world_touch(world, &world->nodes.items[index].stamp);
    referee_excuse(world);
}

STAGE_TEST_EACH(a_gang_whose_placed_pod_exits_before_the_other_is_placed_has_not_started, 2)
{
    world_add_nodes(world, 2, 8, 0, 0);
    sell(16);
    struct world_job *loan = SUBMIT(borrower, 1, .gpus = 8);
    struct world_job *gang =
        world_submit(world, (struct world_spec){.queue = owner, .pods = 2, .gpus = 8});
    /* Its quota is free once the loan is deleted, and its node is not. */
    loan->spec.orphans = true;
    world_delete(world, loan);
    world->on_write = NULL;
    world->after_step = NULL;
    world_run(world, 4 * S);
    ck_assert(gang->pods.items[0]->started_at && gang->pods.items[1]->waited);
    change_node(gang->pods.items[0]->node, false, !round);
    world_end_pod(world, gang, gang->pods.items[0], !round);
    world_run(world, 2 * S);

    ck_assert_int_eq(gang->start.verdict, VERDICT_OPEN);
    ck_assert_int_eq(gang->start.actual_start, TIME_UNSET);
    ck_assert_int_eq(accrued(gang), 0);
    ck_assert_int_eq(phase_of(loan), PHASE_WARNED);
    ck_assert_uint_eq(loan->recalls.count, 1);
}

STAGE_TEST(a_loan_with_six_of_its_seven_pods_running_pays_for_six)
{
    sell(8);
    struct world_job *loan = SUBMIT(borrower, 7, .refused_pods = 1);
    world_run(world, 99 * S);

    ck_assert_int_eq(loan->start.actual_start, TIME_UNSET);
    assert_about(accrued(loan), 600, 6);
    assert_about(final_charge(loan), 600, 6);
}

STAGE_TEST_EACH(a_pod_that_is_lost_or_finishes_early_is_no_longer_paid_for, 2)
{
    sell(8);
    struct world_job *gang = SUBMIT(owner, 4, .gpus = 2);
    world_run(world, 99 * S);
    gang->spec.refused_pods = !round;
    world_end_pod(world, gang, gang->pods.items[0], round);
    world_run(world, 100 * S);

    assert_about(accrued(gang), 800 + 600, 8);
    assert_about(final_charge(gang), 800 + 600, 8);
}

STAGE_TEST(a_pod_is_not_paid_for_once_its_node_has_stopped_answering)
{
    world_add_nodes(world, 2, 8, 0, 0);
    sell(16);
    struct world_job *gang = SUBMIT(owner, 2, .gpus = 8);
    world_run(world, 99 * S);
    change_node(1, true, false);
    world_run(world, 100 * S);

    assert_about(accrued(gang), 1600 + 800, 16);
}

STAGE_TEST_EACH(an_init_container_that_holds_gpus_is_paid_for, 2)
{
    sell(8);
    struct world_job *job = SUBMIT(round ? owner : borrower, 1, .gpus = 8, .init_time = 50 * S);
    world_run(world, 99 * S);

    assert_about(final_charge(job), 800, 8);
}

STAGE_TEST(a_pod_is_paid_for_through_its_grace_and_if_it_outlives_its_job)
{
    sell(8);
    world->after_step = NULL;
    struct world_job *graceful = SUBMIT(borrower, 1, .grace = 20 * S);
    struct world_job *orphan = SUBMIT(borrower, 1, .orphans = true);
    world_delete(world, orphan);

    assert_about(final_charge(graceful), 2 + 20, 1);
    assert_about(accrued(orphan), 61, 1);
}

STAGE_TEST_EACH(short_jobs_pay_for_what_ran_however_late_the_news_and_the_writes_are, 2)
{
    struct world_job *jobs[150];
    int64_t billed = 0, ran = 0;

    sell(8);
    world->slowness = round ? 3 * S : 0;
    for (size_t i = 0; i < COUNT_OF(jobs); i++)
        jobs[i] =
            world_submit(world, (struct world_spec){.queue = borrower, .gpus = 1, .lasts = 1360});
    for (int i = 0; i < 100; i++) {
        world->lags = i % 4;
        world_run(world, 2 * S);
    }
    world->lags = false;
    world_run(world, HOUR_MS);
    for (size_t i = 0; i < COUNT_OF(jobs); i++) {
        ck_assert(jobs[i]->finished && !jobs[i]->start.open);
        billed += whole(jobs[i]->start.billing.charge);
        ran += jobs[i]->pods.items[0]->held_until - jobs[i]->pods.items[0]->held_from;
    }
    assert_about(billed, ran / S, 20);
}

/* By round: whether Kueue has time to say that it finished, and whether the pod's news is late. */
STAGE_TEST_EACH(a_job_that_is_deleted_as_it_succeeds_has_succeeded, 4)
{
    sell(8);
    struct world_job *job = SUBMIT(borrower, 1, .gpus = 8);
    world_run(world, 9 * S);
    world->lags = round & 2;
    world->trouble = 100;
    world_end_pod(world, job, job->pods.items[0], true);
    if (round & 1) {
        world_finish(world, job);
        world_replan(world);
    }
    world->trouble = 0;
    world_delete(world, job);
    world_run(world, 5 * S);
    world->lags = false;

    assert_about(final_charge(job), 80, 8);
    ck_assert_int_eq(job->start.runs.items[0].end, END_SUCCEEDED);
}

STAGE_TEST(a_job_that_is_deleted_while_it_runs_is_deleted)
{
    sell(8);
    struct world_job *job = SUBMIT(borrower, 2, .grace = S);
    world_end_pod(world, job, job->pods.items[0], true);

    final_charge(job);
    ck_assert_int_eq(job->start.runs.items[0].end, END_DELETED);
}

STAGE_TEST(a_restart_neither_loses_a_pod_that_has_vanished_nor_counts_one_twice)
{
    sell(8);
    struct world_job *job = SUBMIT(borrower, 4);
    world_run(world, 99 * S);
    job->spec.refused_pods = 2;
    world_delete_pod(world, job->pods.items[0], S);
    world_end_pod(world, job, job->pods.items[1], false);
    world_run(world, 20 * S);
    referee_crash(world, 30 * S);
    world_run(world, 50 * S);

    assert_about(final_charge(job), 400 + 200, 4);
}

STAGE_TEST(a_job_that_ends_while_reclaimd_is_down_pays_for_what_its_pods_say)
{
    sell(8);
    struct world_job *job = SUBMIT(borrower, 1);
    struct receipt_outage outage = {world->now, world->now + HOUR_MS};

    fleet_free(TAKE(world->fleet));
    world_run(world, 99 * S);
    world_end_pod(world, job, job->pods.items[0], true);
    world_run(world, outage.to - world->now);
    world_crash(world, 0);
    world->fleet->outage = outage;

    assert_about(final_charge(job), 100, 1);
}

STAGE_TEST(a_job_takes_no_more_writes_for_its_meter_unless_its_pods_change)
{
    sell(8);
    struct world_job *job = SUBMIT(borrower, 4, .lasts = HOUR_MS);
    uint64_t writes = world->writes;

    world_run(world, 2 * HOUR_MS);
    ck_assert(!job->start.open);
    ck_assert_uint_le(world->writes - writes, 2);
}

STAGE_TEST(a_job_of_many_short_pods_has_an_exact_bill_few_writes_and_a_small_receipt)
{
    sell(8);
    struct world_job *job = SUBMIT(borrower, 2);
    uint64_t writes = world->writes;

    for (int i = 0; i < 300; i++) {
        job->spec.refused_pods = 1;
        world_end_pod(world, job, job->pods.items[job->pods.count - 1], false);
        world_run(world, 4 * S);
        job->spec.refused_pods = 0;
        world_run(world, 6 * S);
    }
    ck_assert_uint_le(world->writes - writes, 3000 / 30);
    ck_assert_uint_le(job->start.runs.items[0].readings.count, 100 + 2 * 34);
    assert_about(final_charge(job), 3001 + 1801, 2);
}

STAGE_TEST(a_run_that_the_last_version_began_is_charged_from_its_start)
{
    sell(8);
    struct world_job *job = SUBMIT(borrower, 8);
    struct receipt_run *run = job->start.runs.items;

    run->metered_at = run->billed_from = TIME_UNSET;
    run->readings.count = 0;
    world_run(world, HOUR_MS - S);
    referee_crash(world, 0);
    world_run(world, HOUR_MS);

    assert_about(final_charge(job), 8 * 7200, 8);
}

/* By round: its own queue, another of its account, and another account's. */
STAGE_TEST_EACH(a_recall_for_the_borrowers_own_account_earns_no_credit, 3)
{
    int sister = tenant(0, "classes: [burst], account: acme");

    sell(8);
    struct world_job *loan =
        SUBMIT(((int[]){owner, sister, borrower})[round], 8, .class_name = "burst");
    SUBMIT(owner, 8, .after = 100 * S, .lasts = S);
    world_run(world, 5 * MINUTE_MS);

    const struct reclaim_receipt *recall = world_recall_of(loan);
    assert_about(whole(recall->billing.cost), 8 * 110, 16);
    ck_assert_str_eq(recall->billing.credit, round < 2 ? "0.00" : recall->billing.cost);
    ck_assert_int_eq(recall->billing.paid_by, round < 2 ? PAYER_BORROWER : PAYER_PROVIDER);
}

STAGE_TEST_EACH(kueues_preemption_for_the_borrowers_own_account_earns_no_credit, 2)
{
    int sister = tenant(0, "classes: [burst], account: acme");

    sell(8);
    struct world_job *loan = SUBMIT(round ? borrower : sister, 4);
    world_run(world, MINUTE_MS);
    loan->preemptor = SUBMIT(owner, 4);
    loan->preempted = true;
    loan->complaint = "it is backing off";
    world_run(world, 5 * S);

    ck_assert_int_eq(world_recall_of(loan)->cause, CAUSE_EXTERNAL);
    ck_assert_int_eq(whole(world_recall_of(loan)->billing.credit) > 0, round);
}

/* By round: whose claim comes first, and whether that one is then withdrawn. */
STAGE_TEST_EACH(of_two_accounts_claims_the_one_that_keeps_a_recall_going_answers_for_it, 4)
{
    int other = tenant(4, "classes: [reserved]");
    bool own_first = round & 1, withdrawn = round & 2;

    sell(4);
    struct world_job *loan = SUBMIT(owner, 8, .class_name = "burst");
    struct world_job *first = SUBMIT(own_first ? owner : other, 4);
    SUBMIT(own_first ? other : owner, 4);
    if (withdrawn)
        world_delete(world, first);
    world_run(world, MINUTE_MS);

    ck_assert_int_eq(whole(world_recall_of(loan)->billing.credit) > 0, own_first == withdrawn);
}

/* By round: a ResourceQuota, a volume and a gate; each given up on, and then each mended late. */
STAGE_TEST_EACH(a_miss_behind_the_tenants_own_obstacle_is_the_tenants, 6)
{
    static const enum fleet_obstacle obstacles[] = {FLEET_NO_OBSTACLE, FLEET_NO_VOLUME,
                                                    FLEET_GATED};

    sell(8);
    struct world_job *job =
        SUBMIT(owner, 1, .refused_pods = round % 3 == 0, .obstacle = obstacles[round % 3]);
    world_run(world, 10 * MINUTE_MS);
    ck_assert_str_eq(job->start.reason, "Obstructed");
    if (round >= 3)
        job->spec.refused_pods = job->spec.obstacle = 0;
    world_run(world, MINUTE_MS);

    final_charge(job);
    ck_assert_int_eq(job->start.actual_start != TIME_UNSET, round >= 3);
    ck_assert_int_eq(job->start.verdict, VERDICT_MISSED);
    ck_assert_int_eq(job->start.failure.owner, OWNER_TENANT);
    ck_assert_str_eq(job->start.billing.credit, "0.00");
}

STAGE_TEST(promised_pods_are_paid_for_while_their_tenant_keeps_the_last_one_out)
{
    sell(8);
    world->on_write = NULL;
    struct world_job *gang = SUBMIT(owner, 8, .refused_pods = 1);
    world_run(world, 99 * S);

    assert_about(final_charge(gang), 700, 7);
}

STAGE_TEST_EACH(a_miss_that_a_cordon_caused_is_credited_and_free_whether_or_not_the_job_waits, 2)
{
    world_add_nodes(world, 2, 8, 0, 0);
    sell(16);
    change_node(1, false, true);
    struct world_job *gang = SUBMIT(owner, 2, .gpus = 8);
    world_run(world, gang->start.promised_start + 100 * S - world->now);
    ck_assert_ptr_nonnull(
        strstr(gang->start.message, "node-1, which cannot start it: it is cordoned"));
    ck_assert(gang->pods.items[0]->started_at);
    change_node(1, false, !round);
    world_run(world, round * S);

    assert_about(final_charge(gang), 16 * round, 16 * round);
    ck_assert_int_eq(gang->start.failure.owner, OWNER_NODE);
    ck_assert_int_eq(whole(gang->start.billing.credit), 1600);
}

/* By round: a node has gone, other work is on each node, and no node is large enough. */
STAGE_TEST_EACH(work_that_gives_up_on_finding_nodes_is_credited_if_any_could_have_held_it, 3)
{
    int other = tenant(round == 1 ? 2 : 0, "classes: [reserved]");

    world_add_nodes(world, round ? 2 : 1, 8, 0, 0);
    sell(round == 1 ? 14 : 16);
    for (int node = 0; round == 1 && node < 2; node++) {
        change_node(node, false, false);
        change_node(!node, false, true);
        SUBMIT(other, 1);
        change_node(!node, false, false);
    }
    struct world_job *job = SUBMIT(owner, round ? 1 : 2, .gpus = round == 2 ? 9 : 8);
    world_run(world, 10 * MINUTE_MS);

    ck_assert_int_eq(final_charge(job), 0);
    ck_assert_int_eq(job->start.failure.owner, OWNER_PLACEMENT);
    ck_assert_int_eq(whole(job->start.billing.credit) > 0, round < 2);
}
