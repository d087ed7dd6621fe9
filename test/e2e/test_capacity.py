"""`kubectl reclaim capacity` and its metrics, on fleets that are worked out by hand."""

import re

import yaml
from contract import wait_turned_away
from plugin import answer, reclaim

from lab import Cohort, Lab, Object, policy_of, promising, seconds, wait_for, yielding
from lab.health import (
    add_validator,
    install_driver,
    remove_validators,
    wait_for_proof,
)
from lab.objects import GPU
from lab.placement import on_node
from lab.pods import unmanaged_pod
from lab.quota import Quota
from lab.scene import in_class, run
from lab.witness import wait_for_reason


def starts(lab: Lab, cohort: Cohort, *flags: str) -> dict[str, tuple[int, str, int]]:
    """For one shape, by class or else by tenant: now, the limit, and after recall."""
    (found,) = answer(lab, "capacity", cohort.name, *flags)["cohorts"]
    jobs = {row.get("tenant", row["class"]): row["jobs"][0] for row in found["capacity"]}
    return {name: (job["now"], job["limit"], job["afterRecall"]) for name, job in jobs.items()}


def test_quota_counts_through_nested_limits_and_a_slow_class_through_the_bound(
    lab: Lab, cohort: Cohort
) -> None:
    hasty = cohort.tenant("hasty", 8, lending_limit=6)
    patient = cohort.tenant("patient", 8)
    child = cohort.add_child("child", Quota(cohort.flavor, borrowing_limit=11))
    first = cohort.tenant("first", parent=child, borrowing_limit=4)
    second = cohort.tenant("second", parent=child)
    loans = [yielding("1s", "quick"), yielding("5m", "slow")]
    owners = {hasty: promising("1m", "soon"), patient: promising("1h", "later")}
    cohort.policy(policy_of({**owners, first: loans, second: loans}))

    assert starts(lab, cohort, "--shape=1x1") == {
        "soon": (8, "Quota", 8),
        "later": (8, "Quota", 8),
        "quick": (11, "Quota", 11),
        "slow": (8, "TooSlow", 8),
    }
    assert starts(lab, cohort, "--shape=1x1", "--class=quick", "--by-tenant") == {
        first.name: (4, "Quota", 4),
        second.name: (11, "Quota", 11),
    }
    assert starts(lab, cohort, "--shape=1x4", "--class=quick", "--grace=2m")["quick"][0] == 2

    slow = in_class(loans[1])
    run(cohort, second, "as-said", 4, pods=2, annotations=slow)
    cohort.submit(second, "one-more", 1, annotations=slow).wait_held("TooSlow")


def test_nodes_count_by_what_a_pod_could_really_have_of_them(lab: Lab, cohort: Cohort) -> None:
    whole, shared, cordoned = cohort.add_nodes(3)
    cohort.add_nodes(1, taints=["example.com/special"])
    cohort.add_nodes(1, taints=[GPU])
    lab.api.patch("Node", cordoned, None, {"spec": {"unschedulable": True}})
    owner = cohort.tenant("owner", 40)
    cohort.policy(policy_of({owner: promising("1m")}))
    unmanaged_pod(cohort, owner, "outsider", 3, node=shared).wait_running()

    (row,) = answer(lab, "capacity", cohort.name)["cohorts"][0]["capacity"]
    assert (row["advertised"], row["idle"], row["withinQuota"]) == (40, 21, 40)
    assert (row["validated"], row["proven"]) == (None, None)
    assert [(job["shape"], job["now"]) for job in row["jobs"]] == [
        ("1x1", 21),
        ("1x8", 2),
        ("4x8", 0),
    ]
    assert starts(lab, cohort, "--shape=1x7")["reserved"] == (2, "Fragmented", 2)
    assert starts(lab, cohort, "--shape=1x8", "--tolerate=example.com/special")["reserved"][0] == 3

    cpus = lab.api.get("Node", whole)["status"]["allocatable"]["cpu"]
    assert starts(lab, cohort, "--shape=1x1", f"--request=cpu={cpus}")["reserved"][0] == 3
    (note,) = answer(lab, "capacity", cohort.name, "--request=cpu=1")["notes"]
    assert f"{owner.name} has no quota for cpu" in note
    assert (
        'did you mean "reserved"'
        in reclaim(lab, "capacity", cohort.name, "--class=reserve", status=2).stderr
    )


