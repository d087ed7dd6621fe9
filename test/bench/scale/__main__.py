"""python -m bench.scale"""

import argparse
import os
import sys
from itertools import pairwise

from lab import LabError, WaitTimeout

from . import churn, size
from .verdict import heading, judge

MOST_GROWTH = 1.2  # of cost, over that of the workloads
MOST_GATE_GROWTH = 3  # of reclaimd's share of an answer, from the smallest run to the largest


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="python -m bench.scale", description="exits 1 on a missed target"
    )
    add = parser.add_argument
    add("--only", choices=["busy", "mixed", "sizes", "churn"], help="run one part")
    add("--workloads", type=int, nargs="+", default=[1500, 15000], help="a run each (1500 15000)")
    add("--queues", type=int, nargs="+", default=[30], help="for all runs, or for each (30)")
    add("--running", type=int, help="in the parts busy and mixed (a third)")
    add("--nodes", type=int, default=1000, help="of 8 GPUs (1000)")
    add("--patience", type=float, default=30, help="minutes until a run is given up (30)")
    add("--churn", type=float, default=60, help="minutes of it (60)")
    arguments = parser.parse_args()
    least = 2 * size.CLAIMS
    if min(arguments.workloads) < least * size.RUNNING_SHARE or arguments.nodes < least:
        parser.error(f"the recalls need {least * size.RUNNING_SHARE} workloads and {least} nodes")
    if len(arguments.queues) == 1:
        arguments.queues *= len(arguments.workloads)
    if len(arguments.queues) != len(arguments.workloads):
        parser.error("give --queues one number, or one for each of --workloads")
    if min(arguments.queues) < 3 or not arguments.churn >= 3:
        parser.error("--queues and --churn must be 3 or more")
    return arguments


def compare_sizes(arguments: argparse.Namespace) -> bool:
    verdicts, costs = [], {}
    for workloads, queues in sorted(set(zip(arguments.workloads, arguments.queues, strict=True))):
        met, cost = size.measure(workloads, queues, arguments.nodes, arguments.patience)
        verdicts.append(met)
        if cost:
            costs[workloads] = cost
    for few, many in pairwise(costs):
        heading(f"== From {few:,} workloads to {many:,}")
        less, more = costs[few].usage, costs[many].usage
        cpu, memory = more.cpu / less.cpu, more.peak / less.peak
        most = MOST_GROWTH * many / few
        target = f"at most {most:g} times the CPU ({cpu:.1f}) and peak memory ({memory:.1f})"
        verdicts.append(judge(target, max(cpu, memory) <= most))
    if len(costs) > 1:
        gate = costs[max(costs)].gate_share / costs[min(costs)].gate_share
        target = f"its share of a gate answer grows at most {MOST_GATE_GROWTH} times ({gate:.1f})"
        verdicts.append(judge(target, gate <= MOST_GATE_GROWTH))
    return all(verdicts)


def main() -> int:
    arguments = parse()
    os.environ["RECLAIMD_LAB_THRIFTY"] = "1"
    print(f"{len(os.sched_getaffinity(0))} cores")
    met = True
    try:
        for part in ("busy", "mixed"):
            if arguments.only in (None, part):
                for workloads, queues in zip(arguments.workloads, arguments.queues, strict=True):
                    running, mixed = arguments.running or workloads // 3, part == "mixed"
                    met &= size.measure_busy(
                        workloads, running, queues, arguments.patience, mixed=mixed
                    )
        if arguments.only in (None, "sizes"):
            met &= compare_sizes(arguments)
        if arguments.only in (None, "churn"):
            met &= churn.measure(arguments.churn)
    except (LabError, WaitTimeout, RuntimeError) as error:
        print(f"bench-scale: {error}", file=sys.stderr)
        return 1
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
