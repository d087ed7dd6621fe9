"""`drain` and `recall` give notice, and what anything else evicts gets a receipt."""

import time
from decimal import Decimal
from pathlib import Path

import pytest
from contract import LONG_NOTICE, enforce, lend, run_listener, save, wait_told
from plugin import answer, kubeconfig_of, reclaim, shell, state_of

from lab import Cohort, Job, Lab, Object, Tenant, dig, kinds, wait_for, yielding
from lab.placement import on_node
from lab.scene import NOTICE, RESERVED, SPOT, run
from lab.terms import priced
from lab.witness import (
    assert_evicted,
    assert_untouched,
    is_open,
    nodes_of,
    time_of,
    wait_for_reason,
)

REFUNDED = priced(yielding(f"{NOTICE}s", restartPaidBy="provider"), "3600")
RETRIES = {"spec": {"backoffLimit": 3}}


def sell(cohort: Cohort, gpus: int) -> tuple[Tenant, Tenant]:
    owner, borrower = cohort.tenant("owner", gpus), cohort.tenant("borrower")
    enforce(cohort, {owner: RESERVED, borrower: REFUNDED})
    return owner, borrower


def cordon(lab: Lab, node: str, cordoned: bool = True) -> None:
    lab.api.patch("Node", node, None, {"spec": {"unschedulable": cordoned}})


def wait_for_no_request(cohort: Cohort) -> None:
    wait_for(
        "the requests to be spent",
        lambda: not any(key.startswith("recall.") for key in state_of(cohort)),
    )


def wait_to_have_cost(job: Job) -> None:
    """Nodes report whole seconds, so lost work has a price only from the second one on."""
    wait_for_reason(job, "Running")
    started = job.history("start")[-1].time
    wait_for(f"{job} to have run for a while", lambda: time.time() > started + 2)


def credit(receipt: Object) -> Decimal:
    return Decimal(dig(receipt, "status.billing.credit"))


def test_drain_cordons_gives_notice_and_waits_and_firm_work_needs_a_notice_of_the_operators(
    lab: Lab, cohort: Cohort
) -> None:
    owner, borrower = sell(cohort, 16)
    node, other = cohort.nodes
    cordon(lab, other)
    firm, loan = run(cohort, owner, "firm", 2), run(cohort, borrower, "loan", 2)
    cordon(lab, other, False)
    beside = run(cohort, borrower, "beside", 2, pod_spec=on_node(other))

    assert "no node is named" in reclaim(lab, "drain", node, "no-such", status=2).stderr
    assert not dig(lab.api.get("Node", node), "spec.unschedulable")
    (left,) = answer(lab, "drain", node, status=1)["left"]
    assert (left["object"], "--notice" in left["message"]) == (f"job/{owner.name}/firm", True)
    assert loan.history("exit")
    assert credit(assert_evicted(loan, NOTICE, "Maintenance")) > 0
    assert_untouched(firm)

    assert f"node/{node}: drained" in reclaim(lab, "drain", node, "--notice", "3s").stdout
    assert firm.history("exit")
    assert dig(assert_evicted(firm, 3, "Maintenance"), "spec.noticeMilliseconds") == 3000
    for job in (firm, loan):
        assert job.wait_for_event("start", 2).node == other
    assert_untouched(beside)
    wait_for_no_request(cohort)

    assert "being drained" in reclaim(lab, "explain", "firm", "-n", owner.name).stdout
    report = answer(lab, "report", "--cohort", cohort.name, "-A")
    assert dig(report, "total.recalls.causes.maintenance") == 2
    sample = f'reclaimd_evictions_total{{cohort="{cohort.name}",cause="Maintenance"}}'
    assert lab.reclaimd.metrics()[sample] == 2


def test_uncordoning_withdraws_a_drains_notices_and_a_later_cordon_gives_none(
    lab: Lab, cohort: Cohort
) -> None:
    _, borrower = lend(cohort)
    (node,) = cohort.nodes
    loan = run(cohort, borrower, "loan", 2)

    assert "its recall goes on" in reclaim(lab, "drain", node, "--timeout=1s", status=1).stdout
    wait_told(loan)
    shell(lab, f"kubectl uncordon {node}")

    assert "being drained" in dig(loan.wait_for_phase("Withdrawn"), "status.message")
    wait_for_no_request(cohort)
    wait_for("its pod to be told", lambda: not loan.notices())
    wait_for("the exposure to end", lambda: not dig(cohort.policy_status(), "inForce.exposure"))
    cordon(lab, node)
    wait_for("the cordon to be seen", lambda: dig(cohort.policy_status(), "inForce.exposure"))
    assert (len(loan.recalls()), loan.running(), loan.notices()) == (1, 1, {})


