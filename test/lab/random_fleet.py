"""A fleet drawn from a seed: flavors, racks and taints, filled with scattered work."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from random import Random

from .cohort import GPUS_PER_NODE, Cohort
from .job import Job
from .objects import GPU, Object, dig
from .placement import BLOCK, HOST, RACK, TAINT, ZONE, on_flavor, tolerating, with_affinity, within
from .quota import Quota
from .scene import CHEAP, DEAR, RESERVED, in_class
from .tenant import Tenant
from .terms import policy_of

ZONES = ("east", "west")
ANYWHERE = {"kueue.x-k8s.io/podset-unconstrained-topology": "true"}


@dataclass(frozen=True)
class Node:
    name: str
    block: str
    rack: str
    zone: str
    tainted: bool

    def domain(self, level: str | None) -> tuple[str, ...]:
        return (self.block, self.rack, self.name)[: [None, BLOCK, RACK, HOST].index(level)]


@dataclass(frozen=True)
class Flavor:
    name: str
    has_topology: bool
    nodes: list[Node] = field(repr=False)
    owner: Tenant


@dataclass(frozen=True)
class Shape:
    """What a claim asks for."""

    flavor: Flavor
    pods: int
    gpus: int
    level: str | None
    zone: str | None
    by_affinity: bool
    tolerant: bool

    def may_use(self, node: Node) -> bool:
        return self.zone in (None, node.zone) and (self.tolerant or not node.tainted)

    def fits(self, taken: Counter[str]) -> bool:
        """Whether its pods have a place, with these GPUs taken on each node."""
        room: Counter[tuple[str, ...]] = Counter()
        for node in filter(self.may_use, self.flavor.nodes):
            room[node.domain(self.level)] += (GPUS_PER_NODE - taken[node.name]) // self.gpus
        return max(room.values(), default=0) >= self.pods

    def submit(self, cohort: Cohort, name: str) -> Job:
        spec = tolerating(TAINT) if self.tolerant else {}
        if self.zone and self.by_affinity:
            spec |= with_affinity(ZONE, "In", self.zone)
        elif self.zone:
            spec |= {"nodeSelector": {ZONE: self.zone}}
        annotations = within(self.level) if self.level else {}
        return cohort.submit(
            self.flavor.owner,
            name,
            self.gpus,
            pods=self.pods,
            annotations=annotations,
            pod_spec=spec,
        )


class RandomFleet:
    """Each flavor has one owner. `squatter` has work from before the policy, which cannot yield."""

    def __init__(self, cohort: Cohort, seed: int) -> None:
        self.cohort = cohort
        self.random = Random(seed)
        self.flavors = [self._add_flavor(n) for n in range(self.random.choice([1, 1, 2]))]
        nothing = [Quota(flavor.name) for flavor in self.flavors]
        self.borrower = cohort.tenant("borrower", quotas=nothing)
        self.squatter = cohort.tenant("squatter", quotas=nothing)
        self._free = dict.fromkeys(cohort.nodes, GPUS_PER_NODE)

        self.squats = self._scatter(self.squatter, self.random.choice([0, 0, 1, 2]))
        # The promises come last, since with squatters they are an exposure, which stops slow loans.
        cohort.policy(policy_of({self.borrower: [CHEAP, DEAR]}))
        self.loans = self._scatter(self.borrower, self.random.randint(8, 14))
        owners = {flavor.owner: RESERVED for flavor in self.flavors}
        cohort.policy(policy_of({**owners, self.borrower: [CHEAP, DEAR]}))

    def draw_shape(self, beside: Sequence[Shape]) -> Shape | None:
        """One that fits its owner's quota beside these, or None if that is used up."""
        draw = self.random.choice
        flavor, gpus = draw(self.flavors), draw([2, 3, 4, 6, 8, 8])
        claimed = sum(shape.pods * shape.gpus for shape in beside if shape.flavor is flavor)
        most = (GPUS_PER_NODE * len(flavor.nodes) - claimed) // gpus
        shape = Shape(
            flavor,
            pods=min(draw([1, 1, 1, 2, 2, 3, 8]), most),
            gpus=gpus,
            level=draw([None, BLOCK, RACK, RACK]) if flavor.has_topology else None,
            zone=draw([None, None, None, *ZONES]),
            by_affinity=draw([False, True]),
            tolerant=draw([False, True, True]),
        )
        return shape if shape.pods else None

    def taken_for_good(self, but: Job | None = None) -> Counter[str]:
        """By node, the GPUs of the pods that are no loans under terms."""
        taken: Counter[str] = Counter()
        left_out = {dig(pod, "metadata.uid") for pod in but.pods()} if but else set()
        for tenant in (self.squatter, *(flavor.owner for flavor in self.flavors)):
            for pod in self.cohort.api.list("Pod", tenant.namespace):
                if (node := dig(pod, "spec.nodeName")) and dig(pod, "metadata.uid") not in left_out:
                    taken[node] += int(dig(pod, "spec.containers.0.resources.limits")[GPU])
        return taken

    def _add_flavor(self, number: int) -> Flavor:
        draw = self.random.choice
        has_topology = draw([False, True])
        levels = [BLOCK, RACK, HOST] if has_topology else []
        name = self.cohort.add_flavor(f"flavor-{number}", levels=levels)
        nodes = []
        for _ in range(self.random.randint(3, 6)):
            block, rack, zone, tainted = draw("xxy"), draw("ab"), draw(ZONES), draw(range(4)) == 0
            labels, taints = {BLOCK: block, RACK: rack, ZONE: zone}, [TAINT] if tainted else []
            (node,) = self.cohort.add_nodes(1, labels=labels, flavor=name, taints=taints)
            nodes.append(Node(node, block, rack, zone, tainted))
        quota = Quota(name, GPUS_PER_NODE * len(nodes))
        owner = self.cohort.tenant(f"owner-{number}", quotas=[quota])
        return Flavor(name, has_topology, nodes, owner)

    def _scatter(self, tenant: Tenant, count: int) -> list[Job]:
        """Runs up to `count` jobs, each on a node drawn for it."""
        places = [(flavor, node) for flavor in self.flavors for node in flavor.nodes]
        jobs = []
        for number in range(count):
            flavor, node = self.random.choice(places)
            if gpus := min(self.random.choice([1, 2, 3, 4, 6]), self._free[node.name]):
                self._free[node.name] -= gpus
                spec: Object = on_flavor(flavor.name) | tolerating(TAINT)
                spec["nodeSelector"][HOST] = node.name
                annotations = ANYWHERE if flavor.has_topology else {}
                if tenant is self.borrower:
                    annotations = annotations | in_class(self.random.choice([CHEAP, DEAR]))
                name = f"job-{number}"
                jobs.append(
                    self.cohort.submit(tenant, name, gpus, annotations=annotations, pod_spec=spec)
                )
        for job in jobs:
            job.wait_running()
        return jobs
