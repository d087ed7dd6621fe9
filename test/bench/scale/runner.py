"""Does for bare Workloads what a job's controller, the scheduler and a kubelet would."""

import random
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from http.client import HTTPException

from lab import ApiError, Object, bare, dig, is_true
from lab.objects import timestamp

from .fleet import CLIENTS, FOLLOWED, NAME, Fleet, persist
from .work import GPUS, gpus_of, gpus_of_pod

MOST_BROKEN_WATCHES = 600


class Runner:
    """Its times are those at which its own watch showed each change, in Unix seconds."""

    def __init__(self, fleet: Fleet) -> None:
        self._api = fleet.api
        self._free = dict.fromkeys(fleet.nodes, GPUS)
        self._placing = threading.Lock()
        self._placed: dict[str, list[tuple[str, str, int]]] = {}  # each pod, its node and its GPUs
        self._reserved_at: dict[str, float] = {}
        self._finished: set[str] = set()
        self._lanes = [ThreadPoolExecutor(1) for _ in range(CLIENTS)]
        self._quick_lanes = [ThreadPoolExecutor(1) for _ in range(CLIENTS)]
        self._failure: BaseException | None = None
        self._stopped = threading.Event()
        self.started: dict[str, int] = {}  # the workloads that run, oldest first, and their GPUs
        self.gate_seconds: list[float] = []  # from QuotaReserved to Admitted, for each admission
        threading.Thread(target=self._follow, daemon=True).start()

    def __enter__(self) -> "Runner":
        return self

    def __exit__(self, *_: object) -> None:
        self._stopped.set()
        for lane in self._lanes + self._quick_lanes:
            lane.shutdown(wait=False, cancel_futures=True)

    def running(self) -> int:
        """Raises whatever has gone wrong in the background."""
        if self._failure:
            raise RuntimeError(f"the runner failed: {self._failure!r}") from self._failure
        return len(self.started)

    def gpus_in_use(self) -> int:
        return self.running() and sum(self.started.copy().values())

    def finish(self, name: str, *, delete: bool = False) -> None:
        def act() -> None:
            self._stop(name)
            self._finished.add(name)
            done = [{"op": "add", "path": "/status/conditions/-", "value": _finished()}]
            persist(
                lambda: self._api.patch(
                    "Workload", name, NAME, done, subresource="status", how="json"
                )
            )
            if delete:
                persist(lambda: self._api.delete("Workload", name, NAME))

        self.started.pop(name, None)
        self._in_turn(name, act)

    def _in_turn(
        self, name: str, act: Callable[[], None], lanes: Sequence[ThreadPoolExecutor] = ()
    ) -> None:
        def note_failure(done: Future[None]) -> None:
            self._failure = self._failure or (None if done.cancelled() else done.exception())

        with suppress(RuntimeError):  # it has been stopped
            (lanes or self._lanes)[hash(name) % CLIENTS].submit(act).add_done_callback(note_failure)

    def _follow(self) -> None:
        for _ in range(MOST_BROKEN_WATCHES):
            try:
                for event, workload in self._api.watch("Workload", NAME, labels=FOLLOWED):
                    self._observe(event, workload)
            except (ApiError, OSError, HTTPException, ValueError) as error:
                last = error
            if self._stopped.wait(0.5):
                return
        self._failure = last

    def _observe(self, event: str, workload: Object) -> None:
        name = workload["metadata"]["name"]
        if event == "DELETED":
            self._in_turn(name, lambda: self._finished.discard(name))
        elif is_true(workload, "Finished") or not dig(workload, "status.admission"):
            self._reserved_at.pop(name, None)
        elif is_true(workload, "Evicted"):
            # With no pods to end, a job's controller answers at once, however many it is making.
            lanes = self._lanes if is_true(workload, "Admitted") else self._quick_lanes
            self._in_turn(name, lambda: self._evict(workload), lanes)
        elif not is_true(workload, "Admitted"):
            self._reserved_at.setdefault(name, time.time())
        else:
            if reserved_at := self._reserved_at.pop(name, None):
                self.gate_seconds.append(time.time() - reserved_at)
            self._in_turn(name, lambda: self._start(name, workload["spec"]))

    def _start(self, name: str, spec: Object) -> None:
        if name in self._placed or name in self._finished:
            return
        self._placed[name] = [
            self._start_pod(name, each) for each in spec["podSets"] for _ in range(each["count"])
        ]
        self.started[name] = gpus_of(spec)

    def _start_pod(self, workload: str, pod_set: Object) -> tuple[str, str, int]:
        """On the fullest node that holds it, or without GPUs on any."""
        gpus = gpus_of_pod(pod_set)
        with self._placing:
            fitting = [node for node, free in self._free.items() if free >= gpus]
            node = min(fitting, key=self._free.__getitem__) if gpus else random.choice(fitting)
            self._free[node] -= gpus
        spec = {**pod_set["template"]["spec"], "nodeName": node}
        pod = bare.pod_manifest(workload, NAME, pod_set["name"], spec)
        persist(lambda: self._api.create(pod))
        persist(lambda: bare.report_running(self._api, pod))
        return pod["metadata"]["name"], node, gpus

    def _stop(self, name: str) -> None:
        self.started.pop(name, None)
        for pod, node, gpus in self._placed.pop(name, []):
            persist(partial(self._api.delete, "Pod", pod, NAME, grace=0))
            with self._placing:
                self._free[node] += gpus

    def _evict(self, workload: Object) -> None:
        """A conflict means that a later event will bring it here again."""
        self._stop(workload["metadata"]["name"])
        persist(lambda: bare.complete_eviction(self._api, workload))


def _finished() -> Object:
    words = {"reason": "Succeeded", "message": "", "lastTransitionTime": timestamp(time.time())}
    return {"type": "Finished", "status": "True", **words}
