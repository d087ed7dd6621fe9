"""What the chart's roles and admission policies allow and refuse, on a real API server."""

from collections.abc import Iterator
from contextlib import contextmanager

import pytest
from chart import render, rights

from lab import (
    NAMESPACE,
    Api,
    ApiError,
    Cohort,
    Job,
    Lab,
    Object,
    Tenant,
    kinds,
    manifest,
    merged,
    wait_for,
)
from lab.objects import QUEUE_LABEL, RBAC, binding

RECLAIMD = f"system:serviceaccount:{NAMESPACE}:reclaimd"
KUEUE = "system:serviceaccount:kueue-system:kueue-controller-manager"
READ = {"get", "list", "watch"}
KINDS = ("startreceipts", "reclaimreceipts", "reclaimagents", "reclaimterms")
NOTICE = {"id": "one", "noticeAt": "2027-03-01T09:00:00Z", "evictAt": "2027-03-01T09:05:00Z"}
REPORT = {"status": {"checkpoint": {"verdict": "Valid", "step": 7}}}
SUSPENDED = ("jobs", "jobsets", "trainjobs", "pytorchjobs", "rayjobs", "rayclusters")
UNSUSPEND = {"spec": {"suspend": False}}


@pytest.fixture
def tenant(cohort: Cohort) -> Tenant:
    """It owns nothing and has no nodes, so its Jobs stay suspended and its pods never run."""
    return cohort.tenant("team", check=False)


@contextmanager
def refused(why: str) -> Iterator[None]:
    with pytest.raises(ApiError, match=why) as refusal:
        yield
    assert refusal.value.code == 403


# Roles


def test_the_controller_has_exactly_the_rights_it_needs(lab: Lab) -> None:
    controller = lab.api.with_token(lab.api.token(NAMESPACE, "reclaimd"))
    anywhere = {
        "workloads": READ | {"patch"},
        "workloads/status": {"patch"},
        "clusterqueues": READ | {"patch"},
        "localqueues": READ,
        "cohorts": READ,
        "resourceflavors": READ,
        "topologies": READ,
        "namespaces": READ,
        "nodes": READ | {"patch"},
        "priorityclasses": READ,
        "persistentvolumeclaims": READ,
        "persistentvolumes": READ,
        "storageclasses": READ,
        "resourceclaims": READ,
        "resourceclaimtemplates": READ,
        "resourceslices": READ,
        "deviceclasses": READ,
        "configmaps[kueue-manager-config]": {"list", "watch"},
        "poddisruptionbudgets": READ,
        "admissionchecks": READ,
        "admissionchecks/status[reclaimd]": {"patch"},
        "pods": READ | {"patch", "delete"},
        "pods/status": {"patch"},
        **{kind: {"patch"} for kind in SUSPENDED},
        "events": {"create"},
        "startreceipts": READ | {"create", "patch", "delete"},
        "reclaimreceipts": READ | {"create", "patch", "delete"},
        "reclaimagents": READ | {"patch"},
        "reclaimterms": {"list", "watch", "create", "patch", "delete"},
    }
    at_home = {
        "configmaps": READ | {"create", "patch"},
        "pods": anywhere["pods"] | {"create"},
        "leases": {"create"},
        "secrets[reclaimd-snapshot-key]": {"get", "patch"},
        "leases[reclaimd]": {"get", "update"},
    }
    assert rights(controller, "default") == anywhere
    assert rights(controller, NAMESPACE) == anywhere | at_home


@pytest.mark.parametrize("role", ["reclaimd-tenant", "view", "edit", "admin"])
def test_a_tenant_reads_its_own_records_and_writes_none(
    lab: Lab, tenant: Tenant, role: str
) -> None:
    person = lab.api.as_user(f"{tenant.name}-person")
    subject = {"kind": "User", "name": f"{tenant.name}-person"}
    lab.api.create(binding("person", tenant.namespace, role, subject))

    granted = wait_for("the binding to apply", lambda: rights(person, tenant.namespace))
    assert {kind: granted.get(kind) for kind in KINDS} == dict.fromkeys(KINDS, READ)
    assert rights(person, "default") == {}


