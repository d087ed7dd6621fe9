"""GPUs that come through DRA, and what else makes Kueue's charge differ from a pod's requests."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from decimal import Decimal
from functools import partial

import pytest
from meter import assert_billed_as_it_ran, gpu_seconds
from plugin import answer, findings

from lab import Cohort, Job, Lab, Object, Tenant, dig, dra, kueue, policy_of, wait_for
from lab.job import job_manifest
from lab.kueue import DEVICE_RESOURCE
from lab.objects import GPU, condition
from lab.placement import on_node
from lab.quota import Quota
from lab.scene import NOTICE, RESERVED, SPOT, run
from lab.witness import assert_evicted, assert_started, assert_untouched, nodes_of

pytestmark = pytest.mark.skipif(kueue.version() < (0, 19), reason="0.17 charges nothing for DRA")


def two_tenants(cohort: Cohort, *models: str) -> tuple[Tenant, Tenant]:
    """The owner owns a node of each model. A borrowed GPU costs 1 a second."""
    dra.add_class(cohort)
    for model in models:
        dra.add_node(cohort, model=model)
    owner, borrower = (
        cohort.tenant(name, quotas=[Quota(cohort.flavor, gpus, resource=DEVICE_RESOURCE)])
        for name, gpus in (("owner", 8 * len(models)), ("borrower", 0))
    )
    spot = SPOT | {"prices": [{"resource": DEVICE_RESOURCE, "perHour": "3600"}]}
    cohort.policy(policy_of({owner: RESERVED, borrower: spot}, resources=[DEVICE_RESOURCE]))
    return owner, borrower


def is_refused(job: Job) -> bool:
    return condition(job.workload(), "QuotaReserved").get("status") == "False"


def test_devices_are_lent_recalled_from_the_right_node_and_billed(lab: Lab, cohort: Cohort) -> None:
    owner, borrower = two_tenants(cohort, "h100", "a100")
    h100, a100 = cohort.nodes
    needed = run(cohort, borrower, "needed", 0, pod_spec=dra.claiming(borrower, 6) | on_node(h100))
    other = run(cohort, borrower, "other", 0, pod_spec=dra.claiming(borrower, 2) | on_node(a100))
    (found,) = answer(lab, "capacity", cohort.name, "--class=spot", "--shape=1x4")["cohorts"]
    (row,) = found["capacity"]
    assert (row["advertised"], row["idle"], row["jobs"][0]["now"]) == (16, 8, 1)
    assert not findings(lab, cohort, "DevicesNotCounted") + findings(lab, None, "KueueConfigUnread")

    # The quota is free, and so are enough GPUs of the other model.
    claim = cohort.submit(owner, "claim", 0, pod_spec=dra.claiming(owner, 4, "h100"))

    assert_started(claim)
    wait_for("its devices", lambda: dig(claim.start_receipt(), "status.placement.identifiedPods"))
    (node,) = dig(claim.start_receipt(), "status.placement.nodes")
    assert (node["name"], node["deviceSource"], len(node["devices"])) == (h100, "ResourceClaim", 4)
    assert_evicted(needed, NOTICE)
    assert_untouched(other)
    claim.delete()
    needed.wait_for_event("start", 2)
    needed.delete()
    receipt = assert_billed_as_it_ran(needed, 6)
    assert (
        sum(Decimal(r["charge"]) for r in dig(receipt, "status.runs")) == gpu_seconds(receipt) > 0
    )


def test_like_jobs_that_kueue_never_tried_ask_for_their_devices(cohort: Cohort) -> None:
    owner, borrower = two_tenants(cohort, "h100")
    loan = run(cohort, borrower, "loan", 0, pod_spec=dra.claiming(borrower, 8))

    jobs = [cohort.submit(owner, f"like-{n}", 0, pod_spec=dra.claiming(owner, 4)) for n in range(4)]

    assert_evicted(loan, NOTICE)
    wait_for("two to run", lambda: sum(job.running() for job in jobs) == 2)
    for job in jobs:
        if job.running():
            assert_started(job)
        else:
            assert not any(dig(r, "status.promisedStart") for r in job.receipts("StartReceipt"))


def test_an_unready_node_exposes_only_its_own_devices(cohort: Cohort) -> None:
    two_tenants(cohort, "h100", "h100", "h100")

    cohort.silence_node(cohort.nodes[0])

    lost = [{"flavor": cohort.flavor, "resource": DEVICE_RESOURCE, "quantity": "8"}]
    wait_for(
        "an exposure of one node",
        lambda: cohort.policy_status()["inForce"]["exposure"] == lost,
        detail=cohort.policy_status,
    )


def test_work_that_kueue_will_not_count_evicts_nobody(cohort: Cohort) -> None:
    owner, borrower = two_tenants(cohort, "h100")
    loan = run(cohort, borrower, "loan", 0, pod_spec=dra.claiming(borrower, 8))
    missing = {"resourceClaims": [{"name": "gpus", "resourceClaimTemplateName": "missing"}]}

    jobs = [
        cohort.submit(owner, "no-template", 0, pod_spec=missing),
        cohort.submit(owner, "undeclared", 0, cpus=1, pod_spec=dra.claiming(owner, 4)),
    ]

    for job in jobs:
        wait_for("Kueue's verdict", partial(is_refused, job), detail=job.describe)
    assert_untouched(loan)
    assert not any(job.receipts("StartReceipt") for job in jobs)


@contextmanager
def lab_with(monkeypatch: pytest.MonkeyPatch, gates: str, **settings: Object) -> Iterator[Lab]:
    for component in ("kube-apiserver", "kube-controller-manager", "kube-scheduler"):
        settings[component] = {"feature-gates": gates, **settings.get(component, {})}
    monkeypatch.setenv("RECLAIMD_LAB_SETTINGS", json.dumps(settings))
    with Lab.start() as lab:
        print(f"logs: {lab.folder}")
        yield lab


def requesting(cohort: Cohort, tenant: Tenant, name: str, gpus: int, pod_spec: Object) -> Job:
    """With CPU too. Kueue looks for DRA behind a request, but not behind a limit."""
    job = job_manifest(tenant, name, gpus=gpus)
    pod = dig(job, "spec.template.spec")
    pod |= pod_spec
    pod["containers"][0]["resources"]["requests"] = {GPU: gpus, "cpu": 2}
    return cohort.create_job(job)


@pytest.mark.long
def test_an_extended_resource_from_dra_is_recalled_for_an_owner_with_undeclared_cpu(
    monkeypatch: pytest.MonkeyPatch,
) -> None:
    lenient = {"resources": {"quotaCheckStrategy": "IgnoreUndeclared"}}
    with lab_with(monkeypatch, "DRAExtendedResource=true", configuration=lenient) as lab:
        cohort = lab.cohort()
        owner, borrower = two_tenants(cohort, "h100", "h100")
        dra.add_class(cohort, extendedResourceName=GPU)
        loans = [
            requesting(cohort, borrower, f"loan-{n}", 3, on_node(node))
            for n, node in enumerate(cohort.nodes)
        ]
        for loan in loans:
            loan.wait_running()

        claim = requesting(cohort, owner, "claim", 8, {})

        assert_started(claim)
        victim, spared = sorted(loans, key=lambda loan: not loan.recalls())
        assert_evicted(victim, NOTICE)
        assert_untouched(spared)
        assert nodes_of(claim) != nodes_of(spared)
        spared.delete()
        assert_billed_as_it_ran(spared, 3)

        assert not findings(lab, cohort, "AdmittedWithoutQuota")
        only_a_limit = run(cohort, borrower, "only-a-limit", 1)
        (found,) = findings(lab, cohort, "AdmittedWithoutQuota")
        assert dig(only_a_limit.workload(), "metadata.name") in found["object"]


@pytest.mark.long
def test_a_cluster_that_does_not_serve_dra_works_and_raises_no_alarm(
    monkeypatch: pytest.MonkeyPatch,
) -> None:
    unserved = {"kube-apiserver": {"runtime-config": "resource.k8s.io/v1=false"}}
    with lab_with(monkeypatch, "DynamicResourceAllocation=false", **unserved) as lab:
        cohort = lab.cohort()
        owner, borrower = cohort.tenant("owner", 8), cohort.tenant("borrower")
        cohort.policy(policy_of({owner: RESERVED, borrower: SPOT}))
        loan = run(cohort, borrower, "loan", 8)

        assert_started(cohort.submit(owner, "claim", 8))

        assert_evicted(loan, NOTICE)
        assert "resource.k8s.io/v1" not in lab.kubectl("api-versions").split()
        assert answer(lab, "capacity", cohort.name)["notes"] == []
        assert not findings(lab, cohort, "NotChecked")
        metrics = lab.reclaimd.get("/metrics", lab.reclaimd.leader())[1]
        assert 'reclaimd_watch_healthy{kind="resourceslices"} 1' in metrics
