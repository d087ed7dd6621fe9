"""The archiver as the chart runs it."""

import base64
import json
import subprocess

import yaml
from archive_rig import Archiver, scrape, uids
from chart import rights

from lab import CHART, Cohort, Lab, Object, dig, is_true, manifest, wait_for


def secret(name: str, namespace: str, values: dict[str, str]) -> Object:
    data = {key: base64.b64encode(value.encode()).decode() for key, value in values.items()}
    return manifest("v1", "Secret", name, namespace, data=data)


def check_chart(lab: Lab, cohort: Cohort, archiver: Archiver, store: Object) -> None:
    """Runs the chart's archiver in a tenant's namespace, under names of its own."""
    namespace = archiver.namespace
    values = {
        "nodeSelector": cohort.labels,
        "archive": {
            "enabled": True,
            "keep": "0s",
            "interval": "1s",
            "namespaces": [namespace],
            **store,
        },
    }
    command = ["helm", "template", "reclaimd", str(CHART), "-n", namespace, "--values", "-"]
    command += [f"--show-only=templates/{path.name}" for path in CHART.glob("templates/archive-*")]
    text = subprocess.check_output(command, input=json.dumps(values), text=True)
    objects = [
        each for each in yaml.safe_load_all(text.replace("reclaimd-archive", namespace)) if each
    ]
    lab.api.create(secret(f"{namespace}-key", namespace, {"seal.key": archiver.key.read_text()}))
    receipt = archiver.add("a")
    try:
        for each in objects:
            lab.api.create(each)
        pod = wait_for(
            "it to be ready",
            lambda: [p for p in lab.api.list("Pod", namespace) if is_true(p, "Ready")],
        )[0]
        wait_for("it to prune", lambda: not archiver.in_cluster())
        assert (
            "reclaimd_archive_sealed_total 1\n"
            in scrape(pod["status"]["podIP"], 8080, "/metrics")[1]
        )
        assert uids(archiver.exported()) == uids([receipt])
        assert rights(lab.api.with_token(lab.api.token(namespace, namespace)), "default") == {
            "clusterqueues": {"list"},
            "cohorts": {"list"},
        }
    finally:
        for each in objects:
            lab.api.delete(
                each["kind"], dig(each, "metadata.name"), dig(each, "metadata.namespace")
            )
