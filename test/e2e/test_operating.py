"""Runs the commands of docs/operation.md, from before the install to after the uninstall."""

import json
import re
import time
from collections.abc import Iterator
from pathlib import Path

import pytest
import yaml
from contract import wait_for_mode
from plugin import annotations, shell

from lab import CHART, NAMESPACE, PROJECT, Cohort, Lab, Tenant, dig, manifest, wait_for
from lab.faults import kueue_configured
from lab.objects import KUEUE
from lab.quota import Quota
from lab.scene import NOTICE, run, two_flavors
from lab.witness import assert_untouched, time_of

PREEMPTS = {"preemption": {"reclaimWithinCohort": "Any", "withinClusterQueue": "LowerPriority"}}


class Page:
    """Its shell blocks in order, with the example's names changed to a test's own."""

    def __init__(self, lab: Lab, cohort: Cohort, folder: Path) -> None:
        text = (PROJECT / "docs/operation.md").read_text()
        text = text.replace("fleet", cohort.name).replace("team-", f"{cohort.name}-team-")
        self.blocks: list[str] = re.findall(r"^```sh\n(.*?)^```", text, re.DOTALL | re.MULTILINE)
        (self.policy,) = re.findall(r"^```yaml\n(.*?)^```", text, re.DOTALL | re.MULTILINE)
        self.lab, self.folder = lab, folder
        (folder / "charts").symlink_to(CHART.parent)

    def run_next(self, containing: str, status: int = 0) -> str:
        block = self.blocks.pop(0)
        assert containing in block
        return shell(self.lab, block, status=status, cwd=self.folder).stdout


def wait_uninstalled(lab: Lab) -> None:
    wait_for("reclaimd to stop", lambda: not lab.reclaimd.pods() and not lab.reclaimd.pids())
    wait_for("its check to go", lambda: not lab.api.find("AdmissionCheck", "reclaimd"))
    lab.api.delete("Lease", "reclaimd", NAMESPACE)  # or the next leader waits for it to expire


@pytest.fixture
def bare_lab(lab: Lab) -> Iterator[Lab]:
    """Kueue alone. The lab's own release comes back afterwards."""
    release = ("reclaimd", "--namespace", NAMESPACE)
    values = lab.helm("get", "values", *release, "--output=yaml")
    lab.helm("uninstall", *release)
    try:
        wait_uninstalled(lab)
        yield lab
    finally:
        lab.helm("uninstall", *release, "--ignore-not-found")
        wait_uninstalled(lab)
        lab.helm("install", *release, str(CHART), "--values=-", stdin=values)


class Preemption:
    """Further queues of the cohort, on a flavor of their own, in which work is preempted."""

    def __init__(self, cohort: Cohort, flavor: str) -> None:
        def tenant(name: str, quota: Quota) -> Tenant:
            return cohort.tenant(name, quotas=[quota], check=False, spec=PREEMPTS)

        self.cohort, self.trials = cohort, 0
        self.team = tenant("full", Quota(flavor, 1, borrowing_limit=0))
        self.red, self.blue = (tenant(name, Quota(flavor)) for name in ("red", "blue"))
        tenant("lender", Quota(flavor, 2))
        self.low = run(cohort, self.team, "low", 1)
        self.loans = [run(cohort, self.red, name, 1) for name in ("one", "two")]
        self.urgent = {"metadata": {"labels": {"kueue.x-k8s.io/priority-class": cohort.name}}}

    def assert_works(self, *, with_notice: bool) -> None:
        """An urgent job displaces a low one, and a second borrower gets its half."""
        self.trials += 1
        name, began = f"trial-{self.trials}", time.time()
        newcomers = [
            self.cohort.submit(self.team, name, 1, patch=self.urgent),
            self.cohort.submit(self.blue, name, 1),
        ]
        for job in newcomers:
            job.wait_running()
        # Their node has room for all, so a newcomer need not wait for its victim's exit.
        (loan,) = wait_for("a loan to stop", lambda: [j for j in self.loans if not j.running()])
        wait_for(f"{self.low} to stop", lambda: not self.low.running())
        for victim, cause in [(self.low, "Priority"), (loan, "FairShare")] if with_notice else []:
            recall = victim.recalls()[-1]
            assert dig(recall, "status.cause") == cause
            assert (
                began <= time_of(recall, "noticeAt") <= victim.history("sigterm")[-1].time - NOTICE
            )
        for job in newcomers:
            job.delete()
        for job in (self.low, loan):
            job.wait_running()


