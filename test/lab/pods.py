"""Work that is no Job: plain Pods, pod groups, Deployments, and pods that Kueue does not manage."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

from .cohort import Cohort
from .job import IDLE, Job
from .node.container import WORK_LABEL
from .objects import GPU, QUEUE_LABEL, Object, dig, manifest
from .tenant import LOCAL_QUEUE, Tenant
from .wait import wait_for

GRACE_SECONDS = 2


@dataclass(frozen=True, repr=False)
class Pods(Job):
    """A handle like a Job's, on pods whose names all begin with its own."""

    count: int = 1

    def pods(self) -> list[Object]:
        return self.api.list("Pod", self.namespace, labels=f"{WORK_LABEL}={self.name}")

    def receipts(self, kind: str) -> list[Object]:
        receipts = self.api.list(kind, self.namespace)
        mine = (each for each in receipts if dig(each, "spec.job.name").startswith(self.name))
        return sorted(mine, key=lambda receipt: receipt["metadata"]["creationTimestamp"])

    def wait_running(self, timeout: float = 60) -> None:
        def all_run() -> bool:
            live = [pod for pod in self.pods() if not dig(pod, "metadata.deletionTimestamp")]
            return sum(dig(pod, "status.phase") == "Running" for pod in live) >= self.count

        wait_for(f"{self} to run", all_run, timeout, self.describe)

    def delete(self) -> None:
        self.api.delete("Deployment", self.name, self.namespace)
        self.api.delete("Pod", None, self.namespace, labels=f"{WORK_LABEL}={self.name}")


def plain_pod(cohort: Cohort, tenant: Tenant, name: str, gpus: int) -> Pods:
    return _create(cohort, name, 1, [_pod(tenant, name, name, _spec(gpus), _QUEUED)])


def pod_group(cohort: Cohort, tenant: Tenant, name: str, gpus: int, *, pods: int) -> Pods:
    labels = {**_QUEUED, "kueue.x-k8s.io/pod-group-name": name}
    members = [_pod(tenant, name, f"{name}-{n}", _spec(gpus), labels) for n in range(pods)]
    for pod in members:
        pod["metadata"]["annotations"] = {"kueue.x-k8s.io/pod-group-total-count": str(pods)}
    return _create(cohort, name, pods, members)


def deployment(cohort: Cohort, tenant: Tenant, name: str, gpus: int, *, pods: int) -> Pods:
    labels = {WORK_LABEL: name}
    template = {"metadata": {"labels": labels}, "spec": {**_spec(gpus), "restartPolicy": "Always"}}
    spec = {"replicas": pods, "selector": {"matchLabels": labels}, "template": template}
    obj = manifest("apps/v1", "Deployment", name, tenant.namespace, labels=_QUEUED, spec=spec)
    return _create(cohort, name, pods, [obj])


def unmanaged_pod(cohort: Cohort, tenant: Tenant, name: str, gpus: int, *, node: str) -> Pods:
    """It is in no queue, so it takes GPUs and no quota."""
    spec = {**_spec(gpus), "nodeSelector": {"kubernetes.io/hostname": node}}
    return _create(cohort, name, 1, [_pod(tenant, name, name, spec, {})])


_QUEUED = {QUEUE_LABEL: LOCAL_QUEUE}


def _spec(gpus: int) -> Object:
    resources = {"limits": {GPU: gpus}}
    container = {"name": "main", "image": "unused", "command": list(IDLE), "resources": resources}
    return {
        "restartPolicy": "Never",
        "terminationGracePeriodSeconds": GRACE_SECONDS,
        "containers": [container],
    }


def _pod(tenant: Tenant, work: str, name: str, spec: Object, labels: dict[str, str]) -> Object:
    labels = {WORK_LABEL: work, **labels}
    return manifest("v1", "Pod", name, tenant.namespace, labels=labels, spec=spec)


def _create(cohort: Cohort, name: str, count: int, objects: Sequence[Object]) -> Pods:
    submitted_at = time.time()
    meta, *_ = [cohort.api.create(obj)["metadata"] for obj in objects]
    return Pods(cohort.api, cohort.run, meta["namespace"], name, meta["uid"], submitted_at, count)
