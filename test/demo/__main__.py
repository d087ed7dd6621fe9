"""python -m demo"""

import argparse
import sys
from pathlib import Path

from lab import PROJECT, Lab, up

from .story import install_images, play

parser = argparse.ArgumentParser(prog="python -m demo", description="plays the demo in a new lab")
parser.add_argument("--stay", action="store_true", help="then leave the lab up until Ctrl-C")
parser.add_argument(
    "--report", type=Path, default=PROJECT / "build/report.html", help="where to write the report"
)
arguments = parser.parse_args()


def play_and_stop(lab: Lab) -> None:
    play(lab, arguments.report)
    print("\n`make lab` plays this again, and leaves the cluster up.")
    sys.exit(0)


def play_and_stay(lab: Lab) -> None:
    play(lab, arguments.report)
    print("\nFor another recall: kubectl replace --force -f deploy/examples/job-urgent.yaml")


install_images()
sys.exit(up(play_and_stay if arguments.stay else play_and_stop))
