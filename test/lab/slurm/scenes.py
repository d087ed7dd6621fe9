"""Ways to keep and to miss a promise, for the tests and the demo. Each has its own partition, so
all play at once, and each returns the promised job.

Most take a distant promise, set the stage, and only then get a near deadline. So none races it.
"""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import NamedTuple

from ..objects import Object, seconds
from ..wait import wait_for
from .cluster import OTHER_USER, URL, USER, Slurm
from .config import Partition
from .releases import RELEASES, Release
from .watcher import Watcher

POLICY = f"""\
apiVersion: reclaimd.io/v1alpha1
kind: ReclaimPolicy
cohort: lab
currency: USD
classes:
- name: minute
  promise: {{startWithin: 1m, lateCreditPercent: 200}}
  prices: &prices [{{resource: nvidia.com/gpu, perHour: "3.20"}}]
- name: day
  promise: {{startWithin: 1d, lateCreditPercent: 200}}
  prices: *prices
- name: one-rack
  topology: rack
  promise: {{startWithin: 1d}}
slurm:
  rules:
  - {{class: minute, account: hasty, users: [{USER}]}}
  - {{class: day, account: acme, users: [{USER}]}}
  - {{class: one-rack, account: racked, users: [{USER}]}}
"""
LENIENT = "OverTimeLimit=UNLIMITED"


@dataclass
class Stage:
    slurm: Slurm
    watcher: Watcher
    partition: str

    def occupy(self, *flags: str, minutes: int = 10) -> int:
        """Starts another user's job."""
        job = self.slurm.submit(self.partition, *flags, minutes=minutes, user=OTHER_USER)
        self.slurm.wait_running(job)
        return job

    def submit(self, *flags: str, account: str = "acme", minutes: int = 10) -> int:
        return self.slurm.submit(self.partition, f"--account={account}", *flags, minutes=minutes)

    def queue(self, *flags: str) -> int:
        """Submits a promised job, and waits for its first estimate."""
        job = self.submit(*flags)
        self.watcher.wait_for_status(job, "expectedStart")
        return job

    def end(self, job: int | str) -> None:
        self.slurm.run("scancel", str(job))
        wait_for(f"job {job} to end", lambda: self.slurm.field(job, "State") == "CANCELLED", 180)

    def miss(self, job: int, not_before: float = 0) -> int:
        self.watcher.sync()
        deadline = datetime.fromtimestamp(int(max(time.time() + 2, not_before)), UTC)
        self.slurm.update(job, f"AdminComment=reclaimd.io/start-by={deadline.isoformat()}")
        self.watcher.wait_for_status(job, "verdict", "Missed")
        return job


def estimates(status: Object) -> list[float]:
    return [
        seconds(each["expectedStart"]) for each in status["estimates"] if "expectedStart" in each
    ]


def generous_limit(stage: Stage) -> int:
    """A job that asked for 10 minutes ends at once, so the promised one beats its estimate."""
    blocker = stage.occupy("--nodes=2")
    job = stage.queue("--nodes=2")
    stage.end(blocker)
    stage.watcher.wait_for_status(job, "verdict", "Kept")
    return job


def long_limit(stage: Stage) -> int:
    """A start within a minute is promised behind a job that may run for 10, and does."""
    stage.occupy()
    job = stage.submit(account="hasty")
    stage.watcher.wait_for_status(job, "verdict", "Missed")
    return job


def overrun(stage: Stage) -> int:
    """A job with a limit of one minute runs on."""
    began = stage.slurm.wait_running(stage.occupy(minutes=1))
    return stage.miss(stage.queue(), not_before=began + 63)


def raised_limit(stage: Stage) -> int:
    """An operator raises a running job's limit five times, and the estimate slides."""
    blocker = stage.occupy(minutes=1)
    began, job = stage.slurm.wait_running(blocker), stage.queue()

    def raise_to(minutes: int) -> None:
        stage.slurm.update(blocker, f"TimeLimit={minutes}")
        end = began + 60 * minutes
        wait_for("the next estimate", lambda: end in estimates(stage.watcher.status(job)), 180)

    for minutes in range(11, 16):
        raise_to(minutes)
    return stage.miss(job, not_before=began + 63)


