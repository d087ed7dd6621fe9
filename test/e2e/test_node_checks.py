"""Validators and canaries: which nodes are counted on, and what receipts say of them."""

from collections.abc import Iterator

import pytest

from lab import GPU, Cohort, Object, dig, drivers, policy_of, promising, wait_for
from lab.health import (
    add_validator,
    canaries_on,
    canary_starts,
    driver_folder,
    install_driver,
    proof_of,
    relabel,
    remove_validators,
    submit_with_driver,
    wait_for_proof,
)
from lab.job import IDLE
from lab.objects import is_true
from lab.placement import HOST, RACK, on_node, within
from lab.quota import Quota
from lab.scene import NOTICE, RESERVED, SPOT, run
from lab.witness import (
    assert_evicted,
    assert_started,
    assert_untouched,
    is_open,
    nodes_of,
    wait_for_reason,
)

TAINT = "reclaimd.io/canary-failed"


@pytest.fixture(autouse=True)
def _no_validator_is_left(cohort: Cohort) -> Iterator[None]:
    yield
    remove_validators(cohort)


def wait_for_validator(cohort: Cohort, pod: Object, *, ready: bool) -> None:
    def settled() -> bool:
        found = cohort.api.get("Pod", pod["metadata"]["name"], pod["metadata"]["namespace"])
        steps = dig(found, "status.initContainerStatuses", [])
        return is_true(found, "Ready") if ready else any(s["restartCount"] for s in steps)

    wait_for("the validator", settled)


def node_on(receipt: Object) -> Object:
    (node,) = dig(receipt, "status.placement.nodes")
    return dict(node)


def taints_of(cohort: Cohort, node: str) -> list[str]:
    taints = dig(cohort.api.get("Node", node), "spec.taints", [])
    return [taint["key"] for taint in taints if taint["effect"] == "NoSchedule"]


def test_a_canary_proves_a_new_node_once_and_again_after_a_driver_change_or_a_reboot(
    cohort: Cohort,
) -> None:
    (node,) = cohort.add_nodes(1)
    owner = cohort.tenant("owner", 8)
    cohort.policy(policy_of({owner: RESERVED}))
    wait_for_validator(cohort, add_validator(cohort, node), ready=True)

    def proven_anew(before: Object) -> Object:
        wait_for("a new result", lambda: proof_of(cohort, node).get("stamp") != before.get("stamp"))
        wait_for("the canary to be removed", lambda: not canaries_on(cohort, node))
        return wait_for_proof(cohort, node, "Passed")

    install_driver(cohort, node, "570.1")
    first = proven_anew({})
    install_driver(cohort, node, "580.2")
    second = proven_anew(first)
    boot = {"status": {"nodeInfo": {"bootID": "again"}}}
    cohort.api.patch("Node", node, None, boot, subresource="status")
    third = proven_anew(second)

    receipt = assert_started(cohort.submit(owner, "claim", 8))
    assert len(canary_starts(cohort, node)) == 3
    assert node_on(receipt) == {
        "name": node,
        "pods": 1,
        "driver": "580.2",
        "validator": "Passed",
        "canary": "Passed",
        "canaryAt": third["time"],
        "network": "Unknown",
        "deviceSource": "Unknown",
    }


def test_false_green_a_ready_validator_does_not_hide_a_node_that_cannot_run_a_kernel(
    cohort: Cohort,
) -> None:
    (node,) = cohort.add_nodes(1)
    owner = cohort.tenant("owner", 8)
    cohort.policy(policy_of({owner: promising("3s", lateCreditPercent=100)}))
    wait_for_validator(cohort, add_validator(cohort, node), ready=True)

    install_driver(cohort, node, "580.2", "launch")

    assert "cuLaunchKernel" in wait_for_proof(cohort, node, "Failed")["reason"]
    wait_for("the taint", lambda: taints_of(cohort, node) == [TAINT])
    wait_for("an exposure", lambda: dig(cohort.policy_status(), "inForce.exposure"))
    claim = cohort.submit(owner, "claim", 8)
    wait_for_reason(claim, "NoNodes")
    failure = dig(claim.wait_for_verdict("Missed"), "status.failure")
    assert (failure["owner"], failure["node"]) == ("Node", node)
    assert "cuLaunchKernel" in failure["reason"]
    assert claim.history() == []

    drivers.build_cuda(driver_folder(cohort, node))
    assert node_on(assert_started(claim, "Missed"))["canary"] == "Passed"
    assert taints_of(cohort, node) == []


