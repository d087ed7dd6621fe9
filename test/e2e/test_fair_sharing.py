"""What is lent is divided by the queues' weights."""

import json
from pathlib import Path

import pytest
from contract import LONG_NOTICE, LONG_PROMISE, run_listener, save, wait_for_mode, wait_turned_away
from plugin import annotations, answer, kubeconfig_of, reclaim, state_of, stop_reclaimd, wait_fenced

from lab import Cohort, Job, Lab, Tenant, dig, policy_of, promising, wait_for, yielding
from lab.scene import run
from lab.witness import assert_evicted, assert_untouched

NOTICE = 2
CAP = "spec.resourceGroups.0.flavors.0.resources.0.borrowingLimit"


def share(
    cohort: Cohort, gpus: int, *borrowers: Tenant, half_life: str = "0s", notice: str = f"{NOTICE}s"
) -> Tenant:
    """Lends an owner's GPUs to the borrowers, and returns the owner."""
    owner = cohort.tenant("owner", gpus)
    spot = yielding(notice, "spot", checkpoint="optional")
    policy = policy_of({owner: promising(LONG_PROMISE), **dict.fromkeys(borrowers, spot)})
    cohort.policy({**policy, "fairSharing": {"halfLife": half_life}})
    wait_for_mode(cohort, "enforce")
    return owner


def submit(cohort: Cohort, tenant: Tenant, prefix: str, count: int, gpus: int) -> list[Job]:
    return [cohort.submit(tenant, f"{prefix}-{i}", gpus) for i in range(count)]


def fill(cohort: Cohort, tenant: Tenant, count: int, gpus: int) -> list[Job]:
    loans = submit(cohort, tenant, "loan", count, gpus)
    for loan in loans:
        loan.wait_running()
    return loans


def running(jobs: list[Job]) -> int:
    return sum(job.running() for job in jobs)


def wait_for_reason(job: Job, reason: str) -> None:
    wait_for(
        f"{job} to wait as {reason}",
        lambda: [dig(each, "status.reason") for each in job.receipts("StartReceipt")] == [reason],
        detail=job.describe,
    )


def test_a_borrower_that_comes_second_gets_half_and_all_can_see_it(
    lab: Lab, cohort: Cohort, tmp_path: Path
) -> None:
    red, blue = cohort.tenant("red", borrowing_limit=20), cohort.tenant("blue")
    share(cohort, 16, red, blue, half_life="24h")
    before = red.queue()["spec"], blue.queue()["spec"]
    reds = fill(cohort, red, 4, 4)
    backlog = submit(cohort, red, "more", 3, 4)
    wait_turned_away(*backlog)

    blues = submit(cohort, blue, "late", 3, 4)

    wait_for("half each", lambda: (running(reds), running(blues)) == (2, 2))
    victims = [job for job in reds if job.recalls()]
    assert len(victims) == 2
    for victim in victims:
        assert_evicted(victim, NOTICE, "FairShare")
    assert_untouched(*(job for job in reds if job not in victims))
    wait_for("no caps", lambda: (red.queue()["spec"], blue.queue()["spec"]) == before)
    assert not any(job.history() or job.hold() for job in backlog)

    (last,) = (job for job in blues if not job.running())
    wait_for_reason(last, "FairShare")
    told = reclaim(lab, "explain", last.name, "--kubeconfig", kubeconfig_of(lab, blue, tmp_path))
    assert "it waits on shares" in told.stdout
    # Jobs of the same second have no order, and whichever is first has a receipt.
    later = next(job for job in backlog if not job.receipts("StartReceipt"))
    behind = reclaim(lab, "explain", later.name, "-n", red.namespace)
    assert "other work of its queue waits on shares" in behind.stdout

    (row,) = answer(lab, "status", cohort.name)["cohorts"]
    assert [
        (each["clusterQueue"], round(each["sharePercent"]), each["duePercent"])
        for each in row["shares"]
    ] == [(blue.name, 50, 50), (red.name, 50, 50)]
    assert "SHARE" in reclaim(lab, "status", cohort.name).stdout
    labels = f'{{cohort="{cohort.name}",queue="{red.name}"}}'
    metrics = lab.reclaimd.metrics()
    assert metrics["reclaimd_fair_share" + labels] == pytest.approx(0.5, abs=0.01)
    assert metrics["reclaimd_fair_share_due" + labels] == 0.5
    for_blue, for_red = answer(lab, "report", "--cohort", cohort.name)["shares"]
    assert for_red["sharePercent"] > for_red["duePercent"] == for_blue["duePercent"] == 50

    (recall,) = json.loads(state_of(cohort)["reclaimd.io/past-use"])["recalls"]
    assert (recall["from"], recall["to"], recall["keeps"]) == (red.name, blue.name, "8")


