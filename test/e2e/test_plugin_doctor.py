"""`kubectl reclaim doctor` on one cohort: each finding, and that its remedy ends it."""

import json
import shlex
from pathlib import Path

import pytest
from contract import enforce, lend, wait_for_mode
from plugin import annotations, answer, apply_patches, findings, reader, reclaim, shell

from lab import (
    CHART,
    GPU,
    NAMESPACE,
    Cohort,
    Lab,
    Object,
    dig,
    is_true,
    manifest,
    policy_of,
    promising,
    wait_for,
    yielding,
)
from lab.objects import KUEUE
from lab.quota import Quota
from lab.scene import run
from lab.witness import assert_started, assert_untouched

RESERVED = promising("20m", startAllowance="1m")
SPOT = yielding("5m")
PREEMPTS = {
    "reclaimWithinCohort": "Any",
    "borrowWithinCohort": {"policy": "LowerPriority", "maxPriorityThreshold": 100},
    "withinClusterQueue": "LowerPriority",
}


def only(lab: Lab, cohort: Cohort, check: str, severity: str = "Problem") -> Object:
    (finding,) = findings(lab, cohort, check)
    assert finding["severity"] == severity
    return finding


def test_a_sound_cohort_has_nothing_to_fix(lab: Lab, cohort: Cohort) -> None:
    owner, borrower = cohort.tenant("owner", 8), cohort.tenant("borrower")
    enforce(cohort, {owner: RESERVED, borrower: SPOT})
    run(cohort, borrower, "loan", 8)

    assert reclaim(lab, "doctor", cohort.name).stdout.endswith("0 problems, 0 warnings.\n")
    assert "kubectl" not in reclaim(lab, "doctor", "--patches", "--cohort", cohort.name).stdout


def test_the_patches_take_a_cohort_from_observed_to_enforced_in_a_safe_order(
    lab: Lab, cohort: Cohort
) -> None:
    owner = cohort.tenant("owner", 8, check=False, spec={"preemption": PREEMPTS})
    borrower = cohort.tenant("borrower", check=False, reclaim_within_cohort="LowerPriority")
    jobs = [run(cohort, owner, "own", 2), run(cohort, borrower, "loan", 2)]
    cohort.policy(policy_of({owner: RESERVED, borrower: SPOT}, preexisting={"notice": "5m"}))

    report = answer(lab, "doctor", cohort.name, status=1)
    problems = [f for f in report["findings"] if f["severity"] == "Problem"]
    check_of = {patch: f["check"] for f in problems for patch in f["patch"].split(" &&\n")}
    assert [check_of[patch] for patch in report["patches"]] == [
        "QueuePreemptsWithin",
        *["QueueUngated"] * 2,
        *["QueueReclaims"] * 2,
    ]
    assert report["problems"] == len(problems) == 3
    assert {f["check"]: sorted(f["queues"]) for f in problems} == {
        "QueuePreemptsWithin": [owner.name],
        "QueueUngated": [borrower.name, owner.name],
        "QueueReclaims": [borrower.name, owner.name],
    }

    for number, patch in enumerate(report["patches"]):
        assert cohort.policy_status()["inForce"]["mode"] == "observe"
        shell(lab, patch)
        if check_of[patch] == "QueueUngated":
            jobs.append(run(cohort, borrower, f"between-{number}", 1))
    wait_for_mode(cohort, "enforce")

    assert answer(lab, "doctor", cohort.name)["patches"] == []
    assert annotations(owner.queue()) == {
        "reclaimd.io/was-reclaim-within-cohort": "Any",
        "reclaimd.io/was-borrow-within-cohort": "LowerPriority",
        "reclaimd.io/was-within-cluster-queue": "LowerPriority",
    }
    assert_untouched(*jobs)


def test_a_check_on_some_flavors_is_widened_and_other_checks_stay(lab: Lab, cohort: Cohort) -> None:
    other = manifest(KUEUE, "AdmissionCheck", cohort.name, spec={"controllerName": "example.com/x"})
    lab.api.create(other)
    try:
        a, b = cohort.add_flavor("a"), cohort.add_flavor("b")
        tenant = cohort.tenant("partly", quotas=[Quota(a), Quota(b)])
        rules = [{"name": "reclaimd", "onFlavors": [a]}, {"name": cohort.name, "onFlavors": [b]}]
        patch = {"spec": {"admissionChecksStrategy": {"admissionChecks": rules}}}
        lab.api.patch("ClusterQueue", tenant.name, None, patch)
        cohort.policy(policy_of({tenant: SPOT}))

        assert "only some of its flavors" in only(lab, cohort, "QueueUngated")["message"]
        apply_patches(lab, cohort)

        listed = dig(tenant.queue(), "spec.admissionChecksStrategy.admissionChecks")
        assert listed == [rules[1], {"name": "reclaimd"}]
        assert not findings(lab, cohort, "QueueUngated")
    finally:
        lab.api.delete("AdmissionCheck", cohort.name)


