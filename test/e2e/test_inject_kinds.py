"""`kubectl reclaim inject` on a TrainJob and its runtime, and what it skips."""

import json
from pathlib import Path

import pytest
import yaml
from contract import lend
from injection import AGENT, READ_RESUME_FILE, WRAPPED, inject, of_kind, pod, pod_specs, template

from lab import PROJECT, Cohort, Object, dig, kinds, merged, wait_for

TRAINER = "trainer.kubeflow.org/v1alpha1"
FOLDER = {"reclaimd.io/checkpoint-dir": "/ckpt"}


def runtime(**container: object) -> Object:
    def role(name: str, step: str, **more: object) -> Object:
        spec = {"template": {"spec": {"containers": [{"name": name, "image": "torch", **more}]}}}
        labels = {"trainer.kubeflow.org/trainjob-ancestor-step": step}
        return {"name": name, "template": {"metadata": {"labels": labels}, "spec": spec}}

    roles = [role("data", "dataset-initializer"), role("node", "trainer", **container)]
    spec = {"template": {"spec": {"replicatedJobs": roles}}}
    return of_kind(TRAINER, "ClusterTrainingRuntime", spec)


def patches(patch: Object) -> Object:
    roles = [{"name": "node", "template": {"spec": {"template": patch}}}]
    laid_over = {"template": {"spec": {"replicatedJobs": roles}}}
    return {"runtimePatches": [{"manager": "example.com/me", "trainingRuntimeSpec": laid_over}]}


def train_job(command: list[str] | None, patch: Object | None = None) -> Object:
    spec = {"runtimeRef": {"name": "x"}, "trainer": {"command": command}}
    return of_kind(TRAINER, "TrainJob", spec | patches(patch or template(name="node")))


def together(*objects: Object) -> str:
    return yaml.safe_dump_all(objects)


@pytest.mark.parametrize("own", [None, ["python", "own.py"]])
def test_a_train_job_gets_the_agent_through_its_runtime(own: list[str] | None) -> None:
    text, said = inject(together(train_job(own), runtime(command=["torchrun"])))
    job, changed = yaml.safe_load_all(text)
    data, node = pod_specs(changed)

    assert dig(job, "spec.trainer.command") == (own and [*AGENT, *own])
    assert dig(node, "containers.0.command") == [*AGENT, "torchrun"]
    assert "initContainers" not in data
    assert said == "skipped: ClusterTrainingRuntime x, data: it only prepares for the training\n"
    assert inject(text)[0] == text


def test_a_runtime_is_injected_once_and_its_train_jobs_one_by_one(tmp_path: Path) -> None:
    path, job = tmp_path / "runtime.yaml", together(train_job(["python"]))
    assert "those of ClusterTrainingRuntime x; put that in" in inject(job, status=1)[1]
    path.write_text(together(runtime()))
    assert "lacks the agent" in inject(job, f"--runtime={path}", status=1)[1]

    text, said = inject(path.read_text())
    assert "only a TrainJob that is injected too" in said
    assert inject(text)[0] == text
    path.write_text(json.dumps({"kind": "List", "items": [yaml.safe_load(text)]}))
    text, said = inject(job, f"--runtime={path}")
    assert (dig(yaml.safe_load(text), "spec.trainer.command"), said) == ([*AGENT, "python"], "")
    assert inject(text)[0] == text


@pytest.mark.parametrize(
    ("job", "message"),
    [
        (train_job(None), "neither it nor its runtime has a command"),
        (train_job(["tune", "run"]), "inject the runtime with --sidecar"),
        (train_job(["a"], {"metadata": {"annotations": FOLDER}}), "is on no writable volume"),
        (
            train_job(["a"], {"metadata": {"annotations": {"reclaimd.io/signal": "X"}}}),
            "not a signal",
        ),
        (
            merged(train_job(["a"]), {"metadata": {"annotations": {"reclaimd.io/class": "a"}}}),
            "no effect",
        ),
    ],
)
def test_a_train_job_that_could_not_work_is_refused(job: Object, message: str) -> None:
    assert message in inject(together(runtime(), job), status=1)[1]


def test_each_template_that_is_left_without_the_agent_is_named() -> None:
    plain = {"spec": {"containers": [{"name": "redis", "image": "redis"}]}}
    queued = {"metadata": {"labels": {"kueue.x-k8s.io/queue-name": "main"}}}
    cluster = {"headGroupSpec": {"template": template()}}
    text, said = inject(
        together(
            of_kind("apps/v1", "Deployment", {"template": plain}),
            of_kind(
                "ray.io/v1", "RayJob", {"rayClusterSpec": cluster, "submitterPodTemplate": plain}
            ),
            merged(of_kind("example.com/v1", "Spark", {"image": "spark"}), queued),
            of_kind("v1", "ConfigMap", {}),
            train_job(["python"], {"metadata": {"labels": {"a": "b"}}}),
        )
    )

    assert [line.split(": ")[:2] for line in said.splitlines()] == [
        ["skipped", name]
        for name in ("RayJob x, submitterPodTemplate", "Spark x", "TrainJob x", "Deployment x")
    ]
    specs = pod_specs(list(yaml.safe_load_all(text)))
    assert ["initContainers" in spec for spec in specs] == [False, True, False]


@pytest.mark.parametrize("flags", [[], ["--sidecar"]])
def test_no_user_is_named_unless_the_job_names_one(flags: list[str]) -> None:
    """OpenShift refuses any but the one that it assigns."""
    assert "runAsUser" not in inject(json.dumps(pod()), *flags)[0]
    for own, used in ((1000, 1000), (0, 65532)):
        result = json.loads(inject(json.dumps(pod(securityContext={"runAsUser": own})), *flags)[0])
        assert dig(result, "spec.initContainers.0.securityContext.runAsUser") == used


@pytest.mark.parametrize("flags", [[], pytest.param(["--sidecar"], marks=pytest.mark.long)])
def test_a_train_job_with_its_own_command_and_volume_saves_and_resumes(
    cohort: Cohort, flags: list[str]
) -> None:
    owner, borrower = lend(cohort)
    shared, job = kinds.manifests(cohort, borrower, "TrainJob", "loan", 8, grace=30)
    (spec,) = pod_specs(shared)
    mounts = {"name": "node", "volumeMounts": spec["containers"][0].pop("volumeMounts")}
    patch = {
        "metadata": {"annotations": {"reclaimd.io/checkpoint-dir": "/checkpoints"}},
        "spec": {"volumes": spec.pop("volumes"), "containers": [mounts]},
    }
    script = WRAPPED.replace("/example/", f"{PROJECT}/deploy/examples/")
    command = ["sh", "-c", f"{READ_RESUME_FILE}\n{script}" if flags else script]
    job = merged(job, {"spec": {"trainer": {"command": command}, **patches(patch)}})
    text, _ = inject(together(shared, job), *flags)
    loan = kinds.create(cohort, list(yaml.safe_load_all(text)))
    wait_for("its agent", lambda: dig(loan.agents(), "0.status.startedAt"), detail=loan.describe)
    loan.wait_running()

    claim = cohort.submit(owner, "claim", 8)
    claim.wait_running()
    saved = dig(loan.wait_for_phase("Released"), "status.checkpoint")
    assert saved["verdict"] == "Valid"
    claim.delete()
    assert dig(loan.wait_for_phase("Resumed"), "status.resume.step") == saved["step"]
