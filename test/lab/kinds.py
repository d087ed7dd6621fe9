"""A job of any kind, run by its real operator: its manifests, and a handle on what becomes of it.

    loan = kinds.submit(cohort, borrower, "JobSet", "loan", gpus=4, pods=2)

To edit or inject a job first, call `manifests` and then `create`.
"""

import copy
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from .api import ApiError
from .cohort import Cohort
from .job import IDLE, job_manifest
from .node.container import WORK_LABEL
from .objects import QUEUE_LABEL, Object, dig, manifest, merged
from .pods import Pods
from .tenant import LOCAL_QUEUE, Tenant
from .wait import wait_for

TRAINER = "trainer.kubeflow.org/v1alpha1"


@dataclass(frozen=True, repr=False)
class Work(Pods):
    """`count` and `pods` take in a Ray cluster's head, and a RayJob's submitter."""

    kind: str = ""  # of the object that its user made: a pod group's is Pod

    def get(self) -> Object:
        return self.api.get(self.kind, self.name, self.namespace)

    def workloads(self) -> list[Object]:
        """A LeaderWorkerSet has one for each group, and a Deployment one for each pod."""
        uids = {self.uid, *(pod["metadata"]["uid"] for pod in self.pods())}
        return [
            workload
            for workload in self.api.list("Workload", self.namespace)
            if any(owner["uid"] in uids for owner in dig(workload, "metadata.ownerReferences", []))
        ]

    def delete(self) -> None:
        if self.kind == "Pod":
            super().delete()
            # Kueue would wait for a group's pods to be replaced.
            self.api.delete("Workload", self.name, self.namespace)
        else:
            self.api.delete(self.kind, self.name, self.namespace)


@dataclass(frozen=True)
class _Order:
    cohort: Cohort
    namespace: str
    name: str
    pods: int
    job: Object  # the spec of a Job that would do the same

    def template(self, **spec: object) -> Object:
        return merged(copy.deepcopy(self.job["template"]), {"spec": spec})

    def queued(self, api_version: str, kind: str, spec: Object) -> Object:
        labels = {QUEUE_LABEL: LOCAL_QUEUE}
        return manifest(api_version, kind, self.name, self.namespace, labels=labels, spec=spec)


def submit(
    cohort: Cohort, tenant: Tenant, kind: str, name: str, gpus: int = 1, **options: Any
) -> Work:
    """Creates it, and does not wait. `options` are for `manifests`."""
    return create(cohort, manifests(cohort, tenant, kind, name, gpus, **options))


def manifests(
    cohort: Cohort,
    tenant: Tenant,
    kind: str,
    name: str,
    gpus: int = 1,
    *,
    pods: int = 1,
    **options: Any,
) -> list[Object]:
    """One of KINDS, with `pods` pods of `gpus` each. `options` are for `job_manifest`.

    The job itself comes last, after a TrainJob's runtime. A LeaderWorkerSet has one group, a Pod
    is always alone, and a Ray cluster also has a head with no GPU.
    """
    job = job_manifest(tenant, name, gpus=gpus, pods=pods, **options)["spec"]
    job["template"]["metadata"]["labels"] = {WORK_LABEL: name}
    return KINDS[kind](_Order(cohort, tenant.namespace, name, pods, job))


def create(cohort: Cohort, objects: Sequence[Object], pods: int | None = None) -> Work:
    """Creates what `manifests` gave. `pods` is how many are to run, if an edit has hidden that."""
    submitted_at = time.time()
    *_, job = [wait_for(f"{o['kind']} to be accepted", partial(_try, cohort, o)) for o in objects]
    meta, kind = job["metadata"], job["kind"]
    name = dig(meta, "labels", {}).get(WORK_LABEL, meta["name"])
    count = pods or (len(objects) if kind == "Pod" else _count(job))
    return Work(
        cohort.api, cohort.run, meta["namespace"], name, meta["uid"], submitted_at, count, kind
    )


def _try(cohort: Cohort, obj: Object) -> Object:
    try:
        return cohort.api.create(obj)
    except ApiError as error:
        # The webhooks look for a TrainJob's runtime in their caches.
        if obj["kind"] == "TrainJob" and "not found" in error.message:
            raise LookupError(error.message) from error
        raise


def _count(job: Object) -> int:
    spec = job["spec"].get("rayClusterSpec", job["spec"])
    if "headGroupSpec" in spec:
        helpers = 2 if job["kind"] == "RayJob" else 1
        return helpers + sum(int(group["replicas"]) for group in spec["workerGroupSpecs"])
    if roles := spec.get("replicatedJobs"):
        return sum(role["replicas"] * dig(role, "template.spec.parallelism") for role in roles)
    replicas = dig(spec, "trainer.numNodes") or spec.get("parallelism", spec.get("replicas"))
    return int(replicas * dig(spec, "leaderWorkerTemplate.size", 1))


