"""`reclaim-agent try`, which needs no cluster."""

import os
import signal
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

import pytest
from agent_rig import PRELUDE

from lab import wait_for
from lab.layout import bin_dir

# The first start does what follows once it has notice, however soon that comes, and then waits.
JOB = f"""{PRELUDE}
def save():
    (folder / "draft").write_bytes(whole)
    (folder / "draft").rename(folder / "step-7.safetensors")
if "RECLAIM_RESUME_FROM" in os.environ:
    exec(sys.argv[2])
    sys.exit()
while not os.path.exists(os.environ["RECLAIM_NOTICE_FILE"]): time.sleep(0.02)
exec(sys.argv[1])
time.sleep(1000)
"""
SAVES = "save(); tell('saved')"
RESUMES = "tell('resumed 7')"


def words(command: Sequence[str], *flags: str) -> list[str]:
    return [str(bin_dir() / "reclaim-agent"), "try", "--after=1ms", *flags, "--", *command]


def rehearse(
    scratch: Path, command: Sequence[str], *flags: str
) -> subprocess.CompletedProcess[str]:
    env = {"PATH": os.environ["PATH"], "TMPDIR": str(scratch)}
    return subprocess.run(
        words(command, *flags), env=env, capture_output=True, text=True, timeout=120
    )


def job(first: str, second: str) -> list[str]:
    return [sys.executable, "-c", JOB, first, second]


def test_a_job_that_saves_and_resumes_passes_and_leaves_nothing(tmp_path: Path) -> None:
    lingers = "os.system('setsid sleep 1000 & echo lingers $!'); signal.signal(15, signal.SIG_IGN)"
    result = rehearse(tmp_path, job(f"{lingers}; {SAVES}", RESUMES), "--grace=100ms")

    assert result.returncode == 0, result.stdout + result.stderr
    assert "saved    step 7, of 0.0 MB, verified " in result.stdout
    assert "resumed  yes, from step 7 (evidence: Word)\nchange   nothing." in result.stdout
    assert not Path("/proc", result.stdout.split()[1]).exists()
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ("pass", "no: nothing shows that it loaded the checkpoint"),
        ("tell('resumed 0')", "no: it began again"),
        ("tell('resumed 3')", "no: it went back to step 3"),
        (f"{RESUMES}; sys.exit(3)", "the second run exited with 3"),
    ],
)
def test_a_job_that_does_not_go_on_from_its_save_fails(
    tmp_path: Path, second: str, message: str
) -> None:
    result = rehearse(tmp_path, job(SAVES, second))
    assert (result.returncode, message in result.stdout) == (1, True), result.stdout


def test_a_job_that_saves_nothing_is_told_what_would_save_it(tmp_path: Path) -> None:
    result = rehearse(tmp_path, ["sleep", "1000"], "--notice=1s")
    assert result.returncode == 1
    assert "nothing valid within 1s of notice" in result.stdout
    assert "give --save auto" in result.stdout


def test_a_job_that_ends_before_the_notice_shows_nothing(tmp_path: Path) -> None:
    result = rehearse(tmp_path, ["true"], "--after=1h")
    assert (result.returncode, "give a shorter --after" in result.stdout) == (1, True)


def test_an_interrupted_rehearsal_stops_the_job(tmp_path: Path) -> None:
    command = ["sh", "-c", f"echo $$ > {tmp_path}/pid; exec sleep 1000"]
    with subprocess.Popen(words(command, "--after=1h", f"--checkpoint-dir={tmp_path}")) as process:
        wait_for("the job", (tmp_path / "pid").exists)
        pid = wait_for("its pid", (tmp_path / "pid").read_text).strip()
        process.send_signal(signal.SIGTERM)
        assert process.wait(60) == 128 + signal.SIGTERM
    assert not Path("/proc", pid).exists()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--after="], "try needs a time and a command"),
        (["--notice=soon"], "--notice: "),
        (["--save=always"], "use job, auto or snapshot"),
        (["--save=auto", "--checkpoint-pattern=*.pt"], "would hide the saves"),
    ],
)
def test_a_misuse_runs_nothing(tmp_path: Path, flags: list[str], message: str) -> None:
    result = rehearse(tmp_path, ["echo", "ran"], *flags)
    assert (result.returncode, result.stdout, list(tmp_path.iterdir())) == (2, "", [])
    assert message in result.stderr
