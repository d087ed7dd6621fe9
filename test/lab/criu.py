"""The CRIU that reclaimd's image has, which is unpacked when it is first asked for."""

import os
import re
import subprocess
from functools import cache

from .layout import PROJECT

CAPABILITIES = ("CHECKPOINT_RESTORE", "SYS_PTRACE")


@cache
def folder() -> str:
    """For RECLAIM_CRIU, which may also name another such folder to the lab."""
    if given := os.environ.get("RECLAIM_CRIU"):
        return given
    return subprocess.check_output([PROJECT / "test/lab/setup", "criu"], text=True).strip()


def can_save_sockets() -> bool:
    """Before 4.2 it asks each for options that Linux 6.16 and later keep to Unix sockets."""
    command = [f"{folder()}/loader", "--library-path", folder(), f"{folder()}/criu", "--version"]
    own = _version(subprocess.check_output(command, text=True))
    return own >= [4, 2] or _version(os.uname().release) < [6, 16]


def _version(text: str) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", text)[:2]]
