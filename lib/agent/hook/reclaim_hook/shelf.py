"""One training's saves in the checkpoint folder. Only the first rank touches a shelf.

    auto-KEY-step-40     a save, where the agent finds and verifies it
    .auto-KEY/           the note that says whose saves those are, and whatever else they need

A training has a *kind*, which is its model and its recipe, and a *label*, which is all else that
might tell it from another: its command line, its folder, its data. It takes the shelf with its kind
and label. Trainings that are alike in both are counted. A label may hold the time of day, so the
first training of a start also takes a shelf of its kind whose training was the first and only one
of its own start, and did not end: nothing can have come before that one, or been skipped.
"""

from __future__ import annotations

import hashlib
import json
import os
import secrets
import shutil
import string
from collections.abc import Iterable
from contextlib import suppress
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

KEY_LETTERS = 12  # the agent knows this too; a digit would pass for a counter
NOTE = "note.json"
SCRIPTS_SAVES = 2  # that are remembered
SPARE_SAVES = 10  # for which the saves of finished trainings leave room


class Save(NamedTuple):
    path: str
    step: int
    is_final: bool = False
    stamp: str | None = None  # only of a save that the script made, and may since have replaced


def digest(*values: object) -> str:
    return hashlib.sha256(repr(values).encode()).hexdigest()[:32]


def stamp_of(path: str) -> str | None:
    """Changes when anything there is written. None if nothing is there."""
    try:
        files = sorted(Path(path).rglob("*")) if os.path.isdir(path) else [Path(path)]
        return digest([(each.name, each.stat().st_size, each.stat().st_mtime_ns) for each in files])
    except OSError:
        return None


def written(path: str | Path | None) -> float:
    try:
        return os.path.getmtime(path or "")
    except OSError:
        return 0


def remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path, ignore_errors=True)
    else:
        path.unlink(missing_ok=True)


def copy(source: Path, target: Path) -> None:
    """The target appears whole, or not at all."""
    draft = target.with_name(f".{target.name}.tmp")
    target.parent.mkdir(parents=True, exist_ok=True)
    remove(draft)
    try:
        (shutil.copytree if source.is_dir() else shutil.copyfile)(source, draft)
        draft.rename(target)
    finally:
        remove(draft)


def position_file(save: Save, rank: int) -> Path:
    """For what a rank needs beyond the framework's checkpoint."""
    path = Path(save.path)
    return path.with_name(f".auto-{path.name.split('-')[1]}") / f"{path.name}@{rank}"


def read_notes(folder: Path) -> dict[str, dict[str, Any]]:
    """By key, oldest first. One that is damaged is nobody's."""
    notes = {}
    for file in sorted(folder.glob(f".auto-{'[a-z]' * KEY_LETTERS}/{NOTE}"), key=written):
        with suppress(ValueError, KeyError, TypeError):
            note = json.loads(file.read_bytes())
            notes[file.parent.name[-KEY_LETTERS:]] = {
                **{name: note[name] for name in ("kind", "label", "is_only")},
                "kept": dict(note["kept"]),
                "saves": [Save(*each) for each in note["saves"]],
            }
    return notes


