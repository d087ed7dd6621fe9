"""A recall, from notice to the last pod's end."""

import json
import re
import time

from contract import (
    SLACK,
    UNTIL_DONE,
    assert_whole_notice,
    lend,
    reasons,
    run_listener,
    save,
    wait_told,
    wait_turned_away,
)

from lab import STUBBORN, Cohort, Lab, dig, policy_of, seconds, training, wait_for, yielding
from lab.objects import QUEUE_LABEL
from lab.scene import CHEAP, DEAR, RESERVED, in_class, run
from lab.witness import assert_evicted, assert_started, time_of, wait_for_reason


def test_a_verified_checkpoint_ends_notice_early_and_the_job_resumes_from_it(
    cohort: Cohort,
) -> None:
    owner, borrower = lend(cohort, checkpoint="required", untested="allow")
    loan = run(cohort, borrower, "loan", 8, command=training(save_seconds=1), agent=True)
    claim = run(cohort, owner, "claim", 8)

    (step,) = map(int, re.findall(r"saved step (\d+)", loan.output()))
    saved = (loan.checkpoints / f"step-{step}" / "reclaim-manifest.json").stat().st_mtime
    sigterm = loan.wait_for_event("sigterm").time
    assert claim.submitted_at < saved < sigterm < saved + SLACK

    recall = loan.wait_for_phase("Released")
    checkpoint = recall["status"]["checkpoint"]
    assert (checkpoint["verdict"], checkpoint["depth"]) == ("Valid", "Content")
    assert (checkpoint["step"], checkpoint["format"]) == (step, "manifest")
    assert saved <= time_of(recall, "evictedAt") <= sigterm < time_of(recall, "evictAt")
    assert recall["status"]["cause"] == "OwnerReturn"
    claim.wait_for_verdict("Kept")

    claim.delete()
    loan.wait_for_output(f"resumed from step {step}\n")
    resume = loan.wait_for_phase("Resumed")["status"]["resume"]
    assert (resume["outcome"], resume["step"]) == ("Resumed", step)
    assert f"step {step}" in loan.wait_for_report("Resumed")["message"]
    assert reasons(loan.events()) == ["NoticeGiven", "CheckpointVerified", "Evicted", "Resumed"]


def test_a_borrower_that_ignores_its_notice_gets_all_of_it_and_no_more(cohort: Cohort) -> None:
    owner, borrower = lend(cohort, notice="10s", checkpoint="optional")
    loan = run(cohort, borrower, "loan", 8, command=STUBBORN, agent=True)
    claim = cohort.submit(owner, "claim", 8)

    recall = assert_whole_notice(loan, 10, not_before=claim.submitted_at)
    assert dig(recall, "status.checkpoint.verdict") == "Missing"
    assert recall["status"]["evictAt"] in loan.wait_for_report("NoticeGiven")["message"]
    assert "end of its notice" in loan.wait_for_report("Evicted")["message"]
    assert claim.wait_for_event("start").time > loan.wait_for_event("exit").time
    claim.wait_for_verdict("Kept")


def test_a_truncated_checkpoint_neither_shortens_nor_lengthens_notice(cohort: Cohort) -> None:
    owner, borrower = lend(cohort, notice="12s", checkpoint="optional")
    loan = run_listener(cohort, borrower, "loan", 8)
    claim = cohort.submit(owner, "claim", 8)
    save(loan, 7, truncated=True)

    checkpoint = assert_whole_notice(loan, 12, claim.submitted_at)["status"]["checkpoint"]
    assert checkpoint["verdict"] == "Invalid"
    assert "step-7/model.safetensors: truncated" in checkpoint["reason"]
    claim.wait_for_verdict("Kept")
    assert "CheckpointVerified" not in reasons(loan.events())


