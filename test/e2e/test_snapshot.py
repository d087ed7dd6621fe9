"""A job with no code for it is frozen, written out, and goes on in its next pod."""

import json
import os
import re
import signal
import subprocess
import time
from pathlib import Path

import pytest
import pytorch
import yaml
from agent_rig import Channel
from contract import wait_for_mode
from injection import inject, pod
from snapshot_rig import (
    SHELL,
    Scene,
    assert_never_interrupted,
    counter,
    files,
    needs_root,
    wait_for_deletion,
    wait_for_snapshot,
    wait_for_steps,
)

from lab import Cohort, Job, Lab, Object, criu, dig, policy_of, promising, wait_for, yielding
from lab.layout import RunFolder, bin_dir
from lab.process import Mount, Process
from lab.terms import priced

pytestmark = needs_root


def finish(job: Job, timeout: float = 60) -> str:
    """Returns its result."""
    (job.checkpoints / "finish").touch()
    job.wait_complete(timeout)
    return "".join(re.findall(r"(?m)^result .*$", job.output()))


def resume(scene: Scene, loan: Job, claim: Job, timeout: float = 60) -> Object:
    claim.delete()
    status = wait_for_snapshot(loan, "Restored", scene.claims, timeout)
    wait_for_steps(loan)
    wait_for_deletion(loan)
    return status


def test_a_shell_script_ends_as_if_it_had_never_been_recalled(
    lab: Lab, cohort: Cohort, tmp_path: Path
) -> None:
    scene = Scene(cohort, cohort.tenant("owner", 8), cohort.tenant("borrower"))
    terms = priced(yielding("5m", saverDiscountPercent=25), "36")
    cohort.policy(policy_of({scene.owner: promising("20m"), scene.borrower: terms}, currency="USD"))
    wait_for_mode(cohort, "enforce")
    loan = scene.start(scene.manifest(["sh", "-c", SHELL], env={"LOGNAME": "tenant"}))

    claim = scene.evict(loan)
    saved = dig(loan.recalls()[0], "status.checkpoint")
    (file,) = files(loan)
    assert (saved["verdict"], saved["depth"], saved["format"]) == ("Valid", "Content", "snapshot")
    assert saved["bytes"] == file.stat().st_size
    assert b"the-tenant-password" not in file.read_bytes()
    resume(scene, loan, claim)
    discount = "status.runs.1.saverPeriods.0.from"
    wait_for("its discount", lambda: dig(loan.start_receipt(), discount), detail=loan.describe)
    assert dig(loan.recalls()[0], "status.resume.evidence") == "Snapshot"
    story = lab.kubectl("reclaim", "explain", "loan", "-n", loan.namespace)
    assert "resumed from its snapshot" in story, story

    resume(scene, loan, scene.evict(loan))
    result = finish(loan)
    assert_never_interrupted(loan)
    (tmp_path / "scratch").mkdir()
    places = {"OWN": str(tmp_path), "SHM": str(tmp_path), "SCRATCH": str(tmp_path / "scratch")}
    env = {"PATH": os.environ["PATH"], "LOGNAME": "", "PAUSE": "0", "LAST": result.split()[1]}
    plain = subprocess.check_output(["sh", "-c", SHELL], env=env | places, text=True)
    assert result == plain.splitlines()[-1]


def test_what_is_on_the_gpu_goes_on_on_another_and_forks_let_go_of_the_first(
    cohort: Cohort,
) -> None:
    scene = Scene.lend(cohort)
    scene.set_gpu(0)
    loan = scene.start(scene.manifest(counter()))

    claim = scene.evict(loan)
    # CRIU cannot save a real device. This one it could, and would now refuse to give back.
    (scene.gpu_folder / "nvidia0").write_bytes(b"")
    scene.set_gpu(1)
    resume(scene, loan, claim)
    finish(loan)
    assert_never_interrupted(loan)
    assert "heard" not in loan.output()


