"""Plain Pods, pod groups and Deployments, which do not survive a hold as a Job does."""

import pytest

from lab import Cohort, Tenant, dig, kinds, policy_of, promising, wait_for, yielding
from lab.scene import NOTICE, RESERVED, SPOT, run
from lab.witness import assert_evicted, assert_started, assert_untouched, time_of

KINDS = ["Pod", "PodGroup", "Deployment"]


def make(cohort: Cohort, tenant: Tenant, kind: str, name: str) -> kinds.Work:
    """It has 8 GPUs, and one Workload."""
    pods = 2 if kind == "PodGroup" else 1
    return kinds.submit(cohort, tenant, kind, name, 8 // pods, pods=pods)


def two_tenants(cohort: Cohort) -> tuple[Tenant, Tenant]:
    owner, borrower = cohort.tenant("owner", 8), cohort.tenant("borrower")
    cohort.policy(policy_of({owner: RESERVED, borrower: SPOT}))
    return owner, borrower


@pytest.mark.parametrize("kind", KINDS)
def test_recalled_pods_get_their_notice_and_are_settled_as_replaced(
    cohort: Cohort, kind: str
) -> None:
    owner, borrower = two_tenants(cohort)
    loan = make(cohort, borrower, kind, "loan")
    loan.wait_running()

    assert_started(cohort.submit(owner, "claim", 8))

    assert_evicted(loan, NOTICE)
    assert dig(loan.wait_for_phase("Settled"), "status.resume.outcome") == "Replaced"
    assert len(loan.history("start")) == loan.count
    wait_for(
        "its run to be recorded as recalled",
        lambda: dig(loan.receipts("StartReceipt"), "0.status.runs.0.end") == "Recalled",
        detail=loan.describe,
    )
    wait_for(
        "no hold to be left behind, but on a group that has lost its pods",
        lambda: all(
            workload["spec"]["active"] or workload["metadata"]["name"] == "loan"
            for workload in cohort.api.list("Workload", loan.namespace)
        ),
    )


@pytest.mark.parametrize("kind", KINDS)
def test_an_owners_pods_are_a_claim(cohort: Cohort, kind: str) -> None:
    owner, borrower = two_tenants(cohort)
    loan = run(cohort, borrower, "loan", 8)

    assert_started(make(cohort, owner, kind, "claim"))

    assert_evicted(loan, NOTICE)


def test_a_deployment_loses_only_the_pods_needed_and_does_not_churn(cohort: Cohort) -> None:
    owner, borrower = two_tenants(cohort)
    service = kinds.submit(cohort, borrower, "Deployment", "service", 2, pods=4)
    service.wait_running()

    claim = cohort.submit(owner, "claim", 4)
    assert_started(claim)
    wait_for(
        "two recalls to be settled as Replaced",
        lambda: [dig(r, "status.resume.outcome") for r in service.recalls()] == ["Replaced"] * 2,
        detail=service.describe,
    )
    for recall in service.recalls():
        (pod,) = dig(recall, "status.pods")
        (term,) = (event for event in service.history("sigterm") if event.uid == pod["uid"])
        assert term.time >= time_of(recall, "noticeAt") + NOTICE
    assert (len(service.history("start")), service.running()) == (4, 2)

    claim.delete()
    service.wait_running()
    assert (len(service.history("start")), len(service.history("sigterm"))) == (6, 2)
    assert len(service.recalls()) == 2


@pytest.mark.parametrize("kind", KINDS)
def test_pods_that_the_gate_refuses_survive_the_hold(cohort: Cohort, kind: str) -> None:
    owner, borrower = cohort.tenant("owner", 8), cohort.tenant("borrower")
    cohort.policy(policy_of({owner: promising("1m"), borrower: yielding("5m")}))
    loan = make(cohort, borrower, kind, "loan")
    wait_for(
        f"{loan} to be refused",
        lambda: dig(loan.start_receipt(), "status.quota.reason") == "TooSlow",
        detail=loan.describe,
    )
    held = {pod["metadata"]["uid"] for pod in loan.pods()}
    assert not loan.history()

    cohort.policy(policy_of({owner: promising("10m"), borrower: yielding("5m")}))

    loan.wait_running()
    assert {event.uid for event in loan.history()} == held
    assert len(loan.receipts("StartReceipt")) == 1
    assert_untouched(loan)
