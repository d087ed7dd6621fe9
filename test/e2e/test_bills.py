"""A bill is for what the nodes ran, and a credit for what the provider did."""

import json
import time
from collections.abc import Callable
from decimal import Decimal

import pytest
from contract import UNTIL_DONE, enforce, wait_for_mode
from meter import assert_billed_as_it_ran, closed_receipt, gpu_seconds, tenures
from plugin import reclaim

from lab import (
    STUBBORN,
    Cohort,
    Job,
    Lab,
    Object,
    Tenant,
    dig,
    policy_of,
    promising,
    wait_for,
    yielding,
)
from lab.faults import FaultLab
from lab.objects import manifest
from lab.pods import unmanaged_pod
from lab.proxy import Request
from lab.scene import in_class, run
from lab.terms import priced
from lab.witness import time_of, wait_for_reason

# A GPU costs 1 a second.
RESERVED = priced(promising("10m"), "3600")
# Long enough to get its pods on a loaded machine, and over before an obstacle counts as its own.
HASTY = priced(promising("8s", lateCreditPercent=100), "3600")
BURST = priced(yielding("2s", restartPaidBy="provider"), "3600")

RETRIED = {"spec": {"backoffLimit": 9}}
SHORT_LIVED = {"spec": {"ttlSecondsAfterFinished": 0}}


def assert_charged_as_it_ran(job: Job, gpus: int, free_until: float = 0) -> Object:
    receipt = assert_billed_as_it_ran(job, gpus, free_until=free_until)
    assert Decimal(dig(receipt, "status.billing.charge")) == gpu_seconds(receipt)
    return receipt


def let_run(job: Job, seconds: float) -> None:
    since = job.history()[-1].time
    wait_for(f"{job} to run on", lambda: time.time() > since + seconds)


def limit_pods(cohort: Cohort, tenant: Tenant, pods: int) -> None:
    """The lab has no controller to keep a quota's status, by which the API server goes."""
    hard = {"hard": {"pods": str(pods)}}
    cohort.api.create(manifest("v1", "ResourceQuota", "pods", tenant.namespace, spec=hard))
    status = {"status": {**hard, "used": {"pods": "0"}}}
    cohort.api.patch("ResourceQuota", "pods", tenant.namespace, status, subresource="status")


def test_a_gang_whose_only_placed_pod_exits_has_not_started_and_its_recall_goes_on(
    cohort: Cohort,
) -> None:
    owner, borrower = cohort.tenant("owner", 16), cohort.tenant("borrower")
    enforce(cohort, {owner: RESERVED, borrower: yielding("5m")})
    loan = run(cohort, borrower, "loan", 8, command=STUBBORN)
    # Its quota is free at once, and its node only when its pod has had its notice.
    cohort.api.delete("Job", "loan", loan.namespace, propagation="Orphan")
    cohort.api.delete("Workload", None, loan.namespace)
    gang = cohort.submit(owner, "gang", 8, pods=2, command=UNTIL_DONE)
    used = gang.wait_for_event("start").node
    loan.wait_for_phase("Warned")
    cohort.api.patch(
        "Node", used, None, {"spec": {"taints": [{"key": "k", "effect": "NoSchedule"}]}}
    )
    tainted_at = time.time()
    # Neither the scheduler nor reclaimd says when it has seen a taint.
    wait_for("the taint to be known", lambda: time.time() > tainted_at + 2)

    (gang.checkpoints / "done").touch()
    wait_for("Kueue to count it", lambda: dig(gang.workload(), "status.reclaimablePods"))
    let_run(gang, 2)

    status = gang.start_receipt()["status"]
    assert (status["verdict"], status.get("actualStart")) == ("Open", None)
    assert [dig(recall, "status.phase") for recall in loan.recalls()] == ["Warned"]
    gang.delete()
    assert gpu_seconds(closed_receipt(gang)) == 0


def test_a_loan_with_six_of_its_seven_pods_running_pays_for_six(cohort: Cohort) -> None:
    owner, borrower = cohort.tenant("owner", 8), cohort.tenant("borrower")
    enforce(cohort, {owner: RESERVED, borrower: BURST})
    limit_pods(cohort, borrower, 6)
    loan = cohort.submit(borrower, "loan", 1, pods=7)
    loan.wait_for_event("start", 6)
    let_run(loan, 4)
    loan.delete()

    receipt = assert_charged_as_it_ran(loan, 1)
    assert "actualStart" not in receipt["status"]
    assert gpu_seconds(receipt) >= 6 * 3


