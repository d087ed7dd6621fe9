"""Lending and reclaim go on when a node is out, a queue is set up wrongly, or a booking is."""

import time
from pathlib import Path

import pytest
from contract import enforce, lend, policy_events, wait_for_mode
from plugin import answer, findings, reclaim, state_of

from lab import GPU, Cohort, Lab, dig, policy_of, wait_for, yielding
from lab.objects import timestamp
from lab.pods import unmanaged_pod
from lab.scene import NO_PROMISE, NOTICE, RESERVED, SPOT, in_class, run
from lab.witness import assert_evicted, assert_started, assert_untouched

ENFORCED_AT = "reclaimd.io/enforced-at"


def test_with_a_node_cordoned_and_a_pod_unmanaged_quick_loans_take_the_devices_that_are_left(
    lab: Lab, cohort: Cohort
) -> None:
    owner, borrower = cohort.tenant("owner", 24), cohort.tenant("borrower")
    enforce(cohort, {owner: RESERVED, borrower: SPOT})
    lab.api.patch("Node", cohort.nodes[0], None, {"spec": {"unschedulable": True}})
    unmanaged_pod(cohort, owner, "stray", 1, node=cohort.nodes[1])
    wait_for(
        "an exposure of 9",
        lambda: dig(cohort.policy_status(), "inForce.exposure.0.quantity") == "9",
    )

    cohort.submit(borrower, "slow", 1, grace=3600).wait_held("Exposure")
    large, small = run(cohort, borrower, "large", 8), run(cohort, borrower, "small", 7)
    assert "devices" in cohort.submit(borrower, "extra", 1).wait_held("Exposure")["message"]

    assert_started(cohort.submit(owner, "claim", 8))
    assert_evicted(large, NOTICE)
    assert_untouched(small)


def test_a_new_queue_without_the_check_is_reported_and_owners_are_still_served(
    lab: Lab, cohort: Cohort
) -> None:
    owner, borrower = cohort.tenant("owner", 8), cohort.tenant("borrower")
    cohort.policy(policy_of({owner: RESERVED, borrower: SPOT}, preexisting={"notice": "1s"}))
    loan = run(cohort, borrower, "loan", 4)

    careless = cohort.tenant("careless", check=False)
    (event,) = wait_for("an Event", lambda: policy_events(cohort, "QueueMisconfigured"))
    assert careless.name in event["message"]
    assert wait_for_mode(cohort, "enforce")["obstacles"] == [event["message"]]
    assert "is set up wrongly" in reclaim(lab, "status", cohort.name).stdout
    assert "stays enforced" in findings(lab, cohort, "QueueUngated")[0]["message"]
    unasked = run(cohort, careless, "unasked", 4)
    assert dig(unasked.start_receipt(), "status.quota.decision") == "Ungated"

    assert_started(cohort.submit(owner, "claim", 8))
    assert_evicted(loan, NOTICE)
    assert dig(assert_evicted(unasked, 1), "spec.noticeMilliseconds") == 1000


def test_observe_mode_and_detach_each_end_enforcement(
    lab: Lab, cohort: Cohort, tmp_path: Path
) -> None:
    owner, borrower = cohort.tenant("owner", 8), cohort.tenant("borrower")
    offers = {owner: RESERVED, borrower: SPOT}

    def reclaim_within_cohort(value: str) -> None:
        patch = {"spec": {"preemption": {"reclaimWithinCohort": value}}}
        lab.api.patch("ClusterQueue", owner.name, None, patch)

    cohort.policy(policy_of(dict(offers)))
    assert ENFORCED_AT in state_of(cohort)
    reclaim_within_cohort("Any")
    wait_for("an Event", lambda: policy_events(cohort, "QueueMisconfigured"))
    cohort.policy(policy_of(dict(offers), mode="observe"))
    assert dig(cohort.policy(policy_of(dict(offers))), "inForce.mode") == "observe"

    reclaim_within_cohort("Never")
    wait_for_mode(cohort, "enforce")
    reclaim(lab, "detach", cohort.name, "--export", tmp_path / "receipts.jsonl")
    wait_for_mode(cohort, "observe")
    assert ENFORCED_AT not in state_of(cohort)


@pytest.mark.long
@pytest.mark.exclusive
def test_a_cohort_stays_enforced_through_a_restart(lab: Lab, cohort: Cohort) -> None:
    owner, _ = lend(cohort)
    careless = cohort.tenant("careless", check=False)
    lab.reclaimd.kill()
    unasked = run(cohort, careless, "unasked", 8)
    lab.reclaimd.revive()
    lab.reclaimd.wait_for_leader()

    assert_started(cohort.submit(owner, "claim", 8))
    assert dig(assert_evicted(unasked, 0), "spec.noticeMilliseconds") == 0


def test_impossible_bookings_are_named_and_listed_and_nobody_is_evicted_for_them(
    lab: Lab, cohort: Cohort
) -> None:
    owner, borrower = cohort.tenant("owner", 8), cohort.tenant("borrower")
    slow = yielding("10m", "slow")
    policy = policy_of({owner: NO_PROMISE, borrower: [SPOT, slow]})
    cohort.policy(policy)
    loan = run(cohort, borrower, "loan", 4)
    now = {"at": timestamp(time.time()), "wait": "1h"}
    policy["tenants"][0]["bookings"] = [
        {"name": "double", **now, "resources": {GPU: 16}},
        {"name": "nowhere", **now, "flavor": "no-such", "resources": {GPU: 8}},
        {"name": "next-week", "at": timestamp(time.time() + 7 * 86400), "resources": {GPU: 8}},
    ]

    double, nowhere = dig(cohort.policy(policy), "inForce.impossibleBookings")

    assert f"16 {GPU}, and its queue owns 8" in double
    assert "no flavor no-such" in nowhere
    wait_for("an Event", lambda: policy_events(cohort, "BookingImpossible"))
    assert [f["message"] for f in findings(lab, cohort, "BookingImpossible")] == [double, nowhere]
    listed = answer(lab, "status", cohort.name)["cohorts"][0]["bookings"]
    assert [(each["name"], each["state"]) for each in listed] == [
        ("double", "Impossible"),
        ("nowhere", "Impossible"),
        ("next-week", "Upcoming"),
    ]
    text = reclaim(lab, "status", cohort.name).stdout
    assert double in text
    assert "next-week" in text
    assert_untouched(loan, run(cohort, borrower, "later", 4, annotations=in_class(slow)))
