"""A batch Job in a tenant's queue: its manifest, and a handle on what becomes of it."""

import json
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from . import events, history
from .api import Api
from .history import Event, Kind
from .layout import PROJECT, RunFolder
from .objects import GPU, QUEUE_LABEL, Object, dig, is_true, manifest, seconds
from .tenant import CHECKPOINT_CLAIM, LOCAL_QUEUE, Tenant
from .wait import wait_for

CHECKPOINT_DIR = "/checkpoints"
AGENT_VARIABLES = {
    "RECLAIM_CHECKPOINT_DIR": "reclaimd.io/checkpoint-dir",
    "RECLAIM_SAVE": "reclaimd.io/save",
    "RECLAIM_SIGNAL": "reclaimd.io/signal",
    "RECLAIM_SIGNAL_TARGET": "reclaimd.io/signal-target",
}

# Commands that run for ever. As in any container, PID 1 ignores a SIGTERM that it does not handle.
IDLE = ("sh", "-c", "trap 'exit 143' TERM; sleep infinity & wait")
STUBBORN = ("sleep", "infinity")

# The phases of a recall that runs its course.
PHASES = ("Planned", "Warned", "Checkpointed", "Evicted", "Released", "Resumed", "Settled")


def training(save_seconds: float = 0, save_every: int = 0) -> tuple[str, ...]:
    """The example job, for ever, at ten steps a second. By default it saves only on notice."""
    flags = (f"--steps={10**9}", f"--save-seconds={save_seconds}", f"--save-every={save_every}")
    return (sys.executable, "-I", "-S", str(PROJECT / "deploy/examples/train.py"), *flags)


def job_manifest(
    tenant: Tenant,
    name: str,
    *,
    gpus: int,
    pods: int = 1,
    command: Sequence[str] = IDLE,
    annotations: dict[str, str] | None = None,
    env: dict[str, str] | None = None,
    grace: int = 2,
    agent: bool = False,
) -> Object:
    """A Job of `pods` pods with `gpus` each.

    `annotations` go on the pod template. `agent` wraps the command in reclaim-agent, with
    /checkpoints as its folder.
    """
    annotations = annotations or {}
    variables: list[Object] = [{"name": key, "value": value} for key, value in (env or {}).items()]
    if agent:
        command = ["reclaim-agent", "run", "--", *command]
        annotations = {"reclaimd.io/checkpoint-dir": CHECKPOINT_DIR, **annotations}
        fields = {key: f"metadata.annotations['{a}']" for key, a in AGENT_VARIABLES.items()}
        variables += [
            {"name": key, "valueFrom": {"fieldRef": {"fieldPath": path}}}
            for key, path in fields.items()
        ]
    container = {
        "name": "main",
        "image": "unused",
        "command": list(command),
        "env": variables,
        "resources": {"limits": {GPU: gpus} if gpus else {}},
        "volumeMounts": [{"name": "checkpoints", "mountPath": CHECKPOINT_DIR, "subPath": name}],
    }
    volume = {"name": "checkpoints", "persistentVolumeClaim": {"claimName": CHECKPOINT_CLAIM}}
    template = {
        "metadata": {"annotations": annotations},
        "spec": {
            "restartPolicy": "Never",
            "terminationGracePeriodSeconds": grace,
            "containers": [container],
            "volumes": [volume],
        },
    }
    spec = {"parallelism": pods, "completions": pods, "backoffLimit": 0, "template": template}
    if pods > 1:
        spec["completionMode"] = "Indexed"
    labels = {QUEUE_LABEL: LOCAL_QUEUE}
    return manifest("batch/v1", "Job", name, tenant.namespace, labels=labels, spec=spec)