def test_a_patch_fails_rather_than_undo_an_edit_made_since(
    lab: Lab, cohort: Cohort, tmp_path: Path
) -> None:
    tenant = cohort.tenant("borrower", check=False, reclaim_within_cohort="Any")
    cohort.policy(policy_of({tenant: SPOT}))
    script = reclaim(lab, "doctor", cohort.name, "--patches").stdout
    strategy = {"admissionChecks": [{"name": "another"}]}
    lab.api.patch(
        "ClusterQueue", tenant.name, None, {"spec": {"admissionChecksStrategy": strategy}}
    )

    (tmp_path / "patches.sh").write_text(script)
    shell(lab, "sh patches.sh", cwd=tmp_path, status=1)
    for_a_namesake = script.splitlines()[-1].replace(tenant.queue()["metadata"]["uid"], "other")
    assert "uid" in shell(lab, for_a_namesake, status=1).stderr.lower()

    assert dig(tenant.queue(), "spec.admissionChecksStrategy") == strategy
    assert dig(tenant.queue(), "spec.preemption.reclaimWithinCohort") == "Any"


def test_the_script_reaches_the_same_cluster_and_runs_nobodys_text(
    lab: Lab, cohort: Cohort, tmp_path: Path
) -> None:
    tenant = cohort.tenant("borrower", check=False)
    cohort.policy(policy_of({tenant: SPOT}, mode="observe"))
    config = json.loads(lab.kubeconfig.read_text())
    context = config["contexts"][0]["name"] = "it's $(touch made)"
    path = tmp_path / "my `touch made`\nconfig"
    path.write_text(json.dumps(config))
    reclaim(lab, "pause", cohort.name, "--reason", "x\ntouch made")

    flags = ("--kubeconfig", str(path), "--context", context)
    script = reclaim(lab, "doctor", cohort.name, "--patches", *flags).stdout
    (tmp_path / "empty").touch()
    shell(lab, f"export KUBECONFIG={shlex.quote(str(tmp_path / 'empty'))}\n{script}", cwd=tmp_path)

    assert not findings(lab, cohort, "QueueUngated")
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize("owns", ["second", "first"])
def test_a_flavor_order_that_borrows_for_promised_work_is_patched(
    lab: Lab, cohort: Cohort, owns: str
) -> None:
    mine, theirs = cohort.add_flavor("mine"), cohort.add_flavor("theirs")
    (node,) = cohort.add_nodes(1, flavor=mine)
    cohort.add_nodes(1, flavor=theirs)
    quotas = [Quota(mine, 8), Quota(theirs)]
    owner = cohort.tenant("owner", quotas=quotas if owns == "first" else quotas[::-1])
    lender = cohort.tenant("lender", quotas=[Quota(theirs, 8)])
    borrower = cohort.tenant("borrower", quotas=[Quota(mine)])
    enforce(cohort, {owner: RESERVED, lender: {"name": "plain"}, borrower: yielding("1s")})

    assert f"borrows flavor {theirs}" in only(lab, cohort, "FlavorOrder")["message"]
    apply_patches(lab, cohort)
    assert not findings(lab, cohort, "FlavorOrder")

    run(cohort, borrower, "loan", 8)
    claim = cohort.submit(owner, "claim", 8)
    assert_started(claim)
    assert [event.node for event in claim.history("start")] == [node]