def test_a_gang_pays_for_a_lost_pod_only_until_it_goes_and_again_for_its_retry(
    cohort: Cohort,
) -> None:
    owner = cohort.tenant("owner", 8)
    enforce(cohort, {owner: RESERVED})
    gang = run(cohort, owner, "gang", 4, pods=2, patch=RETRIED)
    whole_at = gang.history("start")[-1].time
    cohort.api.delete("Pod", gang.history()[0].pod, gang.namespace)
    gang.wait_for_event("start", 3)
    let_run(gang, 2)
    gang.delete()

    receipt = assert_charged_as_it_ran(gang, 4, whole_at)
    first, _, retry = tenures(gang)
    assert retry[0] - min(first[1], gang.history("exit")[0].time) > 5, "the Job backs off"
    # The check is not one that any bill would pass.
    (only,) = receipt["status"]["runs"]
    only["readings"][-1]["unitSeconds"] = str(8 * only["billedSeconds"])
    with pytest.raises(AssertionError, match="is billed for"):
        assert_billed_as_it_ran(gang, 4, free_until=whole_at, receipt=receipt)


def test_an_init_container_and_a_pods_grace_are_paid_for(cohort: Cohort) -> None:
    owner = cohort.tenant("owner", 8)
    enforce(cohort, {owner: RESERVED})
    init = {"initContainers": [{"name": "init", "image": "unused", "command": ["sleep", "3"]}]}
    job = run(cohort, owner, "job", 8, command=STUBBORN, grace=3, pod_spec=init)
    job.wait_for_event("start", 2)
    job.delete()

    assert gpu_seconds(assert_charged_as_it_ran(job, 8)) >= 8 * 5


def play_short_jobs(cohort: Cohort, count: int, patch: Object) -> None:
    owner, borrower = cohort.tenant("owner", 32), cohort.tenant("borrower")
    enforce(cohort, {owner: RESERVED, borrower: BURST})
    jobs = [
        cohort.submit(borrower, f"short-{n}", 1, command=["sleep", "1.3"], patch=patch)
        for n in range(count)
    ]
    jobs[-1].wait_for_event("exit", timeout=600)

    for job in jobs:
        receipt = assert_charged_as_it_ran(job, 1)
        assert [run["end"] for run in receipt["status"]["runs"]] == ["Succeeded"], job.describe()


def test_jobs_that_are_deleted_as_they_succeed_have_succeeded(cohort: Cohort) -> None:
    play_short_jobs(cohort, 12, SHORT_LIVED)


@pytest.mark.long
@pytest.mark.xdist_group("fault_lab")
@pytest.mark.parametrize("patch", [{}, SHORT_LIVED], ids=["kept", "deleted at once"])
def test_150_short_jobs_pay_for_what_ran_while_writes_and_news_of_pods_lag(
    fault_lab: FaultLab, patch: Object
) -> None:
    def slowly(event: bytes) -> bytes:
        time.sleep(0.05)
        return event

    def lag(request: Request) -> bool:
        if request.is_watch and request.resource == "pods":
            request.edit = slowly
        elif request.is_write and request.resource == "startreceipts":
            time.sleep(1)
        return False

    fault_lab.wait_for_both()
    cohort = fault_lab.lab.cohort()
    try:
        with fault_lab.proxy.ruled_by(lag):
            for watch in fault_lab.proxy.watches("pods"):
                watch.edit = slowly
            play_short_jobs(cohort, 150, patch)
    finally:
        for watch in fault_lab.proxy.watches("pods"):
            watch.hang_up()
        cohort.close()


