"""The count of receipts in etcd, in the leader's metrics and in `doctor`."""

import json
import re
from contextlib import closing
from pathlib import Path

import pytest
from contract import lend
from plugin import findings, stop_reclaimd

from lab import Cohort, Lab, Object, wait_for
from lab.prometheus import RULES
from lab.proxy import Proxy, Request
from lab.scene import run


def finish_jobs(cohort: Cohort) -> None:
    owner, _ = lend(cohort)
    for job in [run(cohort, owner, name, 1) for name in ("a", "b", "c")][1:]:
        job.delete()
    wait_for(
        "two closed receipts", lambda: closed(cohort.api.list("StartReceipt", owner.namespace)) == 2
    )


def closed(receipts: list[Object]) -> int:
    return sum("reclaimd.io/open" not in each["metadata"]["labels"] for each in receipts)


@pytest.mark.exclusive
def test_the_leader_counts_finished_receipts_too(lab: Lab, cohort: Cohort) -> None:
    finish_jobs(cohort)
    stop_reclaimd(lab)  # a count stands for a minute
    lab.reclaimd.revive()
    lab.reclaimd.wait_for_leader()

    kinds = {
        f'reclaimd_stored_receipts{{kind="{k}"}}': k for k in ("StartReceipt", "ReclaimReceipt")
    }
    wait_for("the counts", lambda: kinds.keys() <= lab.reclaimd.metrics().keys())
    for series, kind in kinds.items():
        assert lab.reclaimd.metrics()[series] == len(lab.api.list(kind))


def test_doctor_warns_at_the_alerts_number_without_listing_them(
    lab: Lab, cohort: Cohort, tmp_path: Path
) -> None:
    """So many would take minutes to make, so a proxy raises the server's count."""
    (most,) = map(int, re.findall(r"stored_receipts.* > (\d+)", RULES.read_text()))
    finish_jobs(cohort)
    stored = {"startreceipts": most, "reclaimreceipts": 0}

    def inflate(request: Request) -> bool:
        def edit(text: bytes) -> bytes:
            page = json.loads(text)
            page["metadata"]["remainingItemCount"] = stored[request.resource] - len(page["items"])
            return json.dumps(page).encode()

        if request.resource in stored and "labelSelector" not in request.path:
            assert request.path.endswith("?limit=1")
            request.edit = edit
        return False

    with closing(Proxy(lab.api, lab.run.ca.parent)) as proxy, proxy.ruled_by(inflate):
        config = json.loads(lab.kubeconfig.read_text())
        config["clusters"][0]["cluster"]["server"] = f"https://127.0.0.1:{proxy.port}"
        (path := tmp_path / "kubeconfig").write_text(json.dumps(config))

        assert findings(lab, cohort, "ReceiptsPilingUp", "--kubeconfig", path) == []
        stored["reclaimreceipts"] = 1
        (finding,) = findings(lab, cohort, "ReceiptsPilingUp", "--kubeconfig", path)
        assert proxy.errors == []
    assert f"{most + 1} receipts" in finding["message"]
    assert "archive.enabled" in finding["remedy"]