@pytest.mark.parametrize(
    ("checkpoint", "severity"), [("required", "Problem"), ("optional", "Warning")]
)
def test_agents_without_rights_get_a_binding(
    lab: Lab, cohort: Cohort, checkpoint: str, severity: str
) -> None:
    owner, borrower = lend(cohort, checkpoint=checkpoint, untested="allow")
    for tenant in (owner, borrower):
        lab.api.delete("RoleBinding", "reclaimd-agent", tenant.namespace)

    (finding,) = wait_for("the finding", lambda: findings(lab, cohort, "AgentRights"))
    assert finding["object"] == f"serviceaccount/{borrower.namespace}/default"
    assert finding["severity"] == severity
    apply_patches(lab, cohort)
    wait_for("the finding to go", lambda: not findings(lab, cohort, "AgentRights"))

    # Even on a dry run, helm refuses to make what someone else has made.
    listed = ("--reuse-values", f"--set=tenantNamespaces={{{borrower.namespace}}}")
    lab.helm("upgrade", "reclaimd", str(CHART), "-n", NAMESPACE, *listed, "--dry-run=server")


def test_queue_settings_that_only_cost_something_are_warnings(lab: Lab, cohort: Cohort) -> None:
    racked = cohort.add_flavor("racked", levels=["example.com/rack"])
    fifo = {"queueingStrategy": "StrictFIFO"}
    owner = cohort.tenant("owner", 8, borrowing_limit=0, check=False, spec=fifo)
    cohort.tenant("unlisted", quotas=[Quota(racked)])
    cohort.policy(policy_of({owner: RESERVED}))
    lab.api.patch("ClusterQueue", owner.name, None, {"spec": {"stopPolicy": "Hold"}})
    wait_for("the queue to stop", lambda: not is_true(owner.queue(), "Active"))

    report = answer(lab, "doctor", cohort.name)

    assert {f["check"]: f["object"] for f in report["findings"] if f["severity"] == "Warning"} == {
        "QueueBypassesGate": f"clusterqueue/{owner.name}",
        "QueueInactive": f"clusterqueue/{owner.name}",
        "QueueStrictFIFO": f"clusterqueue/{owner.name}",
        "QueueWithoutClass": f"clusterqueue/{cohort.name}-unlisted",
        "TopologyWithoutHosts": f"resourceflavor/{racked}",
    }
    assert report["patches"] == []


def test_terms_that_do_not_go_together_are_named_as_the_gate_sees_them(
    lab: Lab, cohort: Cohort
) -> None:
    owner, borrower = cohort.tenant("owner", 8), cohort.tenant("borrower")
    hasty = promising("2m", startAllowance="1m")

    enforce(cohort, {owner: hasty, borrower: yielding("50s", minRuntime="20s")})
    assert "within 1m" in only(lab, cohort, "PromiseTooShort")["message"]
    assert "takes 1m10s" in only(lab, cohort, "ClassCannotBorrow", "Warning")["message"]
    loan = cohort.submit(borrower, "loan", 8)
    loan.wait_held("TooSlow")

    enforce(cohort, {owner: hasty, borrower: yielding("50s")})
    assert "at most 10s" in only(lab, cohort, "ClassNeedsShortGrace", "Warning")["message"]
    reclaim(lab, "doctor", cohort.name)
    loan.wait_running()

    enforce(cohort, {owner: promising("20m"), borrower: [yielding("50s"), promising("20m")]})
    assert only(lab, cohort, "NoStartAllowance", "Warning")["object"].endswith(owner.name)
    assert only(lab, cohort, "PromiseWithoutQuota")["object"].endswith(borrower.name)


def test_a_class_that_limits_keep_from_borrowing_is_named(lab: Lab, cohort: Cohort) -> None:
    owner, borrower = cohort.tenant("owner", 8, lending_limit=0), cohort.tenant("borrower")
    enforce(cohort, {owner: promising("10s"), borrower: SPOT})

    assert "no quota that it could" in only(lab, cohort, "ClassCannotBorrow", "Warning")["message"]
    assert not findings(lab, cohort, "PromiseTooShort")

    cohort.add_child("pool", Quota(cohort.flavor, 8))
    assert not findings(lab, cohort, "ClassCannotBorrow")


def test_names_that_match_nothing_are_problems(lab: Lab, cohort: Cohort) -> None:
    owner = cohort.tenant("owner", 8)
    policy = policy_of({owner: RESERVED}, resources=["amd.com/gpu"], maxRecalledPerHour={"gpu": 8})
    policy["tenants"][0]["clusterQueue"] = owner.name[:-1]
    cohort.policy(policy)

    assert f"did you mean {owner.name}?" in only(lab, cohort, "UnknownTenant")["remedy"]
    assert len(findings(lab, cohort, "UnknownResource")) == 2

    cohort.policy(policy_of({owner: RESERVED}, maxRecalledPerHour={GPU: 8}))
    reclaim(lab, "doctor", cohort.name)


