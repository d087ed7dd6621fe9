"""What Kueue's Workloads do not say of themselves: whether they can start, and whose pods are."""

import time
from collections.abc import Iterator

import pytest
from meter import closed_receipt

from lab import Cohort, Lab, Object, Tenant, dig, kinds, kueue, policy_of, promising, wait_for
from lab.objects import is_true, merged
from lab.scene import CHEAP, DEAR, NOTICE, RESERVED, SPOT, in_class, run
from lab.witness import assert_evicted, assert_started, assert_untouched, time_of

GATED_BY = "kueue.x-k8s.io/admission-gated-by"

# Kueue refuses to start with the first off and any of the others on.
TOPOLOGY_GATES = [
    "TopologyAwareScheduling",
    "TASProfileMixed",
    "TASFailedNodeReplacement",
    "TASFailedNodeReplacementFailFast",
    "TASReplaceNodeOnPodTermination",
    "TASReplaceNodeDueToNotReadyOverFixedTime",
    "TASReplaceNodeOnNodeTaints",
    "TASMultiLayerTopology",
    "TASHandleOverlappingFlavors",
    "TASRecomputeAssignmentWithinSchedulingCycle",
]


def two_tenants(cohort: Cohort, promise: Object = RESERVED) -> tuple[Tenant, Tenant]:
    owner, borrower = cohort.tenant("owner", 8), cohort.tenant("borrower")
    cohort.policy(policy_of({owner: promise, borrower: [SPOT, CHEAP, DEAR]}))
    return owner, borrower


def scale(work: kinds.Work, replicas: int) -> None:
    work.api.patch(work.kind, work.name, work.namespace, {"spec": {"replicas": replicas}})


def test_a_statefulset_at_zero_is_no_claim_and_is_new_work_when_it_is_scaled_up(
    cohort: Cohort,
) -> None:
    owner, borrower = two_tenants(cohort)
    server = kinds.submit(cohort, owner, "StatefulSet", "server", 4, pods=2)
    assert_started(server)

    scale(server, 0)
    first = closed_receipt(server)
    loan = run(cohort, borrower, "loan", 8)
    if kueue.version() < (0, 18):  # it deletes the Workload
        assert dig(first, "status.runs.0.end") == "Deleted"
    else:
        assert dig(first, "status.runs.0.end") == "Stopped"
        wait_for(
            "the gate's answer to be taken back",
            lambda: dig(server.workloads(), "0.status.admissionChecks.0.state") == "Pending",
        )
    assert_untouched(loan)

    scaled_at = time.time()
    scale(server, 2)
    wait_for("a second receipt", lambda: len(server.receipts("StartReceipt")) == 2)
    second = assert_started(server)
    assert_evicted(loan, NOTICE)
    assert time_of(second, "claimedAt") >= scaled_at - 1
    assert time_of(second, "quota.decidedAt") <= server.history("start")[2].time
    assert len(dig(second, "status.runs")) == 1
    assert server.receipts("StartReceipt")[0]["status"] == first["status"]


def test_a_job_is_no_claim_until_its_admission_gate_is_lifted(cohort: Cohort) -> None:
    owner, borrower = two_tenants(cohort)
    loan, other = run(cohort, borrower, "loan", 7), run(cohort, borrower, "other", 1)
    gate = {"metadata": {"annotations": {GATED_BY: "example.com/approval"}}}
    gated = cohort.submit(owner, "gated", 7, patch=gate)
    if GATED_BY not in dig(gated.workload(), "metadata.annotations", {}):
        pytest.skip("this Kueue has no admission gates")

    assert_started(cohort.submit(owner, "later", 1))
    assert_evicted(other, NOTICE)
    assert_untouched(loan)
    assert not gated.receipts("StartReceipt")

    lifted_at = time.time()
    lifted = {"metadata": {"annotations": {GATED_BY: None}}}
    cohort.api.patch("Job", gated.name, gated.namespace, lifted)
    assert time_of(assert_started(gated), "claimedAt") >= lifted_at


def test_a_recalled_group_of_pods_takes_no_quota_until_its_pods_are_replaced(
    cohort: Cohort,
) -> None:
    owner, borrower = two_tenants(cohort)
    members = kinds.manifests(cohort, borrower, "PodGroup", "loan", 4, pods=2)
    loan = kinds.create(cohort, members)
    loan.wait_running()
    claim = cohort.submit(owner, "claim", 8)
    assert_started(claim)
    assert_evicted(loan, NOTICE)

    claim.delete()
    run(cohort, borrower, "next", 8).delete()
    wait_for(
        "it to say what it lacks",
        lambda: dig(loan.start_receipt(), "status.reason") == "NoPods",
        detail=loan.describe,
    )
    assert not dig(cohort.api.get("Workload", "loan", loan.namespace), "status.admission")

    for pod in members:
        cohort.api.create(merged(pod, {"metadata": {"name": pod["metadata"]["name"] + "-again"}}))
    loan.wait_running()


def test_a_job_that_is_deleted_has_not_failed(cohort: Cohort) -> None:
    owner, _ = two_tenants(cohort)
    job = cohort.submit(owner, "job", 8)
    assert_started(job)
    # As when the garbage collector is slower than Kueue. 0.17 leaves it all to the collector.
    if kueue.version() >= (0, 18):
        orphan = {"metadata": {"ownerReferences": None}}
        cohort.api.patch("Workload", job.workload()["metadata"]["name"], job.namespace, orphan)
    job.delete()

    receipt = closed_receipt(job)
    assert dig(receipt, "status.runs.0.end") == "Deleted"
    assert dig(receipt, "status.reason") == "Deleted"


