"""A real Slurm with simulated GPUs, in namespaces of its own: docs/reference/lab.md.

Debian's packages are unpacked among the lab's tools, and are the daemons' /usr. The daemons have no
sight of the machine's cgroups. It needs root, to act as several users.
"""

from .cluster import OTHER_USER, USER, Slurm, unavailable
from .config import Partition
from .watcher import Watcher, reclaim_slurm

__all__ = ["OTHER_USER", "USER", "Partition", "Slurm", "Watcher", "reclaim_slurm", "unavailable"]
