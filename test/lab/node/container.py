"""One container of a pod, through all its restarts."""

import math
import signal
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from .. import history
from ..api import Api, ApiError
from ..layout import RunFolder, with_parent
from ..objects import GPU, Object, dig, timestamp
from ..process import Mount, Process, StartError
from . import environment
from .probe import watch_readiness
from .sources import Unsupported
from .volumes import Volumes

# The kubelet backs off from 10 s to 5 minutes, which no test could wait for.
FIRST_BACKOFF_SECONDS, LONGEST_BACKOFF_SECONDS = 0.1, 5.0

# The kubelet's limits on a termination message, and on the end of a log that stands in for one.
MESSAGE_BYTES, FALLBACK_BYTES = 4096, 2048

# No image with this prefix can be pulled.
MISSING_IMAGES = "missing/"

# While a node has this file, its text is why no container that asks for a GPU can start there.
BROKEN_RUNTIME = "/broken-runtime"

# Names, in the history, the work of a pod that is not simply a Job's.
WORK_LABEL = "lab.reclaimd.io/work"


class Container:
    """Belongs to its pod's thread. Helper threads only note an exit or a probe, and wake that."""

    def __init__(
        self, run: RunFolder, pod: Object, spec: Object, init: bool, wake: Callable[[], None]
    ) -> None:
        self.spec = spec
        self.init = init
        self.sidecar = init and spec.get("restartPolicy") == "Always"
        self.process: Process | None = None
        self.exit_code: int | None = None  # set once it has ended and will not be restarted
        self.start_at = 0.0  # monotonic; the end of its back-off
        self.terminated_at = math.inf  # monotonic; when it got SIGTERM

        policy = "Always" if self.sidecar else pod["spec"]["restartPolicy"]
        self._restart_policy = "OnFailure" if policy == "Always" and self.blocks else policy
        self._run, self._pod, self._wake = run, pod, wake
        meta = pod["metadata"]
        self._log = run.pod_log(meta["namespace"], meta["name"], meta["uid"], spec["name"])
        self._message = self._log.with_suffix(".message")
        self._state: Object = {"waiting": {"reason": "ContainerCreating"}}
        self._last_state: Object = {}
        self._image_id = ""
        self._starts = 0
        self._started_at = 0.0
        self._backoff = FIRST_BACKOFF_SECONDS
        self._probe_passes = False
        self._exited = threading.Event()
        self._exit = (0, 0.0)
        self._signals_sent: set[signal.Signals] = set()

    @property
    def blocks(self) -> bool:
        """Whether it must run to completion before later containers start."""
        return self.init and not self.sidecar

    @property
    def ready(self) -> bool:
        return self.exit_code == 0 if self.blocks else bool(self.process and self._probe_passes)

    @property
    def has_started(self) -> bool:
        return self._starts > 0

    def start(self, api: Api, pod: Object, volumes: Volumes) -> None:
        if self.spec["image"].startswith(MISSING_IMAGES):
            self._wait("ErrImagePull", f'failed to pull image "{self.spec["image"]}": not found')
            return
        try:
            command, env = environment.resolve(api, pod, self.spec)
            mounts = volumes.mounts(pod, self.spec)
        except (ApiError, KeyError, OSError, Unsupported) as error:
            self._note(f"cannot create the container: {error!r}")
            self._wait("CreateContainerConfigError", repr(error))
            return

        with_parent(self._message).write_bytes(b"")
        mounts.append(Mount(str(self._message), self.spec["terminationMessagePath"]))
        # Only a container that asks for capabilities is confined, since snapshots depend on that.
        added = dig(self.spec, "securityContext.capabilities.add")
        if added:
            mounts.insert(0, volumes.shared_memory())
        with suppress(OSError):
            self._image_id = self._run.image_id(self.spec["image"]).read_text()
        self._starts += 1
        try:
            self._check_runtime()
            self.process = Process(
                self._run,
                command,
                self._log,
                env=env,
                mounts=mounts,
                cwd=self.spec.get("workingDir", "/"),
                read_only=dig(self.spec, "securityContext.readOnlyRootFilesystem", False),
                added_capabilities=added,
            )
        except StartError as error:
            self._started_at = self._record("start-failed")
            self._note(str(error))
            why = {"reason": "StartError", "message": str(error), "startedAt": timestamp(0)}
            self._ended(128, self._started_at, **why)
            return

        self._started_at = self._record("start", pid=self.process.pid)
        self._state = {"running": {"startedAt": timestamp(self._started_at)}}
        self._signals_sent.clear()
        self._exited = threading.Event()
        threading.Thread(target=self._await_exit, args=[self.process], daemon=True).start()
        self._probe_passes = not dig(self.spec, "readinessProbe.httpGet")
        if not self._probe_passes:
            arguments = [self.spec, pod["status"]["podIP"], self._exited, self._probed]
            threading.Thread(target=watch_readiness, args=arguments, daemon=True).start()

    def send(self, number: signal.Signals) -> None:
        """Sends SIGTERM or SIGKILL, at most once each."""
        if self.process and number not in self._signals_sent:
            self._signals_sent.add(number)
            self._record("sigterm" if number == signal.SIGTERM else "sigkill", pid=self.process.pid)
            self.process.send(number)
            self.terminated_at = min(self.terminated_at, time.monotonic())

    def reap(self) -> None:
        if self.process and self._exited.is_set():
            self.process = None
            code, at = self._exit
            self._ended(code, at, reason="Error" if code else "Completed", **self._last_words(code))

    def retire(self) -> None:
        """There will be no more restarts, so the latest exit is the final one."""
        self._restart_policy = "Never"
        if "waiting" in self._state and self._last_state:
            self._state, self._last_state = self._last_state, {}
            self.exit_code = self._state["terminated"]["exitCode"]

    def status(self) -> Object:
        return {
            "name": self.spec["name"],
            "image": self.spec["image"],
            "imageID": self._image_id,
            "ready": self.ready,
            "started": self.process is not None,
            "restartCount": max(self._starts - 1, 0),
            "state": self._state,
            "lastState": self._last_state,
        }

    def _check_runtime(self) -> None:
        if dig(self.spec, "resources.limits", {}).get(GPU, "0") != "0":
            mark = self._run.host_path(self._pod["spec"]["nodeName"], BROKEN_RUNTIME)
            with suppress(FileNotFoundError):
                raise StartError(mark.read_text())

    def _await_exit(self, process: Process) -> None:
        code = process.wait()
        self._exit = (code, self._record("exit", pid=process.pid, exit_code=code))
        self._exited.set()
        self._wake()

    def _last_words(self, code: int) -> dict[str, str]:
        words = self._message.read_bytes()[-MESSAGE_BYTES:]
        if code and not words and self.spec["terminationMessagePolicy"] == "FallbackToLogsOnError":
            words = self._log.read_bytes()[-FALLBACK_BYTES:]
        return {"message": words.decode(errors="replace")} if words else {}

    def _probed(self, passes: bool) -> None:
        self._probe_passes = passes
        self._wake()

    def _ended(self, code: int, at: float, **why: str) -> None:
        times = {"startedAt": timestamp(self._started_at), "finishedAt": timestamp(at)}
        terminated = {"terminated": {"exitCode": code, **times, **why}}
        if self._restart_policy == "Always" or (self._restart_policy == "OnFailure" and code):
            if at - self._started_at > 2 * LONGEST_BACKOFF_SECONDS:
                self._backoff = FIRST_BACKOFF_SECONDS
            self._last_state = terminated
            self._wait("CrashLoopBackOff", f"it exited with {code}")
        else:
            self._state, self.exit_code = terminated, code

    def _wait(self, reason: str, message: str) -> None:
        self._state = {"waiting": {"reason": reason, "message": message}}
        self.start_at = time.monotonic() + self._backoff
        self._backoff = min(2 * self._backoff, LONGEST_BACKOFF_SECONDS)

    def _note(self, message: str) -> None:
        with with_parent(self._log).open("a") as log:
            print(f"lab: {message}", file=log)

    def _record(self, kind: history.Kind, **details: Any) -> float:
        meta = self._pod["metadata"]
        labels = meta.get("labels", {})
        event = history.Event(
            time=time.time(),
            kind=kind,
            pod=meta["name"],
            uid=meta["uid"],
            job=labels.get(WORK_LABEL, labels.get("batch.kubernetes.io/job-name")),
            node=self._pod["spec"]["nodeName"],
            container=self.spec["name"],
            **details,
        )
        history.record(self._run, meta["namespace"], event)
        return event.time
