"""An owner's claim gets the capacity that is freed for it, in its turn."""

from contract import (
    LONG_NOTICE,
    LONG_PROMISE,
    SLACK,
    assert_whole_notice,
    enforce,
    lend,
    run_listener,
    save,
    wait_turned_away,
)

from lab import (
    GPU,
    Cohort,
    condition,
    dig,
    manifest,
    promising,
    seconds,
    training,
    wait_for,
    yielding,
)
from lab.placement import BLOCK, HOST, RACK
from lab.quota import Quota
from lab.scene import run
from lab.terms import priced
from lab.witness import time_of, wait_for_reason


def test_of_two_claims_the_earlier_deadline_starts_first_though_submitted_later(
    cohort: Cohort,
) -> None:
    patient, hasty = cohort.tenant("patient", 8), cohort.tenant("hasty", 8)
    borrower = cohort.tenant("borrower")
    offers = {patient: promising("40m", "patient"), hasty: promising("20m", "hasty")}
    enforce(cohort, {**offers, borrower: yielding(LONG_NOTICE)})
    loans = [run_listener(cohort, borrower, name, 8) for name in ("a", "b")]

    early = cohort.submit(patient, "early", 8)
    (first,) = wait_for("one victim", lambda: [loan for loan in loans if loan.notices()])
    (second,) = (loan for loan in loans if loan is not first)
    late = cohort.submit(hasty, "late", 8)
    second.wait_for_phase("Warned")

    save(first)
    late.wait_running()
    assert (early.history(), second.running()) == ([], 1)
    save(second)
    early.wait_running()

    kept = [claim.wait_for_verdict("Kept") for claim in (late, early)]
    assert time_of(kept[0], "submittedAt") > time_of(kept[1], "submittedAt")
    assert time_of(kept[0], "promisedStart") < time_of(kept[1], "promisedStart")
    assert time_of(kept[0], "actualStart") < time_of(kept[1], "actualStart")


def test_freed_quota_goes_to_the_owner_and_to_no_waiting_borrower(cohort: Cohort) -> None:
    owner, borrower = lend(cohort, 32, checkpoint="optional")
    queues = [tenant.queue()["spec"] for tenant in (owner, borrower)]
    loans = [
        cohort.submit(borrower, f"loan-{n}", 8, command=training(save_seconds=2 * n), agent=True)
        for n in range(4)
    ]
    for loan in loans:
        loan.wait_running()
    waiting = [cohort.submit(borrower, f"waiting-{n}", 1 << n % 4) for n in range(30)]
    wait_turned_away(*waiting)

    claim = run(cohort, owner, "claim", 8, pods=4)
    claim.wait_for_verdict("Kept")
    wait_turned_away(*loans, *waiting)

    evictions = [loan.wait_for_event("sigterm").time for loan in loans]
    assert max(evictions) - min(evictions) > 2
    assert [dig(loan.recalls(), "0.status.checkpoint.verdict") for loan in loans] == ["Valid"] * 4
    assert [len(loan.history("start")) for loan in loans] == [1] * 4
    assert [job for job in waiting if job.history() or job.pods()] == []
    wait_for("the fence to go", lambda: [t.queue()["spec"] for t in (owner, borrower)] == queues)


def test_victim_loop_the_oldest_job_is_evicted_once_and_returns_only_to_room(
    cohort: Cohort,
) -> None:
    owner, borrower = lend(cohort, notice="1s")
    oldest = run(cohort, borrower, "oldest", 8)
    created = seconds(oldest.workload()["metadata"]["creationTimestamp"])
    claim = run(cohort, owner, "claim", 8)
    younger = cohort.submit(borrower, "younger", 8)
    assert seconds(younger.workload()["metadata"]["creationTimestamp"]) > created
    wait_turned_away(oldest, younger)
    assert len(oldest.history("start")) == 1

    claim.delete()
    assert oldest.wait_for_event("start", 2).time > claim.wait_for_event("exit").time
    assert dig(oldest.wait_for_phase("Resumed"), "status.resume.outcome") == "Unknown"
    evictions = dig(oldest.workload(), "status.schedulingStats.evictions")
    assert sum(entry["count"] for entry in evictions) == 1
    assert len(oldest.recalls()) == len(oldest.history("sigterm")) == 1
    assert younger.history() == []


def test_already_leaving_a_second_claim_that_the_victim_covers_warns_nobody(cohort: Cohort) -> None:
    owner, borrower = cohort.tenant("owner", 24), cohort.tenant("borrower")
    dear = priced(yielding(LONG_NOTICE, "dear"), "9")
    enforce(cohort, {owner: promising(LONG_PROMISE), borrower: [yielding(LONG_NOTICE), dear]})
    victim = run_listener(cohort, borrower, "victim", 8, pods=2)
    bystander = run(cohort, borrower, "bystander", 8, annotations={"reclaimd.io/class": "dear"})

    first = cohort.submit(owner, "first", 8)
    victim.wait_for_phase("Warned")
    second = cohort.submit(owner, "second", 8)
    wait_for("an estimate", lambda: dig(second.start_receipt(), "status.expectedStart"))
    assert "evicted" not in str(dig(second.start_receipt(), "status.estimates"))
    save(victim)

    for claim in (first, second):
        claim.wait_running()
        claim.wait_for_verdict("Kept")
    assert len(victim.recalls()) == 1
    assert (bystander.recalls(), bystander.notices(), bystander.events()) == ([], {}, [])
    assert [event.kind for event in bystander.history()] == ["start"]


