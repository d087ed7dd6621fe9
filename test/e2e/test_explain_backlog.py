"""`explain` in a namespace with many workloads."""

import pytest
from plugin import answer

from bench.scale.fleet import in_parallel
from lab import Cohort, Lab, manifest, policy_of, yielding
from lab.objects import KUEUE


@pytest.mark.long
def test_a_long_line_is_counted_only_on_request(lab: Lab, cohort: Cohort) -> None:
    team = cohort.tenant("team")
    cohort.policy(policy_of({team: yielding("1m")}))
    cohort.submit(team, "waits").workload()
    explain = ("explain", "waits", "-n", team.namespace)
    assert answer(lab, *explain)["line"]["place"] == 1

    template = {"spec": {"restartPolicy": "Never", "containers": [{"name": "a", "image": "a"}]}}
    spec = {"active": False, "podSets": [{"template": template}]}
    in_parallel(
        lambda n: lab.api.create(manifest(KUEUE, "Workload", f"w{n}", team.namespace, spec=spec)),
        range(500),
    )

    assert "not counted among 501 workloads" in answer(lab, *explain)["place"]
    assert answer(lab, *explain, "--line")["line"]["place"] == 1
