"""What the tests of `kubectl reclaim` share."""

import json
import signal
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from lab import NAMESPACE, Cohort, Lab, Object, Tenant, dig, wait_for
from lab.objects import RBAC, binding, manifest

Result = subprocess.CompletedProcess[str]


def shell(lab: Lab, script: str, *, status: int = 0, cwd: Path | None = None) -> Result:
    return _run(lab, ["sh", "-ec", script], status, cwd)


def reclaim(lab: Lab, *arguments: str | Path, status: int | None = 0) -> Result:
    """Runs the plugin through the real kubectl, and checks its exit status."""
    return _run(lab, ["kubectl", "reclaim", *map(str, arguments)], status, None)


def answer(lab: Lab, *arguments: str | Path, status: int = 0) -> Any:
    return json.loads(reclaim(lab, *arguments, "-o", "json", status=status).stdout)


def findings(lab: Lab, cohort: Cohort | None, check: str, *flags: str | Path) -> list[Object]:
    """Those of one check. Doctor's exit status must agree with all that it found."""
    command = ["kubectl", "reclaim", "doctor", *([cohort.name] if cohort else []), "-ojson"]
    result = _run(lab, [*command, *map(str, flags)], None, None)
    assert result.stdout, result.stderr
    found = json.loads(result.stdout)["findings"]
    assert result.returncode == any(each["severity"] == "Problem" for each in found)
    return [each for each in found if each["check"] == check]


def apply_patches(lab: Lab, cohort: Cohort) -> str:
    script = reclaim(lab, "doctor", cohort.name, "--patches").stdout
    shell(lab, script)
    return script


def kubeconfig_of(lab: Lab, tenant: Tenant, folder: Path, role: str = "edit") -> Path:
    """For someone who has this role in the tenant's namespace, and nothing else."""
    name = f"person-{role}"
    account = {"kind": "ServiceAccount", "name": name, "namespace": tenant.namespace}
    lab.api.create(manifest("v1", "ServiceAccount", name, tenant.namespace))
    lab.api.create(binding(name, tenant.namespace, role, account))
    token = lab.api.token(tenant.namespace, name)
    _wait_for_right(lab, token, "reclaimd.io", "startreceipts", tenant.namespace)

    config = json.loads(lab.kubeconfig.read_text())
    config["users"][0]["user"] = {"token": token}
    config["contexts"][0]["context"]["namespace"] = tenant.namespace
    path = folder / f"{name}.kubeconfig"
    path.write_text(json.dumps(config))
    return path


@contextmanager
def reader(lab: Lab, tenant: Tenant, folder: Path) -> Iterator[Path]:
    """The kubeconfig of someone who may read all that reclaimd reads, and change nothing."""
    path = kubeconfig_of(lab, tenant, folder, "view")
    groups = ["", "policy", "kueue.x-k8s.io", "reclaimd.io", "coordination.k8s.io"]
    rules = [{"apiGroups": groups, "resources": ["*"], "verbs": ["get", "list"]}]
    account = {"kind": "ServiceAccount", "name": "person-view", "namespace": tenant.namespace}
    try:
        lab.api.create(manifest(RBAC, "ClusterRole", tenant.name, rules=rules))
        lab.api.create(binding(tenant.name, None, tenant.name, account))
        _wait_for_right(lab, dig(json.loads(path.read_text()), "users.0.user.token"), "", "nodes")
        yield path
    finally:
        lab.api.delete("ClusterRoleBinding", tenant.name)
        lab.api.delete("ClusterRole", tenant.name)


def stop_reclaimd(lab: Lab) -> None:
    """Cleanly, so that the Lease is given up and nobody has to wait for it to expire."""
    leader = wait_for("a leader", lab.reclaimd.leader)
    if standbys := set(lab.reclaimd.pids()) - {leader}:
        lab.reclaimd.kill(*standbys)
    lab.reclaimd.kill(how=signal.SIGTERM)


def state_of(cohort: Cohort) -> dict[str, str]:
    """The annotations of the ConfigMap that holds its pause."""
    state = cohort.api.get("ConfigMap", f"reclaimd-state-{cohort.name}", NAMESPACE)
    return dict(state["metadata"]["annotations"])


def annotations(obj: Object) -> dict[str, str]:
    return dict(dig(obj, "metadata.annotations", {}))


def wait_fenced(owner: Tenant, fenced: bool = True) -> None:
    wait_for(
        f"{owner} to be fenced: {fenced}",
        lambda: ("reclaimd.io/fenced" in annotations(owner.queue())) == fenced,
    )


def _wait_for_right(lab: Lab, token: str, group: str, resource: str, namespace: str = "") -> None:
    wanted = {"group": group, "resource": resource, "verb": "list", "namespace": namespace}
    spec = {"resourceAttributes": wanted}
    review = manifest("authorization.k8s.io/v1", "SelfSubjectAccessReview", "", spec=spec)
    api = lab.api.with_token(token)
    wait_for("the role to apply", lambda: api.create(review)["status"]["allowed"])


def _run(lab: Lab, command: list[str], status: int | None, cwd: Path | None) -> Result:
    result = subprocess.run(
        command, env=lab.environment(), cwd=cwd, capture_output=True, text=True, check=False
    )
    assert status in (None, result.returncode), f"{command}\n{result.stdout}\n{result.stderr}"
    return result
