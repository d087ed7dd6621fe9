"""What the chart makes of its values, and which it refuses."""

import re

import pytest
import yaml
from chart import helm_template, render, restrict

from lab import CHART, Cohort, Lab, Object, dig, manifest


def test_the_pods_meet_the_restricted_standard_and_take_the_usual_values(
    lab: Lab, cohort: Cohort
) -> None:
    tenant = cohort.tenant("team", check=False)
    placement = {
        "imagePullSecrets": [{"name": "pull"}],
        "nodeSelector": {"pool": "system"},
        "priorityClassName": "system-cluster-critical",
        "tolerations": [{"operator": "Exists"}],
    }
    values = {**placement, "image": {"repository": "example/reclaimd", "tag": "1.2"}}
    (deployment,) = render(values, "Deployment")
    restrict(tenant)
    lab.api.create(manifest("v1", "ServiceAccount", "reclaimd", tenant.namespace))
    pod = manifest("v1", "Pod", "pod", tenant.namespace, spec=dig(deployment, "spec.template.spec"))

    spec = lab.api.create(pod, dry_run=True)["spec"]
    assert {key: spec[key] for key in placement} == placement
    assert dig(spec, "containers.0.image") == "example/reclaimd:1.2"
    assert dig(spec, "containers.0.securityContext.readOnlyRootFilesystem")


@pytest.mark.parametrize(
    ("setting", "served", "fixed"),
    [("auto", False, True), ("auto", True, False), (True, False, False), (False, True, True)],
)
def test_on_openshift_no_pod_names_a_user_or_a_group(
    setting: object, served: bool, fixed: bool
) -> None:
    """restricted-v2 asks that, on top of the restricted standard."""
    archive = {"enabled": True, "claimName": "archive"}
    values = {"openShift": setting, "archive": archive, "canary": {"enabled": True}}
    text = helm_template(values, *["--api-versions=security.openshift.io/v1"] * served).stdout

    assert text.count("runAsNonRoot") == 3
    assert len(re.findall(r"runAsUser|runAsGroup|fsGroup\b", text)) == (6 if fixed else 0)


@pytest.mark.parametrize(("canaries", "steering"), [(False, False), (False, True), (True, False)])
def test_only_what_needs_them_brings_the_rights_to_patch_nodes_and_create_pods(
    canaries: bool, steering: bool
) -> None:
    values = {"canary": {"enabled": canaries}, "steering": {"enabled": steering}}
    granted = {
        (verb, resource)
        for role in render(values, "ClusterRole") + render(values, "Role")
        for rule in role["rules"]
        for resource in rule["resources"]
        for verb in rule["verbs"]
    }
    assert ("list", "nodes") in granted
    assert (("patch", "nodes") in granted) == (canaries or steering)
    assert (("create", "pods") in granted) == canaries


def test_the_first_versions_values_give_todays_defaults() -> None:
    """An upgrade with --reuse-values has no key that was added since."""
    first = """image imagePullSecrets replicas logLevel resources nodeSelector tolerations
        affinity priorityClassName podAnnotations podLabels podDisruptionBudget monitoring
        tenantNamespaces kueue validator canary admissionPolicies archive"""
    added = yaml.safe_load((CHART / "values.yaml").read_text()).keys() - set(first.split())
    values: Object = dict.fromkeys(added) | {
        "kueue": {"configMap": None},
        "admissionPolicies": {"grace": None, "receipts": None},
    }
    result = helm_template(values)
    assert (result.stderr, result.stdout) == ("", helm_template({}).stdout)


@pytest.mark.parametrize("off", ["agents", "grace", "jobs", "receipts"])
def test_each_policy_can_be_switched_off(off: str) -> None:
    left = [f"reclaimd-{name}" for name in ("agents", "grace", "jobs", "receipts") if name != off]
    values = {"admissionPolicies": {off: {"enabled": False}}}
    for kind in ("ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding"):
        assert [obj["metadata"]["name"] for obj in render(values, kind)] == left


@pytest.mark.parametrize(
    ("values", "key"),
    [
        ({"replicaCount": 3}, "replicaCount"),
        ({"replicas": 0}, "replicas"),
        ({"replicas": "two"}, "replicas"),
        ({"logLevel": "loud"}, "logLevel"),
        ({"image": {"repository": ""}}, "repository"),
        ({"image": {"pullPolicy": "Sometimes"}}, "pullPolicy"),
        ({"image": {"digest": "abc"}}, "digest"),
        ({"resources": {"limits": {"memory": "1GB"}}}, "memory"),
        ({"tenantNamespaces": "team-a"}, "tenantNamespaces"),
        ({"tenantNamespaces": ["Team_A"]}, "tenantNamespaces"),
        ({"tenantNamespaces": ["a", "a"]}, "tenantNamespaces"),
        ({"monitoring": {"serviceMonitor": {"interval": "soon"}}}, "interval"),
        ({"kueue": {"serviceAccount": {"name": ""}}}, "name"),
        ({"admissionPolicies": {"jobs": {"enabled": "no"}}}, "enabled"),
        ({"admissionPolicies": {"jobs": {"exemptUser": ["someone"]}}}, "exemptUser"),
    ],
)
def test_the_schema_refuses_a_bad_value_by_name(values: Object, key: str) -> None:
    result = helm_template(values)
    assert result.returncode != 0
    assert "schema" in result.stderr
    assert key in result.stderr
