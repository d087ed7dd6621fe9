"""Plays a scenario on both twins, one step at a time, and compares them after each.

Where they differ, Kueue is its own judge: its cohort is made to run just what reclaimd's does, and
whatever it then starts or preempts is what reclaimd has withheld. That also gives the next step
the same start on both sides.
"""

from dataclasses import dataclass, field
from queue import Empty

from lab import Object, dig, wait_for
from lab.cohort import LABEL

from .arena import Arena, Inbox
from .kinds import Difference
from .scenario import Running, Scenario, Work
from .twin import EnforcedTwin, Twin

# Neither program says that it is done, so silence must, counted in the arena's beats. Where a
# scenario's course is known, no silence counts until the twins have followed it.
QUIET_BEATS = 2
DOUBT_BEATS = 5  # for a difference
MOST_BEATS = 40


@dataclass
class Result:
    name: str
    scenario: Scenario
    steps: int = 0
    preemptions: int = 0  # steps in which Kueue preempted
    lent: list[int] = field(default_factory=lambda: [0, 0])  # by Kueue and reclaimd, over all steps
    restarts: list[int] = field(default_factory=lambda: [0, 0])  # evicted, and running again
    course: list[str] = field(default_factory=list)  # as in a scenario
    differences: list[Difference] = field(default_factory=list)


class Match:
    def __init__(self, arena: Arena, name: str, scenario: Scenario) -> None:
        where = (arena.lab, arena.namespace)
        self.scenario, self.result = scenario, Result(name, scenario)
        self.alone = Twin(*where, f"{arena.namespace}-{name}-k", scenario)
        self.enforced = EnforcedTwin(*where, f"{arena.namespace}-{name}-r", scenario)
        self.twins = {twin.name: twin for twin in (self.alone, self.enforced)}
        self.arena, self.inbox = arena, Inbox()
        self.changed_in, self.moved = 0, self.alone  # the beat of the last change, and whose
        self.history: list[str] = []
        self.followers: list[Twin] = []  # of the scenario's course
        self.expected: set[str] = set()
        arena.inboxes.update(dict.fromkeys(self.twins, self.inbox))

    def play(self, without: str | None = None) -> Result:
        """`without` is a key to take out of the policy, which only the last step may need."""
        steps, course = self.scenario.steps, self.scenario.course
        self.followers = [] if course is None else list(self.twins.values())
        changes = [""] * len(steps) if course is None else course.split("|")
        try:
            self.alone.open()
            self.enforced.open()
            self.enforced.enforce(without)
            for step, change in zip(steps, changes, strict=True):
                before = self.alone.running()
                if isinstance(step, Work):
                    self.history.append(f"+{step}")
                    for twin in self.twins.values():
                        twin.submit(step)
                elif before:
                    job = sorted(before)[step.which % len(before)]
                    self.history.append(f"-{job}")
                    del before[job]
                    for twin in self.twins.values():
                        twin.finish(job)
                self.expected = before.keys() ^ set(change.replace("-", "").split())
                if without and step is steps[-1]:
                    self.followers.remove(self.enforced)
                if not self._compare(before):
                    break
        finally:
            for twin in self.twins.values():
                twin.close()
        return self.result

    def _compare(self, before: Running) -> bool:
        """False if the twins cannot go on from the same state."""
        self.changed_in = self.arena.beat()
        for twin in self.twins.values():
            twin.evicted.clear()
        restless = self._settle(QUIET_BEATS)
        if not restless and self.alone.running() != self.enforced.running():
            restless = self._settle(DOUBT_BEATS)
        kueue, reclaimd = self.alone.running(), self.enforced.running()
        self.result.steps += 1
        self.result.preemptions += bool(before.keys() - kueue.keys())
        stopped = [f"-{job}" for job in before.keys() - kueue.keys()]
        self.result.course.append(" ".join(sorted(kueue.keys() - before.keys()) + sorted(stopped)))
        for side, twin in enumerate(self.twins.values()):
            self.result.lent[side] += self.scenario.lent(twin.running())
            self.result.restarts[side] += len(twin.evicted & twin.running().keys())
        if kueue == reclaimd and not restless:
            return True

        receipts, holds = self.enforced.receipts(), self.enforced.holds()
        if not restless:
            self._impose(reclaimd)
            restless = self._settle(QUIET_BEATS + 1)
        difference = Difference(
            self.scenario,
            list(self.history),
            before,
            kueue,
            reclaimd,
            judged=self.alone.running(),
            waiting=sorted(self.enforced.submitted - reclaimd.keys()),
            firm={job for job in reclaimd if _is_firm(receipts.get(job))},
            passing=self.enforced.evicted - before.keys() - reclaimd.keys(),
            reasons={job: status.get("reason", "") for job, status in receipts.items()} | holds,
            restless=restless,
        )
        self.result.differences.append(difference)
        return not restless and self.alone.running() == self.enforced.running()

    def _impose(self, wanted: Running) -> None:
        """A cycle under way may still write over an admission. And Kueue can hear that its queues
        are open before it hears of the admissions, and give their quota away again."""
        present = self.alone.running()
        self.alone.hold_queues(True)
        self.arena.wait_for_kueue()
        for job, _ in present.items() - wanted.items():
            self.alone.set_admission(job, None)
        for job, flavors in wanted.items() - present.items():
            self.alone.set_admission(job, flavors)
        self.arena.wait_for_kueue()
        wait_for(
            "Kueue's cohort to follow",
            lambda: self._drain() and self.alone.running() == wanted,
            180,
        )
        self.alone.hold_queues(False)
        self.changed_in = self.arena.beat()

    def _drain(self) -> bool:
        while self._take_event(0):
            pass
        return True

    def _take_event(self, timeout: float) -> bool:
        try:
            event, workload = self.inbox.get(timeout=timeout)
        except Empty:
            return False
        twin = self.twins[workload["metadata"]["labels"][LABEL]]
        if twin.observe(event, workload):
            self.changed_in, self.moved = self.arena.beat(), twin
        return True

    def _is_under_way(self, twin: Twin) -> bool:
        return twin.is_changing() or (
            twin in self.followers and twin.running().keys() != self.expected
        )

    def _settle(self, beats: int) -> str | None:
        """Returns which of the two never comes to rest, if one does not."""
        deadline = self.arena.beat() + MOST_BEATS
        while (beat := self.arena.beat()) < deadline:
            self._take_event(0.3)
            if changing := [twin for twin in self.twins.values() if self._is_under_way(twin)]:
                self.moved = changing[-1]
            elif beat > self.changed_in + beats and self.inbox.empty():
                return None
        return "Kueue" if self.moved is self.alone else "reclaimd"


def _is_firm(status: Object | None) -> bool:
    run = dig(status, "runs.-1", {})
    return run.get("ownership") == "Owned" or "promotedAt" in run
