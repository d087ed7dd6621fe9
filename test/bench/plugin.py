"""What the plugin's commands cost in a cluster with a backlog of many kinds and sizes."""

import random
from collections.abc import Iterator
from functools import partial

from lab import GPU, NAMESPACE, Cohort, Lab, Object, dig, kinds, manifest, wait_for
from lab.objects import KUEUE
from lab.tenant import LOCAL_QUEUE
from lab.terms import policy_of, promising, yielding

from .cpu import cpu_seconds
from .scale.fleet import in_parallel, persist

MOST_OF_KUBECTL = 0.5
MOST_GROWTH = 2  # of explain, for a hundred times the workloads
BORROWERS = 4
RUNNING = 4
KINDS = {"Workload": 12, "Job": 6, "JobSet": 1, "RayCluster": 1}  # and how often each comes

WORK = "cohorts,clusterqueues,localqueues,workloads"
RECEIPTS = "startreceipts,reclaimreceipts"
THE_REST = "resourceflavors,topologies,namespaces,nodes,poddisruptionbudgets,pods,reclaimagents"
READS = {"status": [WORK], "doctor": [WORK, THE_REST], "capacity": [WORK, THE_REST]}


class Backlog:
    """A few loans hold all the quota, and everything else waits. Half is of one tenant."""

    def __init__(self, lab: Lab, cohort: Cohort) -> None:
        self.lab, self.cohort = lab, cohort
        owner = cohort.tenant("owner", 8 * RUNNING)
        self.tenants = [cohort.tenant(f"team-{n}") for n in range(BORROWERS)]
        loans = dict.fromkeys(self.tenants, yielding("1m"))
        cohort.policy(policy_of({owner: promising("10m"), **loans}))
        for job in [cohort.submit(self.tenants[0], f"runs-{n}", 8) for n in range(RUNNING)]:
            job.wait_running()
        cohort.submit(self.tenants[0], "waits", 8)
        self.size = RUNNING + 1

    def grow_to(self, size: int) -> None:
        in_parallel(self._submit, range(self.size, size))
        self.size = max(self.size, size)

        def pending() -> int:
            return sum(dig(each.queue(), "status.pendingWorkloads", 0) for each in self.tenants)

        wait_for("Kueue to queue them", lambda: pending() >= self.size - RUNNING, timeout=3600)

    def explain(self, job: str, *flags: str) -> float:
        command = ["kubectl-reclaim", "explain", job, "-n", self.tenants[0].namespace, *flags]
        return cpu_seconds(command, self.lab.environment(), runs=7)

    def _submit(self, number: int) -> None:
        for obj in self._manifests(number):
            persist(partial(self.lab.api.create, obj))

    def _manifests(self, number: int) -> list[Object]:
        pick = random.Random(number)
        tenant = pick.choice(self.tenants) if number % 2 else self.tenants[0]
        (kind,) = pick.choices(list(KINDS), list(KINDS.values()))
        name, gpus, pods = f"work-{number}", pick.choice((1, 2, 4, 8)), pick.choice((1, 1, 2, 4))
        if kind != "Workload":
            return kinds.manifests(self.cohort, tenant, kind, name, gpus, pods=pods)

        variables = [{"name": f"V{n}", "value": "x" * 40} for n in range(pick.choice((0, 5, 40)))]
        resources = {"requests": {GPU: gpus}, "limits": {GPU: gpus}}
        container = {"name": "main", "image": "unused", "env": variables, "resources": resources}
        template = {"spec": {"restartPolicy": "Never", "containers": [container]}}
        spec = {"queueName": LOCAL_QUEUE, "podSets": [{"count": pods, "template": template}]}
        return [manifest(KUEUE, "Workload", name, tenant.namespace, spec=spec)]


def against_kubectl(lab: Lab) -> Iterator[tuple[str, bool]]:
    env = lab.environment()

    def get(*what: str) -> float:
        return cpu_seconds(["kubectl", "get", *what, "-o", "json"], env, runs=1)

    always = get("configmaps", "-n", NAMESPACE) + get(RECEIPTS, "-A", "-l", "reclaimd.io/open")
    kubectl = {each: get(each, "-A") for each in (WORK, THE_REST)}
    print(f"\n{'CPU seconds':<28}{'plugin':>10}{'kubectl get':>14}")
    for command, reads in READS.items():
        ours = cpu_seconds(["kubectl-reclaim", command, *["-A"] * (command == "status")], env)
        theirs = always + sum(kubectl[each] for each in reads)
        print(f"  {command:<26}{ours:10.3f}{theirs:14.3f}", flush=True)
        yield (
            f"{command} takes at most {MOST_OF_KUBECTL:g} of kubectl's time ({ours / theirs:.2f})",
            ours <= MOST_OF_KUBECTL * theirs,
        )


def measure(lab: Lab, workloads: int) -> list[tuple[str, bool]]:
    """Each target, and whether it was met."""
    backlog = Backlog(lab, lab.cohort())
    jobs = {"a job that runs": "runs-0", "a job that waits": "waits"}
    sizes, costs = [], []
    for size in (workloads // 100, workloads):
        backlog.grow_to(size)
        sizes.append(backlog.size)
        costs.append({title: backlog.explain(job) for title, job in jobs.items()})
        costs[-1]["the same, with --line"] = backlog.explain("waits", "--line")
    verdicts = list(against_kubectl(lab))

    few, many = costs
    print(f"\n{'explain, CPU seconds':<28}{sizes[0]:>10,}{sizes[1]:>14,} workloads")
    for title in few:
        print(f"  {title:<26}{few[title]:10.3f}{many[title]:14.3f}")
    for title in jobs:
        growth = many[title] / few[title]
        target = f"explain of {title} takes at most {MOST_GROWTH} times as long ({growth:.1f})"
        verdicts.append((target, growth <= MOST_GROWTH))
    return verdicts
