"""`kubectl reclaim inject`: on files, and then with the result in the lab."""

import difflib
import json
import subprocess
import sys
from collections.abc import Callable
from typing import Any

import pytest
import yaml
from chart import restrict
from contract import lend
from injection import (
    AGENT,
    IMAGE,
    READ_RESUME_FILE,
    WRAPPED,
    inject,
    of_kind,
    pod,
    pod_specs,
    template,
)

from lab import PROJECT, Cohort, Lab, Object, dig, wait_for
from lab.job import job_manifest

JOB = """\
# Résumé of the run ✓
apiVersion: batch/v1
kind: Job
metadata: {name: train}
spec:
  template:
    metadata:
      annotations:
        reclaimd.io/checkpoint-dir: /ckpt   # survives
    spec:
      restartPolicy: Never
      volumes:
      - name: code
        configMap: {name: code, defaultMode: 0755, optional: yes}
      - {name: saved, persistentVolumeClaim: {claimName: saved}}

      # The trainer.
      containers:
      - name: train
        image: "train:1"
        volumeMounts:
        - {name: saved, mountPath: /ckpt}
        env:
        - {name: RECLAIM_SIGNAL, value: '10'} # ours
        resources:
          limits: {nvidia.com/gpu: 8, memory: 64Gi}
        command:
        - sh
        - -c
        - |
          python train.py  # not a comment
  backoffLimit: 0
"""


def without_agent(value: Any) -> Any:
    """What is left once all that inject may add is taken away, and empty lists with it."""
    if isinstance(value, dict):
        kept = {key: without_agent(each) for key, each in value.items()}
        return {key: each for key, each in kept.items() if each not in ([], None)}
    if not isinstance(value, list):
        return value
    items = value[3:] if value[:3] == AGENT else value
    ours = ("reclaim-", "RECLAIM_")
    return [without_agent(i) for i in items if not str(dig(i, "name")).startswith(ours)]


KINDS = [
    pod(env=None),
    of_kind("batch/v1", "Job", {"template": template(args=["--lr", "1e-3", "🚀é", r"\ud83d"])}),
    of_kind(
        "jobset.x-k8s.io/v1alpha2",
        "JobSet",
        {
            "replicatedJobs": [
                {"name": n, "template": {"spec": {"template": template()}}} for n in "ab"
            ]
        },
    ),
    of_kind(
        "kubeflow.org/v1",
        "PyTorchJob",
        {"pytorchReplicaSpecs": {role: {"template": template()} for role in ("Master", "Worker")}},
    ),
    of_kind(
        "ray.io/v1",
        "RayJob",
        {
            "rayClusterSpec": {
                "headGroupSpec": {"template": template(command=None)},
                "workerGroupSpecs": [{"groupName": "gpu", "template": template(command=None)}],
            }
        },
    ),
    of_kind(
        "ray.io/v1", "RayService", {"rayClusterConfig": {"headGroupSpec": {"template": template()}}}
    ),
    of_kind("apps/v1", "StatefulSet", {"template": template()}),
    of_kind(
        "leaderworkerset.x-k8s.io/v1",
        "LeaderWorkerSet",
        {"leaderWorkerTemplate": {"leaderTemplate": template(), "workerTemplate": template()}},
    ),
    of_kind("example.com/v1", "Unheard", {"stages": [{"tasks": [{"pod": template()}]}]}),
]

