"""A lab of its own, with a proxy between reclaimd and the API server: docs/reference/faults.md."""

import os
import signal
import struct
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from http.client import HTTPException
from pathlib import Path

import yaml

from . import kueue, pki
from .api import Api, ApiError
from .cluster import Lab
from .layout import NAMESPACE, with_parent
from .objects import KUEUE, Object, dig, manifest, merged
from .proxy import Proxy
from .wait import wait_for

CLOCK_FOLDER = "/clock"


class FaultLab:
    """Takes over a lab that nothing else uses."""

    def __init__(self, lab: Lab) -> None:
        self.lab = lab
        self.reclaimd = lab.reclaimd
        self.proxy = Proxy(lab.api, lab.run.ca.parent)
        self._offset = with_parent(lab.run.host_path("system", f"{CLOCK_FOLDER}/offset"))
        self._offset.write_bytes(struct.pack("q", 0))
        self._build_clock_shim()
        self._reroute_reclaimd()

    def wait_for_both(self) -> tuple[str, str]:
        """The leader and its standby, once each is ready."""

        def roles() -> tuple[str, str] | None:
            leader, pods = self.reclaimd.leader(), set(self.reclaimd.pids())
            try:
                ready = all(self.reclaimd.get("/readyz", pod)[0] == 200 for pod in pods)
            except OSError:
                return None
            return (leader, min(pods - {leader})) if leader and ready and len(pods) == 2 else None

        return wait_for("a leader and a standby", roles, 90, self.reclaimd.log_tail)

    @contextmanager
    def clock_moved(self, seconds: int) -> Iterator[None]:
        """Moves the wall clock of both replicas, and of nothing else."""
        with self._offset.open("r+b", buffering=0) as file:
            os.pwrite(file.fileno(), struct.pack("q", seconds), 0)
            try:
                yield
            finally:
                os.pwrite(file.fileno(), struct.pack("q", 0), 0)

    @contextmanager
    def frozen(self, name: str) -> Iterator[None]:
        """Stops a replica, or a component such as kube-controller-manager."""
        pid = self.reclaimd.pids().get(name) or self.lab.pid(name)
        os.kill(pid, signal.SIGSTOP)
        try:
            yield
        finally:
            os.kill(pid, signal.SIGCONT)

    def rotate_tokens(self) -> set[str]:
        """Gives each replica a new token, as a kubelet would, and returns the old ones."""
        old = set()
        for pod in self.reclaimd.pods():
            file = self._account_folder(pod) / "token"
            old.add(file.read_text())
            _replace(file, self.lab.api.token(NAMESPACE, "reclaimd", pod))
        return old

    def rotate_authority(self) -> None:
        """Replaces the authority that the replicas trust, and the proxy's certificate."""
        folder = Path(tempfile.mkdtemp(prefix="pki-", dir=self.lab.folder)) / "new"
        pki.generate(folder)
        for pod in self.reclaimd.pods():
            _replace(self._account_folder(pod) / "ca.crt", (folder / "ca.crt").read_text())
        self.proxy.present(folder)

    def _account_folder(self, pod: Object) -> Path:
        folder = self.lab.run.pod(NAMESPACE, dig(pod, "metadata.name"), dig(pod, "metadata.uid"))
        return next(folder.glob("volumes/kube-api-access-*"))

    def _build_clock_shim(self) -> None:
        source, library = (
            Path(__file__).with_name("clock_shim.c"),
            self._offset.with_name("shim.so"),
        )
        offset = f'-DOFFSET_FILE="{CLOCK_FOLDER}/offset"'
        subprocess.run(["cc", "-shared", "-fPIC", offset, "-o", library, source], check=True)

    def _reroute_reclaimd(self) -> None:
        variables = {
            "KUBERNETES_SERVICE_PORT": str(self.proxy.port),
            "LD_PRELOAD": f"{CLOCK_FOLDER}/shim.so",
        }
        container = {
            "name": "reclaimd",
            "env": [{"name": name, "value": value} for name, value in variables.items()],
            "volumeMounts": [{"name": "clock", "mountPath": CLOCK_FOLDER}],
        }
        volume = {"name": "clock", "hostPath": {"path": CLOCK_FOLDER}}
        spec = {
            "strategy": {"type": "Recreate", "rollingUpdate": None},
            "template": {"spec": {"containers": [container], "volumes": [volume]}},
        }
        self.lab.api.patch("Deployment", "reclaimd", NAMESPACE, {"spec": spec}, how="strategic")
        wait_for("reclaimd to use the proxy", self.proxy.watches, 90, self.reclaimd.log_tail)
        self.reclaimd.wait_for_leader()


@contextmanager
def without(lab: Lab, component: str) -> Iterator[None]:
    """Kills kube-apiserver or kueue. Afterwards it is started again, and waited for."""
    run, api = lab.run, lab.api
    down = with_parent(run.keep_down(component))
    down.touch()
    with_parent(run.restarts / component).touch()
    os.kill(lab.pid(component), signal.SIGKILL)
    try:
        yield
    finally:
        down.unlink()
        wait_for(f"{component} to start", lambda: not (run.restarts / component).exists())
        api.hang_up()
        wait_for(f"{component} to serve", lambda: _is_serving(api), 180)


@contextmanager
def kueue_configured(lab: Lab, settings: Object) -> Iterator[None]:
    """Restarts Kueue with this merge patch on its configuration, and afterwards without."""
    file = lab.run.path / "kueue.yaml"
    shipped = file.read_text()

    def restart_with(text: str) -> None:
        with without(lab, "kueue"):
            file.write_text(text)
            data = {"controller_manager_config.yaml": text}
            lab.api.patch("ConfigMap", "kueue-manager-config", kueue.NAMESPACE, {"data": data})

    try:
        restart_with(yaml.safe_dump(merged(yaml.safe_load(shipped), settings)))
        yield
    finally:
        restart_with(shipped)


def _is_serving(api: Api) -> bool:
    """A queue is admitted only if both the API server and Kueue's webhooks work."""
    try:
        api.request("GET", "/readyz")
        return bool(api.create(manifest(KUEUE, "ClusterQueue", "probe", spec={}), dry_run=True))
    except (ApiError, OSError, HTTPException):
        return False


def _replace(file: Path, text: str) -> None:
    draft = file.with_name("..draft")
    draft.write_text(text)
    draft.replace(file)
