"""One run at one size: a backlog builds up, loans turn over, all is still, and owners return."""

import json
import os
import time
from collections.abc import Callable
from typing import NamedTuple
from unittest.mock import patch

from lab import Lab, WaitTimeout, dig, wait_for

from . import evictions, work
from .fleet import Fleet, in_parallel
from .meters import Meters, Usage, bucket_of, by_label, growth, percentile
from .runner import Runner
from .verdict import figure, heading, judge

RUNNING_SHARE = 30  # one workload in this many has quota, while there are nodes for it
BATCH = 100
MOST_TURNED_OVER = 250
TURNOVER_A_SECOND = 5
MOST_VACANCIES = 10
IDLE_SECONDS = 20
CLAIMS = 5

# As an operator who shares fairly has it. Kueue then picks the borrower, and preempts nobody.
KUEUE_SHARES = {"fairSharing": {"preemptionStrategies": ["LessThanOrEqualToFinalShare"]}}

MOST_MEMORY_SHARE = 0.1
LEAST_FOR_MEMORY = 15_000  # workloads; with fewer, most of it is the program and its libraries
MOST_CPU_SHARE = 0.2
MOST_LATE_SECONDS = 2  # what the planner allows itself, out of a promise's allowance
LEAST_WAITING = 500


class Cost(NamedTuple):
    usage: Usage
    gate_share: float