def test_pods_get_rights_on_the_agents_of_their_own_namespace_alone(
    lab: Lab, tenant: Tenant
) -> None:
    lab.api.delete("RoleBinding", "reclaimd-agent", tenant.namespace)
    pod = lab.api.with_token(lab.api.token(tenant.namespace, "default"))
    wait_for("the lab's own binding to go", lambda: not rights(pod, tenant.namespace))
    for obj in render({"tenantNamespaces": [tenant.namespace]}, "RoleBinding"):
        if obj["metadata"]["namespace"] == tenant.namespace:
            lab.api.create(obj)

    granted = wait_for("the chart's binding to apply", lambda: rights(pod, tenant.namespace))
    assert granted == {"reclaimagents": READ | {"create", "patch"}}
    assert rights(pod, "default") == {}


# The policy for agents


class Pod:
    """A pod that no node runs, with a client that holds its token."""

    def __init__(self, tenant: Tenant, name: str) -> None:
        self.name, self.namespace = name, tenant.namespace
        spec = {"schedulerName": "none", "containers": [{"name": "main", "image": "unused"}]}
        pod = tenant.api.create(manifest("v1", "Pod", name, self.namespace, spec=spec))
        self.api = tenant.api.with_token(tenant.api.token(self.namespace, "default", pod))
        uid = pod["metadata"]["uid"]
        wait_for("its token to be accepted", self._is_known)
        self.reference = {"apiVersion": "v1", "kind": "Pod", "name": name, "uid": uid}

    def _is_known(self) -> bool:
        """The API server checks a token against its cache, which may still hold a namesake."""
        try:
            return bool(rights(self.api, self.namespace))
        except ApiError as error:
            if error.code != 401:
                raise
            return False

    def agent(self, patch: Object | None = None) -> Object:
        agent = manifest("reclaimd.io/v1alpha1", "ReclaimAgent", self.name, self.namespace)
        agent["metadata"]["ownerReferences"] = [self.reference]
        return merged(agent, patch or {})

    def patch_agent(self, patch: Object, by: Api | None = None) -> Object:
        return (by or self.api).patch("ReclaimAgent", self.name, self.namespace, patch)


def test_a_pod_reports_in_its_own_agent_and_reclaimd_gives_notice(lab: Lab, tenant: Tenant) -> None:
    pod = Pod(tenant, "pod")
    pod.api.create(pod.agent({"spec": {}}))
    pod.patch_agent({"spec": {"notice": NOTICE}}, by=lab.api.as_user(RECLAIMD))

    agent = pod.patch_agent(REPORT)
    assert (agent["spec"], agent["status"]) == ({"notice": NOTICE}, REPORT["status"])


def test_a_pod_cannot_write_the_spec_of_its_agent(lab: Lab, tenant: Tenant) -> None:
    pod = Pod(tenant, "pod")
    with refused("only reclaimd writes the spec"):
        pod.api.create(pod.agent({"spec": {"notice": NOTICE}}))
    pod.api.create(pod.agent())
    with refused("only reclaimd writes the spec"):
        pod.patch_agent({"spec": {"notice": NOTICE}})

    pod.patch_agent({"spec": {"notice": NOTICE}}, by=lab.api.as_user(RECLAIMD))
    for spec in (None, {"notice": None}, {"notice": {"evictAt": "2030-01-01T00:00:00Z"}}):
        with refused("only reclaimd writes the spec"):
            pod.patch_agent({"spec": spec})


def test_only_its_own_pod_writes_an_agent(lab: Lab, cohort: Cohort, tenant: Tenant) -> None:
    pod = Pod(tenant, "pod")
    elsewhere = cohort.tenant("other", check=False)
    foreign_pods = {"kind": "Group", "name": f"system:serviceaccounts:{elsewhere.namespace}"}
    lab.api.create(binding("mistake", tenant.namespace, "reclaimd-agent", foreign_pods))
    namesake = Pod(elsewhere, "pod").api
    wait_for("the binding to apply", lambda: rights(namesake, tenant.namespace))
    unbound = lab.api.with_token(lab.api.token(tenant.namespace, "default"))
    others = [Pod(tenant, "neighbour").api, namesake, unbound]

    for other in others:
        with refused("only the pod that a ReclaimAgent is named after"):
            other.create(pod.agent())
    pod.api.create(pod.agent())
    for other in others:
        with refused("only the pod that a ReclaimAgent is named after"):
            pod.patch_agent(REPORT, by=other)


