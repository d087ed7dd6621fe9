"""Queues, nodes and namespaces to fit a scenario.

A queue owns what its work that cannot yield asks for, so the owners together own the whole pool.

It is one flat cohort in one topology domain. The policy is enforced whatever its `mode`, and
notices take their real time.
"""

import json
import math
import sys
from collections import Counter
from functools import partial

from ..cluster import Lab
from ..cohort import FLAVOR_LABEL, GPUS_PER_NODE, LABEL
from ..layout import NAMESPACE, PROJECT
from ..node import node_manifest
from ..objects import GPU, KUEUE, Object, binding, dig, is_true, manifest
from ..tenant import LOCAL_QUEUE
from ..wait import wait_for
from .inputs import InputError, Work

# What each queue owns of these, and each node has a thousand times over: they never run short.
PLENTY = {"cpu": 10**4, "memory": 10**14, "ephemeral-storage": 10**14}

Quotas = Counter[tuple[str, str, str]]  # by queue, flavor and resource


def build(lab: Lab, policy: Object, work: list[Work]) -> None:
    cohort = policy["cohort"]
    named = [name for each in work for name in each.terms.get("flavors", [])]
    flavors = list(dict.fromkeys(named)) or [cohort]
    devices = sorted({*policy["resources"], *(name for each in work for name in each.devices)})
    quotas = _quotas(work, flavors[0], policy["resources"])
    levels = list(dict.fromkeys(e.terms["topology"] for e in work if "topology" in e.terms))

    objects = [obj for flavor in flavors for obj in _flavor(flavor, levels)]
    objects += [node for flavor in flavors for node in _nodes(flavor, quotas, work, levels)]
    objects += [_queue(q, cohort, flavors, devices, quotas) for q in {e.queue for e in work}]
    objects += [obj for each in work for obj in _home(each)]
    objects.append(_config_map(policy))
    for obj in {(o["kind"], json.dumps(o["metadata"])): o for o in objects}.values():
        obj["metadata"].setdefault("labels", {})[LABEL] = cohort
        lab.api.create(obj)

    for (queue, flavor, resource), count in sorted(quotas.items()):
        if resource in policy["resources"]:
            print(f"  {queue} owns {count} {resource} of flavor {flavor}", file=sys.stderr)
    for each in work:
        wait_for(f"the queue of {each.name} to be active", partial(_is_ready, lab, each))
    wait_for("reclaimd to enforce the policy", partial(_is_enforced, lab, cohort))


def _quotas(work: list[Work], usual_flavor: str, lent: list[str]) -> Quotas:
    """With no owner, the borrowers own what they ask for. So they do of what is not lent."""
    has_owner = any("yield" not in each.terms for each in work)
    homes: dict[str, str] = {}
    quotas: Quotas = Counter()
    for each in work:
        if homes.setdefault(each.namespace, each.queue) != each.queue:
            raise InputError(f"{each.name}: in the lab, give each queue a namespace of its own")
        for resource, count in each.devices.items():
            if "yield" not in each.terms or not has_owner or resource not in lent:
                flavor = each.terms.get("flavors", [usual_flavor])[0]
                quotas[each.queue, flavor, resource] += count * each.pods
    return quotas


def _flavor(name: str, levels: list[str]) -> list[Object]:
    spec: Object = {"nodeLabels": {FLAVOR_LABEL: name}}
    if not levels:
        return [manifest(KUEUE, "ResourceFlavor", name, spec=spec)]
    keys = dict.fromkeys([*levels, "kubernetes.io/hostname"])
    return [
        manifest(KUEUE, "Topology", name, spec={"levels": [{"nodeLabel": key} for key in keys]}),
        manifest(KUEUE, "ResourceFlavor", name, spec={**spec, "topologyName": name}),
    ]


