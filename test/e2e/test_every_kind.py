"""Each kind of job, with its real operator, as a borrower and as an owner.

A test plays all the kinds at once in one cohort, and names every kind that fails a step.
"""

import time
from collections.abc import Callable, Sequence
from typing import Any

import pytest
import yaml
from contract import LISTENER, lend, save
from meter import gpu_seconds, tenures
from plugin import answer, reclaim

from lab import (
    CHECKPOINT_DIR,
    Cohort,
    Job,
    Lab,
    Tenant,
    audit,
    dig,
    history,
    is_true,
    kinds,
    wait_for,
)
from lab.commands import run_tool
from lab.kinds import KINDS, Work
from lab.scene import run
from lab.witness import assert_untouched, is_open, time_of, wait_for_reason

GPUS = 2 * len(KINDS) - 1  # two pods of one GPU each, but a Pod is alone
NOTICE = 3

# An evicted pod of these is gone for good, and only a Deployment makes another.
REPLACED = {"Deployment", "Pod", "PodGroup"}
LOST = {"Pod", "PodGroup"}

Cast = dict[str, Work]

SAYS_WHERE_FROM = 'echo "from $RECLAIM_RESUME_FROM."'
WRAPPED = LISTENER.replace("while", f"{SAYS_WHERE_FROM}; while")  # once it has set its traps
BESIDE_A_SIDECAR = f"""trap 'exit 143' TERM
until [ -e "$RECLAIM_RESUME_FILE" ]; do sleep 0.2; done
RECLAIM_RESUME_FROM=`cat "$RECLAIM_RESUME_FILE"`
{SAYS_WHERE_FROM}
[ -z "$RECLAIM_RESUME_FROM" ] || echo resumed > "$RECLAIM_WORD_FILE"
until [ -e "$RECLAIM_NOTICE_FILE" ]; do sleep 0.5; done
echo heard; sleep infinity & wait"""
# Ray's pods get a sidecar even unasked, since KubeRay usually writes their command.
SCRIPT = f'if [ "$RECLAIM_RESUME_FILE" ]; then {BESIDE_A_SIDECAR}; else {WRAPPED}; fi'


def submit_all(
    cohort: Cohort, tenant: Tenant, inject_flags: Sequence[str] | None = None, **options: Any
) -> Cast:
    cast = {}
    for kind in KINDS:
        objects = kinds.manifests(cohort, tenant, kind, f"my-{kind.lower()}-1", pods=2, **options)
        if inject_flags is not None:
            inject = ("reclaim", "inject", "--image=unused", "-f", "-", *inject_flags)
            text = run_tool(cohort.run, "kubectl", *inject, stdin=yaml.dump_all(objects))
            objects = list(yaml.safe_load_all(text))
        cast[kind] = kinds.create(cohort, objects)
    return cast


def for_each(cast: Cast, step: Callable[[str, Work], object]) -> None:
    failures = []
    for kind, job in cast.items():
        try:
            step(kind, job)
        except AssertionError as error:
            failures.append(f"{kind}: {error}\n{job.describe()}")
    assert not failures, "\n\n".join(failures)


def workload_count(kind: str) -> int:
    return 2 if kind == "Deployment" else 1


def wait_started(kind: str, job: Work) -> None:
    """Until reclaimd has seen all its pods run, under the name that its user gave it."""

    def receipts() -> bool:
        found = [each for each in job.receipts("StartReceipt") if is_open(each)]
        for each in found:
            assert (dig(each, "spec.job.kind"), dig(each, "spec.job.name")) == (kind, job.name)
        return [dig(each, "status.reason") for each in found] == ["Running"] * workload_count(kind)

    job.wait_running()
    wait_for("its receipts to say that it runs", receipts)


def wait_for_recalls(kind: str, job: Work, path: str) -> list[Any]:
    """What each of its recalls has at this path of its status, once they all have something."""

    def values() -> list[Any]:
        found = [dig(recall, f"status.{path}") for recall in job.recalls()]
        assert len(found) == workload_count(kind)
        return found if all(found) else []

    return wait_for(f"{path} on its recalls", values)


