"""Debian's packages, unpacked among the lab's tools. None is installed, so no service starts."""

import hashlib
import subprocess
from pathlib import Path

from .cache import cached
from .layout import PROJECT


def architecture() -> str:
    return subprocess.check_output(["dpkg", "--print-architecture"], text=True).strip()


def unpacked(suite: str, *packages: str) -> Path:
    """The root of a system that has them and what they need. They are fetched on first use."""

    def fill(root: Path) -> None:
        script = PROJECT / "deploy/package/debian"
        subprocess.run([script, root, suite, architecture(), *packages], check=True)

    digest = hashlib.sha256(" ".join(packages).encode()).hexdigest()[:12]
    return cached(f"debian-{suite}-{digest}", fill)
