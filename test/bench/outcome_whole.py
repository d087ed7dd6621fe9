"""Whole traces in the simulation, against the targets."""

import resource
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from typing import NamedTuple

from .outcome_audit import disagreements
from .outcome_logs import Outcome, measure, read
from .outcome_table import judge, judge_receipts, lost_against, mean_of, row, show
from .outcome_traces import Load, Trace, with_snapshots
from .outcome_ways import (
    ALL_SAVE,
    ANY,
    DISCOUNT,
    NO_LENDING_PACKED,
    RECLAIMD,
    SECOND,
    SNAPSHOTS,
    Way,
    admissible,
    simulate,
)

Runs = dict[Way, list[Outcome]]


class Targets(NamedTuple):
    missed_in: int  # one promise in so many, beyond those of NO_LENDING_PACKED; 0 for none
    lost_with_discount: float
    points: int | None  # of useful time, above ANY


MOST_LOST = 1 / 2
MOST_LOST_IF_ALL_SAVE = 1 / 30
MOST_LOST_WITH_SNAPSHOTS = 1 / 20
SYNTHETIC = Targets(5000, 1 / 10, None)
SYNTHETIC_AT_HALF = SYNTHETIC._replace(points=3)
PHILLY = Targets(0, 1 / 4, 4)


class Played(NamedTuple):
    outcome: Outcome
    faults: list[str]  # where its receipts disagree with its logs
    cpu_seconds: float


def cpu_seconds() -> float:
    used = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(each.ru_utime + each.ru_stime for each in used)


def play(case: tuple[Trace, int, Way]) -> Played:
    trace, seed, way = case
    fleet, began = trace.fleet, cpu_seconds()
    jobs = admissible(trace.jobs(seed, way.all_save), way, fleet)
    jobs = with_snapshots(jobs, seed) if way.snapshots else jobs
    stories = read(jobs, simulate(jobs, way, fleet), fleet.length)
    outcome = measure(stories, way, fleet)
    audited = way.governed and not fleet.own_policy
    faults = disagreements(stories, fleet, SECOND) if audited else []
    return Played(
        outcome, [f"seed {seed}, {way.name}: {fault}" for fault in faults], cpu_seconds() - began
    )


def targets_of(trace: Trace) -> Targets | None:
    if isinstance(trace, Load):
        return SYNTHETIC_AT_HALF if trace.borrowers == 50 else SYNTHETIC
    return PHILLY if trace.is_philly else None


def verdicts(runs: Runs, targets: Targets) -> Iterator[bool]:
    """Of the targets whose ways were played."""

    def missed(way: Way) -> int:
        return sum(run.missed for run in runs[way])

    most_lost = {
        DISCOUNT: targets.lost_with_discount,
        RECLAIMD: MOST_LOST,
        SNAPSHOTS: MOST_LOST_WITH_SNAPSHOTS,
        ALL_SAVE: MOST_LOST_IF_ALL_SAVE,
    }
    for way in (way for way in (DISCOUNT, RECLAIMD) if way in runs and NO_LENDING_PACKED in runs):
        promises = sum(run.promises for run in runs[way])
        most = promises // targets.missed_in if targets.missed_in else 0
        yield judge(
            f"{way.name}: at most {most} of {promises:,} promises missed, beyond those of "
            f"{NO_LENDING_PACKED.name} ({missed(way)} less {missed(NO_LENDING_PACKED)})",
            missed(way) - missed(NO_LENDING_PACKED) <= most,
        )
    for way in (way for way in most_lost if way in runs and ANY in runs):
        lost = lost_against(runs[way], runs[ANY])
        yield judge(
            f"{way.name}: at most {most_lost[way]:.3f} of the work that Any loses ({lost:.3f})",
            lost <= most_lost[way],
        )
        points = 100 * (mean_of(runs[way], "useful") - mean_of(runs[ANY], "useful"))
        if targets.points and way in (DISCOUNT, RECLAIMD):
            yield judge(
                f"{way.name}: useful time {targets.points} points above Any ({points:+.2f})",
                points >= targets.points,
            )


def report(title: str, runs: Runs, targets: Targets | None) -> bool:
    show(title, (row(way.name, each, runs.get(ANY, [])) for way, each in runs.items()))
    print()
    for way in (way for way in (RECLAIMD, DISCOUNT, SNAPSHOTS) if way in runs):
        lost = mean_of(runs[way], "lost") or 1
        mute, slow = (mean_of(runs[way], by) / lost for by in ("lost_by_mute", "lost_by_slow"))
        print(
            f"  {way.name}: jobs that never save bear {mute:.0%} of its loss, slow ones {slow:.0%}"
        )
    return all([*verdicts(runs, targets)] if targets else [])


def run(traces: Sequence[Trace], seeds: Sequence[int], ways: Sequence[Way], workers: int) -> bool:
    """The targets must hold at each load, not only over all."""
    synthetic: Runs = {way: [] for way in ways}
    met = []
    with ProcessPoolExecutor(workers) as pool:
        results = pool.map(play, product(traces, seeds, ways))
        for trace in traces:
            played = [(way, next(results)) for _, way in product(seeds, ways)]
            runs: Runs = {way: [] for way in ways}
            for way, each in played:
                runs[way].append(each.outcome)
                synthetic[way] += [each.outcome] if isinstance(trace, Load) else []
            met.append(report(f"Simulated: {trace}", runs, targets_of(trace)))
            if any(way.governed for way in ways) and not trace.fleet.own_policy:
                met.append(judge_receipts([fault for _, each in played for fault in each.faults]))
            print(f"  The slowest run took {max(p.cpu_seconds for _, p in played):.0f} s of CPU")
    if sum(isinstance(trace, Load) for trace in traces) > 1:
        met.append(report("Simulated: all those loads", synthetic, SYNTHETIC))
    return all(met)