def state_of(lab: Lab, job: Job) -> str:
    return str(answer(lab, "explain", job.name, "-n", job.namespace)["state"])


def was_slow_to_stop(job: Work) -> bool:
    """Then reclaimd deleted its pods, which its controller may have replaced for a moment."""
    return any(
        (write.verb, write.resource) == ("delete", "pods") and str(write.name).startswith(job.name)
        for write in audit.writes(job.run, job.namespace)
    )


def assert_comes_back(kind: str, job: Work, outcome: str, freed_at: float) -> None:
    outcomes = set(wait_for_recalls(kind, job, "resume.outcome"))
    assert outcomes == {"Replaced" if kind in REPLACED else outcome}
    if kind in LOST:
        assert not any(is_true(each, "QuotaReserved") for each in job.workloads())
        return
    wait_started(kind, job)
    starts = job.history("start")
    assert len({start.uid for start in starts if start.time > freed_at}) == job.count
    assert len({start.uid for start in starts}) == 2 * job.count or was_slow_to_stop(job)
    assert not is_true(job.get(), "Failed")
    assert dig(job.get(), "status.jobDeploymentStatus", "Running") == "Running"  # a RayJob's
    assert len(job.recalls()) == workload_count(kind)


def assert_billed_once_deleted(cast: Cast, *, promised: bool = False) -> None:
    def billed(_: str, job: Work) -> None:
        wait_for("its end", lambda: not (job.running() or any(map(is_open, receipts(job)))))
        no_gpu = {e.uid for e in job.history() if "-head" in e.pod or e.container == "submitter"}
        pods = tenures(job, without=no_gpu)
        # Promised work is free until all its pods run, unless its own operator is slow to make one.
        free_until = job.history("start")[-1].time if promised else 0
        least = sum(end - max(start, free_until) - 1 for start, end in pods)
        most = sum(end - start + 1 for start, end in pods)
        assert least <= float(sum(map(gpu_seconds, receipts(job)))) <= most
        ends = {run["end"] for each in receipts(job) for run in dig(each, "status.runs", [])}
        assert ends <= {"Recalled", "Deleted"}

    def receipts(job: Work) -> list[Any]:
        return job.receipts("StartReceipt")

    for job in cast.values():
        job.delete()
    for_each(cast, billed)


def lend_one_node(cohort: Cohort, **terms: Any) -> tuple[Tenant, Tenant]:
    cohort.add_nodes(1, GPUS)
    return lend(cohort, GPUS, **terms)


def test_with_no_agent_each_kind_can_be_spared_gets_its_notice_and_runs_again(
    lab: Lab, cohort: Cohort
) -> None:
    owner, borrower = lend_one_node(cohort, notice=f"{NOTICE}s")
    loans = submit_all(cohort, borrower)
    for_each(loans, wait_started)

    for_each(loans, lambda _, job: reclaim(lab, "spare", job.name, "-n", job.namespace))
    # Any one pod would do for it.
    small = cohort.submit(owner, "small", 1)
    wait_for_reason(small, "CannotRecall")
    assert_untouched(*loans.values())
    small.delete()
    wait_for("it to go", lambda: not small.workloads())
    for_each(loans, lambda _, job: reclaim(lab, "spare", job.name, "-n", job.namespace, "--undo"))

    pods = {pod["metadata"]["name"] for pod in lab.api.list("Pod", borrower.namespace)}
    claim = run(cohort, owner, "claim", GPUS)
    claim.wait_for_verdict("Kept")
    told = {
        write.name: write.time
        for write in reversed(lab.reclaimd.writes(borrower.namespace))
        if write.resource == "pods" and write.code < 300 and "evict-at" in str(write.body)
    }
    assert pods <= told.keys()

    def had_its_notice(kind: str, job: Work) -> None:
        wait_for_recalls(kind, job, "releasedAt")
        signals = [signal for signal in job.history("sigterm") if signal.pod in pods]
        assert len(signals) == job.count
        assert all(signal.time >= told[signal.pod] + NOTICE for signal in signals)

    for_each(loans, had_its_notice)
    freed_at = time.time()
    claim.delete()
    for_each(loans, lambda kind, job: assert_comes_back(kind, job, "Unknown", freed_at))
    assert_billed_once_deleted(loans)


