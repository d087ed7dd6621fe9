"""Compares the receipts with the logs, both ways: nothing is false, and nothing is missing."""

from collections.abc import Iterator, Sequence

from .outcome_logs import Story
from .outcome_ways import SECOND, Fleet

INSTANT = 200  # a few of the simulation's rounds


def disagreements(stories: Sequence[Story], fleet: Fleet, slack: int) -> list[str]:
    """Call it after `measure`. Times may differ by `slack`, and whole seconds by one more.

    What happens within `slack` of the trace's end, or after it, is not compared.
    """
    found = []
    for number, story in enumerate(stories):
        audit = _Audit(story, fleet, slack)
        for fault in (*audit.promise(), *audit.runs(), *audit.recalls()):
            found.append(f"job {number}: {fault}; it logged {story.runs}")
    return found


class _Audit:
    def __init__(self, story: Story, fleet: Fleet, slack: int) -> None:
        self.story, self.fleet, self.slack = story, fleet, slack
        self.until = fleet.length - slack

    def said(self, kind: str) -> list[list[str]]:
        return [words[2:] for words in self.story.receipts if words[0] == kind]

    def compare(
        self, what: str, said: int, logged: int, under: int = 0, over: int = 0
    ) -> Iterator[str]:
        if not -self.slack - under <= said - logged <= self.slack + over:
            yield f"{what} is {said} ms by its receipt, and {logged} ms by the logs"

    def promise(self) -> Iterator[str]:
        story, promises = self.story, self.said("promise")
        if story.claimed_at is None or story.claimed_at > self.until:
            if any(int(claimed) < self.until - self.slack for _, claimed, _ in promises):
                yield "it has a promise, and was no claim"
            return
        if not promises:
            yield "it was a claim, and has no promise"
            return
        verdict, claimed_at, started_at = promises[0]
        yield from self.compare("its claim", int(claimed_at), story.claimed_at)
        started = story.runs[0].start if story.runs else self.fleet.length
        late = started - story.claimed_at - self.fleet.start_within
        if started < self.until:
            yield from self.compare("its start", int(started_at), started)
        if (late > self.slack and verdict != "Missed") or (
            late < -self.slack and started < self.until and verdict != "Kept"
        ):
            yield f"its promise is {verdict}, and it was {late} ms late"

    def counts(self, start: int, end: int | None, others: Sequence[int]) -> bool:
        is_instant = end is not None and start <= end <= start + INSTANT
        return not is_instant or any(abs(start - other) <= INSTANT for other in others)

    def runs(self) -> Iterator[str]:
        said = [[int(word) for word in words] for words in self.said("run")]
        runs = self.story.runs

        # A run that is evicted just as it starts can escape either witness.
        starts = [run.start for run in runs], [started for started, _, _ in said]
        runs = [run for run in runs if run.completed or self.counts(run.start, run.end, starts[1])]
        said = [each for each in said if self.counts(each[0], each[1], starts[0])]
        for n, run in enumerate(runs):
            if n >= len(said):
                if run.start < self.until:
                    yield f"run {n + 1} is on no receipt"
                continue
            started, ended, billed = said[n]
            yield from self.compare(f"the start of run {n + 1}", started, run.start)
            if run.end and run.end < self.until:
                yield from self.compare(f"the end of run {n + 1}", ended, run.end)
                length = run.end - run.start
                # A node rounds both ends down, so the difference can be off either way. Pods that
                # wait for the rest of their job can be charged too.
                yield from self.compare(
                    f"billed run {n + 1}", billed * SECOND, length, SECOND, SECOND + run.partly
                )
        if any(started < self.until for started, _, _ in said[len(runs) :]):
            yield "its receipt has a run that it did not log"

    def recalls(self) -> Iterator[str]:
        said = [[int(word) for word in words] for words in self.said("recall")]
        said = [recall for recall in said if recall[1] >= 0]
        for run in self.story.runs:
            if run.completed or not run.end:
                continue
            match = [recall for recall in said if abs(recall[1] - run.end) <= self.slack]
            if not match:
                if run.end < self.until:
                    yield f"its eviction at {run.end} ms is on no receipt"
                continue
            said.remove(match[0])
            noticed, evicted, valid, lost = match[0]
            saved = run.saved_at or run.start
            unstarted = run.partly if run.end <= run.start + INSTANT else 0
            yield from self.compare("lost work", lost * SECOND, run.end - saved, SECOND, unstarted)
            if valid and (not run.saved_at or saved < noticed - self.slack):
                yield f"its checkpoint at {evicted} ms is Valid, and it saved none under notice"
            if not valid and run.saved_at and noticed + self.slack < saved < run.end - self.slack:
                yield f"it saved at {saved} ms under notice, and its receipt has no checkpoint"
            if not valid and run.end < noticed + self.fleet.notice:
                yield f"its notice from {noticed} ms was cut short"
        for _, evicted, _, lost in said:
            stranded = any(abs(evicted - time) <= self.slack for time in self.story.stranded)
            if lost and evicted < self.until and not stranded:
                yield f"its receipt has work lost at {evicted} ms, when no run of it ended"
