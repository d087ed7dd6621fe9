"""Quota that a tenant owns through its department's Cohort, and CPU that it takes from a pool."""

from plugin import findings

from lab import Cohort, Lab, dig, policy_of
from lab.quota import Quota
from lab.scene import NOTICE, RESERVED, SPOT, run
from lab.witness import assert_evicted, assert_started, assert_untouched


def test_a_departments_quota_starts_promised_work_and_is_recalled_from_outside(
    lab: Lab, cohort: Cohort
) -> None:
    cohort.add_nodes(2)
    department = cohort.add_child("department", Quota(cohort.flavor, 16))
    first, second = (cohort.tenant(name, parent=department) for name in ("first", "second"))
    outside = cohort.tenant("outside")
    cohort.policy(policy_of({first: RESERVED, second: RESERVED, outside: SPOT}))
    assert not findings(lab, cohort, "PromiseWithoutQuota")

    early = cohort.submit(first, "early", 8)
    assert_started(early)
    loan = run(cohort, outside, "loan", 8)
    waiting = cohort.submit(outside, "waiting", 4)
    claim = cohort.submit(second, "claim", 8)

    assert dig(assert_started(claim), "status.quota.ownership") == "Owned"
    assert_evicted(loan, NOTICE)
    assert_untouched(early)
    claim.delete()
    waiting.delete()
    loan.wait_for_event("start", 2)


def test_a_team_that_owns_gpus_takes_cpu_from_a_pool(cohort: Cohort) -> None:
    team = cohort.tenant("team", quotas=[Quota(cohort.flavor, 8, cpus=0)])
    pool = cohort.tenant("pool", quotas=[Quota(cohort.flavor, 0, cpus=8)])
    cohort.policy(policy_of({team: RESERVED, pool: SPOT}))
    loan = run(cohort, pool, "loan", 8, cpus=2)

    assert_started(cohort.submit(team, "claim", 8, cpus=6))

    assert_evicted(loan, NOTICE)
