"""Installs and starts Kueue, with the configuration and the feature gates that it ships with.

Only VisibilityOnDemand is off, since it listens on every address. One device class is mapped to
quota, and the webhooks leave out reclaimd's namespace.
"""

import os
import secrets

from .api import Api
from .control_plane import CLIENT_QPS, ControlPlane
from .layout import NAMESPACE as RECLAIMD_NAMESPACE
from .layout import is_thrifty, overrides, tools
from .objects import KUEUE, Object, condition, dig, manifest, merged
from .operators import Operator
from .process import Mount

NAMESPACE = "kueue-system"
DEVICE_CLASS, DEVICE_RESOURCE = "gpu.lab.reclaimd.io", "lab.reclaimd.io/gpu"


def version() -> tuple[int, ...]:
    return tuple(map(int, (tools() / "kueue-version").read_text().split(".")))


def start(plane: ControlPlane, api: Api) -> None:
    """Call once the other operators' kinds exist, or Kueue will be slow to notice them."""
    kueue = Operator(plane, api, "kueue")
    kueue.install(_adapt_webhook)
    # Its server of pending workloads cannot be kept to loopback.
    off = ["VisibilityOnDemand", *os.environ.get("RECLAIMD_LAB_GATES_OFF", "").split(",")]
    settings: Object = {"featureGates": dict.fromkeys(filter(None, off), False)}
    if version() >= (0, 19):
        mapping = {"name": DEVICE_RESOURCE, "deviceClassNames": [DEVICE_CLASS]}
        settings["resources"] = {"deviceClassMappings": [mapping]}
    if is_thrifty():
        settings["clientConnection"] = {"qps": CLIENT_QPS, "burst": CLIENT_QPS}
    settings = merged(settings, overrides("configuration"))
    # Kueue wants a certificate here even with its metrics off.
    certificates = Mount(str(plane.pki), "/etc/kueue/metrics/certs", read_only=True)
    text = kueue.start_configured(settings | kueue.own_certificates(), [certificates])
    data = {"controller_manager_config.yaml": text}
    api.create(manifest("v1", "ConfigMap", "kueue-manager-config", NAMESPACE, data=data))


def wait_until_ready(plane: ControlPlane, api: Api) -> None:
    """Ready means that its webhooks admit a queue and its controllers then report on it."""
    probe = manifest(KUEUE, "ClusterQueue", "lab-probe", spec={})
    plane.wait_for("Kueue's webhooks", lambda: api.create(probe))
    plane.wait_for("Kueue's controllers", lambda: api.get("ClusterQueue", "lab-probe")["status"])
    api.delete("ClusterQueue", "lab-probe")


def has_turned_away(api: Api, workload: Object) -> bool:
    """Whether Kueue found no quota for it. Of several alike, it tells only the first."""

    def shape(each: Object) -> object:
        spec = each["spec"]
        asked = [
            (s["count"], dig(s, "template.spec.containers.0.resources")) for s in spec["podSets"]
        ]
        return spec["queueName"], spec.get("priority"), asked

    tried = [workload]
    if not condition(workload, "QuotaReserved"):
        others = api.list("Workload", workload["metadata"]["namespace"])
        tried = [each for each in others if shape(each) == shape(workload)]
    return any(condition(each, "QuotaReserved").get("reason") == "Pending" for each in tried)


def force_relist(api: Api) -> None:
    """Edits the Workload kind, as an upgrade of Kueue does. About a second later the API server
    drops its cache of them, and with it the version from which any watch could go on."""
    patch = {"spec": {"names": {"categories": [f"edited-{secrets.token_hex(4)}"]}}}
    api.patch("CustomResourceDefinition", "workloads.kueue.x-k8s.io", None, patch)


def _adapt_webhook(hook: Object) -> bool:
    # reclaimd is installed while Kueue is still starting.
    if excluded := dig(hook, "namespaceSelector.matchExpressions.0.values"):
        excluded.append(RECLAIMD_NAMESPACE)
    return not (is_thrifty() and dig(hook, "rules.0.resources.0") in ("workloads", "pods"))
