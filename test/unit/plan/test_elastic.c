/* Elastic jobs, across their slices. */
#include "fed_cohort.h"
#include "plan/snapshot/growth.h"

enum stand { AT_GATE, ADMITTED, REPLACED };

/* "ns/a" is the first slice, and "ns/b" replaces it. Their kind cannot be scaled back. */
static void feed_slice(const char *name, int pods, int gpus, enum stand stand)
{
    AUTO_FREE char *yaml = mem_printf(
        "metadata: {creationTimestamp: " LONG_AGO ", annotations: {" FLEET_FIRST_SLICE ": a%s}}\n"
        "spec: {queueName: q, podSets: [{name: main, count: %d, template: {spec: "
        "{containers: [{resources: {limits: {" GPU ": %d}}}]}}}]}\n"
        "status: {admission: {clusterQueue: q, podSetAssignments: [{name: main, count: %d, "
        "flavors: {" GPU ": f}, resourceUsage: {" GPU ": %d}}]}, "
        "admissionChecks: [{name: reclaimd, state: %s, message: '" FLEET_READY_MESSAGE "'}], "
        "conditions: [%s%s]}",
        text_equal(name, "ns/a") ? "" : ", kueue.x-k8s.io/workload-slice-replacement-for: ns/a",
        pods, gpus, pods, pods * gpus, stand == AT_GATE ? "Pending" : "Ready",
        stand == AT_GATE ? "" : TRUE_SINCE("Admitted"),
        stand == REPLACED ? ", {type: Finished, status: 'True', reason: WorkloadSliceReplaced}"
                          : "");

    feed(fleet, FLEET_WORKLOAD, name, yaml);
}

static void feed_pod(int gpus, int grace)
{
    AUTO_FREE char *yaml = mem_printf(
        "metadata: {creationTimestamp: " LONG_AGO ", annotations: {" FLEET_FIRST_SLICE ": a}}\n"
        "spec: {nodeName: n, terminationGracePeriodSeconds: %d, "
        "containers: [{resources: {limits: {" GPU ": %d}}}]}\n"
        "status: {phase: Running, containerStatuses: [{state: {running: {startedAt: " LONG_AGO
        "}}}]}",
        grace, gpus);

    feed(fleet, FLEET_POD, "ns/p", yaml);
}

static void run_first_slice(int gpus)
{
    feed_slice("ns/a", 1, gpus, ADMITTED);
    feed_pod(gpus, 30);
    keep_receipts();
}

static void grow(int gpus_before, int pods, int gpus)
{
    feed_slice("ns/b", pods, gpus, AT_GATE);
    feed_slice("ns/a", 1, gpus_before, REPLACED);
    keep_receipts();
}

static const struct reclaim_receipt *recall_of_the_job(void)
{
    const struct fleet_work *work = fleet_work(fleet, "a");

    ck_assert_uint_eq(work->recalls.count, 1);
    return &work->recalls.items[0]->record;
}

/* It is firm, and asks for more than its tenant owns. */
static void outgrow(const char *more)
{
    open_cohort(PROMISES ", " YIELDS, more);
    run_first_slice(2);
    grow(2, 3, 2);
    now += GROWTH_SCALING_MS;
    keep_receipts();
}

TEST(a_recall_for_its_own_growth_earns_a_tenant_no_credit)
{
    outgrow("");
    ck_assert_int_eq(recall_of_the_job()->cause, CAUSE_GROWTH);
    ck_assert_int_eq(recall_of_the_job()->recalled_for, ACCOUNT_OWN);
}

TEST(a_tenant_cannot_pause_its_cohort_by_growing)
{
    outgrow("maxRecalledPerHour: {" GPU ": 1},");
    ck_assert(!planned(PLAN_PAUSE));
    ck_assert_int_eq(recall_of_the_job()->cause, CAUSE_GROWTH);
}

