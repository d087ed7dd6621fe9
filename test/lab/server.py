"""The process that owns a lab: python -m lab.server RUN_FOLDER OWNER_PID

It starts the control plane, installs the chart and simulates the nodes. It stops when its owner
exits, on SIGTERM, or when any part of the lab fails. All it starts dies with it, even on SIGKILL.
"""

import json
import os
import select
import shutil
import signal
import sys
import threading
import time
import traceback
from functools import partial
from pathlib import Path

from . import kueue, operators
from .api import Api
from .commands import run_tool
from .control_plane import ControlPlane
from .health import canary_values
from .layout import CHART, NAMESPACE, RunFolder, is_thrifty
from .node import node_manifest, simulate
from .objects import dig
from .process import Process

SYSTEM_POOL = {"lab.reclaimd.io/pool": "system"}


def bring_up(plane: ControlPlane) -> None:
    api = plane.start_api()
    running = [] if is_thrifty() else operators.start(plane, api)
    kueue.start(plane, api)
    install_chart(plane, api)
    api.create(node_manifest("system", 0, SYSTEM_POOL))
    simulate(api, plane.run)
    plane.start_controllers()
    kueue.wait_until_ready(plane, api)
    for operator in running:
        operator.wait_for_webhooks()
    plane.wait_for(
        "reclaimd's pods to be scheduled",
        lambda: api.list("Pod", NAMESPACE, fields="spec.nodeName=system"),
    )


def install_chart(plane: ControlPlane, api: Api) -> None:
    chart = os.environ.get("RECLAIMD_CHART") or str(CHART)
    canary = {} if is_thrifty() else canary_values()
    run_tool(
        plane.run,
        *("helm", "install", "reclaimd", chart, "--values", "-"),
        *("--namespace", NAMESPACE, "--create-namespace"),
        stdin=json.dumps({"nodeSelector": SYSTEM_POOL, "canary": canary}),
    )
    for crd in api.list("CustomResourceDefinition", labels="app.kubernetes.io/managed-by=Helm"):
        kind = dig(crd, "spec.names.kind")
        plane.wait_for(f"the kind {kind}", partial(api.path, kind))


def serve(run: RunFolder) -> None:
    plane = ControlPlane(run)
    bring_up(plane)
    run.ready.touch()
    while True:
        time.sleep(0.5)
        plane.check()


def main(run: RunFolder, owner_pid: int) -> None:
    # The owner's exit, SIGTERM and a failed thread each make a file descriptor readable.
    owner = os.pidfd_open(owner_pid)
    stopping, stop = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
    signal.set_wakeup_fd(stop)
    signal.signal(signal.SIGTERM, lambda *_: None)

    def fail(failure: threading.ExceptHookArgs) -> None:
        if not select.select([owner, stopping], [], [], 0)[0]:
            traceback.print_exception(failure.exc_value)
            os.write(stop, b"!")
        # Were this thread to end, its processes would die where nobody could wait for them.
        threading.Event().wait()

    threading.excepthook = fail
    threading.Thread(target=serve, args=[run], daemon=True).start()
    select.select([owner, stopping], [], [])

    run.ready.unlink(missing_ok=True)
    Process.kill_all()
    shutil.rmtree(run.path / "etcd", ignore_errors=True)
    os._exit(0)


if __name__ == "__main__":
    main(RunFolder(Path(sys.argv[1])), int(sys.argv[2]))
