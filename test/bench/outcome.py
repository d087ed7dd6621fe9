"""python -m bench.outcome: what lending costs and buys. See docs/reference/outcome.md."""

import argparse
import os
import re
import sys
from collections.abc import Callable, Iterable
from pathlib import Path

from . import outcome_csv, outcome_slice, outcome_traces, outcome_whole
from .outcome_csv import TraceError
from .outcome_traces import Load, Trace
from .outcome_ways import DAY, NAMED_WAYS, Fleet

LOADS = {
    f"{percent}-{'long' if long_jobs else 'short'}": (percent, long_jobs)
    for percent in (30, 50)
    for long_jobs in (False, True)
}


def some_of(choices: Iterable[str]) -> Callable[[str], list[str]]:
    def parse(text: str) -> list[str]:
        if unknown := [name for name in text.split(",") if name not in choices]:
            raise argparse.ArgumentTypeError(f"{unknown[0]!r} is none of {', '.join(choices)}")
        return list(dict.fromkeys(text.split(",")))

    return parse


def positive(text: str) -> int:
    if not re.fullmatch(r"[1-9]\d{0,5}", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 1")
    return int(text)


def owner(text: str) -> tuple[str, int]:
    name, _, gpus = text.rpartition("=")
    if not name:
        raise argparse.ArgumentTypeError(f"{text!r} is not like team-a=64")
    return name, positive(gpus)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m bench.outcome", description="exits 1 on a missed target"
    )
    add = parser.add_argument
    add("--only", choices=["simulation", "lab"], help="run one part")
    add("--days", type=positive, default=14, help="of each trace to simulate (14)")
    add("--seeds", type=positive, default=3, help="how many to simulate (3)")
    add("--first-seed", type=positive, default=2, help="(2, since the rules were tuned on 1)")
    add("--node-gpus", type=positive, default=8, help="on each node (8)")
    add("--ways", type=some_of(NAMED_WAYS), help=f"some of {','.join(NAMED_WAYS)} (all)")
    add("--workers", type=positive, default=len(os.sched_getaffinity(0)), help="(one a core)")
    add("--loads", type=some_of([*LOADS, "none"]), help=f"some of {','.join(LOADS)}, or none")
    add("--philly", type=Path, metavar="CSV", help="play the Philly trace too")

    add = parser.add_argument_group("a fleet of your own, in place of those").add_argument
    add("--trace", type=Path, metavar="CSV", help="with submitted, duration, gpus and tenant")
    add("--owner", type=owner, action="append", metavar="TENANT=GPUS", help="for each with quota")
    add("--policy", type=Path, metavar="YAML", help="in place of the benchmark's terms")
    add("--from", dest="opens", metavar="TIME", help="when to begin (with its first job)")
    add("--time-format", metavar="FORMAT", help="strptime's, unless times are ISO 8601")
    arguments = parser.parse_args()

    of_own = (arguments.owner, arguments.policy, arguments.opens, arguments.time_format)
    if not arguments.trace and any(of_own):
        parser.error("--owner, --policy, --from and --time-format are for a --trace")
    if arguments.trace and not arguments.owner:
        parser.error("--trace needs the quotas, as in --owner team-a=64 --owner team-b=32")
    if arguments.trace and (arguments.loads or arguments.philly or arguments.only == "lab"):
        parser.error("--trace is played alone, and only in the simulation")
    if arguments.policy and "discount" in (arguments.ways or []):
        parser.error("with --policy, put saverDiscountPercent in it and play the way reclaimd")
    try:
        arguments.opens = outcome_csv.instant(arguments.opens) if arguments.opens else None
    except ValueError:
        parser.error("--from takes a time like 2027-03-01, or '2027-03-01 09:30'")
    return arguments


def traces_of(arguments: argparse.Namespace) -> list[Trace]:
    fleet = Fleet(arguments.days * DAY, node_gpus=arguments.node_gpus)
    loads = [Load(fleet, *LOADS[name]) for name in arguments.loads or LOADS if name != "none"]
    policy = outcome_traces.read_policy(arguments.policy) if arguments.policy else None
    if not (path := arguments.trace or arguments.philly):
        return [*loads]
    try:
        rows = outcome_csv.read(path.read_bytes(), arguments.time_format)
        if arguments.philly:
            return [*loads, outcome_traces.philly(rows, fleet)]
        quotas = dict(arguments.owner)
        return [outcome_traces.own(path.name, rows, fleet, quotas, policy, arguments.opens)]
    except (TraceError, OSError) as error:
        raise TraceError(f"{path}: {getattr(error, 'strerror', error)}") from None


def main() -> int:
    arguments, met = parse_arguments(), True
    if arguments.only != "lab":
        try:
            traces = traces_of(arguments)
        except TraceError as error:
            print(error, file=sys.stderr)
            return 2
        ways = [NAMED_WAYS[name] for name in arguments.ways or NAMED_WAYS]
        ways = [way for way in ways if not (way.discount and arguments.policy)]
        seeds = range(arguments.first_seed, arguments.first_seed + arguments.seeds)
        met &= outcome_whole.run(traces, seeds, ways, arguments.workers)
    if arguments.only != "simulation" and not arguments.trace:
        met &= outcome_slice.run()
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
