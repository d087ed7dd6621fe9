"""The CPU time of a command, which other work on the machine hardly changes."""

import os
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path


def cpu_seconds(
    command: Sequence[str | Path], env: Mapping[str, str] | None = None, *, runs: int = 3
) -> float:
    """The least of several runs. It may exit with 1, as `doctor` does when it finds a problem."""
    spent = []
    for _ in range(runs):
        with subprocess.Popen(command, env=env, stdout=subprocess.DEVNULL) as process:
            _, status, usage = os.wait4(process.pid, 0)
            process.returncode = os.waitstatus_to_exitcode(status)
        assert process.returncode in ((0, 1) if "doctor" in command else (0,)), command
        spent.append(usage.ru_utime + usage.ru_stime)
    return min(spent)