class Run:
    def __init__(self, fleet: Fleet, runner: Runner, meters: Meters, minutes: float) -> None:
        self.fleet, self.runner, self.meters = fleet, runner, meters
        self.verdicts: list[bool] = []
        self.submitted = self.finished = 0
        self.gate_share = 0.0  # reclaimd's mean seconds for an answer, while loans turn over
        self._ends_at = time.monotonic() + 60 * minutes
        self._began = time.monotonic()
        self._ours, self._kueues, self._metrics = (
            meters.reclaimd(),
            meters.kueue(),
            meters.metrics(),
        )

    def build_backlog(self, workloads: int, running: int) -> None:
        # Kueue admits the oldest first, so only these can come to need a pod.
        followed = running + 2 * self.fleet.slots + len(self.fleet.borrowers)
        while self.submitted < workloads:
            self._check_time(f"workload {self.submitted + 1:,} to be submitted")
            batch = range(self.submitted, min(self.submitted + BATCH, workloads))
            in_parallel(lambda n: self.fleet.borrow(n, followed=n < followed), batch)
            self.submitted = batch.stop
        self._until("the first loans to run", self._is_full)
        self._until("Kueue to queue the rest", self._is_queued)
        self._settle()
        heading(f"Submitted in {time.monotonic() - self._began:.0f} s, all at once")
        self._report_gate(growth(self._metrics, self.meters.metrics()), self.runner.gate_seconds)

    def turn_over(self) -> None:
        before, seen = self.meters.metrics(), len(self.runner.gate_seconds)
        for _ in range(min(self.runner.running() // 2, MOST_TURNED_OVER)):
            self._until(
                "Kueue to fill the quota", lambda: self._free() < MOST_VACANCIES * work.GPUS
            )
            self.runner.finish(next(iter(self.runner.started.copy())))
            self.finished += 1
            time.sleep(1 / TURNOVER_A_SECOND)
        self._until("the last loans to run", self._is_full)
        heading(f"{self.finished:,} loans finished, and others took their places")
        self.gate_share = self._report_gate(
            growth(before, self.meters.metrics()), self.runner.gate_seconds[seen:]
        )
        self._settle()

    def report_cost(self) -> Usage:
        """Since the run began."""
        ours, kueues = self.meters.reclaimd(), self.meters.kueue()
        ours = ours._replace(cpu=ours.cpu - self._ours.cpu)
        kueues = kueues._replace(cpu=kueues.cpu - self._kueues.cpu)
        metrics = growth(self._metrics, self.meters.metrics())
        admitted = self.runner.running() + self.finished
        heading(
            f"After {time.monotonic() - self._began:.0f} s, {self.submitted:,} submitted, "
            f"{admitted:,} admitted and {self.finished:,} finished"
        )
        figure(f"{'':10}{'CPU s':>10}{'MiB':>10}{'at peak':>10}{'anonymous':>10}")
        for name, used in (("Kueue", kueues), ("reclaimd", ours)):
            figure(f"{name:10}" + "".join(f"{value:10.1f}" for value in used))
        shares = Usage(*(own / whole for own, whole in zip(ours, kueues, strict=True)))
        figure(f"{'share':10}" + "".join(f"{share:10.1%}" for share in shares))
        plans, seconds = metrics["reclaimd_plans_total"], metrics["reclaimd_plan_seconds_total"]
        figure(f"{plans:,.0f} plans took {seconds:.1f} s by the clock")
        writes = by_label(metrics, "reclaimd_writes_total", "action")
        failed = sum(writes.values()) - by_label(metrics, "reclaimd_writes_total", "outcome")["ok"]
        figure(
            f"{sum(writes.values()) / max(admitted, 1):.2f} writes for each workload admitted: "
            + ", ".join(f"{count:,.0f} {action}" for action, count in writes.items() if count)
            + f"; {failed:,.0f} of them failed"
        )
        if self.submitted >= LEAST_FOR_MEMORY:
            target = f"at most {MOST_MEMORY_SHARE:.0%} of Kueue's memory, now and at the peak"
            share = max(shares.resident, shares.peak)
            self.verdicts.append(judge(target, share <= MOST_MEMORY_SHARE))
        target = f"at most {MOST_CPU_SHARE:.0%} of Kueue's CPU"
        self.verdicts.append(judge(target, shares.cpu <= MOST_CPU_SHARE))
        return ours

    def idle(self) -> None:
        before, cpu = self.meters.cluster_writes(), self.meters.reclaimd().cpu
        time.sleep(IDLE_SECONDS)
        writes, cpu = self.meters.cluster_writes() - before, self.meters.reclaimd().cpu - cpu
        heading(f"Idle for {IDLE_SECONDS} s")
        figure(
            f"reclaimd used {cpu:.2f} s of CPU; the API server received writes to {dict(writes)}"
        )
        self.verdicts.append(judge("no writes but the Lease", set(writes) == {"leases"}))

    def recall(self, first: int, *, relist: bool) -> None:
        claims, waiting = range(first, first + CLAIMS), self._pending()
        timed = evictions.recall(self.fleet, self.meters, claims, relist=relist)
        late = [eviction.late for eviction in timed if eviction.in_relist == relist]
        heading(f"{CLAIMS} recalls with {waiting:,} waiting" + (", and a relist" if relist else ""))
        figure(
            "seconds late: "
            + ", ".join(f"{e.late:.2f}{' (in the relist)' * e.in_relist}" for e in timed)
        )
        self.verdicts.append(
            judge(
                f"evictions are within {MOST_LATE_SECONDS} s of their deadlines "
                + ("during a relist" if relist else f"with {LEAST_WAITING} or more waiting"),
                bool(late) and max(late) <= MOST_LATE_SECONDS and waiting >= LEAST_WAITING,
            )
        )

    def wait_for_owners(self) -> None:
        wait_for(
            "the owners to start",
            lambda: (
                self.runner.running()
                and all(f"claim-{n}" in self.runner.started for n in range(CLAIMS))
            ),
            timeout=evictions.PATIENCE_SECONDS,
        )

    def _report_gate(self, metrics: dict[str, float], whole: list[float]) -> float:
        name = "reclaimd_gate_seconds"
        median, tail = (bucket_of(metrics, name, share) for share in (0.5, 0.99))
        count = metrics[f"{name}_count"]
        figure(
            f"reclaimd's share of {count:,.0f} gate answers: mean "
            f"{metrics[f'{name}_sum'] / count * 1000:.1f} ms, median up to {median * 1000:g}, "
            f"99th percentile up to {tail * 1000:g}"
        )
        figure(
            f"from QuotaReserved to Admitted: median {percentile(whole, 0.5) * 1000:.0f} ms, "
            f"99th percentile {percentile(whole, 0.99) * 1000:.0f}"
        )
        return metrics[f"{name}_sum"] / count

    def _is_full(self) -> bool:
        return self._free() < (work.MOST_GPUS if self.fleet.mixed else 1)

    def _free(self) -> int:
        return self.fleet.slots * work.GPUS - self.runner.gpus_in_use()

    def _is_queued(self) -> bool:
        """A held workload is not among Kueue's pending ones."""
        held = by_label(self.meters.metrics(), "reclaimd_holds", "cohort").values()
        return self._pending() + self.runner.running() + sum(held) >= self.submitted

    def _pending(self) -> int:
        queues = self.fleet.api.list("ClusterQueue")
        return sum(dig(queue, "status.pendingWorkloads", 0) for queue in queues)

    def _settle(self) -> None:
        """Kueue tries each waiting workload in turn, and writes why it must wait."""

        def is_still() -> bool:
            before = self.meters.kueue().cpu + self.meters.reclaimd().cpu
            time.sleep(3)
            return self.meters.kueue().cpu + self.meters.reclaimd().cpu - before < 0.05

        self._until("Kueue and reclaimd to come to rest", is_still)

    def _until(self, description: str, predicate: Callable[[], bool]) -> None:
        while not predicate():
            self._check_time(description)
            time.sleep(0.5)

    def _check_time(self, description: str) -> None:
        if time.monotonic() > self._ends_at:
            raise WaitTimeout(f"time ran out while waiting for {description}")


def measure(workloads: int, queues: int, nodes: int, minutes: float) -> tuple[bool, Cost | None]:
    """Whether every target was met, and reclaimd's cost if the run got that far."""
    slots = min(workloads // RUNNING_SHARE, nodes)
    heading(f"== {workloads:,} workloads, {queues:,} queues, {nodes:,} nodes, quota for {slots:,}")
    cost = None
    with Lab.start() as lab:
        figure(f"the lab is in {lab.folder}")
        fleet = Fleet(lab, queues=queues, nodes=nodes, slots=slots)
        with Runner(fleet) as runner, Meters(lab) as meters:
            run = Run(fleet, runner, meters, minutes)
            try:
                run.build_backlog(workloads, slots)
                run.turn_over()
                cost = Cost(run.report_cost(), run.gate_share)
                run.idle()
            except WaitTimeout as error:
                run.report_cost()
                run.verdicts.append(judge(f"the run came to its end: {error}", False))
            run.recall(0, relist=False)
            run.wait_for_owners()
            run.recall(CLAIMS, relist=True)
    return all(run.verdicts), cost


def measure_busy(workloads: int, running: int, queues: int, minutes: float, *, mixed: bool) -> bool:
    """The cost with every feature on."""
    slots = running
    if mixed:
        slots = sum(work.gpus_of(work.mixed(n)) for n in range(running)) // work.GPUS
    nodes = slots + slots // 10 + 2
    kind = "mixed" if mixed else "like"
    heading(f"== {workloads:,} {kind} workloads, {running:,} running, {nodes:,} nodes")
    settings = {"RECLAIMD_LAB_SETTINGS": json.dumps({"configuration": KUEUE_SHARES})}
    with patch.dict(os.environ, settings), Lab.start() as lab:
        figure(f"the lab is in {lab.folder}")
        fleet = Fleet(lab, queues=queues, nodes=nodes, slots=slots, mixed=mixed, features=True)
        with Runner(fleet) as runner, Meters(lab) as meters:
            run = Run(fleet, runner, meters, minutes)
            try:
                run.build_backlog(workloads, running)
                run.turn_over()
            except WaitTimeout as error:
                run.verdicts.append(judge(f"the run came to its end: {error}", False))
            run.report_cost()
    return all(run.verdicts)
