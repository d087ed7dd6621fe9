"""The real PyTorch, which is installed when a test first asks for it."""

import subprocess
from pathlib import Path

from lab import PROJECT, frameworks

GLUE = PROJECT / "deploy/glue"
JOBS = Path(__file__).parent / "torch_jobs"
ENVIRONMENT = frameworks.ENVIRONMENT | {"PYTHONPATH": str(GLUE)}


def python() -> str:
    return frameworks.installed("torch") + "/bin/python"


def run_python(*arguments: str | Path, **environment: str) -> None:
    subprocess.run([python(), *arguments], env=ENVIRONMENT | environment, check=True, timeout=600)
