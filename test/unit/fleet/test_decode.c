#include "feed.h"

#define FLEET CLEANUP(fleet_free_at) struct fleet *fleet = fleet_new()
#define assert_units(quantity, count) ck_assert_int_eq((int64_t)(quantity), (count)*1000)

TEST(a_pod_asks_for_its_containers_or_its_largest_init_container_beside_its_sidecars)
{
    FLEET;
    const struct fleet_pod *pod =
        feed(fleet, FLEET_POD, "ns/p",
             "spec:\n"
             "  overhead: {cpu: 1}\n"
             "  initContainers:\n"
             "  - {restartPolicy: Always, resources: {requests: {cpu: 2}}}\n"
             "  - {resources: {requests: {cpu: 8, gpu: 1}}}\n"
             "  containers:\n"
             "  - {resources: {requests: {cpu: 3}, limits: {cpu: 50, gpu: 4}}}\n"
             "  - {resources: {limits: {gpu: '2'}}}\n");

    assert_units(fleet_requested(&pod->requests, "cpu"), 11);
    assert_units(fleet_requested(&pod->requests, "gpu"), 6);
}

TEST(no_grace_is_shorter_than_a_kubelets_least)
{
    FLEET;
    const struct fleet_workload *workload =
        feed(fleet, FLEET_WORKLOAD, "ns/w",
             "spec: {podSets: [{template: {spec: {terminationGracePeriodSeconds: 0}}}]}\n");

    ck_assert_int_eq(workload->grace, 2 * SECOND_MS);
}

TEST(usage_leaves_out_pods_that_have_finished_for_good)
{
    FLEET;
    const struct fleet_workload *workload =
        feed(fleet, FLEET_WORKLOAD, "ns/w",
             "spec: {podSets: [{name: main, count: 4}]}\n"
             "status:\n"
             "  reclaimablePods: [{name: main, count: 1}]\n"
             "  admission:\n"
             "    clusterQueue: a\n"
             "    podSetAssignments:\n"
             "    - {name: main, count: 4, flavors: {gpu: h100}, resourceUsage: {gpu: 32}}\n");

    assert_units(workload->pod_sets.items->usage.items->quantity, 24);
}

TEST(a_compressed_topology_assignment_is_spelled_out)
{
    FLEET;
    const struct fleet_workload *workload =
        feed(fleet, FLEET_WORKLOAD, "ns/w",
             "spec: {podSets: [{name: main, count: 3}]}\n"
             "status:\n"
             "  admission:\n"
             "    podSetAssignments:\n"
             "    - name: main\n"
             "      topologyAssignment:\n"
             "        levels: [rack, host]\n"
             "        slices:\n"
             "        - domainCount: 2\n"
             "          podCounts: {individual: [1, 2]}\n"
             "          valuesPerLevel:\n"
             "          - universal: r1\n"
             "          - individual: {prefix: n-, roots: [a, b], suffix: .lan}\n");
    const struct fleet_domain *second = &workload->pod_sets.items->domains.items[1];

    ck_assert_int_eq(second->count, 2);
    ck_assert_str_eq(fleet_label_value(&second->labels, "rack"), "r1");
    ck_assert_str_eq(fleet_label_value(&second->labels, "host"), "n-b.lan");
}

TEST_EACH(a_fenced_limit_is_the_fences_until_an_operator_changes_it, 2)
{
    FLEET;
    AUTO_FREE char *yaml =
        mem_printf("metadata:\n"
                   "  annotations:\n"
                   "    reclaimd.io/fenced: '{\"limits\": [{\"flavor\": \"f\", \"resource\": "
                   "\"gpu\", \"fenced\": \"2\", \"was\": \"6\"}]}'\n"
                   "spec: {resourceGroups: [{flavors: [{name: f, resources: [{name: gpu, "
                   "lendingLimit: %d}]}]}]}",
                   round ? 3 : 2);
    const struct fleet_queue *queue = feed(fleet, FLEET_QUEUE, "q", yaml);

    assert_units(queue->quotas.items->lending_limit, round ? 3 : 6);
    ck_assert_int_eq(queue->quotas.items->fenced_to == FLEET_NO_LIMIT, round);
}

TEST(a_check_that_is_listed_for_only_some_flavors_does_not_gate_the_queue)
{
    FLEET;
    const struct fleet_queue *queue = feed(
        fleet, FLEET_QUEUE, "q",
        "spec:\n"
        "  admissionChecksStrategy: {admissionChecks: [{name: reclaimd, onFlavors: [f]}]}\n"
        "  resourceGroups:\n"
        "  - flavors: [{name: f, resources: [{name: gpu}]}, {name: g, resources: [{name: gpu}]}]");

    ck_assert(!queue->gated);
}

TEST(an_agent_cannot_date_its_report_ahead_or_put_control_characters_on_a_receipt)
{
    FLEET;
    const struct fleet_agent *agent =
        feed(fleet, FLEET_AGENT, "ns/p",
             "status: {checkpoint: {verdict: Valid, step: -5, reason: \"a\\eb\", verifiedAt: "
             "'2099-01-01T00:00:00Z'}}");

    ck_assert_int_eq(agent->checkpoint.reported_at, NOW);
    ck_assert_int_eq(agent->checkpoint.step, RECEIPT_NO_NUMBER);
    ck_assert_str_eq(agent->checkpoint.reason, "a?b");
}

TEST_EACH(an_object_of_the_wrong_shape_is_kept_as_an_empty_one, FLEET_KINDS)
{
    FLEET;

    ck_assert_ptr_nonnull(
        feed(fleet, round, "ns/odd",
             "data: 7\n"
             "spec: {podSets: [1, {count: -3, template: []}], resourceGroups: [{flavors: "
             "[{resources: [2]}]}],\n"
             "       containers: x, taints: [[]], levels: [{}], selector: 1, workload: []}\n"
             "status: {conditions: [null], admission: {podSetAssignments: {}}, checkpoint: [], "
             "runs: [1]}"));
    fleet_divide(fleet);
}
