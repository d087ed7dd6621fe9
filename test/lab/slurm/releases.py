"""The releases of Slurm that the lab can run, each from the Debian that has it."""

from pathlib import Path
from typing import NamedTuple

from ..debian import unpacked

PACKAGES = (
    "coreutils",
    "dash",
    "munge",
    "slurm-client",
    "slurm-wlm-basic-plugins",
    "slurm-wlm-jwt-plugin",
    "slurmctld",
    "slurmd",
    "slurmrestd",
    "util-linux",
)


class Release(NamedTuple):
    version: str
    suite: str
    rest_plugin: str
    apis: tuple[str, ...]  # those that the watcher reads, newest last
    cgroups: str  # the cgroup.conf that keeps slurmd away from them, and from systemd

    def usr(self) -> Path:
        """A whole /usr, since its C library need not be this machine's."""
        return unpacked(self.suite, *PACKAGES) / "usr"


RELEASES = (
    Release(
        "22.05",
        "bookworm",
        "openapi/v0.0.38",
        ("v0.0.38",),
        "CgroupPlugin=cgroup/v1\nCgroupAutomount=no\n",
    ),
    Release(
        "24.11",
        "trixie",
        "openapi/slurmctld",
        ("v0.0.40", "v0.0.41", "v0.0.42"),
        "CgroupPlugin=disabled\n",
    ),
)
