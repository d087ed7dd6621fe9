"""Policies as the running daemon takes them from their ConfigMaps."""

import hashlib
import json
import signal
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from contract import assert_whole_notice, enforce, lend, policy_events
from plugin import answer, findings, reclaim

from lab import NAMESPACE, Cohort, Lab, Object, manifest, policy_of, promising, wait_for, yielding
from lab.scene import run
from lab.witness import wait_for_reason

GOOD = """\
apiVersion: reclaimd.io/v1alpha1
kind: ReclaimPolicy
cohort: COHORT
mode: enforce
defaultClass: spot
classes:
- name: spot
  yield:
    notice: 90s
"""

NOTICE = "classes[0].yield.notice"

# The text, and the line, the key and part of the remedy that its refusal must give.
BAD = {
    "syntax": (GOOD.replace("    notice", "\tnotice"), 9, "classes[0].yield", "spaces"),
    "unknown key": (GOOD + "    minRuntim: 1m\n", 10, "classes[0].yield.minRuntim", "minRuntime"),
    "duplicate key": (GOOD + "    notice: 1s\n", 10, NOTICE, "remove"),
    "wrong type": (GOOD.replace("90s", "[90s]"), 9, NOTICE, "write a duration"),
    "no unit": (GOOD.replace("90s", "90"), 9, NOTICE, "90s, 1m30s"),
    "undefined class": (GOOD.replace("Class: spot", "Class: spor"), 5, "defaultClass", "spot"),
    "alias cycle": (GOOD + "tenants: &all [*all]\n", 10, "tenants[0]", "alias"),
    "too deep": (GOOD + f"tenants: {'[' * 40}{']' * 40}\n", 10, "tenants[0]", "32"),
}


@pytest.mark.parametrize("fault", BAD)
def test_a_bad_policy_is_refused_with_line_key_and_remedy(cohort: Cohort, fault: str) -> None:
    text, line, key, remedy = BAD[fault]
    good = cohort.policy(GOOD.replace("COHORT", cohort.name))
    status = cohort.policy(text.replace("COHORT", cohort.name), expect="Refused")

    (problem,) = status["problems"]
    assert problem["line"] == line
    assert problem["key"].startswith(key)
    assert remedy in problem["message"]
    assert status["inForce"]["digest"] == good["digest"]

    (event,) = wait_for("an Event", lambda: policy_events(cohort, "PolicyRefused"))
    assert event["type"] == "Warning"
    for words in (f"line {line}", key, remedy, "the last good policy stays in force"):
        assert words in event["message"]


def test_the_last_good_policy_still_gates_and_recalls(cohort: Cohort) -> None:
    owner, borrower = lend(cohort, notice="2s", start_within="1m")
    cohort.policy("classes: {", expect="Refused")

    cohort.submit(borrower, "slow", grace=3600).wait_held("TooSlow")
    loan = run(cohort, borrower, "loan", 8)
    claim = cohort.submit(owner, "claim", 8)
    assert_whole_notice(loan, 2, not_before=claim.submitted_at)
    claim.wait_for_verdict("Kept")


def test_a_policy_saved_with_a_bom_and_crlf_just_works(cohort: Cohort) -> None:
    team = cohort.tenant("team", 8)
    text = GOOD.replace("COHORT", cohort.name) + (
        "    minRuntime: 1m30s\n  prices:\n  - {resource: nvidia.com/gpu, perHour: 1.10}\n"
    )
    cohort.policy("\ufeff" + text.replace("\n", "\r\n"))
    wait_for("an Event", lambda: policy_events(cohort, "PolicyAccepted"))

    terms = run(cohort, team, "job", 8).start_receipt()["spec"]["terms"]
    assert terms["yield"]["notice"] == terms["yield"]["minRuntime"] == "1m30s"
    assert terms["prices"][0]["perHour"] == "1.10"


def test_a_second_config_map_for_a_cohort_is_refused_until_the_first_goes(cohort: Cohort) -> None:
    first = cohort.policy(GOOD.replace("COHORT", cohort.name))
    name, text = f"a-{cohort.name}", GOOD.replace("COHORT", cohort.name).replace("90s", "1s")
    labels = {"reclaimd.io/policy": "true"}
    rival = manifest("v1", "ConfigMap", name, NAMESPACE, labels=labels, data={"policy.yaml": text})

    def status(verdict: str) -> Object | None:
        annotations = cohort.api.get("ConfigMap", name, NAMESPACE)["metadata"]["annotations"]
        found: Object = json.loads(annotations["reclaimd.io/status"])
        return found if found["verdict"] == verdict else None

    cohort.api.create(rival)
    try:
        refusal = wait_for("a refusal", lambda: status("Refused"))
        assert f"ConfigMap {cohort.name} already has the policy" in refusal["message"]
        wait_for("an Event", lambda: policy_events(cohort, "PolicyRefused", name))
        assert cohort.policy_status() == first

        cohort.api.delete("ConfigMap", cohort.name, NAMESPACE)
        in_force = wait_for("an acceptance", lambda: status("Accepted"))["inForce"]
        assert in_force["digest"] == hashlib.sha256(text.encode()).hexdigest()
    finally:
        cohort.api.delete("ConfigMap", name, NAMESPACE)


def state_of(cohort: Cohort) -> Object:
    return cohort.api.get("ConfigMap", f"reclaimd-state-{cohort.name}", NAMESPACE)


def orphaned_at(cohort: Cohort) -> str | None:
    marks: dict[str, str] = state_of(cohort)["metadata"]["annotations"]
    return marks.get("reclaimd.io/orphaned-at")