def test_the_funnel_and_the_recall_are_the_same_in_text_data_and_metrics(
    lab: Lab, cohort: Cohort
) -> None:
    (node, _) = cohort.add_nodes(2)
    owner, borrower = cohort.tenant("owner", 16), cohort.tenant("borrower")
    reserved = promising("15m", startAllowance="1m")
    cohort.policy(policy_of({owner: reserved, borrower: yielding("5m")}))
    run(cohort, borrower, "loan", 8, pod_spec=on_node(node))
    run(cohort, owner, "own", 2).wait_for_verdict("Kept")
    wait_for_reason(cohort.submit(borrower, "astray", 1, pod_spec=on_node("none")), "Placing")
    wait_turned_away(cohort.submit(borrower, "big", 8))
    cohort.submit(borrower, "slow", 1, grace=3600).wait_held("TooSlow")

    def settled() -> Object | None:
        found = answer(lab, "capacity", cohort.name, "--shape=1x8")
        spot = found["cohorts"][0]["funnel"][1]
        gaps = {(gap["stage"], gap["reason"], gap["owner"]) for gap in spot["gaps"]}
        assert [spot[stage] for stage in ("pending", "admitted", "placed", "started")] == [
            2,
            1,
            0,
            1,
        ]
        assert gaps == {
            ("Pending", "Queued", "Tenant"),
            ("Pending", "TooSlow", "Tenant"),
            ("Admitted", "Placing", "Placement"),
        }
        return dict(found)

    found = wait_for("the funnel", settled)
    (job,) = found["cohorts"][0]["capacity"][0]["jobs"]
    assert (job["now"], job["limit"], job["withinPromise"], job["afterRecall"]) == (0, "Lent", 1, 1)
    assert round(seconds(job["by"]) - seconds(found["time"])) == 300 + 2 + 60
    as_yaml = yaml.safe_load(reclaim(lab, "capacity", cohort.name, "-oyaml").stdout)
    assert as_yaml["cohorts"][0]["funnel"] == found["cohorts"][0]["funnel"]

    text = reclaim(lab, "capacity", cohort.name).stdout
    assert re.search(rf"reserved +{cohort.flavor} +{GPU} +16 +Unknown +Unknown +6 +14\n", text)
    assert re.search(rf"reserved +{cohort.flavor} +1x8 +0 +Lent +1 +1 +\S+ \(in 6m2s\)\n", text)
    assert re.search(r"spot +Admitted +1 +Placing +Placement", text)

    where = f'cohort="{cohort.name}"'
    slot = f'flavor="{cohort.flavor}",resource="{GPU}"'
    row = f'{where},class="reserved",{slot}'
    pending = f'{where},class="spot",stage="Pending"'
    wanted = {
        f'reclaimd_capacity_units{{{row},unit="Device",layer="Idle"}}': 6,
        f'reclaimd_startable_jobs{{{row},shape="1x8",when="Now"}}': 0,
        f'reclaimd_startable_jobs{{{row},shape="1x8",when="AfterRecall"}}': 1,
        f'reclaimd_startable_after_recall_seconds{{{row},shape="1x8"}}': 362,
        f"reclaimd_funnel_workloads{{{pending}}}": 2,
        f'reclaimd_funnel_waiting{{{pending},reason="TooSlow",owner="Tenant"}}': 1,
        f'reclaimd_quota_nominal{{{where},{slot},unit="Device"}}': 16,
        f'reclaimd_quota_used{{{where},{slot},unit="Device",ownership="Borrowed"}}': 9,
        f'reclaimd_promises_total{{{where},class="reserved",verdict="Kept"}}': 1,
        f'reclaimd_promises_total{{{where},class="reserved",verdict="Missed"}}': 0,
        f"reclaimd_oldest_eviction_seconds{{{where}}}": 0,
    }

    def published() -> bool:
        metrics = lab.reclaimd.metrics()
        assert {series: metrics.get(series) for series in wanted} == wanted
        return metrics[f"reclaimd_oldest_hold_seconds{{{where}}}"] > 0

    wait_for("the metrics", published)


def test_devices_are_counted_by_what_validators_and_canaries_have_shown(
    lab: Lab, cohort: Cohort
) -> None:
    good, false_green, _unchecked = cohort.add_nodes(3)
    owner = cohort.tenant("owner", 24)
    cohort.policy(policy_of({owner: promising("1m")}))
    try:
        for node in (good, false_green):
            add_validator(cohort, node)
        install_driver(cohort, good, "570.1")
        install_driver(cohort, false_green, "570.1", "launch")
        wait_for_proof(cohort, good, "Passed")
        wait_for_proof(cohort, false_green, "Failed")

        def row() -> Object | None:
            (found,) = answer(lab, "capacity", cohort.name, "--shape=1x8")["cohorts"][0]["capacity"]
            return dict(found) if found["validated"] == 16 else None

        found = wait_for("both validators to be ready", row)
    finally:
        remove_validators(cohort)

    assert (found["advertised"], found["proven"], found["idle"]) == (24, 8, 16)
    assert (found["jobs"][0]["now"], found["jobs"][0]["limit"]) == (2, "NoNodes")


def test_slices_are_never_counted_as_gpus_and_a_class_keeps_to_its_flavors(
    lab: Lab, cohort: Cohort
) -> None:
    mixed, shared, other = (cohort.add_flavor(name) for name in ("mixed", "shared", "other"))
    sliced = {"nvidia.com/gpu.replicas": "4"}
    cohort.add_nodes(1, flavor=mixed)
    cohort.add_nodes(1, gpus=32, labels=sliced, flavor=mixed)
    cohort.add_nodes(1, gpus=32, labels=sliced, flavor=shared)
    cohort.add_nodes(1, flavor=other)
    owner = cohort.tenant("owner", quotas=[Quota(mixed, 40), Quota(shared, 32), Quota(other, 8)])
    inference = promising("1m", "inference") | {"flavors": [shared], "sharing": "time-sliced"}
    cohort.policy(policy_of({owner: [promising("1m"), inference]}))

    (found,) = answer(lab, "capacity", cohort.name, "--shape=1x1")["cohorts"]

    assert [
        (row["class"], row["flavor"], row["unit"], row["advertised"], row["jobs"][0]["now"])
        for row in found["capacity"]
    ] == [
        ("reserved", mixed, "Device", 8, 8),
        ("reserved", other, "Device", 8, 8),
        ("inference", shared, "Slice", 32, 32),
    ]
    assert f"time slice of {GPU}   32" in reclaim(lab, "capacity", cohort.name).stdout
