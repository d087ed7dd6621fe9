"""Plays a trace through the real Kueue, and gives the same lines as the simulation."""

import sys
import time
from collections.abc import Iterator, Sequence
from pathlib import Path

from lab import CHECKPOINT_DIR, Cohort, Job, Object, dig, policy_of, seconds
from lab.placement import HOST
from lab.quota import Quota

from .outcome_ways import OWNERS, SECOND, Entry, Fleet, Way

PROGRAM = (sys.executable, "-I", "-S", str(Path(__file__).with_name("outcome_job.py")))
AGENT_POLL = 5 * SECOND  # its default, before compression


class Stage:
    """One way's cohort. Each job is one pod, so it must fit a node."""

    def __init__(self, cohort: Cohort, way: Way, fleet: Fleet) -> None:
        self.cohort, self.way, self.fleet = cohort, way, fleet
        self.jobs: list[Job] = []
        flavor = cohort.add_flavor("gpu", levels=[HOST] if way.assigns_nodes else [])
        cohort.add_nodes(fleet.gpus // fleet.node_gpus, fleet.node_gpus, flavor=flavor)
        self.tenants = [
            cohort.tenant(
                tenant.name,
                quotas=[Quota(flavor, tenant.quota, None, None, None if tenant.borrows else 0)],
                check=way.governed,
                reclaim_within_cohort="Any" if way.preempts else "Never",
            )
            for tenant in fleet.tenants
            if way.lends or tenant.quota
        ]
        if way.governed:
            classes = fleet.classes(way)
            cohort.policy(policy_of({t: classes[n >= OWNERS] for n, t in enumerate(self.tenants)}))

    def submit(self, entry: Entry) -> None:
        way, fleet = self.way, self.fleet
        numbers = (entry.work, entry.save_time, entry.failures, fleet.restart, fleet.save_every)
        command = [*PROGRAM, *map(str, numbers), str(int(way.saves_on_sigterm))]
        annotations = {}
        if way.governed:
            annotations["reclaimd.io/checkpoint-dir"] = CHECKPOINT_DIR
            poll = f"--poll-interval={AGENT_POLL // fleet.speed}ms"
            flags = (f"--checkpoint-dir={CHECKPOINT_DIR}", "--signal=SIGUSR1", poll)
            command = ["reclaim-agent", "run", *flags, "--", *command]
        # A job that is still saving must not meet its own replacement.
        patch = {"spec": {"podReplacementPolicy": "Failed", "backoffLimit": 100}}
        self.jobs.append(
            self.cohort.submit(
                self.tenants[entry.queue],
                f"job-{len(self.jobs)}",
                entry.gpus,
                command=command,
                annotations=annotations,
                grace=way.grace // fleet.speed // SECOND,
                patch=patch,
            )
        )

    def play(self, trace: Sequence[Entry], began: float) -> list[Entry]:
        """Returns the trace with the times at which its jobs really were submitted."""
        for entry in trace:
            time.sleep(max(began + entry.submitted / SECOND - time.time(), 0))
            self.submit(entry)
        time.sleep(max(began + self.fleet.length / SECOND - time.time(), 0))
        return [
            entry._replace(submitted=_since(began, job.submitted_at))
            for entry, job in zip(trace, self.jobs, strict=True)
        ]

    def lines(self, began: float) -> list[str]:
        return [
            " ".join(map(str, (word, number, *rest)))
            for number, job in enumerate(self.jobs)
            for word, *rest in (
                *_log(job, began),
                *(_receipts(job, began) if self.way.governed else ()),
            )
        ]


def _since(began: float, unix_seconds: float) -> int:
    return round((unix_seconds - began) * SECOND)


def _log(job: Job, began: float) -> Iterator[tuple[str, int]]:
    """A program that is killed cannot log that, so its exits are taken from its node."""
    path = job.checkpoints / "log"
    written = (line.split() for line in (path.read_text() if path.exists() else "").splitlines())
    events = [(int(at) / SECOND, word) for word, at in written if word != "failed"]
    events += [(e.time, "exit" if e.exit_code else "complete") for e in job.history("exit")]
    running = False
    for at, word in sorted(events, key=lambda event: event[0]):
        if running or word == "start":
            yield ("pause" if word == "done" else word), _since(began, at)
            running = word not in ("exit", "complete")


def _receipts(job: Job, began: float) -> Iterator[tuple[object, ...]]:
    def at(record: Object, key: str) -> int:
        return _since(began, seconds(record[key])) if key in record else -1

    for start in (receipt["status"] for receipt in job.receipts("StartReceipt")):
        if "promisedStart" in start:
            yield "promise", start["verdict"], at(start, "claimedAt"), at(start, "actualStart")
        for run in start.get("runs", []):
            if "startedAt" in run:
                yield "run", at(run, "startedAt"), at(run, "endedAt"), run.get("billedSeconds", 0)
    for recall in (receipt["status"] for receipt in job.recalls()):
        valid = int(dig(recall, "checkpoint.verdict") == "Valid")
        lost = recall.get("lostSeconds", -1)
        yield "recall", at(recall, "noticeAt"), at(recall, "evictedAt"), valid, lost
