"""`kubectl reclaim doctor` on a damaged installation. Each test puts back what it takes."""

from collections.abc import Iterator
from contextlib import contextmanager

import pytest
from plugin import findings, reclaim, stop_reclaimd

from lab import (
    NAMESPACE,
    Cohort,
    Lab,
    Object,
    manifest,
    merged,
    policy_of,
    promising,
    wait_for,
    yielding,
)

pytestmark = pytest.mark.exclusive


@contextmanager
def without(lab: Lab, kind: str, name: str) -> Iterator[Object]:
    old = lab.api.get(kind, name)
    drop = dict.fromkeys(("uid", "resourceVersion", "managedFields", "creationTimestamp"))
    copy = merged(old, {"metadata": drop, "status": None})

    def remove() -> None:
        lab.api.delete(kind, name)
        wait_for(f"{kind} {name} to go", lambda: not lab.api.find(kind, name))

    remove()
    try:
        yield copy
    finally:
        remove()
        lab.api.create(copy)


def with_ungated_queue(cohort: Cohort) -> None:
    tenant = cohort.tenant("borrower", check=False, reclaim_within_cohort="Any")
    cohort.policy(policy_of({tenant: yielding("1m")}))


def assert_no_queue_is_patched(lab: Lab, cohort: Cohort) -> None:
    result = reclaim(lab, "doctor", cohort.name, "--patches", status=1)
    assert "kubectl patch" not in result.stdout
    assert "QueueUngated has no patch" in result.stderr


def test_no_queue_is_patched_while_its_check_could_not_be_answered(
    lab: Lab, cohort: Cohort
) -> None:
    with_ungated_queue(cohort)
    with without(lab, "AdmissionCheck", "reclaimd") as check:
        assert findings(lab, cohort, "CheckMissing")
        assert_no_queue_is_patched(lab, cohort)
        lab.api.create(merged(check, {"spec": {"controllerName": "example.com/other"}}))
        assert findings(lab, cohort, "CheckForeign")
        stop_reclaimd(lab)
    assert findings(lab, cohort, "CheckInactive")
    assert findings(lab, cohort, "NoLeader")
    assert_no_queue_is_patched(lab, cohort)

    lab.reclaimd.revive()
    lab.reclaimd.wait_for_leader()
    assert "kubectl patch" in reclaim(lab, "doctor", cohort.name, "--patches").stdout


def test_a_lease_that_is_no_longer_renewed_is_no_leader(lab: Lab, cohort: Cohort) -> None:
    with_ungated_queue(cohort)
    lab.reclaimd.kill()
    lease = {"spec": {"renewTime": "2020-01-01T00:00:00.000000Z"}}
    lab.api.patch("Lease", "reclaimd", NAMESPACE, lease)

    assert "last renewed" in findings(lab, cohort, "NoLeader")[0]["message"]
    assert_no_queue_is_patched(lab, cohort)
    assert "no reclaimd leads" in reclaim(lab, "status", cohort.name).stdout


def test_each_right_that_the_chart_grants_is_missed_when_it_is_gone(
    lab: Lab, cohort: Cohort
) -> None:
    with_ungated_queue(cohort)
    rules = lab.api.get("ClusterRole", "reclaimd-controller")["rules"]
    granted = {f"{v} {r}" for rule in rules for r in rule["resources"] for v in rule["verbs"]}
    try:
        lab.api.patch("ClusterRole", "reclaimd-controller", None, {"rules": []})
        (finding,) = wait_for("the finding", lambda: findings(lab, cohort, "ControllerRights"))
        assert_no_queue_is_patched(lab, cohort)
    finally:
        lab.api.patch("ClusterRole", "reclaimd-controller", None, {"rules": rules})

    missed = set(finding["message"].removeprefix("reclaimd may not ").split(", "))
    assert missed <= granted
    assert all(right.startswith("get ") for right in granted - missed)
    wait_for("the finding to go", lambda: not findings(lab, cohort, "ControllerRights"))


def test_missing_admission_policies_are_problems(lab: Lab, cohort: Cohort) -> None:
    with_ungated_queue(cohort)
    with (
        without(lab, "ValidatingAdmissionPolicy", "reclaimd-agents"),
        without(lab, "ValidatingAdmissionPolicyBinding", "reclaimd-jobs"),
    ):
        agents, jobs = findings(lab, cohort, "AdmissionPolicyMissing")
    assert "is missing" in agents["message"]
    assert "has no binding" in jobs["message"]
    assert not findings(lab, cohort, "AdmissionPolicyMissing")


def test_kueues_version_and_account_are_read_from_its_deployment(lab: Lab, cohort: Cohort) -> None:
    cohort.policy(policy_of({cohort.tenant("owner", 1): promising("1h")}))
    labels = {"app.kubernetes.io/name": "kueue", "control-plane": "controller-manager"}

    def deploy(image: str, account: str = "kueue-controller-manager") -> list[str]:
        pod = {"serviceAccountName": account, "containers": [{"name": "manager", "image": image}]}
        template = {"metadata": {"labels": labels}, "spec": pod}
        spec = {"replicas": 0, "selector": {"matchLabels": labels}, "template": template}
        name = (cohort.name, "kueue-system")
        lab.api.apply(manifest("apps/v1", "Deployment", *name, labels=labels, spec=spec))
        return [finding["severity"] for finding in findings(lab, cohort, "KueueVersion")]

    try:
        assert deploy("example.com:5000/kueue:v0.16.9") == ["Problem"]
        assert deploy(f"example.com/kueue:v0.17.2@sha256:{'0' * 64}") == []
        assert not findings(lab, cohort, "WaitForPodsReady")
        assert deploy("example.com/kueue:0.19.0-rc.1") == []
        assert findings(lab, cohort, "WaitForPodsReady")
        assert deploy("example.com/kueue:v0.20.0") == ["Note"]
        assert not findings(lab, cohort, "KueueAccount")
        assert deploy("example.com:5000/kueue", account="kueue-controller") == ["Note"]
        assert findings(lab, cohort, "KueueAccount")
    finally:
        lab.api.delete("Deployment", cohort.name, "kueue-system")


def test_reclaimds_namespace_is_found_by_its_binding(lab: Lab, cohort: Cohort) -> None:
    tenant = cohort.tenant("elsewhere")
    cohort.policy(policy_of({tenant: yielding("1m")}))
    subjects = lab.api.get("ClusterRoleBinding", "reclaimd-controller")["subjects"]
    moved = [*subjects, {**subjects[0], "namespace": tenant.namespace}][::-1]
    try:
        lab.api.patch("ClusterRoleBinding", "reclaimd-controller", None, {"subjects": moved})
        assert tenant.namespace in findings(lab, cohort, "NoPolicy")[0]["message"]
        assert not findings(lab, cohort, "NoPolicy", "--reclaimd-namespace", NAMESPACE)
    finally:
        lab.api.patch("ClusterRoleBinding", "reclaimd-controller", None, {"subjects": subjects})
