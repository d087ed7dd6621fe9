"""However a snapshot fails, the job does what it would have done without one, the owner waits no
longer for it, and the receipt says why."""

import shutil
import subprocess
from collections.abc import Callable
from pathlib import Path

import pytest
from contract import assert_whole_notice, save, wait_for_outcome
from snapshot_rig import (
    Scene,
    assert_never_interrupted,
    counter,
    files,
    needs_root,
    wait_for_deletion,
    wait_for_snapshot,
    wait_for_steps,
)

from lab import Cohort, Job, Object, criu, dig, wait_for
from lab.layout import with_parent
from lab.witness import time_of

pytestmark = needs_root
long = pytest.mark.long


def main_of(job: Object) -> Object:
    return dict(dig(job, "spec.template.spec.containers.0"))


def without_a_capability(scene: Scene) -> Object:
    job = scene.manifest(counter())
    dig(main_of(job), "securityContext.capabilities.add").remove("CHECKPOINT_RESTORE")
    return job


def without_criu(scene: Scene) -> Object:
    job = scene.manifest(counter())
    dig(job, "spec.template.spec.initContainers.0.command").remove("--save=snapshot")
    main_of(job)["env"].append({"name": "RECLAIM_CRIU", "value": "/nowhere"})
    return job


def on_gpu(**gpu: object) -> Callable[[Scene], Object]:
    def make(scene: Scene) -> Object:
        scene.set_gpu(**gpu)  # type: ignore[arg-type]
        return scene.manifest(counter())

    return make


def doing(before: str) -> Callable[[Scene], Object]:
    def make(scene: Scene) -> Object:
        scene.set_gpu()
        return scene.manifest(counter(before))

    return make


IO_URING = "assert ctypes.CDLL(None).syscall(425, 1, ctypes.create_string_buffer(120)) > 0"
USERFAULTFD = (
    "assert ctypes.CDLL(None).syscall(323 if os.uname().machine == 'x86_64' else 282, 1) > 0"
)
CONNECTED = """import socket
server = socket.create_server(("127.0.0.1", 0))
ends = socket.create_connection(server.getsockname()), server.accept()"""


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        pytest.param(without_a_capability, "lacks a capability", id="capability"),
        pytest.param(without_criu, "/nowhere", id="criu", marks=long),
        pytest.param(on_gpu(used=2**46), "GB of memory", id="memory", marks=long),
        pytest.param(
            doing("open('/tmp/large', 'w').truncate(2**50)"), "on its volume", id="disk", marks=long
        ),
        pytest.param(on_gpu(fault="checkpoint"), "CUDA_ERROR_UNKNOWN", id="driver", marks=long),
        pytest.param(doing(IO_URING), "io_uring", id="io_uring", marks=long),
        pytest.param(doing(USERFAULTFD), "userfaultfd", id="criu-refuses", marks=long),
        pytest.param(doing(CONNECTED), "talk over TCP", id="connection", marks=long),
    ],
)
def test_a_job_that_cannot_be_snapshotted_runs_on_is_told_and_saves_by_itself(
    cohort: Cohort, make: Callable[[Scene], Object], cause: str
) -> None:
    scene = Scene.lend(cohort)
    loan = scene.start(make(scene))

    claim = scene.claim()
    assert cause in dig(wait_for_snapshot(loan, "NotTaken"), "snapshot.reason")
    wait_for_steps(loan)
    wait_for_deletion(loan)
    save(loan, 7)
    claim.wait_running()
    assert dig(loan.recalls()[0], "status.checkpoint.step") == 7
    assert_never_interrupted(loan)

    claim.delete()
    loan.wait_for_output("began from /checkpoints/step-7\n")
    assert dig(loan.recalls()[0], "status.snapshot.outcome") == "NotTaken"


@long
def test_a_job_of_several_pods_gets_no_key(cohort: Cohort) -> None:
    scene = Scene.lend(cohort)
    loan = scene.start(scene.manifest(counter(), pods=2))

    scene.claim()
    assert "several pods" in dig(wait_for_snapshot(loan, "NotTaken"), "snapshot.reason")
    assert not any(dig(agent, "spec.snapshot.key") for agent in loan.agents())


