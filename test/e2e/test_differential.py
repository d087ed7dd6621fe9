"""Guarantee 7, with the real Kueue as the reference: docs/reference/differential.md."""

import json
import os
import time
import traceback
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial

import pytest
from differential.arena import Arena
from differential.kinds import kind_of
from differential.match import Match, Result
from differential.scenario import ROOT, Queue, Scenario, Work, random_scenario

from lab import Lab, merged
from lab.quota import Quota

AT_ONCE = 20
FAIR_SHARING = {"fairSharing": {"preemptionStrategies": ["LessThanOrEqualToFinalShare"]}}


def owning(name: str, gpus: int, **settings: bool) -> Queue:
    return Queue(name, ROOT, [Quota("x", gpus)], 1, **settings)


def scene(tenants: list[Queue], *jobs: tuple[str, int, int]) -> Scenario:
    """Each job is a tenant, a priority and a size."""
    steps = [Work(f"{t}{n}", t, priority, (gpus,)) for n, (t, priority, gpus) in enumerate(jobs)]
    return Scenario(["x"], [Queue(ROOT, None, [])], tenants, list(steps))


# Each with the key without which reclaimd must fall short of Kueue.
NEEDS = {
    "withinClusterQueue": scene([owning("a", 2, displaces=True)], ("a", 0, 2), ("a", 1, 2)),
    "fairSharing": scene(
        [owning("a", 4), owning("b", 0), owning("c", 0)], ("b", 0, 2), ("b", 1, 2), ("c", 0, 2)
    ),
}

# What seeds have found. In these, the twins must not differ at all.
FOUND = {
    "large-loan": scene([owning("a", 2), owning("b", 2)], ("a", 1, 4), ("a", 0, 2)),
    "large-urgent": scene(
        [owning("a", 2, displaces=True), owning("b", 2)], ("a", 0, 2), ("a", 1, 4)
    ),
    "shared-urgent": Scenario(
        ["x"],
        [Queue(ROOT, None, [Quota("x", 1, 8)]), Queue("east", ROOT, [Quota("x", 2, 0)])],
        [Queue("a", "east", [Quota("x", 0, 0)], displaces=True)],
        [Work("a0", "a", 0, (2,), 1), Work("a1", "a", 1, (3,), 1)],
    ),
    "out-of-step": Scenario(
        ["x", "y"],
        [Queue(ROOT, None, [])],
        [
            Queue("a", ROOT, [Quota("x", 2), Quota("y", 2)]),
            Queue("b", ROOT, [Quota("x"), Quota("y")]),
        ],
        [Work("b0", "b", 0, (1,)), Work("a1", "a", 0, (2,)), Work("a2", "a", 0, (1, 1))],
    ),
    "strict-head": scene(
        [owning("a", 4, strict=True), owning("b", 0), owning("c", 1)],
        *[("a", 0, 2), ("a", 1, 4), ("a", 1, 1), ("a", 1, 4), ("b", 0, 3)],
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
    print(f"lent by Kueue and by reclaimd: {lent}; differences: {dict(kinds)}")
    faults = [fault for result in results for fault in faults_of(result)]
    assert not faults, "\n\n".join(faults)


def test_reclaimd_runs_what_kueue_would_and_only_with_the_whole_policy(
    monkeypatch: pytest.MonkeyPatch,
) -> None:
    with own_arena(monkeypatch, fair=True) as arena, ThreadPoolExecutor(AT_ONCE) as pool:
        seeds = [pool.submit(Match(arena, f"s{n}", random_scenario(n)).play) for n in (4, 9, 13)]
        scenes = [
            pool.submit(Match(arena, name.lower(), scenario).play)
            for name, scenario in (FOUND | NEEDS).items()
        ]
        lacking = [
            pool.submit(
                Match(arena, f"no-{key.lower()}", scenario).play, partial(merged, patch={key: None})
            )
            for key, scenario in NEEDS.items()
        ]

    assert_no_fault([each.result() for each in seeds])
    assert any(each.result().preemptions for each in seeds)
    for result in (each.result() for each in scenes):
        assert not result.differences, f"{result.name}: {result.differences[0]}"
    for result in (each.result() for each in lacking):
        assert faults_of(result), result.name


@pytest.mark.long
@pytest.mark.parametrize("fair", [True, False], ids=["fair", "classical"])
def test_reclaimd_runs_what_kueue_would_for_many_seeds(
    monkeypatch: pytest.MonkeyPatch, fair: bool
) -> None:
    spans = [
        each.split("-") for each in os.environ.get("RECLAIMD_DIFFER_SEEDS", "1-300").split(",")
    ]
    seeds = [seed for span in spans for seed in range(int(span[0]), int(span[-1]) + 1)]
    with own_arena(monkeypatch, fair=fair) as arena, ThreadPoolExecutor(AT_ONCE) as pool:
        deadline = time.monotonic() + 60 * float(os.environ.get("RECLAIMD_DIFFER_MINUTES", "10"))

        broken: list[int] = []

        def play(seed: int) -> Result | None:
            if time.monotonic() > deadline:
                return None
            match = Match(arena, f"s{seed}", random_scenario(seed))
            try:
                match.play()
            except Exception:
                broken.append(seed)
                print(f"\nseed {seed} BROKE OFF: {traceback.format_exc()}", flush=True)
            result = match.result
            for each in result.differences:
                print(f"\nseed {seed}, {kind_of(each) or 'A FAULT'}: {each}", flush=True)
            return result

        results = list(pool.map(play, seeds))
        assert_no_fault([result for result in results if result])
        assert not broken, f"these seeds broke off: {broken}"
