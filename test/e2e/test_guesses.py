"""A guess never costs a job its work: from the job, through its agent, to the receipt."""

import shlex
import subprocess
import sys
from typing import Any

import pytest
import yaml
from agent_rig import PRELUDE
from contract import assert_whole_notice, enforce, lend, reasons, wait_for_outcome

from lab import Cohort, Job, Tenant, dig, is_true, promising, wait_for, yielding
from lab.job import job_manifest
from lab.layout import bin_dir
from lab.scene import run
from lab.terms import priced

SAVES = """
def save(step): (folder / f"step-{step}.safetensors").write_bytes(whole)
def until_told():
    while not os.path.exists(os.environ["RECLAIM_NOTICE_FILE"]): time.sleep(0.02)
"""

# It knows nothing of reclaimd. Rank 0 saves for all, and takes a while over it.
SAVES_ON_SIGTERM = """
steps = sorted(int(path.stem[5:]) for path in folder.glob("step-*"))
if steps: (folder / f"step-{steps[-1]}.safetensors").read_bytes()
step = steps[-1] if steps else 0
def on_sigterm(*_):
    if os.environ.get("JOB_COMPLETION_INDEX", "0") == "0": time.sleep(0.5); save(step + 100)
    sys.exit(0)
signal.signal(signal.SIGTERM, on_sigterm)
say("running from", step)
wait_for(f"save-{step}"); save(step + 1); wait_for("finish")
"""


def python(script: str) -> tuple[str, ...]:
    return sys.executable, "-I", "-S", "-c", f"{PRELUDE}{SAVES}{script}"


def train(cohort: Cohort, tenant: Tenant, script: str, **options: Any) -> Job:
    return run(cohort, tenant, "loan", 8, command=python(script), agent=True, **options)


def test_a_save_with_no_proof_has_its_whole_notice_and_counts_then(cohort: Cohort) -> None:
    owner, borrower = lend(cohort, notice="5s", checkpoint="optional")
    loan = train(cohort, borrower, "say('ready'); until_told(); save(5); wait_for('finish')")
    loan.wait_for_output("ready")
    claim = cohort.submit(owner, "claim", 8)

    checkpoint = assert_whole_notice(loan, 5, claim.submitted_at)["status"]["checkpoint"]
    assert (checkpoint["verdict"], checkpoint["step"]) == ("Valid", 5)
    assert "proof" not in checkpoint
    assert "CheckpointVerified" not in reasons(loan.events())


def test_a_job_that_cannot_load_an_unproven_save_begins_again_and_its_receipt_says_so(
    cohort: Cohort,
) -> None:
    owner, borrower = lend(cohort, notice="3s", checkpoint="optional")
    script = """
if given := os.environ.get("RECLAIM_RESUME_FROM"):
    pathlib.Path(given).read_bytes(); wait_for("fail"); sys.exit(1)
say("from nothing"); until_told(); save(5); wait_for("finish")"""
    loan = train(cohort, borrower, script)
    loan.wait_for_output("from nothing")
    claim = cohort.submit(owner, "claim", 8)
    loan.wait_for_phase("Released")
    claim.delete()
    wait_for_outcome(loan, "Resumed")
    (loan.checkpoints / "fail").touch()

    assert "step" not in wait_for_outcome(loan, "Restarted")["resume"]
    wait_for("it to run on", lambda: loan.output().count("from nothing") == 2)


@pytest.mark.parametrize("how", ["alone", "under-a-shell", "as-rank-0-of-two"])
def test_a_loop_that_saves_on_sigterm_and_resumes_itself_loses_nothing(
    cohort: Cohort, how: str
) -> None:
    pods = 2 if how == "as-rank-0-of-two" else 1
    owner, borrower = cohort.tenant("owner", 8 * pods), cohort.tenant("borrower")
    terms = yielding("2s", checkpoint="optional", restartPaidBy="provider")
    enforce(cohort, {owner: promising("20m"), borrower: priced(terms, "3600")})
    command = python(SAVES_ON_SIGTERM)
    if how == "under-a-shell":
        command = ("bash", "-c", f"cd / && {shlex.join(command)} && echo published")
    loan = run(cohort, borrower, "loan", 8, pods=pods, command=command, agent=True, grace=30)
    wait_for("it to be ready", lambda: loan.output().count("running from 0") == pods)
    claim = cohort.submit(owner, "claim", 8, pods=pods)

    status = loan.wait_for_phase("Released")["status"]
    assert (status["checkpoint"]["verdict"], status["checkpoint"]["step"]) == ("Valid", 100)
    assert (status["lostSeconds"], status["billing"]["credit"]) == (0, "0.00")
    assert not loan.history("sigkill")
    assert "published" not in loan.output()
    claim.delete()
    loan.wait_for_output("running from 100")
    if pods == 1:  # the lab's nodes share a kernel, so each agent would see the other's reading
        assert wait_for_outcome(loan, "Resumed")["resume"]["step"] == 100


