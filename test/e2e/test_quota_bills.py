"""Invoices for owned quota, from the log that reclaimd keeps; and the terms that a tenant reads."""

import csv
import io
import json
import time
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path

import pytest
from archive_rig import archiver_in
from plugin import answer, kubeconfig_of, reclaim, state_of, stop_reclaimd

from lab import NAMESPACE, Cohort, Lab, Object, Tenant, dig, policy_of, seconds, wait_for
from lab.objects import GPU
from lab.quota import Quota
from lab.scene import run
from lab.terms import priced, promising, yielding
from lab.witness import is_open

Offers = dict[Tenant, Object | list[Object]]

# A GPU-second then costs 0.001, and earns 0.0005.
PRICES = [{"resource": GPU, "perHour": "3.60", "lentCreditPerHour": "1.80"}]


def changes_of(cohort: Cohort, owner: str) -> list[Object]:
    for log in cohort.api.list("ConfigMap", NAMESPACE, labels="reclaimd.io/quota-log"):
        if dig(log, "metadata.name") == f"reclaimd-quota-{cohort.name}":
            changes = json.loads(log["data"]["quota.json"]).get("changes", [])
            return [change for change in changes if change["owner"] == owner]
    return []


def enforced_since(cohort: Cohort, owner: str, gpus: int) -> int:
    """Waits until the log has that quota, and returns from when."""

    def find() -> list[Object]:
        wanted = ("enforce", str(gpus))
        changes = changes_of(cohort, owner)
        return [c for c in changes if (c.get("mode"), dig(c, "quota.0.quantity")) == wanted]

    return int(seconds(wait_for(f"{owner} to be logged with {gpus} GPUs", find)[0]["time"]))


def spans_of(cohort: Cohort) -> list[Object]:
    return list(
        json.loads(state_of(cohort).get("reclaimd.io/quota-priced", "{}")).get("priced", [])
    )


def priced_owner(cohort: Cohort) -> tuple[Tenant, int]:
    """One that has been billed for 8 GPUs for a second or more, and since when."""
    owner = cohort.tenant("owner", 8)
    cohort.policy(policy_of({owner: promising("10m")}, currency="USD", quotaPrices=PRICES))
    start = enforced_since(cohort, owner.name, 8)
    wait_for("a second to bill", lambda: spans_of(cohort) and time.time() > start + 2)
    return owner, start


def period(start: int, end: int) -> list[str]:
    """As flags, once it is over."""
    wait_for("the period to end", lambda: time.time() > end)
    first, last = (datetime.fromtimestamp(each, UTC).isoformat() for each in (start, end))
    return ["--from", first, "--to", last]


def amounts(lab: Lab, *flags: str | Path) -> dict[tuple[str, str, str], Decimal]:
    rows = csv.DictReader(io.StringIO(reclaim(lab, "report", "-ocsv", *flags).stdout))
    return {(row["account"], row["item"], row["flavor"]): Decimal(row["amount"]) for row in rows}


def test_quota_is_billed_through_an_edit_alike_from_the_cluster_and_from_an_export(
    lab: Lab, cohort: Cohort, tmp_path: Path
) -> None:
    owner, borrower = cohort.tenant("owner", 8), cohort.tenant("borrower")
    offers: Offers = {owner: promising("10m"), borrower: yielding("2s")}
    cohort.policy(policy_of(offers, currency="USD", quotaPrices=PRICES))
    start = enforced_since(cohort, owner.name, 8)

    loan = run(cohort, borrower, "loan", 4)
    started = wait_for("its start", lambda: dig(loan.start_receipt(), "status.actualStart"))
    wait_for("it to borrow for a while", lambda: time.time() > seconds(started) + 2)
    owner.set_quota(6)
    edit = enforced_since(cohort, owner.name, 6)
    loan.delete()
    wait_for("its receipt to close", lambda: not is_open(loan.start_receipt()))
    borrowed = int(dig(loan.start_receipt(), "status.runs.0.readings")[-1]["unitSeconds"])
    end = int(time.time()) + 1
    flags = [cohort.name, *period(start, end)]

    expected = {
        (owner.name, "QuotaCharge", cohort.flavor): (8 * (edit - start) + 6 * (end - edit))
        * Decimal("0.001"),
        (owner.name, "LentCredit", cohort.flavor): -borrowed * Decimal("0.0005"),
    }
    exported = tmp_path / "all.jsonl"
    reclaim(lab, "export", exported)
    assert amounts(lab, *flags, "--archive", exported, "--tenant", owner.name) == expected
    assert amounts(lab, *flags, "--archive", exported, "--no-cluster") == expected

    alone = tmp_path / "cohort.jsonl"
    for _ in range(2):
        reclaim(lab, "export", alone, "--cohort", cohort.name)
    assert amounts(lab, *flags[1:], "--archive", alone, "--no-cluster") == expected
    cut = reclaim(
        lab, "export", "-", "--cohort", cohort.name, "--no-cluster", "--archive", exported
    )
    alone.write_text(cut.stdout)
    assert amounts(lab, *flags[1:], "--archive", alone, "--no-cluster") == expected
    sealed = reclaim(lab, "export", "-", "--cohort", cohort.name, "--sealed", status=2)
    assert "leave out --sealed" in sealed.stderr

    summary = answer(lab, "report", *flags, "--archive", exported)
    rows = {row["clusterQueue"]: row for row in summary["tenants"]}
    assert rows[owner.name]["lent"] == pytest.approx(borrowed / 3600)
    assert rows[borrower.name]["borrowed"] == pytest.approx(borrowed / 3600)


