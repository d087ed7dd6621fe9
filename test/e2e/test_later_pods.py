"""The pods that a running owner needs after its start, and what its receipt says of them."""

import csv
import time
from decimal import Decimal

import pytest
from plugin import reclaim

from lab import Cohort, Job, Lab, Object, Tenant, dig, kinds, policy_of, promising, wait_for
from lab.objects import manifest, seconds
from lab.placement import HOST, RACK, on_node
from lab.quota import Quota
from lab.scene import NOTICE, RESERVED, SPOT, run
from lab.terms import priced
from lab.witness import assert_evicted, assert_started, assert_untouched, nodes_of, wait_for_reason

RETRIES = {"spec": {"backoffLimit": 1}}


def until_told(status: int = 0) -> tuple[str, ...]:
    go = "/checkpoints/go"
    return ("sh", "-c", f"trap exit TERM; until rm {go}; do sleep 0.2; done; exit {status}")


def later_promise(job: Job, field: str) -> Object:
    """Its only one, once that has this field."""

    def found() -> Object | None:
        (promise,) = dig(job.start_receipt(), "status.laterPods.promises", [{}])
        return promise if field in promise else None

    return wait_for(f"the {field} of a later pod of {job}", found, 120, job.describe)


def enforce(cohort: Cohort, owner: Tenant, terms: Object = RESERVED) -> Tenant:
    borrower = cohort.tenant("borrower")
    cohort.policy(policy_of({owner: terms, borrower: SPOT}))
    return borrower


def test_a_later_pod_that_a_cordon_makes_late_is_credited_and_costs_nothing_meanwhile(
    lab: Lab, cohort: Cohort
) -> None:
    owner = cohort.tenant("owner", 8)
    terms = promising("4s", startAllowance="1s", lateCreditPercent=100)
    cohort.policy(policy_of({owner: priced(terms, "3600")}))
    job = run(cohort, owner, "job", 8, patch=RETRIES)
    wait_for_reason(job, "Running")
    (node,), (pod,) = cohort.nodes, job.pods()
    cohort.api.patch("Node", node, None, {"spec": {"unschedulable": True}})
    wait_for("it to be seen", lambda: dig(cohort.policy_status(), "inForce.exposure"))
    wait_for("it to have a cost", lambda: time.time() > job.history("start")[0].time + 2)

    cohort.api.delete("Pod", dig(pod, "metadata.name"), job.namespace)
    missed = later_promise(job, "failure")
    assert (missed["verdict"], dig(missed, "failure.node")) == ("Missed", node)
    wait_for("it to be late", lambda: time.time() > seconds(missed["promisedStart"]) + 2)
    cohort.api.patch("Node", node, None, {"spec": {"unschedulable": None}})

    promise = later_promise(job, "credit")
    assert Decimal(promise["credit"]) == 8 * promise["lateSeconds"] > 0
    readings = wait_for(
        "its second pod to be metered",
        lambda: (found := dig(job.start_receipt(), "status.runs.0.readings"))[2:] and found,
        detail=job.describe,
    )
    assert [reading["quantity"] for reading in readings] == ["8", "0", "8"]
    assert readings[1]["charge"] == readings[2]["charge"]

    first = Decimal(dig(job.start_receipt(), "status.billing.credit", "0"))
    wait_for("the report to reach it", lambda: time.time() > seconds(promise["lateUntil"]) + 1)
    invoice = reclaim(lab, "report", "--cohort", cohort.name, "-o", "csv").stdout.splitlines()
    (row,) = (row for row in csv.DictReader(invoice) if row["item"] == "LateCredit")
    assert Decimal(row["amount"]) == -first - Decimal(promise["credit"])
    story = reclaim(lab, "explain", "job", "-n", job.namespace).stdout
    assert "that promise was missed" in " ".join(story.split())


