#include "feed.h"

#define FLEET CLEANUP(fleet_free_at) struct fleet *fleet = fleet_new()
#define FIRST "metadata: {annotations: {kueue.x-k8s.io/workload-slice-name: a}}\n"
#define AFTER(name)                                                   \
    "metadata: {annotations: {kueue.x-k8s.io/workload-slice-name: a," \
    " kueue.x-k8s.io/workload-slice-replacement-for: ns/" name "}}\n"
#define QUOTA "admission: {clusterQueue: q}"
#define ADMITTED "{type: Admitted, status: 'True', lastTransitionTime: '2027-01-01T00:00:00Z'}"
#define RUNS "status: {" QUOTA ", conditions: [" ADMITTED "]}"
#define REPLACED                                 \
    "status: {" QUOTA ", conditions: [" ADMITTED \
    ", {type: Finished, status: 'True', reason: WorkloadSliceReplaced}]}"
#define RECEIPT(uid, more) \
    "spec: {workload: {name: " uid ", uid: " uid ", firstSlice: a" more "}}\n"

static const char *stands_on(const struct fleet *fleet, const char *uid)
{
    const struct fleet_work *work = fleet_work(fleet, uid);

    ck_assert(!work->follows);
    return work->workload ? work->workload->object.name : NULL;
}

TEST(a_job_takes_up_a_new_slice_once_that_has_quota)
{
    FLEET;

    feed(fleet, FLEET_WORKLOAD, "ns/a", FIRST RUNS);
    feed(fleet, FLEET_WORKLOAD, "ns/b", AFTER("a"));
    ck_assert_str_eq(stands_on(fleet, "a"), "a");
    feed(fleet, FLEET_WORKLOAD, "ns/b", AFTER("a") "status: {" QUOTA "}");
    ck_assert_str_eq(stands_on(fleet, "a"), "b");
    feed(fleet, FLEET_WORKLOAD, "ns/a", FIRST REPLACED);
    ck_assert_str_eq(stands_on(fleet, "a"), "b");
    ck_assert(fleet_work(fleet, "b")->follows && !fleet_work(fleet, "a")->admission.end);

    fleet_remove(fleet, FLEET_WORKLOAD, "ns", "b", NULL);
    ck_assert_int_eq(fleet_work(fleet, "a")->workload->cut, FLEET_SUPERSEDED);
}

static const struct {
    enum fleet_kind kind;
    const char *name, *yaml;
} stored[] = {
    {FLEET_WORKLOAD, "ns/b", AFTER("a") REPLACED},
    {FLEET_WORKLOAD, "ns/c",
     AFTER("b") "status: {" QUOTA ", schedulingStats: {evictions: [{count: 1}]}}"},
    {FLEET_START_RECEIPT, "ns/own", RECEIPT("a", "") "status: {slice: {uid: c, attempt: 2}}"},
    {FLEET_START_RECEIPT, "ns/growth", RECEIPT("b", ", growthOf: a")},
};

TEST_EACH(a_job_outlives_its_first_slice_in_whatever_order_things_are_listed, 24)
{
    FLEET;
    size_t order[] = {0, 1, 2, 3}, code = (size_t)round;

    for (size_t left = COUNT_OF(order); left; code /= left--) {
        size_t next = order[code % left];

        order[code % left] = order[left - 1];
        feed(fleet, stored[next].kind, stored[next].name, stored[next].yaml);
    }
    ck_assert_str_eq(stands_on(fleet, "a"), "c");
    ck_assert_int_eq(fleet_work(fleet, "a")->workload->attempt, 3);
    ck_assert(fleet_work(fleet, "b")->follows && fleet_work(fleet, "c")->follows);

    fleet_remove(fleet, FLEET_WORKLOAD, "ns", "c", NULL);
    fleet_remove(fleet, FLEET_WORKLOAD, "ns", "b", NULL);
    ck_assert_ptr_null(stands_on(fleet, "a"));
}

TEST(a_new_slice_goes_on_with_the_attempt_that_is_running)
{
    FLEET;

    feed(fleet, FLEET_START_RECEIPT, "ns/own",
         RECEIPT("a", "") "status: {slice: {uid: a}, runs: [{attempt: 0}, {attempt: 4}]}");
    feed(fleet, FLEET_WORKLOAD, "ns/b", AFTER("a") RUNS);
    feed(fleet, FLEET_WORKLOAD, "ns/b", AFTER("a") RUNS);
    ck_assert_int_eq(fleet_work(fleet, "a")->admission.attempt, 4);
}

TEST(pods_belong_to_the_job_whichever_slice_they_name)
{
    FLEET;

    feed(fleet, FLEET_WORKLOAD, "ns/a", FIRST REPLACED);
    feed(fleet, FLEET_WORKLOAD, "ns/b", AFTER("a") RUNS);

    const void *pod = feed(fleet, FLEET_POD, "ns/p",
                           "metadata: {annotations: {kueue.x-k8s.io/workload-slice-name: a,"
                           " kueue.x-k8s.io/workload: b}}");
    ck_assert_ptr_eq(fleet_work(fleet, "a")->named->pods, pod);
}

/* Or the job would run with no pods to bill or to warn. */
TEST_EACH(a_pod_of_a_job_that_is_not_elastic_cannot_hide_behind_the_name_of_a_slice, 4)
{
    FLEET;
    const char *workload = "metadata: {ownerReferences: [{controller: true, uid: job}]}\n" RUNS;
    bool is_named = round & 1, pod_comes_first = round & 2;
    const char *yaml = is_named ? "metadata: {annotations: {kueue.x-k8s.io/workload-slice-name: x,"
                                  " kueue.x-k8s.io/workload: w}}"
                                : "metadata: {annotations: {kueue.x-k8s.io/workload-slice-name: x},"
                                  " ownerReferences: [{controller: true, uid: job}]}";

    if (pod_comes_first)
        feed(fleet, FLEET_POD, "ns/p", yaml);
    feed(fleet, FLEET_WORKLOAD, "ns/w", workload);
    if (!pod_comes_first)
        feed(fleet, FLEET_POD, "ns/p", yaml);

    const struct fleet_work *work = fleet_work(fleet, "w");
    const struct fleet_group *group = is_named ? work->named : work->owned;
    ck_assert_ptr_nonnull(group->pods);

    const void *pod = feed(fleet, FLEET_POD, "ns/p", yaml);
    ck_assert_ptr_eq(group->pods, pod);
}

TEST(a_receipt_that_names_no_first_slice_joins_the_job_of_its_workload)
{
    FLEET;

    feed(fleet, FLEET_START_RECEIPT, "ns/old", "spec: {workload: {name: b, uid: b}}");
    const void *pod = feed(fleet, FLEET_POD, "ns/p",
                           "metadata: {annotations: {kueue.x-k8s.io/workload-slice-name: a,"
                           " kueue.x-k8s.io/workload: b}}");
    feed(fleet, FLEET_WORKLOAD, "ns/a", FIRST REPLACED);
    feed(fleet, FLEET_WORKLOAD, "ns/b", AFTER("a") RUNS);
    ck_assert_str_eq(stands_on(fleet, "b"), "b");
    ck_assert_ptr_eq(fleet_work(fleet, "b")->named->pods, pod);
}
