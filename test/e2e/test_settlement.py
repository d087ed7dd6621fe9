"""Drills, checkpoint folders, and the bill."""

import math
import sys
from decimal import ROUND_DOWN, Decimal
from pathlib import Path

import pytest
from contract import LONG_NOTICE, enforce, lend, run_listener, save

from lab import Cohort, dig, promising, training, wait_for, yielding
from lab.job import job_manifest
from lab.scene import run
from lab.terms import priced
from lab.witness import time_of

RECIPE = "reclaimd.io/recipe"


def cost(per_hour: str, seconds: int) -> Decimal:
    return (Decimal(per_hour) * seconds / 3600).quantize(Decimal("0.000001"), ROUND_DOWN)


def test_an_untested_recipe_is_drilled_once_and_then_borrows_freely(cohort: Cohort) -> None:
    _, borrower = lend(cohort, checkpoint="required", untested="drill")
    first = run_listener(cohort, borrower, "first", 4, annotations={RECIPE: "llm"})
    second = cohort.submit(
        borrower, "second", 4, command=training(), agent=True, annotations={RECIPE: "llm"}
    )
    second.wait_held("DrillUnderWay")
    assert dig(first.start_receipt(), "status.quota.reason") == "Drill"

    save(first, 1, asked=False)
    save(first, 2)
    assert dig(first.wait_for_phase("Resumed"), "status.cause") == "Drill"
    assert second.history() == []
    save(first, 3, asked=False)

    second.wait_running()
    assert "reason" not in second.start_receipt()["status"]["quota"]
    (drill,) = first.recalls()
    assert (drill["spec"]["recipe"], drill["status"]["resume"]["step"]) == ("llm", 2)


def test_a_recipe_that_fails_its_drill_is_refused_with_the_reason(cohort: Cohort) -> None:
    _, borrower = lend(cohort, notice="2s", checkpoint="required", untested="drill")
    deaf = run(cohort, borrower, "deaf", 4, agent=True)
    save(deaf, 1, asked=False)

    assert "no checkpoint within its notice" in deaf.wait_held("RecipeFailed")["message"]
    cohort.submit(borrower, "same-image", 4, agent=True).wait_held("RecipeFailed")
    run(cohort, borrower, "mended", 4, agent=True, annotations={RECIPE: "mended"})


def test_a_checkpoint_folder_that_dies_with_its_pod_is_refused(cohort: Cohort) -> None:
    _, borrower = lend(cohort, checkpoint="required", untested="allow")
    volumes = [{"name": "checkpoints", "emptyDir": {}}]
    job = cohort.submit(borrower, "scratch", 4, agent=True, pod_spec={"volumes": volumes})

    assert "PersistentVolumeClaim" in job.wait_held("CheckpointWouldBeLost")["until"]
    assert job.history() == []


def test_an_agent_that_backdates_its_report_gains_no_credit(cohort: Cohort) -> None:
    owner, borrower = cohort.tenant("owner", 8), cohort.tenant("borrower")
    burst = priced(yielding("3s", restartPaidBy="provider"), "450")
    enforce(cohort, {owner: promising("5m"), borrower: burst})
    loan = run(cohort, borrower, "loan", 8, agent=True)
    (agent,) = wait_for("its agent", lambda: [a for a in loan.agents() if "status" in a])
    lie = {"verdict": "Valid", "step": 1, "verifiedAt": "2001-01-01T00:00:00Z"}
    cohort.api.patch(
        "ReclaimAgent",
        agent["metadata"]["name"],
        borrower.namespace,
        {"status": {"checkpoint": lie}},
    )
    run(cohort, owner, "claim", 8)

    recall = loan.wait_for_phase("Released")
    receipt = wait_for("its bill", lambda: dig(loan.start_receipt(), "status.billing"))
    ran = loan.wait_for_event("exit").time - loan.wait_for_event("start").time
    lost = recall["status"]["lostSeconds"]
    assert lost == math.floor(
        round(time_of(recall, "evictedAt") - time_of(recall, "lastSavedAt"), 3)
    )
    assert 3 <= lost <= receipt["billedSeconds"] <= ran + 1
    assert Decimal(receipt["charge"]) == cost("3600", receipt["billedSeconds"])
    assert Decimal(recall["status"]["billing"]["credit"]) == cost("3600", lost)


@pytest.mark.parametrize(
    ("date", "conduct", "notice"),
    [
        ("2999-01-01T00:00:00Z", "stalls", "3s"),
        pytest.param("2001-01-01T00:00:00Z", "stalls", "3s", marks=pytest.mark.long),
        ("2999-01-01T00:00:00Z", "answers", LONG_NOTICE),
    ],
)
def test_a_pod_that_lies_as_its_own_agent_gains_no_time_and_no_credit(
    cohort: Cohort, date: str, conduct: str, notice: str
) -> None:
    owner, borrower = cohort.tenant("owner", 8), cohort.tenant("borrower")
    burst = priced(yielding(notice, checkpoint="optional", restartPaidBy="provider"), "450")
    enforce(cohort, {owner: promising("20m"), borrower: burst})
    uid = {"name": "POD_UID", "valueFrom": {"fieldRef": {"fieldPath": "metadata.uid"}}}
    command = [sys.executable, "-I", str(Path(__file__).with_name("liar.py")), date, conduct]
    job = job_manifest(borrower, "liar", gpus=8, command=command, grace=1)
    dig(job, "spec.template.spec.containers.0.env").append(uid)
    liar = cohort.create_job(job)
    liar.wait_for_output("lied")
    wait_for("its start to be recorded", lambda: dig(liar.start_receipt(), "status.actualStart"))

    run(cohort, owner, "claim", 8)

    recall = liar.wait_for_phase("Released")
    announced, given, due, evicted, saved = (
        time_of(recall, key)
        for key in ("announcedAt", "noticeAt", "evictAt", "evictedAt", "lastSavedAt")
    )
    owed = recall["spec"]["noticeMilliseconds"] / 1000
    assert due == pytest.approx(max(announced + 0.5, given) + owed, abs=0.002)
    assert saved <= evicted <= liar.wait_for_event("sigterm").time
    if conduct == "answers":
        assert "asked for time: 403" in liar.output()
        assert given <= saved <= evicted < due
    else:
        assert dig(recall, "status.checkpoint.verdict") == "Missing"

    bill = wait_for("its bill", lambda: dig(liar.start_receipt(), "status.billing.charge"))
    started = time_of(liar.start_receipt(), "actualStart")
    lost = recall["status"]["lostSeconds"]
    assert lost == math.floor(round(evicted - max(saved, started), 3))
    assert Decimal(recall["status"]["billing"]["credit"]) == cost("3600", lost) <= Decimal(bill)
    assert Decimal(bill) >= cost("3600", math.floor(round(evicted - started, 3)))
