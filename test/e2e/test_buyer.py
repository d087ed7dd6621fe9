"""What a tenant learns from `status`, `explain`, its receipts and its Events."""

import json
import re
from decimal import Decimal
from pathlib import Path

import pytest
from contract import wait_turned_away
from plugin import answer, kubeconfig_of, reclaim

from lab import Cohort, Job, Lab, Object, Tenant, dig, policy_of, promising, wait_for, yielding
from lab.objects import GPU, binding
from lab.placement import BLOCK, HOST, RACK, on_node
from lab.quota import Quota
from lab.scene import run
from lab.terms import priced
from lab.witness import wait_for_reason

RIVAL = "zanzibar"


def all_that_is_said(lab: Lab, tenant: Tenant, jobs: list[Job], *rights: str | Path) -> str:
    """By the plugin in both formats, and by reclaimd in the tenant's namespace."""
    commands = [("status",), *(("explain", job.name) for job in jobs)]
    said = [reclaim(lab, *each, *rights, *form) for each in commands for form in ((), ("-ojson",))]
    written = [[job.hold(), job.events()] for job in jobs]
    for kind in ("StartReceipt", "ReclaimReceipt"):
        written.append([tenant.user().list(kind, tenant.namespace)])
    return "".join(each.stdout + each.stderr for each in said) + json.dumps(written)


def kueues_words(job: Job) -> str:
    return json.dumps(dig(job.workload(), "status.conditions"))


def test_a_buyer_is_told_why_it_waits_and_what_it_owes_and_nothing_of_the_owner(
    lab: Lab, cohort: Cohort, tmp_path: Path
) -> None:
    owner, buyer = cohort.tenant(RIVAL, 8), cohort.tenant("buyer")
    spot = priced(yielding("1s", restartPaidBy="provider"), "450")
    cohort.policy(policy_of({owner: promising("5m"), buyer: spot}, currency="EUR"))
    rights = ("--kubeconfig", kubeconfig_of(lab, buyer, tmp_path))
    loan = run(cohort, buyer, "loan", 8)
    wait_for_reason(loan, "Running")
    queued = cohort.submit(buyer, "queued", 2)
    wait_turned_away(queued)

    def told_why() -> bool:
        told = answer(lab, "explain", "queued", *rights)
        assert (told["state"], told["reason"]) == ("Waiting", "Queued")
        return bool(told["message"].endswith(f"too little quota of {GPU} is free (2 more needed)"))

    wait_for("Kueue's Event", told_why)
    assert "queued: it waits for Kueue to admit it" in reclaim(lab, "status", *rights).stdout
    bill = answer(lab, "explain", "loan", *rights)["bill"]
    assert (bill["total"], bill["runningPerHour"], bill["final"]) == ("0.00", "3600.00", False)

    run(cohort, owner, f"{RIVAL}-claim", 8)
    loan.wait_for_phase("Released")
    assert RIVAL not in all_that_is_said(lab, buyer, [loan, queued], *rights)
    assert "with a tenant's rights" in reclaim(lab, "capacity", *rights, status=2).stderr

    loan.delete()
    wait_for("the bill", lambda: answer(lab, "explain", "loan", *rights)["bill"]["final"])
    bill = answer(lab, "explain", "loan", *rights)["bill"]
    charge = dig(loan.start_receipt(), "status.billing.charge")
    credit = dig(loan.recalls()[0], "status.billing.credit")
    assert Decimal(charge) == bill["billedSeconds"] > 0
    assert (bill["charge"], bill["restartCredit"]) == (charge, credit)
    assert Decimal(bill["total"]) == Decimal(charge) - Decimal(credit)
    text = reclaim(lab, "explain", "loan", *rights).stdout
    assert re.search(
        rf"Bill: +{bill['total']} EUR\n +{charge} charged .*\n +{credit} credited", text
    )


def test_the_charts_role_alone_is_enough(lab: Lab, cohort: Cohort, tmp_path: Path) -> None:
    owner = cohort.tenant("owner", 8)
    cohort.policy(policy_of({owner: promising("5m")}))
    rights = ("--kubeconfig", kubeconfig_of(lab, owner, tmp_path, "reclaimd-tenant"))
    wait_for_reason(run(cohort, owner, "own", 8), "Running")

    status, told = answer(lab, "status", *rights), answer(lab, "explain", "own", *rights)

    assert [(row["job"]["name"], row["state"]) for row in status["work"]] == [("own", "Running")]
    assert (told["state"], told["promise"][:4]) == ("Running", "Kept")
    assert any("whether reclaimd runs" in note for note in told["notes"])


