"""Tells each fact once, as soon as it is seen."""

import time
from collections.abc import Callable
from typing import TypeVar

from lab import Job, LabError, wait_for

from .facts import Fact, facts_about

T = TypeVar("T")

PATIENCE_SECONDS = 300  # on a loaded machine, importing PyTorch takes minutes


class Narrator:
    def __init__(self) -> None:
        self._began = time.time()
        self._jobs: list[Job] = []
        self._told: set[tuple[str, object]] = set()

    def follow(self, *jobs: Job) -> None:
        """These, and no others."""
        self._jobs = list(jobs)

    def until(self, description: str, condition: Callable[[], T | None]) -> T:
        def holds() -> T | None:
            try:
                return condition()
            finally:
                self._catch_up()  # afterwards, so that what made it true is told too

        return wait_for(description, holds, PATIENCE_SECONDS, self._describe)

    def insist(self, description: str, is_so: bool) -> None:
        """Ends the demo unless it is so."""
        if not is_so:
            raise LabError(f"the demo expected {description}\n{self._describe()}")

    def _describe(self) -> str:
        return "\n".join(f"{job}\n{job.describe()}" for job in self._jobs)

    def _catch_up(self) -> None:
        seen = [(job, fact) for job in self._jobs for fact in facts_about(job)]
        for job, fact in sorted(seen, key=lambda pair: pair[1].time):
            if (job.uid, fact.key) not in self._told:
                self._told.add((job.uid, fact.key))
                self._tell(job, fact)

    def _tell(self, job: Job, fact: Fact) -> None:
        elapsed = time.time() - self._began
        name = f"{job.namespace}/{job.name}"
        print(f"{elapsed:6.1f} s  {name:<15}  {fact.source:<8}  {fact.text}", flush=True)
