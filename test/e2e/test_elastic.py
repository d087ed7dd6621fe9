"""An elastic job is one job across its slices, and growth never stops its pods without notice."""

import json

import pytest
from meter import assert_billed_as_it_ran

from lab import Cohort, Lab, Object, Tenant, dig, kinds, kueue, policy_of, promising, wait_for
from lab.objects import is_true, merged
from lab.scene import NOTICE, RESERVED, SPOT, run
from lab.terms import priced
from lab.witness import assert_evicted, assert_untouched, is_open, time_of, wait_for_reason

pytestmark = pytest.mark.skipif(kueue.version() < (0, 18), reason="elastic jobs are off by default")

GPUS = 2  # of each pod
KINDS = ["Job", "RayCluster"]


def two_tenants(cohort: Cohort, promise: Object = RESERVED) -> tuple[Tenant, Tenant]:
    """The owner has 8 GPUs, and 4 more are idle."""
    owner, borrower = cohort.tenant("owner", 8), cohort.tenant("borrower")
    cohort.tenant("idle", 4)
    cohort.policy(policy_of({owner: priced(promise, "3600"), borrower: priced(SPOT, "3600")}))
    return owner, borrower


def run_elastic(cohort: Cohort, tenant: Tenant, kind: str, **group: object) -> kinds.Work:
    """With two pods that have GPUs. `group` goes into a Ray cluster's group of workers."""
    (job,) = kinds.manifests(cohort, tenant, kind, "elastic", GPUS, pods=2)
    job["metadata"]["annotations"] = {"kueue.x-k8s.io/elastic-job": "true"}
    if kind == "Job":
        job = merged(job, {"spec": {"completions": 100, "completionMode": None}})
    else:
        dig(job, "spec.workerGroupSpecs.0").update(group)
    work = kinds.create(cohort, [job])
    wait_for_pods(work, 2)
    wait_for_reason(work, "Running")
    return work


def size_path(work: kinds.Work) -> str:
    return "spec.parallelism" if work.kind == "Job" else "spec.workerGroupSpecs.0.replicas"


def scale(work: kinds.Work, size: int) -> None:
    patch = [{"op": "replace", "path": "/" + size_path(work).replace(".", "/"), "value": size}]
    work.api.patch(work.kind, work.name, work.namespace, patch, how="json")


def wait_for_pods(work: kinds.Work, count: int) -> None:
    count += work.kind == "RayCluster"
    wait_for(f"{count} pods of {work}", lambda: work.running() == count, detail=work.describe)


def receipts(work: kinds.Work) -> tuple[Object, list[Object]]:
    """The job's own, and those of its growths."""
    both = work.receipts("StartReceipt")
    (own,) = (each for each in both if not dig(each, "spec.workload.growthOf"))
    return own, [each for each in both if each is not own]


def wait_for_growth(work: kinds.Work, verdict: str) -> Object:
    def closed() -> Object | None:
        growths = receipts(work)[1]  # those of one second have no order
        return None if any(map(is_open, growths)) else growths[-1]

    growth = wait_for(f"the growth of {work}", closed, detail=work.describe)
    assert dig(growth, "status.verdict") == verdict, growth
    return growth


def assert_recalled(work: kinds.Work, notice: float, cause: str) -> Object:
    """As `assert_evicted`, of a job that also has pods that never ran."""
    recall = work.wait_for_phase("Released")
    ran = {event.uid for event in work.history("start")}
    assert dig(recall, "status.cause") == cause
    assert len(work.recalls()) == 1
    assert {pod["uid"] for pod in dig(recall, "status.pods") if "node" in pod} == ran
    assert {event.uid for event in work.history("exit")} == ran
    assert work.history("sigterm")[0].time >= time_of(recall, "noticeAt") + notice
    return recall


@pytest.mark.parametrize("kind", KINDS)
def test_growth_into_lent_quota_is_a_claim_for_the_difference(cohort: Cohort, kind: str) -> None:
    owner, borrower = two_tenants(cohort)
    job = run_elastic(cohort, owner, kind)
    older, newer = run(cohort, borrower, "older", 4), run(cohort, borrower, "newer", 4)

    scale(job, 4)

    wait_for_pods(job, 4)
    growth = wait_for_growth(job, "Kept")
    assert dig(growth, "status.quota.usage.0.quantity") == "4"
    assert time_of(growth, "actualStart") >= job.history("start")[-1].time - 1
    victim, spared = (older, newer) if older.recalls() else (newer, older)
    assert_evicted(victim, NOTICE)
    assert_untouched(job, spared)


