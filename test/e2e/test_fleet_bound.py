"""The bound across flavors, nested cohorts and topology, and what happens when it is broken."""

from collections.abc import Callable
from dataclasses import dataclass

import pytest
from contract import policy_events

from lab import GPU, Cohort, Job, Tenant, dig, policy_of, promising, wait_for
from lab.placement import HOST, RACK, on_flavor, on_node, within
from lab.pods import unmanaged_pod
from lab.quota import Quota
from lab.scene import NO_PROMISE, NOTICE, RESERVED, SPOT, run
from lab.witness import assert_evicted, assert_started, assert_untouched, nodes_of

PATIENT = promising("1h", "patient")

# A grace that makes a loan too slow for RESERVED. The lab's jobs exit at once, all the same.
SLOW = 120


def assert_refused(job: Job, reason: str) -> None:
    job.wait_held(reason)
    wait_for(
        f"the receipt of {job} to say {reason}",
        lambda: dig(job.start_receipt(), "status.quota.reason") == reason,
        detail=job.describe,
    )
    assert not job.history()


def test_a_slow_loan_gets_only_the_flavor_whose_owner_can_wait(cohort: Cohort) -> None:
    scarce, ample = cohort.add_flavor("scarce"), cohort.add_flavor("ample")
    cohort.add_nodes(1, flavor=scarce)
    cohort.add_nodes(2, flavor=ample)
    hasty = cohort.tenant("hasty", quotas=[Quota(scarce, 8)])
    patient = cohort.tenant("patient", quotas=[Quota(ample, 16)])
    borrower = cohort.tenant("borrower", quotas=[Quota(scarce), Quota(ample)])
    cohort.policy(policy_of({hasty: RESERVED, patient: PATIENT, borrower: SPOT}))

    refused = cohort.submit(borrower, "refused", 8, grace=SLOW, pod_spec=on_flavor(scarce))
    admitted = run(cohort, borrower, "admitted", 8, grace=SLOW, pod_spec=on_flavor(ample))

    assert_refused(refused, "TooSlow")
    assert_started(cohort.submit(hasty, "claim", 8))
    assert_untouched(admitted)


def test_a_slow_loan_is_refused_inside_a_child_cohort_that_cannot_borrow(cohort: Cohort) -> None:
    closed = cohort.add_child("closed", Quota(cohort.flavor, borrowing_limit=0))
    hasty, inside = cohort.tenant("hasty", 8, parent=closed), cohort.tenant("inside", parent=closed)
    patient, outside = cohort.tenant("patient", 8), cohort.tenant("outside")
    cohort.policy(policy_of({hasty: RESERVED, patient: PATIENT, inside: SPOT, outside: SPOT}))

    assert_refused(cohort.submit(inside, "refused", 8, grace=SLOW), "TooSlow")
    admitted = run(cohort, outside, "admitted", 8, grace=SLOW)

    assert_started(cohort.submit(hasty, "claim", 8))
    assert_untouched(admitted)


def test_quota_that_a_child_cohort_does_not_lend_backs_no_slow_loan_outside(cohort: Cohort) -> None:
    keeps = cohort.add_child("keeps", Quota(cohort.flavor, lending_limit=0))
    patient = cohort.tenant("patient", 8, parent=keeps)
    inside = cohort.tenant("inside", parent=keeps)
    hasty, outside = cohort.tenant("hasty", 8), cohort.tenant("outside")
    cohort.policy(policy_of({hasty: RESERVED, patient: PATIENT, inside: SPOT, outside: SPOT}))

    assert_refused(cohort.submit(outside, "refused", 8, grace=SLOW), "TooSlow")
    admitted = run(cohort, inside, "admitted", 8, grace=SLOW)

    assert_started(cohort.submit(hasty, "claim", 8))
    assert_untouched(admitted)


def test_slow_loans_leave_a_whole_rack_for_a_class_with_a_topology(cohort: Cohort) -> None:
    flavor = cohort.add_flavor("racked", levels=[RACK, HOST])
    a, b = (cohort.add_nodes(2, labels={RACK: rack}, flavor=flavor) for rack in "ab")
    hasty = cohort.tenant("hasty", quotas=[Quota(flavor, 16)])
    patient = cohort.tenant("patient", quotas=[Quota(flavor, 16)])
    borrower = cohort.tenant("borrower", quotas=[Quota(flavor)])
    racked = {**RESERVED, "topology": RACK}
    cohort.policy(policy_of({hasty: racked, patient: PATIENT, borrower: SPOT}))

    first = run(cohort, borrower, "first", 4, grace=SLOW, pod_spec=on_node(a[0]))
    refused = cohort.submit(borrower, "refused", 4, grace=SLOW, pod_spec=on_node(b[0]))
    assert_refused(refused, "NoDomainLeft")
    second = run(cohort, borrower, "second", 4, grace=SLOW, pod_spec=on_node(a[1]))
    quick = run(cohort, borrower, "quick", 8, pod_spec=on_node(b[1]))

    claim = cohort.submit(hasty, "claim", 8, pods=2, annotations=within(RACK))

    assert_started(claim)
    assert nodes_of(claim) == set(b)
    assert_evicted(quick, NOTICE)
    assert_untouched(first, second)


