"""Work that is known to save within its notice pays less, and is recalled first."""

import csv
import io
from decimal import Decimal

from contract import wait_for_mode, wait_for_outcome
from plugin import reclaim
from test_guesses import SAVES_ON_SIGTERM, python

from lab import Cohort, Lab, dig, policy_of, promising, wait_for, yielding
from lab.scene import run
from lab.terms import priced
from lab.witness import assert_untouched, is_open, time_of


def test_a_job_that_resumed_pays_less_and_is_recalled_first(lab: Lab, cohort: Cohort) -> None:
    owner, borrower = cohort.tenant("owner", 8), cohort.tenant("borrower")
    terms = priced(yielding("1s", saverDiscountPercent=25), "36")
    cohort.policy(policy_of({owner: promising("20m"), borrower: terms}, currency="USD"))
    wait_for_mode(cohort, "enforce")
    options = {"command": python(SAVES_ON_SIGTERM), "agent": True, "grace": 30}
    saver = run(cohort, borrower, "saver", 6, **options)
    saver.wait_for_output("running from 0")
    first = run(cohort, owner, "first", 8)
    first.delete()
    wait_for_outcome(saver, "Resumed")
    wait_for(
        "its discount",
        lambda: dig(saver.start_receipt(), "status.runs.1.saverPeriods.0.from"),
        detail=saver.describe,
    )
    assert "25% off" in reclaim(lab, "explain", "saver", "-n", borrower.namespace).stdout

    # Without the discount the other would go, being younger and just the right size.
    other = run(cohort, borrower, "other", 2)
    run(cohort, owner, "second", 2)
    assert len(saver.recalls()) == 2
    assert_untouched(other)

    saver.delete()
    wait_for(f"the bill of {saver}", lambda: not is_open(saver.start_receipt()))
    receipt = saver.start_receipt()
    readings = dig(receipt, "status.runs.1.readings")
    assert readings[-2]["perHour"] == "162.00"
    turned, ended = (time_of(receipt, f"runs.1.readings.{len(readings) - n}.time") for n in (2, 1))
    invoice = reclaim(lab, "report", "-n", borrower.namespace, "-ocsv", "--itemized").stdout
    rows = [row for row in csv.DictReader(io.StringIO(invoice)) if row["job"] == "saver"]
    assert [(r["per_hour"], Decimal(r["amount"])) for r in rows if r["item"] == "SaverCharge"] == [
        ("162.00", Decimal("0.045") * int(ended - turned))
    ]
    charge = Decimal(dig(receipt, "status.billing.charge"))
    assert sum(Decimal(row["amount"]) for row in rows) == charge
