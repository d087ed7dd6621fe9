"""Measures a run, simulated or in the lab, from its jobs' own logs. No figure uses a receipt.

Work is useful if it reached a checkpoint or the job's end, or was under way when the trace ended.
It is lost if it was not saved when its run ended. Each job of an owner has a promise, from when it
fits the owner's quota to its first start.
"""

from bisect import insort
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from itertools import accumulate, zip_longest
from typing import NamedTuple

from .outcome_ways import NEVER_SAVES, Entry, Fleet, Way

RECEIPTS = ("promise", "run", "recall")
ROUND = 40  # of the simulation: nothing reacts to a change sooner


@dataclass(slots=True)
class Run:
    """One stay of a job on its GPUs."""

    start: int
    partly: int = 0  # for how long before that some of its pods held their GPUs
    end: int | None = None
    completed: bool = False
    saved_at: int | None = None


@dataclass(slots=True)
class Story:
    """One job's log, added up. `useful`, `lost` and `overhead` are times on its GPUs."""

    entry: Entry
    runs: list[Run] = field(default_factory=list)
    useful: int = 0
    lost: int = 0
    overhead: int = 0  # restarting, saving, or waiting in its pods to be evicted
    claimed_at: int | None = None
    displaced: bool = False  # its own tenant's other work took the quota that it had claimed
    waited_in_vain: int = 0  # the longest that it had been a claim by then
    stranded: list[int] = field(default_factory=list)  # evictions with only some pods placed
    receipts: list[list[str]] = field(default_factory=list)
    _unsaved: int = 0
    _working: bool = False
    _since: int | None = None
    _placed_at: int | None = None

    def add(self, word: str, time: int) -> None:
        if word in ("placed", "stranded"):
            self._placed_at = time if word == "placed" else None
            self.stranded += [time] if word == "stranded" else []
            return
        if self._since is None:
            self.runs.append(Run(time, time - (self._placed_at or time)))
            self._placed_at = None
        elif self._working:
            self._unsaved += time - self._since
        else:
            self.overhead += time - self._since
        self._since = time

        if word in ("saved", "complete", "cut"):
            self.useful, self._unsaved = self.useful + self._unsaved, 0
        elif word in ("start", "exit"):
            self.lost, self._unsaved = self.lost + self._unsaved, 0
        if word == "saved":
            self.runs[-1].saved_at = time
        else:
            self._working = word == "work"
        if word in ("exit", "complete"):
            self.runs[-1].end, self.runs[-1].completed, self._since = time, word == "complete", None

    def cut(self, time: int) -> None:
        """What is under way when the trace ends has not been lost."""
        if self._since is not None:
            self.add("cut", time)


class Outcome(NamedTuple):
    """The first six are shares of the fleet's GPU time."""

    useful: float
    lost: float
    overhead: float
    idle: float
    lost_by_mute: float  # of `lost`, by jobs that never save on request
    lost_by_slow: float  # and by those that take longer than reclaimd's notice
    most_gpus: int  # in use at once
    evictions: int
    promises: int
    missed: int
    claim_waits: list[int]  # of owners' jobs, to their start
    owner_waits: list[int]  # the same, from their submission
    borrower_waits: list[int]


def read(trace: Sequence[Entry], lines: Iterable[str], length: int) -> list[Story]:
    """The lines of each job must be in order."""
    stories = [Story(entry) for entry in trace]
    for line in lines:
        words = line.split()
        if words[0] in RECEIPTS:
            stories[int(words[1])].receipts.append(words)
        elif (time := int(words[2])) <= length:
            stories[int(words[1])].add(words[0], time)
    for story in stories:
        story.cut(length)
    return stories