def test_an_agent_is_owned_by_its_pod_alone_and_has_no_finalizer(tenant: Tenant) -> None:
    pod, neighbour = Pod(tenant, "pod"), Pod(tenant, "neighbour")
    wrong_owners = [
        None,
        [neighbour.reference],
        [pod.reference, neighbour.reference],
        [pod.reference | {"uid": neighbour.reference["uid"]}],
        [pod.reference | {"name": "neighbour"}],
        [pod.reference | {"kind": "ConfigMap"}],
    ]
    cases: list[tuple[Object, str]] = [
        *(({"ownerReferences": owners}, "one owner reference") for owners in wrong_owners),
        ({"finalizers": ["example.com/keep"]}, "leave out the finalizers"),
    ]

    for metadata, why in cases:
        with refused(why):
            pod.api.create(pod.agent({"metadata": metadata}))
    pod.api.create(pod.agent())
    for metadata, why in cases:
        with refused(why):
            pod.patch_agent({"metadata": metadata})
    with refused("cannot delete"):
        pod.api.delete("ReclaimAgent", pod.name, pod.namespace)


def test_a_pod_cannot_take_over_the_agent_of_an_earlier_pod(lab: Lab, tenant: Tenant) -> None:
    earlier = Pod(tenant, "pod")
    lab.api.create(earlier.agent({"metadata": {"finalizers": ["example.com/keep"]}}))
    lab.api.delete("Pod", "pod", tenant.namespace)
    later = Pod(tenant, "pod")

    with refused("an earlier pod of the same name"):
        later.patch_agent({"metadata": {"ownerReferences": [later.reference], "finalizers": None}})
    later.patch_agent({"metadata": {"finalizers": None}}, by=lab.api)
    wait_for("the old agent to go", lambda: not lab.api.list("ReclaimAgent", tenant.namespace))
    assert later.api.create(later.agent())


def test_the_garbage_collector_can_orphan_an_agent(lab: Lab, tenant: Tenant) -> None:
    pod = Pod(tenant, "pod")
    pod.api.create(pod.agent())
    lab.api.delete("Pod", "pod", tenant.namespace, propagation="Orphan")

    wait_for("the pod to go", lambda: not lab.api.list("Pod", tenant.namespace))
    assert "ownerReferences" not in lab.api.get("ReclaimAgent", "pod", tenant.namespace)["metadata"]


# The policy for Jobs


def try_patch(user: Api, job: Job, patch: Object) -> Object:
    return user.patch("Job", job.name, job.namespace, patch, dry_run=True)


def test_a_tenant_cannot_free_a_job_from_kueue(cohort: Cohort, tenant: Tenant) -> None:
    job = cohort.submit(tenant, "job")
    for value in (None, ""):
        with refused("keeps its kueue.x-k8s.io/queue-name label"):
            try_patch(tenant.user(), job, {"metadata": {"labels": {QUEUE_LABEL: value}}})
    for suspend in (False, None):
        with refused("only Kueue unsuspends"):
            try_patch(tenant.user(), job, {"spec": {"suspend": suspend}})


def test_a_tenant_cannot_free_a_pod_from_kueue(cohort: Cohort, tenant: Tenant) -> None:
    kinds.submit(cohort, tenant, "Pod", "pod", 1)

    def edit(patch: Object) -> None:
        tenant.user().patch("Pod", "pod", tenant.namespace, patch, dry_run=True)

    edit({"metadata": {"labels": {"team": "blue"}}})
    with refused("a Pod keeps its kueue.x-k8s.io/queue-name label"):
        edit({"metadata": {"labels": {QUEUE_LABEL: None}}})
    with refused("only Kueue unsuspends a queued Pod"):
        edit({"spec": {"schedulingGates": None}})