def test_explain_shows_where_it_started_and_why_a_start_failed(
    lab: Lab, cohort: Cohort, tmp_path: Path
) -> None:
    labels = {RACK: "a", "nvidia.com/gpu.replicas": "4"}
    (node,) = cohort.add_nodes(1, gpus=32, labels=labels)
    owner = cohort.tenant("owner", 32)
    slices = promising("5m") | {"sharing": "time-sliced", "topology": RACK}
    cohort.policy(
        policy_of({owner: [slices, promising("1s", "hopeless") | {"sharing": "time-sliced"}]})
    )
    rights = ("--kubeconfig", kubeconfig_of(lab, owner, tmp_path))
    started = cohort.submit(owner, "started", 2).wait_for_verdict("Kept")["status"]
    nowhere: Object = {
        "annotations": {"reclaimd.io/class": "hopeless"},
        "pod_spec": on_node("absent"),
    }
    missed = cohort.submit(owner, "missed", 2, **nowhere).wait_for_verdict("Missed")["status"]

    told = answer(lab, "explain", "started", *rights)
    assert (told["stages"], told["placement"]) == (started["stages"], started["placement"])
    text = reclaim(lab, "explain", "started", *rights).stdout
    print(text)
    assert re.search(
        r"Time: +\S+ waiting for admission, \S+ waiting for nodes, \S+ launching\n", text
    )
    assert "time slices, 4 to a GPU, with no isolation" in text
    assert re.search(rf"Domain: +{RACK} a\n", text)
    assert f"{node}: 1 pod, driver Unknown, validator Unknown, canary Unknown\n" in text
    assert "devices Unknown" in text

    text = reclaim(lab, "explain", "missed", *rights).stdout
    print(text)
    assert re.search(rf"Failure: .*: {re.escape(missed['failure']['reason'])}\n", text)
    assert re.search(rf"Owner: +{missed['failure']['owner']} \(", text)
    assert re.search(r"Time: .* so far\n", text)


def test_a_preemptor_is_not_named_even_to_one_who_may_read_workloads(
    lab: Lab, cohort: Cohort, tmp_path: Path
) -> None:
    owner = cohort.tenant(RIVAL, 8, check=False, reclaim_within_cohort="Any")
    buyer = cohort.tenant("buyer", check=False)
    cohort.policy(policy_of({owner: promising("5m"), buyer: yielding("1s")}, mode="observe"))
    rights = ("--kubeconfig", kubeconfig_of(lab, buyer, tmp_path))
    account = {"kind": "ServiceAccount", "name": "person-edit", "namespace": buyer.namespace}
    lab.api.create(binding("workloads", buyer.namespace, "cluster-admin", account))
    loan = run(cohort, buyer, "loan", 8)
    wait_for_reason(loan, "Running")
    run(cohort, owner, "claim", 8)
    loan.wait_for_phase("Released")

    assert RIVAL in kueues_words(loan)
    assert RIVAL not in all_that_is_said(lab, buyer, [loan], *rights)


@pytest.mark.long
def test_a_stall_does_not_pass_on_the_taints_of_anothers_nodes(
    lab: Lab, cohort: Cohort, tmp_path: Path
) -> None:
    flavor = cohort.add_flavor("racks", levels=[BLOCK, RACK, HOST])
    for rack in ("a", "b"):
        cohort.add_nodes(1, labels={BLOCK: "x", RACK: rack}, flavor=flavor)
    cohort.add_nodes(
        1, labels={BLOCK: "x", RACK: "a"}, flavor=flavor, taints=[f"example.com/{RIVAL}"]
    )
    buyer = cohort.tenant("buyer", quotas=[Quota(flavor, 16)])
    cohort.policy(policy_of({buyer: promising("5m")}))
    rights = ("--kubeconfig", kubeconfig_of(lab, buyer, tmp_path))

    # No rack holds both pods, and the planner does not read slices within a required domain.
    slices = {
        "kueue.x-k8s.io/podset-required-topology": BLOCK,
        "kueue.x-k8s.io/podset-slice-required-topology": RACK,
        "kueue.x-k8s.io/podset-slice-size": "2",
    }
    claim = cohort.submit(buyer, "claim", 8, pods=2, annotations=slices)
    wait_for_reason(claim, "Stalled")
    claim.wait_for_report("ClaimStalled")

    assert RIVAL in kueues_words(claim)
    said = all_that_is_said(lab, buyer, [claim], *rights)
    assert "the topology has no room for it" in said
    assert RIVAL not in said