def test_the_owners_own_small_jobs_do_not_overtake_its_claim(cohort: Cohort) -> None:
    owner, borrower = cohort.tenant("owner", 16), cohort.tenant("borrower")
    spot = yielding(LONG_NOTICE)
    enforce(cohort, {owner: [promising(LONG_PROMISE), spot], borrower: spot})
    first, second = (run_listener(cohort, borrower, name, 8) for name in ("a", "b"))
    claim = cohort.submit(owner, "claim", 8, pods=2)
    wait_for_reason(claim, "Recalling")
    small = [
        cohort.submit(owner, f"{name}-{n}", 1, annotations={"reclaimd.io/class": name})
        for name in ("reserved", "spot")
        for n in range(3)
    ]
    for job in small:
        job.wait_held("BehindClaim")

    save(first)
    first.wait_for_phase("Released")
    save(second)
    claim.wait_running()
    claim.wait_for_verdict("Kept")
    wait_for("their holds to be for it no longer", lambda: not any(job.hold() for job in small))
    assert [job for job in small if job.history()] == []

    claim.delete()
    for job in small[:3]:
        job.wait_running()


def test_notice_is_not_cut_short_for_a_promise_and_the_miss_is_recorded(cohort: Cohort) -> None:
    owner, borrower = lend(cohort, notice="12s")
    loan = run(cohort, borrower, "loan", 8)
    enforce(cohort, {owner: promising("5s"), borrower: yielding("1s")})
    claim = cohort.submit(owner, "claim", 8)

    missed = claim.wait_for_verdict("Missed")
    promised = time_of(missed, "promisedStart")
    assert claim.submitted_at + 4 <= promised <= claim.submitted_at + 5 + SLACK
    failure = missed["status"]["failure"]
    assert (failure["owner"], failure["stage"]) == ("Reclaim", "Pending")
    assert seconds(failure["time"]) == promised
    event = claim.wait_for_report("PromiseMissed")
    assert event["type"] == "Warning"
    assert failure["reason"] in event["message"]

    assert_whole_notice(loan, 12, not_before=claim.submitted_at)
    assert claim.wait_for_event("start").time > promised
    final = wait_for_reason(claim, "Running")["status"]
    assert (final["verdict"], final["failure"]) == ("Missed", failure)
    assert seconds(final["actualStart"]) > promised


def test_a_claim_that_kueue_will_not_admit_stalls_and_its_victim_runs_again(cohort: Cohort) -> None:
    flavor = cohort.add_flavor("racks", levels=[BLOCK, RACK, HOST])
    for rack in ("a", "b"):
        cohort.add_nodes(1, labels={BLOCK: "x", RACK: rack}, flavor=flavor)
    owner = cohort.tenant("owner", quotas=[Quota(flavor, 16)])
    borrower = cohort.tenant("borrower", quotas=[Quota(flavor, 0)])
    enforce(cohort, {owner: promising(LONG_PROMISE), borrower: yielding("1s")})
    queue = owner.queue()["spec"]
    loan = run(cohort, borrower, "loan", 8)

    # No rack holds both pods, and the planner does not read slices within a required domain.
    slices = {
        "kueue.x-k8s.io/podset-required-topology": BLOCK,
        "kueue.x-k8s.io/podset-slice-required-topology": RACK,
        "kueue.x-k8s.io/podset-slice-size": "2",
    }
    claim = cohort.submit(owner, "claim", 8, pods=2, annotations=slices)

    stall = wait_for_reason(claim, "Stalled")["status"]["stall"]
    assert condition(claim.workload(), "QuotaReserved")["status"] == "False"
    assert stall["reason"].startswith("Kueue says: ")
    assert "topology" in stall["reason"]
    assert claim.wait_for_report("ClaimStalled")["message"] == stall["reason"]
    loan.wait_for_event("start", 2)
    loan.wait_for_phase("Resumed")
    assert owner.queue()["spec"] == queue
    assert (len(loan.recalls()), loan.notices(), claim.history()) == (1, {}, [])


def test_work_whose_requests_kueue_refuses_is_no_claim(cohort: Cohort) -> None:
    owner, borrower = lend(cohort, 16)
    limits = {"limits": [{"type": "Pod", "max": {GPU: 4}}]}
    cohort.api.create(manifest("v1", "LimitRange", "small", owner.namespace, spec=limits))
    loans = [run(cohort, borrower, name, 8) for name in ("a", "b")]
    invalid = cohort.submit(owner, "invalid", 8, pods=2)
    wait_for("Kueue's refusal", lambda: "LimitRange" in invalid.describe())

    # Were that a claim, it would take both loans, and leave no quota for this one.
    valid = cohort.submit(owner, "valid", 4)
    wait_for_reason(valid, "Recalling")
    wait_for(
        "one loan alone to be under notice",
        lambda: sum(bool(loan.notices()) for loan in loans) == 1,
        detail=lambda: [loan.describe() for loan in loans],
    )


def test_a_promised_claim_keeps_its_place_when_older_work_comes_to_fit(cohort: Cohort) -> None:
    owner, borrower = lend(cohort, 8)
    first = run(cohort, owner, "first", 4)
    loan = run_listener(cohort, borrower, "loan", 4)
    older = cohort.submit(owner, "older", 8)
    older.workload()
    promised = cohort.submit(owner, "promised", 4)
    wait_for_reason(promised, "Recalling")
    loan.wait_for_phase("Warned")

    first.delete()
    assert "lapse" not in promised.wait_for_verdict("Kept")["status"]
    loan.wait_for_phase("Withdrawn")
    assert (older.history(), loan.running()) == ([], 1)
