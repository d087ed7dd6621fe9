"""`reclaim-agent verify`, on the real binary. The formats' own rules are unit tests."""

import hashlib
import json
import os
import struct
import subprocess
import sys
from pathlib import Path

import pytest
from verifier import MEMORY_LIMIT, agent, verify

from lab import PROJECT

MANIFEST = "reclaim-manifest.json"


@pytest.fixture
def saved(tmp_path: Path) -> Path:
    """What the example job leaves: steps 8, 9 and 10."""
    train = [sys.executable, str(PROJECT / "deploy/examples/train.py")]
    flags = ["--steps=10", "--step-seconds=0", "--save-every=1"]
    subprocess.run(train + flags, env={"RECLAIM_CHECKPOINT_DIR": str(tmp_path)}, check=True)
    return tmp_path


def test_the_newest_checkpoint_of_the_example_job_is_valid(saved: Path) -> None:
    newest = saved / "step-10"
    expected = {
        "verdict": "Valid",
        "depth": "Content",
        "proof": "Manifest",
        "step": 10,
        "format": "manifest",
        "bytes": (newest / "model.safetensors").stat().st_size,
        "digest": "sha256:" + hashlib.sha256((newest / MANIFEST).read_bytes()).hexdigest(),
        "path": str(newest),
    }
    assert verify(saved, 0) == verify(newest, 0) == verify(newest / MANIFEST, 0) == expected
    lines = agent("verify", saved).stdout.splitlines()
    assert [line.split() for line in lines] == [[k, str(v)] for k, v in expected.items()]


def test_a_flipped_bit_is_found_and_passed_over(saved: Path) -> None:
    weights = saved / "step-10" / "model.safetensors"
    content = bytearray(weights.read_bytes())
    content[-1] ^= 1
    weights.write_bytes(content)

    damaged, fallback = verify(weights.parent, 1), verify(saved, 0)
    assert (damaged["verdict"], damaged["depth"], damaged["step"]) == ("Invalid", "Content", 10)
    assert damaged["reason"].startswith(f"{weights}: its SHA-256 is")
    assert (fallback["step"], fallback["reason"]) == (
        9,
        f"passed over 1 newer: {damaged['reason']}",
    )


def test_a_pattern_picks_the_names_that_count(saved: Path) -> None:
    assert f"{saved}/step-8\n" in agent("verify", saved, "--checkpoint-pattern=**/*-8").stdout
    assert "that matches last" in agent("verify", saved, "--checkpoint-pattern=last").stdout


def test_without_its_manifest_only_the_structure_is_known(saved: Path) -> None:
    (saved / "step-10" / MANIFEST).unlink()
    found = verify(saved / "step-10", 0)
    assert (found["format"], found["depth"], found["step"]) == ("safetensors", "Structure", 10)


@pytest.mark.parametrize("name", [".", "absent"])
def test_no_checkpoint_is_missing(tmp_path: Path, name: str) -> None:
    found = verify(tmp_path / name, 1)
    assert found["verdict"] == "Missing"
    assert str(tmp_path) in found["reason"]


@pytest.mark.parametrize("name", ["model.safetensors", MANIFEST])
def test_a_fifo_is_not_waited_for(tmp_path: Path, name: str) -> None:
    os.mkfifo(tmp_path / name)
    assert verify(tmp_path, 1)["reason"] == f"{tmp_path / name}: it is not a regular file"


def test_a_hostile_name_spoils_neither_json_nor_the_terminal(tmp_path: Path) -> None:
    (tmp_path / os.fsdecode(b"\x1b[2J\xff.safetensors")).touch()
    assert verify(tmp_path, 1)["verdict"] == "Invalid"
    assert "?[2J?.safetensors" in agent("verify", tmp_path).stdout


def test_a_file_larger_than_the_memory_is_checked(tmp_path: Path) -> None:
    size = 4 * MEMORY_LIMIT
    with (tmp_path / "data").open("w+b") as file:
        file.truncate(size)
        entry = {"path": "data", "size": size}
        entry["sha256"] = hashlib.file_digest(file, "sha256").hexdigest()
    (tmp_path / MANIFEST).write_text(json.dumps({"version": 1, "step": 1, "files": [entry]}))
    assert verify(tmp_path, 0)["depth"] == "Content"


def test_a_header_whose_tree_would_not_fit_the_memory_is_checked(tmp_path: Path) -> None:
    count = 100_000
    tensors = {
        f"layer.{i}": {"dtype": "U8", "shape": [1], "data_offsets": [i, i + 1]}
        for i in range(count)
    }
    header = json.dumps(tensors).encode()
    content = struct.pack("<Q", len(header)) + header + bytes(count)
    (tmp_path / "model.safetensors").write_bytes(content)
    assert verify(tmp_path, 0)["bytes"] == len(content)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "name a subcommand"),
        (["check"], 'unknown subcommand "check"'),
        (["verify"], "takes one folder"),
        (["verify", "a", "b"], "takes one folder"),
        (["verify", "a", "-o"], "-o needs a value"),
        (["verify", "a", "-o", "yaml"], "use text or json"),
        (["verify", "a", "--checkpoint-pattern=/a/*"], "relative to the folder"),
        (["verify", "--deep", "a"], "unknown flag --deep"),
    ],
)
def test_misuse_exits_with_2(arguments: list[str], message: str) -> None:
    result = agent(*arguments)
    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr


@pytest.mark.parametrize(
    ("arguments", "text"),
    [(["--help"], "Examples:"), (["verify", "-h"], "Usage:"), (["--version"], "reclaim-agent ")],
)
def test_it_describes_itself(arguments: list[str], text: str) -> None:
    result = agent(*arguments)
    assert result.returncode == 0
    assert text in result.stdout
