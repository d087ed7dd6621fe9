"""Something that a recall rests on is deleted in the middle of it."""

from collections.abc import Callable
from functools import partial
from itertools import product

import pytest
from guarantees import ENDLESS, LENGTHY, Recall, Stage

from lab import NAMESPACE, dig, wait_for
from lab.witness import time_of

long = pytest.mark.long

STALL = 30


def job(recall: Recall) -> None:
    recall.loan_returns = False
    recall.loan.delete()


def namespace(recall: Recall) -> None:
    recall.loan_returns = recall.receipts_stay = False
    recall.loan.api.delete("Namespace", recall.loan.namespace)


def cluster_queue(recall: Recall) -> None:
    recall.loan_returns = False
    recall.loan.api.delete("ClusterQueue", recall.stage.borrower.name)


def local_queue(recall: Recall) -> None:
    recall.loan_returns = False
    recall.loan.api.delete("LocalQueue", None, recall.loan.namespace)
    # Kueue now overlooks that the quota comes free, until the claim stalls and its fence is lifted.
    recall.back_at = recall.wait_warned() + STALL


def policy(recall: Recall) -> None:
    recall.loan.api.delete("ConfigMap", recall.stage.cohort.name, NAMESPACE)


def start_receipts(recall: Recall) -> None:
    for each in (recall.loan, recall.claim):
        each.api.delete("StartReceipt", each.start_receipt()["metadata"]["name"], each.namespace)


def reclaim_receipt(recall: Recall) -> None:
    recall.loan.api.delete("ReclaimReceipt", None, recall.loan.namespace)


@long
@pytest.mark.parametrize(
    ("delete", "phase"),
    [
        (namespace, "Evicted"),  # any sooner, and Kubernetes itself ends the pod
        *product(
            [job, cluster_queue, local_queue, policy, start_receipts, reclaim_receipt],
            ["Warned", "Evicted"],
        ),
    ],
)
def test_the_owner_starts_though_the_borrower_lingers_and_loses_its(
    stage: Stage, delete: Callable[[Recall], None], phase: str
) -> None:
    recall = Recall(stage, LENGTHY).lend_to_a_lingerer().demand()
    recall.wait_warned()
    recall.strip()
    (pod,) = recall.loan.history()
    get_pod = partial(recall.loan.api.get, "Pod", pod.pod, recall.loan.namespace)
    wait_for("its Job to disown it", lambda: not dig(get_pod(), "metadata.ownerReferences"))
    recall.loan.wait_for_phase(phase)
    delete(recall)
    recall.finish()


def test_deleted_receipts_are_written_again_whole_and_notice_goes_on(stage: Stage) -> None:
    recall = Recall(stage, ENDLESS).lend().demand()
    deadline = recall.wait_warned()
    wait_for("its start on record", lambda: dig(recall.loan.start_receipt(), "status.actualStart"))
    wait_for("it to be counted", lambda: dig(recall.loan.start_receipt(), "status.recalls"))
    before = recall.loan.start_receipt()
    reclaim_receipt(recall)
    start_receipts(recall)

    again = recall.loan.wait_for_phase("Warned")
    assert (dig(again, "spec.number"), time_of(again, "evictAt")) == (1, deadline)
    after = recall.loan.start_receipt()
    assert after["metadata"]["uid"] != before["metadata"]["uid"]
    assert (after["spec"], after["status"]) == (before["spec"], before["status"])
    recall.withdraw()
    recall.finish()


@long
@pytest.mark.parametrize("kind", ["Job", "Namespace", "ClusterQueue"])
def test_nothing_is_evicted_once_the_owner_has_lost_its(stage: Stage, kind: str) -> None:
    recall = Recall(stage, ENDLESS).lend().demand()
    recall.wait_warned()
    recall.claim.start_receipt()
    recall.claim_stands, recall.receipts_stay = False, kind != "Namespace"
    if kind == "Job":
        recall.claim.delete()
    else:
        stage.lab.api.delete(kind, stage.owner.name)
    recall.finish()
