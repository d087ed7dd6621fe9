"""A miss names the layer that failed. test_restart.py has the one that the controller owns."""

import time

import pytest
from contract import UNTIL_DONE

from lab import GPU, Cohort, Job, Object, dig, policy_of, promising, wait_for, yielding
from lab.placement import HOST, RACK, on_node, within
from lab.pods import unmanaged_pod
from lab.quota import Quota
from lab.scene import NO_PROMISE, RESERVED, run
from lab.terms import priced
from lab.witness import assert_started, time_of, wait_for_reason

# Long enough to get to the stage that fails, even on a loaded machine.
PROMISE = 25
PRICED = priced(promising(f"{PROMISE}s", lateCreditPercent=100), "3600")
RUNTIME_ERROR = "nvidia-container-cli: initialization error: nvml error: driver not loaded"


def failure_of(job: Job) -> tuple[str, str, str]:
    failure = dig(job.wait_for_verdict("Missed"), "status.failure")
    return failure["stage"], failure["owner"], failure["reason"]


def bill_of(job: Job) -> Object:
    wait_for("its lateness to end", lambda: dig(job.start_receipt(), "status.billing.lateUntil"))
    return dict(dig(job.start_receipt(), "status.billing"))


def break_runtime(cohort: Cohort, node: str) -> None:
    mark = cohort.run.host_path(node, "broken-runtime")
    mark.parent.mkdir(parents=True, exist_ok=True)
    mark.write_text(RUNTIME_ERROR)


def test_a_bad_image_is_the_tenants_and_earns_no_credit(cohort: Cohort) -> None:
    owner = cohort.tenant("owner", 8)
    cohort.policy(policy_of({owner: PRICED}))
    container = {"name": "main", "image": "missing/image", "resources": {"limits": {GPU: 8}}}

    claim = cohort.submit(owner, "claim", pod_spec={"containers": [container]})

    stage, whose, reason = failure_of(claim)
    assert (stage, whose) == ("Placed", "Tenant")
    assert "ErrImagePull" in reason
    assert bill_of(claim)["credit"] == "0.00"
    assert dig(claim.start_receipt(), "status.placement.nodes.0.name") == cohort.nodes[0]


def test_quota_taken_by_work_that_cannot_be_recalled_is_the_quotas(cohort: Cohort) -> None:
    owner, squatter = cohort.tenant("owner", 8), cohort.tenant("squatter")
    run(cohort, squatter, "from-before", 8)
    cohort.policy(policy_of({owner: promising("2s")}))

    assert failure_of(cohort.submit(owner, "claim", 8))[:2] == ("Pending", "Quota")


def test_free_quota_in_the_wrong_racks_is_the_placements(cohort: Cohort) -> None:
    flavor = cohort.add_flavor("racked", levels=[RACK, HOST])
    nodes = [cohort.add_nodes(1, labels={RACK: rack}, flavor=flavor)[0] for rack in "aabb"]
    owner = cohort.tenant("owner", quotas=[Quota(flavor, 32)])
    stranger = cohort.tenant("stranger", quotas=[Quota(flavor, 0)])
    cohort.policy(policy_of({owner: promising("3s")}))
    for node in nodes[::2]:
        unmanaged_pod(cohort, stranger, f"on-{node}", 1, node=node).wait_running()

    claim = cohort.submit(owner, "claim", 8, pods=2, annotations=within(RACK))

    assert failure_of(claim)[:2] == ("Pending", "Placement")
    assert dig(claim.start_receipt(), "status.failure.cause") == "NodesInUse"


def test_a_victim_that_is_slow_to_leave_is_the_reclaims_and_is_credited(cohort: Cohort) -> None:
    owner, borrower = cohort.tenant("owner", 8), cohort.tenant("borrower")
    cohort.policy(policy_of({owner: NO_PROMISE, borrower: yielding("1s")}))
    loan = run(cohort, borrower, "loan", 8, command=UNTIL_DONE, grace=600)
    cohort.policy(policy_of({owner: PRICED, borrower: yielding("1s")}))

    claim = cohort.submit(owner, "claim", 8)

    assert failure_of(claim)[:2] == ("Admitted", "Reclaim")
    promised = time_of(claim.start_receipt(), "promisedStart")
    wait_for("it to be whole seconds late", lambda: time.time() > promised + 2)
    (loan.checkpoints / "done").touch()
    assert_started(claim, "Missed")
    bill = bill_of(claim)
    assert float(bill["credit"]) == 8 * bill["lateSeconds"] > 0


@pytest.mark.parametrize("terms", [RESERVED, NO_PROMISE], ids=["promised", "not promised"])
def test_a_launch_that_the_runtime_fails_is_the_nodes_at_once(
    cohort: Cohort, terms: Object
) -> None:
    owner = cohort.tenant("owner", 8)
    cohort.policy(policy_of({owner: terms}))
    break_runtime(cohort, cohort.nodes[0])

    job = cohort.submit(owner, "job", 8)

    status = wait_for_reason(job, "Finished")["status"]
    assert status["verdict"] == ("Missed" if terms is RESERVED else "NoPromise")
    assert (status["failure"]["stage"], status["failure"]["owner"]) == ("Placed", "Node")
    assert RUNTIME_ERROR in status["failure"]["reason"]
    assert (status["stage"], status.get("actualStart")) == ("Placed", None)
    assert dig(status, "placement.nodes.0.name") == cohort.nodes[0]
    assert RUNTIME_ERROR in job.wait_for_report("LaunchFailed")["message"]


def test_a_command_that_does_not_exist_is_the_tenants_whatever_its_name(cohort: Cohort) -> None:
    owner = cohort.tenant("owner", 8)
    cohort.policy(policy_of({owner: RESERVED}))

    job = cohort.submit(owner, "job", 8, command=[RUNTIME_ERROR])

    status = wait_for_reason(job, "Finished")["status"]
    assert (status["verdict"], status["failure"]["owner"]) == ("Withdrawn", "Tenant")


def test_a_node_that_has_lost_its_gpus_is_the_nodes_unless_the_job_asked_for_it_by_name(
    cohort: Cohort,
) -> None:
    _, lost = cohort.add_nodes(2)
    owner = cohort.tenant("owner", 24)
    cohort.policy(policy_of({owner: promising("1s")}))
    status = {"status": {"allocatable": {GPU: "0"}}}
    cohort.api.patch("Node", lost, None, status, subresource="status")
    cohort.api.patch("Node", lost, None, {"spec": {"unschedulable": True}})
    wait_for(
        "the loss to be seen",
        lambda: dig(cohort.policy_status(), "inForce.exposure.0.quantity") == "16",
    )

    aimed = cohort.submit(owner, "aimed", 8, pod_spec=on_node(lost))
    assert failure_of(aimed)[1] == "Tenant"
    large = cohort.submit(owner, "large", 8, pods=2)

    assert failure_of(large)[1] == "Node"
    assert dig(large.start_receipt(), "status.failure.node") == lost