def test_an_invoice_fails_for_the_time_whose_log_was_deleted_and_no_other(
    lab: Lab, cohort: Cohort, tmp_path: Path
) -> None:
    owner, start = priced_owner(cohort)
    first = int(seconds(spans_of(cohort)[0]["from"]))
    lab.api.delete("ConfigMap", f"reclaimd-quota-{cohort.name}", NAMESPACE)
    again = enforced_since(cohort, owner.name, 8)
    lost, later = period(start, again + 1), period(again, again + 1)

    # With an archive, it does not matter whether other tests prune receipts.
    reclaim(lab, "export", tmp_path / "file", "--cohort", cohort.name, status=1)
    for source in ([], ["--no-cluster"]):
        flags = [cohort.name, "--archive", str(tmp_path / "file"), *source]
        refusal = reclaim(lab, "report", "-ocsv", *flags, *lost, status=1).stderr
        assert "no longer recorded before" in refusal
        assert amounts(lab, *flags, *period(first - 60, first)) == {}
        assert list(amounts(lab, *flags, *later).values()) == [Decimal("0.008")]


@pytest.mark.long
@pytest.mark.exclusive
@pytest.mark.parametrize("running", [True, False])
def test_quota_is_not_billed_from_detach_until_resume(
    lab: Lab, cohort: Cohort, tmp_path: Path, running: bool
) -> None:
    owner, start = priced_owner(cohort)
    file = tmp_path / "file"
    if not running:
        stop_reclaimd(lab)

    before = int(time.time())
    reclaim(lab, "detach", cohort.name, "--export", file)
    after = int(time.time())

    flags = [cohort.name, *period(start, after + 2)]
    billed = amounts(lab, *flags)
    end = start + int(billed[owner.name, "QuotaCharge", cohort.flavor] / Decimal("0.008"))
    assert before <= end <= after
    assert amounts(lab, *flags, "--archive", file, "--no-cluster") == billed
    assert "until" in spans_of(cohort)[-1]

    if not running:
        lab.reclaimd.revive()
    wait_for("it to be observed", lambda: changes_of(cohort, owner.name)[-1].get("mode"))
    assert amounts(lab, cohort.name, *period(after + 1, int(time.time()) + 2)) == {}

    reclaim(lab, "resume", cohort.name)
    wait_for("a price again", lambda: "until" not in spans_of(cohort)[-1])
    now = int(time.time())
    assert list(amounts(lab, cohort.name, *period(now, now + 1)).values()) == [Decimal("0.008")]


def test_a_tenant_reads_its_own_classes_and_prices_as_they_change_and_no_others(
    lab: Lab, cohort: Cohort, tmp_path: Path
) -> None:
    team, other = cohort.tenant("team"), cohort.tenant("other")
    person = ("--kubeconfig", kubeconfig_of(lab, team, tmp_path, "reclaimd-tenant"))
    assert "is under a policy" in reclaim(lab, "terms", *person, status=2).stderr

    stray = {"name": "stray", "namespace": team.namespace}
    lab.api.create(
        {
            "apiVersion": "kueue.x-k8s.io/v1beta2",
            "kind": "LocalQueue",
            "metadata": stray,
            "spec": {"clusterQueue": other.name},
        }
    )

    def published() -> list[Object]:
        return lab.api.list("ReclaimTerms", team.namespace)

    for price in ("1.90", "1.70"):
        offers: Offers = {team: priced(yielding("5m"), price), other: promising("10m", "secret")}
        policy = policy_of(offers, currency="USD", quotaPrices=PRICES)
        policy["tenants"][1]["quotaPrices"] = [{"resource": GPU, "perHour": "7.77"}]
        cohort.policy(policy)
        wait_for("the new price", lambda: f'"{price}"' in json.dumps(published()))  # noqa: B023

        terms = reclaim(lab, "terms", *person).stdout
        assert f"**{price} USD** an hour" in terms
        assert "**3.60 USD** an hour" in terms
        assert [word for word in ("secret", "7.77", other.name) if word in terms] == []

    lab.api.delete("LocalQueue", None, team.namespace)
    wait_for("the terms to go with their queue", lambda: not published())


@pytest.mark.long
@pytest.mark.exclusive
def test_the_bill_for_a_cohorts_quota_survives_a_crash_and_the_loss_of_its_log(
    lab: Lab, cohort: Cohort, tmp_path: Path
) -> None:
    org = cohort.add_child("org", Quota(cohort.flavor, 8))
    teams: Offers = {cohort.tenant(name, parent=org): yielding("2s") for name in ("a", "b")}
    policy = policy_of(teams, quotaPrices=PRICES)
    for tenant in policy["tenants"]:
        tenant["account"] = "acme"
    cohort.policy(policy)
    start = enforced_since(cohort, f"cohort/{org}", 8)
    before = changes_of(cohort, f"cohort/{org}")

    lab.reclaimd.kill_leader()
    lab.reclaimd.revive()
    lab.reclaimd.wait_for_leader()
    wait_for("a second to bill", lambda: time.time() > start + 1)
    next(iter(teams)).set_quota(1)
    end = enforced_since(cohort, next(iter(teams)).name, 1)
    assert changes_of(cohort, f"cohort/{org}") == before

    flags = [cohort.name, *period(start, end)]
    expected = {("acme", "QuotaCharge", cohort.flavor): 8 * (end - start) * Decimal("0.001")}
    assert amounts(lab, *flags) == expected
    with archiver_in(lab, tmp_path) as archiver:
        archiver.once()
        lab.api.delete("ConfigMap", f"reclaimd-quota-{cohort.name}", NAMESPACE)
        assert enforced_since(cohort, f"cohort/{org}", 8) >= end
        assert amounts(lab, *flags, "--archive", archiver.store) == expected
        assert amounts(lab, *flags, "--archive", archiver.store, "--no-cluster") == expected