@dataclass(frozen=True, repr=False)
class Job:
    api: Api
    run: RunFolder
    namespace: str
    name: str
    uid: str
    submitted_at: float  # Unix seconds

    def __repr__(self) -> str:
        return f"job {self.namespace}/{self.name}"

    @property
    def checkpoints(self) -> Path:
        """The folder on the host that its pods see as /checkpoints."""
        return self.run.claim(self.namespace, CHECKPOINT_CLAIM) / self.name

    def get(self) -> Object:
        return self.api.get("Job", self.name, self.namespace)

    def workloads(self) -> list[Object]:
        selector = f"kueue.x-k8s.io/job-uid={self.uid}"
        return self.api.list("Workload", self.namespace, labels=selector)

    def workload(self) -> Object:
        """Waits for Kueue to create it, if need be."""
        return wait_for(f"the Workload of {self}", self.workloads)[0]

    def pods(self) -> list[Object]:
        selector = f"batch.kubernetes.io/controller-uid={self.uid}"
        return self.api.list("Pod", self.namespace, labels=selector)

    def receipts(self, kind: str) -> list[Object]:
        """Its StartReceipts or ReclaimReceipts, oldest first."""
        receipts = self.api.list(kind, self.namespace)
        mine = (receipt for receipt in receipts if dig(receipt, "spec.job.name") == self.name)
        return sorted(mine, key=lambda receipt: receipt["metadata"]["creationTimestamp"])

    def start_receipt(self) -> Object:
        """The newest one. Waits for reclaimd to write it, if need be."""
        description = f"the StartReceipt of {self}"
        return wait_for(description, lambda: self.receipts("StartReceipt"), 60, self.describe)[-1]

    def recalls(self) -> list[Object]:
        """Its ReclaimReceipts, in order."""
        return sorted(self.receipts("ReclaimReceipt"), key=lambda r: dig(r, "spec.number"))

    def hold(self) -> Object | None:
        """Why reclaimd holds it (`reason`, `message`, `until`, `since`), or None."""
        text = self.workload()["metadata"].get("annotations", {}).get("reclaimd.io/held")
        return dict(json.loads(text)) if text else None

    def agents(self) -> list[Object]:
        """The ReclaimAgents of its present pods."""
        names = (pod["metadata"]["name"] for pod in self.pods())
        return [a for name in names if (a := self.api.find("ReclaimAgent", name, self.namespace))]

    def notices(self) -> dict[str, float]:
        """The eviction time that each pod under notice has been told, by the pod's name."""
        metas = (pod["metadata"] for pod in self.pods())
        told = {m["name"]: m.get("annotations", {}).get("reclaimd.io/evict-at") for m in metas}
        return {name: seconds(at) for name, at in told.items() if at}

    def events(self) -> list[Object]:
        """The Kubernetes Events in which reclaimd speaks of it or its receipts, oldest first."""
        receipts = self.receipts("StartReceipt") + self.recalls()
        uids = {self.uid}
        for receipt in receipts:
            uids |= {dig(receipt, "metadata.uid"), dig(receipt, "spec.workload.uid")}
        return events.reported(self.api, self.namespace, uids)

    def history(self, kind: Kind | None = None) -> list[Event]:
        """What the nodes did to its containers, in order; all of it, or one kind."""
        events = history.read(self.run, self.namespace)
        return [e for e in events if e.job == self.name and kind in (None, e.kind)]

    def running(self) -> int:
        """How many of its pods have a process right now."""
        return len({start.uid for start in history.running(self.history())})

    def output(self) -> str:
        """What all its pods, past and present, have written."""
        return history.output(self.run, self.namespace, self.history())

    def wait_for_event(self, kind: Kind, count: int = 1, timeout: float = 60) -> Event:
        """Returns the count-th event of that kind."""
        description = f"{kind} number {count} of {self}"
        return wait_for(description, lambda: self.history(kind)[count - 1], timeout, self.describe)

    def wait_running(self, timeout: float = 60) -> None:
        """Until all its pods run, and the API server says so."""
        wanted: int = self.get()["spec"]["parallelism"]

        def all_run() -> bool:
            if self.running() < wanted:
                return False
            live = [pod for pod in self.pods() if not dig(pod, "metadata.deletionTimestamp")]
            return sum(dig(pod, "status.phase") == "Running" for pod in live) >= wanted

        wait_for(f"{self} to run", all_run, timeout, self.describe)

    def wait_for_output(self, text: str, timeout: float = 60) -> None:
        wait_for(f"{text!r} from {self}", lambda: text in self.output(), timeout, self.describe)

    def wait_complete(self, timeout: float = 60) -> None:
        description = f"{self} to complete"
        wait_for(description, lambda: is_true(self.get(), "Complete"), timeout, self.describe)

    def wait_for_verdict(self, verdict: str, timeout: float = 60) -> Object:
        """Returns its StartReceipt."""

        def receipt() -> Object:
            newest = self.receipts("StartReceipt")[-1]
            assert dig(newest, "status.verdict") == verdict
            return newest

        return wait_for(f"the verdict {verdict} on {self}", receipt, timeout, self.describe)

    def wait_for_phase(self, phase: str, number: int = 1, timeout: float = 60) -> Object:
        """Returns the ReclaimReceipt of that recall, once it is in the phase or past it."""
        wanted = PHASES[PHASES.index(phase) :] if phase in PHASES else (phase,)

        def receipt() -> Object:
            recall = self.recalls()[number - 1]
            assert dig(recall, "status.phase") in wanted
            return recall

        return wait_for(f"recall {number} of {self} to be {phase}", receipt, timeout, self.describe)

    def wait_held(self, reason: str | None = None, timeout: float = 60) -> Object:
        """Returns its hold, once it has one for this reason, or for any."""

        def hold() -> Object | None:
            found = self.hold()
            return found if found and reason in (None, found["reason"]) else None

        return wait_for(f"{self} to be held ({reason or 'at all'})", hold, timeout, self.describe)

    def wait_for_report(self, reason: str, timeout: float = 60) -> Object:
        """Returns the first of its `events` with this reason."""
        return wait_for(
            f"the Event {reason} about {self}",
            lambda: [event for event in self.events() if event["reason"] == reason],
            timeout,
            lambda: [(event["reason"], event["message"]) for event in self.events()],
        )[0]

    def delete(self) -> None:
        self.api.delete("Job", self.name, self.namespace)

    def describe(self) -> str:
        """Its state in a few lines, for a failure's message."""
        lines = []
        for workload in self.workloads():
            annotations = dig(workload, "metadata.annotations", {})
            lines.append(f"workload: active={dig(workload, 'spec.active')} {annotations}")
            for c in dig(workload, "status.conditions", []):
                lines.append(f"  {c['type']}={c['status']}: {c['message']}")
            for check in dig(workload, "status.admissionChecks", []):
                lines.append(f"  check {check['name']}={check['state']}: {check['message']}")
        for receipt in self.receipts("StartReceipt") + self.recalls():
            lines.append(f"{receipt['kind']}: {json.dumps(receipt.get('status'))}")
        for pod in self.pods():
            state = dig(pod, "status.containerStatuses.0.state") or dig(pod, "status.conditions")
            lines.append(f"pod {dig(pod, 'metadata.name')}: {state}")
        for event in self.history():
            lines.append(f"+{event.time - self.submitted_at:.2f} s {event.kind} {event.pod}")
        return "\n".join([*lines, *(f"| {line}" for line in self.output().splitlines()[-10:])])