def test_a_claim_recalls_a_loan_rather_than_count_on_an_idle_node_that_failed(
    cohort: Cohort,
) -> None:
    good, bad = cohort.add_nodes(2)
    owner, borrower = cohort.tenant("owner", 16), cohort.tenant("borrower")
    cohort.policy(policy_of({owner: RESERVED, borrower: SPOT}))
    loan = run(cohort, borrower, "loan", 8, pod_spec=on_node(good))
    install_driver(cohort, bad, "580.2", "answer")
    wait_for("the taint", lambda: taints_of(cohort, bad))

    claim = cohort.submit(owner, "claim", 8)

    assert_started(claim)
    assert nodes_of(claim) == {good}
    assert_evicted(loan, NOTICE)


def test_a_job_that_crashes_after_a_driver_change_is_a_miss_once_the_canary_fails_too(
    cohort: Cohort,
) -> None:
    (node,) = cohort.add_nodes(1)
    owner = cohort.tenant("owner", 8)
    cohort.policy(policy_of({owner: RESERVED}))
    script = "until [ -e /driver/go ]; do sleep 0.1; done; sleep 1; reclaim-agent canary"
    claim = submit_with_driver(cohort, owner, "claim", 8, command=("sh", "-c", script))
    assert_started(claim)

    install_driver(cohort, node, "580.2", "launch")
    (driver_folder(cohort, node) / "go").touch()

    receipt = claim.wait_for_verdict("Missed")
    failure = dig(receipt, "status.failure")
    assert (failure["stage"], failure["owner"], failure["node"]) == ("Started", "Node", node)
    assert (node_on(receipt)["canary"], node_on(receipt)["driver"]) == ("Failed", "580.2")
    assert canary_starts(cohort, node)[0].time > claim.wait_for_event("exit").time
    wait_for("it to close", lambda: not is_open(claim.start_receipt()))


def test_a_job_that_crashes_is_no_miss_once_a_new_canary_has_passed(cohort: Cohort) -> None:
    (node,) = cohort.add_nodes(1)
    owner = cohort.tenant("owner", 8)
    cohort.policy(policy_of({owner: RESERVED}))
    install_driver(cohort, node, "580.2")
    wait_for_proof(cohort, node, "Passed")

    claim = cohort.submit(owner, "claim", 8, command=["sh", "-c", "sleep 3; false"])

    wait_for("it to close", lambda: not is_open(claim.start_receipt()))
    status = claim.start_receipt()["status"]
    assert (status["verdict"], status.get("failure")) == ("Kept", None)
    assert canary_starts(cohort, node)[-1].time > claim.wait_for_event("exit").time


def test_a_canary_that_hangs_gives_way_to_a_claim_and_is_not_held_against_the_node(
    cohort: Cohort,
) -> None:
    """Under a topology, Kueue too must not count the canary's GPU as taken."""
    flavor = cohort.add_flavor("racked", levels=[HOST])
    (node,) = cohort.add_nodes(1, flavor=flavor)
    owner = cohort.tenant("owner", quotas=[Quota(flavor, 8)])
    cohort.policy(policy_of({owner: RESERVED}))
    install_driver(cohort, node, "580.2", "hang")
    wait_for("the canary to run", lambda: canary_starts(cohort, node))
    (canary,) = canaries_on(cohort, node)
    assert dig(canary, "spec.priority") < 0
    assert dig(canary, "spec.containers.0.resources.limits") == {GPU: "1"}

    receipt = assert_started(cohort.submit(owner, "claim", 8, annotations=within(HOST)))

    assert node_on(receipt)["canary"] == "Unknown"
    assert "result" not in proof_of(cohort, node)
    assert not [pod for pod in canaries_on(cohort, node) if dig(pod, "spec.nodeName")]


