"""Recalls follow Kueue's own rules: flavors, resources, nested cohorts and queue settings."""

import time

import pytest

from lab import GPU, Cohort, Object, dig, policy_of, seconds, wait_for
from lab.placement import on_flavor
from lab.quota import Quota
from lab.scene import CHEAP, DEAR, NOTICE, RESERVED, SPOT, in_class, run, two_flavors
from lab.witness import assert_evicted, assert_started, assert_untouched, nodes_of, wait_for_reason

INSISTS = {"whenCanBorrow": "TryNextFlavor", "preference": "PreemptionOverBorrowing"}


def usage(receipt: Object, path: str = "status.quota.usage") -> dict[tuple[str, str], str]:
    return {(each["flavor"], each["resource"]): each["quantity"] for each in dig(receipt, path)}


@pytest.mark.parametrize("selects", [True, False], ids=["by selector", "by what it owns enough of"])
def test_a_claim_recalls_only_loans_of_its_flavor(cohort: Cohort, selects: bool) -> None:
    first, second = two_flavors(cohort)
    owner = cohort.tenant("owner", quotas=[Quota(first, 8 if selects else 4), Quota(second, 8)])
    borrower = cohort.tenant("borrower", quotas=[Quota(first, 0 if selects else 4), Quota(second)])
    cohort.policy(policy_of({owner: RESERVED, borrower: [CHEAP, DEAR]}))
    cheap = run(cohort, borrower, "cheap", 8, pod_spec=on_flavor(first))
    dear = run(cohort, borrower, "dear", 8, annotations=in_class(DEAR))

    claim = cohort.submit(owner, "claim", 8, pod_spec=on_flavor(second) if selects else {})

    assert usage(assert_started(claim)) == {(second, GPU): "8"}
    assert usage(assert_evicted(dear, NOTICE), "spec.usage") == {(second, GPU): "8"}
    assert_untouched(cheap)


@pytest.mark.parametrize(
    ("limit", "spec"),
    [
        pytest.param(0, {}, id="borrowingLimit"),
        pytest.param(None, {"flavorFungibility": INSISTS}, id="flavorFungibility"),
    ],
)
def test_an_owner_of_only_its_second_flavor_gets_that_back(
    cohort: Cohort, limit: int | None, spec: Object
) -> None:
    first, second = two_flavors(cohort)
    quotas = [Quota(first, borrowing_limit=limit), Quota(second, 8)]
    owner = cohort.tenant("owner", quotas=quotas, spec=spec)
    neighbour = cohort.tenant("neighbour", quotas=[Quota(first, 8), Quota(second)])
    cohort.policy(policy_of({owner: RESERVED, neighbour: SPOT}))
    loan = run(cohort, neighbour, "loan", 8, pod_spec=on_flavor(second))

    claim = cohort.submit(owner, "claim", 8)

    receipt = assert_started(claim)
    assert dig(receipt, "status.quota.ownership") == "Owned"
    assert nodes_of(claim) == {cohort.nodes[1]}
    assert_evicted(loan, NOTICE)


def test_promised_work_that_kueue_would_lend_the_first_flavor_is_held_with_the_remedy(
    cohort: Cohort,
) -> None:
    first, second = two_flavors(cohort)
    owner = cohort.tenant("owner", quotas=[Quota(first), Quota(second, 8)])
    neighbour = cohort.tenant("neighbour", quotas=[Quota(first, 8), Quota(second)])
    cohort.policy(policy_of({owner: RESERVED, neighbour: SPOT}))
    loan = run(cohort, neighbour, "loan", 8, pod_spec=on_flavor(second))

    claim = cohort.submit(owner, "claim", 8)

    assert "borrowingLimit" in claim.wait_held("WouldBorrow")["until"]
    assert dig(wait_for_reason(claim, "WouldBorrow"), "status.promisedStart")
    assert not claim.history()
    assert_untouched(loan)

    path = "/spec/resourceGroups/0/flavors/0/resources/0/borrowingLimit"
    remedy = [{"op": "add", "path": path, "value": 0}]
    cohort.api.patch("ClusterQueue", owner.name, None, remedy, how="json")
    assert_started(claim)
    assert nodes_of(claim) == {cohort.nodes[1]}
    assert_evicted(loan, NOTICE)


def test_a_borrower_that_holds_only_cpu_is_recalled_if_the_owner_needs_that(cohort: Cohort) -> None:
    owner = cohort.tenant("owner", quotas=[Quota(cohort.flavor, 8, cpus=32)])
    borrower = cohort.tenant("borrower", quotas=[Quota(cohort.flavor, cpus=0)])
    cohort.policy(policy_of({owner: RESERVED, borrower: [CHEAP, DEAR]}))
    cpu_only = run(cohort, borrower, "cpu-only", 0, cpus=28, annotations=in_class(DEAR))
    gpu_loan = run(cohort, borrower, "gpu-loan", 4, cpus=2)
    assert dig(cpu_only.start_receipt(), "status.quota.ownership") == "Borrowed"

    assert_started(cohort.submit(owner, "claim", 4, cpus=16))

    assert usage(assert_evicted(cpu_only, NOTICE), "spec.usage") == {(cohort.flavor, "cpu"): "28"}
    assert_untouched(gpu_loan)


