"""What Kueue's priorities and bursting gave a team, it still has under reclaimd, with notice."""

import csv
import io
import time
from collections.abc import Iterator
from decimal import Decimal
from pathlib import Path
from typing import Any

import pytest
from contract import wait_turned_away
from plugin import answer, reader, reclaim

from lab import GPU, Cohort, Job, Lab, dig, manifest, policy_of, wait_for, yielding
from lab.scene import NOTICE, RESERVED, SPOT, run
from lab.witness import assert_evicted, assert_started, assert_untouched, is_open, time_of

TEAM = {**RESERVED, **SPOT, "name": "team"}


@pytest.fixture
def urgent(cohort: Cohort) -> Iterator[dict[str, Any]]:
    """The options of a job with a high priority."""
    kind = "WorkloadPriorityClass"
    cohort.api.create(manifest("kueue.x-k8s.io/v1beta2", kind, cohort.name, value=1000))
    yield {"patch": {"metadata": {"labels": {"kueue.x-k8s.io/priority-class": cohort.name}}}}
    cohort.api.delete(kind, cohort.name)


def wait_for_field(job: Job, path: str) -> Any:
    return wait_for(
        f"{path} of {job}", lambda: dig(job.start_receipt(), f"status.{path}"), detail=job.describe
    )


def test_an_urgent_job_starts_first_when_the_quota_comes_free(
    lab: Lab, cohort: Cohort, urgent: dict[str, Any], tmp_path: Path
) -> None:
    team = cohort.tenant("team", 8)
    cohort.policy(policy_of({team: RESERVED}))
    first = run(cohort, team, "first", 8)
    low = cohort.submit(team, "low", 8)
    wait_turned_away(low)
    high = cohort.submit(team, "high", 8, **urgent)
    wait_turned_away(high)

    with reader(lab, team, tmp_path) as kubeconfig:
        told = answer(lab, "explain", "low", "--kubeconfig", kubeconfig)
    assert told["line"] == {
        "place": 2,
        "waiting": 2,
        "priority": 0,
        "higherPriority": 1,
        "whole": True,
    }
    assert (
        told["waitsFor"] == f"8 {GPU}; its queue owns 8 and runs 8, and the work ahead asks for 8"
    )
    text = reclaim(lab, "explain", "high", "-n", team.namespace).stdout
    assert "1 of 2 waiting, at priority 1000" in text

    first.delete()
    assert_started(high)
    assert not low.history()
    assert not high.start_receipt()["status"]["quota"].get("refusals")


def test_a_claim_that_urgent_work_overtakes_misses_nothing(
    cohort: Cohort, urgent: dict[str, Any]
) -> None:
    team, borrower = cohort.tenant("team", 8), cohort.tenant("borrower")
    cohort.policy(policy_of({team: RESERVED, borrower: yielding("1m")}))
    loan = run(cohort, borrower, "loan", 8)
    low = cohort.submit(team, "low", 8)
    wait_for_field(low, "promisedStart")

    high = cohort.submit(team, "high", 8, **urgent)
    wait_for_field(low, "overtakenAt")
    assert "promisedStart" not in low.start_receipt()["status"]
    loan.delete()
    started = assert_started(high)

    high.delete()
    assert time_of(assert_started(low), "claimedAt") >= time_of(started, "actualStart")


@pytest.mark.parametrize("owns", [8, 0], ids=["firm", "borrowed"])
def test_an_urgent_job_displaces_its_own_teams_low_one_with_notice(
    cohort: Cohort, urgent: dict[str, Any], owns: int
) -> None:
    team, other = cohort.tenant("team", owns), cohort.tenant("other", 16 - owns)
    borrower = cohort.tenant("borrower")
    offers = {team: TEAM, other: RESERVED, borrower: SPOT}
    cohort.policy(policy_of({**offers}, withinClusterQueue="LowerPriority"))
    low, loan = run(cohort, team, "low", 8), run(cohort, borrower, "loan", 8)
    rival = cohort.submit(borrower, "rival", 8, **urgent)
    wait_for(f"{rival} to displace {loan}", rival.running, detail=rival.describe)
    wait_turned_away(loan)

    high = cohort.submit(team, "high", 8, **urgent)
    recall = assert_evicted(low, NOTICE, "Priority")
    receipt = assert_started(high, "Kept" if owns else "NoPromise")
    assert recall["status"]["recalledFor"] == "OwnAccount"
    assert dig(receipt, "status.quota.ownership") == ("Owned" if owns else "Borrowed")
    assert_untouched(rival)
    assert len(loan.history("start")) == 1


def test_an_owner_takes_a_teams_low_loan_and_not_its_newer_urgent_one(
    cohort: Cohort, urgent: dict[str, Any]
) -> None:
    owner, team = cohort.tenant("owner", 8), cohort.tenant("team")
    cohort.policy(policy_of({owner: RESERVED, team: SPOT}))
    low, high = run(cohort, team, "low", 4), run(cohort, team, "high", 4, **urgent)

    claim = cohort.submit(owner, "claim", 4)
    assert_evicted(low, NOTICE)
    assert_started(claim)
    assert_untouched(high)


def test_work_over_its_quota_borrows_is_promoted_and_pays_each_price_for_its_time(
    lab: Lab, cohort: Cohort
) -> None:
    team, owner = cohort.tenant("team", 4), cohort.tenant("owner", 12)
    prices = [{"resource": GPU, "perHour": "36", "borrowedPerHour": "9"}]
    cohort.policy(policy_of({team: {**TEAM, "prices": prices}, owner: RESERVED}, currency="USD"))
    firm, promoted, loan = (run(cohort, team, name, 4) for name in ("firm", "promoted", "loan"))
    assert_started(firm)
    assert dig(assert_started(promoted, "NoPromise"), "status.quota.ownership") == "Borrowed"
    # Bills count whole seconds, so anything shorter would leave no borrowed time.
    started = time_of(promoted.start_receipt(), "actualStart")
    wait_for("a second of borrowing", lambda: time.time() > started + 1)

    firm.delete()
    wait_for_field(promoted, "runs.0.promotedAt")
    assert "became firm" in reclaim(lab, "explain", "promoted", "-n", team.namespace).stdout
    assert "Promoted" in reclaim(lab, "status", "-n", team.namespace).stdout
    claim = cohort.submit(owner, "claim", 4, pods=3)
    assert_evicted(loan, NOTICE)
    assert_started(claim)
    assert_untouched(promoted)

    promoted.delete()
    wait_for(f"the bill of {promoted}", lambda: not is_open(promoted.start_receipt()))
    receipt = promoted.start_receipt()
    began, turned, ended = (
        time_of(receipt, f"runs.0.{key}")
        for key in ("readings.0.time", "promotedAt", "readings.2.time")
    )
    due = [Decimal("0.01") * int(turned - began), Decimal("0.04") * int(ended - turned)]
    assert Decimal(dig(receipt, "status.billing.charge")) == sum(due)
    items = reclaim(lab, "report", "-n", team.namespace, "-ocsv", "--itemized").stdout
    lines = [row for row in csv.DictReader(io.StringIO(items)) if row["job"] == "promoted"]
    assert [(row["per_hour"], Decimal(row["amount"])) for row in lines] == [
        ("36.00", due[0]),
        ("144.00", due[1]),
    ]
