"""A receipt that its namespace cannot keep goes to reclaimd's own, and stays its tenant's."""

import csv
import io
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager
from decimal import Decimal
from pathlib import Path

import pytest
from archive_rig import MARKED, PRUNE, Archiver, lines_of, offline
from contract import enforce
from plugin import answer, kubeconfig_of, reclaim

from lab import (
    GPU,
    NAMESPACE,
    ApiError,
    Cohort,
    Job,
    Lab,
    Object,
    Tenant,
    condition,
    dig,
    manifest,
    promising,
    seconds,
    wait_for,
    yielding,
)
from lab.scene import run
from lab.witness import is_open

KINDS = ("StartReceipt", "ReclaimReceipt")
ADMISSION = "admissionregistration.k8s.io/v1"


def lend(cohort: Cohort, notice: str = "2s") -> tuple[Tenant, Tenant]:
    owner, borrower = cohort.tenant("owner", 8), cohort.tenant("borrower")
    spot = yielding(notice) | {"prices": [{"resource": GPU, "perHour": "3600"}]}
    enforce(cohort, {owner: promising("10m"), borrower: spot})
    return owner, borrower


def moved(tenant: Tenant, kind: str = "StartReceipt") -> list[Object]:
    return tenant.api.list(kind, NAMESPACE, labels=f"reclaimd.io/namespace={tenant.namespace}")


def wait_closed(tenant: Tenant, count: int, kind: str = "StartReceipt") -> list[Object]:
    def closed() -> list[Object]:
        found = moved(tenant, kind)
        return found if len(found) == count and not any(map(is_open, found)) else []

    return wait_for(f"{count} moved and closed", closed, detail=lambda: moved(tenant, kind))


def owing(job: Job) -> Job:
    began = wait_for("its run on record", lambda: dig(job.start_receipt(), "status.actualStart"))
    wait_for("it to owe something", lambda: time.time() > seconds(began) + 2)
    return job


def finish(job: Job) -> Object:
    job.delete()
    wait_for("its receipt to close", lambda: not is_open(job.start_receipt()))
    return job.start_receipt()


def invoice(lab: Lab, *flags: str | Path) -> list[Object]:
    text = reclaim(lab, "report", "-ocsv", "--itemized", *flags).stdout
    return list(csv.DictReader(io.StringIO(text)))


def assert_billed_once(rows: list[Object], receipts: list[Object], tenant: Tenant) -> None:
    assert len(rows) == sum(len(dig(each, "status.runs")) for each in receipts)
    assert {row["namespace"] for row in rows} == {tenant.namespace}
    charges = (Decimal(dig(each, "status.billing.charge")) for each in receipts)
    assert sum(Decimal(row["amount"]) for row in rows) == sum(charges)


def wait_gone(tenant: Tenant) -> None:
    wait_for(f"{tenant} to go", lambda: not tenant.api.find("Namespace", tenant.namespace), 120)


def is_refused(tenant: Tenant, words: str) -> bool:
    probe = manifest("reclaimd.io/v1alpha1", "ReclaimReceipt", "probe", tenant.namespace)
    try:
        tenant.api.create(probe, dry_run=True)
    except ApiError as error:
        return words in error.message
    return False


def forbid_receipts(tenant: Tenant) -> None:
    hard = {f"count/{kind.lower()}s.reclaimd.io": "0" for kind in KINDS}
    tenant.api.create(manifest("v1", "ResourceQuota", "q", tenant.namespace, spec={"hard": hard}))
    status = {"status": {"hard": hard, "used": hard}}  # the lab runs no controller of quotas
    tenant.api.patch("ResourceQuota", "q", tenant.namespace, status, subresource="status")
    wait_for("the quota to apply", lambda: is_refused(tenant, "quota"))


@contextmanager
def broken_webhook(tenant: Tenant) -> Iterator[None]:
    """Fails every write to a receipt of the tenant's: nothing listens at its address."""
    rule = {"apiGroups": ["reclaimd.io"], "apiVersions": ["*"], "operations": ["*"]}
    hook = {
        "name": "receipts.lab.reclaimd.io",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "clientConfig": {"url": "https://127.0.0.1:1/"},
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": tenant.namespace}},
        "rules": [rule | {"resources": [f"{kind.lower()}s" for kind in KINDS]}],
    }
    kind = "ValidatingWebhookConfiguration"
    tenant.api.create(manifest(ADMISSION, kind, tenant.name, webhooks=[hook]))
    try:
        wait_for("the webhook to apply", lambda: is_refused(tenant, "webhook"))
        yield
    finally:
        tenant.api.delete(kind, tenant.name)


