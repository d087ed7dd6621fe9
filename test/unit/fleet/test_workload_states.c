/* What a Workload's conditions and its pods say of it. */
#include "feed.h"

#define FLEET CLEANUP(fleet_free_at) struct fleet *fleet = fleet_new()
#define WORKLOAD(yaml) ((struct fleet_workload *)feed(fleet, FLEET_WORKLOAD, "ns/w", yaml))
#define CONDITION(text) "status: {conditions: [{" text "}]}\n"
#define RESERVED(status, reason, second)                                   \
    CONDITION("type: QuotaReserved, status: '" status "', reason: " reason \
              ", lastTransitionTime: '2027-01-01T00:00:0" #second "Z'")
#define OF(kind)                                                          \
    "metadata: {creationTimestamp: '2027-01-01T00:00:00Z', annotations: " \
    "{kueue.x-k8s.io/is-group-workload: 'true'}, ownerReferences: [{kind: " kind ", uid: j}]}\n"
#define MEMBER(annotations)                                                                  \
    "metadata: {labels: {kueue.x-k8s.io/managed: 'true', kueue.x-k8s.io/pod-group-name: w}," \
    " annotations: {" annotations "}}\n"

TEST(a_workload_whose_job_is_gone_has_not_failed)
{
    FLEET;
    const struct fleet_workload *workload =
        WORKLOAD(CONDITION("type: Finished, status: 'True', reason: OwnerNotFound"));

    ck_assert(workload->finished && !workload->failed);
    ck_assert_int_eq(workload->cut, FLEET_ORPHANED);
    ck_assert(WORKLOAD(CONDITION("type: Finished, status: 'True', reason: FailedToStart"))->failed);
}

static const struct {
    const char *yaml;
    enum fleet_bar bar;
} bars[] = {
    {"metadata: {annotations: {kueue.x-k8s.io/admission-gated-by: a.io/b}}", FLEET_ADMISSION_GATED},
    {"metadata: {annotations: {kueue.x-k8s.io/admission-gated-by: ''}}", FLEET_UNBARRED},
    {CONDITION("type: WaitingForReplacementPods, status: 'True'"), FLEET_AWAITS_REPLACEMENTS},
    {CONDITION("type: WaitingForReplacementPods, status: 'False'"), FLEET_UNBARRED},
    {"status: {admissionChecks: [{name: other, state: Retry}]}", FLEET_FAILED_CHECK},
    {"status: {admissionChecks: [{name: other, state: Rejected}]}", FLEET_FAILED_CHECK},
    {"status: {admissionChecks: [{name: other, state: Pending}]}", FLEET_UNBARRED},
};

TEST_EACH(what_keeps_a_workload_out_of_kueues_queues_is_read, COUNT_OF(bars))
{
    FLEET;

    ck_assert_int_eq(WORKLOAD(bars[round].yaml)->bar, bars[round].bar);
}

TEST(a_workload_that_comes_back_from_being_on_hold_is_submitted_anew)
{
    FLEET;
    int64_t first = WORKLOAD(OF("StatefulSet") RESERVED("True", "QuotaReserved", 0))->episode;

    ck_assert(WORKLOAD(OF("StatefulSet") RESERVED("False", "OnHold", 1))->finished);

    const struct fleet_workload *back = WORKLOAD(OF("StatefulSet") RESERVED("False", "Pending", 1));
    int64_t second = back->episode;
    ck_assert(!back->finished && back->submitted_at == NOW && second != first);
    ck_assert(WORKLOAD(OF("StatefulSet") RESERVED("True", "QuotaReserved", 5))->episode == second);
}

TEST_EACH(a_workload_has_the_annotations_of_its_pods_whichever_is_seen_first, 2)
{
    FLEET;

    if (round)
        ck_assert(WORKLOAD(OF("StatefulSet"))->lacks_pods);
    feed(fleet, FLEET_POD, "ns/p", MEMBER("reclaimd.io/class: a, reclaimd.io/checkpoint-dir: /c"));

    const struct fleet_workload *workload =
        round ? fleet_work(fleet, "w")->workload : WORKLOAD(OF("StatefulSet"));
    ck_assert_str_eq(workload->class_name, "a");
    ck_assert(workload->declares_checkpoint && workload->fleeting_folder && !workload->lacks_pods);
    feed(fleet, FLEET_POD, "ns/q", MEMBER("reclaimd.io/class: b"));
    ck_assert(workload->classes_differ);
    fleet_remove(fleet, FLEET_POD, "ns", "q", NULL);
    fleet_remove(fleet, FLEET_POD, "ns", "p", NULL);
    workload = WORKLOAD(OF("StatefulSet"));
    ck_assert(workload->lacks_pods && !workload->classes_differ);
    ck_assert_str_eq(workload->class_name, "a");
}

#define LONE(class_name, spec)                                                                   \
    "metadata: {labels: {kueue.x-k8s.io/managed: 'true'}, ownerReferences: [{kind: ReplicaSet, " \
    "controller: true, uid: r}], annotations: {reclaimd.io/class: " class_name "}}\nspec: " spec

TEST(a_pod_can_change_its_class_only_until_it_is_placed)
{
    FLEET;
    const struct fleet_workload *workload =
        WORKLOAD("metadata: {ownerReferences: [{kind: Pod, uid: p}]}");

    feed(fleet, FLEET_POD, "ns/p", LONE("a", "{}"));
    feed(fleet, FLEET_POD, "ns/p", LONE("b", "{nodeName: n}"));
    feed(fleet, FLEET_POD, "ns/p", LONE("c", "{nodeName: n}"));
    ck_assert_str_eq(workload->class_name, "b");
}
