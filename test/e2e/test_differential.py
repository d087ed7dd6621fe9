"""Guarantee 7, with the real Kueue as the reference: docs/reference/differential.md.

A seed has 2 to 4 tenants and up to 12 steps, each of which submits a job or ends one. It varies
priorities, weights, withinClusterQueue, nested cohorts and their quota, limits, flavors, pod sets,
pooled CPU and the queueing strategy. One node of each flavor holds all pods.

RECLAIMD_DIFFER_SEEDS lists the seeds of the long test, as in 4,115-117. It plays them with Kueue's
fair sharing and without, and begins no more after RECLAIMD_DIFFER_MINUTES.
"""

import json
import os
import time
import traceback
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace

import pytest
from differential.arena import Arena
from differential.kinds import kind_of
from differential.match import Match, Result
from differential.scenario import ROOT, Finish, Queue, Scenario, Work, random_scenario

from lab import Lab
from lab.quota import Quota

AT_ONCE = 20
ONCE_FAULTY = "87,165,213,224"  # played first, since no scene stands for them
FAIR_SHARING = {"fairSharing": {"preemptionStrategies": ["LessThanOrEqualToFinalShare"]}}


def owning(name: str, gpus: int, parent: str = ROOT, **settings: bool) -> Queue:
    return Queue(name, parent, [Quota("x", gpus)], 1, **settings)


def scene(tenants: list[Queue], course: str, *jobs: tuple[str, int, int]) -> Scenario:
    """Each job is a tenant, a priority and a size."""
    steps = [Work(f"{t}{n}", t, priority, (gpus,)) for n, (t, priority, gpus) in enumerate(jobs)]
    cohorts = {ROOT: None} | {each.parent: ROOT for each in tenants if each.parent != ROOT}
    queues = [Queue(name or ROOT, parent, []) for name, parent in cohorts.items()]
    return Scenario(["x"], queues, tenants, list(steps), course)


# No step of these has two jobs that could take the same room, or two victims of one priority. So
# each has one course, however late either program is.
SEEDS = {
    5: "b0|b1||||a5 -b0|a6 -b1|||a9 -a6||",
    8: "c0|c1||d3||||||||a11 -c0",
    13: "b0|b1 -b0||||a5 b3 -b1||||||b11 -b3",
}

# Each with the key without which reclaimd must fall short of Kueue.
NEEDS = {
    "withinClusterQueue": scene(
        [owning("a", 2, displaces=True)], "a0|a1 -a0", ("a", 0, 2), ("a", 1, 2)
    ),
    "fairSharing": scene(
        [owning("a", 4), owning("b", 0), owning("c", 0)],
        "b0|b1|c2 -b0",
        *[("b", 0, 2), ("b", 1, 2), ("c", 0, 2)],
    ),
}
NEEDS_WITHOUT_SHARES = {
    "hierarchicalReclaim": scene(
        [owning("a", 2, "east"), owning("b", 0, "east"), owning("c", 0)],
        "c0|b1 -c0",
        *[("c", 0, 2), ("b", 0, 2)],
    ),
}

# What seeds have found.
FOUND = {
    "large-loan": scene([owning("a", 2), owning("b", 2)], "a0|", ("a", 1, 4), ("a", 0, 2)),
    "large-urgent": scene(
        [owning("a", 2, displaces=True), owning("b", 2)], "a0|a1 -a0", ("a", 0, 2), ("a", 1, 4)
    ),
    "shared-urgent": Scenario(
        ["x"],
        [Queue(ROOT, None, [Quota("x", 1, 8)]), Queue("east", ROOT, [Quota("x", 2, 0)])],
        [Queue("a", "east", [Quota("x", 0, 0)], displaces=True)],
        [Work("a0", "a", 0, (2,), 1), Work("a1", "a", 1, (3,), 1)],
        "a0|a1 -a0",
    ),
    "out-of-step": Scenario(
        ["x", "y"],
        [Queue(ROOT, None, [])],
        [
            Queue("a", ROOT, [Quota("x", 2), Quota("y", 2)]),
            Queue("b", ROOT, [Quota("x"), Quota("y")]),
        ],
        [Work("b0", "b", 0, (1,)), Work("a1", "a", 0, (2,)), Work("a2", "a", 0, (1, 1))],
        "b0|a1|a2 -b0",
    ),
    "mixed-loan": Scenario(
        ["x", "y"],
        [Queue(ROOT, None, [Quota("x", 1), Quota("y", 4)])],
        [
            Queue("a", ROOT, [Quota("x"), Quota("y")], weight=2),
            Queue("b", ROOT, [Quota("x"), Quota("y")]),
        ],
        [Work("b0", "b", 0, (3,)), Work("b1", "b", 1, (1, 1)), Work("a2", "a", 0, (3,))],
        "b0|b1|a2 -b0",
    ),
    "strict-head": scene(
        [owning("a", 4, strict=True), owning("b", 0), owning("c", 1)],
        "a0||||b4",
        *[("a", 0, 2), ("a", 1, 4), ("a", 1, 1), ("a", 1, 4), ("b", 0, 3)],
    ),
}
FOUND_WITHOUT_SHARES = {
    "strict-head-and-claim": Scenario(
        ["x"],
        [Queue(ROOT, None, [Quota("x", 0, 8)])],
        [
            Queue("a", ROOT, [Quota("x", 2, 0)]),
            Queue("b", ROOT, [Quota("x", 4, 0, borrowing_limit=1)], strict=True),
        ],
        [Work("b0", "b", 1, (4,), 1), Work("b1", "b", 1, (2,), 1), Work("a2", "a", 0, (2,), 1)],
        "b0||a2",
    ),
    "mixing-head": Scenario(
        ["x", "y"],
        [Queue(ROOT, None, [Quota("x", 2), Quota("y")])],
        [
            Queue("a", ROOT, [Quota("x"), Quota("y", 2)]),
            Queue("b", ROOT, [Quota("x"), Quota("y")]),
        ],
        [
            Work("a0", "a", 1, (2,)),
            Work("a1", "a", 1, (2,)),
            Work("a2", "a", 1, (1, 2)),
            Work("b3", "b", 0, (2,)),
            Finish(0),
        ],
        "a0|a1|||b3",
    ),
    "left-over": scene(
        [owning("a", 4, displaces=True), owning("b", 0), owning("c", 2)],
        "a0|b1|a2 -b1",
        *[("a", 0, 2), ("b", 0, 4), ("a", 1, 4)],
    ),
}


