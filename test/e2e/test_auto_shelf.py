"""Which saves the hook takes for a training's own, and which it deletes. It needs no framework."""

import os
import sys
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import mkdtemp

import pytest

from lab import PROJECT

sys.path.append(str(PROJECT / "lib/agent/hook"))
from reclaim_hook.shelf import Save, Shelf


@dataclass
class Job:
    folder: Path
    journal: Path = field(init=False)
    newest: str | None = None

    def start(self) -> None:
        self.journal = Path(mkdtemp(dir=self.folder.parent))

    def train(self, label: str, kind: str = "kind") -> Shelf:
        shelf = Shelf(self.folder, self.journal, kind, label)
        shelf.begin()
        return shelf

    def save(self, shelf: Shelf, step: int, is_final: bool = False) -> Save:
        shelf.latest(self.newest)
        save, draft = shelf.make_room(step, ".ckpt", is_final)
        (draft / "state").write_text("state")
        shelf.publish(save, draft / "state")
        self.newest = save.path
        return save

    def finish(self, label: str) -> Save:
        shelf = self.train(label)
        save = self.save(shelf, 100, is_final=True)
        shelf.end()
        return save

    def resumes(self, label: str, kind: str = "kind") -> Save | None:
        shelf = self.train(label, kind)
        save = shelf.latest(self.newest)
        shelf.end()
        return save


@pytest.fixture
def job(tmp_path: Path) -> Job:
    job = Job(tmp_path / "volume")
    job.start()
    return job


def test_trainings_that_are_alike_are_told_apart_by_their_order(job: Job) -> None:
    first, second = job.finish("fold"), job.save(job.train("fold"), 3)
    job.start()
    assert [job.resumes("fold") for _ in range(3)] == [first, second, None]


def test_a_script_that_skips_its_finished_folds_gets_none_of_their_saves(job: Job) -> None:
    job.finish("fold 1")
    second = job.save(job.train("fold 2"), 3)
    job.start()
    assert [job.resumes("fold 2"), job.resumes("fold 3")] == [second, None]
    job.start()
    assert job.resumes("fold 3") is None


def test_a_lone_training_resumes_although_its_folder_is_named_by_the_clock(job: Job) -> None:
    for hour in range(3):
        save = job.save(job.train(f"{hour} o'clock"), hour + 1)
        job.start()
    assert job.resumes("3 o'clock") == save
    job.start()
    assert job.resumes("4 o'clock") is None  # it has ended, so this may be the next fold


def test_a_training_beside_another_is_known_only_by_its_label(job: Job) -> None:
    first = job.train("gpu 0")
    job.train("gpu 1")
    save = job.save(first, 3)
    job.start()
    assert [job.resumes("gpu 1"), job.resumes("gpu 0")] == [None, save]


def test_another_model_or_recipe_begins_anew(job: Job) -> None:
    job.save(job.train("run"), 3)
    job.start()
    assert job.resumes("run", "another kind") is None


def test_a_training_that_was_abandoned_leaves_nothing_to_the_next(job: Job) -> None:
    pruned = job.save(job.train("trial"), 5)
    second = job.train("trial")
    assert second.latest(job.newest) is None
    save = job.save(second, 3)
    job.start()
    assert [job.train("trial").latest(job.newest) for _ in range(2)] == [pruned, save]


def test_a_call_that_failed_before_its_first_step_is_not_counted(job: Job) -> None:
    Shelf(job.folder, job.journal, "kind", "run")
    save = job.save(job.train("run"), 3)
    job.start()
    assert job.resumes("run") == save


def test_ranks_that_their_launcher_starts_again_resume(
    job: Job, monkeypatch: pytest.MonkeyPatch
) -> None:
    with monkeypatch.context() as earlier:
        earlier.setattr(os, "getpid", os.getppid)
        save = job.save(job.train("run"), 3)
    job.newest = None  # the agent has offered nothing since
    assert job.resumes("run") == save


def test_two_saves_are_kept_and_one_that_the_agent_refused_is_passed_over(job: Job) -> None:
    shelf = job.train("run")
    *_, sound, damaged = (job.save(shelf, step) for step in range(1, 5))
    assert sorted(map(str, job.folder.glob("auto-*"))) == [sound.path, damaged.path]
    os.utime(sound.path, (1, 1))
    job.newest = sound.path
    job.start()

    shelf = job.train("run")
    assert shelf.latest(job.newest) == sound
    later = job.save(shelf, 5)
    assert sorted(map(str, job.folder.glob("auto-*"))) == [sound.path, later.path]


def test_the_scripts_own_later_save_counts_until_something_replaces_it(job: Job) -> None:
    shelf, own = job.train("run"), job.folder / "last.ckpt"
    save = job.save(shelf, 3)
    own.write_text("step 5")
    shelf.note_scripts_save(str(own), 5)
    job.start()
    assert (job.train("run").latest(job.newest) or save).path == str(own)

    own.write_text("another training's")
    job.start()
    assert job.resumes("run") == save
    assert own.exists()


def test_finished_trainings_do_not_fill_the_volume(
    job: Job, monkeypatch: pytest.MonkeyPatch
) -> None:
    monkeypatch.setattr("reclaim_hook.shelf.SPARE_SAVES", 10**18)
    job.finish("trial 1")
    with pytest.raises(OSError, match="little room"):
        job.finish("trial 2")


@pytest.mark.parametrize("text", ["", "[]", '{"kind": 1}', "\xff"])
def test_a_damaged_note_is_nobodys(job: Job, text: str) -> None:
    job.save(job.train("run"), 3)
    next(job.folder.glob(".auto-*/note.json")).write_text(text)
    job.start()
    assert job.resumes("run") is None
