"""One of a scenario's two cohorts. Its jobs are bare Workloads, whose controller this plays."""

import json
import shlex
import time
from dataclasses import replace

import yaml
from plugin import reclaim

from lab import GPU, NAMESPACE, ApiError, Lab, Object, bare, condition, dig, is_true, manifest
from lab.cohort import FLAVOR_LABEL, LABEL
from lab.node import node_manifest
from lab.objects import KUEUE, timestamp
from lab.quota import resource_groups
from lab.wait import wait_for

from .scenario import ROOT, Queue, Running, Scenario, Work

NOTICE = "1s"


class Twin:
    """Under Kueue alone."""

    def __init__(self, lab: Lab, namespace: str, name: str, scenario: Scenario) -> None:
        self.lab, self.api, self.scenario = lab, lab.api, scenario
        self.namespace, self.name, self.labels = namespace, name, {LABEL: name}
        self.workloads: dict[str, Object] = {}  # by job, as last seen
        self.submitted: set[str] = set()
        self.evicted: set[str] = set()  # while they ran
        self._said: set[object] = set()

    def named(self, name: str) -> str:
        return self.name if name == ROOT else f"{self.name}-{name}"

    def open(self) -> None:
        for flavor in map(self.named, self.scenario.flavors):
            self._create("ResourceFlavor", flavor, {"nodeLabels": {FLAVOR_LABEL: flavor}})
        for cohort in self.scenario.cohorts:
            parent = {"parentName": self.named(cohort.parent)} if cohort.parent else {}
            self._create("Cohort", self.named(cohort.name), self._spec_of(cohort) | parent)
        for tenant in self.scenario.tenants:
            name = self.named(tenant.name)
            spec = self._spec_of(tenant) | {
                "cohortName": self.named(tenant.parent or ROOT),
                "namespaceSelector": {},
                "queueingStrategy": "StrictFIFO" if tenant.strict else "BestEffortFIFO",
                "preemption": {
                    "reclaimWithinCohort": "Any",
                    "withinClusterQueue": "LowerPriority" if tenant.displaces else "Never",
                },
            }
            self._create("ClusterQueue", name, spec)
            self._create("LocalQueue", name, {"clusterQueue": name}, self.namespace)
        self._wait_for_queues(active=True)

    def close(self) -> None:
        for kind in ("Workload", "LocalQueue"):
            self.api.delete(kind, None, self.namespace, labels=f"{LABEL}={self.name}")
        for kind in ("ClusterQueue", "Cohort", "ResourceFlavor"):
            self.api.delete(kind, None, labels=f"{LABEL}={self.name}")

    def submit(self, job: Work) -> None:
        sets = [
            {
                "name": f"set{n}",
                "count": 1,
                "template": {"spec": bare.pod_spec(_requests(gpus, job.cpus))},
            }
            for n, gpus in enumerate(job.gpus)
        ]
        spec = {"queueName": self.named(job.tenant), "priority": job.priority, "podSets": sets}
        self.submitted.add(job.name)
        self._create("Workload", self.named(job.name), spec, self.namespace)

    def finish(self, job: str) -> None:
        self.submitted.remove(job)
        self.api.delete("Workload", self.named(job), self.namespace)

    def observe(self, event: str, workload: Object) -> bool:
        """False if it is no news. Kueue can say two things of one waiting job in turn for ever."""
        job = workload["metadata"]["name"].removeprefix(f"{self.name}-")
        said = job, condition(workload, "QuotaReserved").get("message")
        if event == "DELETED" or _standing(workload) != _standing(self.workloads.get(job)):
            self._said.clear()
        is_news = said not in self._said
        self._said.add(said)
        self.workloads[job] = workload
        if event == "DELETED":
            del self.workloads[job]
        elif is_true(workload, "Evicted") and dig(workload, "status.admission"):
            if is_true(workload, "Admitted"):
                self.evicted.add(job)
            self._stop(job)
            try:
                bare.complete_eviction(self.api, workload)
            except ApiError as error:
                if error.code not in (404, 409):  # a later event brings it here again
                    raise
        elif is_true(workload, "Admitted") and job in self.submitted:
            self._start(job)
        return is_news

    def running(self) -> Running:
        return {
            job: tuple(
                each["flavors"][GPU].removeprefix(f"{self.name}-")
                for each in workload["status"]["admission"]["podSetAssignments"]
            )
            for job, workload in self.workloads.items()
            if is_true(workload, "Admitted")
        }

    def is_changing(self) -> bool:
        """Whether a job is on its way in or out."""
        return self.submitted != set(self.workloads) or any(
            not is_true(workload, "Admitted") or is_true(workload, "Evicted")
            for workload in self.workloads.values()
            if dig(workload, "status.admission")
        )

    def hold_queues(self, held: bool) -> None:
        patch = {"spec": {"stopPolicy": "Hold" if held else "None"}}
        for tenant in self.scenario.tenants:
            self.api.patch("LocalQueue", self.named(tenant.name), self.namespace, patch)
        self._wait_for_queues(active=not held)

    def set_admission(self, job: str, flavors: tuple[str, ...] | None) -> None:
        """In the scheduler's stead, while the queues are held."""
        work = self.scenario.jobs[job]
        admission = flavors and {
            "clusterQueue": self.named(work.tenant),
            "podSetAssignments": [
                {
                    "name": f"set{n}",
                    "count": 1,
                    "flavors": dict.fromkeys(_requests(gpus, work.cpus), self.named(flavor)),
                    "resourceUsage": _requests(gpus, work.cpus),
                }
                for n, (gpus, flavor) in enumerate(zip(work.gpus, flavors, strict=True))
            ],
        }
        words = {"message": "", "lastTransitionTime": timestamp(time.time())}
        conditions = [
            {"type": kind, "status": str(bool(flavors)), "reason": kind if flavors else "Pending"}
            | words
            for kind in ("QuotaReserved", "Admitted")
        ]
        patch = {"status": {"admission": admission, "conditions": conditions}}
        self.api.patch("Workload", self.named(job), self.namespace, patch, subresource="status")

    def _start(self, job: str) -> None:
        """Kueue does not look at pods."""

    def _stop(self, job: str) -> None:
        pass

    def _spec_of(self, queue: Queue) -> Object:
        quotas = [replace(quota, flavor=self.named(quota.flavor)) for quota in queue.quotas]
        return {"resourceGroups": resource_groups(quotas), "fairSharing": {"weight": queue.weight}}

    def _create(self, kind: str, name: str, spec: Object, namespace: str | None = None) -> None:
        self.api.create(manifest(KUEUE, kind, name, namespace, labels=self.labels, spec=spec))

    def _wait_for_queues(self, *, active: bool) -> None:
        def all_are() -> bool:
            queues = self.api.list("LocalQueue", self.namespace, labels=f"{LABEL}={self.name}")
            return all(condition(q, "Active").get("status") == str(active) for q in queues)

        wait_for(f"the queues of {self.name} to be active: {active}", all_are, 180)


