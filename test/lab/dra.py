"""GPUs that come through DRA: what a driver would publish, and what a job asks for."""

from .cohort import LABEL, Cohort
from .kueue import DEVICE_CLASS
from .objects import GPU, Object, manifest
from .tenant import Tenant

DRA = "resource.k8s.io/v1"
DRIVER = "lab.reclaimd.io"
OWN = f"device.attributes['{DRIVER}']"


def add_class(cohort: Cohort, **spec: str) -> None:
    """The class that the lab's Kueue maps. Cohorts share it, and their flavors part its devices."""
    selector = {"cel": {"expression": f"device.driver == '{DRIVER}' && {OWN}.type == 'gpu'"}}
    cohort.api.apply(
        manifest(DRA, "DeviceClass", DEVICE_CLASS, spec={"selectors": [selector], **spec})
    )


def add_node(cohort: Cohort, gpus: int = 8, model: str = "h100") -> str:
    """A node that advertises no GPU. Its slice also has a device that the class leaves out."""
    (node,) = cohort.add_nodes(1, gpus=0)
    no_plugin = {key: {GPU: None} for key in ("capacity", "allocatable")}
    cohort.api.patch("Node", node, None, {"status": no_plugin}, subresource="status")
    types = {f"gpu-{n}": "gpu" for n in range(gpus)} | {"switch": "nvswitch"}
    devices = [
        {"name": name, "attributes": {"type": {"string": kind}, "model": {"string": model}}}
        for name, kind in types.items()
    ]
    pool = {"name": node, "generation": 1, "resourceSliceCount": 1}
    spec = {"driver": DRIVER, "nodeName": node, "pool": pool, "devices": devices}
    published = manifest(DRA, "ResourceSlice", node, labels={LABEL: cohort.name}, spec=spec)
    uid = cohort.api.get("Node", node)["metadata"]["uid"]
    owner = {"apiVersion": "v1", "kind": "Node", "name": node, "uid": uid}
    published["metadata"]["ownerReferences"] = [owner]
    cohort.api.create(published)
    return node


def claiming(tenant: Tenant, gpus: int, model: str | None = None) -> Object:
    """Makes a ResourceClaimTemplate, and returns the `pod_spec` that uses it."""
    name = f"gpus-{gpus}-{model or 'any'}"
    exactly: Object = {"deviceClassName": DEVICE_CLASS, "count": gpus}
    if model:
        exactly["selectors"] = [{"cel": {"expression": f"{OWN}.model == '{model}'"}}]
    spec = {"spec": {"devices": {"requests": [{"name": "gpu", "exactly": exactly}]}}}
    tenant.api.apply(manifest(DRA, "ResourceClaimTemplate", name, tenant.namespace, spec=spec))
    return {"resourceClaims": [{"name": "gpus", "resourceClaimTemplateName": name}]}