@pytest.fixture
def fair_lab(bare_lab: Lab, cohort: Cohort) -> Iterator[Lab]:
    """Kueue shares fairly, and there is a WorkloadPriorityClass of the cohort's name."""
    strategies = ["LessThanOrEqualToFinalShare", "LessThanInitialShare"]
    with kueue_configured(bare_lab, {"fairSharing": {"preemptionStrategies": strategies}}):
        bare_lab.api.create(manifest(KUEUE, "WorkloadPriorityClass", cohort.name, value=1000))
        yield bare_lab
        bare_lab.api.delete("WorkloadPriorityClass", cohort.name)


@pytest.mark.exclusive
def test_following_the_page_evicts_nothing_and_keeps_priority_and_fair_shares(
    fair_lab: Lab, cohort: Cohort, tmp_path: Path
) -> None:
    lab, page = fair_lab, Page(fair_lab, cohort, tmp_path)
    usual, contested = two_flavors(cohort)
    cohort.add_nodes(1, flavor=usual)
    owner, borrower = (
        cohort.tenant(name, quotas=[Quota(usual, gpus)], check=False, spec=PREEMPTS)
        for name, gpus in [("team-a", 16), ("team-b", 0)]
    )
    preemption = Preemption(cohort, contested)
    before = [tenant.queue()["spec"] for tenant in cohort.tenants]
    for tenant in (owner, borrower):
        lab.api.delete("RoleBinding", "reclaimd-agent", tenant.namespace)  # the chart's to make
    jobs = [run(cohort, owner, "serve", 8), run(cohort, borrower, "train", 2)]

    page.run_next("helm install")
    preemption.assert_works(with_notice=False)
    page.run_next("--policy")
    file = tmp_path / "policy.yaml"
    printed = file.read_text()
    assert yaml.safe_load(printed)["data"] == yaml.safe_load(page.policy)["data"]
    file.write_text(printed.replace("notice: 5m", f"notice: {NOTICE}s"))
    page.run_next("reclaim validate")
    wait_for_mode(cohort, "observe")
    preemption.assert_works(with_notice=False)
    jobs.append(run(cohort, borrower, "while-observed", 1))
    for job in jobs:
        job.start_receipt()
    assert "admitted before the policy" in page.run_next("reclaim status")

    problems = re.findall(
        r"^Problem (\w+)", page.run_next("reclaim doctor", status=1), re.MULTILINE
    )
    assert set(problems) == {"QueueReclaims", "QueuePreemptsWithin", "QueueUngated"}
    page.run_next("--patches")
    preemption.assert_works(with_notice=False)
    assert "0 problems, 0 warnings" in page.run_next("sh patches.sh")
    wait_for_mode(cohort, "enforce")
    preemption.assert_works(with_notice=True)
    jobs += [run(cohort, tenant, "while-enforced", 1) for tenant in (owner, borrower)]
    assert dig(jobs[-1].start_receipt(), "spec.mode") == "enforce"
    held = cohort.submit(borrower, "held", 1, grace=3600)
    held.wait_held("TooSlow")

    page.run_next("reclaim pause")
    preemption.assert_works(with_notice=True)
    held.wait_held("TooSlow")
    assert page.run_next("reclaim detach").endswith("no work depends on reclaimd any more\n")
    preemption.assert_works(with_notice=False)
    page.run_next("helm uninstall")
    wait_uninstalled(lab)
    preemption.assert_works(with_notice=False)

    held.wait_running()
    jobs += [held, run(cohort, borrower, "afterwards", 1)]
    assert not page.blocks
    assert_untouched(*jobs)
    assert [tenant.queue()["spec"] for tenant in cohort.tenants] == before
    assert not any(annotations(tenant.queue()) for tenant in cohort.tenants)
    receipts = map(json.loads, (tmp_path / "receipts.jsonl").read_bytes().splitlines())
    assert {job.uid for job in jobs[:-1]} <= {dig(receipt, "spec.job.uid") for receipt in receipts}