class EnforcedTwin(Twin):
    """Under reclaimd, switched on by what `doctor` prints. One node of each flavor holds all."""

    def __init__(self, lab: Lab, namespace: str, name: str, scenario: Scenario) -> None:
        super().__init__(lab, namespace, name, scenario)
        self._pods: dict[str, list[str]] = {}

    def enforce(self, without: str | None) -> None:
        for flavor in map(self.named, self.scenario.flavors):
            self.api.create(node_manifest(flavor, 64, self.labels | {FLAVOR_LABEL: flavor}))
        source = yaml.safe_load(reclaim(self.lab, "doctor", self.name, "--policy").stdout)
        text = source["data"]["policy.yaml"].replace("notice: 5m", f"notice: {NOTICE}")
        policy = yaml.safe_load(text) | {"mode": "enforce"}
        if without:
            del policy[without]
        self.api.create(source | {"data": {"policy.yaml": yaml.safe_dump(policy)}})
        # A kubectl for each would cost more than all the rest of a seed.
        for command in reclaim(self.lab, "doctor", self.name, "--patches").stdout.splitlines():
            if command.startswith("kubectl patch clusterqueue"):
                name, how, _, patch = shlex.split(command)[3:]
                how = how.removeprefix("--type=")
                self.api.patch("ClusterQueue", name, None, json.loads(patch), how=how)

        def is_enforced() -> bool:
            notes = self.api.get("ConfigMap", self.name, NAMESPACE)["metadata"]["annotations"]
            return bool(
                dig(yaml.safe_load(notes["reclaimd.io/status"]), "inForce.mode") == "enforce"
            )

        def kueue_has_seen_the_patches() -> bool:
            return all(
                condition(queue, "Active").get("observedGeneration")
                == queue["metadata"]["generation"]
                for queue in self.api.list("ClusterQueue", labels=f"{LABEL}={self.name}")
            )

        wait_for(f"{self.name} to be enforced", is_enforced, 180)
        wait_for(f"Kueue to see the patches of {self.name}", kueue_has_seen_the_patches, 180)

    def close(self) -> None:
        for job in list(self._pods):
            self._stop(job)
        self.api.delete("ConfigMap", self.name, NAMESPACE)
        super().close()
        self.api.delete("Node", None, labels=f"{LABEL}={self.name}")

    def finish(self, job: str) -> None:
        self._stop(job)
        super().finish(job)

    def receipts(self) -> dict[str, Object]:
        """The status of each job's StartReceipt."""
        found = {}
        for receipt in self.api.list("StartReceipt", self.namespace):
            twin, _, job = dig(receipt, "spec.workload.name").rpartition("-")
            if twin == self.name and job in self.submitted:
                found[job] = receipt.get("status", {})
        return found

    def holds(self) -> dict[str, str]:
        notes = {job: dig(w, "metadata.annotations", {}) for job, w in self.workloads.items()}
        held = {job: each.get("reclaimd.io/held") for job, each in notes.items()}
        return {job: yaml.safe_load(text)["reason"] for job, text in held.items() if text}

    def _start(self, job: str) -> None:
        if job in self._pods:
            return
        self._pods[job] = []
        sets = self.workloads[job]["spec"]["podSets"]
        for each, flavor in zip(sets, self.running()[job], strict=True):
            spec = each["template"]["spec"] | {"nodeName": self.named(flavor)}
            pod = bare.pod_manifest(self.named(job), self.namespace, each["name"], spec)
            self._pods[job].append(self.api.create(pod)["metadata"]["name"])
            bare.report_running(self.api, pod)

    def _stop(self, job: str) -> None:
        for pod in self._pods.pop(job, []):
            self.api.delete("Pod", pod, self.namespace, grace=0)


def _standing(workload: Object | None) -> object:
    states = [(each["type"], each["status"]) for each in dig(workload, "status.conditions", [])]
    return states, dig(workload, "spec.active"), dig(workload, "metadata.annotations")


def _requests(gpus: int, cpus: int) -> Object:
    return {GPU: gpus} | ({"cpu": cpus} if cpus else {})
