"""What the workloads ask for: all the same, or of many shapes and sizes."""

import random

from lab import GPU, Object

GPUS = 8  # of a node
SIZES = (1, 1, 1, 1, 2, 2, 4, 8)
MOST_GPUS = 2 * GPUS
URGENT_SHARE = 50  # one in this many


def pod_set(name: str, count: int, gpus: int, variables: int = 0) -> Object:
    requests = {GPU: gpus} if gpus else {}
    container = {
        "name": "main",
        "image": "example.com/train:1",
        "command": ["python", "train.py"],
        "env": [{"name": f"V{n}", "value": "x" * 40} for n in range(variables)],
        "resources": {"requests": requests, "limits": requests},
    }
    spec = {"restartPolicy": "Never", "terminationGracePeriodSeconds": 2, "containers": [container]}
    return {"name": name, "count": count, "template": {"spec": spec}}


def whole_node() -> Object:
    """A Workload's spec, less its queue."""
    return {"podSets": [pod_set("main", 1, GPUS)]}


def mixed(number: int) -> Object:
    """Shaped as those of a Job, an indexed Job, and a JobSet or Ray cluster with a head."""
    pick = random.Random(number)
    gpus, variables = pick.choice(SIZES), pick.choice((0, 5, 40))
    shape = pick.choice(("single",) * 6 + ("indexed", "headed"))
    sets = [pod_set("main", 1 if shape == "single" else 2, gpus, variables)]
    if shape == "headed":
        sets.insert(0, pod_set("head", 1, 0, variables))
    return {"podSets": sets, "priority": 100 * (pick.randrange(URGENT_SHARE) == 0)}


def gpus_of_pod(of: Object) -> int:
    """Of a pod set."""
    return int(of["template"]["spec"]["containers"][0]["resources"].get("limits", {}).get(GPU, 0))


def gpus_of(spec: Object) -> int:
    return sum(each["count"] * gpus_of_pod(each) for each in spec["podSets"])
