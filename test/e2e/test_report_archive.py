"""`report` over a cluster and the archive that the real archiver makes of it."""

from datetime import UTC, datetime
from pathlib import Path

import pytest
from archive_rig import Send, archiver_in, relay, uids
from plugin import answer, reclaim

from lab import NAMESPACE, Cohort, Lab, Object, dig, manifest, policy_of, promising

pytestmark = pytest.mark.long

RUN = {
    "startedAt": "2025-03-01T08:00:00.000Z",
    "endedAt": "2025-03-01T09:00:00.000Z",
    "perHour": "2.50",
    "billedSeconds": 3600,
    "charge": "2.50",
}


def test_a_receipt_is_billed_once_wherever_it_is_and_however_often_it_was_stored(
    lab: Lab, tmp_path: Path
) -> None:
    def refuse_marks(method: str, path: str, send: Send) -> tuple[int, Object]:
        return (403, {"message": "not today"}) if method == "PATCH" else send()

    with archiver_in(lab, tmp_path) as archiver:
        scope = ("report", "-n", archiver.namespace, "--from", "2025-03", "--to", "2025-04")

        def due(*flags: str | Path, status: int = 0) -> str:
            return str(dig(answer(lab, *scope, *flags, status=status), "bills.totals.0.due"))

        for name in ("first", "second"):
            archiver.add(name, status={"runs": [RUN]})
            with relay(lab.api, refuse_marks) as server:
                archiver.once(server=server, status=1)
        archiver.once()
        archiver.add("unarchived", status={"runs": [RUN]})

        assert len(uids(archiver.in_segments())) > 2
        assert due(status=1) == due("--archive", archiver.store) == "7.50"
        assert due("--archive", archiver.store, "--no-cluster") == "5.00"
        everything = ("report", "-n", archiver.namespace)
        assert "may have been pruned" in " ".join(answer(lab, *everything)["notes"])
        assert "may have been pruned" in reclaim(lab, *everything, "-ocsv", status=1).stderr

        archiver.once("--keep", "0")
        archiver.once("--keep", "0")
        assert archiver.in_cluster() == []
        assert due("--archive", archiver.store) == "7.50"

        lost = sorted(archiver.store.glob("*.jsonl"))[1]
        lost.unlink()
        summary = answer(lab, *scope, "--archive", archiver.store, status=1)
        assert not summary["complete"]
        assert lost.name in " ".join(summary["problems"])


def test_quota_counts_once_whatever_the_archiver_calls_the_cluster(
    lab: Lab, cohort: Cohort, tmp_path: Path
) -> None:
    cohort.policy(policy_of({cohort.tenant("owner", 8): promising("10m")}))

    with archiver_in(lab, tmp_path) as archiver:
        archiver.once("--source", "east")
        since = f"--from={datetime.now(UTC).isoformat()}"
        summary = answer(lab, "report", cohort.name, since, "--archive", archiver.store)

    assert {step["nominal"] for step in summary["timeline"]["steps"]} == {8}


@pytest.mark.exclusive
def test_an_invoice_needs_the_archive_even_if_every_receipt_has_been_pruned(
    lab: Lab, cohort: Cohort
) -> None:
    labels = {"app": "absent"}
    container = {"name": "archive", "image": "unused", "args": ["--keep=0"]}
    template = {"metadata": {"labels": labels}, "spec": {"containers": [container]}}
    spec = {"replicas": 0, "selector": {"matchLabels": labels}, "template": template}
    invoice = ("report", cohort.name, "--from=1h", "-ocsv")

    reclaim(lab, *invoice)
    lab.api.create(manifest("apps/v1", "Deployment", "reclaimd-archive", NAMESPACE, spec=spec))
    try:
        assert "Give --archive" in reclaim(lab, *invoice, status=1).stderr
    finally:
        lab.api.delete("Deployment", "reclaimd-archive", NAMESPACE)
