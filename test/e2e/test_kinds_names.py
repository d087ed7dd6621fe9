"""Each kind under its real operator: it stays in its queue, and goes by its user's name for it."""

import time
from pathlib import Path

import pytest
from contract import UNTIL_DONE, lend
from injection import pod_specs
from plugin import annotations, answer, kubeconfig_of, reclaim

from lab import STUBBORN, ApiError, Cohort, Lab, Object, Tenant, dig, kinds, merged, wait_for
from lab.objects import QUEUE_LABEL

TEMPLATES = {
    "RayJob": "/spec/rayClusterSpec/workerGroupSpecs/0/template",
    "RayCluster": "/spec/headGroupSpec/template",
    "LeaderWorkerSet": "/spec/leaderWorkerTemplate/workerTemplate",
    "StatefulSet": "/spec/template",
    "Deployment": "/spec/template",
}


def refusal(tenant: Tenant, job: kinds.Work, patch: object, how: str = "merge") -> str:
    try:
        tenant.user().patch(job.kind, job.name, job.namespace, patch, how=how, dry_run=True)
    except ApiError as error:
        return error.message
    return ""


def test_a_tenant_cannot_free_any_kind_from_its_queue_or_raise_its_grace(cohort: Cohort) -> None:
    tenant = cohort.tenant("team", check=False)
    for kind in ("JobSet", "TrainJob", *TEMPLATES):
        job = kinds.submit(cohort, tenant, kind, kind.lower(), grace=10)

        assert refusal(tenant, job, {"metadata": {"labels": {"team": "blue"}}}) == ""
        no_label = {"metadata": {"labels": {QUEUE_LABEL: None}}}
        assert f"a {kind} keeps its {QUEUE_LABEL}" in refusal(tenant, job, no_label)
        if kind not in ("LeaderWorkerSet", "StatefulSet", "Deployment"):
            assert "only Kueue unsuspends" in refusal(tenant, job, {"spec": {"suspend": False}})
        for grace in (9, 11) if kind in TEMPLATES else ():
            path = f"{TEMPLATES[kind]}/spec/terminationGracePeriodSeconds"
            said = refusal(tenant, job, [{"op": "replace", "path": path, "value": grace}], "json")
            assert ("cannot raise" in said, bool(said)) == (
                grace > 10 and kind != "Deployment",
            ) * 2


@pytest.mark.parametrize("kind", ["JobSet", pytest.param("TrainJob", marks=pytest.mark.long)])
def test_another_kind_that_slips_from_kueue_is_suspended_as_a_job_is(
    lab: Lab, cohort: Cohort, kind: str
) -> None:
    owner, borrower = lend(cohort, notice="1s")
    given = kinds.manifests(cohort, borrower, kind, "loan", 8, command=UNTIL_DONE, grace=120)
    # Out of Kueue, nothing else would keep its pods off the nodes of other tests.
    pod_specs(given)[0]["nodeSelector"] = cohort.labels
    loan = kinds.create(cohort, given)
    loan.wait_running()
    claim = cohort.submit(owner, "claim", 8)
    loan.wait_for_event("sigterm")

    freed_at = time.time()  # if its operator was slow, reclaimd has suspended it once already
    for patch in ({"metadata": {"labels": {QUEUE_LABEL: None}}}, {"spec": {"suspend": False}}):
        cohort.api.patch(kind, loan.name, loan.namespace, patch)

    wait_for(
        "reclaimd to suspend it",
        lambda: (
            loan.get()["spec"]["suspend"]
            and any(
                (write.resource, write.code) == (f"{kind.lower()}s", 200) and write.time > freed_at
                for write in lab.reclaimd.writes(loan.namespace)
            )
        ),
        detail=loan.describe,
    )
    wait_for("its new pod to go", lambda: len(loan.pods()) == 1, detail=loan.describe)
    (loan.checkpoints / "done").touch()
    claim.wait_running()
    assert (loan.get()["spec"]["suspend"], loan.running()) == (True, 0)


def names(receipts: list[Object]) -> set[tuple[str, str]]:
    return {(dig(each, "spec.job.kind"), dig(each, "spec.job.name")) for each in receipts}


def test_receipts_explain_and_spare_know_each_kind_by_its_own_name(
    lab: Lab, cohort: Cohort
) -> None:
    _, borrower = lend(cohort)
    where = ("-n", borrower.namespace)
    jobs = {
        kind: kinds.submit(cohort, borrower, kind, kind.lower(), pods=2)
        for kind in ("TrainJob", "RayJob", "StatefulSet", "PodGroup")
    }

    for kind, job in jobs.items():
        job.wait_running()
        assert names(job.receipts("StartReceipt")) == {(kind, job.name)}
        for typed in (job.name, f"{kind}/{job.name}", f"pod/{dig(job.pods(), '0.metadata.name')}"):
            told = answer(lab, "explain", typed, *where)
            assert (told["job"], "parts" in told) == ({"kind": kind, "name": job.name}, False)
        reclaim(lab, "spare", job.name, *where)
        assert ["reclaimd.io/spared" in annotations(w) for w in job.workloads()] == [True]


