"""`reclaim-agent verify` on what PyTorch and Transformers really write, whole and damaged."""

import os
import shutil
import struct
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import pytest
from pytorch import JOBS, run_python
from release import made_once
from verifier import verify


class Sample(NamedTuple):
    kind: str
    format: str
    depth: str
    older: str
    newer: str
    file: str  # a pattern for one of its files, unless it is a file

    def files(self, folder: Path) -> tuple[Path, Path]:
        older, newer = folder / self.older, folder / self.newer
        return (
            (min(older.glob(self.file)), min(newer.glob(self.file)))
            if self.file
            else (older, newer)
        )


TORCH = Sample("torch", "torch", "Content", "step-1.pt", "step-2.pt", "")
LIGHTNING = Sample("lightning", "torch", "Content", "b.ckpt", "a.ckpt", "")
DISTRIBUTED = Sample("distributed", "torch-distributed", "Content", "step-1", "step-2", "*1.distcp")
SHARDED = Sample("sharded", "safetensors", "Structure", "step-1", "step-2", "model-00002-*")
TRAINER = Sample("trainer", "huggingface", "Structure", "checkpoint-1", "checkpoint-2", "optim*")
WEIGHTS = TRAINER._replace(file="model.safetensors")
STATE = TRAINER._replace(file="trainer_state.json")
METADATA = DISTRIBUTED._replace(file=".metadata")
INDEX = SHARDED._replace(file="*.index.json")


@pytest.fixture(scope="module")
def samples(tmp_path_factory: pytest.TempPathFactory) -> Path:
    def fill(folder: Path) -> None:
        run_python(JOBS / "write_samples.py", folder)

    return made_once(tmp_path_factory, "torch-samples", fill)


@pytest.mark.parametrize(
    "sample", [TORCH, LIGHTNING, DISTRIBUTED, SHARDED, TRAINER], ids=lambda s: s.kind
)
def test_the_newest_is_valid(samples: Path, sample: Sample) -> None:
    newer = samples / sample.kind / sample.newer
    found = verify(newer.parent, 0)

    assert (found["format"], found["depth"], found["step"]) == (sample.format, sample.depth, 2)
    assert (found["path"], found.get("reason")) == (str(newer), None)
    assert verify(newer, 0) == found
    assert verify(newer.parent / sample.older, 0)["step"] == 1
    if sample is not SHARDED:  # whose config files are no part of it
        assert found["bytes"] == sum(f.stat().st_size for f in [*newer.glob("*")] or [newer])


def test_the_sample_of_a_trainers_state_holds_nan(samples: Path) -> None:
    assert ": NaN" in STATE.files(samples / STATE.kind)[1].read_text()


@pytest.mark.parametrize(
    ("kind", "depth"),
    [
        ("protocol-2", "Content"),
        ("protocol-4", "Content"),
        ("protocol-5", "Content"),
        ("iter-num", "Content"),
        ("dcp-parts", "Content"),
        ("no-crc", "Structure"),
        ("dcp-safetensors", "Structure"),
        ("dcp-uncoordinated", "Content"),
    ],
)
def test_other_ways_of_saving_are_valid(samples: Path, kind: str, depth: str) -> None:
    found = verify(samples / kind, 0)
    assert (found["step"], found["depth"]) == (2, depth)


def test_a_full_save_is_proven_and_outranks_later_weights(samples: Path) -> None:
    full, weights = verify(samples / "siblings", 0), verify(samples / "weights", 0)
    assert (Path(full["path"]).name, full["proof"]) == ("last.pt", "Shape")
    assert (Path(weights["path"]).name, weights.get("proof")) == ("epoch_2.pt", None)


def test_a_trainers_run_is_found_below_the_folder(samples: Path, tmp_path: Path) -> None:
    run = shutil.copytree(samples / TRAINER.kind, tmp_path / "output/run-name")
    found = verify(tmp_path, 0)
    assert (found["path"], found["proof"]) == (str(run / TRAINER.newer), "Marker")


def test_the_format_from_before_zip_is_refused_with_the_remedy(samples: Path) -> None:
    assert "state.pt: it is a bare pickle" in verify(samples / "legacy", 1)["reason"]


