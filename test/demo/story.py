"""What the operator and the two teams do. All that follows from it is the narrator's to tell."""

import json
import os
import re
import shlex
import textwrap
import time
from functools import partial
from pathlib import Path

import yaml

from lab import NAMESPACE, PROJECT, Job, Lab, Object, dig, is_true, merged, wait_for
from lab.frameworks import installed
from lab.node import node_manifest
from lab.witness import is_open

from .facts import own_history, printed
from .narrator import PATIENCE_SECONDS, Narrator

EXAMPLES = Path("deploy/examples")
NODES = ("gpu-1", "gpu-2")
GPUS_PER_NODE = 8

# Long enough that the checkpoint holds work worth keeping.
HEAD_START_SECONDS = 3


def install_images() -> None:
    """The lab pulls no image. It puts a folder of programs on the container's PATH instead."""
    images = {"example.com/transformers:1": f"{installed('torch')}/bin"}
    settings = json.loads(os.environ.get("RECLAIMD_LAB_SETTINGS", "{}"))
    os.environ["RECLAIMD_LAB_SETTINGS"] = json.dumps(merged(settings, {"images": images}))


def play(lab: Lab, report: Path) -> None:
    heading("1. team-a owns 16 GPUs, and is promised a start within two minutes. They are idle.")
    set_up(lab)
    print(
        "\nEach timed line below names a job, and who says so: reclaimd, a node or the job itself."
    )

    narrator = Narrator()
    play_an_owners_return(lab, narrator)
    play_an_urgent_job(lab, narrator)

    heading("8. The receipts.")
    show(lab, "get", "startreceipts", "-A")
    print()
    show(lab, "get", "reclaimreceipts", "-A")

    heading("9. The report: utilization beside promises kept, and what the recalls cost.")
    write_report(lab, report)


def play_an_owners_return(lab: Lab, narrator: Narrator) -> None:
    heading("2. team-b borrows them for two jobs. One has code to save; the other ignores notice.")
    train, batch = (submit(lab, f"job-{kind}-agent.yaml") for kind in ("with", "without"))
    narrator.follow(train, batch)
    narrator.until("both loans to run", lambda: train.running() and batch.running())
    return_at = time.monotonic() + HEAD_START_SECONDS
    narrator.until("the owner's return", lambda: time.monotonic() >= return_at)

    heading("3. THE OWNER RETURNS: team-a wants all 16.")
    owner = submit(lab, "job-owner.yaml")
    narrator.follow(train, batch, owner)
    see_promise_kept(narrator, owner)
    saved = see_saved(narrator, train, "OwnerReturn")
    see_recalled(narrator, batch, "OwnerReturn")

    heading("4. When team-a is done, the GPUs are lent again.")
    see_resumed(narrator, train, saved)
    narrator.until("train to say so", lambda: f"resumed from step {saved}\n" in train.output())
    narrator.until("batch to run again", lambda: dig(batch.recalls()[0], "status.resume.time"))

    print()
    show(lab, "delete", "jobs", "--all", "-n", train.namespace)
    narrator.follow()
    for job in (train, batch):
        wait_for(f"{job} to leave", partial(has_left, job), PATIENCE_SECONDS, job.describe)


def play_an_urgent_job(lab: Lab, narrator: Narrator) -> None:
    heading("5. team-a runs finetune.py, a Transformers script with no code to save or resume.")
    finetune = submit(lab, "job-finetune.yaml", injected=True)
    narrator.follow(finetune)
    narrator.until("it to train", lambda: steps_printed(finetune, 0)[1])

    heading("6. AN URGENT JOB of the same team needs all 16 GPUs.")
    urgent = submit(lab, "job-urgent.yaml")
    narrator.follow(finetune, urgent)
    see_promise_kept(narrator, urgent)
    saved = see_saved(narrator, finetune, "Priority")

    heading("7. THE UNMODIFIED SCRIPT RESUMES when the urgent job is done.")
    see_resumed(narrator, finetune, saved)
    first = narrator.until("it to train again", lambda: steps_printed(finetune, 1)[0])
    narrator.insist(f"{finetune} to go on from step {saved}, not to print {first}", first > saved)


