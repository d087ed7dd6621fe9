"""`kubectl reclaim status` and `explain`, for an operator and for a tenant."""

import re
from pathlib import Path

import yaml
from contract import lend, run_listener, save, wait_told, wait_turned_away
from plugin import answer, kubeconfig_of, reclaim, wait_fenced

from lab import Cohort, Lab, Object, dig, kinds, policy_of, promising, seconds, wait_for, yielding
from lab.scene import run
from lab.witness import assert_started, wait_for_reason


def states(status: Object) -> dict[str, str]:
    return {row["job"]["name"]: row["state"] for row in status["work"]}


def story(explanation: Object) -> str:
    return "\n".join(entry["event"] for entry in explanation["history"])


def test_status_shows_a_recall_to_the_operator_and_to_each_its_own(
    lab: Lab, cohort: Cohort, tmp_path: Path
) -> None:
    owner, borrower = lend(cohort, 16)
    own, loan = run(cohort, owner, "own", 8), run(cohort, borrower, "loan", 4)
    odd = cohort.submit(borrower, "odd", 4, annotations={"reclaimd.io/class": "absent"})
    odd.wait_held("UnknownClass")
    wait_turned_away(cohort.submit(borrower, "big", 32))
    claim = cohort.submit(owner, "claim", 8)
    evict_at = wait_told(loan)
    wait_fenced(owner)
    for job, reason in (
        (own, "Running"),
        (loan, "Running"),
        (odd, "UnknownClass"),
        (claim, "Recalling"),
    ):
        wait_for_reason(job, reason)

    status = answer(lab, "status", cohort.name)
    (row,) = status["cohorts"]
    assert (row["mode"], row["fenced"]) == ("enforce", [owner.name])
    assert row["work"] == {"running": 1, "underNotice": 1, "held": 1, "waiting": 2}
    assert status["leader"] == lab.reclaimd.leader()
    theirs = {"loan": "UnderNotice", "odd": "Held"}
    assert states(status) == {**theirs, "big": "Waiting", "own": "Running", "claim": "Waiting"}
    assert [seconds(each["evictAt"]) for each in status["work"] if "evictAt" in each] == [evict_at]
    # Kueue may yet reword why `big` waits, so two answers need not be the same to the letter.
    as_yaml = yaml.safe_load(reclaim(lab, "status", cohort.name, "-oyaml").stdout)
    assert (as_yaml["cohorts"], states(as_yaml)) == (status["cohorts"], states(status))

    text = reclaim(lab, "-n", borrower.namespace, "status").stdout
    assert re.search(rf"{borrower.name} +loan +{borrower.name} +spot +Borrowed +UnderNotice", text)
    assert " claim " not in text
    assert f" {owner.name} " in reclaim(lab, "status", "-A").stdout

    tenant = ("--kubeconfig", kubeconfig_of(lab, borrower, tmp_path))
    seen = answer(lab, "status", *tenant)
    assert states(seen) == {**theirs, "big": "Waiting"}
    assert "cohorts" not in seen
    assert "no receipt yet is not shown" in seen["notes"][1]
    assert "with -n" in reclaim(lab, "status", "-A", *tenant, status=2).stderr


def test_status_says_why_a_cohort_is_only_observed(lab: Lab, cohort: Cohort) -> None:
    owner = cohort.tenant("owner", 8, reclaim_within_cohort="Any")
    cohort.policy(policy_of({owner: promising("1m")}))

    text = reclaim(lab, "status", cohort.name).stdout

    assert re.search(rf"{cohort.name} +observe", text)
    assert f"cannot be enforced: ClusterQueue {owner.name}" in text


def test_explain_follows_a_recall_and_never_names_the_other_tenant(
    lab: Lab, cohort: Cohort, tmp_path: Path
) -> None:
    owner, borrower = lend(cohort, checkpoint="optional")
    tenant = ("--kubeconfig", kubeconfig_of(lab, borrower, tmp_path, "view"))
    loan = run_listener(cohort, borrower, "loan", 8)
    wait_for_reason(loan, "Running")
    claim = cohort.submit(owner, "claim", 8)
    evict_at = wait_told(loan)

    warned = answer(lab, "explain", "loan", *tenant)
    assert (warned["state"], seconds(warned["evictAt"])) == ("UnderNotice", evict_at)
    assert warned["terms"] == "yields on 5m of notice"
    assert answer(lab, "explain", f"pod/{loan.pods()[0]['metadata']['name']}", *tenant) == warned
    wait_for_reason(claim, "Recalling")
    waiting = answer(lab, "explain", "jobs.batch/claim", "-n", owner.namespace)
    assert (waiting["state"], waiting["reason"]) == ("Waiting", "Recalling")
    assert "expected at" in waiting["promise"]

    save(loan, step=7)
    assert_started(claim)
    assert answer(lab, "explain", "claim", "-n", owner.namespace)["promise"].startswith("Kept")
    claim.delete()
    loan.wait_for_phase("Resumed")
    loan.delete()
    wait_for_reason(loan, "Deleted")

    text = reclaim(lab, "explain", "loan", *tenant).stdout
    assert text.startswith(f"Job {borrower.namespace}/loan: Deleted\n")
    steps = ("submitted", "an owner needs", "notice given", "step 7 is valid", "1: evicted")
    assert re.search(".*".join((*steps, "pods are gone", "resumed from step 7")), text, re.DOTALL)
    assert owner.name not in text


