"""A container's environment and command line."""

import os
import re

from ..api import Api
from ..layout import bin_dir, overrides
from ..objects import Object
from . import sources

# These stand in for what an image would set, so that a sanitized build reports as it should.
INHERITED = ("ASAN_OPTIONS", "LSAN_OPTIONS", "UBSAN_OPTIONS")


def resolve(api: Api, pod: Object, container: Object) -> tuple[list[str], dict[str, str]]:
    """Returns the command and its environment."""
    if not container.get("command"):
        raise sources.Unsupported("the lab ignores images, so give the container a command")
    host, port = api.address.split(":")
    env = {"KUBERNETES_SERVICE_HOST": host, "KUBERNETES_SERVICE_PORT": port}
    for source in container.get("envFrom", []):
        kind = "Secret" if "secretRef" in source else "ConfigMap"
        values = sources.data(api, pod, kind, source.get("secretRef") or source["configMapRef"])
        env |= {source.get("prefix", "") + key: value.decode() for key, value in values.items()}
    for variable in container.get("env", []):
        if "valueFrom" not in variable:
            env[variable["name"]] = expand(variable.get("value", ""), env)
        elif (value := _value_from(api, pod, variable["valueFrom"])) is not None:
            env[variable["name"]] = value

    programs = overrides("images").get(container["image"], bin_dir())
    image = {
        "PATH": f"{programs}:{os.environ['PATH']}",
        "HOME": "/tmp",
        "HOSTNAME": pod["spec"].get("hostname") or pod["metadata"]["name"],
        **{name: os.environ[name] for name in INHERITED if name in os.environ},
    }
    command = [expand(word, env) for word in container["command"] + container.get("args", [])]
    return command, image | env


def expand(text: str, env: dict[str, str]) -> str:
    """Replaces $(NAME) where NAME is set, and $$ with $."""
    return re.sub(
        r"\$\$|\$\(([^)]*)\)", lambda m: "$" if m[0] == "$$" else env.get(m[1], m[0]), text
    )


def _value_from(api: Api, pod: Object, source: Object) -> str | None:
    ((how, reference),) = source.items()
    if how == "fieldRef":
        return sources.field(pod, reference["fieldPath"])
    kind = {"configMapKeyRef": "ConfigMap", "secretKeyRef": "Secret"}.get(how)
    if not kind:
        raise sources.Unsupported(f"the lab does not simulate {how}")
    values = sources.data(api, pod, kind, reference)
    if reference.get("optional") and reference["key"] not in values:
        return None
    return values[reference["key"]].decode()