TEST(the_growth_of_a_loan_is_no_claim_on_the_quota_that_the_loan_overdraws)
{
    open_cohort(PROMISES ", " YIELDS, "");
    feed_slice("ns/a", 3, 2, ADMITTED);
    keep_receipts();
    feed_slice("ns/b", 4, 2, AT_GATE);
    feed_slice("ns/a", 3, 2, REPLACED);
    keep_receipts();

    const struct start_receipt *growth = &fleet_work(fleet, "b")->start->record;
    ck_assert_int_eq(growth->quota.ownership, OWNERSHIP_BORROWED);
    ck_assert(!growth->promised_start);
}

/* Kueue compares only the counts of two slices, and a Ray cluster's templates can be edited. */
TEST_EACH(a_slice_with_larger_pods_is_judged_even_if_it_has_no_more_of_them, 2)
{
    open_cohort(PROMISES, "");
    run_first_slice(1);
    grow(1, 1, round ? 8 : 4);
    ck_assert_int_eq(planned(PLAN_ANSWER) != NULL, !round);
}

TEST_EACH(a_pod_with_more_grace_than_was_admitted_is_deleted_before_anything_else_can, 2)
{
    open_cohort(YIELDS, "");
    run_first_slice(8);
    feed_pod(8, round ? 86400 : 30);
    feed_queue("idle", 0);
    feed(fleet, FLEET_RECLAIM_RECEIPT, "ns/recall",
         "metadata: {labels: {" RECEIPT_OPEN_LABEL ": 'true'}}\n"
         "spec: {workload: {name: a, uid: a, firstSlice: a}, mode: enforce, number: 1, "
         "graceSeconds: 30}\n"
         "status: {phase: Warned, cause: Growth, announcedAt: " LONG_AGO ", noticeAt: " LONG_AGO
         ", evictAt: '2027-01-15T08:00:00Z'}");
    feed_slice("ns/b", 2, 8, AT_GATE);
    replan();

    const struct plan_write *deletion = planned(PLAN_DELETE_POD);
    ck_assert_int_eq(deletion ? deletion->grace_seconds : 0, round ? 30 : 0);
    ck_assert_int_eq(planned(PLAN_HOLD) != NULL, !round);

    /* A deletion that is refused puts the eviction off by no more than a second. */
    now += SECOND_MS;
    replan();
    ck_assert(planned(PLAN_HOLD));
}

TEST_EACH(a_pod_with_more_grace_that_starts_after_the_eviction_is_deleted_at_once, 2)
{
    open_cohort(YIELDS, "");
    run_first_slice(8);
    feed(fleet, FLEET_WORKLOAD, "ns/a",
         "metadata: {annotations: {" FLEET_FIRST_SLICE ": a}}\n"
         "spec: {queueName: q, active: false, podSets: [{name: main, count: 1}]}\n"
         "status: {schedulingStats: {evictions: [{count: 1}]}, "
         "conditions: [" TRUE_SINCE("Evicted") "]}");
    feed(fleet, FLEET_RECLAIM_RECEIPT, "ns/recall",
         "metadata: {labels: {" RECEIPT_OPEN_LABEL ": 'true'}}\n"
         "spec: {workload: {name: a, uid: a, firstSlice: a}, mode: enforce, number: 1, "
         "cohort: c, clusterQueue: q, graceSeconds: 30}\n"
         "status: {phase: Evicted, cause: OwnerReturn, announcedAt: " LONG_AGO
         ", evictedAt: '2027-01-15T08:00:00Z'}");
    feed_pod(8, round ? 86400 : 30);
    now += SECOND_MS;
    replan();

    const struct plan_write *deletion = planned(PLAN_DELETE_POD);
    ck_assert_int_eq(deletion ? deletion->grace_seconds : 0, round ? 29 : 0);
}

TEST(work_that_takes_no_quota_is_not_said_to_be_older_than_the_policy)
{
    open_cohort(PROMISES, "");
    feed(fleet, FLEET_WORKLOAD, "ns/w",
         "spec: {queueName: q, podSets: [{name: main, count: 1}]}\n"
         "status: {admission: {clusterQueue: q, podSetAssignments: [{name: main}]}, "
         "conditions: [" TRUE_SINCE("Admitted") "]}");
    keep_receipts();
    ck_assert_str_eq(fleet_work(fleet, "w")->start->record.quota.message,
                     "it takes no quota, so it needs no terms");
}