def find_claims(stories: Sequence[Story], quota: int, borrows: bool) -> None:
    """Notes when each job of one owner came to fit beside those that run or fitted before it.

    If the owner `borrows`, a job that starts without fitting is a loan, until it comes to fit.
    """
    ends, submissions, starts = range(3)
    events = [(story.entry.submitted, submissions, n) for n, story in enumerate(stories)]
    for n, story in enumerate(stories):
        for run in story.runs:
            events += [(run.start, starts, n)] + ([(run.end, ends, n)] if run.end else [])

    waiting: list[int] = []
    claims: list[int] = []
    loans: list[int] = []
    has_run: set[int] = set()

    def claim(n: int, time: int | None) -> None:
        if n not in has_run:
            stories[n].claimed_at = time

    events.sort()
    for (time, kind, n), following in zip_longest(events, events[1:]):
        gpus = stories[n].entry.gpus
        if kind == submissions:
            waiting.append(n)
        elif kind == ends:
            if n in loans:
                loans.remove(n)
            else:
                quota += gpus
            if any(run.end == time and not run.completed for run in stories[n].runs):
                insort(waiting, n)
        elif n in claims:
            claims.remove(n)
        elif borrows and gpus > quota:
            waiting.remove(n)
            loans.append(n)
        else:
            waiting.remove(n)
            claim(n, time)
            quota -= gpus
            while quota < 0 and claims:
                insort(waiting, last := claims.pop())
                story = stories[last]
                if last not in has_run and story.claimed_at is not None:
                    story.waited_in_vain = max(story.waited_in_vain, time - story.claimed_at)
                    story.claimed_at, story.displaced = None, True
                quota += story.entry.gpus
        if kind == starts:
            has_run.add(n)
        # Jobs that end together free their quota together, so an older and larger job may fit.
        if kind == ends and following and following[1] == ends and following[0] - time <= ROUND:
            continue
        for each in [*loans, *waiting] if quota > 0 else []:
            if stories[each].entry.gpus > quota:
                continue
            quota -= stories[each].entry.gpus
            if each in loans:
                loans.remove(each)
            else:
                claim(each, time)
                waiting.remove(each)
                claims.append(each)


def _occupancy(stories: Iterable[Story], fleet: Fleet) -> tuple[int, int]:
    """Idle GPU time, and the most GPUs in use, from starts and exits alone."""
    changes = [(0, 0), (fleet.length, 0)]
    for story in stories:
        for run in story.runs:
            changes += [(run.start, story.entry.gpus), (run.end or fleet.length, -story.entry.gpus)]
    changes.sort()
    used = list(accumulate(change for _, change in changes))
    spans = zip(changes, changes[1:], used, strict=False)
    return sum((b[0] - a[0]) * (fleet.gpus - gpus) for a, b, gpus in spans), max(used)


def measure(stories: Sequence[Story], way: Way, fleet: Fleet) -> Outcome:
    """A wait that the trace's end cuts short counts as far as it got.

    Kueue alone promises nothing, so there a claim that its own tenant displaces begins anew,
    unless it was late already.
    """

    def start_of(story: Story) -> int:
        return story.runs[0].start if story.runs else fleet.length

    def lost_by(some: Iterable[Story]) -> float:
        return sum(story.lost * story.entry.gpus for story in some) / whole

    def is_missed(story: Story, within: int) -> bool:
        wait = 0 if story.claimed_at is None else start_of(story) - story.claimed_at
        return max(wait, story.waited_in_vain) > within or (way.governed and story.displaced)

    tenants, missed, promises = fleet.tenants, 0, 0
    for queue, tenant in enumerate(tenants):
        if tenant.quota and tenant.start_within is not None:
            own = [story for story in stories if story.entry.queue == queue]
            find_claims(own, tenant.quota, tenant.borrows and way.lends)
            for story in own:
                missed += (late := is_missed(story, tenant.start_within))
                promises += late or (story.claimed_at is not None and bool(story.runs))
    waits = [(tenants[s.entry.queue].quota, start_of(s) - s.entry.submitted) for s in stories]
    whole = fleet.gpus * fleet.length
    idle, most_gpus = _occupancy(stories, fleet)
    return Outcome(
        useful=sum(story.useful * story.entry.gpus for story in stories) / whole,
        lost=lost_by(stories),
        overhead=sum(story.overhead * story.entry.gpus for story in stories) / whole,
        idle=idle / whole,
        lost_by_mute=lost_by(s for s in stories if s.entry.save_time == NEVER_SAVES),
        lost_by_slow=lost_by(s for s in stories if s.entry.save_time > fleet.notice),
        most_gpus=most_gpus,
        evictions=sum(bool(run.end) and not run.completed for s in stories for run in s.runs),
        promises=promises,
        missed=missed,
        claim_waits=[start_of(s) - s.claimed_at for s in stories if s.claimed_at is not None],
        owner_waits=[wait for owns, wait in waits if owns],
        borrower_waits=[wait for owns, wait in waits if not owns],
    )