def truncate(file: Path, _: Path) -> None:
    os.truncate(file, file.stat().st_size // 2)


def cut_between_archives(file: Path, _: Path) -> None:
    os.truncate(file, file.read_bytes().index(b"PK\x05\x06") + 22)


def remove(file: Path, _: Path) -> None:
    file.unlink()


def half_overwrite(file: Path, older: Path) -> None:
    half = file.stat().st_size // 2
    file.write_bytes(older.read_bytes()[:half] + file.read_bytes()[half:])


def overwrite_later(file: Path, older: Path) -> None:
    """As when a rank has saved in place, and the others have not."""
    later = file.stat().st_mtime + 60
    file.write_bytes(older.read_bytes())
    os.utime(file, (later, later))


def flip_a_bit(file: Path, _: Path) -> None:
    """In the data of the last archive's first tensor."""
    content = bytearray(file.read_bytes())
    name_at = content.rindex(b"/data/0", 0, content.rindex(b"PK\x03\x04"))
    header = content.rindex(b"PK\x03\x04", 0, name_at)
    content[header + 30 + sum(struct.unpack_from("<HH", content, header + 26))] ^= 1
    file.write_bytes(content)


def make_fifo(file: Path, _: Path) -> None:
    file.unlink()
    os.mkfifo(file)


def link_outside(file: Path, _: Path) -> None:
    outside = next(folder for folder in file.parents if folder.name == "ckpt").parent / "outside"
    file.symlink_to(file.rename(outside))


def claim_a_huge_header(file: Path, _: Path) -> None:
    file.write_bytes(struct.pack("<Q", 1 << 60) + file.read_bytes()[8:])


def claim_a_huge_directory(file: Path, _: Path) -> None:
    content = bytearray(file.read_bytes())
    struct.pack_into("<Q", content, content.rindex(b"PK\x06\x06") + 40, 1 << 60)
    file.write_bytes(content)


def claim_a_huge_string(file: Path, _: Path) -> None:
    file.write_bytes(b"\x80\x04\x8d" + struct.pack("<Q", 1 << 60) + file.read_bytes())


Damage = Callable[[Path, Path], None]
EVERY = (TORCH, DISTRIBUTED, METADATA, SHARDED, INDEX, TRAINER, WEIGHTS, STATE)
SUMMED = (TORCH, DISTRIBUTED, TRAINER)
DAMAGES: list[tuple[Damage, tuple[Sample, ...], str]] = [
    (truncate, EVERY, "truncated"),
    (cut_between_archives, (DISTRIBUTED,), "truncated"),
    (remove, (DISTRIBUTED, METADATA, SHARDED, TRAINER, WEIGHTS, STATE), "it is missing"),
    (half_overwrite, (TORCH, DISTRIBUTED), "half overwritten"),
    (overwrite_later, (DISTRIBUTED,), "half overwritten"),
    (flip_a_bit, SUMMED, "the CRC-32 of record"),
    (make_fifo, EVERY, "it is not a regular file"),
    (link_outside, EVERY, "a link leaves the folder"),
    (claim_a_huge_header, (SHARDED, WEIGHTS), "claims a header of"),
    (claim_a_huge_directory, SUMMED, "does not fit the file"),
    (claim_a_huge_string, (METADATA,), "its pickle has no end"),
]


@pytest.mark.parametrize(
    ("damage", "sample", "cause"),
    [
        pytest.param(damage, sample, cause, id=f"{damage.__name__}-{sample.kind}-{sample.file}")
        for damage, chosen, cause in DAMAGES
        for sample in chosen
    ],
)
def test_a_damaged_one_is_passed_over_with_the_file_and_the_cause(
    samples: Path, tmp_path: Path, damage: Damage, sample: Sample, cause: str
) -> None:
    folder = tmp_path / "ckpt"
    shutil.copytree(samples / sample.kind, folder)
    older, file = sample.files(folder)
    times = file.stat()
    damage(file, older)
    if damage not in (remove, overwrite_later):
        os.utime(file, ns=(times.st_atime_ns, times.st_mtime_ns))

    found = verify(folder, 0)
    assert (found["step"], found["path"]) == (1, str(folder / sample.older))
    assert found["reason"].startswith(f"passed over 1 newer: {file}: ")
    assert cause in found["reason"].removeprefix(f"passed over 1 newer: {file}: ")
