"""Where things are: in the checkout, among the installed tools, and in one lab's run folder."""

import json
import os
from dataclasses import dataclass
from pathlib import Path

PROJECT = Path(__file__).resolve().parents[2]
CHART = PROJECT / "charts" / "reclaimd"
NAMESPACE = "reclaimd-system"


def tools() -> Path:
    """The folder that `test/lab/setup` made."""
    if folder := os.environ.get("RECLAIMD_LAB_TOOLS"):
        return Path(folder)
    raise RuntimeError("the lab's tools are not set up; put test/lab/run before this command")


def tool(name: str) -> str:
    return str(tools() / "bin" / name)


def bin_dir() -> Path:
    """The project's own programs."""
    return Path(os.environ.get("RECLAIMD_BIN_DIR") or PROJECT / "build" / "bin").resolve()


def overrides(part: str) -> dict[str, object]:
    """One member of the JSON in RECLAIMD_LAB_SETTINGS: a component's further flags, for
    `configuration` a merge patch for Kueue's, or for `images` each one's folder of programs."""
    return dict(json.loads(os.environ.get("RECLAIMD_LAB_SETTINGS", "{}")).get(part, {}))


def is_thrifty() -> bool:
    """Whether the lab spends as little CPU as it can on each object. It then has no audit log, no
    job operators, no canary, and none of Kueue's webhooks for Workloads and pods."""
    return bool(os.environ.get("RECLAIMD_LAB_THRIFTY"))


@dataclass(frozen=True)
class RunFolder:
    """All that a lab writes. It is also how the lab's server and its clients talk."""

    path: Path

    @property
    def ready(self) -> Path:
        return self.path / "ready"

    @property
    def ca(self) -> Path:
        return self.path / "pki" / "ca.crt"

    def kubeconfig(self, user: str = "admin") -> Path:
        return self.path / f"{user}.kubeconfig"

    def log(self, component: str) -> Path:
        return self.path / "logs" / f"{component}.log"

    def pid(self, component: str) -> Path:
        return self.path / "pids" / component

    def history(self, namespace: str) -> Path:
        return self.path / "pods" / namespace / "history.jsonl"

    def pod(self, namespace: str, name: str, uid: str) -> Path:
        return self.path / "pods" / namespace / f"{name}_{uid[:8]}"

    def pod_log(self, namespace: str, name: str, uid: str, container: str) -> Path:
        return self.pod(namespace, name, uid) / f"{container}.log"

    def keep_down(self, uid: str) -> Path:
        """While this file exists, the node starts no container of the pod.

        A component's name in place of `uid` puts off its restart.
        """
        return self.path / "down" / uid

    def image_id(self, image: str) -> Path:
        """If this file exists, it has the ID of the image that a node pulls by that name."""
        return self.path / "images" / image

    def swept(self, namespace: str) -> Path:
        """Once this file exists, the test is over, and the namespace's pods get no grace."""
        return self.path / "swept" / namespace

    @property
    def restarts(self) -> Path:
        """A file here, named after a component, has it started again once it has exited."""
        return self.path / "restarts"

    def claim(self, namespace: str, name: str) -> Path:
        return self.path / "volumes" / namespace / name

    def host_path(self, node: str, path: str) -> Path:
        return self.path / "hosts" / node / os.path.normpath("/" + path).lstrip("/")


def with_parent(path: Path) -> Path:
    """Returns the path, once the folder that holds it exists."""
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def tail(log: Path, lines: int = 15) -> str:
    text = log.read_text(errors="replace") if log.exists() else ""
    return "\n".join([f"the end of {log}:", *text.splitlines()[-lines:]])
