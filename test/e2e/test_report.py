"""`report` and `terms` on the receipts that reclaimd wrote."""

import csv
import io
import json
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path

import pytest
from plugin import answer, kubeconfig_of, reclaim

from lab import Cohort, Lab, Object, dig, policy_of, promising, seconds, wait_for, yielding
from lab.scene import run
from lab.terms import priced
from lab.witness import is_open

PRICE = "3.17"


def invoice(lab: Lab, *flags: str | Path) -> list[Object]:
    return list(csv.DictReader(io.StringIO(reclaim(lab, "report", "-ocsv", *flags).stdout)))


def total(rows: list[Object]) -> Decimal:
    return sum((Decimal(row["amount"]) for row in rows), Decimal())


def test_a_recall_is_reported_once_to_the_operator_and_to_each_tenant(
    lab: Lab, cohort: Cohort, tmp_path: Path
) -> None:
    owner, borrower = cohort.tenant("owner", 8), cohort.tenant("borrower")
    spot = priced(yielding("2s", restartPaidBy="provider"), PRICE)
    policy = policy_of({owner: priced(promising("10m"), PRICE), borrower: spot}, currency="USD")
    policy["tenants"][0]["account"] = account = f"{cohort.name}, Inc."
    cohort.policy(policy)
    loan = run(cohort, borrower, "loan", 8)
    wait_for(
        "the loan's run to be recorded", lambda: dig(loan.start_receipt(), "status.actualStart")
    )
    claim = cohort.submit(owner, "claim", 8)
    claim.wait_for_verdict("Kept")
    started = seconds(dig(claim.start_receipt(), "status.runs.0.readings.0.time"))
    edge = datetime.fromtimestamp(started + 1.5, UTC)
    wait_for("the edge to pass", lambda: datetime.now(UTC) > edge)

    while_open = invoice(lab, cohort.name, "--tenant", account, "--to", edge.isoformat())
    assert [(row["seconds"], row["amount"]) for row in while_open] == [("1", "0.007044")]
    exported = tmp_path / "exported.jsonl"
    reclaim(lab, "export", exported, "-n", owner.namespace)
    saved = ("--no-cluster", "--archive", exported)
    assert [row["amount"] for row in invoice(lab, *saved, "--to", edge.isoformat())] == ["0.007044"]
    assert "counts only until then" in reclaim(lab, "report", *saved, "--to=0s", status=1).stderr
    early = tmp_path / "early.json"
    early.write_text(lab.kubectl("get", "startreceipts", "-n", owner.namespace, "-ojson"))

    def closed_receipts() -> list[Object]:
        receipts = [claim.start_receipt(), loan.start_receipt(), *loan.recalls()]
        return [] if any(map(is_open, receipts)) else receipts

    loan.delete()
    claim.delete()
    receipts = wait_for("the receipts to close", closed_receipts)
    owed, borrowed, recalled = (dig(each, "status.billing") for each in receipts)
    late = tmp_path / "late.jsonl"
    late.write_text("".join(json.dumps(each) + "\n" for each in receipts))

    sources = ("--archive", early, "--archive", late)
    assert invoice(lab, cohort.name, "--tenant", account, "--to", edge.isoformat()) == while_open
    rest = invoice(lab, "--tenant", owner.name, "--from", edge.isoformat(), *sources)
    assert total(while_open) + total(rest) == Decimal(owed["charge"])

    summary = answer(lab, "report", cohort.name, *sources)
    assert summary["receipts"] == {"start": 2, "reclaim": 1, "observed": 0}
    assert dig(summary, "total.promises.kept") == dig(summary, "total.recalls.notice.full") == 1
    assert summary["timeline"]["steps"][-1]["nominal"] == 8
    for ownership, receipt in (("owned", receipts[0]), ("borrowed", receipts[1])):
        hours = int(dig(receipt, "status.runs.0.readings")[-1]["unitSeconds"]) / 3600
        assert summary["total"]["hours"][ownership] == pytest.approx(hours, abs=1e-6)

    buyer = ("--kubeconfig", kubeconfig_of(lab, borrower, tmp_path, "reclaimd-tenant"))
    own = Decimal(borrowed["charge"]) - Decimal(recalled["credit"])
    assert total(invoice(lab, *buyer, "-n", borrower.namespace)) == own
    narrowed = reclaim(lab, "report", *buyer, "-ocsv", status=1).stderr
    assert f"Only namespace {borrower.namespace} is counted" in narrowed
    page = reclaim(lab, "report", *buyer, "-ohtml").stdout
    assert f"namespace {borrower.namespace}" in page
    assert "Nominal quota Unknown" in page
    assert owner.name not in page
    assert "forbidden" in reclaim(lab, "report", *buyer, "-A", status=2).stderr

    terms = reclaim(lab, "terms", cohort.name).stdout
    assert "starts within **10m**" in terms
    assert "| Promises kept | 100%: 1 kept, 0 missed |" in terms
    assert "| Notice | 1 in full," in terms
    assert "not enforced" not in terms


def test_terms_say_when_they_are_only_observed(lab: Lab, cohort: Cohort) -> None:
    cohort.policy(policy_of({cohort.tenant("owner", 8): promising("10m")}, mode="observe"))

    terms = reclaim(lab, "terms", cohort.name).stdout
    assert "**These terms are only observed, and not enforced.**" in terms
    assert "Unknown: no work of this class" in terms
    assert "No receipts in this period." in reclaim(lab, "report", cohort.name).stdout