def test_no_progress_a_young_loan_gets_its_min_runtime_and_then_its_notice(cohort: Cohort) -> None:
    owner, borrower = lend(cohort, notice="2s", minRuntime="12s", start_within="30s")
    loan = run(cohort, borrower, "loan", 8)
    started = loan.wait_for_event("start").time
    claim = cohort.submit(owner, "claim", 8)
    assert claim.submitted_at < started + 12

    recall = assert_whole_notice(loan, 2, not_before=started + 12)
    assert time_of(recall, "noticeAt") < started + 12 + SLACK
    assert dig(recall, "status.checkpoint.verdict") == "NotRequired"
    assert claim.wait_for_event("start").time <= claim.submitted_at + 30
    claim.wait_for_verdict("Kept")


def test_a_notice_is_withdrawn_when_its_claim_is_deleted(cohort: Cohort) -> None:
    owner, borrower = lend(cohort)
    queue = owner.queue()["spec"]
    loan = run_listener(cohort, borrower, "loan", 8, env={"RECLAIM_NOTICE_FILE": "/checkpoints/.n"})
    notice_file = loan.checkpoints / ".n"
    claim = cohort.submit(owner, "claim", 8)

    evict_at = wait_told(loan)
    wait_for(
        "the agent and the job to be told the same",
        lambda: (
            notice_file.exists()
            and json.loads(notice_file.read_text()) == loan.agents()[0]["spec"]["notice"]
            and seconds(json.loads(notice_file.read_text())["evictAt"]) == evict_at
        ),
    )
    claim.delete()

    recall = loan.wait_for_phase("Withdrawn")
    assert "evictedAt" not in recall["status"]
    wait_for("the pod's annotation to go", lambda: not loan.notices())
    wait_for("the agent's notice to go", lambda: not dig(loan.agents()[0], "spec.notice"))
    wait_for("the notice file to go", lambda: not notice_file.exists())
    wait_for("the fence to go", lambda: owner.queue()["spec"] == queue)
    assert "no longer needed" in loan.wait_for_report("NoticeWithdrawn")["message"]
    claim.wait_for_verdict("Withdrawn")
    assert [event.kind for event in loan.history()] == ["start"]

    again = cohort.submit(owner, "again", 8)
    second = loan.wait_for_phase("Warned", number=2)
    assert time_of(second, "evictAt") >= again.submitted_at + 300


def test_a_pod_that_is_replaced_during_notice_is_told_the_same_time(cohort: Cohort) -> None:
    owner, borrower = lend(cohort)
    loan = run_listener(cohort, borrower, "loan", 8, patch={"spec": {"backoffLimit": 1}})
    claim = cohort.submit(owner, "claim", 8)
    evict_at = wait_told(loan)
    loan.wait_for_output("heard\n")

    borrower.user().delete("Pod", loan.history()[0].pod, borrower.namespace)
    second = loan.wait_for_event("start", 2)
    wait_for("the new pod to be told", lambda: loan.notices().get(second.pod) == evict_at)
    wait_for("the new pod to hear", lambda: loan.output().count("heard\n") == 2)
    save(loan)

    claim.wait_running()
    (recall,) = loan.recalls()
    assert time_of(recall, "evictAt") == evict_at
    assert second.uid in [pod["uid"] for pod in recall["status"]["pods"]]


def test_a_pod_that_an_admin_gave_a_days_grace_is_stuck_and_another_victim_goes(
    cohort: Cohort,
) -> None:
    owner, borrower = cohort.tenant("owner", 16), cohort.tenant("borrower")
    classes = [{**terms, **yielding("3s", terms["name"])} for terms in (CHEAP, DEAR)]
    cohort.policy(policy_of({owner: RESERVED, borrower: classes}))
    stuck = run(cohort, borrower, "stuck", 8, command=STUBBORN, patch={"spec": {"backoffLimit": 1}})
    other = run(cohort, borrower, "other", 8, annotations=in_class(DEAR))
    pod = stuck.history()[0].pod
    cohort.api.delete("Pod", pod, borrower.namespace, grace=86400)
    stuck.wait_for_event("sigterm")

    assert_started(cohort.submit(owner, "claim", 8))
    assert_evicted(other, 3)
    assert [event.kind for event in stuck.history()] == ["start", "sigterm"]
    status = stuck.recalls()[0]["status"]
    assert [each["name"] for each in status["stuckPods"]] == [pod]
    assert "releasedAt" not in status