def test_a_namespace_that_refuses_receipts_is_lent_to_recalled_and_billed(
    lab: Lab, cohort: Cohort, tmp_path: Path
) -> None:
    owner, borrower = lend(cohort)
    forbid_receipts(borrower)
    loan = run(cohort, borrower, "loan", 8)
    wait_for("its run", lambda: dig(moved(borrower), "0.status.actualStart"))
    (row,) = answer(lab, "status", "-n", borrower.namespace)["work"]
    assert (row["namespace"], row["class"]) == (borrower.namespace, "spot")

    cohort.submit(owner, "claim", 8).wait_for_verdict("Kept")
    loan.delete()
    receipts, (recall,) = wait_closed(borrower, 1), wait_closed(borrower, 1, "ReclaimReceipt")
    assert dig(recall, "spec.namespace") == borrower.namespace
    assert dig(recall, "status.evictedAt")

    assert_billed_once(invoice(lab, "-n", borrower.namespace), receipts, borrower)
    assert_billed_once(invoice(lab, "--tenant", borrower.name), receipts, borrower)
    assert invoice(lab, cohort.name, "-n", NAMESPACE) == []
    assert "evicted" in reclaim(lab, "explain", "loan", "-n", borrower.namespace).stdout.lower()
    reclaim(lab, "export", tmp_path / "saved.jsonl", "-n", borrower.namespace)
    assert len(lines_of((tmp_path / "saved.jsonl").read_text())) == 2

    other = kubeconfig_of(lab, owner, tmp_path)
    assert borrower.name not in reclaim(lab, "report", "-ojson", "--kubeconfig", other).stdout
    with pytest.raises(ApiError, match="forbidden"):
        owner.user().list("StartReceipt", NAMESPACE)


def test_a_receipt_that_can_no_longer_be_changed_moves_and_counts_once(
    lab: Lab, cohort: Cohort
) -> None:
    owner, borrower = lend(cohort)
    loan = owing(run(cohort, borrower, "loan", 8))

    with broken_webhook(borrower):
        cohort.submit(owner, "claim", 8).wait_for_verdict("Kept")
        loan.delete()
        receipts = wait_closed(borrower, 1)
        assert is_open(loan.start_receipt())
        assert_billed_once(invoice(lab, "--tenant", borrower.name), receipts, borrower)
    wait_for("the original to go", lambda: not loan.receipts("StartReceipt"))


def test_a_deleted_namespace_leaves_its_whole_bill_to_the_report_and_the_archive(
    lab: Lab, cohort: Cohort, tmp_path: Path
) -> None:
    _, borrower = lend(cohort)
    archiver = Archiver(lab.api, lab.kubeconfig, borrower.namespace, tmp_path)
    first, second, _ = (run(cohort, borrower, name, 1) for name in ("one", "two", "three"))
    finish(owing(first))
    archiver.once()
    closed = finish(owing(second))

    lab.api.delete("Namespace", borrower.namespace)
    receipts = wait_closed(borrower, 3)
    wait_for("the originals to go", lambda: not archiver.in_cluster())
    assert closed["status"] in [each["status"] for each in receipts]
    assert_billed_once(invoice(lab, "-n", borrower.namespace), receipts, borrower)

    archiver.once()
    assert all(MARKED in each["metadata"]["labels"] for each in moved(borrower))
    verified = offline("verify-receipts", "--public-key", archiver.public_key, archiver.store)
    assert "3 receipts" in verified.stdout
    assert "other content" not in verified.stdout
    both = ("-n", borrower.namespace, "--archive", archiver.store)
    assert_billed_once(invoice(lab, *both), receipts, borrower)
    archiver.once(*PRUNE)
    assert moved(borrower) == []
    assert_billed_once(invoice(lab, *both), receipts, borrower)


def wait_kept_back(tenant: Tenant) -> None:
    def failure() -> str:
        namespace = tenant.api.get("Namespace", tenant.namespace)
        return str(condition(namespace, "NamespaceDeletionContentFailure").get("message"))

    wait_for("the deletion to wait", lambda: "part of a bill" in failure(), detail=failure)


@pytest.mark.exclusive
def test_a_namespace_that_is_deleted_while_reclaimd_is_down_waits_for_it(
    lab: Lab, cohort: Cohort
) -> None:
    _, borrower = lend(cohort)
    closed, running = (run(cohort, borrower, name, 1) for name in ("closed", "running"))
    owing(running)
    finish(owing(closed))

    lab.reclaimd.kill(how=signal.SIGTERM)
    lab.api.delete("Namespace", borrower.namespace)
    wait_kept_back(borrower)
    lab.reclaimd.revive()

    receipts = wait_closed(borrower, 2)
    wait_for("the originals to go", lambda: not lab.api.list("StartReceipt", borrower.namespace))
    assert_billed_once(invoice(lab, "-n", borrower.namespace), receipts, borrower)


@pytest.mark.long
@pytest.mark.parametrize("how", ["helm", "namespace"])
def test_no_namespace_waits_for_a_reclaimd_that_is_uninstalled(how: str) -> None:
    with Lab.start() as lab:
        cohort = lab.cohort()
        _, borrower = lend(cohort)
        finish(owing(run(cohort, borrower, "closed", 1)))
        lab.reclaimd.kill(how=signal.SIGTERM)
        lab.api.delete("Namespace", borrower.namespace)
        wait_kept_back(borrower)

        if how == "helm":
            lab.helm("uninstall", "reclaimd", "-n", NAMESPACE)
        else:
            lab.api.delete("Namespace", NAMESPACE)
        wait_gone(borrower)


@pytest.mark.long
def test_more_receipts_than_one_sweep_holds_are_all_moved(
    lab: Lab, cohort: Cohort, tmp_path: Path
) -> None:
    tenant = cohort.tenant("tenant")
    archiver = Archiver(lab.api, lab.kubeconfig, tenant.namespace, tmp_path)
    for number in range(600):
        archiver.add(f"{tenant.name}-{number}", KINDS[number % 6 == 0])

    lab.api.delete("Namespace", tenant.namespace)
    wait_gone(tenant)
    assert [len(moved(tenant, kind)) for kind in KINDS] == [500, 100]