def orphan(cohort: Cohort) -> None:
    """Deletes its policy's ConfigMap, as if an hour ago."""
    cohort.api.delete("ConfigMap", cohort.name, NAMESPACE)
    wait_for("reclaimd to miss it", lambda: orphaned_at(cohort))
    long_ago = (datetime.now(UTC) - timedelta(hours=1)).isoformat()
    marks = {"metadata": {"annotations": {"reclaimd.io/orphaned-at": long_ago}}}
    cohort.api.patch("ConfigMap", f"reclaimd-state-{cohort.name}", NAMESPACE, marks)


def wait_retired(cohort: Cohort) -> None:
    wait_for("the policy to end", lambda: not state_of(cohort).get("data"))


def test_a_deleted_policy_still_gates_recalls_and_bills_and_is_reported(
    lab: Lab, cohort: Cohort
) -> None:
    owner, borrower = lend(cohort, notice="2s", start_within="1m")
    orphan(cohort)

    cohort.submit(borrower, "slow", grace=3600).wait_held("TooSlow")
    loan = run(cohort, borrower, "loan", 8)
    claim = cohort.submit(owner, "claim", 8)
    assert_whole_notice(loan, 2, not_before=claim.submitted_at)
    claim.wait_for_verdict("Kept")

    (event,) = policy_events(cohort, "PolicyOrphaned", f"reclaimd-state-{cohort.name}")
    assert f"detach {cohort.name}" in event["message"]
    assert findings(lab, cohort, "PolicyOrphaned")
    status = answer(lab, "status", cohort.name)
    assert status["cohorts"][0]["mode"] == "enforce"
    assert "has lost its ConfigMap" in status["notes"][0]
    assert lab.reclaimd.metrics()[f'reclaimd_policy_orphaned{{cohort="{cohort.name}"}}'] == 1
    assert "not confirmed" not in reclaim(lab, "pause", cohort.name).stdout


@pytest.mark.long
@pytest.mark.exclusive
def test_a_policy_that_is_deleted_while_reclaimd_is_down_stays_in_force(
    lab: Lab, cohort: Cohort
) -> None:
    _, borrower = lend(cohort, notice="2s", start_within="1m")
    lab.reclaimd.kill(how=signal.SIGTERM)
    cohort.api.delete("ConfigMap", cohort.name, NAMESPACE)
    slow = cohort.submit(borrower, "slow", grace=3600)
    lab.reclaimd.revive()

    slow.wait_held("TooSlow")
    wait_for("reclaimd to miss it", lambda: orphaned_at(cohort))


def test_a_typo_in_its_cohort_leaves_a_policy_in_force(cohort: Cohort) -> None:
    _, borrower = lend(cohort, notice="2s", start_within="1m")
    cohort.policy(GOOD.replace("COHORT", f"{cohort.name}-typo"))

    wait_for("reclaimd to miss it", lambda: orphaned_at(cohort))
    cohort.submit(borrower, "slow", grace=3600).wait_held("TooSlow")


def test_detach_ends_a_deleted_policy(lab: Lab, cohort: Cohort, tmp_path: Path) -> None:
    _, borrower = lend(cohort, notice="1h", start_within="1m")
    held = cohort.submit(borrower, "held", 4)
    held.wait_held("TooSlow")
    orphan(cohort)

    reclaim(lab, "detach", cohort.name, "--export", tmp_path / "receipts.jsonl")
    held.wait_running()
    wait_retired(cohort)
    assert run(cohort, borrower, "new", 4).receipts("StartReceipt") == []


def test_a_deleted_policy_can_be_replaced_and_one_that_only_observes_is_retired(
    cohort: Cohort,
) -> None:
    owner, borrower = lend(cohort, notice="1h", start_within="1m")
    held = cohort.submit(borrower, "held", 4)
    held.wait_held("TooSlow")
    orphan(cohort)

    cohort.policy(policy_of({owner: promising("1m"), borrower: yielding("1h")}, mode="observe"))
    assert not orphaned_at(cohort)
    held.wait_running()
    orphan(cohort)
    wait_retired(cohort)


def test_work_keeps_the_terms_under_which_it_was_admitted(cohort: Cohort) -> None:
    owner, borrower = lend(cohort, 16, notice="2s")
    old = run(cohort, borrower, "old", 8)
    enforce(cohort, {owner: promising("20m"), borrower: yielding("5m", "renamed")})
    new = run(cohort, borrower, "new", 8)
    claim = cohort.submit(owner, "claim", 8, pods=2)

    spec = assert_whole_notice(old, 2, not_before=claim.submitted_at)["spec"]
    assert (spec["class"], spec["terms"]["yield"]["notice"]) == ("spot", "2s")
    spec = new.wait_for_phase("Warned")["spec"]
    assert (spec["class"], spec["terms"]["yield"]["notice"]) == ("renamed", "5m")
    assert min(new.notices().values()) >= claim.submitted_at + 300

    promised = wait_for_reason(claim, "Recalling")["status"]["promisedStart"]
    enforce(cohort, {owner: promising("2h"), borrower: yielding("0", "renamed")})
    assert new.running() == 1
    new.delete()
    kept = claim.wait_for_verdict("Kept")
    assert kept["status"]["promisedStart"] == promised
    assert kept["spec"]["terms"]["promise"]["startWithin"] == "20m"
    assert "evictedAt" not in new.wait_for_phase("Withdrawn")["status"]
