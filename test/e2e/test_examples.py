"""The files in deploy/examples, as `make lab` applies and narrates them."""

import json
import os
import re
import signal
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pytest
import yaml
from contract import wait_for_mode
from plugin import reclaim

from demo.facts import own_history
from demo.story import steps_printed
from lab import PROJECT, Cohort, Job, Lab, dig, wait_for
from lab.frameworks import installed

EXAMPLES = PROJECT / "deploy/examples"
# Each with a queue that owns GPUs, and one that borrows them.
READY_POLICIES = {
    "research-lab-policy.yaml": ("vision", "speech"),
    "gpu-cloud-policy.yaml": ("customer-a", "customer-b"),
    "inference-policy.yaml": ("inference", "training"),
}


@dataclass
class Demo:
    process: subprocess.Popen[bytes]
    log: Path

    def wait_for_match(self, pattern: str) -> re.Match[str]:
        def match() -> re.Match[str] | None:
            ended = self.process.poll() is not None
            found = re.search(pattern, self.log.read_text())
            if ended and not found:
                pytest.fail(f"the demo ended early:\n{self.log.read_text()}")
            return found

        return wait_for(f"the demo to say {pattern}", match, 600, self.log.read_text)

    def assert_said(self, *patterns: str) -> None:
        said = self.log.read_text()
        assert [each for each in patterns if not re.search(each, said)] == [], said


@pytest.fixture
def demo(tmp_path: Path) -> Iterator[Demo]:
    """It has a lab of its own, since the examples' names are fixed."""
    installed("torch")
    log = tmp_path / "demo.log"
    with log.open("w") as output:
        process = subprocess.Popen(
            [sys.executable, "-m", "demo", "--stay", "--report", log.with_suffix(".html")],
            stdout=output,
            stderr=output,
            process_group=0,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
    yield Demo(process, log)
    process.terminate()
    process.wait()


def job(lab: Lab, namespace: str, name: str) -> Job:
    """It may have been deleted."""
    (uid,) = (
        dig(receipt, "spec.job.uid")
        for receipt in lab.api.list("StartReceipt", namespace)
        if dig(receipt, "spec.job.name") == name
    )
    return Job(lab.api, lab.run, namespace, name, uid, 0)


@pytest.mark.parametrize("name", ["policy.yaml", *READY_POLICIES])
def test_each_example_policy_is_accepted(name: str) -> None:
    command = ["kubectl-reclaim", "validate", str(EXAMPLES / name), "-o", "json"]
    verdict = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    assert verdict["verdict"] == "Accepted"


@pytest.mark.long
@pytest.mark.parametrize("name", READY_POLICIES)
def test_a_ready_policy_lends_an_owners_gpus_and_recalls_them(
    lab: Lab, cohort: Cohort, name: str
) -> None:
    owner, borrower = (cohort.tenant(queue, 8) for queue in READY_POLICIES[name])
    policy = yaml.safe_load(yaml.safe_load((EXAMPLES / name).read_text())["data"]["policy.yaml"])
    for tenant in policy.get("tenants", []):
        tenant["clusterQueue"] = f"{cohort.name}-{tenant['clusterQueue']}"
    cohort.policy({**policy, "cohort": cohort.name, "mode": "enforce"})
    wait_for_mode(cohort, "enforce")
    assert reclaim(lab, "doctor", cohort.name).stdout.endswith("0 problems, 0 warnings.\n")

    loan = cohort.submit(borrower, "loan", 8, pods=2, grace=30)
    loan.wait_running()
    cohort.submit(owner, "launch", 8)
    wait_for("the loan's recall", loan.recalls)
    assert wait_for("its cause", lambda: dig(loan.recalls()[0], "status.cause")) == "OwnerReturn"


def assert_owner_returned(demo: Demo, lab: Lab) -> None:
    owner = job(lab, "team-a", "launch")
    train, batch = job(lab, "team-b", "train"), job(lab, "team-b", "batch")
    (saved,), (ignored,) = train.recalls(), batch.recalls()

    step = dig(saved, "status.checkpoint.step")
    assert dig(saved, "status.checkpoint.verdict") == "Valid"
    assert dig(saved, "status.resume.step") == step
    train.wait_for_output(f"resumed from step {step}\n")
    assert dig(ignored, "status.checkpoint.verdict") == "Missing"
    assert dig(owner.start_receipt(), "status.verdict") == "Kept"
    order = [
        train.history("exit")[0],
        batch.history("sigterm")[0],
        batch.history("sigkill")[0],
        owner.history("start")[-1],
        train.history("start")[1],
    ]
    assert order == sorted(order, key=lambda event: event.time)

    demo.assert_said(
        r"team-b/batch +reclaimd +given 15 s of notice: the owner is back",
        rf"team-b/train +stdout +saved step {step}\n",
        rf"team-b/train +reclaimd +its checkpoint of step {step} is verified",
        r"team-b/batch +gpu-\d +SIGKILL",
        r"team-a/launch +reclaimd +promise Kept",
        rf"team-b/train +reclaimd +it resumed from step {step}\n",
        r"team-a +job-launch-\S+ +reserved +Kept",
        r"team-b +job-train-\S+ +OwnerReturn +\w+ +Valid +Resumed",
        r"team-b +job-batch-\S+ +OwnerReturn +\w+ +Missing +Unknown",
    )


def assert_script_made_way_and_resumed(demo: Demo, lab: Lab) -> None:
    script, urgent = job(lab, "team-a", "finetune"), job(lab, "team-a", "urgent")
    step = dig(script.recalls()[0], "status.checkpoint.step")
    _, again = own_history(script, "start")
    assert again.time > urgent.history("exit")[0].time

    next_logged = step // 10 * 10 + 10
    assert steps_printed(script, 1)[0] == next_logged > 10
    demo.assert_said(
        r"team-a/finetune +reclaimd +given 30 s of notice: its team has a more urgent job",
        rf"team-a/finetune +reclaimd +its checkpoint of step {step} is verified",
        r"team-a/urgent +reclaimd +promise Kept",
        rf"team-a/finetune +reclaimd +it resumed from step {step}\n",
        rf"team-a/finetune +stdout +step {next_logged}: loss",
        r"team-a +job-finetune-\S+ +Priority +\w+ +Valid +Resumed",
    )


def test_the_demo_plays_each_scene_from_the_examples_and_ends_on_ctrl_c(demo: Demo) -> None:
    lab = Lab(Path(demo.wait_for_match(r"are in (\S+)\. Ctrl-C")[1]))
    assert_owner_returned(demo, lab)
    assert_script_made_way_and_resumed(demo, lab)

    page = demo.log.with_suffix(".html").read_text()
    assert "3 kept, 0 missed" in page
    assert "StartReceipts: 5. ReclaimReceipts: 3." in page

    findings = json.loads(lab.kubectl("reclaim", "doctor", "-o", "json"))["findings"]
    assert [finding for finding in findings if finding["severity"] != "Note"] == []

    os.killpg(demo.process.pid, signal.SIGINT)
    assert demo.process.wait(60) == 0
    assert demo.log.read_text().endswith("The lab is stopped.\n")
    assert not lab.is_running()
