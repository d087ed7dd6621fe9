"""The chart's cap on the grace that a tenant gives a pod, and whom it leaves alone."""

import pytest
from plugin import shell

from lab import GPU, Api, ApiError, Cohort, Lab, Object, Tenant, dig, manifest, merged, wait_for
from lab.node import INERT_LABEL
from lab.objects import RBAC, binding

DAY = 86400
OWN = 60
DEVICES = {"resources": {"limits": {GPU: 1}}}


@pytest.fixture
def tenant(cohort: Cohort) -> Tenant:
    return cohort.tenant("team", check=False)


def make_pod(tenant: Tenant, name: str, container: Object, patch: Object | None = None) -> None:
    """No node runs it. Without a node's name, the API server would give it no grace at all."""
    spec = {
        "nodeName": "absent",
        "terminationGracePeriodSeconds": OWN,
        "containers": [{"name": "main", "image": "unused", **container}],
    }
    pod = manifest("v1", "Pod", name, tenant.namespace, labels={INERT_LABEL: "true"}, spec=spec)
    tenant.api.create(merged(pod, patch or {}))


def deletes(user: Api, tenant: Tenant, name: str | None, grace: int | None) -> bool:
    options = {"gracePeriodSeconds": grace, "dryRun": ["All"]}
    return passes(user, "DELETE", user.path("Pod", tenant.namespace, name), options)


def evicts(user: Api, tenant: Tenant, name: str, grace: int | None) -> bool:
    options = {"gracePeriodSeconds": grace, "dryRun": ["All"]}
    eviction = manifest("policy/v1", "Eviction", name, tenant.namespace, deleteOptions=options)
    return passes(user, "POST", user.path("Pod", tenant.namespace, name, "eviction"), eviction)


def passes(user: Api, method: str, path: str, body: Object) -> bool:
    try:
        user.request(method, path, body)
    except ApiError as error:
        if "reclaimd-grace" not in error.message:
            raise
        return False
    return True


def test_a_tenant_cannot_delete_a_pod_with_more_than_its_own_grace(tenant: Tenant) -> None:
    claims = {"spec": {"resourceClaims": [{"name": "gpu", "resourceClaimName": "gpu"}]}}
    make_pod(tenant, "devices", DEVICES)
    make_pod(tenant, "claims", {}, claims)
    make_pod(tenant, "marked", {}, {"metadata": {"annotations": {"kueue.x-k8s.io/workload": "w"}}})
    make_pod(tenant, "other", {})
    user = tenant.user()

    for name in ("devices", "claims", "marked", None):
        allowed = [deletes(user, tenant, name, grace) for grace in (None, 0, OWN, OWN + 1, DAY)]
        assert allowed == [True, True, True, False, False], name
    assert deletes(user, tenant, "other", DAY)


def test_a_tenant_cannot_evict_a_pod_with_a_long_grace(tenant: Tenant) -> None:
    make_pod(tenant, "pod", DEVICES)

    allowed = [evicts(tenant.user(), tenant, "pod", grace) for grace in (None, 0, 2, 3, DAY)]
    assert allowed == [True, True, True, False, False]


def test_whoever_ends_pods_in_all_namespaces_may_name_any_grace(lab: Lab, tenant: Tenant) -> None:
    make_pod(tenant, "pod", DEVICES)
    name = f"{tenant.name}-autoscaler"
    rule = {
        "apiGroups": [""],
        "resources": ["pods", "pods/eviction"],
        "verbs": ["create", "delete"],
    }
    user = lab.api.as_user(name)
    right = {"resourceAttributes": {"resource": "pods", "verb": "delete"}}
    review = manifest("authorization.k8s.io/v1", "SelfSubjectAccessReview", "", spec=right)
    try:
        lab.api.create(manifest(RBAC, "ClusterRole", name, rules=[rule]))
        lab.api.create(binding(name, None, name, {"kind": "User", "name": name}))
        wait_for("the binding to apply", lambda: user.create(review)["status"]["allowed"])
        assert evicts(user, tenant, "pod", DAY)
        assert deletes(user, tenant, "pod", DAY)
    finally:
        lab.api.delete("ClusterRoleBinding", name)
        lab.api.delete("ClusterRole", name)


def test_drains_and_a_tenants_ordinary_deletions_go_through(lab: Lab, cohort: Cohort) -> None:
    tenant = cohort.tenant("team", 8, check=False)
    jobs = collected, drained = [cohort.submit(tenant, name, grace=OWN) for name in ("a", "b")]
    for job in jobs:
        job.wait_running()

    tenant.user().delete("Job", collected.name, tenant.namespace)
    wait_for("the garbage collector and the node to end its pod", lambda: not collected.pods())
    shell(lab, f"kubectl drain --timeout=60s {dig(drained.pods()[0], 'spec.nodeName')}")
    drained.wait_for_event("sigterm")