@long
@pytest.mark.parametrize(
    ("notice", "fault", "cause"),
    [(2, "none", "class with more notice"), (16, "hang-checkpoint", "was not whole in the time")],
)
def test_a_notice_that_is_too_short_is_neither_cut_nor_stretched(
    cohort: Cohort, notice: int, fault: str, cause: str
) -> None:
    scene = Scene.lend(cohort, f"{notice}s")
    loan = scene.start(on_gpu(fault=fault)(scene))

    claim = scene.claim()
    assert cause in dig(wait_for_snapshot(loan, "NotTaken"), "snapshot.reason")
    scene.set_gpu()
    loan.wait_for_output("heard\n")
    assert_whole_notice(loan, notice, claim.submitted_at)
    claim.wait_for_verdict("Kept")


@long
def test_a_job_goes_on_when_its_claim_goes_in_mid_snapshot(cohort: Cohort) -> None:
    scene = Scene.lend(cohort)
    loan = scene.start(on_gpu(fault="hang-checkpoint")(scene))

    claim = scene.claim()
    wait_for("a draft", lambda: files(loan), detail=loan.describe)
    claim.delete()
    loan.wait_for_phase("Withdrawn")
    loan.wait_for_output("the notice was withdrawn")
    scene.set_gpu()
    wait_for_steps(loan)
    wait_for_deletion(loan)
    assert_never_interrupted(loan)
    assert "heard" not in loan.output()

    scene.evict(loan).delete()
    wait_for_snapshot(loan, "Restored", 2)


# The real CRIU hangs in a dump as it passes on the first pages, with its code in the job.
HANGS = """#!/bin/sh
if [ -e /checkpoints/hang ]; then
    [ "$1" = restore ] && exec sleep infinity
    export LD_PRELOAD=/gpu/hang.so
fi
exec {0}/loader --library-path {0} {0}/criu "$@"
"""
SPLICE = """#include <stdio.h>
#include <unistd.h>
void splice(void) { for (rename("/checkpoints/hang", "/checkpoints/hung");;) pause(); }
"""


def give_criu_that_can_hang(scene: Scene, job: Object, resume_timeout: str) -> None:
    program = scene.gpu_folder / "criu"
    program.write_text(HANGS.format(criu.folder()))
    program.chmod(0o755)
    command = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", str(scene.gpu_folder / "hang.so")]
    subprocess.run(command, input=SPLICE, text=True, check=True)
    main_of(job)["env"].append({"name": "RECLAIM_CRIU", "value": "/gpu/criu"})
    main_of(job)["command"].insert(2, f"--resume-timeout={resume_timeout}")


def hang_criu(_: Scene, loan: Job) -> None:
    (loan.checkpoints / "hang").touch()


def hang_in_dump(scene: Scene, resume_timeout: str = "1h", after: str = "") -> tuple[Job, Job]:
    """The loan, frozen, and the claim."""
    scene.set_gpu()
    job = scene.manifest(counter(after=after))
    give_criu_that_can_hang(scene, job, resume_timeout)
    loan = scene.start(job)
    hang_criu(scene, loan)
    claim = scene.claim()
    wait_for("CRIU to hang", (loan.checkpoints / "hung").exists, detail=loan.describe)
    return loan, claim


def test_a_job_goes_on_when_its_claim_goes_though_criu_hangs(cohort: Cohort) -> None:
    scene = Scene.lend(cohort)
    loan, claim = hang_in_dump(scene)

    claim.delete()
    loan.wait_for_phase("Withdrawn")
    loan.wait_for_output("CRIU did not let the job go")
    wait_for_steps(loan)
    wait_for_deletion(loan)

    scene.evict(loan).delete()
    wait_for_snapshot(loan, "Restored", 2)
    wait_for_steps(loan)
    assert_never_interrupted(loan)


@long
@pytest.mark.parametrize(
    ("notice", "resume_timeout", "cause"),
    [("10m", "30s", "CRIU made no progress for 7"), ("40s", "1h", "s, and the time ran out")],
)
def test_a_job_that_criu_hangs_on_runs_on_is_told_and_saves_by_itself(
    cohort: Cohort, notice: str, resume_timeout: str, cause: str
) -> None:
    loan, claim = hang_in_dump(Scene.lend(cohort, notice), resume_timeout)

    assert cause in dig(wait_for_snapshot(loan, "NotTaken"), "snapshot.reason")
    wait_for_steps(loan)
    save(loan, 7)
    claim.wait_running()
    assert dig(loan.recalls()[0], "status.checkpoint.step") == 7
    assert_never_interrupted(loan)


