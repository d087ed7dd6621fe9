"""The agent with a verify command, as a sidecar, and on a volume that hangs."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from agent_rig import FOREVER, TRAIN, Agent, Channel, agent, channel, job, tenant

from lab import dig, seconds, wait_for

__all__ = ["agent", "channel", "tenant"]  # fixtures

SHOW = ["sh", "-c", "echo ${RECLAIM_RESUME_FROM-unset}"]
READ_STEP = 'cat "$RECLAIM_CHECKPOINT_DIR/step"'


@pytest.mark.parametrize(
    ("command", "resumed"),
    [
        ("echo 12", "12"),
        (r"printf 'looking\n 12 s3://runs/step 12\r\n\n'", "s3://runs/step 12"),
        ('["echo", "12", "$HOME"]', "$HOME"),
        ("[ 1 ] && echo 12", "12"),
        ("head -c 1000000 /dev/zero >&2; echo 12", "12"),
        ("sleep 600 & echo 12", "12"),
    ],
)
def test_what_a_verify_command_prints_is_resumed_from(
    agent: Agent, command: str, resumed: str
) -> None:
    agent.env |= {"RECLAIM_VERIFY_COMMAND": command, "RECLAIM_CHECKPOINT_DIR": ""}
    assert agent.run(SHOW).stdout == f"{resumed}\n"


@pytest.mark.parametrize(
    ("command", "reason"),
    [
        (r"echo 12; printf 'x\nno \033bucket\n' >&2; exit 3", "exited with 3: no ?bucket"),
        ("echo 12; kill -KILL $$", "exited with 137"),
        ('["no-such-tool"]', "exited with 127: no-such-tool: No such file"),
        ("true", 'printed ""; its last line must be the step'),
        ("echo -1", 'printed "-1"'),
        ("echo 1.5", 'printed "1.5"'),
        ("echo 99999999999999999999", 'printed "9999'),
        ("yes 12", "printed more than 64 KiB"),
    ],
)
def test_a_verify_command_that_fails_says_why(agent: Agent, command: str, reason: str) -> None:
    result = agent.run(SHOW, f"--verify-command={command}")
    reasons = [json.loads(line).get("reason", "") for line in result.stderr.splitlines()]
    assert (result.returncode, result.stdout) == (0, "unset\n")
    assert any(each.startswith(f"verify command: {reason}") for each in reasons), reasons


def command_of(pid: str) -> str:
    """Empty once the process has died."""
    try:
        return Path("/proc", pid, "cmdline").read_text()
    except (FileNotFoundError, ProcessLookupError):
        return ""


@pytest.mark.parametrize("ended_by", ["its timeout", "the agent's exit"])
def test_a_verify_command_that_hangs_is_killed_with_its_children(
    agent: Agent, ended_by: str
) -> None:
    child = agent.folder / "child"
    agent.env["RECLAIM_VERIFY_COMMAND"] = f"sleep 600 & echo $! >> {child}; wait"
    timeout = "3s" if ended_by == "its timeout" else "1h"
    agent.start(job("pass"), f"--verify-timeout={timeout}", "--poll-interval=1h")
    pid = wait_for("its child", lambda: child.exists() and child.read_text().split()[0])
    assert isinstance(pid, str)
    if ended_by == "its timeout":
        agent.wait_for_output("did not finish within 3s")
        wait_for("it to die", lambda: not command_of(pid))
    assert agent.terminate() == 143
    wait_for("all to die", lambda: not any(map(command_of, child.read_text().split())))


def test_only_a_higher_step_answers_a_notice(agent: Agent, channel: Channel) -> None:
    step, runs = agent.checkpoints / "step", agent.checkpoints / "runs"
    step.write_text("5")
    agent.start(
        job("pass"), f"--verify-command={READ_STEP} && echo >> {runs}", "--poll-interval=1h"
    )
    channel.wait("status.resumedFrom", step=5, path=str(agent.checkpoints))
    channel.give_notice()
    wait_for("it to be asked under notice", lambda: len(runs.read_text()) >= 4)
    assert dig(channel.get(), "status.checkpoint.notice") is None

    step.unlink()
    answer = channel.wait("status.checkpoint", verdict="Invalid", notice="n1")
    assert "exited with 1: cat: " in answer["reason"]
    step.write_text("6")
    fields = {"step": 6, "format": "command", "depth": "Structure", "bytes": None, "reason": None}
    channel.wait("status.checkpoint", verdict="Valid", notice="n1", **fields)


def test_a_sidecar_uses_the_files_alone(agent: Agent, channel: Channel) -> None:
    resume_file = agent.folder / "resume-from"
    agent.start([], f"--resume-file={resume_file}")
    wait_for("the resume file", resume_file.exists)
    assert resume_file.read_text() == ""
    with subprocess.Popen([*TRAIN, *FOREVER], env=agent.env) as beside:
        try:
            channel.give_notice()
            answer = channel.wait("status.checkpoint", verdict="Valid", notice="n1")
        finally:
            beside.kill()
    wait_for("it to name the new one", lambda: resume_file.read_text() == answer["path"])
    channel.set_notice(None)
    wait_for("the notice file to go", lambda: not agent.notice_file.exists())
    assert channel.evict(agent) == 0


def test_a_sidecar_whose_job_exits_under_notice_stays_even_after_a_withdrawal(
    agent: Agent, channel: Channel
) -> None:
    """The kubelet stops it as soon as the job has exited."""
    agent.start([], f"--resume-file={agent.folder}/resume-from")
    agent.wait_for_notice_file(channel.give_notice())
    subprocess.run([*TRAIN, "--steps=3"], env=agent.env, check=True)
    agent.process.terminate()
    assert dig(channel.wait("status", exit="Unfinished"), "checkpoint.verdict") == "Valid"
    channel.set_notice(None)

    assert agent.process.poll() is None
    assert channel.dismiss(agent) == 0


def test_a_sidecar_claims_no_resumption_that_it_did_not_offer(
    agent: Agent, channel: Channel
) -> None:
    agent.start([], "--verify-command=echo 3")
    channel.wait("status.checkpoint", step=3)
    assert list(channel.get()["status"]) == ["checkpoint"]


@pytest.mark.parametrize(
    ("flag", "message"),
    [("--notice-file=", "needs --notice-file"), ("--signal=usr1", "cannot"), ("ls", "no command")],
)
def test_a_sidecar_refuses_what_it_cannot_do(agent: Agent, flag: str, message: str) -> None:
    result = agent.run([], flag)
    assert result.returncode == 2
    assert message in result.stderr


# In a mount namespace of its own, mounts a filesystem that never answers, and runs a command.
HANG = """
import ctypes, os, sys, time
fd = os.open("/dev/fuse", os.O_RDWR)
options = f"fd={fd},rootmode=40000,user_id=0,group_id=0".encode()
assert ctypes.CDLL(None).mount(b"hung", sys.argv[1].encode(), b"fuse", 0, options) == 0
if os.fork() == 0:
    time.sleep(600 * len(sys.argv[3:]))
    os._exit(0)
