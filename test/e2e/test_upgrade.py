"""The last release, built from the project's history, is upgraded as docs/changelog.md says.

Meanwhile one loan is under notice with the old agent, one is leaving, one is held and one is never
needed.
"""

import json
import os
import re
import subprocess
from collections.abc import Iterator
from decimal import Decimal
from functools import partial
from pathlib import Path

import pytest
from contract import (
    assert_whole_notice,
    enforce,
    run_listener,
    save,
    wait_for_outcome,
    wait_told,
)
from meter import assert_billed_as_it_ran, closed_receipt, tenures
from plugin import annotations, answer, reclaim, shell, state_of, wait_fenced
from release import carry_out_a_recall, make, output

from lab import (
    CHART,
    NAMESPACE,
    PROJECT,
    STUBBORN,
    Job,
    Lab,
    Object,
    dig,
    kinds,
    manifest,
    promising,
    seconds,
    training,
    wait_for,
    yielding,
)
from lab.cache import cached
from lab.scene import run
from lab.terms import priced
from lab.witness import assert_evicted, assert_started, assert_untouched, is_open

VERSION, COMMIT = "0.1.0", "f76dca9"
IN_HISTORY = ["git", "-C", str(PROJECT), "cat-file", "-e", COMMIT]

SPAN = 100  # seconds of notice or grace, within which the upgrade has to fall
PRICE = "3600"  # so that a GPU costs 1 a second
RESERVED = priced(promising("10m"), PRICE)

pytestmark = pytest.mark.long


@pytest.fixture
def release() -> Path:
    if subprocess.run(IN_HISTORY, capture_output=True, check=False).returncode:
        pytest.skip(f"this copy of the source lacks the commit of {VERSION}")

    def build(folder: Path) -> None:
        output("git", "-C", PROJECT, "archive", f"--output={folder / 'source.tar'}", COMMIT)
        output("tar", "-xf", "source.tar", cwd=folder)
        make(folder, "-j2", "CFLAGS=-O1")

    return cached(f"release-{COMMIT}", build)


@pytest.fixture
def old(release: Path, monkeypatch: pytest.MonkeyPatch) -> Iterator[Lab]:
    """A lab of its own, with the release's chart and programs."""
    images = {f"reclaimd:{VERSION}": str(release / "build/bin")}
    monkeypatch.setenv("RECLAIMD_LAB_SETTINGS", json.dumps({"images": images}))
    monkeypatch.setenv("RECLAIMD_CHART", str(release / "charts/reclaimd"))
    with Lab.start() as lab:
        print(f"logs: {lab.folder}")
        yield lab


def program_of(pid: int | None) -> Path:
    return Path(os.readlink(f"/proc/{pid}/exe"))


def runs_program_of(release: Path, pid: int | None) -> bool:
    return program_of(pid).parts[-4:-1] == (release.name, "build", "bin")


def spot(notice: int, **terms: object) -> Object:
    return priced(yielding(f"{notice}s", "spot", **terms), PRICE)


def assert_first_run_charged(job: Job, receipt: Object, gpus: int) -> None:
    """In whole seconds, from the start that the release recorded to its pod's exit."""
    first, (_, end) = receipt["status"]["runs"][0], tenures(job)[0]
    ran = int(end) - seconds(first["startedAt"])
    assert Decimal(first["charge"]) == gpus * int(ran), (ran, first)


class Scene:
    """A cohort of 8 GPUs. Its loans have the release's agent, in every run."""

    loan: Job
    claim: Job

    def __init__(self, lab: Lab, release: Path, terms: Object) -> None:
        self.lab, self.release, self.cohort = lab, release, lab.cohort()
        self.owner, self.borrower = self.cohort.tenant("owner", 8), self.cohort.tenant("borrower")
        self.queue = self.owner.queue()["spec"]
        self.old_agent = {"PATH": f"{release}/build/bin:{os.environ['PATH']}"}
        enforce(self.cohort, {self.owner: RESERVED, self.borrower: terms})

    def demand(self, gpus: int = 8) -> None:
        self.claim = self.cohort.submit(self.owner, "claim", gpus)

    def hand_back(self) -> None:
        """The owner starts on time, has its queue as it was, and leaves. The loan runs again."""
        assert_started(self.claim)
        wait_fenced(self.owner, False)
        assert self.owner.queue()["spec"] == self.queue
        self.claim.delete()
        wait_for(
            "its second run", lambda: dig(self.loan.start_receipt(), "status.runs.1.startedAt")
        )