@long
def test_a_job_that_fails_soon_after_criu_was_killed_starts_again_once(cohort: Cohort) -> None:
    fails = "os.unlink('/checkpoints/finish'); raise SystemExit(3)"
    loan, claim = hang_in_dump(Scene.lend(cohort), after=fails)

    (loan.checkpoints / "finish").touch()
    claim.delete()
    wait_for("it to begin again", lambda: loan.output().count("began from None") == 2)
    assert len(loan.pods()) == 1

    (loan.checkpoints / "finish").touch()
    wait_for("it to fail", lambda: dig(loan.pods(), "0.status.phase") == "Failed")


def damage(_: Scene, loan: Job) -> None:
    (file,) = files(loan)
    content = bytearray(file.read_bytes())
    content[len(content) // 2] ^= 1
    file.write_bytes(content)


def move_tag(scene: Scene, _: Job) -> None:
    image = scene.cohort.run.image_id(f"image-of-{scene.borrower.namespace}")
    with_parent(image).write_text("example.com/job@sha256:2222")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        pytest.param(damage, "it is damaged", id="damaged"),
        pytest.param(lambda _, loan: files(loan)[0].unlink(), "not in", id="gone", marks=long),
        pytest.param(move_tag, "and this is sha256:2222", id="image", marks=long),
        pytest.param(lambda s, _: s.set_gpu(model="H200"), "x H200", id="model", marks=long),
        pytest.param(lambda s, _: s.set_gpu(driver="590.2"), "590.2", id="driver", marks=long),
        pytest.param(lambda _, loan: save(loan, 4, asked=False), "newer", id="newer", marks=long),
        pytest.param(hang_criu, "CRIU made no progress", id="criu-hangs", marks=long),
        pytest.param(
            lambda s, _: s.set_gpu(fault="hang-restore"), "did not answer", id="gpu", marks=long
        ),
    ],
)
def test_a_job_whose_snapshot_cannot_be_restored_starts_from_its_own_checkpoint(
    cohort: Cohort, change: Callable[[Scene, Job], None], cause: str
) -> None:
    scene = Scene.lend(cohort)
    scene.set_gpu()
    job = scene.manifest(counter("os.mkdir('/tmp/made-once'); os.mkdir('/scratch/made-once')"))
    if change is hang_criu or "answer" in cause:
        give_criu_that_can_hang(scene, job, "30s")
    loan = scene.start(job)
    save(loan, 3, asked=False)
    wait_for("its report", lambda: dig(loan.agents(), "0.status.checkpoint.step") == 3)

    claim = scene.evict(loan)
    change(scene, loan)
    claim.delete()
    assert cause in dig(wait_for_snapshot(loan, "NotRestored"), "snapshot.reason")
    loan.wait_for_output(f"began from /checkpoints/step-{4 if cause == 'newer' else 3}\n")
    wait_for_steps(loan)
    wait_for_deletion(loan)
    recall = loan.recalls()[0]
    assert dig(recall, "status.resume.evidence") != "Snapshot"
    unsaved = time_of(recall, "evictedAt") - time_of(recall, "snapshot.fallbackSavedAt")
    assert time_of(recall, "snapshot.fallbackSavedAt") < time_of(recall, "lastSavedAt")
    assert dig(recall, "status.lostSeconds") == pytest.approx(unsaved, abs=2)


@long
def test_a_snapshot_that_is_put_back_is_not_restored_again(cohort: Cohort, tmp_path: Path) -> None:
    scene = Scene.lend(cohort)
    loan = scene.start(scene.manifest(counter()))
    claim = scene.evict(loan)
    copy = shutil.copy(files(loan)[0], tmp_path)
    claim.delete()
    wait_for_snapshot(loan, "Restored")

    claim = scene.evict(loan)
    shutil.copy(copy, files(loan)[0])
    claim.delete()
    assert "latest recall" in dig(wait_for_snapshot(loan, "NotRestored", 2), "snapshot.reason")
    wait_for("it to begin again", lambda: loan.output().count("began from None") == 2)


@long
def test_a_job_that_fails_soon_after_its_restore_starts_again(cohort: Cohort) -> None:
    scene = Scene.lend(cohort)
    fails = "os.unlink('/checkpoints/finish'); raise SystemExit(3)"
    loan = scene.start(scene.manifest(counter(after=fails)))
    scene.evict(loan).delete()
    wait_for_outcome(loan, "Resumed")

    (loan.checkpoints / "finish").touch()
    assert "exited with 3" in dig(wait_for_outcome(loan, "Restarted"), "snapshot.reason")
    wait_for("it to begin again", lambda: loan.output().count("began from None") == 2)
    assert len(loan.pods()) == 1
