#include "feed.h"
#include "fleet/job_name.h"

#define FLEET CLEANUP(fleet_free_at) struct fleet *fleet = fleet_new()
#define POD "{apiVersion: v1, kind: Pod, name: p, uid: p}"
#define GROUP "annotations: {kueue.x-k8s.io/is-group-workload: 'true'}"

static struct receipt_subject name_of(struct fleet *fleet, const char *workload)
{
    struct receipt_subject subject = {0};

    fleet_name_job(fleet, feed(fleet, FLEET_WORKLOAD, "ns/w", workload), &subject);
    return subject;
}

static void feed_pod(struct fleet *fleet, const char *hash)
{
    AUTO_FREE char *yaml = mem_printf(
        "metadata:\n"
        "  labels: {pod-template-hash: %s}\n"
        "  ownerReferences: [{kind: ReplicaSet, name: my-web-5d9c, uid: r, controller: true}]\n",
        hash);

    feed(fleet, FLEET_POD, "ns/p", yaml);
}

TEST(a_kind_is_known_in_any_version_of_its_own_group_only)
{
    ck_assert_str_eq(fleet_job_kind("ray.io/v1alpha1", "RayJob")->plural, "rayjobs");
    ck_assert_str_eq(fleet_job_kind("v1", "Pod")->plural, "pods");
    ck_assert_ptr_null(fleet_job_kind("batch.volcano.sh/v1alpha1", "Job"));
    ck_assert_ptr_null(fleet_job_kind("scheduling.x-k8s.io/v1alpha1", "PodGroup"));
    ck_assert_ptr_null(fleet_job_kind(NULL, NULL));
}

TEST(a_stateful_set_names_the_workload_that_its_pods_own_too)
{
    FLEET;
    struct receipt_subject subject =
        name_of(fleet, "metadata: {" GROUP ", ownerReferences: [" POD
                       ", {apiVersion: apps/v1, kind: StatefulSet, name: db, uid: s}, " POD "]}");

    ck_assert_str_eq(subject.job_kind, "StatefulSet");
    ck_assert_str_eq(subject.job_name, "db");
    ck_assert(!fleet_subject_is(&subject, KIND_BARE_PODS));
}

TEST(a_group_of_pods_goes_by_the_name_of_the_group)
{
    FLEET;
    struct receipt_subject subject =
        name_of(fleet, "metadata: {" GROUP ", ownerReferences: [" POD "]}");

    ck_assert_str_eq(subject.job_kind, "PodGroup");
    ck_assert_str_eq(subject.job_name, "w");
    ck_assert(fleet_subject_is(&subject, KIND_BARE_PODS));
}

TEST(a_pod_goes_by_its_deployment_once_it_is_seen_and_after_it_is_gone)
{
    FLEET;
    struct receipt_subject subject = name_of(fleet, "metadata: {ownerReferences: [" POD "]}");
    const struct fleet_workload *workload = fleet_find(fleet, FLEET_WORKLOAD, "ns", "w");

    ck_assert_str_eq(subject.job_name, "p");
    feed_pod(fleet, "5d9c");
    fleet_name_job(fleet, workload, &subject);
    ck_assert_str_eq(subject.job_name, "my-web");
    ck_assert(fleet_subject_is(&subject, KIND_BARE_PODS));

    subject.job_name = "my-web";
    fleet_remove(fleet, FLEET_POD, "ns", "p", NULL);
    fleet_name_job(fleet, workload, &subject);
    ck_assert_str_eq(subject.job_kind, "Deployment");
}

TEST(a_replica_set_of_no_deployment_gives_no_name)
{
    FLEET;

    feed_pod(fleet, "other");
    ck_assert_str_eq(name_of(fleet, "metadata: {ownerReferences: [" POD "]}").job_kind, "Pod");
}
