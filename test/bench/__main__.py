"""python -m bench"""

import argparse
import os
import statistics
import sys
from collections.abc import Sequence

from lab import Lab, up

from . import checkpoints, hook, memory, plugin, report, slurm, snapshots
from .handover import Handover, Scene

MOST_EXTRA_SECONDS = 2
MOST_AGENT_MB = 10


def judge(target: str, met: bool) -> bool:
    print(f"  {'MET' if met else 'NOT MET'}: {target}", flush=True)
    return met


def report_handovers(ours: Sequence[Handover], kueues: Sequence[Handover]) -> bool:
    print(f"\n{'Seconds to the start of the owner':<48}median   worst    best")
    totals = []
    for title, rounds in (
        ("reclaimd, from the last verified checkpoint", ours),
        ("Kueue alone, from the owner's submission", kueues),
    ):
        total = [each.last_start - each.may_evict for each in rounds]
        signalled = [each.last_sigterm - each.may_evict for each in rounds]
        for label, values in ((title, total), ("  of which until the last SIGTERM", signalled)):
            print(
                f"  {label:<44}{statistics.median(values):8.2f}{max(values):8.2f}{min(values):8.2f}"
            )
        totals.append(total)
    median, worst = (pick(totals[0]) - pick(totals[1]) for pick in (statistics.median, max))
    return judge(
        f"at most {MOST_EXTRA_SECONDS} s more than Kueue "
        f"({median:+.2f} s at the median, {worst:+.2f} s at the worst)",
        max(median, worst) <= MOST_EXTRA_SECONDS,
    )


def report_memory(title: str, programs: dict[str, memory.Memory]) -> bool:
    kueue = programs["Kueue"]
    print(f"\n{title}, in MiB and as a share of Kueue's")
    print(" " * 16 + "".join(f"{measure:>16}" for measure in kueue._fields))
    for name, used in programs.items():
        pairs = zip(used, kueue, strict=True)
        print(f"  {name:<14}" + "".join(f"{own:9.1f}{own / whole:7.1%}" for own, whole in pairs))
    agent = programs["reclaim-agent"].resident * 2**20 / 1e6
    target = f"an idle agent takes under {MOST_AGENT_MB} MB ({agent:.1f})"
    return judge(target, agent < MOST_AGENT_MB)


def run(lab: Lab, rounds: int, waiting: int) -> bool:
    governed, plain = Scene(lab.cohort(), governed=True), Scene(lab.cohort(), governed=False)
    ours, kueues = [], []
    for number in range(1, rounds + 1):
        print(f"round {number} of {rounds}", flush=True)
        ours.append(governed.play(f"round-{number}"))
        kueues.append(plain.play(f"round-{number}"))
    met = [report_handovers(ours, kueues)]

    loan = governed.lend("running")[0]
    met.append(report_memory("Memory with no job waiting", memory.measure(lab, loan)))
    memory.queue_up(lab, governed, waiting)
    met.append(report_memory(f"Memory with {waiting} jobs waiting", memory.measure(lab, loan)))
    return all(met)


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 1 up")
    return int(text)


parser = argparse.ArgumentParser(prog="python -m bench", description="exits 1 on a missed target")
parser.add_argument("--rounds", type=positive, default=9, help="handovers of each kind (9)")
parser.add_argument(
    "--waiting", type=positive, default=3000, help="jobs to queue at the end (3000)"
)
parser.add_argument(
    "--workloads", type=positive, default=3000, help="for the plugin to read (3000)"
)
parser.add_argument(
    "--mib", type=positive, default=1024, help="a checkpoint's size, from 80 (1024)"
)
parser.add_argument(
    "--gb", type=positive, nargs="+", default=[1, 10], help="snapshots' sizes (1 10)"
)
parser.add_argument(
    "--only",
    choices=["checkpoints", "hook", "snapshots", "report", "slurm", "plugin", "lab"],
    help="run one part",
)
arguments = parser.parse_args()
if arguments.mib < 80:
    parser.error("--mib must be 80 or more, or starting the agent is all that is measured")


def run_and_stop(lab: Lab) -> None:
    sys.exit(0 if run(lab, arguments.rounds, arguments.waiting) and all(verdicts) else 1)


print(f"{len(os.sched_getaffinity(0))} cores, load average {os.getloadavg()[0]:.1f} before the run")
verdicts: list[bool] = []
if arguments.only in (None, "checkpoints"):
    verdicts += [judge(target, met) for target, met in checkpoints.measure(arguments.mib)]
if arguments.only in (None, "hook"):
    verdicts += [judge(target, met) for target, met in hook.measure()]
if arguments.only in (None, "snapshots"):
    verdicts += [judge(target, met) for target, met in snapshots.measure(arguments.gb)]
if arguments.only in (None, "report"):
    verdicts += [judge(target, met) for target, met in report.measure()]
if arguments.only in (None, "slurm"):
    verdicts += [judge(target, met) for target, met in slurm.measure()]
if arguments.only in (None, "plugin"):
    with Lab.start() as own:
        verdicts += [judge(target, met) for target, met in plugin.measure(own, arguments.workloads)]
if arguments.only not in (None, "lab"):
    sys.exit(0 if all(verdicts) else 1)
up(run_and_stop)
sys.exit(1)  # it was interrupted, or the lab failed
