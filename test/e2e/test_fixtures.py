"""The receipts and archives of every version still open. The unit tests read each field."""

import csv
import io
import json
import time
from pathlib import Path

import pytest
from archive_rig import lines_of, offline

from lab import PROJECT, Lab, seconds

FIXTURES = PROJECT / "test/fixtures"
PERIOD = ("2027-01-02T16:43:05Z", "2027-01-02T16:43:47Z")  # of the archive of 0.2.0


def test_the_crds_keep_every_field_of_each_versions_receipts(lab: Lab) -> None:
    paths = FIXTURES.glob("*/receipts.jsonl")
    receipts = [json.loads(line) for path in paths for line in path.read_text().splitlines()]
    assert receipts
    for old in receipts:
        metadata = {"namespace": "default", "name": old["metadata"]["name"]}
        stored = lab.api.create(old | {"metadata": metadata}, dry_run=True)
        assert (stored["spec"], stored["status"]) == (old["spec"], old["status"])


@pytest.mark.parametrize("version", sorted(FIXTURES.iterdir()), ids=lambda folder: folder.name)
def test_the_archive_of_each_version_verifies_and_is_exported_whole(version: Path) -> None:
    store, keys = version / "archive/segments", version / "archive/keys.pub"
    records = [line for path in store.iterdir() for line in lines_of(path.read_text())[1:]]
    receipts = sum(record["kind"].endswith("Receipt") for record in records)

    verified = offline("verify-receipts", "--public-key", keys, store).stdout
    assert verified.endswith(f"OK: {receipts} receipts verified\n")
    exported = lines_of(offline("export", "-", "--no-cluster", "--archive", store).stdout)
    assert sorted(exported, key=str) == sorted(records, key=str)


@pytest.mark.skipif(time.time() < seconds(PERIOD[1]), reason="a report ends at the present")
def test_the_second_versions_archive_bills_quota_lending_and_a_saver_as_it_did() -> None:
    source = ("--no-cluster", "--archive", FIXTURES / "0.2.0/archive/segments")
    invoice = offline("report", *source, "--from", PERIOD[0], "--to", PERIOD[1], "-ocsv").stdout

    rows = csv.DictReader(io.StringIO(invoice))
    assert {(r["account"], r["item"]): (r["unit_seconds"], r["amount"]) for r in rows} == {
        ("acme", "QuotaCharge"): ("320", "0.32"),  # 8 GPUs for 34 s and 6 for 8 s, at 3.60
        ("acme", "LentCredit"): ("152", "-0.038"),  # the last three rows, at 0.90
        ("acme", "Charge"): ("32", "0.032"),
        ("blue", "Charge"): ("36", "0.018"),
        ("red", "Charge"): ("76", "0.038"),
        ("red", "SaverCharge"): ("40", "0.015"),  # a quarter off 1.80
    }
