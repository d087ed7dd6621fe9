"""What the job says and does, as the agent reports it: proof, resumption and completion.

The tests play reclaimd's part. test_guesses.py follows the same to the receipt.
"""

import shlex
import subprocess

import pytest
from agent_rig import Agent, Channel, agent, channel, job, tenant

from lab import dig, wait_for

__all__ = ["agent", "channel", "tenant"]  # fixtures

SAVE = "(folder / 'step-{}.safetensors').write_bytes(whole)"
RARELY = "--poll-interval=1h"


def withdraw(agent: Agent, channel: Channel) -> None:
    channel.set_notice(None)
    wait_for("the notice file to go", lambda: not agent.notice_file.exists())


@pytest.mark.parametrize("word", ["'saved'", "f'saved {folder}/step-5.safetensors'"])
def test_the_jobs_word_proves_a_save(agent: Agent, channel: Channel, word: str) -> None:
    agent.start(job(f"{SAVE.format(5)}; wait_for('speak'); tell({word})"))
    channel.give_notice()
    channel.wait("status.checkpoint", verdict="Valid", notice="n1", proof=None)
    (agent.checkpoints / "speak").touch()
    channel.wait("status.checkpoint", verdict="Valid", notice="n1", proof="Word")


def test_a_word_does_not_prove_what_is_saved_after_it(agent: Agent, channel: Channel) -> None:
    agent.start(job(f"{SAVE.format(5)}; tell('saved'); wait_for('more'); {SAVE.format(6)}"))
    channel.give_notice()
    channel.wait("status.checkpoint", step=5, proof="Word")
    (agent.checkpoints / "more").touch()
    channel.wait("status.checkpoint", verdict="Valid", step=6, proof=None)


def test_a_crash_after_a_save_proves_nothing(agent: Agent, channel: Channel) -> None:
    agent.start(job(f"{SAVE.format(5)}; os._exit(1)"))
    channel.give_notice()
    agent.wait_for_output("waiting for eviction")
    channel.wait("status.checkpoint", verdict="Valid", notice="n1", proof=None)


def test_only_names_that_fit_the_pattern_are_checkpoints(agent: Agent) -> None:
    agent.run(job("pass", f"{SAVE.format(5)}; {SAVE.format(60)}; sys.exit()"))
    agent.env["RECLAIM_CHECKPOINT_PATTERN"] = "step-5*"
    named = agent.run(["printenv", "RECLAIM_RESUME_FROM"]).stdout
    assert named == f"{agent.checkpoints}/step-5.safetensors\n"


def test_sigterm_as_the_notices_signal_reaches_past_a_shell(agent: Agent, channel: Channel) -> None:
    trainer = job("pass", f"signal.signal(signal.SIGTERM, lambda *_: {SAVE.format(5)})")
    agent.env["RECLAIM_SIGNAL"] = "SIGTERM"
    agent.start(["bash", "-c", f"cd / && {shlex.join(trainer)} && echo next"])
    channel.give_notice()
    channel.wait("status.checkpoint", verdict="Valid", step=5, notice="n1")
    (agent.checkpoints / "finish").touch()
    agent.wait_for_output("next")


def test_an_agent_that_has_a_save_from_the_grace_stays_until_it_is_dismissed(
    agent: Agent, channel: Channel
) -> None:
    saves = f"lambda *_: ({SAVE.format(5)}, sys.exit(0))"
    agent.start(job("pass", f"signal.signal(signal.SIGTERM, {saves})"))
    channel.give_notice()
    agent.wait_for_output("signalled")
    agent.process.terminate()

    assert dig(channel.wait("status", exit="Stopped"), "checkpoint.step") == 5
    assert agent.process.poll() is None
    assert channel.dismiss(agent) == 143


def test_a_job_that_says_it_is_done_completes_under_notice(agent: Agent, channel: Channel) -> None:
    agent.start(job("tell('done'); sys.exit(0)"))
    channel.give_notice()
    assert agent.process.wait(60) == 0


@pytest.mark.parametrize(
    ("signal", "at_the_end", "completes"),
    [("", "pass", True), ("", SAVE.format(5), False), ("SIGUSR1", "pass", False)],
)
def test_after_a_withdrawal_only_a_job_that_was_signalled_or_has_saved_runs_again(
    agent: Agent, channel: Channel, signal: str, at_the_end: str, completes: bool
) -> None:
    agent.env["RECLAIM_SIGNAL"] = signal
    *python, script = job("pass")
    agent.start([*python, f"{script}\n{at_the_end}"], RARELY)
    agent.wait_for_output("ready")
    agent.wait_for_notice_file(channel.give_notice())
    if signal:
        agent.wait_for_output("signalled")
    withdraw(agent, channel)
    (agent.checkpoints / "finish").touch()

    assert agent.process.wait(60) == 0
    assert agent.output().count("ready") == (1 if completes else 2)


READ = "pathlib.Path(os.environ['RECLAIM_RESUME_FROM']).read_bytes()"