def test_a_pair_of_canaries_proves_the_path_within_each_rack(cohort: Cohort) -> None:
    flavor = cohort.add_flavor("racked", levels=[RACK, HOST])
    pair = cohort.add_nodes(2, labels={RACK: "a"}, flavor=flavor)
    (alone,) = cohort.add_nodes(1, labels={RACK: "b"}, flavor=flavor)
    owner = cohort.tenant("owner", quotas=[Quota(flavor, 24)])
    cohort.policy(policy_of({owner: RESERVED | {"topology": RACK, "canary": "pair"}}))
    for node in (*pair, alone):
        install_driver(cohort, node, "580.2")
    for node in pair:
        wait_for_proof(cohort, node, "Passed", "canary-pair")
    wait_for_proof(cohort, alone, "Passed")
    wait_for("the pair to go", lambda: not any(canaries_on(cohort, node) for node in pair))

    receipt = assert_started(cohort.submit(owner, "claim", 8, pods=2, annotations=within(RACK)))

    placement = dig(receipt, "status.placement")
    assert (placement["level"], placement["domain"]) == (RACK, "a")
    assert [node["network"] for node in placement["nodes"]] == ["Passed", "Passed"]
    assert proof_of(cohort, alone, "canary-pair") == {}
    assert [len(canary_starts(cohort, node)) for node in (*pair, alone)] == [2, 2, 1]


def test_false_red_a_validator_that_finds_every_gpu_in_use_is_unknown(cohort: Cohort) -> None:
    (node,) = cohort.add_nodes(1)
    owner, borrower = cohort.tenant("owner", 8), cohort.tenant("borrower")
    cohort.policy(policy_of({owner: RESERVED, borrower: SPOT}))
    using_gpus = f"exec 9>/driver/gpus; flock 9; echo locked; {IDLE[2]}"
    loan = submit_with_driver(cohort, borrower, "loan", 8, command=("sh", "-c", using_gpus))
    loan.wait_for_output("locked")
    validator = add_validator(cohort, node, plugin="flock --nonblock /driver/gpus true")
    wait_for_validator(cohort, validator, ready=False)

    onlooker = assert_started(cohort.submit(owner, "onlooker", 0, pod_spec=on_node(node)))
    assert_started(cohort.submit(owner, "claim", 8))

    assert node_on(onlooker)["validator"] == "Unknown"
    assert_evicted(loan, NOTICE)


def test_a_validator_that_fails_beside_idle_gpus_takes_the_node_out_of_the_count(
    cohort: Cohort,
) -> None:
    failed, forged, upgraded = cohort.add_nodes(3)
    owner, borrower = cohort.tenant("owner", 24), cohort.tenant("borrower")
    cohort.policy(policy_of({owner: RESERVED, borrower: SPOT}))
    bystander = run(cohort, borrower, "bystander", 4, pod_spec=on_node(failed))
    relabel(cohort, upgraded, {"nvidia.com/gpu-driver-upgrade-state": "upgrade-failed"})
    for pod in (
        add_validator(cohort, forged, borrower.namespace, cuda="false"),
        add_validator(cohort, failed, cuda="false"),
    ):
        wait_for_validator(cohort, pod, ready=False)

    nodes = {
        node: node_on(assert_started(cohort.submit(owner, node, 0, pod_spec=on_node(node))))
        for node in (failed, forged, upgraded)
    }
    claim = cohort.submit(owner, "claim", 8, pod_spec=on_node(failed))

    assert [node["validator"] for node in nodes.values()] == ["Failed", "Unknown", "Failed"]
    assert "cuda-validation" in nodes[failed]["reason"]
    assert failed in dig(wait_for_reason(claim, "NoNodes"), "status.message")
    assert_untouched(bystander)
