/* Evictions that are not reclaimd's, and who pays for what they lose. */
#include "stage.h"

#define API "EvictionByEvictionAPI"

/* A GPU costs 1.00 a second. */
#define REFUNDED              \
    "mode: enforce\n" CLASSES \
    "\n- {name: refunded, yield: {notice: 10s, restartPaidBy: provider}, " PRICED(3600) "}"

static int owner, borrower;

static void sell(void)
{
    owner = tenant(4, PATIENT);
    borrower = tenant(0, "classes: [refunded]");
    world_add_nodes(world, 4, 2, 0, 0);
    world_set_policy(world, REFUNDED);
}

static const struct reclaim_receipt *only_for_pods(const struct world_job *job)
{
    ck_assert_int_eq(job->disruptions.count, 1);
    return &job->disruptions.items[0]->record;
}

static void run_for(const struct world_job *job, duration_ms age)
{
    world_run(world, time_whole_second(job->first_start) + age - world->now);
}

/* By round: kubectl drain; its tenant, on a node that is in order; the scheduler; and a tenant who
 * has sought a cordoned node out. */
STAGE_TEST_EACH(an_evicted_pod_gets_a_receipt_and_a_credit_only_if_the_provider_did_it, 4)
{
    const char *reason = round == 2 ? "PreemptionByScheduler" : API;

    sell();
    struct world_job *loan = SUBMIT(borrower, 3, .grace = 2 * S, .tolerates_cordon = round == 3);
    run_for(loan, 100 * S);
    world_cordon(world, 0, round == 0 || round == 3);
    world_evict_pod(world, loan, loan->pods.items[0], reason);
    world_run(world, S);
    world_evict_pod(world, loan, loan->pods.items[1], reason);
    world_run(world, MINUTE_MS);

    const struct reclaim_receipt *receipt = only_for_pods(loan);
    ck_assert_int_eq(receipt->cause, CAUSE_EXTERNAL);
    ck_assert_str_eq(receipt->evicted_by, reason);
    ck_assert(!receipt->notice_at && receipt->released_at && receipt->resume.time);
    ck_assert_int_eq(receipt->pods.count, 2);
    ck_assert_int_eq(receipt->lost_seconds, 100);
    ck_assert_str_eq(receipt->billing.cost, "200.00");
    ck_assert_str_eq(receipt->billing.credit, round ? "0.00" : "200.00");
    ck_assert(loan->admitted && !loan->evictions && loan->start.runs.count == 1);

    referee_crash(world, 0);
    world_delete(world, loan);
    world_run(world, MINUTE_MS);
    ck_assert(!only_for_pods(loan)->open && !loan->start.open);
}

/* By round: the news of the cordon is late; and the cordon itself comes later. */
STAGE_TEST_EACH(an_eviction_that_is_seen_before_its_cordon_is_credited, 2)
{
    sell();
    struct world_job *loan = SUBMIT(borrower, 1);
    run_for(loan, 100 * S);
    world_cordon(world, 0, round == 0);
    world->nodes.items[0].stamp.unseen = false;
    world_evict_pod(world, loan, loan->pods.items[0], API);
    world_run(world, round ? 10 * S : 2 * S);
    ck_assert_str_eq(only_for_pods(loan)->billing.credit, "0.00");
    world_cordon(world, 0, true);
    world_run(world, MINUTE_MS);

    ck_assert_int_eq(only_for_pods(loan)->lost_seconds, 100);
    ck_assert_str_eq(only_for_pods(loan)->billing.credit, round ? "0.00" : "100.00");
}

STAGE_TEST(a_pod_that_is_seen_evicted_with_the_cordon_is_on_the_corrected_receipt_alone)
{
    sell();
    struct world_job *loan = SUBMIT(borrower, 2, .grace = 5 * S);
    run_for(loan, 100 * S);
    world_cordon(world, 0, true);
    world->nodes.items[0].stamp.unseen = false;
    world_evict_pod(world, loan, loan->pods.items[0], API);
    world_run(world, S);
    world_cordon(world, 0, true);
    world_evict_pod(world, loan, loan->pods.items[1], API);
    world_run(world, MINUTE_MS);

    ck_assert_uint_eq(loan->disruptions.count, 1);
    ck_assert_uint_eq(only_for_pods(loan)->pods.count, 2);
}

STAGE_TEST(a_tenant_that_evicts_its_pod_from_a_node_that_stays_cordoned_earns_nothing)
{
    sell();
    struct world_job *loan = SUBMIT(borrower, 1);
    run_for(loan, 60 * S);
    world_cordon(world, 0, true);
    run_for(loan, 100 * S);
    world_evict_pod(world, loan, loan->pods.items[0], API);
    world_run(world, MINUTE_MS);

    ck_assert_str_eq(only_for_pods(loan)->billing.cost, "100.00");
    ck_assert_str_eq(only_for_pods(loan)->billing.credit, "0.00");
}

STAGE_TEST(work_that_an_evicted_pod_lost_is_not_credited_again_by_a_later_recall)
{
    sell();
    struct world_job *loan = SUBMIT(borrower, 1);
    run_for(loan, 100 * S);
    world_cordon(world, 0, true);
    world_evict_pod(world, loan, loan->pods.items[0], API);
    run_for(loan, 150 * S);
    SUBMIT(owner, 4);
    world_run(world, MINUTE_MS);

    ck_assert_str_eq(only_for_pods(loan)->billing.credit, "100.00");
    ck_assert_int_eq(world_recall_of(loan)->cause, CAUSE_OWNER_RETURN);
    ck_assert_int_eq(world_recall_of(loan)->lost_seconds, 60);
}