@pytest.mark.parametrize(
    ("conduct", "expected"),
    [
        ("pass", None),
        (SAVE.format(9), None),
        (f"{SAVE.format(5)}; {READ}; {SAVE.format(9)}", None),
        (READ, {"outcome": "Resumed", "evidence": "Read", "step": 5}),
        ("tell('resumed 4')", {"outcome": "Resumed", "evidence": "Word", "step": 4}),
        (f"{READ}; {SAVE.format(9)}", {"outcome": "Resumed", "evidence": "LaterStep", "step": 5}),
        (f"{READ}; {SAVE.format(2)}", {"outcome": "Restarted", "evidence": "EarlierStep"}),
    ],
    ids=[
        "is-silent",
        "passes-it-unread",
        "overwrites-it",
        "reads",
        "says-so",
        "goes-on",
        "begins-again",
    ],
)
def test_a_resumption_is_reported_only_with_evidence(
    agent: Agent, channel: Channel, conduct: str, expected: object
) -> None:
    agent.run(job("pass", f"{SAVE.format(5)}; sys.exit()"))
    agent.start(job("pass", f"wait_for('go'); {conduct}; sys.exit()"), RARELY)
    channel.wait("status.resumedFrom", step=5)
    (agent.checkpoints / "go").touch()

    assert agent.process.wait(60) == 0
    if expected:
        channel.wait("status", resumption=expected)
    else:
        channel.wait("status.checkpoint", step=5 if conduct == "pass" else 9)
        assert "resumption" not in channel.get()["status"]


# It saves weights and then an optimizer, and loads both.
LOADS = """
import shutil
given = os.environ.get("RECLAIM_RESUME_FROM")
say("given", given and os.path.basename(given))
if given: pathlib.Path(given, "optimizer.safetensors").read_bytes()
"""


def save_parts(agent: Agent, step: int, *parts: str) -> None:
    writes = [f"(folder / 'step_{step}/{part}.safetensors').write_bytes(whole)" for part in parts]
    (agent.checkpoints / f"step_{step}").mkdir()
    subprocess.run(job("pass", "; ".join([*writes, "sys.exit()"])), env=agent.env, check=True)


def test_a_job_that_fails_on_half_of_its_first_save_starts_from_nothing(
    agent: Agent, channel: Channel
) -> None:
    save_parts(agent, 1, "model")
    agent.start(job("pass", LOADS))
    agent.wait_for_output("ready None")

    assert agent.output().count("given step_1") == 2
    status = channel.wait("status.checkpoint", verdict="Invalid")
    assert "step_1: the job fails on it" in status["reason"]
    channel.wait("status", resumedFrom=None, resumption=None)


def test_a_passing_fault_costs_no_checkpoint(agent: Agent) -> None:
    save_parts(agent, 1, "model", "optimizer")
    fails_once = "if not (folder / 'f').exists(): (folder / 'f').touch(); sys.exit(1)"
    result = agent.run(job("pass", f"{LOADS}{fails_once}\nsys.exit()"))
    assert (result.returncode, result.stdout) == (0, "given step_1\n" * 2)


@pytest.mark.parametrize(
    ("steps", "conduct", "given"),
    [
        (1, "pass", ["step_1", "step_1", "None"]),
        (2, "pass", ["step_2"]),
        (1, "tell('resumed')", ["step_1"]),
        (1, "shutil.copytree(given, folder / 'step_2', copy_function=shutil.copy)", ["step_1"]),
    ],
    ids=["whatever-it-is-given", "on-a-proven-one", "after-it-resumed", "after-it-saved"],
)
def test_a_job_that_fails_for_its_own_reasons_keeps_its_exit_code(
    agent: Agent, steps: int, conduct: str, given: list[str]
) -> None:
    for step in range(1, steps + 1):
        save_parts(agent, step, "model", "optimizer")
    result = agent.run(job("pass", f"{LOADS}{conduct}\nsys.exit(3)"))
    assert (result.returncode, result.stdout.split()[1::2]) == (3, given)


def test_a_sidecar_takes_no_exit_for_proof(agent: Agent, channel: Channel) -> None:
    agent.env["RECLAIM_RESUME_FILE"] = str(agent.folder / "resume")
    agent.start([])
    agent.wait_for_notice_file(channel.give_notice())
    save_parts(agent, 1, "model")
    agent.process.terminate()  # as the kubelet does when the job has exited, or crashed

    checkpoint = channel.wait("status", exit="Unfinished")["checkpoint"]
    assert (checkpoint["verdict"], checkpoint.get("proof")) == ("Valid", None)


@pytest.mark.parametrize("reads", [True, False])
def test_with_a_verify_command_a_later_step_alone_is_no_resumption(
    agent: Agent, channel: Channel, reads: bool
) -> None:
    state, latest = agent.checkpoints / "state.bin", agent.checkpoints / "latest.txt"
    state.write_text("weights")
    latest.write_text(f"5 {state}")
    goes_on = f"(folder / 'latest.txt').write_text('9 {state}'); sys.exit()"
    script = f"wait_for('go'); {READ if reads else 'pass'}; {goes_on}"
    agent.start(job("pass", script), RARELY, f"--verify-command=cat {latest}")
    channel.wait("status.resumedFrom", step=5)
    (agent.checkpoints / "go").touch()

    channel.wait("status.checkpoint", step=9)
    expected = {"outcome": "Resumed", "evidence": "LaterStep", "step": 5}
    assert dig(channel.get(), "status.resumption") == (expected if reads else None)
