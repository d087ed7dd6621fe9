"""A slice of the trace in the lab, all five ways at once, beside the simulation of that slice.

It tests the simulation, and estimates nothing.
"""

import os
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

from lab import Lab

from .outcome_audit import disagreements
from .outcome_lab import Stage
from .outcome_logs import Outcome, Story, measure, read
from .outcome_table import judge, judge_receipts, row, show
from .outcome_ways import (
    ANY,
    ANY_30,
    ANY_300,
    DAY,
    MINUTE,
    NO_LENDING,
    OWNERS,
    RECLAIMD,
    SECOND,
    Entry,
    Fleet,
    Way,
    admissible,
    generate,
    simulate,
)

WAYS = (NO_LENDING, ANY, ANY_30, ANY_300, RECLAIMD)
SPEED = 10
LENGTH = 90 * MINUTE
# Smaller jobs are four fifths of the pods and a third of the GPU time. They are left out, with
# about that share of the quota.
LEAST_GPUS, QUOTA = 8, 40
# Jobs of whole nodes fragment none, so one node stands for all, and each job needs only one pod.
FLEET = Fleet(LENGTH // SPEED, QUOTA, node_gpus=OWNERS * QUOTA, speed=SPEED)

OPENING_GAP = 4 * SECOND  # between the jobs that are under way as it opens, to spare the lab
SLACK = 5 * SECOND  # between a receipt and a log, on a busy machine


def cut(trace: Sequence[Entry], opens: int) -> list[Entry]:
    """A job that would be under way as the slice opens, had it not waited, does its rest."""
    entries: list[Entry] = []
    for entry in trace:
        offset = entry.submitted - opens
        left = entry.work + min(offset, 0)
        if LEAST_GPUS <= entry.gpus <= QUOTA and offset < LENGTH and left >= SPEED:
            submitted = offset // SPEED if offset >= 0 else len(entries) * OPENING_GAP
            save_time = entry.save_time // SPEED  # NEVER_SAVES stays as it is
            entries.append(
                entry._replace(submitted=submitted, work=left // SPEED, save_time=save_time)
            )
    return sorted(entries)


def in_simulation(trace: Sequence[Entry], way: Way) -> list[Story]:
    jobs = admissible(trace, way, FLEET)
    return read(jobs, simulate(jobs, way, FLEET), FLEET.length)


def evicted(stories: Sequence[Story]) -> set[int]:
    return {n for n, s in enumerate(stories) if any(r.end and not r.completed for r in s.runs)}


def choose() -> list[Entry]:
    """The part of the first seed, at the higher load, in which plain `Any` evicts the most jobs."""
    trace = generate(1, 14 * DAY, 50)
    slices = (cut(trace, opens) for opens in range(0, 14 * DAY, LENGTH))
    return max(slices, key=lambda entries: len(evicted(in_simulation(entries, ANY))))


def play(lab: Lab, trace: Sequence[Entry]) -> dict[Way, list[Story]]:
    stages = [Stage(lab.cohort(), way, FLEET) for way in WAYS]
    print(f"Playing {len(trace)} jobs five times over, for {FLEET.length // SECOND} s", flush=True)
    began = time.time() + 1
    with ThreadPoolExecutor(len(stages)) as pool:
        traces = list(pool.map(lambda s: s.play(admissible(trace, s.way, FLEET), began), stages))
    print(f"The load average is {os.getloadavg()[1]:.1f}, over five minutes")
    return {
        stage.way: read(played, stage.lines(began), FLEET.length)
        for stage, played in zip(stages, traces, strict=True)
    }


def run() -> bool:
    trace = choose()
    with Lab.start() as lab:
        real = play(lab, trace)
    simulated = {way: in_simulation(trace, way) for way in WAYS}

    outcomes: dict[str, dict[Way, Outcome]] = {
        where: {way: measure(stories[way], way, FLEET) for way in WAYS}
        for where, stories in (("lab", real), ("simulated", simulated))
    }
    show(
        f"The slice, with waits in the trace's own time. The lab's logs are in {lab.folder}",
        (
            row(f"{way.name}: {where}", [each[way]], [each[ANY]], SPEED)
            for way in WAYS
            for where, each in outcomes.items()
        ),
    )
    victims = {way: (evicted(real[way]), evicted(simulated[way])) for way in WAYS if way.lends}
    show(
        "Jobs that were evicted",
        ([w.name, *(str(len(s)) for s in (a, b, a & b))] for w, (a, b) in victims.items()),
        ("way", "in the lab", "in the simulation", "in both"),
    )
    print()
    missed = outcomes["lab"][RECLAIMD].missed
    kept = judge(f"every promise is kept in the lab ({missed} missed)", not missed)
    return judge_receipts(disagreements(real[RECLAIMD], FLEET, SLACK)) and kept