class UnderNotice(Scene):
    """One loan is warned before the upgrade and saves after it. Another is never needed."""

    def __init__(self, lab: Lab, release: Path) -> None:
        super().__init__(lab, release, spot(SPAN, checkpoint="optional"))
        lab.api.delete("RoleBinding", "reclaimd-agent", self.borrower.namespace)  # the chart's job

    def lend(self) -> None:
        self.too_slow = self.cohort.submit(self.borrower, "too-slow", 1, grace=3600)
        self.too_slow.wait_held("TooSlow")
        self.bystander = run(self.cohort, self.borrower, "bystander", 2)
        self.loan = run_listener(self.cohort, self.borrower, "loan", 6, env=self.old_agent)
        wait_for("its agent to report", self.loan.agents, detail=self.loan.describe)

    def begin(self) -> None:
        self.demand(6)
        self.evict_at = wait_told(self.loan)
        wait_fenced(self.owner)

    def check_midway(self) -> None:
        assert runs_program_of(self.release, self.loan.history("start")[0].pid)
        assert dig(self.loan.recalls()[0], "status.phase") == "Warned", "the upgrade was too slow"
        assert wait_told(self.loan) == self.evict_at
        save(self.loan, 7)

    def finish(self) -> None:
        self.loan.wait_for_event("sigterm", timeout=2 * SPAN)
        saved = assert_whole_notice(self.loan, SPAN, self.claim.submitted_at)["status"][
            "checkpoint"
        ]
        assert (saved["verdict"], saved["step"], saved.get("proof")) == ("Valid", 7, None)
        assert self.loan.output().count("heard\n") == 1
        assert_evicted(self.loan, SPAN)
        self.hand_back()
        wait_for_outcome(self.loan, "Unknown")
        assert_untouched(self.bystander)
        self.too_slow.wait_held("TooSlow")
        assert not self.too_slow.history()
        assert_billed_as_it_ran(self.claim, 6)
        for job, gpus in ((self.loan, 6), (self.bystander, 2)):
            job.delete()
            assert_first_run_charged(job, closed_receipt(job), gpus)


class Leaving(Scene):
    """The release evicts the loan, whose pod sits out its grace."""

    def __init__(self, lab: Lab, release: Path) -> None:
        super().__init__(lab, release, spot(1))
        self.loan = run(self.cohort, self.borrower, "loan", 8, command=STUBBORN, grace=SPAN)

    def begin(self) -> None:
        self.demand()
        self.loan.wait_for_phase("Evicted")

    def check_midway(self) -> None:
        assert dig(self.loan.recalls()[0], "status.phase") == "Evicted", "the upgrade was too slow"

    def finish(self) -> None:
        self.loan.wait_for_event("exit", timeout=2 * SPAN)
        assert_evicted(self.loan, 1)
        self.hand_back()
        assert_billed_as_it_ran(self.claim, 8)


class Waiting(Scene):
    """The release has tested the loan's recipe, and recalled it again. The owner runs."""

    def __init__(self, lab: Lab, release: Path) -> None:
        super().__init__(lab, release, spot(300, checkpoint="required", untested="drill"))
        options: Object = {"command": training(save_every=20), "agent": True, "env": self.old_agent}
        self.loan = self.cohort.submit(self.borrower, "loan", 8, **options)

    def begin(self) -> None:
        self.recipes = wait_for("the drill", self._recipes, 120, self.loan.describe)
        self.demand()
        self.step = dig(self.loan.wait_for_phase("Released", 2), "status.checkpoint.step")
        assert_started(self.claim)
        self.runs = wait_for("its run to end", self._ended_runs, detail=self.loan.describe)

    def finish(self) -> None:
        self.claim.delete()
        assert_first_run_charged(self.claim, closed_receipt(self.claim), 8)
        self.loan.wait_for_event("start", 3)
        self.loan.wait_for_phase("Resumed", 2)
        (*_, step) = re.findall(r"resumed from step (\d+)", self.loan.output())
        assert int(step) >= self.step
        assert self._recipes() == self.recipes
        self.loan.delete()
        assert closed_receipt(self.loan)["status"]["runs"][:2] == self.runs
        assert len(self.loan.recalls()) == 2

    def _recipes(self) -> str:
        return state_of(self.cohort)["reclaimd.io/recipes"].strip("[]")

    def _ended_runs(self) -> list[Object]:
        runs: list[Object] = self.loan.start_receipt()["status"]["runs"]
        return runs if runs[1]["endedAt"] else []