def test_a_queue_without_the_check_counts_as_the_hastiest(cohort: Cohort) -> None:
    hasty = cohort.tenant("hasty", 8)
    patient = cohort.tenant("patient", 8, borrowing_limit=0, check=False)
    borrower = cohort.tenant("borrower")
    cohort.policy(policy_of({hasty: RESERVED, patient: PATIENT, borrower: SPOT}))

    loan = cohort.submit(borrower, "loan", 8, grace=SLOW)
    assert_refused(loan, "TooSlow")

    checks = {"admissionChecksStrategy": {"admissionChecks": [{"name": "reclaimd"}]}}
    cohort.api.patch("ClusterQueue", patient.name, None, {"spec": checks})
    loan.wait_running()


@dataclass(frozen=True)
class Tight:
    """Two slow loans have all that the bound allows them, on the first two of three nodes."""

    cohort: Cohort
    hasty: Tenant
    patient: Tenant
    borrower: Tenant
    older: Job
    newer: Job

    @staticmethod
    def make(cohort: Cohort, on_exposure: str) -> "Tight":
        hasty, patient = cohort.tenant("hasty", 12), cohort.tenant("patient", 12)
        borrower = cohort.tenant("borrower")
        policy = policy_of({hasty: RESERVED, patient: NO_PROMISE, borrower: SPOT})
        cohort.policy({**policy, "onExposure": on_exposure})
        older = run(cohort, borrower, "older", 4, grace=SLOW, pod_spec=on_node(cohort.nodes[0]))
        newer = run(cohort, borrower, "newer", 8, grace=SLOW, pod_spec=on_node(cohort.nodes[1]))
        return Tight(cohort, hasty, patient, borrower, older, newer)


def wait_for_exposure(cohort: Cohort, gpus: int) -> None:
    exposure = [{"flavor": cohort.flavor, "resource": GPU, "quantity": str(gpus)}] if gpus else []
    wait_for(
        f"an exposure of {gpus}",
        lambda: cohort.policy_status()["inForce"]["exposure"] == exposure,
        detail=cohort.policy_status,
    )


def wait_for_report(cohort: Cohort, reason: str) -> None:
    wait_for(f"the Event {reason} about the policy", lambda: policy_events(cohort, reason))


# Each takes 8 GPUs away, and returns what gives them back.
Mishap = Callable[[Tight], Callable[[], None]]


def quota_edit(tight: Tight) -> Callable[[], None]:
    tight.patient.set_quota(4)
    return lambda: tight.patient.set_quota(12)


def lost_node(tight: Tight) -> Callable[[], None]:
    tight.cohort.silence_node(tight.cohort.nodes[2])
    return lambda: tight.cohort.revive_node(tight.cohort.nodes[2])


def unmanaged_pods(tight: Tight) -> Callable[[], None]:
    node = tight.cohort.nodes[2]
    return unmanaged_pod(tight.cohort, tight.patient, "stray", 8, node=node).delete


MISHAPS = [quota_edit, lost_node, unmanaged_pods]


@pytest.mark.parametrize("mishap", MISHAPS)
def test_an_exposure_is_published_and_stops_slow_loans_until_it_is_gone(
    cohort: Cohort, mishap: Mishap
) -> None:
    tight = Tight.make(cohort, "alert")
    wait_for_exposure(cohort, 0)

    repair = mishap(tight)
    wait_for_exposure(cohort, 8)
    wait_for_report(cohort, "Exposed")
    slow = cohort.submit(tight.borrower, "slow", 1, grace=SLOW)
    assert_refused(slow, "Exposure")
    quick = run(cohort, tight.borrower, "quick", 2)
    assert_started(cohort.submit(tight.hasty, "claim", 2))

    repair()
    wait_for_exposure(cohort, 0)
    wait_for_report(cohort, "ExposureEnded")
    slow.wait_held("TooSlow")
    assert_untouched(tight.older, tight.newer, quick)


@pytest.mark.parametrize("mishap", MISHAPS)
def test_on_exposure_recall_takes_just_the_loans_that_end_it(
    cohort: Cohort, mishap: Mishap
) -> None:
    tight = Tight.make(cohort, "recall")

    repair = mishap(tight)
    assert_evicted(tight.newer, NOTICE, "Exposure")
    wait_for_exposure(cohort, 0)
    tight.newer.wait_held("TooSlow")
    assert len(tight.newer.history("start")) == 1

    repair()
    tight.newer.wait_for_event("start", 2)
    assert_untouched(tight.older)


def test_an_exposure_that_no_recall_would_end_costs_no_victim(cohort: Cohort) -> None:
    owner, borrower = cohort.tenant("owner", 16), cohort.tenant("borrower")
    cohort.policy(policy_of({owner: RESERVED, borrower: SPOT}, onExposure="recall"))
    loan = run(cohort, borrower, "loan", 4, pod_spec=on_node(cohort.nodes[0]))

    cohort.silence_node(cohort.nodes[1])

    wait_for_exposure(cohort, 8)
    assert_started(cohort.submit(owner, "claim", 4))
    assert_untouched(loan)
