"""Adds runs up into the rows of docs/reference/outcome.md."""

from collections.abc import Iterable, Sequence
from statistics import fmean

from .outcome_logs import Outcome
from .outcome_ways import MINUTE, SECOND

HEAD = (
    "way",
    "useful",
    "lost",
    "saving and restarting",
    "idle",
    "lost, against `Any`",
    "evictions",
    "promises missed",
    "claims' wait: mean, 99%, worst",
    "owners' wait",
    "borrowers' wait",
)


def mean_of(runs: Iterable[Outcome], share: str) -> float:
    return fmean(getattr(run, share) for run in runs)


def lost_against(runs: Sequence[Outcome], plain: Sequence[Outcome]) -> float:
    """The ratio of the means."""
    return mean_of(runs, "lost") / (mean_of(plain, "lost") or float("nan"))


def row(name: str, runs: Sequence[Outcome], plain: Sequence[Outcome], speed: int = 1) -> list[str]:
    """`plain` are the same traces under `Any`. Waits are in the trace's own time."""

    def waits(kind: str) -> list[int]:
        return sorted(wait * speed for run in runs for wait in getattr(run, kind))

    claims, borrowers = waits("claim_waits") or [0], waits("borrower_waits")
    spread = (fmean(claims), claims[len(claims) * 99 // 100], claims[-1])
    promises = sum(run.promises for run in runs)
    return [
        name,
        f"{mean_of(runs, 'useful'):.2%}",
        f"{mean_of(runs, 'lost'):.3%}",
        *(f"{mean_of(runs, share):.2%}" for share in ("overhead", "idle")),
        f"{lost_against(runs, plain):.3f}" if plain else "",
        f"{mean_of(runs, 'evictions'):,.0f}",
        f"{sum(run.missed for run in runs):,} of {promises:,}",
        ", ".join(f"{wait / SECOND:.0f}" for wait in spread) + " s",
        f"{fmean(waits('owner_waits') or [0]) / MINUTE:.1f} min",
        f"{fmean(borrowers) / MINUTE:.1f} min" if borrowers else "never start",
    ]


def show(title: str, rows: Iterable[Sequence[str]], head: Sequence[str] = HEAD) -> None:
    print(f"\n{title}\n\n| {' | '.join(head)} |\n{'|---' * len(head)}|")
    for cells in rows:
        print(f"| {' | '.join(cells)} |", flush=True)


def judge(target: str, met: bool) -> bool:
    print(f"  {'MET' if met else 'NOT MET'}: {target}", flush=True)
    return met


def judge_receipts(faults: Sequence[str]) -> bool:
    for fault in faults[:10]:
        print(f"  {fault}")
    return judge(f"receipts agree with the logs ({len(faults)} disagreements)", not faults)
