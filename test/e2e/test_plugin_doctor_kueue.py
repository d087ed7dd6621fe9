"""`kubectl reclaim doctor` on the settings of Kueue that reclaimd cannot honour."""

import pytest
import yaml
from plugin import answer, apply_patches, findings, reclaim

from lab import Cohort, Lab, Object, Tenant, dig, kueue, policy_of, promising, yielding


def test_queues_that_kueue_acts_on_by_itself_are_named_once(lab: Lab, cohort: Cohort) -> None:
    a, b, worker = (cohort.tenant(name, 1) for name in ("a", "b", "worker"))
    cohort.policy(policy_of(dict.fromkeys((a, b, worker), yielding("1m"))))
    job = cohort.submit(worker, "sent")
    job.wait_running()
    reclaim(lab, "doctor", cohort.name)

    origin = {"metadata": {"labels": {"kueue.x-k8s.io/multikueue-origin": "manager"}}}
    lab.api.patch("Workload", job.workload()["metadata"]["name"], job.namespace, origin)
    named = {"metadata": {"annotations": {"kueue.x-k8s.io/preemption-config-name": "eager"}}}
    for tenant in (a, b):
        lab.api.patch("ClusterQueue", tenant.name, None, named)

    assert [f["queues"] for f in findings(lab, cohort, "MultiKueueWorker")] == [[worker.name]]
    assert [sorted(f["queues"]) for f in findings(lab, cohort, "PreemptionConfig")] == [
        [a.name, b.name]
    ]
    text = reclaim(lab, "doctor", cohort.name, status=1).stdout
    assert f"Problem PreemptionConfig: clusterqueue/{a.name}, clusterqueue/{b.name}\n" in text
    assert "\n2 problems, " in text


def test_promises_beyond_kueues_default_wait_for_pods_are_named(lab: Lab, cohort: Cohort) -> None:
    day, hour, hasty = (cohort.tenant(name, 1) for name in ("day", "hour", "hasty"))
    cohort.policy(
        policy_of(
            {day: promising("24h", "day"), hour: promising("1h", "hour"), hasty: promising("30m")}
        )
    )

    (finding,) = findings(lab, cohort, "WaitForPodsReady")
    assert (finding["queues"], "the 30m after" in finding["message"]) == (
        [day.name, hour.name],
        True,
    )


def printed_policy(lab: Lab, cohort: Cohort) -> tuple[Object, str]:
    text = reclaim(lab, "doctor", cohort.name, "--policy").stdout
    return yaml.safe_load(yaml.safe_load(text)["data"]["policy.yaml"]), text


def test_the_printed_policy_keeps_what_the_queues_had_before_the_patches_too(
    lab: Lab, cohort: Cohort
) -> None:
    def tenant(name: str, within: str, reclaims: str) -> Tenant:
        preemption = {"withinClusterQueue": within, "reclaimWithinCohort": reclaims}
        return cohort.tenant(name, 1, check=False, spec={"preemption": preemption})

    urgent = tenant("a", "LowerPriority", "Any")
    newer = tenant("b", "LowerOrNewerEqualPriority", "LowerPriority")
    plain = tenant("c", "Never", "Never")
    policy, text = printed_policy(lab, cohort)
    assert (policy["mode"], policy["withinClusterQueue"]) == ("observe", "LowerPriority")
    assert policy["tenants"] == [{"clusterQueue": plain.name, "withinClusterQueue": "Never"}]
    assert not {"fairSharing", "hierarchicalReclaim"} & policy.keys()
    assert "# LowerOrNewerEqualPriority is kept as LowerPriority" in text
    assert "# With it, 1 queue that never took lent quota back will." in text

    cohort.policy(
        policy_of({urgent: promising("1m"), newer: yielding("1s"), plain: yielding("1s")})
    )
    assert [f["queues"] for f in findings(lab, cohort, "BurstingNotKept")] == [[urgent.name]]
    apply_patches(lab, cohort)
    assert dig(urgent.queue(), "spec.preemption.withinClusterQueue") == "Never"
    assert printed_policy(lab, cohort)[0] == policy | {"mode": "enforce"}
    (lost,) = findings(lab, cohort, "PriorityNotKept")
    assert sorted(lost["queues"]) == [urgent.name, newer.name]

    cohort.policy(policy | {"mode": "enforce"})
    found = answer(lab, "doctor", cohort.name)["findings"]
    assert [(f["check"], f["queues"]) for f in found if "cohort" in f] == [
        ("NoCounterpart", [newer.name])
    ] * 2


