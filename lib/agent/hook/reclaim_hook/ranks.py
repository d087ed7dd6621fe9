"""The processes of one training. Each makes the same calls in the same order."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, ClassVar, TypeVar

import torch
import torch.distributed as dist

T = TypeVar("T")


class Failure(Exception):
    """Raised on all ranks, for what went wrong on any."""


def nothing() -> Any:
    return None


@dataclass(frozen=True)
class Ranks:
    own: int
    local: int  # within its pod
    count: int
    device: Any

    # For the slowest rank to reach its training. PyTorch gives up on a rank after ten minutes.
    patience: ClassVar[timedelta] = timedelta(minutes=5)

    def are_all_hooked(self) -> bool:
        """One that is not would mistake the hook's messages for its gradients, so this asks the
        store at which they met. The first answer that is written there holds for all."""
        if self.count == 1:
            return True
        if not (dist.is_available() and dist.is_initialized()):
            return False
        store = dist.distributed_c10d._get_default_store()
        store.set(f"reclaim/rank-{self.own}", "hooked")
        try:
            store.wait([f"reclaim/rank-{each}" for each in range(self.count)], Ranks.patience)
            answer = "yes"
        except RuntimeError:
            answer = "no"
            Ranks.patience = timedelta(seconds=1)  # a later training need not wait again
        return bool(store.compare_set("reclaim/all", "", answer) == b"yes")

    def least(self, *numbers: int) -> list[int]:
        if self.count == 1:
            return list(numbers)
        votes = torch.tensor(numbers, device=self.device)
        dist.all_reduce(votes, dist.ReduceOp.MIN)
        return list(votes.tolist())

    def each(self, work: Callable[[], T]) -> list[T]:
        """Runs it on every rank, and returns all their results."""
        outcome: tuple[Any, str | None]
        try:
            outcome = work(), None
        except Exception as error:
            outcome = None, f"{type(error).__name__}: {error}"
        outcomes: list[tuple[Any, str | None]] = [outcome] * self.count
        if self.count > 1:
            dist.all_gather_object(outcomes, outcome)
        for _, failure in outcomes:
            if failure:
                raise Failure(failure)
        return [result for result, _ in outcomes]

    def first(self, work: Callable[[], T]) -> T:
        """Runs it on the first rank, and returns its result on all."""
        return self.each(work if self.own == 0 else nothing)[0]