def see_promise_kept(narrator: Narrator, job: Job) -> None:
    narrator.until(f"{job} to start", lambda: dig(job.start_receipt(), "status.actualStart"))
    narrator.insist(f"{job} to start in time", dig(job.start_receipt(), "status.verdict") == "Kept")


def see_recalled(narrator: Narrator, job: Job, cause: str) -> Object:
    """Returns the status of its recall, which is whole once its GPUs are free."""
    narrator.until(f"{job} to be recalled", lambda: dig(job.recalls()[0], "status.releasedAt"))
    status: Object = job.recalls()[0]["status"]
    narrator.insist(f"the cause {cause} for {job}", status["cause"] == cause)
    return status


def see_saved(narrator: Narrator, job: Job, cause: str) -> int:
    """Returns the step."""
    checkpoint = see_recalled(narrator, job, cause)["checkpoint"]
    narrator.insist(f"{job} to save", checkpoint["verdict"] == "Valid")
    return int(checkpoint["step"])


def see_resumed(narrator: Narrator, job: Job, step: int) -> None:
    def shown() -> Object | None:
        resume: Object = job.recalls()[0]["status"]["resume"]
        return resume if resume["outcome"] != "Unknown" else None

    resume = narrator.until(f"{job} to resume", shown)
    is_so = (resume["outcome"], resume.get("step")) == ("Resumed", step)
    narrator.insist(f"{job} to resume from step {step}", is_so)


def steps_printed(job: Job, start: int) -> list[int]:
    lines = printed(job, own_history(job, "start")[start])
    return [int(match[1]) for line in lines if (match := re.match(r"step (\d+):", line))]


def has_left(job: Job) -> bool:
    return not job.workloads() and not is_open(job.start_receipt())


def write_report(lab: Lab, page: Path) -> None:
    page.parent.mkdir(parents=True, exist_ok=True)
    for form, path in (("svg", page.with_suffix(".svg")), ("html", page)):
        print(f"$ kubectl reclaim report -o {form} > {shlex.quote(os.path.relpath(path))}")
        path.write_text(lab.kubectl("reclaim", "report", "-o", form))
    print(f"\nOpen {page.resolve().as_uri()}", flush=True)


def set_up(lab: Lab) -> None:
    show(lab, "apply", "-k", EXAMPLES)
    labels = lab.api.get("ResourceFlavor", "h100")["spec"]["nodeLabels"]
    for name in NODES:
        lab.api.create(node_manifest(name, GPUS_PER_NODE, labels))

    def verdict() -> str:
        annotations = lab.api.get("ConfigMap", "fleet", NAMESPACE)["metadata"]["annotations"]
        return str(json.loads(annotations["reclaimd.io/status"])["message"])

    def queues_are_active() -> bool:
        return all(is_true(queue, "Active") for queue in lab.api.list("LocalQueue"))

    print(f"  reclaimd on the policy: {wait_for('a verdict on the policy', verdict)}")
    wait_for("the queues to be active", queues_are_active)


def submit(lab: Lab, file: str, *, injected: bool = False) -> Job:
    submitted_at = time.time()
    if injected:
        print(f"$ kubectl reclaim inject -f {EXAMPLES / file} | kubectl create -f -", flush=True)
        text = lab.kubectl("reclaim", "inject", "-f", str(PROJECT / EXAMPLES / file))
        print(f"  {lab.kubectl('create', '-f', '-', stdin=text)}", end="", flush=True)
    else:
        show(lab, "create", "-f", EXAMPLES / file)
    named = yaml.safe_load((PROJECT / EXAMPLES / file).read_text())["metadata"]
    uid = lab.api.get("Job", named["name"], named["namespace"])["metadata"]["uid"]
    return Job(lab.api, lab.run, named["namespace"], named["name"], uid, submitted_at)


def show(lab: Lab, *arguments: str | Path) -> None:
    """Runs the real kubectl as if from the top of the checkout, and prints what it says."""
    print(f"$ kubectl {shlex.join(map(str, arguments))}", flush=True)
    output = lab.kubectl(*(str(PROJECT / a) if isinstance(a, Path) else a for a in arguments))
    print(textwrap.indent(output, "  "), end="", flush=True)


def heading(text: str) -> None:
    print(f"\n{text}\n", flush=True)