@pytest.mark.parametrize(
    "sidecar", [False, pytest.param(True, marks=pytest.mark.long)], ids=["wrapped", "sidecar"]
)
def test_with_the_agent_injected_each_kind_saves_on_notice_and_resumes(
    lab: Lab, cohort: Cohort, sidecar: bool
) -> None:
    owner, borrower = lend_one_node(cohort, checkpoint="required", untested="allow")
    annotations = {"reclaimd.io/checkpoint-dir": CHECKPOINT_DIR}
    if not sidecar:
        annotations["reclaimd.io/signal"] = "SIGUSR1"
    flags = ["--sidecar"] if sidecar else []
    loans = submit_all(
        cohort, borrower, flags, command=("sh", "-c", SCRIPT), annotations=annotations
    )

    def wait_until_all_say(job: Work, words: str) -> None:
        pods = job.count - (job.kind == "RayJob")  # its submitter trains nothing

        def output() -> str:
            return history.output(job.run, job.namespace, history.running(job.history()))

        wait_for(f"{words!r} from each pod", lambda: output().count(f"{words}\n") == pods)

    for_each(loans, wait_started)
    for_each(loans, lambda _, job: wait_until_all_say(job, "from ."))
    claim = cohort.submit(owner, "claim", GPUS)

    def saves(kind: str, job: Work) -> None:
        wait_until_all_say(job, "heard")
        wait_for("explain to say so", lambda: state_of(lab, job) == "UnderNotice")
        save(job, step=7, asked=False)

    def left_early(kind: str, job: Work) -> None:
        wait_for_recalls(kind, job, "releasedAt")
        for recall in job.recalls():
            saved = recall["status"]["checkpoint"]
            assert (saved["verdict"], saved["step"]) == ("Valid", 7)
            assert time_of(recall, "evictedAt") < time_of(recall, "evictAt")

    def resumes(kind: str, job: Work) -> None:
        assert_comes_back(kind, job, "Resumed", freed_at)
        if kind not in LOST:
            wait_until_all_say(job, f"from {CHECKPOINT_DIR}/step-7.")

    for_each(loans, saves)
    for_each(loans, left_early)
    claim.wait_for_verdict("Kept")
    freed_at = time.time()
    claim.delete()
    for_each(loans, resumes)


def test_each_kind_is_an_owner_whose_promise_is_kept(lab: Lab, cohort: Cohort) -> None:
    owner, borrower = lend_one_node(cohort, notice="1s")
    # No claim could start on what is freed for the others.
    loans = [cohort.submit(borrower, f"loan-{n}", min(2, GPUS - n)) for n in range(0, GPUS, 2)]
    for loan in loans:
        loan.wait_running()

    claims = submit_all(cohort, owner)

    def is_kept(kind: str, job: Work) -> None:
        wait_started(kind, job)
        started_at = min(start.time for start in job.history("start"))
        for receipt in job.receipts("StartReceipt"):
            assert dig(receipt, "status.verdict") == "Kept"
            assert time_of(receipt, "actualStart") >= started_at - 1
        assert state_of(lab, job) == "Running"
        assert_untouched(job)

    for_each(claims, is_kept)
    for loan in loans:
        # As the claims come one by one, a larger victim may stand in for a smaller for a while.
        ended = [each["status"] for each in loan.recalls() if dig(each, "status.evictedAt")]
        assert [status["cause"] for status in ended] == ["OwnerReturn"]
    assert_billed_once_deleted(claims, promised=True)