def test_an_owner_takes_from_the_highest_share(cohort: Cohort) -> None:
    red, blue = cohort.tenant("red"), cohort.tenant("blue")
    owner = share(cohort, 16, red, blue)
    reds = fill(cohort, red, 3, 4)
    only = run(cohort, blue, "only", 4)

    cohort.submit(owner, "claim", 4).wait_running()

    (victim,) = (job for job in reds if job.recalls())
    assert_evicted(victim, NOTICE)
    assert_untouched(only)


def test_a_large_borrower_is_not_overtaken_for_ever(cohort: Cohort) -> None:
    red, blue = cohort.tenant("red"), cohort.tenant("blue")
    share(cohort, 8, red, blue)
    loans = fill(cohort, red, 2, 4)
    large = cohort.submit(blue, "large", 8)
    wait_for_reason(large, "FairShare")
    loans += submit(cohort, red, "more", 6, 4)

    def is_settled() -> bool:
        is_next = dig(large.start_receipt(), "status.reason") == "NextToBorrow"
        return bool(large.running()) or running(loans) == (1 if is_next else 2)

    while not large.running():
        assert len(loans) > 2, "each loan was replaced by another"
        oldest = next(loan for loan in loans if loan.running())
        loans.remove(oldest)
        oldest.delete()
        wait_for("the room to be used or kept", is_settled, detail=large.describe)
    assert not any(loan.recalls() for loan in loans)


def test_weights_count_down_the_tree_of_cohorts(cohort: Cohort) -> None:
    pool = cohort.add_child("pool")
    cohort.api.patch("Cohort", pool, None, {"spec": {"fairSharing": {"weight": 3}}})
    red = cohort.tenant("red")
    blue = cohort.tenant("blue", parent=pool, spec={"fairSharing": {"weight": "500m"}})
    green = cohort.tenant("green", parent=pool)
    share(cohort, 8, red, blue, green)
    reds = fill(cohort, red, 4, 2)

    blues, greens = submit(cohort, blue, "late", 3, 2), submit(cohort, green, "late", 3, 2)

    wait_for(
        "a quarter, a quarter and a half",
        lambda: [running(jobs) for jobs in (reds, blues, greens)] == [1, 1, 2],
        detail=lambda: [running(jobs) for jobs in (reds, blues, greens)],
    )


@pytest.mark.exclusive
@pytest.mark.long
def test_a_cap_outlasts_a_crash_and_release_lifts_it(lab: Lab, cohort: Cohort) -> None:
    red, blue = cohort.tenant("red", borrowing_limit=20), cohort.tenant("blue")
    share(cohort, 8, red, blue, half_life="1h", notice=LONG_NOTICE)
    run(cohort, red, "older", 4)
    victim = run_listener(cohort, red, "newer", 4)
    waiting = cohort.submit(blue, "late", 4)
    wait_fenced(red)
    victim.wait_for_phase("Warned")
    assert dig(red.queue(), CAP) == "0"

    stop_reclaimd(lab)
    assert f"clusterqueue/{red.name}: fence lifted" in reclaim(lab, "release", cohort.name).stdout
    assert dig(red.queue(), CAP) == "20"
    assert "reclaimd.io/fenced" not in annotations(red.queue())
    lab.reclaimd.revive()
    wait_fenced(red)
    lab.reclaimd.kill_leader()
    lab.reclaimd.revive()

    save(victim)
    waiting.wait_running()
    wait_fenced(red, False)
    assert dig(red.queue(), CAP) == "20"
    assert len(victim.recalls()) == 1