@contextmanager
def own_arena(monkeypatch: pytest.MonkeyPatch, *, fair: bool) -> Iterator[Arena]:
    """In a lab of its own, since fair sharing is on or off for all of Kueue."""
    monkeypatch.setenv("RECLAIMD_LAB_THRIFTY", "1")
    settings = {"configuration": FAIR_SHARING if fair else {}}
    monkeypatch.setenv("RECLAIMD_LAB_SETTINGS", json.dumps(settings))
    with Lab.start() as lab, Arena(lab) as arena:
        print(f"logs: {lab.folder}")
        yield arena
        assert not [event for event in lab.reclaimd.history() if event.kind == "exit"]


def faults_of(result: Result) -> list[str]:
    return [f"{result.name}: {each}" for each in result.differences if not kind_of(each)]


def assert_no_fault(results: list[Result]) -> None:
    kinds = Counter(kind_of(each) for result in results for each in result.differences)
    steps, preemptions = (sum(getattr(r, key) for r in results) for key in ("steps", "preemptions"))
    lent = [sum(result.lent[side] for result in results) for side in (0, 1)]
    print(f"{len(results)} seeds, {steps} steps, {preemptions} of them with preemption")
    restarts = [sum(result.restarts[side] for result in results) for side in (0, 1)]
    print(f"evicted and started again by Kueue and by reclaimd: {restarts}")
    print(f"lent by Kueue and by reclaimd: {lent}; differences: {dict(kinds)}")
    faults = [fault for result in results for fault in faults_of(result)]
    assert not faults, "\n\n".join(faults)


def assert_alike(arena: Arena, scenes: dict[str, Scenario], needs: dict[str, Scenario]) -> None:
    """The twins must not differ at all, and reclaimd must evict no more than Kueue to get there."""
    with ThreadPoolExecutor(AT_ONCE) as pool:
        whole = [
            pool.submit(Match(arena, name.lower(), scenario).play)
            for name, scenario in (scenes | needs).items()
        ]
        lacking = [
            pool.submit(Match(arena, f"no-{key.lower()}", scenario).play, key)
            for key, scenario in needs.items()
        ]
    for result in (each.result() for each in whole):
        assert not result.differences, f"{result.name}: {result.differences[0]}"
        assert result.restarts[1] <= result.restarts[0], result.name
    for result in (each.result() for each in lacking):
        assert faults_of(result), result.name


def test_reclaimd_runs_what_kueue_would_and_only_with_the_whole_policy(
    monkeypatch: pytest.MonkeyPatch,
) -> None:
    seeds = {f"s{n}": replace(random_scenario(n), course=course) for n, course in SEEDS.items()}
    with own_arena(monkeypatch, fair=True) as arena:
        assert_alike(arena, seeds | FOUND, NEEDS)


@pytest.mark.long
def test_reclaimd_runs_what_kueue_would_without_fair_sharing(
    monkeypatch: pytest.MonkeyPatch,
) -> None:
    with own_arena(monkeypatch, fair=False) as arena:
        assert_alike(arena, FOUND_WITHOUT_SHARES, NEEDS_WITHOUT_SHARES)


@pytest.mark.long
@pytest.mark.parametrize("fair", [True, False], ids=["fair", "classical"])
def test_reclaimd_runs_what_kueue_would_for_many_seeds(
    monkeypatch: pytest.MonkeyPatch, fair: bool
) -> None:
    listed = os.environ.get("RECLAIMD_DIFFER_SEEDS", f"{ONCE_FAULTY},1-300")
    spans = [each.split("-") for each in listed.split(",")]
    seeds = [seed for span in spans for seed in range(int(span[0]), int(span[-1]) + 1)]
    with own_arena(monkeypatch, fair=fair) as arena, ThreadPoolExecutor(AT_ONCE) as pool:
        deadline = time.monotonic() + 60 * float(os.environ.get("RECLAIMD_DIFFER_MINUTES", "10"))

        broken: list[int] = []

        def play(number: int, seed: int) -> Result | None:
            if time.monotonic() > deadline:
                return None
            match = Match(arena, f"s{seed}n{number}", random_scenario(seed))
            try:
                match.play()
            except Exception:
                broken.append(seed)
                print(f"\nseed {seed} BROKE OFF: {traceback.format_exc()}", flush=True)
            result = match.result
            print(f"\nseed {seed} went {'|'.join(result.course)}", flush=True)
            for each in result.differences:
                print(f"\nseed {seed}, {kind_of(each) or 'A FAULT'}: {each}", flush=True)
            return result

        results = list(pool.map(play, range(len(seeds)), seeds))
        assert_no_fault([result for result in results if result])
        assert not broken, f"these seeds broke off: {broken}"