def test_explain_gives_a_holds_reason_and_remedy_to_both(
    lab: Lab, cohort: Cohort, tmp_path: Path
) -> None:
    _, borrower = lend(cohort)
    slow = cohort.submit(borrower, "slow", 8, grace=3600)
    hold = slow.wait_held("TooSlow")
    wait_for_reason(slow, "TooSlow")

    for flags in (("-n", borrower.name), ("--kubeconfig", kubeconfig_of(lab, borrower, tmp_path))):
        told = answer(lab, "explain", "slow", *flags)
        assert (told["state"], told["reason"]) == ("Held", "TooSlow")
        assert (told["message"], told["remedy"]) == (hold["message"], hold["until"])


def test_a_job_with_no_receipt_gets_kueues_reason_and_not_its_namesakes_story(
    lab: Lab, cohort: Cohort, tmp_path: Path
) -> None:
    _, borrower = lend(cohort)
    first = run(cohort, borrower, "train", 8)
    first.start_receipt()
    first.delete()
    wait_for_reason(first, "Deleted")
    wait_turned_away(cohort.submit(borrower, "train", 32))

    told = answer(lab, "explain", "train", "-n", borrower.namespace)
    assert (told["state"], told["history"]) == ("Waiting", [])
    assert told["message"].startswith("Kueue says: it asks for more nvidia.com/gpu than")
    assert "1 other workload had this name" in told["notes"][-1]

    told = answer(lab, "explain", "train", "--kubeconfig", kubeconfig_of(lab, borrower, tmp_path))
    assert (told["state"], told["history"]) == ("Waiting", [])
    assert any("may not read Workloads" in note for note in told["notes"])


def test_explain_tells_what_was_only_observed_from_what_happened(lab: Lab, cohort: Cohort) -> None:
    owner = cohort.tenant("owner", 8, check=False, reclaim_within_cohort="Any")
    borrower = cohort.tenant("borrower", check=False)
    cohort.policy(policy_of({owner: promising("1m"), borrower: yielding("5m")}, mode="observe"))
    loan = run(cohort, borrower, "loan", 8)
    wait_for("the gate's view", lambda: dig(loan.start_receipt(), "status.quota.decision"))
    run(cohort, owner, "claim", 8)
    loan.wait_for_phase("Released")

    told = answer(lab, "explain", "loan", "-n", borrower.namespace)

    assert told["terms"].endswith("(only observed)")
    assert "would have been held (TooSlow)" in story(told)
    assert "preempted by Kueue" in story(told)
    assert "notice given" not in story(told)


def test_a_name_that_is_missing_or_ambiguous_is_said_to_be(lab: Lab, cohort: Cohort) -> None:
    owner, _ = lend(cohort)
    where = ("-n", owner.namespace)
    run(cohort, owner, "same", 1)
    kinds.submit(cohort, owner, "Pod", "same", 1).wait_running()

    assert "give KIND/NAME" in reclaim(lab, "explain", "same", *where, status=2).stderr
    assert answer(lab, "explain", "pod/same", *where)["job"] == {"kind": "Pod", "name": "same"}
    assert 'is named "a?[2J"' in reclaim(lab, "explain", "a\x1b[2J", *where, status=1).stderr


def test_a_reason_stays_text_in_every_format(lab: Lab, cohort: Cohort) -> None:
    lend(cohort)
    reason = 'no: \x1b[2J\x9b #\n- "\U0001f600" %s'
    reclaim(lab, "pause", cohort.name, "--reason", reason)

    for flags in ((), ("-ojson",), ("-oyaml",)):
        assert not re.search("[\x1b\x9b]", reclaim(lab, "status", cohort.name, *flags).stdout)
    as_yaml = yaml.safe_load(reclaim(lab, "status", cohort.name, "-oyaml").stdout)
    assert as_yaml["cohorts"][0]["paused"] == reason
    assert answer(lab, "status", cohort.name) == as_yaml
