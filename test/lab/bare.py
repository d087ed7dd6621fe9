"""What a job's controller and a kubelet would do for a bare Workload, at the least cost."""

import time

from .api import Api
from .node import INERT_LABEL
from .objects import Object, condition, manifest, timestamp


def pod_spec(requests: Object) -> Object:
    resources = dict.fromkeys(("requests", "limits"), requests)
    container = {"name": "main", "image": "unused", "resources": resources}
    return {"restartPolicy": "Never", "terminationGracePeriodSeconds": 1, "containers": [container]}


def pod_manifest(workload: str, namespace: str, pod_set: str, spec: Object) -> Object:
    """A pod that is only an API object. Its `spec` should name a node."""
    labels = {INERT_LABEL: "true", "kueue.x-k8s.io/podset": pod_set}
    pod = manifest("v1", "Pod", f"{workload}-{time.time_ns():x}", namespace, labels=labels)
    pod["metadata"]["annotations"] = {"kueue.x-k8s.io/workload": workload}
    return pod | {"spec": spec}


def report_running(api: Api, pod: Object) -> None:
    state = {"running": {"startedAt": timestamp(time.time())}}
    container = {"name": "main", "image": "", "imageID": "", "ready": True, "restartCount": 0}
    patch = {"status": {"phase": "Running", "containerStatuses": [container | {"state": state}]}}
    meta = pod["metadata"]
    api.patch("Pod", meta["name"], meta["namespace"], patch, subresource="status")


def complete_eviction(api: Api, workload: Object) -> None:
    """Gives back the quota of a Workload that is Evicted. It conflicts if that has changed."""
    evicted, meta = condition(workload, "Evicted"), workload["metadata"]
    changes = {
        "QuotaReserved": {"status": "False", "reason": "Pending"},
        "Admitted": {"status": "False", "reason": "NoReservation"},
        "Requeued": {"status": str(evicted["reason"] == "Preempted")},
    }
    conditions = [c for c in workload["status"]["conditions"] if c["type"] not in changes]
    conditions += [evicted | {"type": kind} | change for kind, change in changes.items()]
    patch = {
        "metadata": {"resourceVersion": meta["resourceVersion"]},
        "status": {"admission": None, "conditions": conditions},
    }
    api.patch("Workload", meta["name"], meta["namespace"], patch, subresource="status")
