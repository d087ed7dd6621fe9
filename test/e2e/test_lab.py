"""The simulated nodes treat pods as a kubelet would, and a lab leaves nothing behind."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any

import pytest
from contract import SLACK

from lab import (
    IDLE,
    STUBBORN,
    Cohort,
    Lab,
    Object,
    Tenant,
    WaitTimeout,
    dig,
    history,
    is_true,
    manifest,
    wait_for,
)


@pytest.fixture
def tenant(cohort: Cohort) -> Tenant:
    """Its queue has no admission check, so these tests do not depend on reclaimd."""
    return cohort.tenant("team", 8, check=False)


def container(name: str, script: str, **fields: Any) -> Object:
    return {"name": name, "image": "unused", "command": ["sh", "-ec", script], **fields}


def create_pod(cohort: Cohort, tenant: Tenant, name: str, **spec: Any) -> None:
    spec = {"restartPolicy": "Never", "nodeSelector": cohort.labels, **spec}
    pod = manifest("v1", "Pod", name, tenant.namespace, labels={"team": "blue"}, spec=spec)
    cohort.api.create(pod)


def wait_for_pod(tenant: Tenant, name: str, path: str, value: object) -> Object:
    def get() -> Object:
        return tenant.api.get("Pod", name, tenant.namespace)

    return wait_for(
        f"{path} of pod {name} to be {value}",
        lambda: pod if dig(pod := get(), path) == value else None,
        detail=lambda: get()["status"],
    )


def output(lab: Lab, tenant: Tenant) -> str:
    return history.output(lab.run, tenant.namespace, history.read(lab.run, tenant.namespace))


def processes() -> dict[tuple[int, str], int]:
    """The parent of each live process, which is known by its pid and its start time."""
    found = {}
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            fields = stat.read_text().rpartition(")")[2].split()
            if fields[0] != "Z":
                found[int(stat.parent.name), fields[19]] = int(fields[1])
    return found


def family(pid: int) -> set[tuple[int, str]]:
    table, pids = processes(), {pid}
    while children := {child for (child, _), parent in table.items() if parent in pids} - pids:
        pids |= children
    return {process for process in table if process[0] in pids}


def test_a_pod_gets_its_environment_and_volumes(lab: Lab, cohort: Cohort, tenant: Tenant) -> None:
    namespace = tenant.namespace
    lab.api.create(manifest("v1", "ConfigMap", "config", namespace, data={"key": "plain"}))
    lab.api.create(manifest("v1", "Secret", "secret", namespace, stringData={"key": "hidden"}))
    label = {"fieldRef": {"fieldPath": "metadata.labels['team']"}}
    volumes: dict[str, Object] = {
        "/scratch": {"emptyDir": {}},
        "/etc/lab-config": {"configMap": {"name": "config"}},
        "/etc/lab-secret": {"secret": {"secretName": "secret"}},
        "/info": {"downwardAPI": {"items": [{"path": "team", **label}]}},
        "/data": {"persistentVolumeClaim": {"claimName": "checkpoints"}},
        "/var/lib/lab-host": {"hostPath": {"path": "/srv/lab-host"}},
    }
    mounts = [{"name": f"v{n}", "mountPath": path} for n, path in enumerate(volumes)]
    script = """
        echo $(GREETING) $ADDRESS
        echo `cat /scratch/init` `cat /etc/lab-config/key` `cat /etc/lab-secret/key`
        echo `cat /info/team`
        echo kept | tee /data/file /var/lib/lab-host/file /tmp/lab-private >/dev/null
        touch /usr/lab-file /etc/lab-config/file 2>&1 | grep -c Read-only
    """
    env = [
        {"name": "TEAM", "valueFrom": label},
        {"name": "ADDRESS", "valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}},
        {"name": "GREETING", "value": "hello-$(TEAM)"},
    ]
    create_pod(
        cohort,
        tenant,
        "pod",
        initContainers=[container("init", "echo first >/scratch/init", volumeMounts=mounts)],
        containers=[container("main", script, env=env, volumeMounts=mounts)],
        volumes=[{"name": f"v{n}", **volume} for n, volume in enumerate(volumes.values())],
    )

    pod = wait_for_pod(tenant, "pod", "status.phase", "Succeeded")
    address = pod["status"]["podIP"]
    assert address.startswith("127.")
    expected = [f"hello-blue {address}", "first plain hidden", "blue", "2"]
    assert output(lab, tenant).splitlines() == expected
    assert (lab.run.claim(namespace, "checkpoints") / "file").read_text() == "kept\n"
    assert lab.run.host_path(pod["spec"]["nodeName"], "/srv/lab-host/file").read_text() == "kept\n"
    for path in ("/etc/lab-config", "/var/lib/lab-host", "/srv/lab-host", "/tmp/lab-private"):
        assert not Path(path).exists()


def test_a_pod_reaches_the_api_with_a_token_bound_to_it(cohort: Cohort, tenant: Tenant) -> None:
    script = """
        cd /var/run/secrets/kubernetes.io/serviceaccount
        kubectl --server https://$KUBERNETES_SERVICE_HOST:$KUBERNETES_SERVICE_PORT \
            --certificate-authority ca.crt --token `cat token` auth whoami -o json
    """
    job = cohort.submit(tenant, "job", command=["sh", "-ec", script])
    job.wait_complete()

    user = json.loads(job.output())["status"]["userInfo"]
    assert user["username"] == f"system:serviceaccount:{tenant.namespace}:default"
    assert user["extra"]["authentication.kubernetes.io/pod-uid"] == [job.history()[0].uid]


def test_kueue_keeps_a_job_from_the_nodes_until_there_is_quota(
    cohort: Cohort, tenant: Tenant
) -> None:
    first = cohort.submit(tenant, "first", 4, pods=2)
    first.wait_running()
    second = cohort.submit(tenant, "second", 8)
    wait_for("Kueue to turn the job away", lambda: "insufficient" in second.describe())
    assert second.history() == []

    deleted_at = time.time()
    first.delete()
    assert second.wait_for_event("start").time > deleted_at
    assert first.wait_for_event("exit", 2).exit_code == 143


def test_a_pod_that_handles_sigterm_is_not_killed(cohort: Cohort, tenant: Tenant) -> None:
    script = "trap 'echo bye; exit 0' TERM; echo up; sleep infinity & wait"
    job = cohort.submit(tenant, "job", command=["sh", "-c", script], grace=600)
    job.wait_for_output("up")
    job.delete()

    wait_for("the pod to go", lambda: not job.pods())
    assert [event.kind for event in job.history()] == ["start", "sigterm", "exit"]
    assert job.output() == "up\nbye\n"


def test_a_pod_that_ignores_sigterm_is_killed_when_its_grace_ends(
    cohort: Cohort, tenant: Tenant
) -> None:
    job = cohort.submit(tenant, "job", command=STUBBORN, grace=3)
    job.wait_running()
    job.delete()

    wait_for("the pod to go", lambda: not job.pods())
    _, term, kill, end = job.history()
    assert (term.kind, kill.kind, end.exit_code) == ("sigterm", "sigkill", 137)
    assert 3 <= kill.time - term.time <= 3 + SLACK


@pytest.mark.parametrize("later", [1, 0], ids=["shorter", "forced"])
def test_a_second_deletion_does_not_shorten_a_grace_that_has_begun(
    cohort: Cohort, tenant: Tenant, later: int
) -> None:
    job = cohort.submit(tenant, "job", command=STUBBORN, grace=4)
    pod = job.wait_for_event("start").pod
    cohort.api.delete("Pod", pod, tenant.namespace)
    term = job.wait_for_event("sigterm")
    cohort.api.delete("Pod", pod, tenant.namespace, grace=later)

    assert job.wait_for_event("sigkill").time - term.time >= 4


def test_each_container_gets_two_seconds_however_short_the_grace(
    lab: Lab, cohort: Cohort, tenant: Tenant
) -> None:
    create_pod(
        cohort,
        tenant,
        "pod",
        initContainers=[container("sidecar", "exec sleep infinity", restartPolicy="Always")],
        containers=[container("main", "exec sleep infinity")],
    )
    wait_for_pod(tenant, "pod", "status.phase", "Running")
    cohort.api.delete("Pod", "pod", tenant.namespace, grace=0)

    wait_for("its end", lambda: not history.running(history.read(lab.run, tenant.namespace)))
    at = {(e.container, e.kind): e.time for e in history.read(lab.run, tenant.namespace)}
    assert at["sidecar", "sigterm"] - at["main", "sigterm"] >= 2
    for name in ("main", "sidecar"):
        assert 2 <= at[name, "sigkill"] - at[name, "sigterm"] <= 2 + SLACK


def test_a_container_ends_with_its_main_process(cohort: Cohort, tenant: Tenant) -> None:
    script = "setsid sleep infinity & echo up; until [ -e /checkpoints/go ]; do sleep 0.1; done"
    job = cohort.submit(tenant, "job", command=["sh", "-c", f"{script}; exit 7"])
    job.wait_for_output("up")
    start = job.wait_for_event("start")
    assert start.pid
    members = family(start.pid)
    assert len(members) >= 2
    (job.checkpoints / "go").touch()

    pod = wait_for_pod(tenant, start.pod, "status.phase", "Failed")
    assert dig(pod, "status.containerStatuses.0.state.terminated.exitCode") == 7
    assert not members & processes().keys()


def test_a_failed_container_restarts_and_a_sidecar_ends_with_the_pod(
    cohort: Cohort, tenant: Tenant
) -> None:
    mounts = [{"name": "state", "mountPath": "/state"}]
    fails_once = "[ -e /state/ran ] || { touch /state/ran; exit 3; }"
    create_pod(
        cohort,
        tenant,
        "pod",
        restartPolicy="OnFailure",
        terminationGracePeriodSeconds=2,
        initContainers=[container("sidecar", IDLE[-1], restartPolicy="Always")],
        containers=[container("main", fails_once, volumeMounts=mounts)],
        volumes=[{"name": "state", "emptyDir": {}}],
    )

    status = wait_for_pod(tenant, "pod", "status.phase", "Succeeded")["status"]
    assert dig(status, "containerStatuses.0.restartCount") == 1
    assert dig(status, "containerStatuses.0.lastState.terminated.exitCode") == 3
    assert dig(status, "initContainerStatuses.0.state.terminated")


def test_a_missing_command_fails_the_pod_and_says_why(cohort: Cohort, tenant: Tenant) -> None:
    job = cohort.submit(tenant, "job", command=["no-such-program"])
    pod = wait_for_pod(tenant, job.wait_for_event("start-failed").pod, "status.phase", "Failed")
    ended = dig(pod, "status.containerStatuses.0.state.terminated")
    assert ended["reason"] == "StartError"
    assert "no-such-program" in ended["message"]


def test_a_pod_is_ready_only_once_its_probe_passes(
    lab: Lab, cohort: Cohort, tenant: Tenant
) -> None:
    server = container(
        "main",
        "exec python -u -m http.server --bind $(ADDRESS) --directory /www 8080",
        env=[{"name": "ADDRESS", "valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}}],
        ports=[{"name": "http", "containerPort": 8080}],
        readinessProbe={"httpGet": {"path": "/ready", "port": "http"}},
        volumeMounts=[{"name": "www", "mountPath": "/www"}],
    )
    volume = {"name": "www", "persistentVolumeClaim": {"claimName": "checkpoints"}}
    create_pod(cohort, tenant, "pod", containers=[server], volumes=[volume])

    wait_for("a failed probe", lambda: " 404 " in output(lab, tenant))
    assert not is_true(wait_for_pod(tenant, "pod", "status.phase", "Running"), "Ready")
    (lab.run.claim(tenant.namespace, "checkpoints") / "ready").touch()
    assert is_true(wait_for_pod(tenant, "pod", "status.containerStatuses.0.ready", True), "Ready")


def test_a_timeout_says_what_was_awaited_and_what_was_seen() -> None:
    empty: Object = {}
    with pytest.raises(WaitTimeout, match=r"for a phase; .*KeyError: 'phase'\nthe detail"):
        wait_for("a phase", lambda: empty["phase"], timeout=0, detail=lambda: "the detail")


@pytest.mark.exclusive
def test_killed_replicas_stay_down_until_revived(lab: Lab, cohort: Cohort, tenant: Tenant) -> None:
    lab.reclaimd.wait_for_leader()
    lab.reclaimd.kill()
    events = lab.reclaimd.history()

    cohort.submit(tenant, "job", command=["true"]).wait_complete()  # far longer than a back-off
    assert lab.reclaimd.history() == events
    assert lab.reclaimd.leader() is None

    lab.reclaimd.revive()
    assert lab.reclaimd.wait_for_leader() in lab.reclaimd.pids()
    assert lab.reclaimd.metrics()


OWNER = """
import sys
from pathlib import Path
from lab import STUBBORN, Lab

cohort = Lab.start(Path(sys.argv[1]), wait_for_reclaimd=False).cohort()
cohort.submit(cohort.tenant("team", 1, check=False), "job", command=STUBBORN).wait_running()
print("running", flush=True)
sys.stdin.read()
"""


# A second control plane takes enough of the machine to upset the timing of other tests.
@pytest.mark.exclusive
@pytest.mark.usefixtures("lab")
@pytest.mark.parametrize("victim", ["owner", "server"])
def test_a_second_lab_leaves_nothing_running_after_sigkill(victim: str, tmp_path: Path) -> None:
    command = [sys.executable, "-c", OWNER, str(tmp_path / "lab")]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as owner:
        assert owner.stdout
        assert owner.stdout.readline() == b"running\n"
        second = Lab(tmp_path / "lab")
        members = family(second.pid("lab"))
        assert {second.pid("etcd"), second.pid("kueue")} < {pid for pid, _ in members}

        os.kill(owner.pid if victim == "owner" else second.pid("lab"), signal.SIGKILL)
        wait_for(
            "every process to end",
            lambda: not members & processes().keys(),
            detail=lambda: members & processes().keys(),
        )
    assert second.run.log("kueue").stat().st_size > 0