SPELLINGS: dict[str, Callable[[Object], str]] = {
    "block": yaml.safe_dump,
    "wide": lambda o: yaml.safe_dump(o, indent=4, default_flow_style=None).rstrip(),
    "windows": lambda o: "\ufeff" + yaml.safe_dump(o, line_break="\r\n").replace(" null", ""),
    "flow": lambda o: yaml.safe_dump(o, default_flow_style=True),
    "json": json.dumps,
    "json-indented": lambda o: json.dumps(o, indent="\t"),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_pod_of_every_kind_gets_the_agent_once(spelling: str) -> None:
    load: Callable[[str], Any] = json.loads if "json" in spelling else yaml.safe_load
    for given in KINDS:
        text, warnings = inject(SPELLINGS[spelling](given))
        result = load(text)
        assert warnings == ""
        assert without_agent(result) == without_agent(given)
        assert len(pod_specs(result)) == len(pod_specs(given)) > 0
        for spec in pod_specs(result):
            assert spec["initContainers"][0]["image"] == IMAGE
            if given["kind"].startswith("Ray"):
                assert spec["initContainers"][1]["command"] == [AGENT[0], "sidecar"]
            else:
                assert spec["containers"][0]["command"] == [*AGENT, "python", "train.py"]
        assert inject(text) == (text, "")


@pytest.mark.parametrize("flags", [[], ["--sidecar"]])
def test_lines_are_only_added(flags: list[str]) -> None:
    text, _ = inject(JOB, *flags)
    changes = difflib.ndiff(JOB.splitlines(), text.splitlines())
    assert [line for line in changes if line.startswith("-")] == []
    spec = dig(yaml.safe_load(text), "spec.template.spec")
    assert [each["name"] for each in spec["containers"][0]["env"]].count("RECLAIM_SIGNAL") == 1
    assert spec["initContainers"][0]["resources"] == {"limits": {"memory": "64Gi"}}


def test_other_objects_pass_through_documents_and_lists() -> None:
    other = of_kind("v1", "Service", {"ports": [{"port": 80}]})
    listed = {"apiVersion": "v1", "kind": "List", "items": [other, pod()]}
    text, _ = inject(f"---\n{yaml.safe_dump(other)}---\n---\n{yaml.safe_dump(listed)}---\n{JOB}")
    documents = list(yaml.safe_load_all(text))
    assert documents[0] == documents[2]["items"][0] == other
    assert ["initContainers" in spec for spec in pod_specs(documents)] == [True, True]


def test_a_template_that_roles_share_stays_shared() -> None:
    roles = dict.fromkeys(("Master", "Worker"), {"template": template()})  # noqa: RUF024
    given = of_kind("kubeflow.org/v1", "PyTorchJob", {"pytorchReplicaSpecs": roles})
    text, warnings = inject(yaml.safe_dump(given))
    assert (text.count("reclaim-install"), warnings) == (1, "")
    assert ["initContainers" in spec for spec in pod_specs(yaml.safe_load(text))] == [True, True]


def test_an_anchor_is_written_out_where_it_would_change_another_container() -> None:
    helper = "      - {name: logs, image: logs, env: *env, args: ['no', '007', \"a\\Lb\"]}\n"
    given = JOB.replace("env:", "env: &env").replace("  backoff", f"{helper}  backoff")
    text, warnings = inject(given)
    before, after = yaml.safe_load(given), yaml.safe_load(text)
    assert "without its comments and anchors" in warnings
    assert without_agent(after) == without_agent(before)
    assert pod_specs(after)[0]["containers"][1] == pod_specs(before)[0]["containers"][1]


def test_utf_16_is_read() -> None:
    assert yaml.safe_load(inject(JOB.encode("utf-16"))[0]) == yaml.safe_load(inject(JOB)[0])


def test_a_sidecar_is_given_no_gpu_by_its_image_or_by_the_jobs_variables() -> None:
    own = {"name": "NVIDIA_VISIBLE_DEVICES", "value": "all"}
    spec = json.loads(inject(json.dumps(pod(env=[own])), "--sidecar")[0])["spec"]
    sidecars = [each for each in spec["initContainers"][1]["env"] if each["name"] == own["name"]]
    assert sidecars == [own | {"value": "void"}]
    assert own in spec["containers"][0]["env"]


@pytest.mark.parametrize("asks", [{"limits": {"nvidia.com/gpu": 1}}, {"claims": [{"name": "g"}]}])
def test_the_job_is_the_container_with_the_devices(asks: Object) -> None:
    given = pod()
    given["spec"]["containers"] += template(name="second", resources=asks)["spec"]["containers"]
    containers = json.loads(inject(json.dumps(given))[0])["spec"]["containers"]
    assert [each["command"][0] for each in containers] == ["python", AGENT[0]]


def test_a_container_can_be_named() -> None:
    given = pod()
    given["spec"]["containers"].append(given["spec"]["containers"][0] | {"name": "second"})
    assert "--container" in inject(json.dumps(given), status=1)[1]
    assert "no pod has a container third" in inject(json.dumps(given), "-cthird", status=1)[1]
    containers = json.loads(inject(json.dumps(given), "-c", "second")[0])["spec"]["containers"]
    assert [each["command"][0] for each in containers] == ["python", AGENT[0]]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (pod(command=None, args=["x"]), "container main has no command, and only its image knows"),
        (pod(command=[]), "Set command to the image's ENTRYPOINT"),
        (pod(command="python train.py"), "command must be a list of words"),
        (pod(env={"A": "b"}), "env must be a list of maps"),
        (pod(volumeMounts=[{"mountPath": "/reclaim"}]), "needs the mountPath /reclaim"),
        (of_kind("batch/v1", "Job", {}), "Job x: it has no spec.template"),
        (of_kind("v1", "Pod", {}), "it has no containers"),
        (of_kind("ray.io/v1", "RayJob", {"clusterSelector": {}}), "a cluster that runs already"),
        (of_kind("apps/v1", "Deployment", {"template": {"spec": {}}}), "it has no containers"),
        (of_kind("batch/v1", "job", {}), 'but kind "job" of apiVersion "batch/v1"'),
    ],
)
def test_a_refusal_says_what_to_do(given: Object, message: str) -> None:
    assert message in inject(yaml.safe_dump(given), status=1)[1]


