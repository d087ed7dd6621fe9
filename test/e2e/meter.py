"""Compares a job's bill with its nodes' history, which owes nothing to the API server."""

from collections.abc import Container
from decimal import Decimal

from lab import Job, Object, dig, wait_for
from lab.witness import is_open


def tenures(job: Job, without: Container[str] = ()) -> list[tuple[float, float]]:
    """For each pod that ran: from its first container's start to its last one's exit.

    `without` are the uids of pods to leave out.
    """
    exits = {event.uid: event.time for event in job.history("exit")}
    starts = {event.uid: event.time for event in reversed(job.history("start"))}
    return sorted((start, exits[uid]) for uid, start in starts.items() if uid not in without)


def closed_receipt(job: Job, timeout: float = 60) -> Object:
    def closed() -> Object | None:
        (receipt,) = job.receipts("StartReceipt")
        return None if is_open(receipt) or job.running() else receipt

    return wait_for(f"the receipt of {job} to close", closed, timeout, job.describe)


def gpu_seconds(receipt: Object) -> Decimal:
    runs = dig(receipt, "status.runs", [])
    return sum(
        (Decimal(r["readings"][-1]["unitSeconds"]) for r in runs if "readings" in r), Decimal()
    )


def assert_billed_as_it_ran(
    job: Job, gpus: int, *, free_until: float = 0, slack: float = 0, receipt: Object | None = None
) -> Object:
    """Within a second a pod, each of which has `gpus`. Returns the closed StartReceipt."""
    receipt = receipt or closed_receipt(job)
    pods = tenures(job)
    ran = sum(max(end - max(start, free_until), 0) for start, end in pods)
    billed = float(gpu_seconds(receipt)) / gpus

    told = f"5: {job} ran for {ran:.1f} s, and is billed for {billed} s: {receipt['status']}"
    assert abs(billed - ran) <= len(pods) * (1 + slack), told
    return receipt
