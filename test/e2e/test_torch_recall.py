"""Real PyTorch on the CPU, with the glue in deploy/glue, is recalled in mid-run and resumes.

No job is sent a signal, and each has a shell for its parent. A job's first run has no end in sight,
so that it cannot finish before the recall; the test then sets the step at which the second ends.
"""

import json
import os
import re
import shlex
import subprocess
import time
import zipfile
from pathlib import Path
from typing import Any

import pytest
from agent_rig import Agent, Channel, agent, channel, tenant
from contract import lend, wait_for_outcome
from meter import closed_receipt
from pytorch import ENVIRONMENT, GLUE, JOBS, python, run_python

from lab import NAMESPACE, Cohort, Job, Object, Tenant, dig, is_true, kinds, seconds, wait_for
from lab.scene import run
from lab.witness import time_of

__all__ = ["agent", "channel", "tenant"]  # fixtures

MORE_STEPS = 5
PATIENCE = 240  # importing takes long on a loaded machine


@pytest.fixture(scope="module", autouse=True)
def installed() -> None:
    """Before a test takes its turn in the lab."""
    python()


def recall_and_resume(
    cohort: Cohort, ready: str, *arguments: str | Path, kind: str = "Job", pods: int = 1
) -> tuple[Job, Object]:
    """Runs Python with the last step as a last argument. Returns the job and what it saved."""
    owner, borrower = lend(cohort, checkpoint="required", untested="allow")
    last_step = "$(cat /checkpoints/.last || echo 1000000)"
    script = f"{shlex.join(map(str, [python(), *arguments]))} {last_step}; exit $?"
    env = ENVIRONMENT | {"WORLD_SIZE": str(pods)} if pods > 1 else ENVIRONMENT
    options: Object = {"command": ("sh", "-c", script), "agent": True, "env": env, "pods": pods}
    loan = kinds.submit(cohort, borrower, kind, "loan", 8 // pods, **options)
    loan.wait_for_output(ready, PATIENCE)

    claim = cohort.submit(owner, "claim", 8)
    recall = loan.wait_for_phase("Released", timeout=PATIENCE)
    checkpoint: Object = recall["status"]["checkpoint"]
    assert checkpoint["verdict"] == "Valid"
    assert checkpoint["step"] > 0
    assert time_of(recall, "evictedAt") < time_of(recall, "evictAt")
    claim.wait_for_verdict("Kept")
    assert not is_true(loan.workload(), "Finished")

    # Pods that hear their notice a step apart save twice, and the first save may answer it.
    later = (int(path.parent.name[5:]) for path in loan.checkpoints.glob("step-*/.metadata"))
    checkpoint["step"] = max(checkpoint["step"], *later) if pods > 1 else checkpoint["step"]
    (loan.checkpoints / ".last").write_text(str(checkpoint["step"] + MORE_STEPS))
    claim.delete()
    wait_for("its end", lambda: is_true(loan.workload(), "Finished"), PATIENCE, loan.describe)
    assert dig(closed_receipt(loan), "status.runs.1.end") == "Succeeded"
    assert len(loan.history("start")) == 2 * pods
    resume = wait_for_outcome(loan, "Resumed")["resume"]
    assert (resume["evidence"], resume["step"]) == ("Word", checkpoint["step"])
    return loan, checkpoint


def tensors_of(path: Path) -> list[bytes]:
    with zipfile.ZipFile(path) as archive:
        return [archive.read(name) for name in archive.namelist() if "/data/" in name]


def test_a_plain_loop_that_exits_on_notice_ends_with_the_weights_of_an_uninterrupted_run(
    cohort: Cohort, tmp_path: Path
) -> None:
    loop = GLUE / "plain_loop.py"
    loan, saved = recall_and_resume(cohort, "from step 0", loop, "--step-seconds=0.05", "--steps")
    step, last = saved["step"], saved["step"] + MORE_STEPS

    assert (saved["format"], saved["depth"]) == ("torch", "Content")
    assert re.findall(r"starting from step (\d+)", loan.output()) == ["0", str(step)]
    run_python(loop, f"--steps={last}", RECLAIM_CHECKPOINT_DIR=str(tmp_path))
    uninterrupted = tensors_of(tmp_path / f"step-{last}.pt")
    assert tensors_of(loan.checkpoints / f"step-{last}.pt") == uninterrupted
    assert tensors_of(loan.checkpoints / f"step-{step}.pt") != uninterrupted


def test_beside_a_sidecar_the_loop_resumes_and_never_exits_with_0_under_notice(
    agent: Agent, channel: Channel
) -> None:
    agent.env |= ENVIRONMENT | {"RECLAIM_RESUME_FILE": str(agent.folder / "resume-from")}
    loop = [python(), str(GLUE / "plain_loop.py"), "--step-seconds=0.05"]
    agent.start([])
    agent.wait_for_notice_file(channel.give_notice())
    with subprocess.Popen(loop, env=agent.env) as beside:
        try:
            wait_for("a save", lambda: any(agent.checkpoints.glob("*.pt")), PATIENCE)
            channel.wait("status.checkpoint", verdict="Valid", step=1, notice="n1")
            channel.set_notice(None)
            assert beside.wait(PATIENCE) == os.EX_TEMPFAIL
        finally:
            beside.kill()

    wait_for("the resume file to name it", (agent.folder / "resume-from").read_text)
    again = subprocess.check_output([*loop, "--steps=3"], env=agent.env, text=True)
    assert again == "starting from step 1\nsaved step 3\n"


def assert_two_ranks_saved_and_resumed(loan: Job, saved: Object, pods: int = 1) -> None:
    assert (saved["format"], saved["depth"]) == ("torch-distributed", "Content")
    shards = (loan.checkpoints / f"step-{saved['step']}").glob("*.distcp")
    assert sorted(shard.name for shard in shards) == ["__0_0.distcp", "__1_0.distcp"]
    for rank in (0, 1):
        saves = re.findall(rf"rank {rank} saved step (\d+)", loan.output())
        assert len(saves) <= pods + 1
        assert [str(saved["step"]), str(saved["step"] + MORE_STEPS)] == [
            step for step in saves if int(step) >= saved["step"]
        ]
        assert f"rank {rank} starting from step {saved['step']}" in loan.output()


def test_two_ranks_under_torchrun_save_the_same_step_and_resume_from_it(cohort: Cohort) -> None:
    torchrun = (JOBS / "own_network.py", python(), "-m", "torch.distributed.run")
    flags = ("--nproc-per-node=2", "--master-addr=127.0.0.1", "--master-port=29500")
    loop = (GLUE / "torchrun_loop.py", "--step-seconds=0.05", "--steps")
    loan, saved = recall_and_resume(cohort, "rank 1 starting", *torchrun, *flags, *loop)
    assert_two_ranks_saved_and_resumed(loan, saved)


def test_two_pods_of_a_job_set_save_the_same_step_and_resume_from_it(cohort: Cohort) -> None:
    rank = (JOBS / "one_rank.py", "/checkpoints/.ranks")
    loop = (GLUE / "torchrun_loop.py", "--step-seconds=0.05", "--steps")
    loan, saved = recall_and_resume(cohort, "rank 1 starting", *rank, *loop, kind="JobSet", pods=2)

    assert_two_ranks_saved_and_resumed(loan, saved, pods=2)
    assert is_true(loan.get(), "Completed")


def run_torch(cohort: Cohort, script: str, **terms: Any) -> tuple[Tenant, Job]:
    owner, borrower = lend(cohort, checkpoint="required", untested="allow", **terms)
    command = python(), str(JOBS / script)
    return owner, run(cohort, borrower, "loan", 8, command=command, agent=True, env=ENVIRONMENT)


def test_an_unmodified_trainer_that_writes_an_earlier_step_again_has_restarted(
    cohort: Cohort,
) -> None:
    owner, loan = run_torch(cohort, "plain_trainer.py")
    loan.wait_for_output("paused at step 100", PATIENCE)
    claim = cohort.submit(owner, "claim", 8)
    wait_for("its agent to hear", lambda: "notice given" in loan.output())
    (loan.checkpoints / ".past-100").touch()
    released = loan.wait_for_phase("Released", timeout=PATIENCE)["status"]
    assert dig(released, "checkpoint.step") == 200
    (loan.checkpoints / ".past-100").unlink()
    claim.delete()

    status = wait_for_outcome(loan, "Restarted", PATIENCE)
    assert status["resume"]["evidence"] == "EarlierStep"
    started = seconds(dig(loan.start_receipt(), "status.runs.0.startedAt"))
    assert abs(status["lostSeconds"] - (seconds(status["evictedAt"]) - started)) <= 1

    def failures() -> list[str]:
        states = cohort.api.list("ConfigMap", NAMESPACE)
        texts = (s["metadata"].get("annotations", {}).get("reclaimd.io/recipes") for s in states)
        recipes = (recipe for text in texts for recipe in json.loads(text or "[]"))
        return [recipe["failure"] for recipe in recipes if recipe["namespace"] == loan.namespace]

    assert "started again" in wait_for("its recipe to fail", failures)[0]


def test_last_pt_answers_and_is_resumed_from_and_a_best_pt_of_weights_is_not(
    cohort: Cohort,
) -> None:
    owner, loan = run_torch(cohort, "last_and_best.py")
    loan.wait_for_output("saved last.pt", PATIENCE)
    claim = cohort.submit(owner, "claim", 8)
    loan.wait_for_output("saved best.pt")
    settled = time.monotonic() + 3  # a lone file takes a second to be believed
    wait_for("best.pt to settle", lambda: time.monotonic() > settled)
    assert dig(loan.recalls()[0], "status.phase") == "Warned"
    (loan.checkpoints / ".last-is-due").touch()

    checkpoint = loan.wait_for_phase("Released")["status"]["checkpoint"]
    assert (checkpoint["verdict"], checkpoint["proof"], checkpoint["step"]) == (
        "Valid",
        "Shape",
        60,
    )
    claim.delete()
    loan.wait_complete(PATIENCE)
    assert "resumed /checkpoints/last.pt at step 60" in loan.output()
    assert wait_for_outcome(loan, "Resumed")["resume"]["step"] == 60


# What a script for the glue does, with none of its calls for the job's word.
GLUED = """
import os, pathlib, time, reclaim, safetensors.torch, torch
folder, notice = reclaim.checkpoint_dir(), reclaim.Notice()
def wait_until(path):
    while not os.path.exists(path): time.sleep(0.02)
assert not notice.is_new()
print("ready", flush=True)
wait_until(os.environ["RECLAIM_NOTICE_FILE"])
"""


def test_a_job_with_the_glue_that_finishes_under_notice_is_complete(cohort: Cohort) -> None:
    owner, borrower = lend(cohort)
    command = python(), "-c", GLUED
    loan = run(cohort, borrower, "loan", 8, command=command, agent=True, env=ENVIRONMENT)
    loan.wait_for_output("ready", PATIENCE)
    cohort.submit(owner, "claim", 8)

    loan.wait_complete(PATIENCE)
    assert len(loan.history("start")) == 1
    assert "evictedAt" not in loan.wait_for_phase("Withdrawn")["status"]


def test_the_glue_vouches_for_a_save_once_it_is_over_and_for_an_end_that_is_announced(
    agent: Agent, channel: Channel
) -> None:
    script = """
import threading
def save():
    safetensors.torch.save_model(torch.nn.Linear(1, 1), folder / "draft")
    (folder / "step-5.safetensors").write_bytes((folder / "draft").read_bytes())
    wait_until(folder / "saved")
while not (folder / "finish").exists():
    if notice.is_new(): threading.Thread(target=save).start()
    time.sleep(0.02)
reclaim.done()
"""
    agent.env |= ENVIRONMENT | {"RECLAIM_SIGNAL": ""}
    agent.start([python(), "-c", GLUED + script])
    wait_for("it to be ready", lambda: "ready" in agent.output(), PATIENCE)
    channel.give_notice()
    channel.wait("status.checkpoint", verdict="Valid", notice="n1", proof=None)
    (agent.checkpoints / "saved").touch()
    channel.wait("status.checkpoint", proof="Word")
    (agent.checkpoints / "finish").touch()
    assert agent.process.wait(PATIENCE) == 0