class Serving(Scene):
    """A Deployment's pod, which receipts now name otherwise, is lent before and recalled after."""

    def __init__(self, lab: Lab, release: Path) -> None:
        super().__init__(lab, release, spot(2))
        self.loan = kinds.submit(self.cohort, self.borrower, "Deployment", "loan", 8)
        self.loan.wait_running()
        self.receipt = self.loan.start_receipt()["metadata"]["name"]

    def finish(self) -> None:
        assert_untouched(self.loan)
        assert len(self.loan.receipts("StartReceipt")) == 1
        self.demand()
        assert_evicted(self.loan, 2)
        assert_started(self.claim)
        get = partial(self.lab.api.get, "StartReceipt", self.receipt, self.loan.namespace)
        wait_for("its receipt to close", lambda: not is_open(get()), detail=self.loan.describe)
        assert_first_run_charged(self.loan, get(), 8)


def configure(lab: Lab, release: Path, folder: Path, tenant_namespace: str) -> Path:
    """Gives the release values that the upgrade has to keep. Returns the archive's store."""
    output(release / "build/bin/kubectl-reclaim", "keygen", folder / "seal")
    key = f"--from-file=seal.key={folder / 'seal.key'}"
    lab.kubectl("create", "secret", "generic", "reclaimd-archive-key", "-n", NAMESPACE, key)
    claim = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}}
    lab.api.create(manifest("v1", "PersistentVolumeClaim", "archive", NAMESPACE, spec=claim))
    archive = {"enabled": True, "claimName": "archive", "interval": "3s"}
    lab.helm(
        *("upgrade", "reclaimd", str(release / "charts/reclaimd"), "-n", NAMESPACE),
        *("--reuse-values", "--values=-"),
        stdin=json.dumps({"tenantNamespaces": [tenant_namespace], "archive": archive}),
    )
    return lab.run.claim(NAMESPACE, "archive")


def upgrade(lab: Lab, folder: Path) -> None:
    section = (PROJECT / "docs/changelog.md").read_text().partition("### Upgrading")[2]
    script = section.partition("```sh\n")[2].partition("```")[0]
    assert "helm upgrade" in script
    (folder / "charts").symlink_to(CHART.parent)
    shell(lab, script.replace("TAG", "next"), cwd=folder)


def wait_archived(lab: Lab, job: Job) -> Object:
    def sealed() -> Object | None:
        receipt = closed_receipt(job)
        return receipt if "reclaimd.io/segment" in annotations(receipt) else None

    return wait_for(f"{job} to be archived", sealed, detail=lab.reclaimd.log_tail)


def test_an_upgrade_in_mid_recall_keeps_every_notice_promise_and_bill(
    old: Lab, release: Path, tmp_path: Path, subtests: pytest.Subtests
) -> None:
    lab = old
    waiting, warned = Waiting(lab, release), UnderNotice(lab, release)
    store = configure(lab, release, tmp_path, warned.borrower.namespace)
    leaving, serving = Leaving(lab, release), Serving(lab, release)
    finished = run(warned.cohort, warned.owner, "finished", 1)
    finished.delete()
    archived = wait_archived(lab, finished)
    warned.lend()
    for scene in (waiting, warned, leaving):
        scene.begin()
    assert all(runs_program_of(release, pid) for pid in lab.reclaimd.pids().values())

    # Helm's other way to keep values lacks the new keys.
    lab.helm(
        "upgrade", "reclaimd", str(CHART), "-n", NAMESPACE, "--reuse-values", "--dry-run=server"
    )
    upgrade(lab, tmp_path)
    wait_for(
        "the release's replicas to end",
        lambda: not any(runs_program_of(release, pid) for pid in lab.reclaimd.pids().values()),
    )
    lab.reclaimd.wait_for_leader()
    lab.kubectl("rollout", "status", "deployment/reclaimd-archive", "-n", NAMESPACE)
    warned.check_midway()
    leaving.check_midway()

    for each in (serving, waiting, warned, leaving):
        with subtests.test(type(each).__name__):
            each.finish()
    with subtests.test("the new agent"):
        carry_out_a_recall(lab)

    serving.claim.delete()
    wait_archived(lab, serving.claim)
    assert closed_receipt(finished) == archived
    assert answer(lab, "verify-receipts", "--public-key", tmp_path / "seal.pub", store)["verified"]
    reclaim(lab, "report", "--archive", tmp_path / "before-upgrade.jsonl", "--archive", store)
    assert all(event.exit_code == 0 for event in lab.reclaimd.history() if event.kind == "exit")