STAGE_TEST(a_pod_that_is_evicted_under_notice_does_not_end_its_jobs_recall)
{
    sell();
    struct world_job *loan = SUBMIT(borrower, 2, .grace = 2 * S), *claim = SUBMIT(owner, 4);

    world_evict_pod(world, loan, loan->pods.items[0], API);
    world_run(world, MINUTE_MS);
    ck_assert_int_eq(only_for_pods(loan)->pods.count, 1);
    ck_assert_int_eq(world_recall_of(loan)->cause, CAUSE_OWNER_RETURN);
    ck_assert_int_eq(claim->start.verdict, VERDICT_KEPT);
}

STAGE_TEST(a_job_that_resumes_in_the_pod_that_replaces_one_is_seen_to)
{
    sell();
    struct world_job *loan =
        SUBMIT(borrower, 1, .conduct = WORLD_SAVES, .saves_every = 70 * S, .grace = 2 * S);
    run_for(loan, 100 * S);
    world_evict_pod(world, loan, loan->pods.items[0], API);
    world_run(world, MINUTE_MS);

    ck_assert_int_eq(only_for_pods(loan)->resume.outcome, OUTCOME_RESUMED);
    ck_assert_int_le(only_for_pods(loan)->lost_seconds, 30);
}

STAGE_TEST(a_tenant_who_evicts_its_pods_without_end_gets_only_so_many_receipts)
{
    sell();
    struct world_job *loan = SUBMIT(borrower, 1);

    for (int i = 0; i < 55; i++) {
        world_evict_pod(world, loan, loan->pods.items[i], API);
        world_run(world, 3 * S);
    }
    ck_assert_int_eq(loan->disruptions.count, 50);
}

static const struct {
    const char *reason;
    const char *credit; /* NULL if it gets no receipt */
} by_kueue[] = {
    {"ClusterQueueStopped", "100.00"},
    {"NodeFailures", "100.00"},
    {"PodsReadyTimeout", "0.00"},
    {"LocalQueueStopped", "0.00"},
    {"AdmissionCheck", "0.00"},
    {"DeactivatedDueToAdmissionCheck", "0.00"},
    {"Deactivated", NULL},
    {"SomethingNew", "0.00"},
    {"DeactivatedDueToMaximumExecutionTimeExceeded", NULL},
};

STAGE_TEST_EACH(work_that_kueue_evicts_gets_one_receipt_whatever_the_reason, COUNT_OF(by_kueue))
{
    sell();
    struct world_job *loan = SUBMIT(borrower, 1);
    world_run(world, loan->first_start + 100 * S - world->now);
    world_evict_for(world, loan, by_kueue[round].reason);
    world_run(world, MINUTE_MS);
    referee_crash(world, 0);
    world_run(world, MINUTE_MS);

    ck_assert_int_eq(loan->recalls.count, by_kueue[round].credit != NULL);
    if (!by_kueue[round].credit)
        return;
    ck_assert_int_eq(world_recall_of(loan)->cause, CAUSE_EXTERNAL);
    ck_assert_str_eq(world_recall_of(loan)->evicted_by, by_kueue[round].reason);
    ck_assert_int_eq(world_recall_of(loan)->lost_seconds, 100);
    ck_assert_str_eq(world_recall_of(loan)->billing.credit, by_kueue[round].credit);
    ck_assert(world_recall_of(loan)->resume.time);
}

STAGE_TEST(pods_that_outlast_kueues_eviction_can_still_be_recalled_and_are_credited_nothing)
{
    owner = tenant(2, PATIENT);
    borrower = tenant(0, "classes: [refunded]");
    world_set_policy(world, REFUNDED);
    struct world_job *loan = SUBMIT(borrower, 2, .orphans = true);

    world_evict_for(world, loan, "PodsReadyTimeout");
    loan->complaint = "it is backing off";
    world_run(world, MINUTE_MS);
    struct world_job *claim = SUBMIT(owner, 2);
    world_run(world, MINUTE_MS);
    ck_assert_int_eq(claim->start.verdict, VERDICT_KEPT);
    ck_assert_int_eq(loan->recalls.count, 2);
    ck_assert_str_eq(world_recall_of(loan)->billing.credit, "0.00");
}

/* A pod that failed earlier and is still there must not be taken for the one that has vanished. */
STAGE_TEST(a_pod_that_is_replaced_at_once_is_still_billed_after_a_restart)
{
    sell();
    struct world_job *loan = SUBMIT(borrower, 2);
    run_for(loan, 100 * S);
    world_end_pod(world, loan, loan->pods.items[0], false);
    run_for(loan, 115 * S);
    world_delete_pod(world, loan->pods.items[1], 0);
    run_for(loan, 135 * S);
    referee_crash(world, 0);
    run_for(loan, 200 * S);
    world_delete(world, loan);
    world_run(world, MINUTE_MS);

    ck_assert_str_eq(loan->start.billing.charge, "400.00");
}
