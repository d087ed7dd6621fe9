"""What the tests of the chart, and of what it lets pods do, share."""

import json
import subprocess

import yaml

from lab import CHART, NAMESPACE, Api, ApiError, Object, Tenant, manifest, wait_for

Rights = dict[str, set[str]]


def helm_template(values: Object, *flags: str) -> subprocess.CompletedProcess[str]:
    command = ["helm", "template", "reclaimd", str(CHART), "-n", NAMESPACE, "--values", "-"]
    return subprocess.run(
        [*command, *flags], input=json.dumps(values), capture_output=True, text=True
    )


def render(values: Object, kind: str) -> list[Object]:
    result = helm_template(values)
    assert result.returncode == 0, result.stderr
    return [obj for obj in yaml.safe_load_all(result.stdout) if obj and obj["kind"] == kind]


def rights(api: Api, namespace: str) -> Rights:
    """All that the client may do there, less the self-reviews that anyone may."""
    review = {
        "apiVersion": "authorization.k8s.io/v1",
        "kind": "SelfSubjectRulesReview",
        "spec": {"namespace": namespace},
    }
    found: Rights = {}
    for rule in api.create(review)["status"]["resourceRules"]:
        for resource in rule["resources"]:
            for suffix in [f"[{name}]" for name in rule.get("resourceNames", [])] or [""]:
                found.setdefault(resource + suffix, set()).update(rule["verbs"])
    return {key: verbs for key, verbs in found.items() if not key.startswith("selfsubject")}


def restrict(tenant: Tenant) -> None:
    """Returns once its namespace refuses a pod that falls short of the restricted standard."""
    labels = {"pod-security.kubernetes.io/enforce": "restricted"}
    spec = {"containers": [{"name": "main", "image": "unused"}]}

    def is_refused() -> bool:
        try:
            lax = manifest("v1", "Pod", "lax", tenant.namespace, spec=spec)
            tenant.api.create(lax, dry_run=True)
        except ApiError as error:
            return "violates PodSecurity" in error.message
        return False

    tenant.api.patch("Namespace", tenant.namespace, None, {"metadata": {"labels": labels}})
    wait_for("the standard to be enforced", is_refused)
