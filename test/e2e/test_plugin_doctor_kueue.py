"""`kubectl reclaim doctor` on the settings of Kueue that reclaimd cannot honour."""

import pytest
import yaml
from plugin import findings, reclaim

from lab import Cohort, Lab, Object, kueue, policy_of, promising, yielding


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
