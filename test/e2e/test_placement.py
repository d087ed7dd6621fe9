"""What a StartReceipt says of where work started: its domain, its devices and how long it took."""

from itertools import pairwise

import pytest

from lab import (
    Cohort,
    Job,
    Object,
    dig,
    dra,
    drivers,
    kueue,
    policy_of,
    seconds,
    wait_for,
    yielding,
)
from lab.health import (
    driver_folder,
    submit_with_driver,
)
from lab.placement import BLOCK, HOST, RACK, within
from lab.quota import Quota
from lab.scene import RESERVED, run
from lab.witness import assert_started, nodes_of, time_of, wait_for_reason


def identified(job: Job, pods: int = 1) -> Object:
    def placement() -> Object | None:
        found = dig(job.start_receipt(), "status.placement", {})
        return found if found.get("identifiedPods") == pods else None

    return wait_for(f"the devices of {job}", placement, detail=job.describe)


def devices_of(job: Job) -> tuple[str, list[str]]:
    (node,) = identified(job)["nodes"]
    return node["deviceSource"], node["devices"]


def test_with_no_operator_topology_or_agent_work_starts_and_its_receipt_says_unknown(
    cohort: Cohort,
) -> None:
    owner = cohort.tenant("owner", 16)
    policy = policy_of({owner: RESERVED})
    policy["tenants"][0]["account"] = "acme"
    cohort.policy(policy)

    receipt = assert_started(cohort.submit(owner, "claim", 8, pods=2))

    unknown = dict.fromkeys(("validator", "canary", "network", "deviceSource"), "Unknown")
    assert dig(receipt, "status.placement") == {
        "domain": "Unknown",
        "pods": 2,
        "nodes": [{"name": node, "pods": 1, **unknown} for node in cohort.nodes],
    }
    assert (dig(receipt, "spec.cohort"), dig(receipt, "spec.account")) == (cohort.name, "acme")
    (first,) = dig(receipt, "status.runs")
    assert (first["ownership"], first["usage"]) == ("Owned", dig(receipt, "status.quota.usage"))


def test_which_gpu_the_agent_names_the_device_plugins_devices(cohort: Cohort) -> None:
    (node,) = cohort.add_nodes(1)
    owner = cohort.tenant("owner", 8)
    cohort.policy(policy_of({owner: RESERVED}))
    drivers.build_nvml(driver_folder(cohort, node), ["GPU-a"], mig={"GPU-a": ["MIG-1", "MIG-2"]})

    def seeing(name: str, devices: str) -> Job:
        return cohort.submit(owner, name, 2, agent=True, env={"NVIDIA_VISIBLE_DEVICES": devices})

    boasting = seeing("boasting", "GPU-d,GPU-e,GPU-f")
    wait_for("its report", lambda: dig(boasting.agents()[0], "status.devices"))
    with_nvml = submit_with_driver(cohort, owner, "nvml", 2, agent=True)
    assert devices_of(with_nvml) == ("NVML", ["MIG-1", "MIG-2"])
    assert devices_of(seeing("plain", "GPU-c,GPU-b")) == ("Environment", ["GPU-b", "GPU-c"])
    assert dig(assert_started(boasting), "status.placement.nodes.0.deviceSource") == "Unknown"


@pytest.mark.skipif(kueue.version() < (0, 19), reason="0.17 charges nothing for DRA")
def test_a_resource_claim_names_the_device_that_the_scheduler_allocated(cohort: Cohort) -> None:
    dra.add_class(cohort)
    node = dra.add_node(cohort, 1)
    owner = cohort.tenant("owner", quotas=[Quota(cohort.flavor, 1, resource=kueue.DEVICE_RESOURCE)])
    cohort.policy(policy_of({owner: RESERVED}, resources=[kueue.DEVICE_RESOURCE]))

    env = {"NVIDIA_VISIBLE_DEVICES": "GPU-its-own-word"}
    job = cohort.submit(owner, "claim", 0, pod_spec=dra.claiming(owner, 1), agent=True, env=env)

    wait_for("its report", lambda: dig(job.agents()[0], "status.devices"))
    assert devices_of(job) == ("ResourceClaim", [f"{dra.DRIVER}/{node}/gpu-0"])


def test_the_domain_is_the_narrowest_that_holds_all_the_pods(cohort: Cohort) -> None:
    flavor = cohort.add_flavor("racked", levels=[BLOCK, RACK, HOST])
    for block, rack in ("xa", "xb", "ya"):
        cohort.add_nodes(1, labels={BLOCK: block, RACK: rack}, flavor=flavor)
    owner = cohort.tenant("owner", quotas=[Quota(flavor, 24)])
    cohort.policy(policy_of({owner: RESERVED}))

    one_block = cohort.submit(owner, "one-block", 5, pods=2, annotations=within(BLOCK))
    first = dig(assert_started(one_block), "status.placement")
    spread = cohort.submit(owner, "spread", 3, pods=4)
    second = dig(assert_started(spread), "status.placement")

    assert (first["level"], first["domain"]) == (BLOCK, "x")
    assert {node["name"] for node in first["nodes"]} == nodes_of(one_block)
    assert (second.get("level"), second["domain"]) == (None, "Several")
    assert sorted(node["pods"] for node in second["nodes"]) == [1, 1, 2]


def test_how_long_a_waiting_claim_has_an_expected_start_and_then_its_time_by_stage(
    cohort: Cohort,
) -> None:
    owner, borrower = cohort.tenant("owner", 8), cohort.tenant("borrower")
    cohort.policy(policy_of({owner: RESERVED, borrower: yielding("90s")}))
    loan = run(cohort, borrower, "loan", 8)
    init = {"name": "load", "image": "unused", "command": ["sleep", "2"]}

    claim = cohort.submit(owner, "claim", 8, pod_spec={"initContainers": [init]})

    waiting = wait_for_reason(claim, "Recalling")
    assert time_of(waiting, "expectedStart") >= time_of(waiting, "claimedAt") + 90
    assert [step["stage"] for step in dig(waiting, "status.stages")] == ["Pending"]
    loan.delete()
    stages = dig(assert_started(claim), "status.stages")
    assert [step["stage"] for step in stages] == ["Pending", "Admitted", "Placed", "Started"]
    for step, following in pairwise(stages):
        spent = round(1000 * (seconds(following["time"]) - seconds(step["time"])))
        assert step.get("milliseconds", 0) == spent
    assert sum(step.get("milliseconds", 0) for step in stages) >= 1000