def test_recall_takes_one_job_with_notice_and_no_tenant_can_ask_for_it(
    lab: Lab, cohort: Cohort, tmp_path: Path
) -> None:
    owner, borrower = lend(cohort, notice=LONG_NOTICE, checkpoint="optional")
    loan, firm = run_listener(cohort, borrower, "loan", 2), run(cohort, owner, "firm", 2)
    wait_for_reason(loan, "Running")
    recall = ("recall", "loan", "-n", borrower.name)

    tenants = ("--kubeconfig", kubeconfig_of(lab, borrower, tmp_path))
    assert "only an operator" in reclaim(lab, *recall, *tenants, status=2).stderr
    reclaim(lab, "drain", *cohort.nodes, *tenants, status=2)
    assert "--notice" in reclaim(lab, "recall", "firm", "-n", owner.name, status=1).stdout
    assert_untouched(loan, firm)

    assert "is evicted by" in reclaim(lab, *recall, "--notice", "1s").stdout
    assert dig(loan.recalls()[0], "spec.noticeMilliseconds") == 300_000
    save(loan)
    status = loan.wait_for_phase("Resumed")["status"]
    assert (status["cause"], status["checkpoint"]["verdict"]) == ("Operator", "Valid")

    reclaim(lab, "recall", "firm", "-n", owner.name, "--notice", "1h")
    wait_told(firm)
    reclaim(lab, "recall", "firm", "-n", owner.name, "--undo")
    firm.wait_for_phase("Withdrawn")
    wait_for_no_request(cohort)
    assert (len(loan.recalls()), len(firm.history())) == (1, 1)


@pytest.mark.long
@pytest.mark.parametrize("kind", ["JobSet", "LeaderWorkerSet", "Deployment"])
def test_recall_takes_every_part_of_a_job(lab: Lab, cohort: Cohort, kind: str) -> None:
    owner, borrower = cohort.tenant("owner", 8), cohort.tenant("borrower")
    enforce(cohort, {owner: RESERVED, borrower: SPOT})
    job = kinds.submit(cohort, borrower, kind, "work", 1, pods=2)
    job.wait_running()

    reclaim(lab, "recall", f"{kind}/work", "-n", borrower.name)

    job.wait_for_event("start", 4)
    assert {dig(recall, "status.cause") for recall in job.recalls()} == {"Operator"}


def test_an_evicted_pod_gets_a_receipt_and_a_credit_for_kubectl_drain_but_not_for_its_tenants_act(
    lab: Lab, cohort: Cohort
) -> None:
    _, borrower = sell(cohort, 16)
    loan = run(cohort, borrower, "loan", 4, patch=RETRIES)
    wait_to_have_cost(loan)
    (node,) = nodes_of(loan)

    shell(lab, f"kubectl drain {node} --timeout=60s")

    drained = loan.wait_for_phase("Resumed")
    status = drained["status"]
    assert (status["cause"], status["extent"]) == ("External", "Pods")
    assert (status["evictedBy"], status.get("noticeAt")) == ("EvictionByEvictionAPI", None)
    assert 0 <= loan.history("sigterm")[0].time - time_of(drained, "evictedAt") < 10
    assert credit(drained) == 4 * status["lostSeconds"] > 0
    assert "kubectl drain" in loan.wait_for_report("Evicted")["message"]
    assert "evicted by Kubernetes" in reclaim(lab, "explain", "loan", "-n", borrower.name).stdout

    wait_to_have_cost(loan)
    (pod,) = (p["metadata"]["name"] for p in loan.pods() if dig(p, "status.phase") == "Running")
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod}}
    path = f"/api/v1/namespaces/{borrower.name}/pods/{pod}/eviction"
    borrower.user().request("POST", path, eviction)

    own = loan.wait_for_phase("Released", 2)
    assert (dig(own, "status.recalledFor"), credit(own)) == ("Unknown", Decimal(0))
    assert dig(own, "status.lostSeconds") > 0


def test_a_job_that_fails_for_its_evicted_pod_still_gets_the_receipt(
    lab: Lab, cohort: Cohort
) -> None:
    _, borrower = sell(cohort, 8)
    loan = run(cohort, borrower, "loan", 4)
    wait_to_have_cost(loan)

    shell(lab, f"kubectl drain {cohort.nodes[0]} --timeout=60s")

    receipt = loan.wait_for_phase("Settled")
    assert dig(receipt, "status.resume.outcome") == "NotResumed"
    assert credit(receipt) > 0
    wait_for("its receipts to close", lambda: not is_open(loan.recalls()[0]))
    assert credit(receipt) <= Decimal(dig(loan.start_receipt(), "status.billing.charge"))
    assert len(loan.recalls()) == 1


def test_work_that_kueue_evicts_as_its_queue_stops_gets_a_receipt(lab: Lab, cohort: Cohort) -> None:
    _, borrower = sell(cohort, 8)
    loan = run(cohort, borrower, "loan", 4)
    wait_to_have_cost(loan)

    lab.api.patch("ClusterQueue", borrower.name, None, {"spec": {"stopPolicy": "HoldAndDrain"}})
    status = loan.wait_for_phase("Released")["status"]
    assert (status["cause"], status["evictedBy"]) == ("External", "ClusterQueueStopped")

    lab.api.patch("ClusterQueue", borrower.name, None, {"spec": {"stopPolicy": "None"}})
    assert credit(loan.wait_for_phase("Resumed")) > 0
    assert len(loan.recalls()) == 1