def annotated(*lines: str) -> str:
    """JOB with these in the place of its annotation, from line 9 on."""
    return JOB.replace("reclaimd.io/checkpoint-dir: /ckpt", "\n        ".join(lines))


def with_volume(source: str) -> str:
    return JOB.replace("persistentVolumeClaim: {claimName: saved}", source)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("reclaimd.io/signal: SIGUSR", '"SIGUSR" is not a signal'),
        ("reclaimd.io/signal: SIGKILL", "no job can handle"),
        ("reclaimd.io/signal: 10", "put its value in quotes"),
        ("reclaimd.io/recipe: no", "put its value in quotes"),
        ("reclaimd.io/verify-command: [python, latest.py]", "put its value in quotes"),
        ("reclaimd.io/signal-target: leafs", "use child or leaves"),
        ("reclaimd.io/save: automatic", "use job, auto or snapshot"),
        ("reclaimd.io/signals: SIGUSR1", "did you mean reclaimd.io/signal?"),
        ("reclaim.io/signal: SIGUSR1", "did you mean reclaimd.io/signal?"),
        ("reclaimd.io/checkpointDir: /ckpt", "did you mean reclaimd.io/checkpoint-dir?"),
        ("reclaimd.io/notice: 5m", "reclaimd.io/ has class, recipe, checkpoint-dir"),
        ("reclaimd.io/evict-at: '2027-03-01T09:00:00Z'", "only reclaimd"),
        ("reclaimd.io/class: best effort", "is not a valid name"),
        ("reclaimd.io/checkpoint-pattern: /ckpt/*.pt", ""),
        ("reclaimd.io/checkpoint-dir: ckpt", "is no plain absolute path"),
        ("reclaimd.io/checkpoint-dir: /ckpt2", "is on no writable volume"),
        ("reclaimd.io/checkpoint-dir: s3://runs/7", "give reclaimd.io/verify-command instead"),
        ("""reclaimd.io/verify-command: "['python', 'latest.py']\"""", "no JSON list"),
        ("""reclaimd.io/verify-command: '[ "python", 3 ]'""", "no JSON list"),
        ("""reclaimd.io/verify-command: python -c "print(1)""", "never closed"),
        ("reclaimd.io/verify-command: ' '", "names no program"),
    ],
)
def test_a_wrong_annotation_is_refused_with_its_line_and_cause(line: str, message: str) -> None:
    said = inject(annotated(line), status=1)[1]
    assert f"line 9: {line.split(': ')[0]}: " in said
    assert message in said


