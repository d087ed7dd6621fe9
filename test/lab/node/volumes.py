"""Turns a pod's volumes into folders under the run folder."""

from pathlib import Path

from ..api import Api
from ..layout import RunFolder, with_parent
from ..objects import Object, dig
from ..process import Mount
from . import sources

_PROJECTABLE = ("configMap", "secret", "downwardAPI")


class Volumes:
    def __init__(self, api: Api, run: RunFolder, folder: Path) -> None:
        self._api = api
        self._run = run
        self._folder = folder
        self._prepared: dict[str, Path] = {}

    def mounts(self, pod: Object, container: Object) -> list[Mount]:
        """Prepares whichever of the container's volumes no other container has needed yet."""
        volumes = {volume["name"]: volume for volume in pod["spec"].get("volumes", [])}
        mounts = []
        for mount in container.get("volumeMounts", []):
            name = mount["name"]
            if name not in self._prepared:
                self._prepared[name] = self._prepare(pod, volumes[name])
            source = self._prepared[name] / mount.get("subPath", "")
            if not source.exists():
                source.mkdir(parents=True, exist_ok=True)
            read_only = (
                mount.get("readOnly")
                or dig(volumes[name], "persistentVolumeClaim.readOnly")
                or _projections(volumes[name])
            )
            mounts.append(Mount(str(source), mount["mountPath"], bool(read_only)))
        return mounts

    def shared_memory(self) -> Mount:
        """The pod's own /dev/shm."""
        folder = self._folder / "shm"
        folder.mkdir(parents=True, exist_ok=True)
        return Mount(str(folder), "/dev/shm")

    def refresh(self, pod: Object) -> None:
        """Brings the downward API's files up to date with the pod."""
        for volume in pod["spec"].get("volumes", []):
            if folder := self._prepared.get(volume["name"]):
                self._project(pod, volume, folder, only="downwardAPI")

    def _prepare(self, pod: Object, volume: Object) -> Path:
        if claim := dig(volume, "persistentVolumeClaim.claimName"):
            return self._run.claim(pod["metadata"]["namespace"], claim)
        if path := dig(volume, "hostPath.path"):
            return self._run.host_path(pod["spec"]["nodeName"], path)
        if "emptyDir" not in volume and not _projections(volume):
            raise sources.Unsupported(f"the lab does not simulate volume {volume['name']}'s kind")
        folder: Path = self._folder / "volumes" / volume["name"]
        self._project(pod, volume, folder)
        return folder

    def _project(self, pod: Object, volume: Object, folder: Path, only: str | None = None) -> None:
        for kind, source, mode in _projections(volume):
            if only in (None, kind):
                for item, content in self._files(pod, kind, source):
                    partial = with_parent(folder / "..partial")
                    partial.write_bytes(content)
                    partial.chmod(item.get("mode", mode))
                    partial.replace(with_parent(folder / item["path"]))

    def _files(self, pod: Object, kind: str, source: Object) -> list[tuple[Object, bytes]]:
        if kind == "serviceAccountToken":
            # It is never renewed, so it gets the client's long default life.
            audiences = [source["audience"]] if source.get("audience") else []
            namespace, account = pod["metadata"]["namespace"], pod["spec"]["serviceAccountName"]
            token = self._api.token(namespace, account, pod, audiences=audiences)
            return [(source, token.encode())]
        if kind == "downwardAPI" and all("fieldRef" in item for item in source["items"]):
            return [
                (item, sources.field(pod, item["fieldRef"]["fieldPath"]).encode())
                for item in source["items"]
            ]
        if kind in ("configMap", "secret"):
            data = sources.data(self._api, pod, kind[0].upper() + kind[1:], source)
            items = source.get("items") or [{"key": key, "path": key} for key in data]
            wanted = (item for item in items if item["key"] in data or not source.get("optional"))
            return [(item, data[item["key"]]) for item in wanted]
        raise sources.Unsupported(f"the lab does not simulate this {kind} volume")


def _projections(volume: Object) -> list[tuple[str, Object, int]]:
    """The kind, source and default mode of each part of a volume that the node itself writes."""
    if projected := volume.get("projected"):
        parts = (part for source in projected["sources"] for part in source.items())
        return [(kind, source, projected["defaultMode"]) for kind, source in parts]
    return [(k, volume[k], volume[k]["defaultMode"]) for k in _PROJECTABLE if k in volume]
