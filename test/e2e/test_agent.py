"""`reclaim-agent run` as a wrapper, on the real binary. No lab is needed."""

import base64
import json
import os
import shlex
import signal
import socket
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest
from agent_rig import FOREVER, TRAIN, Agent, agent, job

from lab import PROJECT, pki, wait_for

__all__ = ["agent"]  # a fixture


@pytest.mark.parametrize(
    ("command", "code"),
    [
        (["true"], 0),
        (["sh", "-c", "exit 42"], 42),
        (["sh", "-c", "kill -KILL $$"], 137),
        (["no-such-command"], 127),
        ([str(PROJECT / "Makefile")], 126),
    ],
)
def test_the_exit_code_is_the_jobs(agent: Agent, command: list[str], code: int) -> None:
    result = agent.run(command)
    assert (result.returncode, result.stdout) == (code, "")


def test_the_job_keeps_its_streams_and_gains_no_descriptor(agent: Agent) -> None:
    result = agent.run(["sh", "-c", "cat; ls /proc/$$/fd; echo trouble >&2"], input="text\n")
    assert result.stdout.split() == ["text", "0", "1", "2"]
    assert result.stderr.endswith("trouble\n")


def test_the_environment_gains_only_the_agents_two_files(agent: Agent) -> None:
    agent.env = {"PATH": os.environ["PATH"], "RECLAIM_CHECKPOINT_DIR": "", "RECLAIM_SIGNAL": ""}
    seen = dict(line.split("=", 1) for line in agent.run(["env"]).stdout.splitlines())
    assert os.access(Path(seen.pop("RECLAIM_NOTICE_FILE")).parent, os.W_OK)
    assert not Path(seen.pop("RECLAIM_WORD_FILE")).exists()
    assert seen == agent.env


@pytest.mark.parametrize("ignored", [[], [signal.SIGCHLD, signal.SIGPIPE, signal.SIGHUP]])
def test_the_job_inherits_the_signal_state(agent: Agent, ignored: list[signal.Signals]) -> None:
    def prepare() -> None:
        signal.pthread_sigmask(signal.SIG_SETMASK, [signal.SIGUSR2])
        for each in ignored:
            signal.signal(each, signal.SIG_IGN)

    command = ["grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status"]
    unwrapped = subprocess.check_output(command, preexec_fn=prepare, text=True)
    assert agent.run(command, preexec_fn=prepare).stdout == unwrapped


def test_signals_are_passed_on(agent: Agent) -> None:
    agent.start(job("pass", "signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))"))
    agent.wait_for_output("ready")
    agent.process.send_signal(signal.SIGUSR1)
    agent.wait_for_output("signalled False")
    assert agent.terminate() == 0


def test_the_example_job_saves_on_the_signal_alone(agent: Agent) -> None:
    agent.run([*TRAIN, "--steps=1", "--save-every=1"])
    agent.start([*TRAIN, *FOREVER])
    agent.wait_for_output("resumed from step 1")
    agent.process.send_signal(signal.SIGUSR1)
    agent.wait_for_output("saved step")


def test_orphans_are_adopted_and_reaped(agent: Agent) -> None:
    agent.start(["sh", "-c", "(sleep 600 & echo orphan $!); echo ready; exec sleep 600"])
    agent.wait_for_output("ready")
    orphan = int(agent.output().split("orphan ")[1].split()[0])
    status = Path(f"/proc/{orphan}/status")
    assert f"PPid:\t{agent.process.pid}\n" in status.read_text()
    os.kill(orphan, signal.SIGKILL)
    wait_for("the orphan to be reaped", lambda: not status.exists())
    assert agent.terminate() == 143


@pytest.mark.parametrize("listening", [False, True])
def test_the_job_runs_while_the_api_refuses_or_hangs(agent: Agent, listening: bool) -> None:
    claims = {"kubernetes.io": {"namespace": "team", "pod": {"name": "job", "uid": "u1"}}}
    token = f"h.{base64.urlsafe_b64encode(json.dumps(claims).encode()).decode().rstrip('=')}.s"
    pki.generate(agent.folder / "pki")
    ca = (agent.folder / "pki/ca.crt").read_bytes()
    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        server.settimeout(60)
        if listening:
            server.listen()
        agent.log_in(f"127.0.0.1:{server.getsockname()[1]}", token, ca, "team")
        agent.start(job("pass"))
        agent.wait_for_output("ready")
        if not listening:
            agent.wait_for_output(str(server.getsockname()[1]))
            server.listen()
        with server.accept()[0]:
            assert agent.terminate() == 143


def test_a_restart_passes_over_a_damaged_checkpoint_and_gets_the_same_result(agent: Agent) -> None:
    command = [*TRAIN, "--steps=6", "--save-every=2"]
    agent.env["RECLAIM_RESUME_FROM"] = "/left/over"
    first = agent.run(command).stdout.splitlines()
    os.truncate(agent.checkpoints / "step-6" / "model.safetensors", 20)
    second = agent.run(command)
    assert first[:3] == ["saved step 2", "saved step 4", "saved step 6"]
    assert second.stdout.splitlines() == ["resumed from step 4", "saved step 6", first[-1]]
    assert "step-6/model.safetensors: truncated" in second.stderr