@pytest.mark.parametrize(
    ("given", "message"),
    [
        (JOB.replace("/ckpt}", "/ckpt, readOnly: true}"), "on no writable volume"),
        (
            with_volume("persistentVolumeClaim: {claimName: a, readOnly: true}"),
            "no writable volume",
        ),
        (with_volume("emptyDir: {}"), "dies with its pod"),
        (JOB.replace("'10'", "SIGUSR"), 'RECLAIM_SIGNAL: "SIGUSR" is not a signal'),
        (JOB.replace("train}", "train, annotations: {reclaimd.io/class: a}}"), "line 4: reclaimd"),
        (JOB.replace("annotations:", "labels:"), "move it to metadata.annotations"),
        (JOB.replace("  reclaimd.io", "reclaimd.io"), "move it to metadata.annotations"),
    ],
    ids=["mount", "claim", "emptyDir", "variable", "on-the-job", "label", "indented"],
)
def test_an_annotation_that_could_not_work_where_it_stands_is_refused(
    given: str, message: str
) -> None:
    assert message in inject(given, status=1)[1]


def test_annotations_are_checked_on_a_job_that_has_the_agent_and_across_its_roles() -> None:
    assert "no writable" in inject(inject(JOB)[0].replace("dir: /ckpt", "dir: /x"), status=1)[1]
    roles = {name: {"template": template()} for name in ("Master", "Worker")}
    for name, role in roles.items():
        role["template"]["metadata"]["annotations"]["reclaimd.io/class"] = name
    given = of_kind("kubeflow.org/v1", "PyTorchJob", {"pytorchReplicaSpecs": roles})
    assert "a job has one class" in inject(yaml.safe_dump(given), status=1)[1]


@pytest.mark.parametrize(
    "line",
    [
        "reclaimd.io/signal: usr1",
        "reclaimd.io/signal: '10'",
        "reclaimd.io/signal: ''",
        "reclaimd.io/recipe: 1.2.3",
        "reclaimd.io/checkpoint-pattern: '**/last*.pt'",
        "example.com/signals: whatever",
        "reclaimd.io/verify-command: python3 /app/latest.py s3://runs/7",
        """reclaimd.io/verify-command: '[ "python3", "latest.py" ]'""",
        """reclaimd.io/verify-command: '[ "$A" = b ] && echo "it''s" 3'""",
        """reclaimd.io/verify-command: echo "$(echo "it's")" 3""",
    ],
)
def test_what_the_agent_takes_is_accepted_in_silence(line: str) -> None:
    assert inject(annotated("reclaimd.io/checkpoint-dir: /ckpt/run-1/", line))[1] == ""


def test_saving_for_a_job_needs_a_folder_and_the_wrapper() -> None:
    whole = annotated("reclaimd.io/checkpoint-dir: /ckpt", "reclaimd.io/save: auto")
    assert "metadata.annotations['reclaimd.io/save']" in inject(whole)[0]
    assert "remove it, or --sidecar" in inject(whole, "--sidecar", status=1)[1]
    assert "needs a folder" in inject(annotated("reclaimd.io/save: auto"), status=1)[1]


def test_what_would_defeat_the_hook_is_named() -> None:
    lines = "reclaimd.io/checkpoint-dir: /ckpt", "reclaimd.io/save: auto"
    hidden = annotated(*lines, "reclaimd.io/checkpoint-pattern: last.pt")
    assert "checkpoint-pattern would hide the saves" in inject(hidden, status=1)[1]
    for path, is_dropped in (("src", True), ("src:$PYTHONPATH", False)):
        job = annotated(*lines).replace("python train.py", f"PYTHONPATH={path} python train.py")
        assert ("replaces PYTHONPATH" in inject(job)[1]) == is_dropped


def test_a_copy_on_the_job_is_accepted_and_a_folder_that_may_work_is_only_warned_of() -> None:
    copy = "train, annotations: {reclaimd.io/checkpoint-dir: /ckpt}}"
    assert inject(JOB.replace("train}", copy))[1] == ""
    remote = annotated("reclaimd.io/checkpoint-dir: s3://runs", "reclaimd.io/verify-command: ./a")
    for given in (with_volume("hostPath: {path: /lustre}"), remote):
        assert "a class that requires checkpoints will not lend" in inject(given)[1]


