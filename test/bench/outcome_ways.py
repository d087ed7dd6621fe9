"""The ways to run a fleet, the terms that they share, and the simulation that plays them.

Every way has Kueue's default waitForPodsReady. The real scheduler scores CPU and memory; the model
takes pods to ask for those in step with their GPUs, and so prefers the emptiest node.
"""

import json
import subprocess
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from lab import Object, promising, yielding
from lab.layout import bin_dir

# Times are in milliseconds throughout the outcome benchmark.
SECOND = 1000
MINUTE = 60 * SECOND
HOUR = 60 * MINUTE
DAY = 24 * HOUR

OWNERS = 4  # the first queues of the synthetic trace
QUEUES = 8
NEVER_SAVES = -1
START_WITHIN = 15 * MINUTE
DISCOUNT_PERCENT = 30


class Entry(NamedTuple):
    """A job of the trace, as in outcome/trace.h."""

    submitted: int
    queue: int
    gpus: int
    work: int
    save_time: int
    failures: int
    recipe: int = 0


class Way(NamedTuple):
    name: str
    lends: bool = True
    governed: bool = False
    saves_on_sigterm: bool = False
    grace: int = 30 * SECOND
    assigns_nodes: bool = False  # Kueue's topology-aware scheduling
    packs: bool = False  # the scheduler prefers the tightest node, and not the emptiest
    discount: bool = False
    all_save: bool = False  # the same jobs, each able to save within the notice
    snapshots: bool = False  # the same jobs, and most of those with one GPU can be snapshotted

    @property
    def preempts(self) -> bool:
        return self.lends and not self.governed


NO_LENDING = Way("no lending", lends=False)
ANY = Way("`Any`")
ANY_30 = Way("`Any`, 30 s to save", saves_on_sigterm=True)
ANY_300 = Way("`Any`, 300 s to save", saves_on_sigterm=True, grace=300 * SECOND)
RECLAIMD = Way("reclaimd", governed=True)
NO_LENDING_PACKED = Way("no lending, packed nodes", lends=False, packs=True)
ANY_TOPOLOGY = Way("`Any`, topology-aware", assigns_nodes=True)
ANY_BEST = ANY_300._replace(name="`Any`, topology-aware, 300 s to save", assigns_nodes=True)
DISCOUNT = Way("reclaimd, with the discount", governed=True, discount=True)
ALL_SAVE = Way("reclaimd, if all can save", governed=True, all_save=True)
SNAPSHOTS = DISCOUNT._replace(name="reclaimd, with the discount and snapshots", snapshots=True)
NAMED_WAYS = {
    "none": NO_LENDING,
    "none-packed": NO_LENDING_PACKED,
    "any": ANY,
    "any-30": ANY_30,
    "any-300": ANY_300,
    "any-topology": ANY_TOPOLOGY,
    "any-best": ANY_BEST,
    "reclaimd": RECLAIMD,
    "discount": DISCOUNT,
    "discount-topology": DISCOUNT._replace(
        name="reclaimd, with the discount, topology-aware", assigns_nodes=True
    ),
    "snapshots": SNAPSHOTS,
    "any-best-all-save": ANY_BEST._replace(name=f"{ANY_BEST.name}, if all can", all_save=True),
    "all-save": ALL_SAVE,
}


class Tenant(NamedTuple):
    name: str
    quota: int
    borrows: bool
    start_within: int | None  # its promise, if it has one
    terms: str  # its keys in the policy


def stock_tenant(name: str, quota: int, start_within: int = START_WITHIN) -> Tenant:
    """Under the benchmark's own terms, an owner never borrows."""
    if quota:
        return Tenant(name, quota, False, start_within, "classes: [owner]")
    return Tenant(name, 0, True, None, "classes: [borrower]")


class Fleet(NamedTuple):
    length: int
    quota: int = 64  # of each owner
    node_gpus: int = 8
    speed: int = 1  # divides the terms; the trace and the length are compressed already
    own_tenants: tuple[Tenant, ...] = ()  # in place of the synthetic trace's
    own_policy: str | None = None  # in place of `classes`

    @property
    def tenants(self) -> Sequence[Tenant]:
        return self.own_tenants or [
            stock_tenant(f"q{n}", self.quota * (n < OWNERS), self.start_within)
            for n in range(QUEUES)
        ]

    @property
    def gpus(self) -> int:
        return sum(tenant.quota for tenant in self.tenants)

    @property
    def start_within(self) -> int:
        return START_WITHIN // self.speed

    @property
    def notice(self) -> int:
        return 5 * MINUTE // self.speed

    @property
    def restart(self) -> int:
        return 120 * SECOND // self.speed

    @property
    def save_every(self) -> int:
        return 30 * MINUTE // self.speed

    def classes(self, way: Way) -> tuple[Object, Object]:
        """The owners' and the borrowers'. A price makes the receipts meter each run."""
        notice, allowance = f"{self.notice}ms", f"{3 * MINUTE // self.speed}ms"
        prices = {"prices": [{"resource": "nvidia.com/gpu", "perHour": "1"}]}
        discount = {"saverDiscountPercent": DISCOUNT_PERCENT} if way.discount else {}
        return (
            promising(f"{self.start_within}ms", "owner", startAllowance=allowance) | prices,
            yielding(notice, "borrower", minRuntime=notice, checkpoint="optional", **discount)
            | prices,
        )


def generate(
    seed: int, length: int, borrowers: int, *, long_jobs: bool = False, all_save: bool = False
) -> list[Entry]:
    shape = {"seed": seed, "length": length, "borrowers": borrowers}
    lines = _run(["trace"], shape | {"long_jobs": int(long_jobs), "all_save": int(all_save)})
    return [Entry(*map(int, line.split())) for line in lines]


def admissible(trace: Iterable[Entry], way: Way, fleet: Fleet) -> list[Entry]:
    """Without lending, a job that is larger than its tenant's quota is not submitted."""
    tenants = fleet.tenants
    return [job for job in trace if way.lends or job.gpus <= tenants[job.queue].quota]


def simulate(trace: Sequence[Entry], way: Way, fleet: Fleet) -> list[str]:
    """The lines that outcome/play.h describes."""
    settings: dict[str, object] = {"grace": way.grace // fleet.speed}
    for key in ("preempts", "saves_on_sigterm", "assigns_nodes", "packs"):
        settings[key] = int(getattr(way, key))
    for key in ("node_gpus", "length", "restart", "save_every"):
        settings[key] = getattr(fleet, key)
    if way.governed:
        stock = f"mode: enforce\nclasses: {json.dumps(fleet.classes(way))}"
        settings["policy"] = fleet.own_policy or stock
    tenants = (f"tenant={t.quota},{int(t.borrows and way.lends)},{t.terms}" for t in fleet.tenants)
    text = "".join(" ".join(map(str, entry)) + "\n" for entry in trace)
    return _run(["play", *tenants], settings, text)


def _run(command: Sequence[str], settings: Object, text: str = "") -> list[str]:
    program = bin_dir().parent / "bench" / "outcome"
    arguments = [str(program), *command, *(f"{key}={value}" for key, value in settings.items())]
    done = subprocess.run(arguments, input=text, stdout=subprocess.PIPE, text=True, check=True)
    return done.stdout.splitlines()