class Shelf:
    def __init__(self, folder: Path, journal: Path, kind: object, label: object) -> None:
        self.folder, self.journal, self.kind = folder, journal, digest(kind)
        labels = (digest(kind, label, number) for number in count())
        self.label = next(each for each in labels if not self.is_past(each))
        self.is_retry = (journal / f"begun-{self.label}").exists()
        (journal / f"begun-{self.label}").touch()

        notes = {key: note for key, note in read_notes(folder).items() if note["kind"] == self.kind}
        keys = [key for key, note in notes.items() if note["label"] == self.label]
        if not keys and self.is_only():
            keys = [key for key, note in notes.items() if note["is_only"]]
        letters = (secrets.choice(string.ascii_lowercase) for _ in range(KEY_LETTERS))
        self.key = keys[-1] if keys else "".join(letters)
        self.saves: list[Save] = notes[self.key]["saves"] if keys else []  # oldest first
        self.kept: dict[str, str] = notes[self.key]["kept"] if keys else {}
        self.home = folder / f".auto-{self.key}"
        self.draft = self.home / "draft"
        (journal / self.key).touch()

    def is_past(self, label: str) -> bool:
        """A process that has left a training, as by an exception, goes on to another. A new process
        with that label is its launcher's retry."""
        with suppress(OSError):
            if (self.journal / f"begun-{label}").read_text() == str(os.getpid()):
                return True
        return (self.journal / f"ended-{label}").exists()

    def begin(self) -> None:
        """Not before its first step is due: a script may call again if a checkpoint is missing."""
        (self.journal / f"begun-{self.label}").write_text(str(os.getpid()))

    def is_only(self) -> bool:
        marks = [each.name for each in self.journal.glob("*-*")]
        return marks == [f"begun-{self.label}"]

    def write_note(self) -> None:
        note = {"kind": self.kind, "label": self.label, "is_only": self.is_only()}
        self.home.mkdir(parents=True, exist_ok=True)
        with (self.home / f"{NOTE}.tmp").open("w") as file:
            json.dump({**note, "saves": self.saves, "kept": self.kept}, file)
            file.flush()
            os.fsync(file.fileno())
        os.replace(file.name, self.home / NOTE)

    def is_sound(self, save: Save, offered: str | None) -> bool:
        if save.stamp:
            return save.stamp == stamp_of(save.path)
        # The agent offers the newest that it could verify, so it has refused any that is newer.
        return os.path.exists(save.path) and (
            self.is_retry or written(save.path) <= written(offered)
        )

    def latest(self, offered: str | None) -> Save | None:
        """Forgets those that are gone or damaged. At one step, the hook's save is better."""
        self.saves = [each for each in self.saves if self.is_sound(each, offered)]
        return max(self.saves, key=lambda s: (s.is_final, s.step, not s.stamp), default=None)

    def prune(self) -> None:
        """Leaves the hook's latest save, so with the next there are two."""
        ours = [each for each in self.saves if not each.stamp and os.path.exists(each.path)][-1:]
        self.saves = [each for each in self.saves if each.stamp or each in ours]
        names = {Path(each.path).name for each in ours}
        for path in (*self.folder.glob(f"auto-{self.key}-*"), *self.home.glob("auto-*@*")):
            if path.name.partition("@")[0] not in names:
                remove(path)
        for path in self.home.glob("kept/*"):
            if path.name not in self.kept.values():
                remove(path)
        remove(self.draft)

    def make_room(self, step: int, suffix: str, is_final: bool) -> tuple[Save, Path]:
        """The save to come, and an empty folder in which to write it."""
        self.prune()
        self.draft.mkdir(parents=True)
        name = f"auto-{self.key}-{'end-' if is_final else ''}step-{step}{suffix}"
        return Save(str(self.folder / name), step, is_final), self.draft

    def keep(self, paths: Iterable[str]) -> None:
        """Copies those that may not outlive the pod. Without them the save is still of use."""
        self.kept = {}
        for path in map(os.path.abspath, paths):
            with suppress(OSError):
                if os.stat(path).st_dev != self.folder.stat().st_dev:
                    name = digest(path, stamp_of(path))
                    if not (self.home / "kept" / name).exists():
                        copy(Path(path), self.home / "kept" / name)
                    self.kept[path] = name

    def put_back(self) -> None:
        for path, name in self.kept.items():
            with suppress(OSError):
                if not os.path.exists(path):
                    copy(self.home / "kept" / name, Path(path))

    def publish(self, save: Save, draft: Path) -> None:
        """The note comes first, since the job may be evicted as soon as the save is seen."""
        if save.is_final and any(self.journal.glob("ended-*")) and not self.has_room_beside(draft):
            raise OSError("the volume has little room left for the saves of finished trainings")
        self.saves = [*(each for each in self.saves if each.path != save.path), save]
        self.write_note()
        remove(Path(save.path))
        draft.rename(save.path)

    def has_room_beside(self, draft: Path) -> bool:
        size = sum(each.stat().st_size for each in (draft, *draft.glob("**/*")))
        return shutil.disk_usage(self.folder).free >= SPARE_SAVES * size

    def note_scripts_save(self, path: str, step: int) -> None:
        path = os.path.abspath(path)
        if stamp := stamp_of(path):
            others = [each for each in self.saves if each.stamp and each.path != path]
            ours = [each for each in self.saves if not each.stamp]
            self.saves = [*ours, *others[1 - SCRIPTS_SAVES :], Save(path, step, stamp=stamp)]
            self.write_note()

    def end(self) -> None:
        (self.journal / f"ended-{self.label}").touch()
        if self.saves:
            self.write_note()
