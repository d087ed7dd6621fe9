"""Sandboxed processes: the control plane's components and the pods' containers."""

import json
import os
import signal
import subprocess
import sys
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import ClassVar, NamedTuple

from .layout import PROJECT, RunFolder, bin_dir, tools, with_parent

SANDBOX = Path(__file__).with_name("sandbox.py")

# The numbers of those that containerd gives every container, and of those that a test may add.
USUAL_CAPABILITIES = (0, 1, 3, 4, 5, 6, 7, 8, 10, 13, 18, 27, 29, 31)
CAPABILITIES = {"SYS_PTRACE": 19, "SYS_ADMIN": 21, "SYS_TIME": 25, "CHECKPOINT_RESTORE": 40}


class Mount(NamedTuple):
    source: str
    target: str
    read_only: bool = False


class StartError(Exception):
    pass


class Process:
    """It dies with the thread that started it, so start it from one that will outlive it.

    With `added_capabilities` it has only those and a container's usual ones; otherwise the lab's.
    """

    _running: ClassVar[set["Process"]] = set()
    _lock = threading.Lock()

    def __init__(
        self,
        run: RunFolder,
        command: Sequence[str],
        log: Path,
        *,
        env: Mapping[str, str],
        mounts: Sequence[Mount],
        cwd: str = "/",
        read_only: bool = False,
        added_capabilities: Sequence[str] | None = None,
    ) -> None:
        root = run.path / "root"
        root.mkdir(exist_ok=True)
        reader, writer = os.pipe()
        request = {
            "command": list(command),
            "env": dict(env),
            "cwd": cwd,
            "root": str(root),
            "mounts": [*_programs_hidden_by_sandbox(), *mounts],
            "read_only": read_only,
            "capabilities": None
            if added_capabilities is None
            else [*USUAL_CAPABILITIES, *(CAPABILITIES[name] for name in added_capabilities)],
            "parent": os.getpid(),
            "report": writer,
        }
        with open(reader) as report:
            with with_parent(log).open("ab") as output, self._lock:
                self._sandbox = subprocess.Popen(
                    [sys.executable, "-I", "-S", SANDBOX],
                    stdin=subprocess.PIPE,
                    stdout=output,
                    stderr=output,
                    pass_fds=[writer],
                )
                self._running.add(self)
            os.close(writer)
            assert self._sandbox.stdin
            with self._sandbox.stdin as stdin:
                stdin.write(json.dumps(request).encode())
            pid, _, error = report.read().partition("\n")
        if error or not pid:
            self.wait()
            raise StartError(error or f"the sandbox failed; see {log}")
        self.pid = int(pid)

    def send(self, number: signal.Signals) -> None:
        if self._sandbox.poll() is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def poll(self) -> int | None:
        return self._sandbox.poll()

    def wait(self) -> int:
        """The exit code, or 128 plus the signal. By then all its descendants are gone too."""
        code = self._sandbox.wait()
        self._running.discard(self)
        return code

    @classmethod
    def kill_all(cls) -> None:
        """Ends every process, and blocks for good any thread that would start another."""
        cls._lock.acquire()
        processes = list(cls._running)
        for process in processes:
            if hasattr(process, "pid"):
                process.send(signal.SIGKILL)
            else:
                process._sandbox.kill()
        for process in processes:
            process.wait()


def _programs_hidden_by_sandbox() -> list[Mount]:
    """The sandbox has its own /tmp and /run, but the checkout or the tools may lie in those."""
    folders = (PROJECT, bin_dir(), tools().parent, Path(sys.base_prefix))
    return [
        Mount(str(folder), str(folder), read_only=True)
        for folder in folders
        if folder.parent.parts[1:2] in (("tmp",), ("run",)) and folder.exists()
    ]
