"""One pod's life on its node, from binding to deletion."""

import math
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from ..api import Api, ApiError
from ..layout import RunFolder
from ..objects import Object, timestamp
from . import silence
from .container import Container
from .volumes import Volumes

MARK_POLL_SECONDS = 0.05
LEAST_GRACE_SECONDS = 2  # a kubelet gives each container this long after its SIGTERM


class Pod:
    """`live` runs in a thread of its own; `changed` and `removed` are called from the watch."""

    def __init__(self, api: Api, run: RunFolder, obj: Object, address: str) -> None:
        self._api = api
        self._obj = obj
        self._name, self._namespace, self._uid = (
            obj["metadata"][key] for key in ("name", "namespace", "uid")
        )
        self._keep_down = run.keep_down(self._uid)
        self._swept = run.swept(self._namespace)
        self._silent = silence.mark(run, obj["spec"]["nodeName"])
        self._volumes = Volumes(api, run, run.pod(self._namespace, self._name, self._uid))
        self._wakeup = threading.Event()
        self._containers = [
            Container(run, obj, spec, key == "initContainers", self._wakeup.set)
            for key in ("initContainers", "containers")
            for spec in obj["spec"].get(key, [])
        ]
        self._main = [c for c in self._containers if not c.init]
        self._fixed_status = {
            "podIP": address,
            "podIPs": [{"ip": address}],
            "hostIP": "127.0.0.1",
            "hostIPs": [{"ip": "127.0.0.1"}],
            "startTime": timestamp(time.time()),
        }
        self._conditions: dict[str, Object] = {}
        self._published: Object = {}
        self._grace = math.inf  # the shortest that a deletion has given
        self._grace_ends = math.inf  # monotonic; set once, when the pod begins to stop
        self.changed(obj)

    def changed(self, obj: Object) -> None:
        self._obj = obj
        if "deletionTimestamp" in obj["metadata"]:
            self._delete_within(obj["metadata"].get("deletionGracePeriodSeconds", 0))
        self._wakeup.set()

    def removed(self) -> None:
        self._delete_within(0)
        self._wakeup.set()

    def live(self) -> None:
        while True:
            self._wakeup.clear()
            if self._silent.exists() and not self._swept.exists():
                self._wakeup.wait(MARK_POLL_SECONDS)
                continue
            deleted = self._grace < math.inf
            self._volumes.refresh(self._with_addresses())
            for container in self._containers:
                container.reap()

            wake_at = math.inf if deleted or self._finished() else self._start()
            ending = deleted or self._finished()
            if ending:
                wake_at = self._stop()
            ended = ending and not any(c.process for c in self._containers)
            self._publish(ended)

            if ended and deleted:
                with _unless_gone():
                    self._api.delete("Pod", self._name, self._namespace, grace=0, uid=self._uid)
                return
            self._wakeup.wait(None if wake_at == math.inf else wake_at - time.monotonic())

    def _delete_within(self, grace: int) -> None:
        """A later deletion can shorten only a grace that has not begun."""
        self._grace = min(self._grace, grace)

    def _with_addresses(self) -> Object:
        return {**self._obj, "status": self._fixed_status}

    def _finished(self) -> bool:
        init_failed = any(c.blocks and c.exit_code for c in self._containers)
        return init_failed or all(c.exit_code is not None for c in self._main)

    def _start(self) -> float:
        """Starts the containers that are due, and returns when the next one will be."""
        wake_at = math.inf
        for container in self._containers:
            if not container.process and container.exit_code is None:
                if self._keep_down.exists():
                    return time.monotonic() + MARK_POLL_SECONDS
                if container.start_at <= time.monotonic():
                    container.start(self._api, self._with_addresses(), self._volumes)
                if not container.process and container.exit_code is None:
                    wake_at = min(wake_at, container.start_at)
            if container.init and not _lets_others_start(container):
                break
        return wake_at

    def _stop(self) -> float:
        """Signals the containers, sidecars last, and returns when to look again."""
        for container in self._containers:
            container.retire()
        running = [c for c in self._containers if c.process]
        if not running:
            return math.inf
        over = self._grace_ends <= time.monotonic()
        grace = self._grace  # read first: whoever sees the signal may delete the pod again
        for container in running if over else [c for c in running if not c.sidecar] or running[-1:]:
            container.send(signal.SIGTERM)
        # As with a kubelet, the grace runs from the first signal, however late that is.
        now = time.monotonic()
        if self._grace_ends == math.inf:
            usual = self._obj["spec"]["terminationGracePeriodSeconds"]
            self._grace_ends = now + max(grace if grace < math.inf else usual, LEAST_GRACE_SECONDS)

        # A pod that is gone from the API server gets no event when its test ends.
        times = [self._grace_ends, now + MARK_POLL_SECONDS if self._grace == 0 else math.inf]
        for container in running:
            times.append(max(self._grace_ends, container.terminated_at + LEAST_GRACE_SECONDS))
            if times[-1] <= now or self._swept.exists():
                container.send(signal.SIGKILL)
        return min((at for at in times if at > now), default=math.inf)

    def _phase(self, ended: bool) -> str:
        if ended:
            return "Succeeded" if all(c.exit_code == 0 for c in self._main) else "Failed"
        return "Running" if all(c.has_started for c in self._main) else "Pending"

    def _publish(self, ended: bool) -> None:
        ready = all(c.ready for c in self._containers)
        initialized = all(_lets_others_start(c) for c in self._containers if c.init)
        truths = {
            "PodReadyToStartContainers": not ended,
            "Initialized": initialized,
            "ContainersReady": ready,
            "Ready": ready,
        }
        for name, truth in truths.items():
            if self._conditions.get(name, {}).get("status") != str(truth):
                since = timestamp(time.time())
                condition = {"type": name, "status": str(truth), "lastTransitionTime": since}
                self._conditions[name] = condition
        status = {
            **self._fixed_status,
            "phase": self._phase(ended),
            "conditions": list(self._conditions.values()),
            "initContainerStatuses": [c.status() for c in self._containers if c.init],
            "containerStatuses": [c.status() for c in self._main],
        }
        if status != self._published:
            self._published = status
            # A strategic patch keeps the conditions that the scheduler and Kueue have added.
            patch = {"metadata": {"uid": self._uid}, "status": status}
            with _unless_gone():
                self._api.patch(
                    "Pod", self._name, self._namespace, patch, subresource="status", how="strategic"
                )


def _lets_others_start(init_container: Container) -> bool:
    return init_container.has_started if init_container.sidecar else init_container.exit_code == 0


@contextmanager
def _unless_gone() -> Iterator[None]:
    """Ignores the errors that mean that the pod is gone, or that another now has its name."""
    try:
        yield
    except ApiError as error:
        if error.code not in (404, 409) and "metadata.uid" not in error.message:
            raise
