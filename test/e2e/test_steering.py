"""The stock scheduler, which would spread them, puts pods where reclaimd has planned.

RECLAIMD_STEERING_SEEDS is a seed or a range of them for the long test, such as 1-100.
"""

import os
from collections import Counter
from pathlib import Path
from random import Random

import pytest
from plugin import reclaim
from steering import CPUS, RETRIES, marked_fleet, replace_elsewhere, run_seen

from lab import Cohort, Job, Lab, Object, Tenant, dig, wait_for
from lab.cohort import GPUS_PER_NODE
from lab.marks import planned_nodes, wait_for_marks
from lab.objects import manifest
from lab.placement import on_node
from lab.scene import CHEAP, DEAR, NOTICE, in_class, run
from lab.witness import assert_evicted, assert_started, assert_untouched, nodes_of


def test_a_small_firm_job_joins_firm_work_and_leaves_the_whole_nodes(cohort: Cohort) -> None:
    owner, borrower = marked_fleet(cohort, 3)
    first = run_seen(cohort, owner, "first", 1)
    loan = run_seen(cohort, borrower, "loan", 7)
    assert nodes_of(loan) == nodes_of(first)

    second = cohort.submit(owner, "second", 2, cpus=2 * CPUS)

    assert_started(second)
    assert nodes_of(second) == nodes_of(first)
    assert_evicted(loan, NOTICE)
    assert_started(cohort.submit(owner, "large", 8, pods=2))
    assert_untouched(first, second)


def test_a_loan_is_held_while_it_has_no_place_or_could_preempt_firm_work(cohort: Cohort) -> None:
    owner, borrower = marked_fleet(cohort, 2)
    classes = {
        f"{cohort.name}-{policy}".lower(): policy for policy in ("PreemptLowerPriority", "Never")
    }
    for name, policy in classes.items():
        head = manifest("scheduling.k8s.io/v1", "PriorityClass", name)
        cohort.api.create(head | {"value": 1000, "preemptionPolicy": policy})
    rude, polite = ({"priorityClassName": name} for name in classes)
    firm = [run_seen(cohort, owner, node, 1, pod_spec=on_node(node)) for node in cohort.nodes]

    large = cohort.submit(borrower, "large", 8)
    large.wait_held("NoPlace")
    urgent = cohort.submit(borrower, "urgent", 8, pod_spec=rude)
    urgent.wait_held("WouldPreempt")
    run(cohort, borrower, "small", 7, pod_spec=polite | on_node(cohort.nodes[0]))

    assert not large.pods()
    assert_untouched(*firm)
    firm[1].delete()
    large.wait_running()
    assert not urgent.pods()


def test_after_detach_the_marks_are_gone_and_a_pod_is_still_replaced(
    lab: Lab, cohort: Cohort, tmp_path: Path
) -> None:
    owner, _ = marked_fleet(cohort, 2)
    job = run_seen(cohort, owner, "job", 2, patch=RETRIES)
    assert planned_nodes(job)
    uid = dig(job.workload(), "metadata.uid")

    reclaim(lab, "detach", cohort.name, "--export", tmp_path / "receipts.jsonl")

    wait_for_marks(cohort, marked=False)
    replace_elsewhere(cohort, job)
    assert dig(job.workload(), "metadata.uid") == uid


def gpus_of(job: Job) -> int:
    return int(dig(job.get(), "spec.template.spec.containers.0.resources.limits")["nvidia.com/gpu"])


def fragment(cohort: Cohort, random: Random, owner: Tenant, borrower: Tenant) -> dict[Job, str]:
    """Loans on every node, and firm work on one or two. Returns each job's node."""
    jobs: dict[Job, str] = {}
    firm_nodes = random.sample(cohort.nodes, random.randint(1, 2))
    for node in cohort.nodes:
        free = GPUS_PER_NODE
        for number in range(random.randint(2, 3)):
            gpus = min(random.choice([1, 2, 3, 4]), free)
            is_firm = node in firm_nodes and not number
            options: Object = (
                {} if is_firm else {"annotations": in_class(random.choice([CHEAP, DEAR]))}
            )
            if gpus:
                free -= gpus
                tenant, name = owner if is_firm else borrower, f"job-{len(jobs)}"
                job = cohort.submit(
                    tenant, name, gpus, cpus=CPUS * gpus, pod_spec=on_node(node), **options
                )
                jobs[job] = node
    for job in jobs:
        job.wait_running()
        wait_for("its receipt", lambda: dig(job.start_receipt(), "status.runs.0.startedAt"))  # noqa: B023
    return jobs


def long_seeds() -> range:
    first, _, last = os.environ.get("RECLAIMD_STEERING_SEEDS", "2-12").partition("-")
    return range(int(first), int(last or first) + 1)


@pytest.mark.parametrize(
    "seed", [1, *(pytest.param(seed, marks=pytest.mark.long) for seed in long_seeds())]
)
def test_on_fragmented_nodes_each_claim_lands_as_planned_and_no_victim_goes_in_vain(
    cohort: Cohort, seed: int
) -> None:
    """Each loan is kept to its node. The claims come close together, and in a known order."""
    random = Random(seed)
    owner, borrower = marked_fleet(cohort, 5)
    homes = fragment(cohort, random, owner, borrower)
    shapes = [(random.choice([2, 3, 4]), 1), (random.choice([3, 4]), 1), (8, random.randint(1, 2))]

    claims = []
    for number, (gpus, pods) in enumerate(shapes):
        claims.append(cohort.submit(owner, f"claim-{number}", gpus, pods=pods, cpus=CPUS * gpus))
        claims[-1].start_receipt()

    wanted: Counter[str] = Counter()
    for claim in claims:
        assert_started(claim)
        assert nodes_of(claim) == planned_nodes(claim), claim.describe()
        for start in claim.history("start"):
            wanted[start.node] += gpus_of(claim)
    for job, node in homes.items():
        wanted[node] += gpus_of(job)
    victims = [job for job in homes if job.history("sigterm")]
    assert victims
    for victim in victims:
        assert victim.namespace == borrower.namespace, victim.describe()
        assert wanted[homes[victim]] > GPUS_PER_NODE, victim.describe()
