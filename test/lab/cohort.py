"""A Kueue cohort with its own flavor and nodes, so that many can share one control plane."""

import hashlib
import json
import secrets
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import yaml

from . import history
from .api import Api
from .job import Job, job_manifest
from .layout import NAMESPACE, RunFolder, with_parent
from .node import node_manifest, silence
from .objects import KUEUE, Object, dig, is_true, manifest, merged
from .quota import Quota, resource_groups
from .reclaimd import Reclaimd
from .tenant import CHECKPOINT_CLAIM, LOCAL_QUEUE, Tenant, tenant_manifests
from .wait import wait_for

LABEL = "lab.reclaimd.io/cohort"
FLAVOR_LABEL = "lab.reclaimd.io/flavor"
GPUS_PER_NODE = 8
# Owners come before what they own, which they would otherwise make again.
JOB_KINDS = (
    *("TrainJob", "JobSet", "RayJob", "RayCluster", "LeaderWorkerSet"),
    *("StatefulSet", "Deployment", "Job", "Pod", "Workload"),
)
DUMPED_KINDS = (*JOB_KINDS, "StartReceipt", "ReclaimReceipt", "ReclaimAgent", "Event")


class Cohort:
    """With no name it makes one up, and puts that before the names of its tenants."""

    def __init__(self, api: Api, run: RunFolder, name: str | None = None) -> None:
        self.api = api
        self.run = run
        self.name = name or f"c{secrets.token_hex(3)}"
        self.flavor = self.name
        self.labels = {LABEL: self.name}
        self.tenants: list[Tenant] = []
        self.nodes: list[str] = []
        self._prefix = "" if name else f"{self.name}-"
        self._node_gpus = 0
        self._quota_gpus = 0
        self._nodes_follow_quota = True
        self._log_tail = Reclaimd(api, run).log_tail
        spec = {"nodeLabels": self.labels}
        api.create(manifest(KUEUE, "ResourceFlavor", self.flavor, labels=self.labels, spec=spec))

    def add_flavor(self, name: str, *, levels: Sequence[str] = ()) -> str:
        """Makes a flavor, to use instead of the cohort's own, and returns its whole name.

        `levels` are the node labels of its Kueue Topology, widest first.
        """
        name = self._prefix + name
        spec: Object = {"nodeLabels": {FLAVOR_LABEL: name}}
        if levels:
            topology = {"levels": [{"nodeLabel": level} for level in levels]}
            self.api.create(manifest(KUEUE, "Topology", name, labels=self.labels, spec=topology))
            spec["topologyName"] = name
        self.api.create(manifest(KUEUE, "ResourceFlavor", name, labels=self.labels, spec=spec))
        return name

    def add_nodes(
        self,
        count: int,
        gpus: int = GPUS_PER_NODE,
        labels: dict[str, str] | None = None,
        *,
        flavor: str | None = None,
        taints: Sequence[str] = (),
    ) -> list[str]:
        """Call before the first tenant to choose the nodes; otherwise they follow the quota.

        `taints` are keys, with the effect NoSchedule.
        """
        self._nodes_follow_quota = False
        labels = merged(labels or {}, {FLAVOR_LABEL: flavor})
        return [self._add_node(gpus, labels, taints) for _ in range(count)]

    def silence_node(self, node: str, *, noticed: bool = True) -> None:
        """The node stops answering, so its pods stay. Unless `noticed`, it is still Ready."""
        silence.silence(self.api, self.run, node, noticed=noticed)

    def revive_node(self, node: str) -> None:
        silence.revive(self.api, self.run, node)

    def add_child(self, name: str, *quotas: Quota, parent: str | None = None) -> str:
        """Makes a Kueue Cohort under this one or under `parent`, and returns its whole name."""
        name = self._prefix + name
        spec = {"parentName": parent or self.name, "resourceGroups": resource_groups(quotas)}
        self.api.create(manifest(KUEUE, "Cohort", name, labels=self.labels, spec=spec))
        return name

    def tenant(
        self,
        name: str,
        gpus: int = 0,
        *,
        lending_limit: int | None = None,
        borrowing_limit: int | None = None,
        quotas: Sequence[Quota] = (),
        parent: str | None = None,
        check: bool = True,
        reclaim_within_cohort: str = "Never",
        spec: Object | None = None,
    ) -> Tenant:
        """Makes a tenant that owns `gpus`, and waits until its queue is active.

        `quotas` stand in for `gpus` and the limits, and `parent` is a child cohort. `check` lists
        the AdmissionCheck, which needs reclaimd to have led. `spec` is a merge patch for the
        ClusterQueue's spec.
        """
        tenant = Tenant(self.api, self._prefix + name)
        self.tenants.append(tenant)
        quotas = quotas or [Quota(self.flavor, gpus, None, lending_limit, borrowing_limit)]
        self._quota_gpus += sum(quota.gpus for quota in quotas)
        while self._nodes_follow_quota and self._node_gpus < self._quota_gpus:
            self._add_node(GPUS_PER_NODE, {})

        queue: Object = {
            "cohortName": parent or self.name,
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": tenant.name}},
            "preemption": {"reclaimWithinCohort": reclaim_within_cohort},
            "resourceGroups": resource_groups(quotas),
        }
        if check:
            queue["admissionChecksStrategy"] = {"admissionChecks": [{"name": "reclaimd"}]}
        for obj in tenant_manifests(tenant.name, self.labels, merged(queue, spec or {})):
            self.api.create(obj)

        wait_for(
            f"{tenant} to be active",
            lambda: self._can_run_jobs(tenant),
            detail=lambda: f"{dig(tenant.queue(), 'status.conditions')}\n{self._log_tail()}",
        )
        return tenant

    def policy(self, policy: Object | str, *, expect: str | None = "Accepted") -> Object:
        """Writes the cohort's policy, and returns reclaimd's verdict on that very text.

        A dictionary gets apiVersion, kind and cohort filled in; text goes as it is. Any verdict
        but the expected one fails, unless that is None. An accepted policy is already in force.
        """
        if not isinstance(policy, str):
            head = {"apiVersion": "reclaimd.io/v1alpha1", "kind": "ReclaimPolicy"}
            policy = yaml.safe_dump({**head, "cohort": self.name, **policy}, sort_keys=False)
        labels = {"reclaimd.io/policy": "true", **self.labels}
        data = {"policy.yaml": policy}
        self.api.apply(manifest("v1", "ConfigMap", self.name, NAMESPACE, labels=labels, data=data))

        digest = hashlib.sha256(policy.encode()).hexdigest()
        status = wait_for(
            f"a verdict on the policy of {self.name}",
            lambda: status if (status := self.policy_status())["digest"] == digest else None,
            detail=self._log_tail,
        )
        assert expect in (None, status["verdict"]), f"the policy was not {expect}: {status}"
        return status

    def policy_status(self) -> Object:
        metadata = self.api.get("ConfigMap", self.name, NAMESPACE)["metadata"]
        return dict(json.loads(metadata["annotations"]["reclaimd.io/status"]))

    def submit(
        self,
        tenant: Tenant,
        name: str,
        gpus: int = 1,
        *,
        cpus: int = 0,
        pod_spec: Object | None = None,
        patch: Object | None = None,
        **options: Any,
    ) -> Job:
        """Creates a Job, and does not wait.

        `options` are for `job_manifest`. `pod_spec` is a merge patch for the pods' spec, and
        `patch` for the Job.
        """
        job = job_manifest(tenant, name, gpus=gpus, **options)
        if cpus:
            dig(job, "spec.template.spec.containers.0.resources.limits")["cpu"] = cpus
        if not gpus:  # with no flavor's selector, it could land on a node that another test drains
            dig(job, "spec.template.spec")["nodeSelector"] = self.labels
        job = merged(job, {"spec": {"template": {"spec": pod_spec or {}}}})
        return self.create_job(merged(job, patch or {}))

    def create_job(self, job: Object) -> Job:
        """Creates a Job from a manifest of your own."""
        submitted_at = time.time()
        meta = self.api.create(job)["metadata"]
        handle = Job(self.api, self.run, meta["namespace"], meta["name"], meta["uid"], submitted_at)
        handle.checkpoints.mkdir(parents=True, exist_ok=True)
        return handle

    def dump(self) -> Path:
        """Saves the cohort's objects as they are now, and returns the file."""
        objects = []
        for kind in ("ClusterQueue", "Cohort", "Node"):
            objects += self.api.list(kind, labels=f"{LABEL}={self.name}")
        objects += self.api.list("ConfigMap", NAMESPACE, labels=f"{LABEL}={self.name}")
        for tenant in self.tenants:
            for kind in DUMPED_KINDS:
                with suppress(LookupError):
                    objects += self.api.list(kind, tenant.namespace)
        for obj in objects:
            obj["metadata"].pop("managedFields", None)
        path = with_parent(self.run.path / "dumps" / f"{self.name}.yaml")
        path.write_text(yaml.safe_dump_all(objects, sort_keys=False))
        return path

    def close(self) -> None:
        """Deletes its work, queues and nodes, and waits until no process of its pods is left.

        The namespaces stay: deleting one costs the API server more than most tests do.
        """
        for tenant in self.tenants:
            with_parent(self.run.swept(tenant.namespace)).touch()
            for kind in (*JOB_KINDS, "LocalQueue"):
                with suppress(LookupError):  # a thrifty lab has no operators
                    self.api.delete(kind, None, tenant.namespace, grace=0)
        self.api.delete("ConfigMap", self.name, NAMESPACE)
        for kind in ("ClusterQueue", "Cohort", "ResourceFlavor", "Topology", "Node"):
            self.api.delete(kind, None, labels=f"{LABEL}={self.name}")

        def no_process_left() -> bool:
            return not any(
                history.running(history.read(self.run, tenant.namespace)) for tenant in self.tenants
            )

        wait_for(f"the pods of {self.name} to end", no_process_left)

    def _add_node(self, gpus: int, labels: dict[str, str], taints: Sequence[str] = ()) -> str:
        name = f"{self.name}-node-{len(self.nodes)}"
        self.api.create(node_manifest(name, gpus, self.labels | labels, taints))
        self.nodes.append(name)
        self._node_gpus += gpus
        return name

    def _can_run_jobs(self, tenant: Tenant) -> bool:
        claim = self.api.get("PersistentVolumeClaim", CHECKPOINT_CLAIM, tenant.namespace)
        return bool(
            dig(claim, "status.phase") == "Bound"
            and is_true(self.api.get("LocalQueue", LOCAL_QUEUE, tenant.namespace), "Active")
            and self.api.get("ServiceAccount", "default", tenant.namespace)
            and self.api.get("ConfigMap", "kube-root-ca.crt", tenant.namespace)
        )
