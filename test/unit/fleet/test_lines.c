#include "feed.h"

#define ASKING(pod) "spec: {queueName: main, podSets: [{name: a, template: {spec: " pod "}}]}\n"
#define GPUS(count) "containers: [{resources: {limits: {gpu: " #count "}}}]"
#define USUAL ASKING("{" GPUS(1) "}")
#define AT(second) "metadata: {creationTimestamp: '2027-01-01T00:00:0" #second "Z'}\n"

#define FLEET CLEANUP(fleet_free_at) struct fleet *fleet = fleet_new()

TEST(work_that_asks_for_the_same_lines_up_by_age_and_then_by_uid)
{
    FLEET;

    feed(fleet, FLEET_WORKLOAD, "ns/c", AT(1) USUAL);
    feed(fleet, FLEET_WORKLOAD, "ns/a", AT(2) USUAL);
    feed(fleet, FLEET_WORKLOAD, "ns/d", AT(0) USUAL);
    feed(fleet, FLEET_WORKLOAD, "ns/b", AT(1) USUAL);
    fleet_remove(fleet, FLEET_WORKLOAD, "ns", "d", NULL);

    const struct fleet_line *line = fleet_work(fleet, "a")->line;
    ck_assert_uint_eq(line->works.count, 3);
    for (size_t i = 0; i < 3; i++)
        ck_assert_int_eq(line->works.items[i]->uid[0], "bca"[i]);
}

static const char *const unlike[] = {
    ASKING("{" GPUS(2) "}"),
    ASKING("{" GPUS(1) ", nodeSelector: {zone: a}}"),
    ASKING("{" GPUS(1) ", tolerations: [{key: a, operator: Exists}]}"),
    ASKING("{" GPUS(1) ", terminationGracePeriodSeconds: 1}"),
    USUAL "status: {requeueState: {requeueAt: '2027-01-01T00:00:00Z'}}",
    USUAL "status: {resourceRequests: [{name: a, resources: {gpu: 3}}]}",
    USUAL "status: {admission: {clusterQueue: q}}",
    "spec: {priority: 1, queueName: main, podSets: [{name: a, template: {spec: {" GPUS(1) "}}}]}",
    USUAL "metadata: {annotations: {reclaimd.io/spared: x}}",
};

TEST_EACH(work_leaves_its_line_when_it_comes_to_differ, COUNT_OF(unlike))
{
    FLEET;

    feed(fleet, FLEET_WORKLOAD, "ns/a", USUAL);
    feed(fleet, FLEET_WORKLOAD, "ns/b", USUAL);
    ck_assert_uint_eq(fleet_work(fleet, "a")->line->works.count, 2);
    feed(fleet, FLEET_WORKLOAD, "ns/b", unlike[round]);
    ck_assert_uint_eq(fleet_work(fleet, "a")->line->works.count, 1);

    const struct fleet_work *work = fleet_work(fleet, "b");
    ck_assert((work->line != NULL) != (work->scope->singles == work));
}

TEST(a_change_is_pressing_at_the_gate_in_a_recall_and_at_the_front_of_a_line)
{
    FLEET;

    feed(fleet, FLEET_WORKLOAD, "ns/a", USUAL);
    ck_assert(fleet_scope(fleet, "")->pressing);

    fleet_scope(fleet, "")->pressing = false;
    feed(fleet, FLEET_WORKLOAD, "ns/c", USUAL);
    ck_assert(!fleet_scope(fleet, "")->pressing);
    feed(fleet, FLEET_WORKLOAD, "ns/a",
         USUAL "status: {admission: {clusterQueue: q}, admissionChecks: [{name: reclaimd}]}");
    ck_assert(fleet_scope(fleet, "")->pressing);

    fleet_scope(fleet, "")->pressing = false;
    feed(fleet, FLEET_RECLAIM_RECEIPT, "ns/r",
         "spec: {workload: {name: b, uid: b}}\nstatus: {phase: Warned}");
    ck_assert(fleet_scope(fleet, "")->pressing);
}
