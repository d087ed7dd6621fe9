"""A seed's queues and jobs. Quotas are small, so that a few jobs contend for them."""

from collections import Counter
from dataclasses import dataclass, field
from itertools import product
from random import Random

from lab.quota import Quota

ROOT = "root"
STEPS = 12

# The jobs that run, each with the flavor of each of its pod sets.
Running = dict[str, tuple[str, ...]]


@dataclass(frozen=True)
class Queue:
    """A ClusterQueue or a Cohort."""

    name: str
    parent: str | None
    quotas: list[Quota]
    weight: int = 1
    displaces: bool = False
    strict: bool = False

    def __str__(self) -> str:
        quotas = [
            f"{q.flavor}={q.gpus}"
            + "".join(
                f" {word} {value}"
                for word, value in [
                    ("cpu", q.cpus or None),
                    ("lends", q.lending_limit),
                    ("borrows", q.borrowing_limit),
                ]
                if value is not None
            )
            for q in self.quotas
        ]
        marks = ["LowerPriority"] * self.displaces + ["StrictFIFO"] * self.strict
        words = ", ".join([*quotas, f"weight {self.weight}", *marks])
        return f"{self.name} in {self.parent}: {words}"


@dataclass(frozen=True)
class Work:
    name: str
    tenant: str
    priority: int
    gpus: tuple[int, ...]  # of the one pod of each pod set
    cpus: int = 0  # of each pod

    def yields_to(self, other: "Work") -> bool:
        return self.tenant == other.tenant and self.priority < other.priority

    def __str__(self) -> str:
        cpus = f" cpu {self.cpus}" if self.cpus else ""
        return f"{self.name}(p{self.priority} {'+'.join(map(str, self.gpus))}{cpus})"


@dataclass(frozen=True)
class Finish:
    which: int  # among the jobs that run then, round and round


@dataclass
class Scenario:
    flavors: list[str]
    cohorts: list[Queue]
    tenants: list[Queue]
    steps: list[Work | Finish]
    course: str | None = None  # what Kueue is known to start and -stop in each step, between bars
    jobs: dict[str, Work] = field(init=False)

    def __post_init__(self) -> None:
        self.jobs = {step.name: step for step in self.steps if isinstance(step, Work)}

    def queue(self, name: str) -> Queue:
        return next(queue for queue in self.cohorts + self.tenants if queue.name == name)

    def totals(self, running: Running) -> Counter[tuple[str, int]]:
        """The GPUs that run, by tenant and priority."""
        totals: Counter[tuple[str, int]] = Counter()
        for job in map(self.jobs.__getitem__, running):
            totals[job.tenant, job.priority] += sum(job.gpus)
        return totals

    def beneath(self, name: str) -> set[str]:
        """A queue or a cohort, and all that is in it."""
        children = (each.name for each in self.cohorts + self.tenants if each.parent == name)
        return {name}.union(*map(self.beneath, children))

    def borrowed(self, running: Running, name: str) -> Counter[str]:
        """The GPUs that a queue or a cohort runs beyond its nominal quota, by flavor."""
        members, excess = self.beneath(name), Counter[str]()
        for job, flavors in running.items():
            for flavor, gpus in zip(flavors, self.jobs[job].gpus, strict=True):
                excess[flavor] += gpus * (self.jobs[job].tenant in members)
        for member in members:
            excess.subtract({quota.flavor: quota.gpus for quota in self.queue(member).quotas})
        return +excess

    def fits(self, job: Work, firm: Running) -> bool:
        """Whether it could be firm too, on some flavors. Lending and borrowing limits aside."""
        return any(
            self._is_owned(firm | {job.name: flavors}, job.tenant)
            for flavors in product(self.flavors, repeat=len(job.gpus))
        )

    def _is_owned(self, running: Running, tenant: str) -> bool:
        cohort = self.queue(self.queue(tenant).parent or ROOT)
        drawn = self.borrowed(running, tenant)
        if cohort.parent:
            siblings = self.beneath(cohort.name) - {cohort.name, tenant}
            drawn = sum((self.borrowed(running, each) for each in siblings), drawn)
            drawn -= Counter({quota.flavor: quota.gpus for quota in cohort.quotas})
        cpus = Counter(
            flavor for name, on in running.items() for flavor in on * self.jobs[name].cpus
        )
        pool = Counter({quota.flavor: quota.cpus or 0 for quota in self.queue(ROOT).quotas})
        return not drawn and cpus <= pool

    def lent(self, running: Running) -> int:
        return sum(self.borrowed(running, tenant.name).total() for tenant in self.tenants)

    def describe(self, running: Running) -> str:
        return " ".join(f"{self.jobs[n]}@{'+'.join(on)}" for n, on in sorted(running.items()))


def random_scenario(seed: int) -> Scenario:
    random = Random(seed)

    def chance(percent: int) -> bool:
        return random.randrange(100) < percent

    flavors = ["x", "y"][: 1 + chance(30)]
    pools_cpu = chance(30)

    def quotas(sizes: list[int], limited: int, cpus: int = 0) -> list[Quota]:
        made = []
        for flavor in flavors:
            gpus = random.choice(sizes) // len(flavors)
            lends = random.randint(0, gpus) if chance(limited) else None
            borrows = random.randint(0, 4) if chance(limited) else None
            made.append(Quota(flavor, gpus, cpus if pools_cpu else None, lends, borrows))
        return made

    pool = random.choice([8, 32, 32])
    cohorts = [Queue(ROOT, None, quotas([0, 0, 0, 4], 0, pool))]
    for name in ["east", "west"][: random.choice([0, 0, 1, 2])]:
        cohorts.append(Queue(name, ROOT, quotas([0, 2, 4], 10), random.randint(1, 3)))
    tenants = [
        Queue(
            name,
            random.choice(cohorts).name,
            quotas([4, 6] if name == "a" else [0, 0, 2, 4], 15),
            random.choice([1, 1, 2, 3]),
            displaces=chance(70),
            strict=chance(20),
        )
        for name in "abcd"[: random.randint(2, 4)]
    ]

    steps: list[Work | Finish] = []
    for number in range(STEPS):
        if number > 4 and chance(20):
            steps.append(Finish(random.randrange(100)))
            continue
        # The largest owner comes late, so that it has something to take back.
        tenant = random.choice(tenants[1:] if number < 4 else tenants).name
        gpus = (1, random.randint(1, 2)) if chance(20) else (random.choice([1, 2, 2, 3, 4]),)
        cpus = random.randint(1, 2) if pools_cpu else 0
        steps.append(Work(f"{tenant}{number}", tenant, random.randrange(3), gpus, cpus))
    return Scenario(flavors, cohorts, tenants, steps)
