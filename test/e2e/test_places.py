"""What keeps an owner's pods from nodes besides their room: volumes, and other pods."""

import time
from collections.abc import Callable

import pytest

from lab import Cohort, Job, Object, Tenant, dig, policy_of, wait_for
from lab.node.container import WORK_LABEL
from lab.objects import manifest
from lab.placement import HOST, ZONE, on_node
from lab.pods import unmanaged_pod
from lab.scene import NOTICE, RESERVED, SPOT, run
from lab.witness import (
    ROUNDING_SECONDS,
    assert_evicted,
    assert_started,
    assert_untouched,
    nodes_of,
    time_of,
    wait_for_reason,
)

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
DATA = {"volumes": [{"name": "checkpoints", "persistentVolumeClaim": {"claimName": "data"}}]}


def lend_on_each_node(cohort: Cohort, zones: str) -> tuple[Tenant, list[Job]]:
    """One node for each letter. The first is the cheapest to clear, then the second, and so on."""
    for zone in zones:
        cohort.add_nodes(1, labels={ZONE: f"{cohort.name}-{zone}"})
    owner, borrower = cohort.tenant("owner", 8 * len(zones)), cohort.tenant("borrower")
    cohort.policy(policy_of({owner: RESERVED, borrower: SPOT}))
    loans = [
        cohort.submit(borrower, f"loan-{index}", 1 + index, pod_spec=on_node(node))
        for index, node in enumerate(cohort.nodes)
    ]
    for loan in loans:
        loan.wait_running()
    return owner, loans


def bind_data(cohort: Cohort, owner: Tenant, node: str) -> None:
    """Gives it the claim `data`, on a volume that only this node reaches."""
    size = {"accessModes": ["ReadWriteOnce"]}
    terms = [{"matchExpressions": [{"key": HOST, "operator": "In", "values": [node]}]}]
    volume = {
        **size,
        "capacity": {"storage": "1Gi"},
        "local": {"path": "/unused"},
        "nodeAffinity": {"required": {"nodeSelectorTerms": terms}},
    }
    claim = {**size, "resources": {"requests": {"storage": "1Gi"}}, "volumeName": cohort.name}
    cohort.api.create(manifest("v1", "PersistentVolume", cohort.name, spec=volume))
    cohort.api.create(manifest("v1", "PersistentVolumeClaim", "data", owner.namespace, spec=claim))


def assert_only_evicted(loans: list[Job], *victims: int) -> None:
    for index, loan in enumerate(loans):
        if index in victims:
            assert dig(loan.wait_for_phase("Released"), "status.cause") == "OwnerReturn"
        else:
            assert_untouched(loan)


@pytest.mark.parametrize(
    "late", [0, pytest.param(60, marks=pytest.mark.long)], ids=["at once", "a minute late"]
)
def test_an_owner_is_served_once_its_volume_is_bound_and_where_that_is(
    cohort: Cohort, late: int
) -> None:
    owner, loans = lend_on_each_node(cohort, "aa")
    claim = cohort.submit(owner, "claim", 8, pod_spec=DATA)
    wait_for_reason(claim, "Obstructed")
    wait_for("its volume to be late", lambda: time.time() > claim.submitted_at + late, timeout=90)
    assert_untouched(*loans)

    bind_data(cohort, owner, cohort.nodes[1])

    assert_started(claim)
    assert nodes_of(claim) == {cohort.nodes[1]}
    assert_only_evicted(loans, 1)


@pytest.mark.long
def test_an_owner_whose_quota_is_lent_is_no_claim_until_its_volume_is_bound(cohort: Cohort) -> None:
    owner, borrower = cohort.tenant("owner", 8), cohort.tenant("borrower")
    cohort.policy(policy_of({owner: RESERVED, borrower: SPOT}))
    loan = run(cohort, borrower, "loan", 8)
    claim = cohort.submit(owner, "claim", 8, pod_spec=DATA)
    wait_for("its volume to be late", lambda: time.time() > claim.submitted_at + 2 * NOTICE)
    assert_untouched(loan)
    bound_at = time.time()
    bind_data(cohort, owner, cohort.nodes[0])

    receipt = assert_started(claim)
    assert time_of(receipt, "claimedAt") >= bound_at - ROUNDING_SECONDS
    assert "PersistentVolumeClaim" in dig(receipt, "status.noClaimReason")
    assert_evicted(loan, NOTICE)


def term(labels: Object, key: str) -> Object:
    return {"labelSelector": {"matchLabels": labels}, "topologyKey": key}


def shunning_a_pod(cohort: Cohort, owner: Tenant) -> Object:
    unmanaged_pod(cohort, owner, "bystander", 0, node=cohort.nodes[0]).wait_running()
    return {"affinity": {"podAntiAffinity": {REQUIRED: [term({WORK_LABEL: "bystander"}, ZONE)]}}}


def seeking_a_pod(cohort: Cohort, owner: Tenant) -> Object:
    unmanaged_pod(cohort, owner, "cache", 0, node=cohort.nodes[2]).wait_running()
    return {"affinity": {"podAffinity": {REQUIRED: [term({WORK_LABEL: "cache"}, HOST)]}}}


def shunned_by_a_pod(cohort: Cohort, owner: Tenant) -> Object:
    spec = {"affinity": {"podAntiAffinity": {REQUIRED: [term({"job-name": "claim"}, ZONE)]}}}
    unmanaged_pod(cohort, owner, "hermit", 0, node=cohort.nodes[0], spec=spec).wait_running()
    return {}


def on_a_taken_port(cohort: Cohort, owner: Tenant) -> Object:
    ports = [{"containerPort": 29500, "hostPort": 29500}]
    command = ["sh", "-c", "trap exit TERM; sleep infinity & wait"]
    sidecar = {"name": "port", "image": "unused", "command": command, "restartPolicy": "Always"}
    spec = {"initContainers": [sidecar | {"ports": ports}]}
    for index in (0, 1):
        node = cohort.nodes[index]
        unmanaged_pod(cohort, owner, f"server-{index}", 0, node=node, spec=spec).wait_running()
    return spec


def spread_over_zones(_cohort: Cohort, _owner: Tenant) -> Object:
    spread = {"maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}
    return {"topologySpreadConstraints": [term({"job-name": "claim"}, ZONE) | spread]}


@pytest.mark.parametrize(
    ("keep_off", "cleared"),
    [
        (shunning_a_pod, (2,)),
        pytest.param(seeking_a_pod, (2,), marks=pytest.mark.long),
        pytest.param(shunned_by_a_pod, (2,), marks=pytest.mark.long),
        pytest.param(on_a_taken_port, (2,), marks=pytest.mark.long),
        pytest.param(spread_over_zones, (0, 2), marks=pytest.mark.long),
    ],
)
def test_only_nodes_that_other_pods_leave_open_are_cleared(
    cohort: Cohort, keep_off: Callable[[Cohort, Tenant], Object], cleared: tuple[int, ...]
) -> None:
    owner, loans = lend_on_each_node(cohort, "aab")
    pod_spec = keep_off(cohort, owner)
    # One watch has all pods, so by the time that it has shown this one, it has shown those.
    witness = run(cohort, owner, "witness", 1, pod_spec=on_node(cohort.nodes[1]))
    assert_started(witness)

    claim = cohort.submit(owner, "claim", 8, pods=len(cleared), pod_spec=pod_spec)

    claim.wait_running()
    claim.wait_for_verdict("Kept")
    assert nodes_of(claim) == {cohort.nodes[index] for index in cleared}
    assert_only_evicted(loans, *cleared)
