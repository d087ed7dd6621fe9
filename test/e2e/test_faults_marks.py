"""The writes that steering needs fail, lose their reply or precede a crash, or reclaimd is down."""

from collections.abc import Iterator
from pathlib import Path

import pytest
from plugin import reclaim, stop_reclaimd
from steering import RETRIES, marked_fleet, replace_elsewhere, run_seen, two_tenants

from lab import Cohort, dig, policy_of, wait_for
from lab.faults import FaultLab
from lab.marks import marks_of, planned_nodes, wait_for_marks
from lab.proxy import Request
from lab.scene import RESERVED
from lab.witness import assert_evicted, assert_started, assert_untouched, nodes_of

pytestmark = [pytest.mark.long, pytest.mark.xdist_group("fault_lab")]

OTHERS = "lab.reclaimd.io/others"


@pytest.fixture
def fleet(fault_lab: FaultLab) -> Iterator[Cohort]:
    fault_lab.wait_for_both()
    cohort = fault_lab.lab.cohort()
    yield cohort
    cohort.close()


class Once:
    """A rule for the proxy: the first write to a node of the cohort meets the fault."""

    def __init__(self, lab: FaultLab, cohort: Cohort, fault: str) -> None:
        self.lab, self.cohort, self.fault = lab, cohort, fault
        self.node: str | None = None

    def __call__(self, request: Request) -> bool:
        if self.node or not request.is_write or request.name not in self.cohort.nodes:
            return False
        self.node = str(request.name)
        if self.fault == "is_overtaken":
            taints = dig(self.cohort.api.get("Node", self.node), "spec.taints", [])
            first = {"key": f"{OTHERS}-{len(taints)}", "effect": "PreferNoSchedule"}
            self.cohort.api.patch("Node", self.node, None, {"spec": {"taints": [first, *taints]}})
            return False
        return request.refuse(500) if self.fault == "fails" else request.lose_reply()

    def wait(self) -> str:
        node = wait_for("a write to a node", lambda: self.node)
        if self.fault == "crashes":
            self.lab.reclaimd.kill_leader()
            self.lab.reclaimd.revive()
        return node


@pytest.mark.parametrize("fault", ["fails", "loses_its_reply", "crashes", "is_overtaken"])
def test_each_node_gets_one_mark_and_loses_it_and_no_other_taint(
    fault_lab: FaultLab, fleet: Cohort, fault: str
) -> None:
    owner, _ = two_tenants(fleet, 3)
    overtaken = []

    for mode in ("enforce", "observe"):
        once = Once(fault_lab, fleet, fault)
        with fault_lab.proxy.ruled_by(once):
            fleet.policy(policy_of({owner: RESERVED}) | {"mode": mode})
            overtaken += [once.wait()] * (1 if fault == "is_overtaken" else 0)
            wait_for_marks(fleet, marked=mode == "enforce")

    for node in fleet.nodes:
        taints = dig(fleet.api.get("Node", node), "spec.taints", [])
        assert sum(taint["key"].startswith(OTHERS) for taint in taints) == overtaken.count(node)


def test_work_starts_on_nodes_that_refuse_their_marks(fault_lab: FaultLab, fleet: Cohort) -> None:
    owner, _ = two_tenants(fleet, 2)

    def refuse(request: Request) -> bool:
        return request.is_write and request.resource == "nodes" and request.refuse(403)

    with fault_lab.proxy.ruled_by(refuse):
        fleet.policy(policy_of({owner: RESERVED}))
        job = run_seen(fleet, owner, "job", 1)
        assert not planned_nodes(job)
        assert not marks_of(fleet, fleet.nodes[0])


def test_a_claim_that_waits_at_the_gate_across_a_crash_lands_where_room_was_made(
    fault_lab: FaultLab, fleet: Cohort
) -> None:
    notice = 10
    owner, borrower = marked_fleet(fleet, 3, notice)
    first = run_seen(fleet, owner, "first", 1)
    loan = run_seen(fleet, borrower, "loan", 7)
    claim = fleet.submit(owner, "claim", 2)
    loan.wait_for_phase("Warned")

    fault_lab.reclaimd.kill_leader()
    fault_lab.reclaimd.revive()

    assert_started(claim)
    assert nodes_of(claim) == nodes_of(first)
    assert_evicted(loan, notice)
    assert_untouched(first)


def test_with_reclaimd_down_a_pod_is_replaced_and_so_it_is_after_release_and_detach(
    fault_lab: FaultLab, fleet: Cohort, tmp_path: Path
) -> None:
    lab = fault_lab.lab
    owner, _ = marked_fleet(fleet, 3)
    job = run_seen(fleet, owner, "job", 2, patch=RETRIES)

    stop_reclaimd(lab)
    try:
        fleet.add_nodes(1)
        replace_elsewhere(fleet, job)
        reclaim(lab, "release", fleet.name)
        replace_elsewhere(fleet, job)
        reclaim(lab, "detach", fleet.name, "--export", tmp_path / "receipts.jsonl")
        assert not any(marks_of(fleet, node) for node in fleet.nodes)
        replace_elsewhere(fleet, job)
    finally:
        lab.reclaimd.revive()
