"""The real operators of JobSet, Kubeflow Trainer, LeaderWorkerSet and KubeRay, on loopback.

Each has the configuration, roles and webhooks that its Go module ships, but no leader election,
metrics or probes. KubeRay adds no probes and no init container to pods, and Ray itself does not
run. Make Ray objects with kinds.py, since KubeRay's own commands would look up cluster names in the
machine's resolver. PyTorchJob's operator is left out: its webhook cannot be kept to loopback.
"""

import base64
import json
import socket
from collections.abc import Callable, Sequence
from functools import partial

import yaml

from . import ray_dashboard
from .addresses import free_port
from .api import Api
from .control_plane import ControlPlane
from .layout import tools
from .objects import RBAC, Object, binding, manifest, merged
from .process import Mount

JOB_GROUPS = ["jobset.x-k8s.io", "trainer.kubeflow.org", "leaderworkerset.x-k8s.io", "ray.io"]
JOB_RESOURCES = ["jobsets", "trainjobs", "leaderworkersets", "rayjobs", "rayclusters"]


class Operator:
    """A program among the lab's tools, with the manifests that `bundle.py` took from its module."""

    def __init__(self, plane: ControlPlane, api: Api, name: str) -> None:
        self._plane, self._api, self._name = plane, api, name
        self._objects = json.loads((tools() / "manifests" / f"{name}.json").read_text())
        self._port = free_port()

    def install(self, adapt_webhook: Callable[[Object], bool] = lambda _: True) -> None:
        """Its kinds, account and webhooks. `adapt_webhook` may edit one, or leave it out."""
        self._install_kinds()
        self._install_account()
        self._install_webhooks(adapt_webhook)

    def own_certificates(self) -> Object:
        """The settings that give it the lab's certificate."""
        webhook = {"certDir": str(self._plane.pki)}
        return {"webhook": webhook, "internalCertManagement": {"enable": False}}

    def start_configured(self, settings: Object, mounts: Sequence[Mount] = ()) -> str:
        """Returns its configuration: what it ships with, but for its addresses and `settings`."""
        (shipped,) = self._of_kind("Configuration")
        loopback = {
            "health": {"healthProbeBindAddress": "0"},
            "metrics": {"bindAddress": "0"},
            "webhook": {"host": "127.0.0.1", "port": self._port},
            "leaderElection": {"leaderElect": False},
        }
        file = self._plane.run.path / f"{self._name}.yaml"
        file.write_text(yaml.safe_dump(merged(merged(shipped, loopback), settings)))
        self.start({"config": file}, mounts)
        return file.read_text()

    def start(
        self, flags: Object, mounts: Sequence[Mount] = (), env: dict[str, str] | None = None
    ) -> None:
        flags = {**flags, "kubeconfig": self._plane.run.kubeconfig(self._name)}
        self._plane.start(self._name, flags, mounts, env)

    def wait_for_webhooks(self) -> None:
        def listens() -> bool:
            with socket.create_connection(("127.0.0.1", self._port)):
                return True

        self._plane.wait_for(f"the webhooks of {self._name}", listens)

    def _of_kind(self, *kinds: str) -> list[Object]:
        return [obj for obj in self._objects if obj["kind"] in kinds]

    def _install_kinds(self) -> None:
        crds = self._of_kind("CustomResourceDefinition")
        for crd in crds:
            # Serving only the stored version spares the conversion webhook.
            crd["spec"]["versions"] = [v for v in crd["spec"]["versions"] if v["storage"]]
            self._api.create(crd)
        for crd in crds:
            kind = crd["spec"]["names"]["kind"]
            self._plane.wait_for(f"the kind {kind}", partial(self._api.path, kind))

    def _install_account(self) -> None:
        namespace, name = f"{self._name}-system", f"{self._name}-controller-manager"
        self._api.create(manifest("v1", "Namespace", namespace))
        self._api.create(manifest("v1", "ServiceAccount", name, namespace))
        account = {"kind": "ServiceAccount", "name": name, "namespace": namespace}
        for role in self._of_kind("ClusterRole", "Role"):
            title = f"{self._name}-{role['metadata']['name']}"
            scope = namespace if role["kind"] == "Role" else None
            self._api.create(manifest(RBAC, "ClusterRole", title, rules=role["rules"]))
            self._api.create(binding(title, scope, title, account))
        self._plane.write_kubeconfig(self._name, self._api.token(namespace, name))

    def _install_webhooks(self, adapt: Callable[[Object], bool]) -> None:
        ca = base64.b64encode(self._plane.run.ca.read_bytes()).decode()
        kinds = ("MutatingWebhookConfiguration", "ValidatingWebhookConfiguration")
        for configuration in self._of_kind(*kinds):
            configuration["metadata"] = {"name": self._name}
            configuration["webhooks"] = list(filter(adapt, configuration["webhooks"]))
            for hook in configuration["webhooks"]:
                url = f"https://127.0.0.1:{self._port}{hook['clientConfig']['service']['path']}"
                hook["clientConfig"] = {"url": url, "caBundle": ca}
            if configuration["webhooks"]:
                self._api.create(configuration)


def start(plane: ControlPlane, api: Api) -> list[Operator]:
    """Returns those that have webhooks to wait for."""
    jobset, lws, trainer, kuberay = (
        Operator(plane, api, name) for name in ("jobset", "lws", "trainer", "kuberay")
    )
    for operator in (jobset, lws):
        operator.install()
        operator.start_configured(operator.own_certificates())

    trainer.install()
    certificates = Mount(str(plane.pki), "/tmp/k8s-webhook-server/serving-certs", read_only=True)
    trainer.start_configured({"certManagement": {"enable": False}}, [certificates])

    kuberay.install(lambda _: False)  # as in its own default installation
    kuberay.start(
        {"metrics-addr": 0, "health-probe-bind-address": 0, "enable-leader-election": "false"},
        env={
            # Each would run Ray's own programs, or look up a name in the cluster's DNS.
            "ENABLE_PROBES_INJECTION": "false",
            "ENABLE_INIT_CONTAINER_INJECTION": "false",
            "HTTP_PROXY": ray_dashboard.serve(api),
        },
    )

    rule = {"apiGroups": JOB_GROUPS, "resources": JOB_RESOURCES, "verbs": ["*"]}
    labels = {"rbac.authorization.k8s.io/aggregate-to-edit": "true"}
    api.create(manifest(RBAC, "ClusterRole", "lab-edit-jobs", labels=labels, rules=[rule]))
    return [jobset, lws, trainer]