@pytest.mark.long
@pytest.mark.parametrize("status", [1, 0], ids=["a retry", "the next completion"])
def test_a_pod_whose_node_was_lent_meanwhile_recalls_one_loan_and_is_kept(
    cohort: Cohort, status: int
) -> None:
    owner = cohort.tenant("owner", 16)
    borrower = enforce(cohort, owner)
    other = run(cohort, borrower, "other", 2, pod_spec=on_node(cohort.nodes[1]))
    patch = {"spec": {"backoffLimit": 1, "completions": 2}}
    job = run(cohort, owner, "job", 8, command=until_told(status), patch=patch)
    assert_started(job)

    # Its job gets to make the next pod only once a loan has the node.
    none = {"hard": {"pods": "0"}}
    cohort.api.create(manifest("v1", "ResourceQuota", "pods", owner.namespace, spec=none))
    used = {"status": {**none, "used": {"pods": "1"}}}
    cohort.api.patch("ResourceQuota", "pods", owner.namespace, used, subresource="status")
    (job.checkpoints / "go").touch()
    loan = run(cohort, borrower, "loan", 1, pod_spec=on_node(cohort.nodes[0]))
    cohort.api.delete("ResourceQuota", "pods", owner.namespace)

    assert later_promise(job, "actualStart")["verdict"] == "Kept"
    assert dig(job.start_receipt(), "status.laterPods.kept") == 1
    assert_evicted(loan, NOTICE)
    assert_untouched(other)


@pytest.mark.long
def test_the_node_for_a_jobsets_later_stage_is_not_lent_meanwhile(cohort: Cohort) -> None:
    owner = cohort.tenant("owner", 16)
    borrower = enforce(cohort, owner)
    (jobset,) = kinds.manifests(cohort, owner, "JobSet", "train", 8)
    (fetch,) = kinds.manifests(cohort, owner, "JobSet", "train", 0, command=until_told())
    first, second = dig(fetch, "spec.replicatedJobs.0"), dig(jobset, "spec.replicatedJobs.0")
    first["name"] = "initializer"
    dig(first, "template.spec.template.spec")["nodeSelector"] = cohort.labels
    second["dependsOn"] = [{"name": "initializer", "status": "Complete"}]
    jobset["spec"]["replicatedJobs"] = [first, second]
    job = kinds.create(cohort, [jobset], pods=1)
    wait_for("a long first stage", lambda: dig(job.start_receipt(), "status.lapse"), 90)
    loan = run(cohort, borrower, "loan", 1)
    (kept,) = set(cohort.nodes) - nodes_of(loan)
    wait_for_reason(cohort.submit(borrower, "more", 1, pod_spec=on_node(kept)), "NoPlace")

    (job.checkpoints / "go").touch()

    wait_for("its start", lambda: dig(job.start_receipt(), "status.actualStart"), 60, job.describe)
    assert_untouched(loan)


@pytest.mark.long
def test_under_topology_a_retry_keeps_its_node_and_a_lost_node_recalls_one_loan(
    cohort: Cohort,
) -> None:
    flavor = cohort.add_flavor("racked", levels=[RACK, HOST])
    own, *others = cohort.add_nodes(3, labels={RACK: "a"}, flavor=flavor)
    owner = cohort.tenant("owner", quotas=[Quota(flavor, 24)])
    borrower = cohort.tenant("borrower", quotas=[Quota(flavor, 0)])
    cohort.policy(policy_of({owner: RESERVED, borrower: SPOT}))
    loan, other = (
        run(cohort, borrower, f"loan-{index}", 1 + index, pod_spec=on_node(node))
        for index, node in enumerate(others)
    )
    job = run(cohort, owner, "job", 8, command=until_told(1), patch={"spec": {"backoffLimit": 3}})
    assert_started(job)
    rival = cohort.submit(borrower, "rival", 1, pod_spec=on_node(own))

    (job.checkpoints / "go").touch()
    assert job.wait_for_event("start", 2).node == own
    assert not rival.history()
    assert_untouched(loan, other)

    rival.delete()
    cohort.api.delete("Node", own)
    assert job.wait_for_event("start", 3, timeout=180).node == others[0]
    assert_evicted(loan, NOTICE)
    assert_untouched(other)
