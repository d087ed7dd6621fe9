"""`drain --at` empties nodes by a time, and lends them until then."""

import json

import pytest
from plugin import reclaim, state_of

from lab import Cohort, Lab, Object, dig, policy_of, promising, wait_for, yielding
from lab.objects import seconds
from lab.placement import on_node
from lab.scene import NOTICE, RESERVED, SPOT, in_class, run
from lab.witness import assert_evicted, assert_untouched, nodes_of, time_of, wait_for_reason

SLOW = yielding("80s", "slow")


def plan_of(cohort: Cohort, node: str) -> Object:
    annotations = dig(cohort.api.get("Node", node), "metadata.annotations", {})
    return dict(json.loads(annotations.get("reclaimd.io/drain", "{}")))


def test_a_planned_drain_gives_notice_cordons_and_ends_with_an_uncordon(
    lab: Lab, cohort: Cohort
) -> None:
    owner, borrower = cohort.tenant("owner", 16), cohort.tenant("borrower")
    cohort.policy(policy_of({owner: RESERVED, borrower: SPOT}))
    node, other = cohort.nodes
    loan = run(cohort, borrower, "loan", 4, pod_spec=on_node(node))
    beside = run(cohort, borrower, "beside", 4, pod_spec=on_node(other))

    reclaim(lab, "drain", node, other, "--at", "1h")
    reclaim(lab, "drain", other, "--undo")
    assert plan_of(cohort, node)
    assert not plan_of(cohort, other)
    # On a slow machine the loan's notice may not fit any more, which the command then says.
    reclaim(lab, "drain", node, "--at", "12s", status=None)
    at = seconds(plan_of(cohort, node)["at"])

    assert time_of(assert_evicted(loan, NOTICE, "Maintenance"), "noticeAt") >= at - 9
    wait_for("the cordon", lambda: dig(cohort.api.get("Node", node), "spec.unschedulable"))
    assert len(loan.history("start")) == 1

    cohort.api.patch("Node", node, None, {"spec": {"unschedulable": None}})
    wait_for("the plan to end", lambda: not plan_of(cohort, node))
    loan.wait_for_event("start", 2)
    assert_untouched(beside)


@pytest.mark.long
def test_until_then_the_node_is_lent_only_to_work_that_can_leave_in_time(
    lab: Lab, cohort: Cohort
) -> None:
    owner, borrower = cohort.tenant("owner", 16), cohort.tenant("borrower")
    cohort.policy(policy_of({owner: promising("10m"), borrower: [SPOT, SLOW]}))
    node, other = cohort.nodes
    firm = run(cohort, owner, "firm", 2, pod_spec=on_node(node))
    said = reclaim(lab, "drain", node, "--at", "100s", status=1)
    assert "give it one with --notice" in said.stdout + said.stderr
    reclaim(lab, "drain", node, "--at", "100s", "--notice", "5s")
    at = seconds(plan_of(cohort, node)["at"])

    quick = run(cohort, borrower, "quick", 1, pod_spec=on_node(node))
    slow = run(cohort, borrower, "slow", 5, annotations=in_class(SLOW))
    assert nodes_of(slow) == {other}
    wait_for_reason(cohort.submit(borrower, "more", 5, annotations=in_class(SLOW)), "NoPlace")

    for job in (quick, firm):
        job.wait_for_event("exit", timeout=120)
        assert at - 20 < time_of(assert_evicted(job, 5, "Maintenance"), "releasedAt") <= at
    assert_untouched(slow)


@pytest.mark.long
def test_a_second_drain_adds_its_node_and_its_longer_notice(lab: Lab, cohort: Cohort) -> None:
    owner, borrower = cohort.tenant("owner", 16), cohort.tenant("borrower")
    cohort.policy(policy_of({owner: RESERVED, borrower: yielding("2s", minRuntime="40s")}))
    gang = run(cohort, borrower, "gang", 8, pods=2)
    first, second = cohort.nodes

    reclaim(lab, "drain", first, "--no-wait")
    gang.wait_for_phase("Planned")
    reclaim(lab, "drain", second, "--no-wait", "--notice", "7s")
    (request,) = (json.loads(v) for k, v in state_of(cohort).items() if k.startswith("recall."))
    assert set(request["nodes"]) == {first, second}
    cohort.api.patch("Node", first, None, {"spec": {"unschedulable": None}})

    assert_evicted(gang, 7, "Maintenance")