@pytest.mark.parametrize(("kind", "short"), [("LeaderWorkerSet", "lws"), ("Deployment", "deploy")])
def test_a_job_of_several_workloads_is_explained_and_spared_whole(
    lab: Lab, cohort: Cohort, tmp_path: Path, kind: str, short: str
) -> None:
    """Two parts run. The third never gets quota, so it has no receipt."""
    owner, borrower = lend(cohort, notice="1s")
    where = ("-n", borrower.namespace)
    (given,) = kinds.manifests(cohort, borrower, kind, "serve", 4)
    job = kinds.create(cohort, [merged(given, {"spec": {"replicas": 3}})], pods=2)

    def states(*flags: str | Path) -> list[str]:
        told = answer(lab, "explain", f"{short}/serve", *(flags or where))
        assert told["job"] == {"kind": kind, "name": "serve"}
        return sorted(part["state"] for part in told["parts"])

    def spared() -> list[bool]:
        return ["reclaimd.io/spared" in annotations(each) for each in job.workloads()]

    job.wait_running()
    wait_for("every part", lambda: states() == ["Running", "Running", "Waiting"], detail=states)
    assert names(job.receipts("StartReceipt")) == {(kind, "serve")}
    assert states("--kubeconfig", kubeconfig_of(lab, borrower, tmp_path))[:2] == ["Running"] * 2
    text = reclaim(lab, "explain", "serve", *where).stdout
    assert text.startswith(f"{kind} {borrower.namespace}/serve: 1 Waiting, 2 Running\n")
    assert text.count("\nPart ") == 3

    reclaim(lab, "spare", "serve", *where)
    assert spared() == [True] * 3
    reclaim(lab, "spare", "serve", "--undo", *where)
    assert spared() == [False] * 3

    cohort.submit(owner, "claim", 4).wait_running()
    (recall,) = job.recalls()
    assert names([recall]) == {(kind, "serve")}
    assert reclaim(lab, "explain", "serve", *where).stdout.count("notice given") == 1
    if kind == "Deployment":
        gone = answer(lab, "explain", f"pod/{dig(recall, 'status.pods.0.name')}", *where)
        assert (gone["workload"], "parts" in gone) == (dig(recall, "spec.workload.name"), False)


@pytest.mark.long
def test_grace_that_is_added_to_a_runtime_keeps_no_owner_waiting(cohort: Cohort) -> None:
    owner, borrower = lend(cohort, notice="1s")
    first = cohort.submit(owner, "first", 8)
    first.wait_running()
    # Its pod keeps the only node until the job is suspended, so no replacement starts.
    loan = kinds.submit(cohort, borrower, "TrainJob", "loan", 8, command=STUBBORN, grace=20)
    wait_for("its JobSet", lambda: loan.workloads() and cohort.api.list("JobSet", loan.namespace))
    path = "/spec/template/spec/replicatedJobs/0/template/spec/template/spec"
    day = [{"op": "replace", "path": f"{path}/terminationGracePeriodSeconds", "value": 86400}]
    cohort.api.patch("TrainingRuntime", "loan", loan.namespace, day, how="json")

    def has_the_grace() -> bool:
        """A JobSet's templates cannot change, but Trainer makes it again, at first perhaps from
        the runtime as it was."""
        grace = "spec.template.spec.terminationGracePeriodSeconds"
        jobset = cohort.api.get("JobSet", "loan", loan.namespace)
        if dig(jobset, f"spec.replicatedJobs.0.template.{grace}") != 86400:
            cohort.api.delete("JobSet", "loan", loan.namespace)
            return False
        return [dig(job, grace) for job in cohort.api.list("Job", loan.namespace)] == [86400]

    wait_for("a JobSet with the new grace", has_the_grace, detail=loan.describe)
    first.delete()
    loan.wait_running()
    assert dig(loan.pods(), "0.spec.terminationGracePeriodSeconds") == 86400

    claim = cohort.submit(owner, "claim", 8)

    claim.wait_for_verdict("Kept")
    claim.delete()
    loan.wait_for_event("start", 2)
    cohort.api.request(
        "DELETE", cohort.api.path("Pod", loan.namespace, None), {"gracePeriodSeconds": 1}
    )
