"""Victims are those whose leaving makes room on nodes that the claim can use."""

import pytest

from lab import STUBBORN, Cohort, Job, Object, Tenant, dig, policy_of, promising, wait_for, yielding
from lab.placement import BLOCK, HOST, RACK, TAINT, ZONE, on_node, tolerating, with_affinity, within
from lab.quota import Quota
from lab.scene import CHEAP, DEAR, NOTICE, RESERVED, SPOT, in_class, run
from lab.witness import (
    assert_evicted,
    assert_started,
    assert_untouched,
    nodes_of,
    time_of,
    wait_for_reason,
)

LONG_NOTICE = 6  # for a test to act while it runs


def two_tenants(cohort: Cohort, gpus: int, flavor: str | None = None) -> tuple[Tenant, Tenant]:
    flavor = flavor or cohort.flavor
    owner = cohort.tenant("owner", quotas=[Quota(flavor, gpus)])
    borrower = cohort.tenant("borrower", quotas=[Quota(flavor)])
    cohort.policy(policy_of({owner: RESERVED, borrower: [CHEAP, DEAR]}))
    return owner, borrower


@pytest.mark.parametrize("loans_a_node", [2, 4], ids=["quota is free", "quota is lent"])
def test_scattered_gpus_cost_only_the_loans_of_one_node(cohort: Cohort, loans_a_node: int) -> None:
    nodes = cohort.add_nodes(4)
    owner, borrower = two_tenants(cohort, 32)
    loans = [
        cohort.submit(borrower, f"loan-{n}", 2, pod_spec=on_node(nodes[n % 4]))
        for n in range(4 * loans_a_node)
    ]
    for loan in loans:
        loan.wait_running()

    claim = cohort.submit(owner, "claim", 8)

    assert_started(claim)
    for loan in loans:
        if nodes_of(loan) == nodes_of(claim):
            assert_evicted(loan, NOTICE)
        else:
            assert_untouched(loan)


@pytest.mark.parametrize("levels", [[RACK, HOST], [RACK]], ids=["down to nodes", "racks alone"])
def test_quota_that_is_free_in_the_wrong_racks_clears_the_cheapest_rack(
    cohort: Cohort, levels: list[str]
) -> None:
    flavor = cohort.add_flavor("racked", levels=levels)
    for rack in "abc":
        cohort.add_nodes(2, labels={RACK: rack}, flavor=flavor)
    owner, borrower = two_tenants(cohort, 48, flavor)
    # No two fit in one rack, and they leave 18 GPUs free.
    first, cheap, last = (
        run(cohort, borrower, f"loan-{n}", 5, pods=2, annotations=in_class(terms) | within(RACK))
        for n, terms in enumerate([DEAR, CHEAP, DEAR])
    )

    claim = cohort.submit(owner, "claim", 8, pods=2, annotations=within(RACK))

    assert_started(claim)
    assert nodes_of(claim) == nodes_of(cheap)
    assert_evicted(cheap, NOTICE)
    assert_untouched(first, last)


@pytest.mark.parametrize(("level", "victim"), [(BLOCK, "cheap"), (RACK, "dear")])
def test_the_topology_level_decides_what_must_leave(
    cohort: Cohort, level: str, victim: str
) -> None:
    """Block x has two racks of one node, and block y one of two, which shares a name with one."""
    flavor = cohort.add_flavor("racked", levels=[BLOCK, RACK, HOST])
    places = [("x", "a"), ("x", "b"), ("y", "a"), ("y", "a")]
    nodes = [cohort.add_nodes(1, labels={BLOCK: b, RACK: r}, flavor=flavor)[0] for b, r in places]
    owner, borrower = two_tenants(cohort, 32, flavor)
    loans = {
        terms["name"]: run(
            cohort, borrower, terms["name"], 8, annotations=in_class(terms), pod_spec=on_node(node)
        )
        for terms, node in ((CHEAP, nodes[1]), (DEAR, nodes[2]))
    }

    claim = cohort.submit(owner, "claim", 8, pods=2, annotations=within(level))

    assert_started(claim)
    assert nodes_of(claim) == set(nodes[:2] if level == BLOCK else nodes[2:])
    assert_evicted(loans.pop(victim), NOTICE)
    assert_untouched(*loans.values())


@pytest.mark.parametrize(
    ("pod_spec", "victim"),
    [
        pytest.param({}, "dear", id="taint"),
        pytest.param(tolerating(TAINT), "cheap", id="toleration"),
        pytest.param(tolerating(TAINT) | {"nodeSelector": {ZONE: "west"}}, "dear", id="selector"),
        pytest.param(
            tolerating(TAINT) | with_affinity(ZONE, "NotIn", "east"), "dear", id="affinity"
        ),
    ],
)
def test_a_cheaper_loan_is_taken_only_from_a_node_that_the_claim_can_use(
    cohort: Cohort, pod_spec: Object, victim: str
) -> None:
    (east,) = cohort.add_nodes(1, labels={ZONE: "east"}, taints=[TAINT])
    (west,) = cohort.add_nodes(1, labels={ZONE: "west"})
    owner, borrower = two_tenants(cohort, 16)
    loans = {
        "cheap": run(cohort, borrower, "cheap", 8, pod_spec=on_node(east) | tolerating(TAINT)),
        "dear": run(cohort, borrower, "dear", 8, annotations=in_class(DEAR)),
    }

    claim = cohort.submit(owner, "claim", 8, pod_spec=pod_spec)

    assert_started(claim)
    assert nodes_of(claim) == {east if victim == "cheap" else west}
    assert_evicted(loans.pop(victim), NOTICE)
    assert_untouched(*loans.values())


def test_a_claim_that_no_node_could_hold_takes_no_victim_until_one_could(cohort: Cohort) -> None:
    owner, borrower = two_tenants(cohort, 8)
    loan = run(cohort, borrower, "loan", 8)
    claim = cohort.submit(owner, "claim", 8, pod_spec={"nodeSelector": {ZONE: "west"}})

    assert not dig(wait_for_reason(claim, "NoNodes"), "status.expectedStart")
    assert_untouched(loan)

    cohort.api.patch("Node", cohort.nodes[0], None, {"metadata": {"labels": {ZONE: "west"}}})
    assert_started(claim)
    assert_evicted(loan, NOTICE)


def one_node_to_clear(cohort: Cohort, levels: list[str]) -> tuple[Tenant, Tenant, Job]:
    """Quota is ample, but only the node of a small loan can hold more than 3 GPUs."""
    flavor = cohort.add_flavor("gpu", levels=levels)
    lent, *others = cohort.add_nodes(3, labels={RACK: "a"}, flavor=flavor)
    owner = cohort.tenant("owner", quotas=[Quota(flavor, 24)])
    borrower = cohort.tenant("borrower", quotas=[Quota(flavor)])
    cohort.policy(policy_of({owner: RESERVED, borrower: yielding(f"{LONG_NOTICE}s")}))
    for node in others:
        run(cohort, owner, node, 5, pod_spec=on_node(node))
    return owner, borrower, run(cohort, borrower, "loan", 2, pod_spec=on_node(lent))


@pytest.mark.parametrize("levels", [[], [RACK, HOST]], ids=["no topology", "topology"])
def test_neither_a_later_claim_nor_a_new_loan_takes_the_node_being_cleared(
    cohort: Cohort, levels: list[str]
) -> None:
    owner, borrower, loan = one_node_to_clear(cohort, levels)

    earlier = cohort.submit(owner, "earlier", 8)
    loan.wait_for_phase("Warned")
    later, newcomer = cohort.submit(owner, "later", 4), cohort.submit(borrower, "newcomer", 4)

    assert_started(earlier)
    assert_evicted(loan, LONG_NOTICE)
    wait_for_reason(later, "NoNodes")
    assert not later.history()
    assert not newcomer.history()


@pytest.mark.parametrize("levels", [[], [RACK, HOST]], ids=["no topology", "topology"])
def test_a_loan_that_was_waiting_for_a_node_does_not_keep_the_one_being_cleared(
    cohort: Cohort, levels: list[str]
) -> None:
    owner, borrower, loan = one_node_to_clear(cohort, levels)
    waiting = cohort.submit(borrower, "waiting", 7)
    obstacle = "doesn't allow to fit" if levels else "NoPlace"
    wait_for(f"{waiting} to find no node", lambda: obstacle in waiting.describe())

    assert_started(cohort.submit(owner, "claim", 8))

    assert_evicted(loan, LONG_NOTICE)
    assert not waiting.history()


def test_a_slow_exit_frees_the_quota_before_the_devices_and_the_promise_holds(
    cohort: Cohort,
) -> None:
    grace = 8
    owner, borrower = cohort.tenant("owner", 8), cohort.tenant("borrower")
    cohort.policy(policy_of({owner: promising("25s", startAllowance="12s"), borrower: SPOT}))
    loan = run(cohort, borrower, "loan", 8, command=STUBBORN, grace=grace)

    claim = cohort.submit(owner, "claim", 8)

    start, recall = assert_started(claim), assert_evicted(loan, NOTICE)
    term, kill = loan.history("sigterm")[0], loan.history("sigkill")[0]
    assert kill.time - term.time >= grace
    assert time_of(recall, "releasedAt") - time_of(recall, "evictedAt") >= grace
    assert time_of(start, "runs.0.admittedAt") < kill.time < claim.history("start")[0].time
    assert time_of(start, "expectedStart") >= time_of(start, "claimedAt") + NOTICE + grace


def stuck_nodes(loan: Job) -> list[str]:
    def named() -> list[str]:
        return [pod["node"] for pod in loan.recalls()[0]["status"]["stuckPods"]]

    return wait_for(f"the recall of {loan} to name a node", named, detail=loan.describe)


@pytest.mark.parametrize(
    ("phase", "noticed"),
    [
        pytest.param("Warned", True, id="lost under notice"),
        pytest.param("Evicted", True, id="lost after eviction"),
        pytest.param("Evicted", False, id="the node stays Ready"),
    ],
)
def test_a_stuck_pod_leads_to_other_victims_and_its_receipt_names_the_node(
    cohort: Cohort, phase: str, noticed: bool
) -> None:
    notice = LONG_NOTICE if phase == "Warned" else NOTICE
    owner, borrower = cohort.tenant("owner", 16), cohort.tenant("borrower")
    classes = [{**terms, **yielding(f"{notice}s", terms["name"])} for terms in (CHEAP, DEAR)]
    cohort.policy(policy_of({owner: RESERVED, borrower: classes}))
    stuck = run(cohort, borrower, "stuck", 8)
    other = run(cohort, borrower, "other", 8, annotations=in_class(DEAR))
    (node,) = nodes_of(stuck)
    cohort.silence_node(node, noticed=False)

    claim = cohort.submit(owner, "claim", 8)
    stuck.wait_for_phase(phase)
    assert_untouched(other)
    cohort.silence_node(node, noticed=noticed)

    assert_started(claim)
    assert nodes_of(claim) == nodes_of(other)
    assert_evicted(other, notice)
    assert stuck_nodes(stuck) == [node]
    assert [event.kind for event in stuck.history()] == ["start"]
    assert not dig(stuck.recalls()[0], "status.releasedAt")

    if phase == "Evicted":
        cohort.revive_node(node)
        assert_evicted(stuck, notice)


def test_a_running_owner_whose_pod_is_replaced_recalls_one_loan(cohort: Cohort) -> None:
    drained, *others = cohort.add_nodes(3)
    owner, borrower = two_tenants(cohort, 24)
    cheap, dear = (
        run(cohort, borrower, terms["name"], 1, annotations=in_class(terms), pod_spec=on_node(node))
        for terms, node in zip((CHEAP, DEAR), others, strict=True)
    )
    claim = cohort.submit(owner, "claim", 8, patch={"spec": {"backoffLimit": 1}})
    first_start = dig(assert_started(claim), "status.actualStart")
    (pod,) = claim.pods()

    cohort.api.patch("Node", drained, None, {"spec": {"unschedulable": True}})
    cohort.api.delete("Pod", dig(pod, "metadata.name"), dig(pod, "metadata.namespace"))

    assert "a later pod has no place" in dig(wait_for_reason(claim, "Recalling"), "status.message")
    assert claim.wait_for_event("start", 2).node == others[0]
    assert dig(wait_for_reason(claim, "Running"), "status.actualStart") == first_start
    assert_evicted(cheap, NOTICE)
    assert_untouched(dear)