@pytest.mark.parametrize("whose", ["own queue", "own account", "another account"])
def test_a_recall_is_credited_only_if_it_was_for_another_account(
    cohort: Cohort, whose: str
) -> None:
    owner, other = cohort.tenant("owner", 8), cohort.tenant("other")
    policy = policy_of({owner: [RESERVED, BURST], other: BURST})
    for tenant in policy["tenants"] if whose == "own account" else []:
        tenant["account"] = "acme"
    cohort.policy(policy)
    wait_for_mode(cohort, "enforce")
    borrower = owner if whose == "own queue" else other
    loan = run(cohort, borrower, "long", 8, annotations=in_class(BURST))
    cohort.submit(owner, "brief", 8, command=["true"])

    recall = loan.wait_for_phase("Released")
    billing = recall["status"]["billing"]
    assert Decimal(billing["cost"]) >= 8
    assert billing["credit"] == (billing["cost"] if whose == "another account" else "0.00")
    assert borrower is owner or owner.name not in json.dumps([recall, loan.start_receipt()])


def behind_a_quota(cohort: Cohort, owner: Tenant) -> tuple[Job, Callable[[], object]]:
    limit_pods(cohort, owner, 0)
    job = cohort.submit(owner, "job", 8)
    return job, lambda: cohort.api.delete("ResourceQuota", "pods", owner.namespace)


def without_a_volume(cohort: Cohort, owner: Tenant) -> tuple[Job, Callable[[], object]]:
    volumes = [{"name": "checkpoints", "persistentVolumeClaim": {"claimName": "late"}}]
    spec = {"accessModes": ["ReadWriteMany"], "resources": {"requests": {"storage": "1Gi"}}}
    claim = manifest("v1", "PersistentVolumeClaim", "late", owner.namespace, spec=spec)
    job = cohort.submit(owner, "job", 8, pod_spec={"volumes": volumes})
    return job, lambda: cohort.api.create(claim)


def behind_a_gate(cohort: Cohort, owner: Tenant) -> tuple[Job, Callable[[], object]]:
    job = cohort.submit(owner, "job", 8, pod_spec={"schedulingGates": [{"name": "example.com/go"}]})
    lifted = {"spec": {"schedulingGates": None}}
    return job, lambda: cohort.api.patch(
        "Pod", dig(job.pods()[0], "metadata.name"), job.namespace, lifted
    )


def behind_its_own_pod(cohort: Cohort, owner: Tenant) -> tuple[Job, Callable[[], object]]:
    squatter = unmanaged_pod(cohort, owner, "squatter", 1, node=cohort.nodes[0])
    squatter.wait_running()
    return cohort.submit(owner, "job", 8), squatter.delete


@pytest.mark.parametrize(
    "obstruct",
    [
        pytest.param(behind_a_quota, marks=pytest.mark.long),
        without_a_volume,
        behind_a_gate,
        behind_its_own_pod,
    ],
)
def test_a_start_that_its_tenant_obstructs_earns_no_credit(
    cohort: Cohort, obstruct: Callable[[Cohort, Tenant], tuple[Job, Callable[[], object]]]
) -> None:
    owner = cohort.tenant("owner", 8)
    enforce(cohort, {owner: HASTY})
    job, relent = obstruct(cohort, owner)
    job.wait_for_verdict("Missed")
    wait_for_reason(job, "Obstructed", "NoNodes")
    relent()
    job.wait_running(120)

    status = wait_for_reason(job, "Running")["status"]
    assert (status["failure"]["owner"], status["billing"]["credit"]) == ("Tenant", "0.00")


def test_an_owner_that_gives_up_behind_a_cordon_is_credited_and_told_why(
    lab: Lab, cohort: Cohort
) -> None:
    owner = cohort.tenant("owner", 16)
    enforce(cohort, {owner: HASTY})
    cordoned = cohort.nodes[1]
    cohort.api.patch("Node", cordoned, None, {"spec": {"unschedulable": True}})
    wait_for("it to be seen", lambda: dig(cohort.policy_status(), "inForce.exposure"))
    gang = cohort.submit(owner, "gang", 8, pods=2)
    promised = time_of(gang.wait_for_verdict("Missed"), "promisedStart")

    story = reclaim(lab, "explain", "gang", "-n", gang.namespace).stdout
    assert f"node {cordoned}, which cannot start it: it is cordoned" in " ".join(story.split())
    wait_for("it to be late", lambda: time.time() > promised + 2)
    gang.delete()

    receipt = closed_receipt(gang)
    billing = receipt["status"]["billing"]
    assert Decimal(billing["credit"]) == 16 * billing["lateSeconds"] > 0
    assert gpu_seconds(receipt) == 0
