"""What the tests of installing and packaging share."""

import fcntl
import os
import re
import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path

import pytest
from contract import lend

from lab import PROJECT, Job, Lab, dig, training, wait_for
from lab.layout import bin_dir
from lab.scene import run

(VERSION,) = re.findall(r"(?m)^VERSION := (\S+)$", (PROJECT / "Makefile").read_text())
PROGRAMS = sorted(folder.name for folder in (PROJECT / "cmd").iterdir())

Result = subprocess.CompletedProcess[str]


def output(*command: str | Path, cwd: Path | None = None) -> str:
    result = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert result.returncode == 0, f"{command}\n{result.stdout}\n{result.stderr}"
    return result.stdout


def make(source: Path, *arguments: str, umask: int = 0o022, status: int = 0) -> Result:
    """As a user would run it, and not as a part of the make that runs these tests."""
    inherited = ("MAKE", "MFLAGS", "BUILD", "PREFIX", "DESTDIR", "DIST", "SOURCE_DATE_EPOCH")
    env = {name: value for name, value in os.environ.items() if not name.startswith(inherited)}
    result = subprocess.run(
        ["make", *arguments], cwd=source, env=env, umask=umask, capture_output=True, text=True
    )
    assert result.returncode == status, result.stdout + result.stderr
    return result


def make_from_built(
    *arguments: str, source: Path = PROJECT, umask: int = 0o022, status: int = 0
) -> Result:
    """Takes the programs under test as they are, and builds nothing."""
    built = ("--old-file=all", f"BUILD={bin_dir().parent}")
    return make(source, *built, *arguments, umask=umask, status=status)


def made_once(factory: pytest.TempPathFactory, name: str, fill: Callable[[Path], object]) -> Path:
    """A folder that the first worker to ask fills, for all of them."""
    base = factory.getbasetemp()
    folder = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / name
    with folder.with_suffix(".lock").open("a+") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not os.fstat(lock.fileno()).st_size:
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir()
            fill(folder)
            lock.write("filled")
    return folder


def only(folder: Path, pattern: str) -> Path:
    (found,) = folder.glob(pattern)
    return found


def carry_out_a_recall(lab: Lab) -> Job:
    """From notice, through a verified checkpoint and the owner's start, to resumption."""
    cohort = lab.cohort()
    owner, borrower = lend(cohort, checkpoint="optional")
    loan = run(cohort, borrower, "train", 8, command=training(), agent=True)
    wait_for("its agent to report", loan.agents)
    claim = cohort.submit(owner, "launch", 8)

    claim.wait_for_verdict("Kept")
    checkpoint = dig(loan.wait_for_phase("Evicted"), "status.checkpoint")
    assert checkpoint["verdict"] == "Valid"
    story = lab.kubectl("reclaim", "explain", "train", "-n", borrower.namespace)
    assert f"its checkpoint of step {checkpoint['step']} is valid" in story, story
    claim.delete()
    loan.wait_for_output(f"resumed from step {checkpoint['step']}\n")
    return loan
