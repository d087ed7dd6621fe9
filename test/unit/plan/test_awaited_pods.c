/* A Workload that is made for pods can be seen before they are. */
#include "fed_cohort.h"

/* Its queue may borrow, and Kueue has no room for it if `gpus` is over 20. */
static void feed_group(int gpus, const char *held, const char *status)
{
    AUTO_FREE char *yaml = mem_printf(
        "metadata: {creationTimestamp: '2027-01-15T08:00:00Z', ownerReferences: [{kind: "
        "LeaderWorkerSet, uid: j}], annotations: {kueue.x-k8s.io/is-group-workload: 'true'%s}}\n"
        "spec: {queueName: q, active: %s, podSets: [{name: main, count: 1, template: {spec: "
        "{containers: [{resources: {limits: {" GPU ": %d}}}]}}}]}\nstatus: {%s}",
        held, *held ? "false" : "true", gpus, status);

    feed(fleet, FLEET_WORKLOAD, "ns/w", yaml);
}

TEST_EACH(its_pods_get_a_moment_whether_or_not_kueue_has_listed_the_check, 2)
{
    open_cohort(YIELDS, "");
    AUTO_FREE char *status =
        mem_printf("admission: {clusterQueue: q, podSetAssignments: [{name: main, count: 1, "
                   "flavors: {" GPU ": f}, resourceUsage: {" GPU ": 1}}]}, admissionChecks: [%s]",
                   round ? "{name: reclaimd, state: Pending}" : "");

    feed_group(1, "", status);
    keep_receipts();
    ck_assert_ptr_null(planned(PLAN_HOLD));

    now += MINUTE_MS;
    keep_receipts();
    ck_assert_str_eq(planned(PLAN_HOLD)->hold.reason, "NoPods");
}

TEST(once_they_are_there_it_goes_back_to_its_queue_though_it_has_no_room)
{
    open_cohort(YIELDS, "");
    feed_group(24, ", reclaimd.io/held: '{\"reason\": \"NoPods\"}'", "");
    keep_receipts();
    ck_assert_ptr_null(planned(PLAN_RELEASE));

    feed(fleet, FLEET_POD, "ns/p",
         "metadata: {labels: {kueue.x-k8s.io/managed: 'true', kueue.x-k8s.io/pod-group-name: w}}");
    keep_receipts();
    ck_assert_ptr_nonnull(planned(PLAN_RELEASE));
}