def _nodes(flavor: str, quotas: Quotas, work: list[Work], levels: list[str]) -> list[Object]:
    """Every size of pod divides a node evenly. All are in one domain, and match all selectors."""
    totals: Counter[str] = Counter()
    for (_, of_flavor, resource), count in quotas.items():
        totals[resource] += count if of_flavor == flavor else 0
    sizes = {}
    for resource in totals:
        unit = math.lcm(*(each.devices[resource] or 1 for each in work))
        sizes[resource] = unit * math.ceil(GPUS_PER_NODE / unit)

    labels = {key: value for e in work for key, value in e.pod.get("nodeSelector", {}).items()}
    labels |= {**dict.fromkeys(levels, "one"), FLAVOR_LABEL: flavor}
    labels.pop("kubernetes.io/hostname", None)
    has = {GPU: 0, **sizes, **{name: 1000 * amount for name, amount in PLENTY.items()}}
    count = max([1, *(math.ceil(totals[resource] / sizes[resource]) for resource in totals)])
    nodes = [node_manifest(f"{flavor}-node-{number}", 0, labels) for number in range(count)]
    for node in nodes:
        node["status"]["capacity"].update({name: str(amount) for name, amount in has.items()})
        node["status"]["allocatable"] = node["status"]["capacity"]
    return nodes


def _queue(
    name: str, cohort: str, flavors: list[str], devices: list[str], quotas: Quotas
) -> Object:
    def resources(flavor: str) -> list[Object]:
        owned = {device: quotas[name, flavor, device] for device in devices} | PLENTY
        return [{"name": key, "nominalQuota": str(count)} for key, count in owned.items()]

    group = {
        "coveredResources": [*devices, *PLENTY],
        "flavors": [{"name": flavor, "resources": resources(flavor)} for flavor in flavors],
    }
    spec = {
        "cohortName": cohort,
        "namespaceSelector": {},
        "preemption": {"reclaimWithinCohort": "Never"},
        "admissionChecksStrategy": {"admissionChecks": [{"name": "reclaimd"}]},
        "resourceGroups": [group],
    }
    return manifest(KUEUE, "ClusterQueue", name, spec=spec)


def _home(work: Work) -> list[Object]:
    """Its namespace, with the claims and account that it names, and the example's trainer."""
    namespace = work.namespace
    pods = {"kind": "Group", "name": f"system:serviceaccounts:{namespace}"}
    trainer = {"train.py": (PROJECT / "deploy/examples/train.py").read_text()}
    storage = {"accessModes": ["ReadWriteMany"], "resources": {"requests": {"storage": "1Ti"}}}
    claims = [dig(each, "persistentVolumeClaim.claimName") for each in work.pod.get("volumes", [])]
    accounts = {work.pod.get("serviceAccountName", "default")} - {"default"}
    return [
        manifest("v1", "Namespace", namespace),
        binding("reclaimd-agent", namespace, "reclaimd-agent", pods),
        manifest(KUEUE, "LocalQueue", LOCAL_QUEUE, namespace, spec={"clusterQueue": work.queue}),
        manifest("v1", "ConfigMap", "train", namespace, data=trainer),
        *(manifest("v1", "PersistentVolumeClaim", c, namespace, spec=storage) for c in claims if c),
        *(manifest("v1", "ServiceAccount", name, namespace) for name in accounts),
    ]


def _config_map(policy: Object) -> Object:
    labels, data = {"reclaimd.io/policy": "true"}, {"policy.yaml": json.dumps(policy, indent=1)}
    return manifest("v1", "ConfigMap", policy["cohort"], NAMESPACE, labels=labels, data=data)


def _is_ready(lab: Lab, work: Work) -> bool:
    claims = lab.api.list("PersistentVolumeClaim", work.namespace)
    return bool(
        is_true(lab.api.get("LocalQueue", LOCAL_QUEUE, work.namespace), "Active")
        and all(dig(claim, "status.phase") == "Bound" for claim in claims)
        and lab.api.get("ServiceAccount", "default", work.namespace)
        and lab.api.get("ConfigMap", "kube-root-ca.crt", work.namespace)
    )


def _is_enforced(lab: Lab, cohort: str) -> bool:
    annotations = lab.api.get("ConfigMap", cohort, NAMESPACE)["metadata"]["annotations"]
    in_force = json.loads(annotations["reclaimd.io/status"])["inForce"]
    return in_force["mode"] == "enforce" and not in_force["exposure"]