def test_a_job_that_grows_into_idle_quota_has_one_run_one_bill_and_one_story(
    lab: Lab, cohort: Cohort
) -> None:
    owner, _ = two_tenants(cohort)
    job = run_elastic(cohort, owner, "Job")
    for size in (3, 4):
        scale(job, size)
        wait_for_pods(job, size)
        wait_for_growth(job, "Kept")
    assert_untouched(job)
    story = json.loads(lab.kubectl("reclaim", "explain", "elastic", "-n", job.namespace, "-ojson"))
    events = [each["event"] for each in story["history"]]
    assert story["state"] == "Running", story
    assert "parts" not in story
    assert events.count("started") == 1
    assert events.count("growth: its new pods have started") == 2

    job.delete()

    wait_for("its receipt to close", lambda: not is_open(receipts(job)[0]) and not job.running())
    own, growths = receipts(job)
    assert [each["end"] for each in dig(own, "status.runs")] == ["Deleted"]
    assert_billed_as_it_ran(job, GPUS, receipt=own, slack=1)
    assert not any(dig(growth, "status.billing.charge") for growth in growths)


@pytest.mark.parametrize("kind", KINDS)
def test_growth_past_what_it_may_have_is_scaled_back(cohort: Cohort, kind: str) -> None:
    owner, borrower = two_tenants(cohort)
    job = run_elastic(cohort, owner, kind)

    scale(job, 6)

    assert "DoesNotFit" in job.wait_for_report("ScaledBack")["message"]
    assert dig(job.get(), size_path(job)) == 2
    run(cohort, borrower, "loan", GPUS, pods=4).delete()  # the job's pods may be on both nodes
    scale(job, 3)
    wait_for_pods(job, 3)
    assert_untouched(job)


def test_a_loan_that_has_grown_is_recalled_whole_and_resumes(cohort: Cohort) -> None:
    owner, borrower = two_tenants(cohort)
    loan = run_elastic(cohort, borrower, "Job")
    scale(loan, 5)
    wait_for_pods(loan, 5)
    wait_for_growth(loan, "NoPromise")
    # Kueue has no room for this, so a slice is pending when the job is evicted.
    scale(loan, 7)
    wait_for("a third slice", lambda: len(loan.workloads()) == 3)

    claim = run(cohort, owner, "claim", 8)

    recall = assert_recalled(loan, NOTICE, "OwnerReturn")
    assert dig(recall, "spec.usage.0.quantity") == "10"
    scale(loan, 5)
    claim.delete()
    wait_for_pods(loan, 5)
    loan.wait_for_phase("Resumed")
    assert [each.get("end") for each in dig(receipts(loan)[0], "status.runs")] == ["Recalled", None]


@pytest.mark.long
def test_a_job_that_cannot_be_scaled_back_is_recalled_with_notice(cohort: Cohort) -> None:
    owner, borrower = two_tenants(cohort, promising("12s", startAllowance="4s"))
    job = run_elastic(cohort, owner, "RayCluster", replicas=1, numOfHosts=2)

    scale(job, 3)

    assert_recalled(job, 4, "Growth")
    wait_for_reason(job, "DoesNotFit")
    run(cohort, borrower, "loan", 8)


@pytest.mark.long
@pytest.mark.exclusive
@pytest.mark.parametrize(("size", "granted"), [(4, 4), (6, 2)])
def test_a_job_that_grew_unseen_runs_on_though_its_old_slice_is_gone(
    lab: Lab, cohort: Cohort, size: int, granted: int
) -> None:
    owner, _ = two_tenants(cohort)
    job = run_elastic(cohort, owner, "Job")
    (first,) = job.workloads()
    name = first["metadata"]["name"]
    lab.reclaimd.kill()
    scale(job, size)
    wait_for(
        "its first slice to be replaced",
        lambda: is_true(lab.api.get("Workload", name, job.namespace), "Finished"),
    )
    # As Kueue does if it is told not to keep finished Workloads.
    lab.api.patch("Workload", name, job.namespace, {"metadata": {"finalizers": None}})
    lab.api.delete("Workload", name, job.namespace)

    lab.reclaimd.revive()

    wait_for("its admission", lambda: is_true(job.workloads()[0], "Admitted"), 90, job.describe)
    wait_for_pods(job, granted)
    assert dig(job.get(), size_path(job)) == granted
    assert_untouched(job)
    assert len(dig(receipts(job)[0], "status.runs")) == 1
