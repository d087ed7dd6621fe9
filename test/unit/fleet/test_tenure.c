/* What a kubelet's status says of the time for which a pod had its devices. */
#include "feed.h"

#define AT(time) "'2027-01-15T07:" time "Z'"
#define MINUTES_AGO(count) (NOW - (count)*MINUTE_MS)
#define PLACED "{type: PodScheduled, status: 'True', lastTransitionTime: " AT("30:00") "}"
#define ON_NODE "spec: {nodeName: n}\n"
#define RAN(from, to) "{terminated: {startedAt: " from ", finishedAt: " to "}}"

static const struct {
    const char *yaml;
    instant_ms from, until;
} tenures[] = {
    /* An init container, and a sidecar that is the last to stop. */
    {ON_NODE
     "status: {phase: Succeeded, conditions: [" PLACED "], initContainerStatuses: [{state: " RAN(
         AT("31:00"), AT("45:00")) "}], containerStatuses: [{state: " RAN(AT("35:00"),
                                                                          AT("44:00")) "}]}",
     MINUTES_AGO(29), MINUTES_AGO(15)},
    /* Beside a container that never starts. */
    {ON_NODE "status: {phase: Pending, conditions: [" PLACED
             "], containerStatuses: [{state: {running: {startedAt: " AT(
                 "31:00") "}}}, {state: {waiting: {reason: ErrImagePull}}}]}",
     MINUTES_AGO(29), TIME_UNSET},
    /* Failed for its lost node, which never said that it had stopped. */
    {ON_NODE
     "status: {phase: Failed, conditions: [" PLACED
     ", {type: DisruptionTarget, lastTransitionTime: " AT(
         "40:00") "}], containerStatuses: [{state: {running: {startedAt: " AT("31:00") "}}}]}",
     MINUTES_AGO(29), MINUTES_AGO(20)},
    /* Its node's clock is behind. */
    {ON_NODE "status: {phase: Succeeded, conditions: [" PLACED
             "], containerStatuses: [{state: " RAN(AT("01:00"), AT("11:00")) "}]}",
     MINUTES_AGO(30), MINUTES_AGO(20)},
};

TEST_EACH(a_pod_holds_its_devices_from_its_first_container_to_its_last, COUNT_OF(tenures))
{
    CLEANUP(fleet_free_at) struct fleet *fleet = fleet_new();
    const struct fleet_pod *pod = feed(fleet, FLEET_POD, "ns/p", tenures[round].yaml);

    ck_assert_int_eq(pod->tenure.from, tenures[round].from);
    ck_assert_int_eq(pod->tenure.until, tenures[round].until);
}

#define NO_SANDBOX "status: {conditions: [{type: PodReadyToStartContainers, status: 'False'}]}"

static const struct {
    const char *yaml;
    enum fleet_obstacle obstacle;
} obstacles[] = {
    {"spec: {schedulingGates: [{name: kueue.x-k8s.io/topology}]}", FLEET_NO_OBSTACLE},
    {"spec: {schedulingGates: [{name: example.com/go}]}", FLEET_GATED},
    {"spec: {schedulerName: nobody}", FLEET_OTHER_SCHEDULER},
    {"status: {conditions: [{type: PodScheduled, message: 'pod has unbound immediate "
     "PersistentVolumeClaims'}]}",
     FLEET_NO_VOLUME},
    {"spec: {nodeName: n, volumes: [{name: keys, secret: {secretName: s}}]}\n" NO_SANDBOX,
     FLEET_UNMOUNTED},
    {"spec: {nodeName: n, volumes: [{name: kube-api-access-x, projected: {sources: [{configMap: "
     "{name: ca}}]}}]}\n" NO_SANDBOX,
     FLEET_NO_OBSTACLE},
};

TEST_EACH(only_what_its_tenant_gave_it_is_a_pods_obstacle, COUNT_OF(obstacles))
{
    CLEANUP(fleet_free_at) struct fleet *fleet = fleet_new();
    const struct fleet_pod *pod = feed(fleet, FLEET_POD, "ns/p", obstacles[round].yaml);

    ck_assert_int_eq(pod->obstacle, obstacles[round].obstacle);
}

TEST(kueues_words_say_whom_a_workload_was_preempted_for)
{
    CLEANUP(fleet_free_at) struct fleet *fleet = fleet_new();
    const struct fleet_workload *workload =
        feed(fleet, FLEET_WORKLOAD, "ns/w",
             "status: {conditions: [{type: Evicted, status: 'True', reason: Preempted, message: "
             "'Preempted to accommodate a workload (UID: 1a-2b, JobUID: 3c) due to prioritization "
             "in the ClusterQueue'}]}");

    ck_assert_str_eq(workload->preemptor_uid, "1a-2b");
    ck_assert(workload->preempted_within);
}