def write_endless_checkpoint(folder: Path) -> None:
    """Its content takes many minutes to read, and no space."""
    entry = {"path": "data", "size": 1 << 40, "sha256": "0" * 64}
    (folder / "data").touch()
    os.truncate(folder / "data", 1 << 40)
    content = {"version": 1, "step": 1, "files": [entry]}
    (folder / "reclaim-manifest.json").write_text(json.dumps(content))


def busy_worker(agent: Agent) -> int:
    """The worker that is reading the endless checkpoint."""

    def find() -> int | None:
        for fd in Path("/proc").glob("[0-9]*/fd/[0-9]"):
            with suppress(OSError):
                if fd.readlink() == agent.checkpoints / "data":
                    return int(fd.parts[2])
        return None

    return wait_for("verification to begin", find)


def test_slow_content_does_not_cost_the_checkpoint(agent: Agent) -> None:
    write_endless_checkpoint(agent.checkpoints)
    result = agent.run(["printenv", "RECLAIM_RESUME_FROM"], "--resume-timeout=6s")
    assert result.stdout == f"{agent.checkpoints}\n"


def test_a_slow_volume_delays_the_start_and_does_not_cost_the_checkpoint(agent: Agent) -> None:
    write_endless_checkpoint(agent.checkpoints)
    agent.start(job("pass"), "--resume-timeout=6s")  # half of it goes on the content
    os.kill(worker := busy_worker(agent), signal.SIGSTOP)
    agent.wait_for_output("the job waits for its checkpoint")
    assert "ready" not in agent.output()
    os.kill(worker, signal.SIGCONT)
    agent.wait_for_output(f"ready {agent.checkpoints}")


def test_a_job_is_not_started_from_nothing_when_the_search_for_its_checkpoint_dies(
    agent: Agent,
) -> None:
    write_endless_checkpoint(agent.checkpoints)
    agent.start(job("pass"), "--resume-timeout=1h")
    os.kill(busy_worker(agent), signal.SIGKILL)
    assert agent.process.wait(60) == 126
    assert "ready" not in agent.output()


def test_a_slow_verify_command_does_not_cost_the_checkpoint(agent: Agent) -> None:
    flags = "--verify-command=sleep 0.5; echo 7 there", "--verify-timeout=200ms"
    assert agent.run(["printenv", "RECLAIM_RESUME_FROM"], *flags).stdout == "there\n"


@pytest.mark.parametrize(
    "script",
    ["true && {} && echo next", "trap : EXIT; {} | cat; echo next", "({}; true); echo next"],
)
def test_sigterm_reaches_past_a_shell_and_the_job_gets_to_save(agent: Agent, script: str) -> None:
    saves = "lambda *_: (say('saving'), wait_for('written'), say('saved'), sys.exit(0))"
    trainer = shlex.join(job("pass", f"signal.signal(signal.SIGTERM, {saves})"))
    agent.start(["bash", "-c", script.format(trainer)])
    agent.wait_for_output("ready")
    agent.process.terminate()
    agent.wait_for_output("saving")
    assert agent.process.poll() is None
    (agent.checkpoints / "written").touch()

    assert agent.process.wait(60) == 143
    agent.wait_for_output("saved")
    assert "next" not in agent.output()


def test_a_shell_that_traps_sigterm_gets_it_alone(agent: Agent) -> None:
    trainer = shlex.join(job("pass", "signal.signal(signal.SIGTERM, lambda *_: say('hit'))"))
    finish = f"touch {agent.checkpoints}/finish; wait; exit 7"
    agent.start(["bash", "-c", f"trap '{finish}' TERM; {trainer} & wait"])
    agent.wait_for_output("ready")
    assert agent.terminate() == 7
    assert "hit" not in agent.output()


def test_sigterm_is_obeyed_during_verification(agent: Agent) -> None:
    write_endless_checkpoint(agent.checkpoints)
    agent.start(job("pass"), "--resume-timeout=1h")
    busy_worker(agent)
    assert agent.terminate() == 143
    assert "ready" not in agent.output()


@pytest.mark.parametrize(
    ("flag", "message"),
    [
        ("--signal=SIGFOO", '"SIGFOO" is not a signal'),
        ("--signal-target=all", "use child or leaves"),
        ("--save=always", "use job, auto or snapshot"),
        ("--resume-timeout=0", "more than 0"),
        ("--verify-timeout=soon", "--verify-timeout"),
        ("--resume-file=/x", "is for a sidecar"),
        ("--checkpoint-pattern=/abs/*", "--checkpoint-pattern"),
        ("--verbose", "unknown flag --verbose"),
    ],
)
def test_a_bad_setting_is_refused(agent: Agent, flag: str, message: str) -> None:
    result = agent.run(["echo", "ran"], flag)
    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr
