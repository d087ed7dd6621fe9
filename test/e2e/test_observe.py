"""A cohort that is only observed: reclaimd records, and changes nothing."""

from contract import policy_events, wait_for_mode

from lab import (
    Cohort,
    Lab,
    Object,
    dig,
    policy_of,
    promising,
    wait_for,
    yielding,
)
from lab.scene import run
from lab.witness import time_of, wait_for_reason

RECORDS = {"startreceipts", "reclaimreceipts", "events", "configmaps"}


def written_to(lab: Lab, cohort: Cohort) -> set[str]:
    """But for the tenants' terms, which are published in their own time."""
    return {write.resource for write in lab.reclaimd.writes(cohort.name)} - {"reclaimterms"}


def test_observe_mode_records_what_it_would_do_and_changes_no_workload_or_pod(
    lab: Lab, cohort: Cohort
) -> None:
    owner = cohort.tenant("owner", 16, check=False)
    borrower = cohort.tenant("borrower", check=False)
    offers = [yielding("1s"), yielding("1h", "slow")]
    cohort.policy(policy_of({owner: promising("8s"), borrower: offers}, mode="observe"))

    quick = run(cohort, borrower, "quick", 8, agent=True)
    assert dig(quick.start_receipt(), "status.quota.decision") == "Admitted"
    slow = run(cohort, borrower, "slow", 8, annotations={"reclaimd.io/class": "slow"})
    quota = slow.start_receipt()["status"]["quota"]
    assert (quota["decision"], quota["reason"]) == ("WouldHold", "TooSlow")

    claim = cohort.submit(owner, "claim", 8)
    quick.wait_for_phase("Planned")
    assert dig(claim.wait_for_verdict("Missed"), "status.reason") == "Lent"

    (recall,) = quick.recalls()
    assert (recall["spec"]["mode"], recall["status"]["phase"]) == ("observe", "Planned")
    assert "would have been recalled" in recall["status"]["message"]
    assert "noticeAt" not in recall["status"]
    assert [event.kind for event in quick.history() + slow.history()] == ["start", "start"]
    assert written_to(lab, cohort) == RECORDS

    claim.delete()
    quick.wait_for_phase("Withdrawn")


def test_observe_mode_records_kueues_own_preemption_as_a_recall_with_no_notice(
    lab: Lab, cohort: Cohort
) -> None:
    owner = cohort.tenant("owner", 8, check=False, reclaim_within_cohort="Any")
    borrower = cohort.tenant("borrower", check=False)
    cohort.policy(policy_of({owner: promising("20m"), borrower: yielding("5m")}, mode="observe"))
    loan = run(cohort, borrower, "loan", 8)
    wait_for_reason(loan, "Running")
    claim = run(cohort, owner, "claim", 8)

    def external() -> list[Object]:
        return [r for r in loan.recalls() if dig(r, "status.releasedAt")]

    (recall,) = wait_for("the preemption's receipt", external, detail=loan.describe)
    assert dig(recall, "status.cause") == "External"
    assert dig(recall, "status.noticeAt") is None
    sigterm = loan.wait_for_event("sigterm").time
    assert claim.submitted_at - 1 <= time_of(recall, "evictedAt") <= sigterm + 1
    assert "Kueue preempted it" in loan.wait_for_report("Evicted")["message"]
    claim.wait_for_verdict("Kept")
    assert written_to(lab, cohort) == RECORDS


def test_a_queue_set_up_wrongly_keeps_a_new_policy_observed_and_the_status_says_why(
    lab: Lab, cohort: Cohort
) -> None:
    owner = cohort.tenant("owner", 8, reclaim_within_cohort="Any")
    borrower = cohort.tenant("borrower")
    cohort.policy(policy_of({owner: promising("1m"), borrower: yielding("1h")}))

    (obstacle,) = wait_for_mode(cohort, "observe")["obstacles"]
    assert owner.name in obstacle
    assert "reclaimWithinCohort to Never" in obstacle
    (event,) = wait_for("an Event", lambda: policy_events(cohort, "PolicyAccepted"))
    assert event["message"].endswith(f"it is only observed: {obstacle}")

    too_slow = run(cohort, borrower, "too-slow", 1)
    assert dig(too_slow.start_receipt(), "status.quota.decision") == "WouldHold"

    ungated = cohort.tenant("ungated", check=False)
    patch = {"spec": {"preemption": {"reclaimWithinCohort": "Never"}}}
    lab.api.patch("ClusterQueue", owner.name, None, patch)
    wait_for(
        "the status to name the other queue alone",
        lambda: (
            [ungated.name in text for text in cohort.policy_status()["inForce"]["obstacles"]]
            == [True]
        ),
        detail=cohort.policy_status,
    )
    path = "/spec/resourceGroups/0/flavors/0/resources/0/borrowingLimit"
    never_borrows = [{"op": "add", "path": path, "value": 0}]
    lab.api.patch("ClusterQueue", ungated.name, None, never_borrows, how="json")

    assert wait_for_mode(cohort, "enforce")["obstacles"] == []
    wait_for("an Event", lambda: policy_events(cohort, "Enforced"))
    cohort.submit(borrower, "next", 1).wait_held()
    assert too_slow.running() == 1