def test_a_pod_that_its_job_has_disowned_is_ended_all_the_same(cohort: Cohort) -> None:
    owner, borrower = lend(cohort, notice="3s")
    loan = run(cohort, borrower, "loan", 8)
    borrower.user().delete("Job", loan.name, borrower.namespace, propagation="Orphan")
    wait_for("the Job to go", lambda: not cohort.api.find("Job", loan.name, borrower.namespace))
    claim = run(cohort, owner, "claim", 8)

    assert loan.wait_for_event("sigterm").time >= claim.submitted_at + 3
    loan.wait_for_phase("Released")
    claim.wait_for_verdict("Kept")


def test_a_job_that_slips_from_kueue_is_suspended(lab: Lab, cohort: Cohort) -> None:
    owner, borrower = lend(cohort, notice="1s")
    # Out of Kueue, nothing else would keep its pods off the nodes of other tests.
    own_nodes = {"nodeSelector": cohort.labels}
    loan = run(cohort, borrower, "loan", 8, command=STUBBORN, grace=10, pod_spec=own_nodes)
    claim = cohort.submit(owner, "claim", 8)
    loan.wait_for_event("sigterm")

    # The chart forbids this to tenants, unless its policy is switched off.
    slipped_at = time.time()
    unlabel = {"metadata": {"labels": {QUEUE_LABEL: None}}}
    cohort.api.patch("Job", loan.name, borrower.namespace, unlabel)
    cohort.api.patch("Job", loan.name, borrower.namespace, {"spec": {"suspend": False}})

    wait_for("the Job to be suspended", lambda: loan.get()["spec"]["suspend"], detail=loan.describe)
    wait_for(
        "reclaimd to be who suspended it",
        lambda: any(
            write.resource == "jobs" and write.code == 200 and write.time > slipped_at
            for write in lab.reclaimd.writes(borrower.namespace)
        ),
    )
    claim.wait_running()
    loan.wait_for_phase("Released")
    assert loan.running() == 0


def test_a_borrower_gains_no_time_by_resizing_its_job_or_removing_its_notice(
    cohort: Cohort,
) -> None:
    owner, borrower = lend(cohort, notice="15s", start_within="1m")
    loan = run(cohort, borrower, "loan", 4, pods=2)
    claim = cohort.submit(owner, "claim", 8)
    evict_at = wait_told(loan)

    unsay = {"metadata": {"annotations": {"reclaimd.io/evict-at": None}}}
    borrower.user().patch("Pod", loan.history()[0].pod, borrower.namespace, unsay)
    assert wait_told(loan) == evict_at

    # Kueue replaces the Workload with one of the same name, which bears nothing of reclaimd's.
    borrower.user().patch("Job", loan.name, borrower.namespace, {"spec": {"parallelism": 1}})
    assert claim.wait_for_event("start").time <= evict_at + 2 + SLACK
    claim.wait_for_verdict("Kept")
    wait_turned_away(loan)
    assert loan.running() == 0


def test_a_loan_that_finishes_under_notice_is_not_recorded_as_evicted(cohort: Cohort) -> None:
    owner, borrower = lend(cohort)
    loan = run(cohort, borrower, "loan", 8, command=UNTIL_DONE)
    claim = cohort.submit(owner, "claim", 8)
    wait_told(loan)
    (loan.checkpoints / "done").touch()

    claim.wait_for_verdict("Kept")
    assert "evictedAt" not in loan.wait_for_phase("Withdrawn")["status"]
    assert dig(wait_for_reason(loan, "Finished"), "status.runs.0.end") == "Succeeded"
    assert [event.kind for event in loan.history()] == ["start", "exit"]
