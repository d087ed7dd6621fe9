"""Puts into words what the nodes, the receipts and a job's own output say of it."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from lab import Event, Job, Object, dig, seconds
from lab.history import Kind

CAUSES = {"OwnerReturn": "the owner is back", "Priority": "its team has a more urgent job"}


class Fact(NamedTuple):
    key: object  # tells it from the job's other facts
    time: float
    source: str
    text: str


def facts_about(job: Job) -> Iterator[Fact]:
    for kind, tell in (("StartReceipt", _start), ("ReclaimReceipt", _recall)):
        for receipt in job.receipts(kind):
            for topic, time, text in tell(receipt["spec"], receipt["status"]):
                yield Fact((receipt["metadata"]["uid"], topic), seconds(time), "reclaimd", text)
    yield from _nodes(job)
    yield from _output(job)


def _span(since: str, until: str) -> str:
    return f"{seconds(until) - seconds(since):.1f} s"


def _start(spec: Object, status: Object) -> Iterator[tuple[object, str, str]]:
    claimed, promised = status.get("claimedAt", ""), status.get("promisedStart")
    if promised:
        text = f"it fits what its team owns: promised a start within {_span(claimed, promised)}"
        yield "promise", claimed, text
        if expected := status.get("expectedStart"):
            text = f"expected to start within {_span(claimed, expected)}"
            yield "estimate", dig(status, "estimates.0.time"), text

    quota = status.get("quota", {})
    if quota.get("decision") == "Admitted":
        gpus = f"{dig(quota, 'usage.0.quantity')} {quota['ownership'].lower()} GPUs"
        text = f"admitted on {gpus}, in class {spec['class']}"
        yield ("admitted", quota.get("attempt")), quota["decidedAt"], text
    elif quota.get("decision") == "Held":
        yield ("held", quota["reason"]), quota["decidedAt"], f"held: {quota['message']}"

    if promised and (started := status.get("actualStart")):
        text = f"promise {status['verdict']}: it started {_span(claimed, started)} after its claim"
        yield "verdict", max(started, quota["decidedAt"]), text


def _recall(spec: Object, status: Object) -> Iterator[tuple[object, str, str]]:
    noticed, checkpoint = status.get("noticeAt", ""), status.get("checkpoint", {})
    if noticed:
        cause = CAUSES.get(status["cause"], status["cause"])
        yield "notice", noticed, f"given {spec['noticeMilliseconds'] / 1000:g} s of notice: {cause}"
    if checkpoint.get("verdict") == "Valid":
        text = f"its checkpoint of step {checkpoint['step']} is verified"
        yield "checkpoint", checkpoint["reportedAt"], text
    if noticed and (evicted := status.get("evictedAt")):
        text = f"evicted after {_span(noticed, evicted)}; checkpoint: {checkpoint['verdict']}"
        yield "evicted", evicted, text
    if released := status.get("releasedAt"):
        yield "released", released, "its GPUs are free"
    if (resume := status.get("resume", {})).get("outcome") == "Resumed":
        yield "resumed", resume["time"], f"it resumed from step {resume['step']}"


def own_history(job: Job, kind: Kind | None = None) -> list[Event]:
    """Without the init container that `inject` adds. An example's container has its job's name."""
    return [event for event in job.history(kind) if event.container == job.name]


def printed(job: Job, start: Event) -> list[str]:
    """The whole lines that the job has written since that start, without the agent's own JSON."""
    lines = _log(job, start).read_text().split("\n")[:-1]
    return [line for line in lines if not line.startswith("{")]


def _log(job: Job, start: Event) -> Path:
    return job.run.pod_log(job.namespace, start.pod, start.uid, start.container)


def _nodes(job: Job) -> Iterator[Fact]:
    for event in own_history(job):
        text = {
            "start": "container started",
            "start-failed": "container could not start",
            "sigterm": "SIGTERM",
            "sigkill": "SIGKILL, since its grace is over",
            "exit": f"container exited with {event.exit_code}",
        }[event.kind]
        yield Fact(event, event.time, event.node, text)


def _output(job: Job) -> Iterator[Fact]:
    for start in own_history(job, "start"):
        for number, line in enumerate(printed(job, start)):
            yield Fact((start.uid, number), _log(job, start).stat().st_mtime, "stdout", line)