@pytest.mark.long
def test_a_plain_loop_with_loader_workers_ends_with_the_same_weights(cohort: Cohort) -> None:
    scene = Scene.lend(cohort)
    script = pytorch.JOBS / "unsaved_loop.py"
    job = scene.manifest([pytorch.python(), str(script)], env=pytorch.ENVIRONMENT)
    loan = scene.start(job, timeout=300)

    for _ in range(2):
        wait_for_steps(loan, 15)
        resume(scene, loan, scene.evict(loan, timeout=300), timeout=300)
    result = finish(loan, 300)
    assert_never_interrupted(loan)
    plain = subprocess.check_output(
        [pytorch.python(), script, result.split()[1]], env=pytorch.ENVIRONMENT, text=True
    )
    assert result == plain.splitlines()[-1]


@pytest.mark.long
def test_a_restored_job_is_told_in_the_files_of_its_first_pod(cohort: Cohort) -> None:
    scene = Scene.lend(cohort)
    spawned = "lock = multiprocessing.get_context('spawn').Lock()"  # a file with two names
    after = "say('result', *(os.path.exists(os.environ[f'RECLAIM_{f}_FILE']) for f in NAMES))"
    loan = scene.start(scene.manifest(counter(f"{spawned}; NAMES = 'NOTICE', 'WORD'", after)))

    for _ in range(2):
        resume(scene, loan, scene.evict(loan))
    assert finish(loan) == "result False True"


@pytest.mark.long
def test_a_sleep_ends_on_a_node_whose_clock_is_far_behind(cohort: Cohort) -> None:
    scene = Scene.lend(cohort)
    job = scene.manifest(counter("sleep = time.sleep; time.sleep = lambda _: sleep(1)"))
    main = dig(job, "spec.template.spec.containers.0")
    main["securityContext"]["capabilities"]["add"] += ["SYS_ADMIN", "SYS_TIME"]
    ahead = "[ -e /checkpoints/ran ] && by=0 || by=86400; touch /checkpoints/ran"
    main["command"][:0] = ["sh", "-c", f'{ahead}; exec unshare -T --monotonic $by "$@"', "sh"]
    loan = scene.start(job)

    resume(scene, loan, scene.evict(loan))
    assert_never_interrupted(loan)


@pytest.mark.long
def test_a_connection_that_its_server_has_closed_is_no_obstacle(cohort: Cohort) -> None:
    if not criu.can_save_sockets():
        pytest.skip("on this kernel it takes CRIU 4.2; name one with RECLAIM_CRIU")
    scene = Scene.lend(cohort)
    before = """import socket
with socket.create_server(("127.0.0.1", 0)) as server:
    kept = socket.create_connection(server.getsockname())
    server.accept()[0].close()"""
    loan = scene.start(scene.manifest(counter(before, "say('result', kept.recv(1))")))

    resume(scene, loan, scene.evict(loan))
    assert finish(loan) == "result b''"


@pytest.mark.long
@pytest.mark.exclusive
def test_a_job_goes_on_when_its_notice_is_withdrawn_at_any_point(lab: Lab, cohort: Cohort) -> None:
    """The test plays reclaimd, which would evict a job as soon as it had a snapshot."""
    scene = Scene.lend(cohort)
    scene.set_gpu()
    loan = scene.start(scene.manifest(counter("ballast = b'x' * 2**28")))
    channel = Channel(lab.api, loan.pods()[0])
    lab.reclaimd.kill()

    channel.give_notice("frozen")
    channel.wait("status.snapshot", outcome="Taken", notice="frozen")
    channel.set_notice(None)
    wait_for_steps(loan)
    wait_for_deletion(loan)
    assert dig(channel.get(), "status.checkpoint") is None

    # A volume that hangs, so that the notice ends while CRIU has the job in its hands.
    channel.give_notice("dumping")
    worker = stop_streamer(loan)
    channel.set_notice(None)
    channel.wait("status.snapshot", outcome="NotTaken", notice="dumping")
    os.kill(worker, signal.SIGCONT)
    wait_for_steps(loan)
    wait_for_deletion(loan)
    assert_never_interrupted(loan)


