"""Fleets whose nodes are marked, and jobs that the scheduler would spread over them."""

from typing import Any

from lab import Cohort, Job, Tenant, dig, policy_of, wait_for, yielding
from lab.cohort import GPUS_PER_NODE
from lab.marks import wait_for_marks
from lab.quota import Quota
from lab.scene import CHEAP, DEAR, NOTICE, RESERVED, run

CPUS = 30  # for each GPU, which is nearly all that a node has. The scheduler spreads by these.
RETRIES = {"spec": {"backoffLimit": 9}}


def two_tenants(cohort: Cohort, nodes: int) -> tuple[Tenant, Tenant]:
    """An owner of all the nodes, and a borrower."""
    cohort.add_nodes(nodes)
    wait_for(
        "the nodes to take pods",
        lambda: not any(dig(cohort.api.get("Node", n), "spec.taints") for n in cohort.nodes),
    )
    gpus = nodes * GPUS_PER_NODE
    owner = cohort.tenant("owner", quotas=[Quota(cohort.flavor, gpus, CPUS * gpus)])
    return owner, cohort.tenant("borrower", quotas=[Quota(cohort.flavor, 0, CPUS * gpus)])


def marked_fleet(cohort: Cohort, nodes: int, notice: int = NOTICE) -> tuple[Tenant, Tenant]:
    owner, borrower = two_tenants(cohort, nodes)
    offers = [terms | yielding(f"{notice}s", terms["name"]) for terms in (CHEAP, DEAR)]
    cohort.policy(policy_of({owner: RESERVED, borrower: offers}))
    wait_for_marks(cohort)
    return owner, borrower


def run_seen(cohort: Cohort, tenant: Tenant, name: str, gpus: int, **options: Any) -> Job:
    """Until reclaimd too has seen it run."""
    job = run(cohort, tenant, name, gpus, cpus=CPUS * gpus, **options)
    wait_for(f"the receipt of {job}", lambda: dig(job.start_receipt(), "status.runs.0.startedAt"))
    return job


def replace_elsewhere(cohort: Cohort, job: Job) -> None:
    """Takes its only pod's node away, and waits for the next pod to run on another."""
    starts = len(job.history("start"))
    old = job.history("start")[-1]
    cohort.api.patch("Node", old.node, None, {"spec": {"unschedulable": True}})
    cohort.api.delete("Pod", old.pod, job.namespace)
    assert job.wait_for_event("start", starts + 1).node != old.node
