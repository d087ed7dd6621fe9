"""The traces: the synthetic one, Philly, and an operator's own."""

import json
import random
import re
import subprocess
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from itertools import cycle
from pathlib import Path
from typing import NamedTuple

import yaml

from lab import GPU, Object

from .outcome_csv import Row, TraceError, instant
from .outcome_ways import (
    DAY,
    HOUR,
    MINUTE,
    NEVER_SAVES,
    SECOND,
    Entry,
    Fleet,
    Tenant,
    generate,
    stock_tenant,
)

RECIPES = 50  # of each tenant
IN_TIME = 240 * SECOND  # the longest save, if all can save
SNAPSHOT_SHARE = 0.9  # of the recipes
SNAPSHOT_TIMES = 5 * SECOND, 110 * SECOND  # for 3 to 80 GB, at the rate measured on an H100
MOST_TENANTS = 39  # as in the simulation's world.h

# Jeon and others, "Analysis of Large-Scale Multi-Tenant GPU Clusters for DNN Training Workloads",
# USENIX ATC 2019, under CC BY 4.0. docs/reference/outcome.md says where to get it.
PHILLY_FROM = instant("2017-10-09")
PHILLY_QUOTAS = dict.fromkeys(("7f04ca", "0e4a51", "2869ce", "6c71a0"), 64) | dict.fromkeys(
    ("6214e9", "b436b2", "103959", "11cb48"), 0
)


class Load(NamedTuple):
    """The synthetic trace."""

    fleet: Fleet
    borrowers: int  # the percentage of the fleet that they ask for
    long_jobs: bool

    def __str__(self) -> str:
        return f"borrowers ask for {self.borrowers}%, {'long' if self.long_jobs else 'short'} jobs"

    def jobs(self, seed: int, all_save: bool = False) -> list[Entry]:
        dice, length = random.Random(seed), self.fleet.length
        drawn = generate(seed, length, self.borrowers, long_jobs=self.long_jobs, all_save=all_save)
        return _alike(job._replace(recipe=_draw_recipe(dice)) for job in drawn)


class Recorded(NamedTuple):
    """Real jobs, with times from the trace's beginning."""

    fleet: Fleet
    name: str
    rows: list[Row]
    is_philly: bool = False

    def __str__(self) -> str:
        return self.name

    def jobs(self, seed: int, all_save: bool = False) -> list[Entry]:
        """What the rows do not say of saving is as in the synthetic trace."""
        dice, named, jobs = random.Random(seed), dict[str, int](), []
        queues = {tenant.name: n for n, tenant in enumerate(self.fleet.tenants)}
        habits = cycle(generate(seed, 14 * DAY, 50, all_save=all_save))
        for row, drawn in zip(self.rows, habits, strict=False):
            recipe = _draw_recipe(dice)
            if row.recipe:
                recipe = named.setdefault(row.recipe, RECIPES + len(named))
            given = row.submitted, queues[row.tenant], row.gpus, row.duration
            jobs.append(Entry(*given, drawn.save_time, drawn.failures, recipe))
        return [
            job
            if row.save_time is None or (all_save and not NEVER_SAVES < row.save_time <= IN_TIME)
            else job._replace(save_time=row.save_time)
            for job, row in zip(_alike(jobs), self.rows, strict=True)
        ]


Trace = Load | Recorded


def _draw_recipe(dice: random.Random) -> int:
    return int(dice.random() * RECIPES)


def _alike(jobs: Iterable[Entry]) -> list[Entry]:
    """All jobs of a recipe take as long to save as its first."""
    times: dict[tuple[int, int], int] = {}
    return [
        job._replace(save_time=times.setdefault((job.queue, job.recipe), job.save_time))
        for job in jobs
    ]


def with_snapshots(jobs: Iterable[Entry], seed: int) -> list[Entry]:
    """A 1-GPU job whose recipe can be snapshotted is, unless it saves sooner by itself."""

    def snapshotted(job: Entry) -> Entry:
        dice = random.Random(f"{seed} {job.queue} {job.recipe}")
        can, time = dice.random() < SNAPSHOT_SHARE, dice.randint(*SNAPSHOT_TIMES)
        gains = can and not NEVER_SAVES < job.save_time <= time
        return job._replace(save_time=time) if gains else job

    return [snapshotted(job) if job.gpus == 1 else job for job in jobs]


def philly(rows: Sequence[Row], fleet: Fleet) -> Recorded:
    rows = [row for row in rows if row.tenant in PHILLY_QUOTAS and row.gpus <= 64]
    if not rows:
        raise TraceError("it has none of Philly's tenants; give any other trace with --trace")
    tenants = tuple(stock_tenant(name, quota) for name, quota in PHILLY_QUOTAS.items())
    trace = _window("Philly", rows, fleet._replace(own_tenants=tenants), PHILLY_FROM)
    return trace._replace(is_philly=True)