def stop_streamer(job: Job) -> int:
    """Once the job's draft is larger than a trial's, stops the process that writes it."""
    agent, deadline = job.history("start")[-1].pid, time.monotonic() + 60
    while not any(file.stat().st_size > 40 * 2**20 for file in files(job)):
        assert time.monotonic() < deadline
        time.sleep(0.001)
    worker = int(Path(f"/proc/{agent}/task/{agent}/children").read_text().split()[-1])
    os.kill(worker, signal.SIGSTOP)
    return worker


def test_try_rehearses_a_snapshot_with_no_cluster(tmp_path: Path) -> None:
    job = "echo began; until [ -e /checkpoints/finish ]; do sleep 0.1; done; echo ended"
    words = ["reclaim-agent", "try", "--save=snapshot", "--checkpoint-dir=/checkpoints"]
    (tmp_path / "shm").mkdir()
    (tmp_path / "saved").mkdir()
    process = Process(
        RunFolder(tmp_path),
        [*words, "--after=1s", "--", "sh", "-c", job],
        tmp_path / "output",
        env={"PATH": f"{bin_dir()}:/usr/bin:/bin", "RECLAIM_CRIU": criu.folder()},
        mounts=[
            Mount(str(tmp_path / "saved"), "/checkpoints"),
            Mount(f"{tmp_path}/shm", "/dev/shm"),
        ],
        added_capabilities=criu.CAPABILITIES,
    )
    read = (tmp_path / "output").read_text
    try:
        wait_for("a restore", lambda: "snapshot restored" in read(), detail=read)
    finally:
        (tmp_path / "saved/finish").touch()
    code, output = process.wait(), read()

    assert code == 0, output
    assert re.findall(r"(?m)^(began|ended)$", output) == ["began", "ended"]
    assert list((tmp_path / "shm").iterdir()) == []


def snapshotted(**container: object) -> Object:
    given = pod(**container)
    given["metadata"]["annotations"]["reclaimd.io/save"] = "snapshot"
    return given


def test_inject_adds_what_snapshots_need_and_says_what_the_namespace_must_allow() -> None:
    given = snapshotted(securityContext={"capabilities": {"add": ["IPC_LOCK", "SYS_PTRACE"]}})
    text, warnings = inject(yaml.safe_dump(given))
    spec = yaml.safe_load(text)["spec"]

    assert spec["containers"][0]["securityContext"] == {
        "capabilities": {"add": ["IPC_LOCK", "SYS_PTRACE", "CHECKPOINT_RESTORE"]},
        "seccompProfile": {"type": "Unconfined"},
        "appArmorProfile": {"type": "Unconfined"},
    }
    assert "pod-security.kubernetes.io/enforce=privileged" in warnings
    assert inject(text)[0] == text

    earlier = yaml.safe_load(inject(yaml.safe_dump(pod()))[0])
    assert "SYS_PTRACE" not in json.dumps(earlier)
    earlier["metadata"]["annotations"]["reclaimd.io/save"] = "snapshot"
    later, at_once = (inject(yaml.safe_dump(each))[0] for each in (earlier, snapshotted()))
    assert yaml.safe_load(later) == yaml.safe_load(at_once)


@pytest.mark.parametrize(
    ("context", "cause"),
    [
        ({"runAsUser": 1000}, "run as root; remove runAsUser"),
        ({"runAsNonRoot": True}, "run as root; remove runAsNonRoot"),
        ({"seccompProfile": {"type": "RuntimeDefault"}}, "under a seccompProfile"),
        ({"capabilities": {"add": "SYS_PTRACE"}}, "capabilities.add must be a list"),
    ],
)
def test_inject_refuses_a_container_that_rules_snapshots_out(context: Object, cause: str) -> None:
    assert cause in inject(yaml.safe_dump(snapshotted(securityContext=context)), status=1)[1]
