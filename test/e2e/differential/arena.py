"""What all matches in one lab share: a namespace, the watch on it, and a measure of time."""

import threading
import time
from collections.abc import Callable
from queue import SimpleQueue

from lab import GPU, Lab, Object, bare, is_true, manifest, wait_for
from lab.cohort import LABEL
from lab.objects import KUEUE
from lab.tenant import LOCAL_QUEUE

# Kueue tries blocked work again within a second, and the notice is one too.
SHORTEST_BEAT_SECONDS = 1.2

Inbox = SimpleQueue[tuple[str, Object]]


class Arena:
    """A beat is the time that a Workload takes through Kueue, the gate and the watch. So on a busy
    machine, beats are as slow as whatever is being waited for."""

    def __init__(self, lab: Lab) -> None:
        self.lab, self._cohort = lab, lab.cohort()
        self.namespace = self._cohort.tenant("d", 1).namespace
        self._probes = Inbox()
        self.inboxes = {self._cohort.name: self._probes}  # by twin
        self._beat = 0
        self._failure: Exception | None = None
        self._closing = threading.Event()
        self._start(self._follow)
        self._metronome = self._start(self._keep_time)

    def __enter__(self) -> "Arena":
        return self

    def __exit__(self, *_: object) -> None:
        self._closing.set()
        self._metronome.join()
        self._cohort.close()

    def beat(self) -> int:
        """The number of the one that has begun. Raises whatever went wrong in the background."""
        if self._failure:
            raise RuntimeError(f"the arena failed: {self._failure!r}") from self._failure
        return self._beat

    def wait_for_kueue(self) -> None:
        """Until its scheduler has ended the cycle that it is in, and knows of every write to a
        Workload so far. It takes both in order, so admitting a later probe shows that."""
        later = self.beat() + 1
        wait_for("Kueue to catch up", lambda: self.beat() > later, 360)

    def _start(self, task: Callable[[], None]) -> threading.Thread:
        def run() -> None:
            try:
                task()
            except Exception as error:
                self._failure = error

        thread = threading.Thread(target=run, daemon=True)
        thread.start()
        return thread

    def _follow(self) -> None:
        for event, workload in self.lab.api.watch("Workload", self.namespace):
            self.inboxes[workload["metadata"]["labels"][LABEL]].put((event, workload))

    def _keep_time(self) -> None:
        pod_set = {"name": "main", "count": 1, "template": {"spec": bare.pod_spec({GPU: 1})}}
        spec = {"queueName": LOCAL_QUEUE, "podSets": [pod_set]}
        while not self._closing.is_set():
            name, began = f"beat-{self._beat}", time.monotonic()
            labels = self._cohort.labels
            self.lab.api.create(
                manifest(KUEUE, "Workload", name, self.namespace, labels=labels, spec=spec)
            )
            while True:
                _, probe = self._probes.get(timeout=180)
                if probe["metadata"]["name"] == name and is_true(probe, "Admitted"):
                    break
            self.lab.api.delete("Workload", name, self.namespace)
            self._closing.wait(began + SHORTEST_BEAT_SECONDS - time.monotonic())
            self._beat += 1