def _job(order: _Order) -> list[Object]:
    return [order.queued("batch/v1", "Job", order.job)]


def _job_set(order: _Order) -> list[Object]:
    roles = [{"name": "workers", "replicas": 1, "template": {"spec": order.job}}]
    return [order.queued("jobset.x-k8s.io/v1alpha2", "JobSet", {"replicatedJobs": roles})]


def _train_job(order: _Order) -> list[Object]:
    template = order.template()
    dig(template, "spec.containers.0")["name"] = "node"
    job = {
        "metadata": {"labels": {"trainer.kubeflow.org/trainjob-ancestor-step": "trainer"}},
        "spec": {"backoffLimit": 0, "template": template},
    }
    runtime = {
        "mlPolicy": {"numNodes": 1},
        "template": {"spec": {"replicatedJobs": [{"name": "node", "template": job}]}},
    }
    spec = {
        "runtimeRef": {"kind": "TrainingRuntime", "name": order.name},
        "trainer": {"numNodes": order.pods},
    }
    return [
        manifest(TRAINER, "TrainingRuntime", order.name, order.namespace, spec=runtime),
        order.queued(TRAINER, "TrainJob", spec),
    ]


def _ray_cluster_spec(order: _Order) -> Object:
    # Pods with no GPU get no flavor's selector, and could land on another cohort's nodes.
    head, worker = order.template(nodeSelector=order.cohort.labels), order.template()
    dig(head, "spec.containers.0")["resources"] = {}
    for template in (head, worker):
        template["metadata"]["annotations"]["ray.io/overwrite-container-cmd"] = "true"
    group = {"groupName": "workers", "replicas": order.pods, "minReplicas": 0, "maxReplicas": 64}
    return {
        "headGroupSpec": {"rayStartParams": {}, "template": head},
        "workerGroupSpecs": [{**group, "rayStartParams": {}, "template": worker}],
    }


def _ray_cluster(order: _Order) -> list[Object]:
    return [order.queued("ray.io/v1", "RayCluster", _ray_cluster_spec(order))]


def _ray_job(order: _Order) -> list[Object]:
    # The default command would look the head's name up, in the machine's resolver.
    submitter = {
        "restartPolicy": "Never",
        "terminationGracePeriodSeconds": order.template()["spec"]["terminationGracePeriodSeconds"],
        "nodeSelector": order.cohort.labels,
        "containers": [{"name": "submitter", "image": "unused", "command": list(IDLE)}],
    }
    spec = {
        "entrypoint": "unused",
        "shutdownAfterJobFinishes": True,
        "rayClusterSpec": _ray_cluster_spec(order),
        "submitterPodTemplate": {
            "metadata": {"labels": {WORK_LABEL: order.name}},
            "spec": submitter,
        },
    }
    return [order.queued("ray.io/v1", "RayJob", spec)]


def _leader_worker_set(order: _Order) -> list[Object]:
    group = {"size": order.pods, "workerTemplate": order.template(restartPolicy="Always")}
    spec = {"replicas": 1, "leaderWorkerTemplate": group}
    return [order.queued("leaderworkerset.x-k8s.io/v1", "LeaderWorkerSet", spec)]


def _replicas(kind: str, order: _Order) -> list[Object]:
    spec = {
        "replicas": order.pods,
        "selector": {"matchLabels": {WORK_LABEL: order.name}},
        "template": order.template(restartPolicy="Always"),
    }
    return [order.queued("apps/v1", kind, spec)]


def _pod(order: _Order) -> list[Object]:
    return [merged(order.queued("v1", "Pod", {}), order.template())]


def _pod_group(order: _Order) -> list[Object]:
    group = {
        "labels": {"kueue.x-k8s.io/pod-group-name": order.name},
        "annotations": {"kueue.x-k8s.io/pod-group-total-count": str(order.pods)},
    }
    return [
        merged(_pod(order)[0], {"metadata": {**group, "name": f"{order.name}-{n}"}})
        for n in range(order.pods)
    ]


KINDS: dict[str, Callable[[_Order], list[Object]]] = {
    "Job": _job,
    "JobSet": _job_set,
    "TrainJob": _train_job,
    "RayJob": _ray_job,
    "RayCluster": _ray_cluster,
    "LeaderWorkerSet": _leader_worker_set,
    "StatefulSet": partial(_replicas, "StatefulSet"),
    "Deployment": partial(_replicas, "Deployment"),
    "Pod": _pod,
    "PodGroup": _pod_group,
}
