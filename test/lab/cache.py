"""What few tests need is made on first use, and kept beside the lab's tools."""

import fcntl
import shutil
from collections.abc import Callable
from pathlib import Path

from .layout import tools


def cached(name: str, fill: Callable[[Path], object]) -> Path:
    """`fill` gets an empty folder, which is kept only if it returns."""
    folder = tools().parent / name
    with folder.with_name(f"{name}.lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            draft = folder.with_name(f"{name}.draft")
            shutil.rmtree(draft, ignore_errors=True)
            draft.mkdir()
            fill(draft)
            draft.rename(folder)
    return folder