def test_a_policy_for_a_child_cohort_is_told_its_root(lab: Lab, cohort: Cohort) -> None:
    child = cohort.add_child("child")
    owner = cohort.tenant("owner", 8, parent=child, reclaim_within_cohort="Any")
    refusal = reclaim(lab, "doctor", child, status=2).stderr
    assert f"its root is {cohort.name}" in refusal
    cohort.policy(policy_of({owner: RESERVED}, cohort=child))

    found = {f["check"]: f for f in answer(lab, "doctor", child, status=1)["findings"]}
    assert found["NoQueues"]["remedy"].endswith(cohort.name)

    # Nothing would take over from Kueue in a cohort without a policy.
    only(lab, cohort, "NoPolicy")
    assert "patch" not in only(lab, cohort, "QueueReclaims")


def test_refused_policies_are_problems(lab: Lab, cohort: Cohort) -> None:
    lend(cohort)
    good = lab.api.get("ConfigMap", cohort.name, NAMESPACE)["data"]
    labels = {"reclaimd.io/policy": "true"}
    lab.api.create(
        manifest("v1", "ConfigMap", f"{cohort.name}-2", NAMESPACE, labels=labels, data=good)
    )
    try:
        (rival,) = wait_for("the rival", lambda: findings(lab, cohort, "PolicyRefused"))
    finally:
        lab.api.delete("ConfigMap", f"{cohort.name}-2", NAMESPACE)
    assert "already has the policy" in rival["message"]

    cohort.policy("classes: [", expect="Refused")
    assert "line " in only(lab, cohort, "PolicyRefused")["message"]
    assert "is refused" in reclaim(lab, "status", cohort.name).stdout

    cohort.policy(good["policy.yaml"])
    reclaim(lab, "doctor", cohort.name)


def test_it_foresees_what_enforcing_will_make_of_the_work_that_runs(
    lab: Lab, cohort: Cohort
) -> None:
    owner, borrower = cohort.tenant("owner", 8), cohort.tenant("borrower", check=False)
    offers = {owner: RESERVED, borrower: SPOT}
    cohort.policy(policy_of(dict(offers), mode="observe"))
    loan = run(cohort, borrower, "loan", 8)
    loan.start_receipt()

    assert cohort.policy_status()["inForce"]["exposure"] == []
    assert only(lab, cohort, "PreexistingLoans")["message"].startswith(f"8 {GPU}")
    only(lab, cohort, "ObserveMode", "Warning")

    cohort.policy(policy_of(dict(offers), mode="observe", preexisting={"notice": "1h"}))
    assert "too late" in only(lab, cohort, "PreexistingLoans")["message"]

    cohort.policy(policy_of(dict(offers), preexisting={"notice": "5m"}))
    assert not findings(lab, cohort, "PreexistingLoans")
    cohort.submit(owner, "claim", 8).start_receipt()
    assert "recall 1 job" in only(lab, cohort, "WouldRecall", "Warning")["message"]
    assert not loan.notices()

    apply_patches(lab, cohort)
    wait_for("the notice that it foresaw", loan.notices, detail=loan.describe)
    assert not findings(lab, cohort, "WouldRecall")


def test_a_lost_node_is_an_exposure(lab: Lab, cohort: Cohort) -> None:
    lend(cohort, 16)
    cohort.silence_node(cohort.nodes[0])

    assert f"lack 8 {GPU}" in only(lab, cohort, "Exposure")["message"]
    wait_for("status to agree", lambda: "is exposed" in reclaim(lab, "status", cohort.name).stdout)

    cohort.revive_node(cohort.nodes[0])
    wait_for("the finding to go", lambda: not findings(lab, cohort, "Exposure"))


def test_it_says_what_the_users_rights_kept_it_from_checking(
    lab: Lab, cohort: Cohort, tmp_path: Path
) -> None:
    owner, _ = lend(cohort)
    with reader(lab, owner, tmp_path) as kubeconfig:
        found = findings(lab, cohort, "NotChecked", "--kubeconfig", kubeconfig)

    assert {each for finding in found for each in finding["objects"]} == {
        "kueue",
        f"serviceaccount/{NAMESPACE}/reclaimd",
        "validatingadmissionpolicy/reclaimd-agents",
        "validatingadmissionpolicy/reclaimd-grace",
        "validatingadmissionpolicy/reclaimd-jobs",
        "validatingadmissionpolicy/reclaimd-receipts",
    }
