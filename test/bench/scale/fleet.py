"""A large cohort that costs the lab little: bare Workloads, and pods that are only API objects."""

import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPException
from typing import TypeVar

from lab import GPU, Api, ApiError, Lab, Object, is_true, manifest, promising, wait_for, yielding
from lab.node import node_manifest
from lab.objects import KUEUE
from lab.quota import Quota, resource_groups
from lab.terms import priced

from . import work
from .work import GPUS

T = TypeVar("T")

NAME = "scale"  # of the cohort, its flavor and the namespace
NOTICE_SECONDS = 10
FOLLOWED = "lab.reclaimd.io/followed"
RUN_LENGTH = 50
CLIENTS = 4
ATTEMPTS = 10

# Steering, metering and the quota log need no key.
FEATURES: Object = {
    "fairSharing": {"halfLife": "24h"},
    "hierarchicalReclaim": True,
    "withinClusterQueue": "LowerPriority",
    "quotaPrices": [{"resource": GPU, "perHour": "2", "lentCreditPerHour": "1"}],
}


def persist(request: Callable[[], object]) -> None:
    """Repeats a write while the API server is overloaded. One that came too late is no failure."""
    for attempt in range(1, ATTEMPTS + 1):
        try:
            request()
            return
        except ApiError as error:
            if error.code in (404, 409):
                return
            if attempt == ATTEMPTS or (error.code < 500 and error.code != 429):
                raise
        except (OSError, HTTPException):
            if attempt == ATTEMPTS:
                raise
        time.sleep(attempt / 2)


def in_parallel(act: Callable[[T], object], items: Iterable[T]) -> None:
    with ThreadPoolExecutor(CLIENTS) as pool:
        list(pool.map(act, items))


class Fleet:
    """A third of the queues own all the quota, that of `slots` nodes. The rest borrow.

    If it is `mixed` the workloads differ, and with `features` the policy has all that costs time.
    """

    def __init__(
        self,
        lab: Lab,
        *,
        queues: int,
        nodes: int,
        slots: int,
        mixed: bool = False,
        features: bool = False,
    ) -> None:
        self.api: Api = lab.api
        self.slots, self.mixed = slots, mixed
        self.owners = [f"owner-{n}" for n in range(queues // 3)]
        self.borrowers = [f"borrower-{n}" for n in range(queues - len(self.owners))]
        self.nodes = [f"node-{n}" for n in range(nodes)]

        cohort = lab.cohort(NAME)
        self.api.create(manifest("v1", "Namespace", NAME))
        in_parallel(lambda node: self._create(node_manifest(node, GPUS, cohort.labels)), self.nodes)
        shares = {
            owner: len(range(n, slots, len(self.owners))) for n, owner in enumerate(self.owners)
        }
        in_parallel(lambda q: self._add_queue(q, shares.get(q, 0)), self.owners + self.borrowers)
        wait_for(
            "the queues to be active",
            lambda: all(is_true(queue, "Active") for queue in self.api.list("LocalQueue", NAME)),
            timeout=600,
        )
        reserved, spot = promising("2m"), yielding(f"{NOTICE_SECONDS}s")
        tenants = [{"clusterQueue": owner, "classes": [reserved["name"]]} for owner in self.owners]
        terms = {"classes": [reserved, spot], "defaultClass": spot["name"], "tenants": tenants}
        if features:
            saving = yielding(f"{NOTICE_SECONDS}s", saverDiscountPercent=20)
            terms |= FEATURES | {"classes": [priced(reserved, "3"), priced(saving, "2")]}
        cohort.policy({"mode": "enforce", **terms})

    def submit(self, name: str, queue: str, spec: Object, *, followed: bool = True) -> None:
        """Only a workload that is followed gets its pods when it is admitted."""
        spec = {"queueName": queue, **spec}
        labels = {FOLLOWED: "true"} if followed else None
        self._create(manifest(KUEUE, "Workload", name, NAME, labels=labels, spec=spec))

    def borrow(self, number: int, *, followed: bool = True) -> None:
        """Those not followed go to each queue in runs, as Kueue rewrites each queue that grows."""
        turn = number if followed else number // RUN_LENGTH
        queue = self.borrowers[turn % len(self.borrowers)]
        spec = work.mixed(number) if self.mixed else work.whole_node()
        self.submit(f"loan-{number}", queue, spec, followed=followed or self.mixed)

    def claim(self, number: int) -> None:
        queue = self.owners[number % min(len(self.owners), self.slots)]
        self.submit(f"claim-{number}", queue, work.whole_node())

    def _add_queue(self, name: str, slots: int) -> None:
        spec = {
            "cohortName": NAME,
            "namespaceSelector": {},
            "resourceGroups": resource_groups([Quota(NAME, slots * GPUS)]),
            "admissionChecksStrategy": {"admissionChecks": [{"name": "reclaimd"}]},
        }
        self._create(manifest(KUEUE, "ClusterQueue", name, spec=spec))
        self._create(manifest(KUEUE, "LocalQueue", name, NAME, spec={"clusterQueue": name}))

    def _create(self, obj: Object) -> None:
        """Without `Api.create`'s strict validation, which costs the server a second parse."""
        path = self.api.path(
            obj["kind"], obj["metadata"].get("namespace"), fieldValidation="Ignore"
        )
        persist(lambda: self.api.request("POST", path, obj))