def test_a_claim_recalls_a_loan_from_a_sibling_cohort(cohort: Cohort) -> None:
    """The borrower's cohort has quota of its own, which the older job owns, so the other goes."""
    cohort.add_nodes(2)
    research = cohort.add_child("research")
    vision = cohort.add_child("vision", parent=research)
    product = cohort.add_child("product", Quota(cohort.flavor, 8))
    owner = cohort.tenant("owner", 8, parent=vision)
    borrower = cohort.tenant("borrower", parent=product)
    cohort.policy(policy_of({owner: RESERVED, borrower: [CHEAP, DEAR]}))
    cheap = run(cohort, borrower, "cheap", 8)
    dear = run(cohort, borrower, "dear", 8, annotations=in_class(DEAR))
    before = owner.queue()["spec"]

    assert_started(cohort.submit(owner, "claim", 8))

    assert_evicted(dear, NOTICE)
    assert_untouched(cheap)
    wait_for("the owner's queue to be as it was", lambda: owner.queue()["spec"] == before)


def test_under_a_borrowing_limit_the_victim_comes_from_inside_the_child_cohort(
    cohort: Cohort,
) -> None:
    closed = cohort.add_child("closed", Quota(cohort.flavor, borrowing_limit=0))
    owner, inside = cohort.tenant("owner", 8, parent=closed), cohort.tenant("inside", parent=closed)
    idle, outside = cohort.tenant("idle", 16), cohort.tenant("outside")
    cohort.policy(policy_of({owner: RESERVED, idle: RESERVED, inside: DEAR, outside: CHEAP}))
    cheap, dear = run(cohort, outside, "cheap", 8), run(cohort, inside, "dear", 8)

    assert_started(cohort.submit(owner, "claim", 8))

    assert_evicted(dear, NOTICE)
    assert_untouched(cheap)


def test_under_a_lending_limit_a_loan_whose_quota_would_stay_in_its_cohort_is_spared(
    cohort: Cohort,
) -> None:
    keeps = cohort.add_child("keeps", Quota(cohort.flavor, lending_limit=0))
    idle, inside = cohort.tenant("idle", 8, parent=keeps), cohort.tenant("inside", parent=keeps)
    owner, outside = cohort.tenant("owner", 12, lending_limit=8), cohort.tenant("outside")
    cohort.policy(policy_of({owner: RESERVED, idle: RESERVED, inside: CHEAP, outside: DEAR}))
    cheap, dear = run(cohort, inside, "cheap", 8), run(cohort, outside, "dear", 8)
    before = owner.queue()["spec"]

    assert_started(cohort.submit(owner, "claim", 8))

    assert_evicted(dear, NOTICE)
    assert_untouched(cheap)
    wait_for("the owner's queue to be as it was", lambda: owner.queue()["spec"] == before)


def test_under_strict_fifo_nothing_is_recalled_for_work_behind_a_head_that_cannot_start(
    cohort: Cohort,
) -> None:
    owner = cohort.tenant("owner", 8, spec={"queueingStrategy": "StrictFIFO"})
    borrower = cohort.tenant("borrower")
    cohort.policy(policy_of({owner: RESERVED, borrower: SPOT}))
    loan = run(cohort, borrower, "loan", 8)
    head = cohort.submit(owner, "head", 8, pods=2)
    wait_for("Kueue to turn the head away", lambda: "insufficient" in head.describe())
    queued = seconds(head.workload()["metadata"]["creationTimestamp"])
    wait_for("the next second, as Kueue knows no finer order", lambda: time.time() > queued + 1)

    behind = cohort.submit(owner, "behind", 8)
    behind.workload()
    # Once this has its receipt, reclaimd has planned with the job behind the head in sight.
    run(cohort, borrower, "marker", 0).start_receipt()
    assert_untouched(loan)
    assert not dig(behind.receipts("StartReceipt"), "0.status.promisedStart")

    head.delete()
    assert_started(behind)
    assert_evicted(loan, NOTICE)


def test_a_claim_that_can_start_with_fewer_pods_recalls_only_for_those(cohort: Cohort) -> None:
    owner, borrower = cohort.tenant("owner", 16), cohort.tenant("borrower")
    cohort.policy(policy_of({owner: RESERVED, borrower: [CHEAP, DEAR]}))
    cheap = run(cohort, borrower, "cheap", 8)
    dear = run(cohort, borrower, "dear", 8, annotations=in_class(DEAR))
    elastic = {
        "metadata": {"annotations": {"kueue.x-k8s.io/job-min-parallelism": "2"}},
        "spec": {"completionMode": None},
    }

    claim = cohort.submit(owner, "claim", 4, pods=6, patch=elastic)

    claim.wait_for_event("start")
    assert usage(assert_started(claim)) == {(cohort.flavor, GPU): "8"}
    assert claim.running() == 2
    assert_evicted(cheap, NOTICE)
    assert_untouched(dear)


def test_a_queue_without_the_check_still_has_its_loans_recalled(cohort: Cohort) -> None:
    owner = cohort.tenant("owner", 8, borrowing_limit=0, check=False)
    borrower = cohort.tenant("borrower")
    cohort.policy(policy_of({owner: RESERVED, borrower: SPOT}))
    loan = run(cohort, borrower, "loan", 8)

    claim = cohort.submit(owner, "claim", 8)

    assert dig(assert_started(claim), "status.quota.ownership") == "Owned"
    assert not dig(claim.workload(), "status.admissionChecks")
    assert_evicted(loan, NOTICE)