def test_an_owner_reference_exempts_the_owners_operator_and_no_tenant(
    lab: Lab, cohort: Cohort, tenant: Tenant
) -> None:
    """The owner is of a kind that the lab lacks, so the garbage collector leaves the Job alone."""
    owner = {"apiVersion": "kubeflow.org/v1", "kind": "TFJob", "name": "parent", "uid": "u"}
    job = cohort.submit(tenant, "job", patch={"metadata": {"ownerReferences": [owner]}})
    with refused("only Kueue unsuspends"):
        try_patch(tenant.user(), job, UNSUSPEND)

    rule = {"apiGroups": ["kubeflow.org"], "resources": ["tfjobs/status"], "verbs": ["update"]}
    lab.api.create(manifest(RBAC, "Role", "operator", tenant.namespace, rules=[rule]))
    bound = binding(
        "operator", tenant.namespace, "operator", {"kind": "User", "name": f"{tenant.name}-user"}
    )
    lab.api.create(merged(bound, {"roleRef": {"kind": "Role"}}))
    wait_for(
        "the binding to apply", lambda: "tfjobs/status" in rights(tenant.user(), job.namespace)
    )
    assert try_patch(tenant.user(), job, UNSUSPEND)["spec"]["suspend"] is False


def test_a_tenant_can_otherwise_edit_its_jobs(cohort: Cohort) -> None:
    tenant = cohort.tenant("team", 1, check=False)
    running, waiting = cohort.submit(tenant, "running"), cohort.submit(tenant, "waiting", 2)
    no_queue = {"metadata": {"labels": None}, "spec": {"suspend": True}}
    unqueued = cohort.submit(tenant, "unqueued", patch=no_queue)
    running.wait_running()

    edits: list[tuple[Job, Object]] = [
        (running, {"metadata": {"labels": {"team": "blue"}}}),
        (running, {"spec": {"suspend": True}}),
        (waiting, {"metadata": {"labels": {QUEUE_LABEL: "another"}}}),
        (unqueued, UNSUSPEND),
    ]
    for job, patch in edits:
        edited = try_patch(tenant.user(), job, patch)
        assert merged(edited, patch) == edited


def test_kueue_and_cluster_admins_can_unsuspend_and_reclaimd_cannot(
    lab: Lab, cohort: Cohort, tenant: Tenant
) -> None:
    job = cohort.submit(tenant, "job")
    name = f"{tenant.name}-root"
    lab.api.create(binding(name, None, "cluster-admin", {"kind": "User", "name": name}))
    wait_for("the binding to apply", lambda: rights(lab.api.as_user(name), "default"))

    for user in (KUEUE, name):
        assert try_patch(lab.api.as_user(user), job, UNSUSPEND)["spec"]["suspend"] is False
    with refused("only Kueue unsuspends"):
        try_patch(lab.api.as_user(RECLAIMD), job, UNSUSPEND)
    lab.api.delete("ClusterRoleBinding", name)


def test_an_exempt_user_can_unsuspend(lab: Lab, cohort: Cohort, tenant: Tenant) -> None:
    """The exemption that this installs names a user of this test alone, so it disturbs no other."""
    job = cohort.submit(tenant, "job")

    def install(exempt: list[str]) -> None:
        values = {"admissionPolicies": {"jobs": {"exemptUsers": exempt}}}
        for policy in render(values, "ValidatingAdmissionPolicy"):
            lab.api.apply(policy)

    def allowed() -> bool:
        try:
            return try_patch(tenant.user(), job, UNSUSPEND)["spec"]["suspend"] is False
        except ApiError as error:
            raise AssertionError(error) from error

    with refused("exemptUsers"):
        try_patch(tenant.user(), job, UNSUSPEND)
    install([f"{tenant.name}-user"])
    try:
        wait_for("the exemption to apply", allowed)
    finally:
        install([])


@pytest.mark.parametrize("name", ["agents", "grace", "jobs", "receipts"])
def test_the_policies_pass_type_checking(lab: Lab, name: str) -> None:
    status = wait_for(
        "the policy to be checked",
        lambda: [
            lab.api.get("ValidatingAdmissionPolicy", f"reclaimd-{name}")["status"]["typeChecking"]
        ],
    )
    assert status == [{}]
