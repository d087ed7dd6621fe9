"""reclaimd's command line, probes, metrics and logs."""

import json
import re
import socket
import subprocess
from pathlib import Path

import pytest
from contract import lend, run_listener, save

from lab import Cohort, Lab, seconds, wait_for
from lab.scene import run

NAME = r"[a-z_][a-z0-9_]*"
LABEL = rf'{NAME}="(?:[^"\\\n]|\\["\\n])*"'
SAMPLE = re.compile(rf"({NAME})(\{{{LABEL}(?:,{LABEL})*\}})? (\S+)")


def reclaimd(folder: Path, *arguments: str) -> subprocess.CompletedProcess[str]:
    """Its kubeconfig does not exist, so it can reach no cluster but one that a test names."""
    command = ["reclaimd", f"--kubeconfig={folder / 'missing'}", *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=60)


def standby(lab: Lab) -> str:
    leader = lab.reclaimd.wait_for_leader()
    return wait_for("a standby", lambda: set(lab.reclaimd.pids()) - {leader}).pop()


def assert_valid_exposition(text: str) -> None:
    """Prometheus' text format: each family once, in one piece, under its HELP and TYPE."""
    assert text.endswith("\n")
    preamble, *families = text.split("# HELP ")
    assert preamble == ""
    names = []
    for family in families:
        described, typed, *samples = family.splitlines()
        name, words = described.split(" ", 1)
        assert words
        kind = "counter" if name.endswith("_total") else "gauge"
        if name == "reclaimd_gate_seconds":
            kind = "histogram"
        assert typed == f"# TYPE {name} {kind}"
        parts = ("_bucket", "_sum", "_count") if kind == "histogram" else ("",)
        series = []
        for sample in samples:
            match = SAMPLE.fullmatch(sample)
            assert match, sample
            assert match[1] in [name + part for part in parts]
            assert float(match[3]) >= 0
            series.append(match.group(1, 2))
        assert len(series) == len(set(series))
        names.append(name)
    assert len(names) == len(set(names))


def test_help_names_every_flag_and_gives_an_example(tmp_path: Path) -> None:
    result = reclaimd(tmp_path, "--help")
    assert (result.returncode, result.stderr) == (0, "")
    for words in ("--kubeconfig", "--namespace", "--listen HOST:PORT", "--log-level", "Example:"):
        assert words in result.stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--colour"], '"--colour" is no flag'),
        (["-x"], '"-x" is no flag'),
        (["stray"], '"stray" is no flag'),
        (["--namespace"], '"--namespace" needs a value'),
        (["--namespace="], "needs a value"),
        (["--listen=8080"], "give --listen HOST:PORT"),
        (["--listen=127.0.0.1:65536"], "give --listen HOST:PORT"),
        (["--log-level=loud"], "use debug, info, warn or error"),
        (["--log-level=\x1b[2J"], "is no log level"),
    ],
)
def test_misuse_exits_2_and_says_why(tmp_path: Path, arguments: list[str], message: str) -> None:
    result = reclaimd(tmp_path, *arguments)
    assert (result.returncode, result.stdout) == (2, "")
    assert message in result.stderr
    assert "\x1b" not in result.stderr


def test_a_missing_kubeconfig_is_named(tmp_path: Path) -> None:
    result = reclaimd(tmp_path)
    assert result.returncode == 1
    assert str(tmp_path / "missing") in json.loads(result.stderr)["error"]


def test_a_port_that_is_taken_is_named(lab: Lab, tmp_path: Path) -> None:
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        flags = (f"--kubeconfig={lab.kubeconfig}", "--namespace=none", f"--listen=127.0.0.1:{port}")
        result = reclaimd(tmp_path, *flags)
    assert result.returncode == 1
    assert f"cannot listen on port {port}" in json.loads(result.stderr.splitlines()[-1])["error"]