def test_a_loop_that_saves_on_sigterm_passes_its_drill(cohort: Cohort) -> None:
    _, borrower = lend(cohort, gpus=16, notice="2s", checkpoint="required", untested="drill")
    loan = train(cohort, borrower, SAVES_ON_SIGTERM, grace=30)
    second = cohort.submit(borrower, "second", 8, agent=True)
    second.wait_held("DrillUnderWay")
    loan.wait_for_output("running from 0")
    (loan.checkpoints / "save-0").touch()  # a drill begins at the first checkpoint

    assert dig(loan.wait_for_phase("Released"), "status.cause") == "Drill"
    assert wait_for_outcome(loan, "Resumed")["resume"]["step"] == 100
    (loan.checkpoints / "save-100").touch()
    second.wait_running()
    assert "reason" not in second.start_receipt()["status"]["quota"]


def test_a_job_with_no_signal_that_finishes_after_a_withdrawn_notice_is_complete(
    cohort: Cohort,
) -> None:
    owner, borrower = lend(cohort)
    script = """until_told(); say("told")
while os.path.exists(os.environ["RECLAIM_NOTICE_FILE"]): time.sleep(0.02)
say("finished")"""
    loan = train(cohort, borrower, script)
    claim = cohort.submit(owner, "claim", 8)
    loan.wait_for_output("told")
    claim.delete()

    loan.wait_complete()
    assert loan.output().count("finished") == 1


def test_an_agent_does_not_keep_the_gpus_of_a_job_that_is_deleted_under_notice(
    cohort: Cohort,
) -> None:
    owner, borrower = lend(cohort)
    script = """signal.signal(signal.SIGTERM, lambda *_: (time.sleep(2), sys.exit(0)))
until_told(); say("told"); wait_for("finish")"""
    loan = train(cohort, borrower, script, grace=300)
    claim = cohort.submit(owner, "claim", 8)
    loan.wait_for_output("told")
    loan.delete()

    claim.wait_running()


def beside_a_sidecar(cohort: Cohort, tenant: Tenant, script: str, grace: int = 30) -> Job:
    start = """resume_file = pathlib.Path(os.environ["RECLAIM_RESUME_FILE"])
while not resume_file.exists(): time.sleep(0.02)
say("from", resume_file.read_text())
if resume_file.read_text(): sys.exit(0)
"""
    annotations = {"reclaimd.io/checkpoint-dir": "/checkpoints"}
    command = python(start + script)
    given = job_manifest(
        tenant, "loan", gpus=8, command=command, annotations=annotations, grace=grace
    )
    inject = [str(bin_dir() / "kubectl-reclaim"), "inject", "--sidecar", "-f", "-"]
    text = subprocess.check_output(inject, input=yaml.safe_dump(given), text=True)
    loan = cohort.create_job(yaml.safe_load(text))
    loan.wait_for_output("from \n")
    return loan


@pytest.mark.parametrize("exits", ["after-the-withdrawal", "before-it"])
def test_a_sidecars_job_that_exits_with_0_in_answer_to_a_withdrawn_notice_runs_again(
    cohort: Cohort, exits: str
) -> None:
    owner, borrower = lend(cohort)
    saves = exits == "after-the-withdrawal"
    script = "until_told(); save(5); wait_for('exit')" if saves else "until_told()"
    loan = beside_a_sidecar(cohort, borrower, script)
    claim = cohort.submit(owner, "claim", 8)
    if saves:
        wait_for("its save", lambda: dig(loan.agents(), "0.status.checkpoint.notice"))
    else:
        wait_for("its exit", lambda: dig(loan.agents(), "0.status.exit") == "Unfinished")
    claim.delete()
    loan.wait_for_phase("Withdrawn")
    (loan.checkpoints / "exit").touch()

    wait_for("it to run again", lambda: loan.output().count("from ") == 2, detail=loan.describe)
    assert not dig(loan.get(), "status.failed")
    if saves:
        loan.wait_complete()
        assert "from /checkpoints/step-5.safetensors" in loan.output()
    else:
        assert not is_true(loan.get(), "Complete")


def test_a_sidecars_job_that_saves_and_exits_is_evicted_at_once_and_runs_again(
    cohort: Cohort,
) -> None:
    owner, borrower = lend(cohort)
    loan = beside_a_sidecar(cohort, borrower, "until_told(); save(5)")
    claim = cohort.submit(owner, "claim", 8)

    assert dig(loan.wait_for_phase("Released"), "status.checkpoint.proof") == "Exit"
    assert not loan.history("sigkill")
    claim.delete()
    loan.wait_for_output("from /checkpoints/step-5.safetensors")


def test_a_sidecars_job_that_crashes_after_a_file_has_its_whole_notice(cohort: Cohort) -> None:
    owner, borrower = lend(cohort, notice="4s", checkpoint="optional")
    loan = beside_a_sidecar(cohort, borrower, "until_told(); save(5); os._exit(1)")
    cohort.submit(owner, "claim", 8)

    status = loan.wait_for_phase("Released")["status"]
    assert status["evictedAt"] >= status["evictAt"]
    assert (dig(status, "checkpoint.verdict"), dig(status, "checkpoint.proof")) == ("Valid", None)


def test_a_sidecars_job_that_says_it_is_done_completes_under_notice(cohort: Cohort) -> None:
    owner, borrower = lend(cohort)
    loan = beside_a_sidecar(cohort, borrower, "until_told(); tell('done')")
    cohort.submit(owner, "claim", 8)

    loan.wait_complete()
    assert loan.output().count("from ") == 1
