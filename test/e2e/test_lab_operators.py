"""The lab's operators run a job of each kind through Kueue, and keep to loopback."""

import os
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path

import pytest

from lab import Cohort, Lab, kinds, wait_for

LISTEN = "0A"


@pytest.mark.long  # test_every_kind.py needs all this, and is in CI
def test_each_kind_runs_on_its_cohorts_nodes_until_it_is_deleted(cohort: Cohort) -> None:
    tenant = cohort.tenant("team", 24, check=False)
    jobs = [kinds.submit(cohort, tenant, k, f"{k.lower()}-a", pods=2) for k in kinds.KINDS]
    for job in jobs:
        job.wait_running()
        assert job.workloads()
        assert {start.node for start in job.history()} <= set(cohort.nodes)
    for job in jobs:
        job.delete()
    wait_for("their pods to go", lambda: not cohort.api.list("Pod", tenant.namespace))


@pytest.mark.parametrize("name", ["kueue", "jobset", "lws", "trainer", "kuberay"])
def test_an_operator_has_sockets_only_on_loopback(lab: Lab, name: str) -> None:
    def sockets() -> list[tuple[str, str, str]]:
        files = set()
        for link in Path(f"/proc/{lab.pid(name)}/fd").iterdir():
            with suppress(FileNotFoundError):
                files.add(os.readlink(link))
        tables = (Path(f"/proc/net/{table}") for table in ("tcp", "tcp6", "udp", "udp6"))
        rows = (row.split() for t in tables if t.exists() for row in t.read_text().splitlines())
        return [(row[1], row[2], row[3]) for row in rows if f"socket:[{row[9]}]" in files]

    for local, remote, state in wait_for(f"a socket of {name}", sockets):
        for end in [local] if state == LISTEN else [local, remote]:
            assert ip_address(bytes.fromhex(end.partition(":")[0])[::-1]).is_loopback
