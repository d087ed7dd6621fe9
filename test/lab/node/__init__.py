"""Simulated nodes. A Node is only an API object, and one process acts for the kubelets of all.

A pod's command is found on PATH, and runs as PID 1 of its own namespace. It sees the host's files
read-only, with a private /tmp and /run. It shares the host's network, so it should listen only on
its pod's own 127.x.y.z. Only a container that adds capabilities is limited to a runtime's, and has
its own /dev/shm.

Variables, tokens, the usual volumes, init containers, sidecars, restarts (after 0.1 to 5 s), HTTP
readiness probes, termination messages and grace periods work as on a kubelet. Grace counts from the
SIGTERM, is at least 2 s for each container, and is never shortened, even by a forced deletion.
There are no resource limits, users, liveness probes or lifecycle hooks. Tokens are not renewed, and
ConfigMap and Secret volumes are not updated.

An image whose name starts with missing/ gives ErrImagePull. The file hosts/NODE/broken-runtime
gives each GPU container there a StartError, with its text. `Cohort.silence_node` loses a node.
"""

import threading
from collections.abc import Sequence

from ..addresses import pod_addresses
from ..api import Api
from ..layout import RunFolder
from ..objects import GPU, Object, manifest
from .patience import PatientApi
from .pod import Pod
from .storage import provision_claims

INERT_LABEL = "lab.reclaimd.io/inert"  # no node runs such a pod, or reports on it


def node_manifest(
    name: str, gpus: int, labels: dict[str, str], taints: Sequence[str] = ()
) -> Object:
    """`taints` are keys, with the effect NoSchedule."""
    capacity = {"cpu": "256", "memory": "2Ti", "pods": "250", GPU: str(gpus)}
    status = {
        "capacity": capacity,
        "allocatable": capacity,
        "addresses": [{"type": "InternalIP", "address": "127.0.0.1"}],
        "conditions": [{"type": "Ready", "status": "True", "reason": "Simulated"}],
    }
    labels = {"kubernetes.io/hostname": name, "kubernetes.io/os": "linux", **labels}
    spec = {"taints": [{"key": key, "effect": "NoSchedule"} for key in taints]}
    return manifest("v1", "Node", name, labels=labels, spec=spec, status=status)


def simulate(api: Api, run: RunFolder) -> None:
    """Runs every bound pod and binds every PersistentVolumeClaim, in threads, from now on."""
    api = PatientApi(api.address, api.tls, api.headers, restarts=run.restarts)
    for job in (_run_pods, provision_claims):
        threading.Thread(target=job, args=[api, run], daemon=True).start()


def _run_pods(api: Api, run: RunFolder) -> None:
    addresses = pod_addresses()
    pods: dict[str, Pod] = {}
    for event, obj in api.watch("Pod", labels=f"!{INERT_LABEL}", fields="spec.nodeName!="):
        uid = obj["metadata"]["uid"]
        if event == "DELETED":
            if pod := pods.pop(uid, None):
                pod.removed()
        elif uid in pods:
            pods[uid].changed(obj)
        else:
            pods[uid] = Pod(api, run, obj, next(addresses))
            threading.Thread(target=pods[uid].live, daemon=True).start()
