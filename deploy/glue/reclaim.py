"""What a PyTorch job needs under reclaim-agent. Copy this file next to the training script.

It reads the agent's notice file, so no signal has to get past a shell or torchrun, and gives the
agent the job's word. Without the agent there is never a notice. Once torch.distributed is
initialised, every rank must make the same calls at the same steps.
"""

import atexit
import json
import os
import signal
import sys
import threading
import time
from contextlib import suppress
from functools import cache
from pathlib import Path

import torch
import torch.distributed as dist


def is_distributed() -> bool:
    return bool(dist.is_available() and dist.is_initialized())


@cache
def cpu_group() -> dist.ProcessGroup | None:
    """On the CPU, so that asking neither waits for a GPU's queue nor needs a device to be set."""
    return dist.new_group(backend="gloo")


def checkpoint_dir() -> Path:
    return Path(os.environ.get("RECLAIM_CHECKPOINT_DIR") or "checkpoints")


def resume_from() -> str | None:
    """The newest valid checkpoint, if there is one. Each pod has an agent; rank 0's decides."""
    chosen = [os.environ.get("RECLAIM_RESUME_FROM") or None]
    if from_sidecar := os.environ.get("RECLAIM_RESUME_FILE"):
        while not os.path.exists(from_sidecar):
            time.sleep(0.1)
        chosen = [Path(from_sidecar).read_text() or None]
    if is_distributed():
        dist.broadcast_object_list(chosen, src=0, group=cpu_group())
    return chosen[0]


def speaks() -> bool:
    """One rank does for each pod. Two could hear a notice a step apart, and save twice."""
    return not is_distributed() or os.environ.get("LOCAL_RANK", "0") == "0"


def say(word: str) -> None:
    """It never waits, and with no agent to hear it does nothing."""
    with suppress(OSError):
        pipe = os.open(os.environ.get("RECLAIM_WORD_FILE", ""), os.O_WRONLY | os.O_NONBLOCK)
        with open(pipe, "wb", buffering=0) as file:
            file.write(os.fsencode(f"{word}\n"))


def resumed(step: int | None = None) -> None:
    """Call it once the checkpoint is loaded. Step 0 says that the job began again."""
    if speaks():
        say("resumed" if step is None else f"resumed {step}")


def saved() -> None:
    """Says that the newest checkpoint is whole, a step sooner than `Notice.is_new` would."""
    if is_distributed():
        dist.barrier(group=cpu_group())
    if speaks():
        say("saved")


def done() -> None:
    """Says that the work is finished, so that an exit with 0 completes the job under notice too."""
    if speaks():
        farewell().is_done = True


class Farewell:
    """What the pod's speaking rank tells the agent as it exits."""

    def __init__(self) -> None:
        self.is_done = False
        self.was_told = False
        self.notice: Notice | None = None
        atexit.register(self.bid)

    def bid(self) -> None:
        if hasattr(sys, "last_value"):  # it is dying of an exception
            return
        if self.is_done or not self.was_told:
            say("done" if self.is_done else "untold")
        elif self.notice:
            if self.notice.threads is not None:
                say("saved")
            self.notice.await_eviction()


farewell = cache(Farewell)


class Notice:
    """Make it after init_process_group."""

    def __init__(self) -> None:
        self.file = os.environ.get("RECLAIM_NOTICE_FILE", "") if speaks() else ""
        self.last_id: str | None = None
        self.threads: set[threading.Thread] | None = None  # that ran when a save fell due
        if self.file:
            farewell().notice = self

    def is_new(self) -> bool:
        """Call it after each step. It is true on all ranks at once, when any hears a new notice.

        The next call tells the agent that the save is over, once any thread of it has ended.
        """
        last_id, self.last_id = self.last_id, self.read_id()
        heard = self.last_id not in (None, last_id)
        saving = self.threads is not None and not self.threads.issuperset(threading.enumerate())
        if is_distributed():
            votes = torch.tensor([int(heard), int(saving)], device="cpu")
            dist.all_reduce(votes, group=cpu_group())
            heard, saving = map(bool, votes.tolist())
        if heard:
            self.threads = set(threading.enumerate())
        elif self.threads is not None and not saving:
            self.threads = None
            if self.file:
                say("saved")
        if heard and self.file:
            farewell().was_told, farewell().is_done = True, False
        return heard

    def await_eviction(self) -> None:
        """A sidecar cannot hide the exit code, and a RayJob would end on it."""
        if self.last_id is None or not os.environ.get("RECLAIM_RESUME_FILE"):
            return
        sys.stdout.flush()
        signal.signal(signal.SIGTERM, lambda *_: os._exit(128 + signal.SIGTERM))
        while self.read_id() is not None:
            time.sleep(0.1)
        os._exit(os.EX_TEMPFAIL)  # the notice was withdrawn, and the job must start again

    def read_id(self) -> str | None:
        try:
            return str(json.loads(Path(self.file).read_bytes())["id"])
        except OSError:
            return None
