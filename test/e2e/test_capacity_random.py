"""On random fragmented fleets, Kueue and the scheduler start as many jobs as `capacity` says."""

from collections import Counter
from dataclasses import dataclass, field

import pytest
from plugin import answer

from lab import Cohort, Job, Lab, Object, Tenant, condition, dig, policy_of, wait_for
from lab.cohort import GPUS_PER_NODE
from lab.kueue import has_turned_away
from lab.objects import GPU
from lab.placement import BLOCK, RACK, TAINT, on_flavor, tolerating, within
from lab.pods import unmanaged_pod
from lab.random_fleet import ANYWHERE, Flavor, RandomFleet
from lab.scene import CHEAP, DEAR, RESERVED, in_class
from lab.witness import HOPELESS

IN_RACK = {**RESERVED, "name": "in-rack", "topology": RACK}
IN_BLOCK = {**RESERVED, "name": "in-block", "topology": BLOCK}
SEEDS = [1, 2, *(pytest.param(seed, marks=pytest.mark.long) for seed in range(3, 31))]


@dataclass
class Order:
    """Jobs of one class and shape, from one tenant."""

    fleet: RandomFleet
    flavor: Flavor
    tenant: Tenant
    terms: Object
    pods: int
    gpus: int
    tolerant: bool
    jobs: list[Job] = field(default_factory=list)

    def ask(self, lab: Lab) -> Object:
        flags = [f"--shape={self.pods}x{self.gpus}", f"--class={self.terms['name']}", "--grace=2s"]
        flags += [f"--flavor={self.flavor.name}", f"--tenant={self.tenant.name}"]
        flags += [f"--tolerate={TAINT}"] if self.tolerant else []
        found = answer(lab, "capacity", self.fleet.cohort.name, *flags)
        ((row,),) = (cohort["capacity"] for cohort in found["cohorts"])
        print(self.terms["name"], row)
        return dict(row["jobs"][0])

    def submit(self, count: int = 1) -> list[Job]:
        level = self.terms.get("topology")
        place = within(level) if level else ANYWHERE if self.flavor.has_topology else {}
        first = len(self.jobs)
        self.jobs += [
            self.fleet.cohort.submit(
                self.tenant,
                f"new-{number}",
                self.gpus,
                pods=self.pods,
                annotations=place | in_class(self.terms),
                pod_spec=on_flavor(self.flavor.name) | (tolerating(TAINT) if self.tolerant else {}),
            )
            for number in range(first, first + count)
        ]
        return self.jobs[first:]

    def run(self, count: int) -> None:
        for job in self.submit(count):
            job.wait_running()

    def withdraw(self) -> None:
        for job in reversed(self.jobs):
            job.delete()
        names = {job.name for job in self.jobs}

        def gone() -> bool:
            workloads = self.fleet.cohort.api.list("Workload", self.tenant.namespace)
            owners = {dig(workload, "metadata.ownerReferences.0.name") for workload in workloads}
            return not owners & names and not any(job.pods() for job in self.jobs)

        wait_for("the new jobs to go", gone)


def nodes_with_room(fleet: RandomFleet) -> list[str]:
    taken: Counter[str] = Counter()
    for job in (*fleet.squats, *fleet.loans):
        for pod in job.pods():
            limits = dig(pod, "spec.containers.0.resources.limits")
            taken[dig(pod, "spec.nodeName")] += int(limits[GPU])
    nodes = (node for flavor in fleet.flavors for node in flavor.nodes if not node.tainted)
    return [node.name for node in nodes if taken[node.name] < GPUS_PER_NODE]


def draw_fleet(cohort: Cohort, seed: int) -> RandomFleet:
    fleet = RandomFleet(cohort, seed)
    owners = {flavor.owner: [RESERVED, IN_RACK, IN_BLOCK] for flavor in fleet.flavors}
    cohort.policy(policy_of({**owners, fleet.borrower: [CHEAP, DEAR]}))
    if fleet.random.random() < 0.3 and (free := nodes_with_room(fleet)):
        node = fleet.random.choice(free)
        unmanaged_pod(cohort, fleet.squatter, "outsider", 1, node=node).wait_running()
    return fleet


def draw_order(fleet: RandomFleet, borrows: bool) -> Order:
    draw = fleet.random.choice
    flavor = draw(fleet.flavors)
    promised = draw([RESERVED, IN_RACK, IN_BLOCK]) if flavor.has_topology else RESERVED
    tenant, terms = (fleet.borrower, CHEAP) if borrows else (flavor.owner, promised)
    pods, gpus = draw([1, 1, 2, 2, 3]), draw([2, 3, 4, 4, 6, 8])
    return Order(fleet, flavor, tenant, terms, pods, gpus, draw([False, True]))


def wait_refused(job: Job) -> None:
    """Until the gate, Kueue or the scheduler has looked at it and said no."""

    def refused() -> bool:
        unplaced = (condition(pod, "PodScheduled").get("status") == "False" for pod in job.pods())
        return bool(job.hold()) or has_turned_away(job.api, job.workload()) or any(unplaced)

    wait_for(f"{job} to be refused", refused, detail=job.describe)
    assert job.running() < job.get()["spec"]["parallelism"]


def evictions(fleet: RandomFleet) -> list[Object]:
    recalls = fleet.cohort.api.list("ReclaimReceipt", fleet.borrower.namespace)
    return [recall for recall in recalls if dig(recall, "status.evictedAt")]


def check_loans(lab: Lab, order: Order) -> None:
    said = order.ask(lab)
    order.run(said["now"])
    wait_refused(*order.submit())
    assert said["afterRecall"] == said["now"]
    order.withdraw()


def check_claims(lab: Lab, order: Order) -> None:
    fleet, said = order.fleet, order.ask(lab)
    order.run(said["now"])
    assert not evictions(fleet)

    if said["afterRecall"] > said["now"]:
        order.run(1)
        ended = [event.time for loan in fleet.loans for event in loan.history("exit")]
        assert ended, "one more job started, and no loan had to leave"
        assert min(ended) < max(event.time for event in order.jobs[-1].history("start"))
        order.run(said["afterRecall"] - said["now"] - 1)

    (extra,) = order.submit()
    wait_refused(extra)
    owned = int(
        dig(order.tenant.queue(), "spec.resourceGroups.0.flavors.0.resources.0.nominalQuota")
    )
    if len(order.jobs) * order.pods * order.gpus <= owned:
        wait_for(
            f"reclaimd to give up on {extra}",
            lambda: dig(extra.start_receipt(), "status.reason") in HOPELESS,
            detail=extra.describe,
        )


@pytest.mark.parametrize("seed", SEEDS)
def test_as_many_jobs_start_as_capacity_says_and_not_one_more(
    lab: Lab, cohort: Cohort, seed: int
) -> None:
    fleet = draw_fleet(cohort, seed)

    check_loans(lab, draw_order(fleet, borrows=True))
    check_claims(lab, draw_order(fleet, borrows=False))