os.execvp(sys.argv[2], sys.argv[2:])
"""


def assert_notice_ends_in_a_verdict(agent: Agent, channel: Channel, notice: dict[str, str]) -> None:
    answer = channel.wait("status.checkpoint", verdict="Invalid", notice="n1")
    assert answer["reason"].startswith(f"{agent.checkpoints}: no answer for ")
    assert seconds(answer["verifiedAt"]) < seconds(notice["evictAt"])
    assert channel.evict(agent) == 143


def on_a_hung_volume(agent: Agent) -> list[str]:
    private = ["unshare", "--mount", *(["--map-root-user"] if os.geteuid() else [])]
    hang = [*private, sys.executable, "-c", HANG, str(agent.checkpoints)]
    if subprocess.run([*hang, "true"], stderr=subprocess.DEVNULL, check=False).returncode:
        pytest.skip("FUSE cannot be mounted here")
    return [*hang, *agent.program]


def test_verify_gives_a_verdict_on_a_hung_volume(agent: Agent) -> None:
    agent.launch([*on_a_hung_volume(agent), "verify", str(agent.checkpoints), "--stall-timeout=1s"])

    assert agent.process.wait(60) == 1
    assert f"reason   {agent.checkpoints}: no answer for 1s; its volume" in agent.output()


def test_a_hung_volume_is_reported_and_holds_up_the_start_but_not_the_exit(
    agent: Agent, channel: Channel
) -> None:
    agent.program = on_a_hung_volume(agent)
    agent.start(job("pass", "wait_for = lambda _: time.sleep(600)"), "--resume-timeout=1s")
    assert "may be hung" in channel.wait("status.checkpoint", verdict="Invalid")["reason"]
    assert_notice_ends_in_a_verdict(agent, channel, channel.give_notice(length=10))
    assert "ready" not in agent.output()


def test_a_look_that_hangs_during_notice_ends_in_a_verdict(agent: Agent, channel: Channel) -> None:
    agent.start(job("pass"))
    agent.wait_for_output("ready")
    children = Path(f"/proc/{agent.process.pid}/task/{agent.process.pid}/children")
    before = set(children.read_text().split())
    notice = channel.give_notice(length=12)
    agent.wait_for_output("signalled")
    (worker,) = wait_for(
        "only the notice's worker to be new",
        lambda: new if len(new := set(children.read_text().split()) - before) == 1 else None,
    )
    os.kill(int(worker), signal.SIGSTOP)
    assert_notice_ends_in_a_verdict(agent, channel, notice)
