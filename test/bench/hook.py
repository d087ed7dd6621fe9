"""What the hook of `save: auto` costs a training step. It needs no lab."""

import re
import subprocess
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from lab.frameworks import ENVIRONMENT, python_command
from lab.layout import bin_dir

MOST_SHARE = 0.01


def costs(framework: str, ranks: int) -> tuple[float, float]:
    """Seconds of a step, and of the hook within it, on the rank that pays most."""
    script = str(Path(__file__).with_name("hook_job.py"))
    job = python_command(script, framework, has_lightning=framework == "Lightning", ranks=ranks)
    # Unlike `run`, it looks for no cluster. The job ends long before the notice.
    command = [str(bin_dir() / "reclaim-agent"), "try", "--save=auto", "--after=1h", "--", *job]
    with TemporaryDirectory(prefix="reclaimd-bench-") as work:
        result = subprocess.run(command, env=ENVIRONMENT, cwd=work, capture_output=True, text=True)
    found = re.findall(r"a step takes (\S+), and the hook (\S+)", result.stdout)
    assert len(found) == ranks, result.stdout + result.stderr
    return max(((float(step), float(hook)) for step, hook in found), key=lambda pair: pair[1])


def measure() -> Iterator[tuple[str, bool]]:
    """Prints the figures, and yields the target with whether it is met."""
    print(f"\n{'The hook, in a step of a tiny GPT-2':<36}step, ms  hook, µs   share", flush=True)
    shares = []
    for framework in ("Transformers", "Lightning"):
        for ranks in (1, 2):
            step, hook = costs(framework, ranks)
            shares.append(hook / step)
            name = f"{framework}, {ranks} rank{'s' * (ranks > 1)}"
            print(f"  {name:<34}{step * 1e3:8.2f}{hook * 1e6:10.1f}{shares[-1]:8.2%}", flush=True)
    yield f"the hook costs a step under {MOST_SHARE:.0%}", max(shares) < MOST_SHARE