def own(
    name: str,
    rows: Sequence[Row],
    fleet: Fleet,
    quotas: Mapping[str, int],
    policy: Object | None = None,
    opens: int | None = None,
) -> Recorded:
    """A tenant that is not in `quotas` owns nothing."""
    names = sorted({row.tenant for row in rows})
    if unknown := [owner for owner in quotas if owner not in names]:
        raise TraceError(f"the owner {unknown[0]!r} has no job; its tenants are {names[:50]}")
    if len(names) > MOST_TENANTS:
        raise TraceError(
            f"it has {len(names)} tenants, and at most {MOST_TENANTS} can be played; "
            "give the small ones one name"
        )
    tenants = tuple(
        _tenant_under(policy, each, quotas.get(each, 0))
        if policy
        else stock_tenant(each, quotas.get(each, 0))
        for each in names
    )
    fleet = fleet._replace(own_tenants=tenants, own_policy=_playable(policy) if policy else None)
    return _window(
        name, rows, fleet, min(row.submitted for row in rows) if opens is None else opens
    )


def _window(name: str, rows: Sequence[Row], fleet: Fleet, opens: int) -> Recorded:
    most = {each.name: fleet.gpus if each.borrows else each.quota for each in fleet.tenants}
    within = [row for row in rows if 0 <= row.submitted - opens < fleet.length]
    real = [row for row in within if row.gpus and row.duration >= SECOND]
    kept = [row for row in real if row.gpus <= most[row.tenant]]
    print(
        f"{name}: {len(kept):,} jobs from {datetime.fromtimestamp(opens // SECOND, UTC):%F %T}. "
        f"Left out: {len(rows) - len(within):,} outside the {fleet.length / DAY:g} days, "
        f"{len(within) - len(real):,} with no GPU or under a second, "
        f"and {len(real) - len(kept):,} larger than their tenant could ever have."
    )
    if not kept:
        raise TraceError("no job is left to play; check --from, --days and --owner")
    kept.sort(key=lambda row: row.submitted)
    moved = [
        row._replace(submitted=row.submitted - opens, duration=min(row.duration, 2 * fleet.length))
        for row in kept
    ]
    return Recorded(fleet, name, moved)


def read_policy(path: Path) -> Object:
    """A bare policy, or its ConfigMap. Every value stays text, as it does for reclaimd."""
    verdict = subprocess.run(
        ["kubectl-reclaim", "validate", str(path.resolve())], capture_output=True, text=True
    )
    if verdict.returncode:
        raise TraceError((verdict.stdout + verdict.stderr).strip())
    documents = [each for each in yaml.load_all(path.read_bytes(), _TextLoader) if each]
    found = [
        yaml.load(item["data"]["policy.yaml"], _TextLoader) if "data" in item else item
        for document in documents
        for item in document.get("items", [document])
        if "classes" in item or "policy.yaml" in item.get("data", {})
    ]
    if len(found) != 1:
        raise TraceError(f"{path} has {len(found)} policies; give a file with one")
    policy: Object = found[0]
    return policy


class _TextLoader(yaml.SafeLoader):
    """It resolves merge keys and nulls, and nothing else."""

    yaml_implicit_resolvers = {  # noqa: RUF012
        first: [each for each in resolvers if each[0].endswith((":merge", ":null"))]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }


def _playable(policy: Object) -> str:
    """The simulated fleet has one kind of GPU, and no racks."""
    resource = policy.get("resources", [GPU])[0]
    kept = ("defaultClass", "onExposure", "fairSharing", "withinClusterQueue")
    keys: Object = {key: policy[key] for key in kept if key in policy} | {
        "mode": "enforce",
        "classes": [],
    }
    if limit := policy.get("maxRecalledPerHour", {}).get(resource):
        keys["maxRecalledPerHour"] = {GPU: limit}
    for terms in policy["classes"]:
        prices = [price for price in terms.get("prices") or [] if price["resource"] == resource]
        keys["classes"].append(
            {key: terms[key] for key in ("name", "promise", "yield") if key in terms}
            | {"prices": [price | {"resource": GPU, "flavor": "h100"} for price in prices[:1]]}
        )
    return "\n".join(f"{key}: {json.dumps(value)}" for key, value in keys.items())


def _tenant_under(policy: Object, name: str, quota: int) -> Tenant:
    """All its jobs have its default class."""
    entry: Object = next(
        (each for each in policy.get("tenants") or [] if each["clusterQueue"] == name), {}
    )
    default = (entry.get("classes") or [policy.get("defaultClass")])[0]
    terms: Object = next((each for each in policy["classes"] if each["name"] == default), {})
    if not terms:
        print(f"The policy gives {name!r} no class, so it has no promise and cannot borrow.")
    keys = {key: entry[key] for key in ("classes", "account", "withinClusterQueue") if key in entry}
    within = terms.get("promise", {}).get("startWithin")
    return Tenant(
        name,
        quota,
        "yield" in terms,
        _milliseconds(within) if within else None,
        json.dumps(keys)[1:-1],
    )


def _milliseconds(duration: str) -> int:
    units = {"ms": 1, "s": SECOND, "m": MINUTE, "h": HOUR, "d": DAY}
    return round(sum(float(n) * units[u] for n, u in re.findall(r"([\d.]+)(ms|[smhd])", duration)))