@pytest.mark.parametrize("flags", [[], ["--sidecar"]])
def test_the_agents_container_is_given_the_pattern(flags: list[str]) -> None:
    spec = json.loads(inject(json.dumps(pod()), *flags)[0])["spec"]
    agent = spec["initContainers"][1] if flags else spec["containers"][0]
    sources = {each["name"]: dig(each, "valueFrom.fieldRef.fieldPath") for each in agent["env"]}
    expected = "metadata.annotations['reclaimd.io/checkpoint-pattern']"
    assert sources["RECLAIM_CHECKPOINT_PATTERN"] == expected


def test_a_job_can_write_its_word_where_its_sidecar_reads_it() -> None:
    spec = json.loads(inject(json.dumps(pod()), "--sidecar")[0])["spec"]
    for container in (spec["containers"][0], spec["initContainers"][1]):
        assert {"name": "RECLAIM_WORD_FILE", "value": "/reclaim/word"} in container["env"]


def test_what_would_make_the_agent_useless_is_warned_of() -> None:
    given: Object = pod() | {"metadata": {}}
    given["spec"]["automountServiceAccountToken"] = False
    warnings = inject(json.dumps(given))[1]
    assert "no checkpoint will count" in warnings
    assert "hears no notice" in warnings


def test_the_result_meets_the_restricted_standard(lab: Lab, cohort: Cohort) -> None:
    tenant = cohort.tenant("team", check=False)
    restrict(tenant)
    given = pod(
        securityContext={"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}
    )
    given["metadata"] |= {"name": "job", "namespace": tenant.namespace}
    given["spec"]["securityContext"] = {
        "runAsNonRoot": True,
        "seccompProfile": {"type": "RuntimeDefault"},
    }
    for flags in ([], ["--sidecar"]):
        command = ["kubectl", "create", "--dry-run=server", "--validate=strict", "-f", "-"]
        text = inject(yaml.safe_dump(given), *flags)[0]
        subprocess.run(command, input=text.encode(), env=lab.environment(), check=True)


TRAIN = f"{sys.executable} /example/train.py --step-seconds=0.02 --steps=1000000 --save-every=0"
JOBS = {
    "wrapped": ([], WRAPPED, "from /checkpoints/step-"),
    "beside": (["--sidecar"], f"{READ_RESUME_FILE}\nexec {TRAIN}", "resumed from step "),
    "beside-and-exits": (
        ["--sidecar"],
        f"{READ_RESUME_FILE}\n{WRAPPED}",
        "from /checkpoints/step-",
    ),
}


@pytest.mark.parametrize(
    "name", ["wrapped", "beside", pytest.param("beside-and-exits", marks=pytest.mark.long)]
)
def test_an_injected_job_is_recalled_and_resumes(cohort: Cohort, name: str) -> None:
    flags, script, resumed = JOBS[name]
    owner, borrower = lend(cohort)
    given = job_manifest(
        borrower,
        "loan",
        gpus=8,
        command=["sh", "-c", script],
        annotations={"reclaimd.io/checkpoint-dir": "/checkpoints"},
        env={"LD_LIBRARY_PATH": "/opt/lib"},
        grace=30 if name == "beside-and-exits" else 2,
    )
    spec = dig(given, "spec.template.spec")
    example = {"train.py": (PROJECT / "deploy/examples/train.py").read_text()}
    metadata = {"name": "example", "namespace": borrower.namespace}
    cohort.api.create(
        {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": example}
    )
    spec["volumes"].append({"name": "example", "configMap": {"name": "example"}})
    spec["containers"][0]["volumeMounts"].append({"name": "example", "mountPath": "/example"})
    text, _ = inject(yaml.safe_dump(given), *flags)
    loan = cohort.create_job(yaml.safe_load(text))
    wait_for("its agent", lambda: dig(loan.agents(), "0.status.startedAt"), detail=loan.describe)
    loan.wait_running()

    claim = cohort.submit(owner, "claim", 8)
    saved = loan.wait_for_phase("Evicted")["status"]["checkpoint"]
    assert saved["verdict"] == "Valid"
    claim.wait_for_verdict("Kept")
    claim.delete()
    loan.wait_for_output(f"{resumed}{saved['step']}\n")
    assert dig(loan.wait_for_phase("Resumed"), "status.resume.step") == saved["step"]
    assert not dig(loan.get(), "status.succeeded")
