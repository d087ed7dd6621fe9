"""Each framework saves in its own way, and loads what the agent names."""

import os
import subprocess
from pathlib import Path

import pytest
from agent_rig import Agent, Channel, agent, channel, tenant
from pytorch import ENVIRONMENT, JOBS, python
from verifier import verify

from lab import PROJECT

__all__ = ["agent", "channel", "tenant"]  # fixtures


def run_framework(home: Path, *arguments: str | Path) -> str:
    """With only a loopback, since some look for a cloud's metadata."""
    tools = subprocess.check_output([PROJECT / "test/lab/setup", "frameworks"], text=True).strip()
    scripts: list[str | Path] = [
        JOBS / "own_network.py",
        f"{tools}/bin/python",
        JOBS / "framework_samples.py",
    ]
    environment = ENVIRONMENT | {
        "PATH": f"{tools}/bin:{os.environ['PATH']}",
        "HOME": str(home),
        "KERAS_BACKEND": "jax",
        "JAX_PLATFORMS": "cpu",
        "DS_ACCELERATOR": "cpu",
        "LOCAL_RANK": "0",
    }
    command: list[str | Path] = [python(), *scripts, *arguments]
    return subprocess.check_output(command, env=environment, cwd=home, text=True, timeout=900)


@pytest.mark.long
@pytest.mark.parametrize(
    ("framework", "newest", "proof", "last_files"),
    [
        ("lightning", "lightning_logs/version_1/checkpoints/epoch=1-step=2.ckpt", "Shape", ""),
        ("deepspeed", "global_step2", "Marker", "zero_pp_rank_0_mp_rank_00_optim_states.pt"),
        ("deepspeed_for_lightning", "epoch=0-step=2.ckpt", "Marker", "latest"),
        ("orbax", "run/2", "Marker", "[_c]*"),
        ("keras", "model.02-*.keras", "Shape", ""),
        ("keras_weights", "cp-0002.weights.h5", None, ""),
    ],
)
def test_a_framework_loads_what_the_agent_names_and_a_cut_save_is_passed_over(
    tmp_path: Path, framework: str, newest: str, proof: str | None, last_files: str
) -> None:
    folder = tmp_path / "ckpt"
    run_framework(tmp_path, framework, "save", folder)
    (path,) = folder.glob(newest)

    found = verify(folder, 0)
    assert (found["path"], found["step"], found.get("proof")) == (str(path), 2, proof)
    assert "step 2\n" in run_framework(tmp_path, framework, "load", found["path"])

    if last_files:
        for file in path.glob(last_files):
            file.unlink()
    else:
        os.truncate(path, path.stat().st_size // 2)
    assert verify(folder, 0)["path"] != str(path)


def test_accelerate_answers_a_notice_only_once_its_optimizer_is_saved(
    agent: Agent, channel: Channel
) -> None:
    agent.env |= ENVIRONMENT | {"RECLAIM_SIGNAL": ""}
    command = [python(), str(JOBS / "accelerate_loop.py")]
    first, second = (agent.checkpoints / f"checkpoints/checkpoint_{n}" for n in (0, 1))
    agent.start(command)
    channel.wait("status.checkpoint", verdict="Valid", path=str(first))
    agent.wait_for_output("ready")
    channel.give_notice()

    halfway = channel.wait("status.checkpoint", notice="n1")
    assert (halfway["verdict"], halfway["path"]) == ("Invalid", str(second))
    assert [file.name for file in second.iterdir()] == ["model.safetensors"]
    assert verify(agent.checkpoints, 0)["path"] == str(first)

    (agent.folder / "go").touch()
    channel.wait("status.checkpoint", verdict="Valid", notice="n1", path=str(second))
    assert verify(agent.checkpoints, 0)["proof"] == "Marker"
    agent.kill()
    channel.set_notice(None)
    agent.start(command)
    agent.wait_for_output(f"loaded {second}")