def test_a_jobsets_own_first_step_is_not_the_providers_miss(cohort: Cohort) -> None:
    owner, _ = two_tenants(cohort, promising("12s", startAllowance="2s", lateCreditPercent=100))
    (jobset,) = kinds.manifests(cohort, owner, "JobSet", "train", 8)
    waits = ("sh", "-c", "until [ -e /checkpoints/go ]; do sleep 0.2; done")
    (fetch,) = kinds.manifests(cohort, owner, "JobSet", "train", 0, command=waits)
    first, second = dig(fetch, "spec.replicatedJobs.0"), dig(jobset, "spec.replicatedJobs.0")
    first["name"] = "initializer"
    dig(first, "template.spec.template.spec")["nodeSelector"] = cohort.labels
    second["dependsOn"] = [{"name": "initializer", "status": "Complete"}]
    jobset["spec"]["replicatedJobs"] = [first, second]
    job = kinds.create(cohort, [jobset], pods=1)

    assert dig(job.wait_for_verdict("Missed"), "status.failure.owner") == "Tenant"
    (job.checkpoints / "go").touch()
    wait_for("its start", lambda: dig(job.start_receipt(), "status.actualStart"), 60, job.describe)
    assert dig(job.start_receipt(), "status.failure.owner") == "Tenant"


@pytest.mark.parametrize("kind", ["Pod", "Deployment", "StatefulSet"])
def test_pods_have_the_class_and_the_checkpoint_folder_that_they_name(
    cohort: Cohort, kind: str
) -> None:
    owner, borrower = two_tenants(cohort)
    wishes = {**in_class(DEAR), "reclaimd.io/checkpoint-dir": "/checkpoints"}
    loan = kinds.submit(cohort, borrower, kind, "loan", 8, annotations=wishes)
    loan.wait_running()
    assert dig(loan.start_receipt(), "spec.class") == "dear"

    (pod,) = loan.pods()
    cheaper = {"metadata": {"annotations": in_class(CHEAP)}}
    borrower.user().patch("Pod", pod["metadata"]["name"], loan.namespace, cheaper)
    cohort.submit(owner, "claim", 8)

    recall = assert_evicted(loan, NOTICE)
    assert dig(recall, "spec.class") == "dear"
    assert dig(recall, "spec.recipe") == "unused"
    assert dig(loan.receipts("StartReceipt")[0], "status.runs.0.perHour") == "24.00"


def test_pods_that_are_older_than_their_workload_belong_to_it(cohort: Cohort) -> None:
    owner, borrower = two_tenants(cohort)
    cohort.api.patch("ClusterQueue", borrower.name, None, {"spec": {"stopPolicy": "Hold"}})
    wait_for("Kueue to stop the queue", lambda: not is_true(borrower.queue(), "Active"))
    (statefulset,) = kinds.manifests(cohort, borrower, "StatefulSet", "loan", 8)
    loan = kinds.create(cohort, [statefulset])
    (pod,) = wait_for("its pod", loan.pods)
    (first,) = wait_for("its Workload", loan.workloads)
    born = pod["metadata"]["creationTimestamp"]
    wait_for("the next second", lambda: time.strftime("%FT%TZ", time.gmtime()) > born)

    # Kueue makes it again, and leaves alone a pod that has not started.
    name = first["metadata"]["name"]
    cohort.api.patch("Workload", name, loan.namespace, {"metadata": {"finalizers": None}})
    cohort.api.delete("Workload", name, loan.namespace)
    cohort.api.patch("StatefulSet", "loan", loan.namespace, {"metadata": {"labels": {"a": "b"}}})
    wait_for(
        "a later one", lambda: dig(loan.workloads(), "0.metadata.creationTimestamp", "") > born
    )
    cohort.api.patch("ClusterQueue", borrower.name, None, {"spec": {"stopPolicy": "None"}})
    loan.wait_running()
    assert [event.uid for event in loan.history("start")] == [pod["metadata"]["uid"]]

    assert_started(cohort.submit(owner, "claim", 8))
    assert_evicted(loan, NOTICE)


def test_a_job_that_tells_disruption_from_failure_is_queued_again(cohort: Cohort) -> None:
    owner, borrower = two_tenants(cohort)
    rules = [
        {"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget"}]},
        {"action": "FailJob", "onExitCodes": {"operator": "NotIn", "values": [0]}},
    ]
    policy = {"spec": {"podFailurePolicy": {"rules": rules}}}
    loans = [cohort.submit(borrower, f"loan-{n}", 2, patch=policy) for n in range(4)]
    for loan in loans:
        loan.wait_running()
    claim = cohort.submit(owner, "claim", 8)
    assert_started(claim)
    claim.delete()

    for loan in loans:
        loan.wait_for_event("start", 2)
        assert not is_true(loan.get(), "Failed")


@pytest.fixture
def cohort_without_topology(monkeypatch: pytest.MonkeyPatch) -> Iterator[Cohort]:
    monkeypatch.setenv("RECLAIMD_LAB_GATES_OFF", ",".join(TOPOLOGY_GATES))
    with Lab.start() as lab:
        yield lab.cohort()


@pytest.mark.long
def test_pods_are_found_without_topology_aware_scheduling(cohort_without_topology: Cohort) -> None:
    cohort = cohort_without_topology
    owner, borrower = two_tenants(cohort)
    names = ["JobSet", "TrainJob", "RayCluster", "LeaderWorkerSet", "StatefulSet", "Deployment"]
    loans = [kinds.submit(cohort, borrower, kind, kind.lower()) for kind in [*names, "PodGroup"]]
    for loan in loans:
        loan.wait_running(120)
    assert not dig(
        cohort.api.list("Workload", borrower.namespace), "0.spec.podSets.0.topologyRequest"
    )

    assert_started(cohort.submit(owner, "claim", 8))
    for loan in loans:
        assert_evicted(loan, NOTICE)
