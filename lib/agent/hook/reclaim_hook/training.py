"""One call of `train` or `fit`, from its choice of a checkpoint to its end, in any framework."""

from __future__ import annotations

import atexit
import os
import pickle
import signal
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from . import agent
from .ranks import Failure, Ranks
from .shelf import Save, Shelf, digest, position_file, written

# Asking the other ranks costs a round trip, so quick steps ask only so often.
SECONDS_BETWEEN_VOTES = 2
MOST_STEPS_BETWEEN_VOTES = 64

Position = dict[str, Any]


def describe_model(model: Any) -> object:
    """Not its shapes, which sharding changes."""
    return type(model).__name__, digest([name for name, _ in model.named_parameters()])


def describe_data(dataset: Any) -> tuple[object, object]:
    """For a kind and for a label. No row is read, since that may open files or draw numbers."""
    size = None
    with suppress(Exception):
        size = len(dataset)
    indices = getattr(dataset, "indices", None)
    rows = digest([int(each) for each in indices]) if isinstance(indices, Iterable) else None
    return size, (getattr(dataset, "_fingerprint", None), rows)


def say_untold() -> None:
    """The hook never stops a job, so the job's exit is its end, under notice too."""
    agent.say("untold")


class Training:
    """Whatever goes wrong here is told to the agent, and the training goes on."""

    shelf: Shelf  # on the first rank alone

    def __init__(self, ranks: Ranks) -> None:
        self.ranks = ranks
        self.speaks = ranks.local == 0  # one rank does for each pod
        self.resumed: Save | None = None
        self.position: Position | None = None  # only with a save of the hook's
        self.was_stopped = False
        self.last_notice: str | None = None
        self.last_step = self.steps_to_vote = self.stride = 0
        self.voted_at = 0.0

    def open(
        self, describe: Callable[[], tuple[object, object]], own_step: Callable[[], int]
    ) -> bool:
        """Chooses what to resume from, unless the script's own choice, of `own_step`, is later.

        `describe` gives the kind and the label. False if this training cannot be saved.
        """
        atexit.unregister(say_untold)
        try:
            if not self.ranks.are_all_hooked():
                raise Failure("not every rank has the hook; give save: auto to all the job's pods")
            pods = sum(self.ranks.each(lambda: self.speaks))
            # Pods that train by themselves share their Job's folder.
            index = os.environ.get("JOB_COMPLETION_INDEX") if pods == 1 else None
            self.resumed = self.ranks.first(lambda: self.choose(describe(), index, own_step))
        except Failure as failure:
            self.excuse(f"cannot save this training: {failure}")
            return False
        if self.resumed and not self.resumed.stamp:
            self.load_position(self.resumed)
        if self.resumed and self.ranks.own == 0:
            agent.log(f"resuming from {self.resumed.path}")
        self.say("hooked")
        return True

    def choose(
        self, description: tuple[object, object], index: str | None, own_step: Callable[[], int]
    ) -> Save | None:
        kind, label = description
        self.shelf = Shelf(agent.FOLDER, agent.JOURNAL, (kind, index), (label, sys.argv))
        save = self.shelf.latest(agent.OFFERED)
        if not save:
            return None
        self.shelf.put_back()
        if save.is_final:
            return save
        return save if (save.step, not save.stamp) > (own_step(), False) else None

    def load_position(self, save: Save) -> None:
        """With another number of ranks there is none, and the framework resumes as best it can."""

        def load() -> None:
            count, self.position = pickle.loads(position_file(save, self.ranks.own).read_bytes())
            if count != self.ranks.count:
                raise ValueError(f"it was saved by {count} ranks")

        try:
            self.ranks.each(load)
        except Failure as failure:
            self.position = None
            if self.ranks.own == 0:
                agent.log(f"the order of the data will differ from an unbroken run's: {failure}")

    @property
    def is_over(self) -> bool:
        """An earlier start finished it."""
        return bool(self.resumed and self.resumed.is_final)

    def say(self, word: str) -> None:
        if self.speaks:
            agent.say(word)

    def excuse(self, reason: str) -> None:
        if self.speaks:
            agent.excuse(reason)

    def begin(self, step: int) -> None:
        """Call it once the checkpoint is loaded, with the step that the framework now has."""
        self.last_step = step
        if self.ranks.own == 0:
            with suppress(OSError):
                self.shelf.begin()
        # The agent takes one word for each start: that of the training which was recalled.
        if not (
            self.resumed and self.is_over and written(self.resumed.path) < written(agent.OFFERED)
        ):
            self.say(f"resumed {step}")

    def is_due(self, step: int) -> bool:
        """Call it between steps. True on all ranks at once, when any has heard a new notice."""
        if step == self.last_step:  # gradients are being accumulated
            return False
        self.last_step = step
        self.steps_to_vote -= 1
        if self.steps_to_vote > 0:
            return False
        notice = agent.notice() if self.speaks else None
        is_calm, self.last_notice = notice in (None, self.last_notice), notice
        elapsed = max(time.monotonic() - self.voted_at, 1e-6)
        stride = min(int(self.stride * SECONDS_BETWEEN_VOTES / elapsed), MOST_STEPS_BETWEEN_VOTES)
        all_are_calm, self.stride = self.ranks.least(
            int(is_calm), max(stride, 1) if self.ranks.count > 1 else 1
        )
        self.steps_to_vote, self.voted_at = self.stride, time.monotonic()
        return not all_are_calm

    def save(
        self,
        step: int,
        write: Callable[[Path], Path],
        position: Callable[[], Position],
        best: Iterable[str],
        suffix: str = "",
        is_final: bool = False,
    ) -> None:
        """`write` puts a checkpoint in a folder, and returns its path. `best` are the script's own
        checkpoints that it may load when it has trained."""

        def write_all() -> Path:
            held = pickle.dumps((self.ranks.count, position()))
            path = write(draft)
            position_file(save, self.ranks.own).write_bytes(held)
            return path

        def publish() -> None:
            self.shelf.keep(best)
            self.shelf.publish(save, paths[0])

        try:
            save, draft = self.ranks.first(lambda: self.shelf.make_room(step, suffix, is_final))
            paths = self.ranks.each(write_all)
            self.ranks.first(publish)
        except Failure as failure:
            self.excuse(f"cannot save step {step}: {failure}")
            with suppress(Failure):
                self.ranks.first(lambda: self.shelf.prune())
        else:
            self.say("hooked")  # which takes back any excuse
            self.say(f"saved {save.path}")

    def note_scripts_save(self, path: str, step: int) -> None:
        """It is resumed from if the job is lost without a later save."""
        if self.ranks.own == 0:
            with suppress(OSError):
                self.shelf.note_scripts_save(path, step)

    @contextmanager
    def watching_sigterm(self) -> Iterator[None]:
        """Only if the script handles it, since a training may then return with its work undone."""
        handler = signal.getsignal(signal.SIGTERM)
        if not callable(handler) or threading.current_thread() is not threading.main_thread():
            yield
            return

        def note(number: int, frame: Any) -> None:
            self.was_stopped = True
            handler(number, frame)

        signal.signal(signal.SIGTERM, note)
        try:
            yield
        finally:
            if signal.getsignal(signal.SIGTERM) is note:
                signal.signal(signal.SIGTERM, handler)

    def end(self, is_early: bool, save_final: Callable[[], None]) -> bool:
        """Call it if the training returned. False if it may have been cut short by its recall.

        `is_early` if it stopped short of its steps for no known cause. Otherwise its
        last state is saved, or a recall in what follows would have it all done again.
        """
        is_wanted = not self.was_stopped and not (self.speaks and agent.notice())
        if not self.is_over:
            if is_early and not self.ranks.least(int(is_wanted))[0]:
                return False
            save_final()
        if self.ranks.own == 0:
            with suppress(OSError):
                self.shelf.end()
        if self.speaks:
            say_untold()  # a process of `multiprocessing` runs nothing at its exit
            atexit.register(say_untold)
        return True
