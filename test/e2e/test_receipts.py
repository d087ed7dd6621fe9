"""The receipts say what the nodes saw, and last."""

import json
import time

import pytest
from contract import SLACK, UNTIL_DONE, lend, wait_turned_away

from lab import GPU, NAMESPACE, STUBBORN, Cohort, Job, Lab, Object, dig, seconds, wait_for
from lab.marks import wait_for_marks
from lab.scene import run
from lab.witness import is_open, time_of, wait_for_reason


def all_receipts(job: Job) -> list[Object]:
    return job.receipts("StartReceipt") + job.recalls()


def assert_near(recorded: str, seen: float) -> None:
    """Kubernetes rounds its times down to seconds, and reclaimd hears of them a little late."""
    assert seen - 1 <= seconds(recorded) <= seen + SLACK


def test_the_receipts_tell_what_the_nodes_saw_and_outlive_their_jobs(cohort: Cohort) -> None:
    owner, borrower = lend(cohort, notice="2s", start_within="90s")
    loan = run(cohort, borrower, "loan", 8, command=STUBBORN, grace=3)
    claim = run(cohort, owner, "claim", 8, command=UNTIL_DONE)
    workloads = {job.name: job.workload()["metadata"] for job in (loan, claim)}

    start = claim.wait_for_verdict("Kept")
    status = start["status"]
    assert start["spec"]["terms"]["promise"]["startWithin"] == "1m30s"
    assert time_of(start, "promisedStart") - time_of(start, "claimedAt") == pytest.approx(90)
    assert_near(status["claimedAt"], claim.submitted_at)
    assert_near(status["actualStart"], claim.wait_for_event("start").time)
    assert time_of(start, "expectedStart") >= time_of(start, "claimedAt") + 2 + 3
    stages, times = zip(*((step["stage"], step["time"]) for step in status["stages"]), strict=True)
    assert stages == ("Pending", "Admitted", "Placed", "Started")
    assert list(times) == sorted(times)
    usage = [{"flavor": cohort.flavor, "resource": GPU, "quantity": "8"}]
    assert (status["quota"]["ownership"], status["quota"]["usage"]) == ("Owned", usage)
    assert claim.wait_for_report("PromiseKept")["type"] == "Normal"

    recall = loan.wait_for_phase("Released")
    exited = loan.wait_for_event("exit")
    assert time_of(recall, "evictedAt") + 3 <= exited.time <= time_of(recall, "releasedAt")
    assert recall["status"]["pods"] == [
        {"name": exited.pod, "uid": exited.uid, "node": exited.node}
    ]
    assert recall["spec"]["usage"] == usage
    assert all(map(is_open, all_receipts(loan) + all_receipts(claim)))

    wait_turned_away(loan)
    loan.delete()
    wait_for_reason(loan, "Deleted")
    (claim.checkpoints / "done").touch()
    wait_for_reason(claim, "Finished")
    claim.delete()

    for job, tenant, name in ((loan, borrower, "spot"), (claim, owner, "reserved")):
        closed = wait_closed(job)
        assert len(closed) == (2 if job is loan else 1)
        for spec in (receipt["spec"] for receipt in closed):
            assert (spec["job"]["kind"], spec["job"]["uid"]) == ("Job", job.uid)
            assert spec["workload"] == {key: workloads[job.name][key] for key in ("name", "uid")}
            assert (spec["clusterQueue"], spec["class"]) == (tenant.name, name)

    (lent,), (owned,) = (job.start_receipt()["status"]["runs"] for job in (loan, claim))
    assert (lent["end"], owned["end"]) == ("Recalled", "Succeeded")
    assert lent["endedAt"] == recall["status"]["evictedAt"]
    assert_near(lent["startedAt"], loan.wait_for_event("start").time)
    assert_near(owned["endedAt"], claim.wait_for_event("exit").time)
    assert dig(loan.start_receipt(), "status.verdict") == "NoPromise"
    assert dig(loan.wait_for_phase("Settled"), "status.resume.outcome") == "NotResumed"


def wait_closed(job: Job) -> list[Object]:
    def closed() -> list[Object]:
        assert job.api.list("Workload", job.namespace) == []
        receipts = all_receipts(job)
        assert not any(map(is_open, receipts))
        return receipts

    return wait_for(f"the receipts of {job} to close", closed, detail=job.describe)


def test_nothing_that_reclaimd_writes_to_a_tenant_names_another(lab: Lab, cohort: Cohort) -> None:
    owner, borrower = lend(cohort, notice="1s", start_within="1m")
    loan = run(cohort, borrower, "secret-loan", 8, agent=True)
    claim = run(cohort, owner, "secret-claim", 8)
    claim.wait_for_report("PromiseKept")
    claim.delete()
    loan.wait_for_report("Resumed")

    for tenant, other, job in ((owner, borrower, loan), (borrower, owner, claim)):
        writes = [w for w in lab.reclaimd.writes(tenant.name) if w.namespace == tenant.namespace]
        assert {"startreceipts", "events"} <= {write.resource for write in writes}
        text = json.dumps([write.body for write in writes])
        assert [word for word in (other.name, job.name, job.uid) if word in text] == []


def test_a_cohort_in_which_nothing_happens_causes_no_writes(lab: Lab, cohort: Cohort) -> None:
    owner, borrower = lend(cohort, 16, notice="5s", start_within="1m")
    held = cohort.submit(borrower, "held", 8, grace=3600)
    held.wait_for_report("Held")
    wait_for_reason(held, "TooSlow")
    owned, loan = run(cohort, owner, "owned", 8), run(cohort, borrower, "loan", 8, agent=True)
    wait_turned_away(cohort.submit(borrower, "waiting", 8))
    owned.wait_for_report("PromiseKept")
    wait_for_reason(loan, "Running")
    wait_for_marks(cohort)

    # Each touch makes reclaimd plan the cohort again, and each renewal shows that it is awake.
    quiet_since, renewals = time.time(), set()

    def touch() -> bool:
        mark = {"metadata": {"labels": {"touched": str(time.time_ns())}}}
        lab.api.patch("Node", cohort.nodes[0], None, mark)
        renewals.add(lab.api.get("Lease", "reclaimd", NAMESPACE)["spec"]["renewTime"])
        return len(renewals) > 4

    wait_for("four renewals of the Lease", touch)
    writes = lab.reclaimd.writes(cohort.name)
    assert writes
    assert [write for write in writes if write.time > quiet_since] == []