def test_the_printed_policy_keeps_a_nested_cohorts_quota_for_its_own_queues(
    lab: Lab, cohort: Cohort
) -> None:
    team = cohort.tenant("team", 1, parent=cohort.add_child("east"), reclaim_within_cohort="Any")
    policy, _ = printed_policy(lab, cohort)
    assert policy["hierarchicalReclaim"] is True

    cohort.policy(policy_of({team: yielding("1s")}) | {"mode": "observe"})
    assert findings(lab, cohort, "HierarchyNotKept")
    cohort.policy(policy)
    assert not findings(lab, cohort, "HierarchyNotKept")


@pytest.mark.long
@pytest.mark.exclusive
def test_fair_sharing_is_read_from_kueues_configuration_or_else_the_weights(
    lab: Lab, cohort: Cohort
) -> None:
    team = cohort.tenant("team", 1, reclaim_within_cohort="Any")
    cohort.policy(policy_of({team: yielding("1s")}))
    apply_patches(lab, cohort)
    where, key = ("kueue-manager-config", kueue.NAMESPACE), "controller_manager_config.yaml"
    shipped = lab.api.get("ConfigMap", *where)["data"][key]
    old = {"apiVersion": "config.kueue.x-k8s.io/v1beta1"}
    cases: list[tuple[Object | None, int, bool]] = [
        ({}, 2, False),
        ({"fairSharing": {"preemptionStrategies": ["LessThanInitialShare"]}}, 1, True),
        (old | {"fairSharing": {"enable": True}}, 1, True),
        (old | {"fairSharing": {"enable": False}}, 2, False),
        (None, 1, False),
        (None, 2, True),
    ]
    try:
        for settings, weight, shares in cases:
            text = None if settings is None else yaml.safe_dump(yaml.safe_load(shipped) | settings)
            lab.api.patch("ConfigMap", *where, {"data": {key: text}})
            spec = {"fairSharing": {"weight": weight}}
            lab.api.patch("ClusterQueue", team.name, None, {"spec": spec})
            assert ("fairSharing" in printed_policy(lab, cohort)[0]) == shares, settings
            assert bool(findings(lab, cohort, "FairSharingNotKept")) == shares, settings
    finally:
        lab.api.patch("ConfigMap", *where, {"data": {key: shipped}})


@pytest.mark.long
@pytest.mark.exclusive
def test_the_wait_for_pods_is_read_from_kueues_configuration(lab: Lab, cohort: Cohort) -> None:
    cohort.policy(policy_of({cohort.tenant("owner", 1): promising("1h")}))
    where, key = ("kueue-manager-config", kueue.NAMESPACE), "controller_manager_config.yaml"
    shipped = lab.api.get("ConfigMap", *where)["data"][key]
    old = {"apiVersion": "config.kueue.x-k8s.io/v1beta1"}
    cases: list[tuple[Object, str | None]] = [
        ({"waitForPodsReady": {"timeout": "1h0m0s"}}, None),
        ({"waitForPodsReady": {"timeout": "5m"}}, "the 5m after"),
        ({"waitForPodsReady": {"timeout": "2h", "recoveryTimeout": "3m"}}, "the 3m after"),
        ({"waitForPodsReady": {"timeout": "2h", "recoveryTimeout": "0s"}}, None),
        ({"featureGates": {"DisableWaitForPodsReady": True}}, None),
        (old | {"waitForPodsReady": {"enable": True, "timeout": "7m"}}, "the 7m after"),
        ({"waitForPodsReady": {"timeout": "2h", "blockAdmission": True}}, None),
    ]
    try:
        for settings, said in cases:
            text = yaml.safe_dump(yaml.safe_load(shipped) | settings)
            lab.api.patch("ConfigMap", *where, {"data": {key: text}})
            found = findings(lab, cohort, "WaitForPodsReady")
            assert [str(said) in each["message"] for each in found] == [True] * bool(said), settings
        assert findings(lab, cohort, "AdmissionBlocked")
    finally:
        lab.api.patch("ConfigMap", *where, {"data": {key: shipped}})
