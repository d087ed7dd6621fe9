"""A handle on work that is known by its pods' label, and pods that Kueue does not manage."""

import time
from dataclasses import dataclass

from .cohort import Cohort
from .job import IDLE, Job
from .node.container import WORK_LABEL
from .objects import GPU, Object, dig, manifest
from .tenant import Tenant
from .wait import wait_for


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
        self.api.delete("Pod", None, self.namespace, labels=f"{WORK_LABEL}={self.name}")


def unmanaged_pod(
    cohort: Cohort, tenant: Tenant, name: str, gpus: int, *, node: str, spec: Object | None = None
) -> Pods:
    """It is in no queue, so it takes GPUs and no quota. `spec` is added to the pod's."""
    resources = {"limits": {GPU: gpus}}
    container = {"name": "main", "image": "unused", "command": list(IDLE), "resources": resources}
    spec = {
        "restartPolicy": "Never",
        "terminationGracePeriodSeconds": 2,
        "nodeSelector": {"kubernetes.io/hostname": node},
        "containers": [container],
        **(spec or {}),
    }
    pod = manifest("v1", "Pod", name, tenant.namespace, labels={WORK_LABEL: name}, spec=spec)
    submitted_at = time.time()
    uid = cohort.api.create(pod)["metadata"]["uid"]
    return Pods(cohort.api, cohort.run, tenant.namespace, name, uid, submitted_at)