def failed_node(stage: Stage) -> int:
    """One of the two nodes that a job waits for fails."""
    blocker = stage.occupy(f"--nodelist={stage.partition}1")
    job = stage.queue("--nodes=2")
    stage.slurm.run(
        "scontrol", "update", f"NodeName={stage.partition}2", "State=DOWN", "Reason=Xid 79"
    )
    stage.end(blocker)
    return stage.miss(job)


def split_racks(stage: Stage) -> int:
    """Two nodes are free, under different switches, and the job must stay under one."""
    for number in (1, 3):
        stage.occupy(f"--nodelist={stage.partition}{number}")
    job = stage.submit("--nodes=2", "--switches=1@59:00", account="racked")
    stage.watcher.wait_for_status(job, "promisedStart")
    return stage.miss(job)


def overtaken(stage: Stage) -> int:
    """A later job is given a higher priority, and takes the node."""
    blocker, job = stage.occupy(), stage.queue()
    rival = stage.slurm.submit(stage.partition, user=OTHER_USER)
    stage.slurm.update(rival, "Priority=4294967000")
    stage.end(blocker)
    stage.slurm.wait_running(rival)
    return stage.miss(job)


def maintenance(stage: Stage) -> int:
    """The node is reserved for maintenance, from before the job could finish."""
    blocker, job = stage.occupy(), stage.queue()
    window = ["StartTime=now+8minutes", "Duration=60", "Flags=maint,ignore_jobs", "Users=root"]
    stage.slurm.run("scontrol", "create", "reservation", f"Nodes={stage.partition}1", *window)
    stage.end(blocker)
    return stage.miss(job)


def over_the_limit(stage: Stage) -> int:
    """A job asks for more time than its partition allows."""
    job = stage.submit(minutes=60)
    stage.watcher.wait_for_status(job, "reason", "PartitionTimeLimit")
    return stage.miss(job)


def innocent_backfill(stage: Stage) -> int:
    """A small job is backfilled beside a long one, and only the long one is in the way."""
    stage.occupy(minutes=30)
    job = stage.queue("--nodes=2")
    stage.occupy(minutes=10)
    return stage.miss(job)


def guilty_backfill(stage: Stage) -> int:
    """A long job ends early, and the small one that was backfilled beside it keeps its node."""
    blocker = stage.occupy(minutes=30)
    job = stage.queue("--nodes=2")
    stage.occupy(minutes=10)
    stage.end(blocker)
    return stage.miss(job)


class Scene(NamedTuple):
    play: Callable[[Stage], int]
    partition: Partition


SCENES = (
    Scene(generous_limit, Partition("early", (2,))),
    Scene(long_limit, Partition("long")),
    Scene(overrun, Partition("over", settings=LENIENT)),
    Scene(raised_limit, Partition("raised", settings=LENIENT)),
    Scene(failed_node, Partition("frail", (2,))),
    Scene(split_racks, Partition("split", (2, 2))),
    Scene(overtaken, Partition("rank")),
    Scene(maintenance, Partition("maint")),
    Scene(over_the_limit, Partition("short", settings="MaxTime=30")),
    Scene(innocent_backfill, Partition("beside", (2,))),
    Scene(guilty_backfill, Partition("filled", (2,))),
)


@contextmanager
def watched(
    partitions: Sequence[Partition], release: Release = RELEASES[-1]
) -> Iterator[tuple[Slurm, Watcher]]:
    with Slurm(partitions, release) as slurm:
        flags = ["--interval=1s", f"--topology={slurm.topology}"]
        with Watcher(
            slurm.folder / "watcher", URL, POLICY, *flags, prefix=slurm.in_network()
        ) as watcher:
            watcher.set_token(slurm.token())
            watcher.start()
            watcher.sync()
            yield slurm, watcher