def test_the_leader_and_its_standby_are_both_healthy_and_ready(lab: Lab) -> None:
    roles = {lab.reclaimd.wait_for_leader(): "leading\n", standby(lab): "standing by\n"}

    def answers(path: str) -> dict[str, tuple[int, str]]:
        return {pod: lab.reclaimd.get(path, pod) for pod in roles}

    def both_ready() -> bool:
        deployment = lab.api.get("Deployment", "reclaimd", lab.reclaimd.namespace)
        return bool(deployment["status"]["readyReplicas"] == 2)

    wait_for("the Deployment to be ready", both_ready)
    wait_for(
        "each to say what it does",
        lambda: answers("/readyz") == {pod: (200, role) for pod, role in roles.items()},
        detail=lambda: answers("/readyz"),
    )
    assert answers("/healthz") == dict.fromkeys(roles, (200, "ok\n"))
    assert [status for status, _ in answers("/other").values()] == [404, 404]
    assert [lab.reclaimd.metrics(pod)["reclaimd_leader"] for pod in roles] == [1, 0]
    for _, text in answers("/metrics").values():
        assert_valid_exposition(text)


def test_the_metrics_follow_a_recall(lab: Lab, cohort: Cohort) -> None:
    def wait_for_gauges(**wanted: int) -> None:
        def gauges() -> dict[str, float]:
            metrics = lab.reclaimd.metrics()
            return {name: metrics[f'reclaimd_{name}{{cohort="{cohort.name}"}}'] for name in wanted}

        wait_for(f"the gauges to be {wanted}", lambda: gauges() == wanted, detail=gauges)

    def health_of_watches() -> set[float]:
        metrics = lab.reclaimd.metrics()
        return {v for key, v in metrics.items() if key.startswith("reclaimd_watch_healthy")}

    wait_for("every watch to be healthy", lambda: health_of_watches() == {1})
    answers_before = lab.reclaimd.metrics()["reclaimd_gate_seconds_count"]
    owner, borrower = lend(cohort, 9)
    loan = run_listener(cohort, borrower, "loan", 8)
    cohort.submit(borrower, "unknown", 1, annotations={"reclaimd.io/class": "none"})
    wait_for_gauges(enforcing=1, paused=0, loans=1, claims=0, victims=0, holds=1, fences=0)

    claim = cohort.submit(owner, "claim", 8)
    wait_for_gauges(loans=1, claims=1, claims_at_risk=0, victims=1, fences=1)
    save(loan)
    claim.wait_for_verdict("Kept")
    wait_for_gauges(loans=0, claims=0, victims=0, holds=1, fences=0)

    metrics = lab.reclaimd.metrics()
    for reason in ("NoticeGiven", "CheckpointVerified", "Evicted"):
        series = f'reclaimd_transitions_total{{cohort="{cohort.name}",reason="{reason}"}}'
        assert metrics[series] == 1
    assert metrics["reclaimd_gate_seconds_count"] >= answers_before + 2
    assert metrics["reclaimd_gate_seconds_sum"] > 0
    assert_valid_exposition(lab.reclaimd.get("/metrics")[1])


def test_the_log_is_one_json_object_a_line_and_tells_a_recall_in_order(
    lab: Lab, cohort: Cohort
) -> None:
    owner, borrower = lend(cohort, notice="1s")
    forged = '"}\n{"level":"error"}\n'
    cohort.submit(borrower, "forger", annotations={"reclaimd.io/class": forged}).wait_held()
    loan = run(cohort, borrower, "loan", 8)
    claim = run(cohort, owner, "claim", 8)
    loan.wait_for_report("Evicted")

    lines = lab.reclaimd.logs().split("\n")[:-1]
    records = [json.loads(line) for line in lines if not line.startswith("lab: ")]  # the node's
    for record in records:
        assert record["program"] == "reclaimd"
        assert record["level"] in ("info", "warn", "error")
        assert record["message"]
    story = [r for r in records if (r.get("namespace"), r.get("name")) == (loan.namespace, "loan")]
    steps = ["Admitted", "RecallPlanned", "NoticeGiven", "Evicted"]
    assert [record["message"] for record in story][:4] == steps
    assert {record["cohort"] for record in story} == {cohort.name}
    assert seconds(story[0]["time"]) < claim.submitted_at < seconds(story[1]["time"])
