"""promtool plays each alert, firing and not. No lab is needed."""

import re
from pathlib import Path
from typing import NamedTuple

import pytest
import yaml
from chart import helm_template, render
from release import output

from lab import NAMESPACE, PROJECT, Object
from lab.prometheus import RULES, program

ALERTS = {rule["alert"]: rule for rule in yaml.safe_load(RULES.read_text())["groups"][0]["rules"]}
ARCHIVE = {"enabled": True, "claimName": "records"}


class Case(NamedTuple):
    """Series have a sample a minute. At each minute in `firing`, just these alerts fire."""

    story: str
    series: dict[str, str]
    firing: dict[int, list[str]]


FLEET = 'cohort="fleet"'
MISSED = f'promises_total{{{FLEET}, class="gold", verdict="Missed"'
GOLD = f'PromiseMissed {FLEET}, class="gold"'
H100 = f'{FLEET}, flavor="h100", resource="nvidia.com/gpu"'
SUCCESS, INTERVAL = "archive_last_success_timestamp_seconds", "archive_interval_seconds"

CASES = [
    Case(
        "a promise is at risk for more than a moment",
        {f"claims_at_risk{{{FLEET}}}": "0 0 2 2 0", 'claims_at_risk{cohort="calm"}': "0x4"},
        {1: [], 2: [], 3: [f"PromiseAtRisk {FLEET}"], 4: []},
    ),
    Case(
        "a promise is missed, long after others were kept",
        {MISSED + "}": "0x20 1x30", MISSED.replace("Missed", "Kept") + "}": "0+1x50"},
        {10: [], 20: [], 22: [GOLD], 40: []},
    ),
    Case(
        "a new leader records a miss before it is first scraped",
        {MISSED + ', pod="a"}': "0x19 stale", MISSED + ', pod="b"}': "_x21 1x30"},
        {19: [], 22: [GOLD], 40: []},
    ),
    Case("a failed scrape is no new miss", {MISSED + "}": "3x29 stale 3x30"}, {31: [], 45: []}),
    Case(
        "an exposure lasts, through a change of leader",
        {
            f'exposure{{{H100}, pod="a"}}': "8x2 stale",
            f'exposure{{{H100}, pod="b"}}': "_x3 8x3 stale",
        },
        {4: [], 6: [f"Exposure {H100}"], 7: []},
    ),
    Case(
        "a cohort is paused and resumed",
        {f"paused{{{FLEET}}}": "0 1 0 1 1 1 0"},
        {1: [], 4: [], 5: [f"Paused {FLEET}"], 6: []},
    ),
    Case(
        "a queue keeps a policy from being enforced",
        {f"obstructed{{{FLEET}}}": "0 1x6 0"},
        {3: [], 7: [f"NotEnforcing {FLEET}"], 8: []},
    ),
    Case(
        "a policy's ConfigMap is replaced, and later deleted and put back",
        {f"policy_orphaned{{{FLEET}}}": "0 1 0 1x6 0"},
        {2: [], 6: [], 9: [f"PolicyOrphaned {FLEET}"], 10: []},
    ),
    Case(
        "a takeover, then only a standby, then no replica at all",
        {'leader{pod="a"}': "1 1 stale", 'leader{pod="b"}': "0 0 0 1 1 0 0 0 stale"},
        {1: [], 2: [], 4: [], 7: ["NoLeader"], 10: ["NoLeader"]},
    ),
    Case(
        "a watch stays broken",
        {'watch_healthy{kind="Pod"}': "1 0 1 0 0 0 1", 'watch_healthy{kind="Node"}': "1x6"},
        {1: [], 5: ['WatchBroken kind="Pod"'], 6: []},
    ),
    Case(
        "refused work is held for long, as it should be",
        {
            f"holds{{{FLEET}}}": "3x30",
            f"fences{{{FLEET}}}": "0x30",
            f"oldest_hold_seconds{{{FLEET}}}": "90000+60x30",
            f"oldest_eviction_seconds{{{FLEET}}}": "0x30",
        },
        {30: []},
    ),
    Case(
        "Kueue does not evict what is held",
        {f"oldest_eviction_seconds{{{FLEET}}}": "0+60x20 0"},
        {10: [], 20: [f'StrandedHold {FLEET}, cause="Kueue"'], 21: []},
    ),
    Case(
        "the last leader leaves a hold in one cohort, a fence in another, and nothing in a third",
        {
            'leader{pod="a"}': "1 1 1 stale _x20 1",
            f"holds{{{FLEET}}}": "0 1 1 stale",
            f"fences{{{FLEET}}}": "0 0 0 stale",
            'holds{cohort="fenced"}': "0 0 0 stale",
            'fences{cohort="fenced"}': "0 0 1 stale",
            'holds{cohort="calm"}': "4 4 0 stale",
            'fences{cohort="calm"}': "0 0 0 stale",
        },
        {
            5: ["NoLeader"],
            20: [
                "NoLeader",
                f'StrandedHold {FLEET}, cause="NoLeader"',
                'StrandedHold cohort="fenced", cause="NoLeader"',
            ],
            24: [],
        },
    ),
    Case(
        "receipts of both kinds pile up, through a change of leader, and are then pruned",
        {
            'stored_receipts{kind="StartReceipt", pod="a"}': "40000x19 stale",
            'stored_receipts{kind="StartReceipt", pod="b"}': "_x22 40000x27 900",
            'stored_receipts{kind="ReclaimReceipt", pod="a"}': "10000x9 10001x9 stale",
            'stored_receipts{kind="ReclaimReceipt", pod="b"}': "_x22 10001x28",
        },
        {35: [], 41: ["ReceiptsPilingUp"], 50: []},
    ),
    Case("the archiver keeps up", {SUCCESS: "0+60x40", INTERVAL: "300x40"}, {40: []}),
    Case(
        "the store is down for a while",
        {SUCCESS: "0+60x5 300x34 2460", INTERVAL: "300x41"},
        {30: [], 40: ["ArchiveBehind"], 41: []},
    ),
    Case(
        "the archiver dies",
        {SUCCESS: "0+60x5 stale", INTERVAL: "300x5 stale"},
        {30: [], 40: ["ArchiveBehind"]},
    ),
    Case(
        "the archiver restarts, and its first pass is slow",
        {SUCCESS: "0+60x20 0x19", INTERVAL: "300x40"},
        {40: []},
    ),
    Case(
        "an archived receipt is edited, and then deleted",
        {"archive_edited_receipts": "0 1 1 0"},
        {0: [], 2: ['ArchiveDisagrees cause="Edited"'], 3: []},
    ),
    Case(
        "an archiver misses a segment before it is first scraped, and later another",
        {"archive_unmarked_total": "5x61 9", "leader": "1x62"},
        {1: ['ArchiveDisagrees cause="Lost"'], 61: [], 62: ['ArchiveDisagrees cause="Lost"']},
    ),
]


def promtool_test(case: Case, extra_labels: str = "") -> Object:
    series = dict(case.series)
    if not any(name.startswith("leader") for name in series):
        series["leader"] = "1x60"

    def sample(alert: str) -> Object:
        name, _, labels = alert.partition(" ")
        severity = ALERTS[f"Reclaimd{name}"]["labels"]["severity"]
        fixed = f'alertname="Reclaimd{name}", alertstate="firing", severity="{severity}"'
        every = ", ".join(filter(None, [fixed, labels, extra_labels]))
        return {"labels": f"ALERTS{{{every}}}", "value": 1}

    return {
        "name": case.story,
        "interval": "1m",
        "input_series": [{"series": f"reclaimd_{s}", "values": v} for s, v in series.items()],
        "promql_expr_test": [
            {
                "expr": 'ALERTS{alertstate="firing"}',
                "eval_time": f"{minute}m",
                "exp_samples": [sample(alert) for alert in alerts],
            }
            for minute, alerts in case.firing.items()
        ],
    }


def play(rules: Path, tests: list[Object], folder: Path) -> None:
    plan = {"rule_files": [str(rules)], "evaluation_interval": "30s", "tests": tests}
    (folder / "tests.yaml").write_text(yaml.safe_dump(plan))
    output(program("promtool"), "test", "rules", folder / "tests.yaml")


def test_each_alert_fires_when_it_should_and_only_then(tmp_path: Path) -> None:
    play(RULES, [promtool_test(case) for case in CASES], tmp_path)


def test_each_alert_is_played_is_documented_and_says_what_to_do() -> None:
    page = (PROJECT / "docs/reference/monitoring.md").read_text()
    played = [alert for case in CASES for alerts in case.firing.values() for alert in alerts]
    for name, rule in ALERTS.items():
        labels = next(each for each in played if f"Reclaimd{each}".split()[0] == name)
        assert f"- `{name}`: " in page
        assert rule["annotations"].keys() == {"summary", "action"}
        for label in re.findall(r"\$labels\.(\w+)", str(rule["annotations"])):
            assert f'{label}="' in labels, name


def rendered_rules(archive: bool, **settings: object) -> Object:
    values = {
        "monitoring": {"prometheusRule": {"enabled": True, **settings}},
        **({"archive": ARCHIVE} if archive else {}),
    }
    (rule,) = render(values, "PrometheusRule")
    return dict(rule["spec"])


def test_the_charts_rules_also_miss_an_archiver_that_never_came_up(tmp_path: Path) -> None:
    rules = rendered_rules(archive=True, alertLabels={"team": "gpu"})
    (tmp_path / "rules.yaml").write_text(yaml.safe_dump(rules))
    cases = [case for case in CASES if SUCCESS in case.series and "dies" not in case.story]
    cases.append(Case("there is no archiver", {}, {10: [], 20: ["ArchiveBehind"]}))
    labels = f'namespace="{NAMESPACE}", team="gpu"'
    play(tmp_path / "rules.yaml", [promtool_test(case, labels) for case in cases], tmp_path)


def test_the_chart_holds_the_files_rules_less_those_that_are_not_wanted() -> None:
    rules = rendered_rules(archive=False, disabled=["ReclaimdPaused"])["groups"][0]["rules"]
    assert rules == [
        {**rule, "labels": {**rule["labels"], "namespace": NAMESPACE}}
        for name, rule in ALERTS.items()
        if not name.startswith(("ReclaimdPaused", "ReclaimdArchive"))
    ]


@pytest.mark.parametrize("name", ["Paused", "ReclaimdPause"])
def test_disabling_an_alert_that_does_not_exist_is_refused(name: str) -> None:
    result = helm_template(
        {"monitoring": {"prometheusRule": {"enabled": True, "disabled": [name]}}}
    )
    assert result.returncode != 0
    assert f"there is no alert {name}; there are ReclaimdPromiseAtRisk" in result.stderr


def test_the_service_monitor_finds_the_metrics_of_every_deployment() -> None:
    values = {
        "monitoring": {"labels": {"release": "stack"}, "serviceMonitor": {"enabled": True}},
        "archive": ARCHIVE,
    }
    objects = [obj for obj in yaml.safe_load_all(helm_template(values).stdout) if obj]
    monitors, services, deployments = (
        [obj for obj in objects if obj["kind"] == kind]
        for kind in ("ServiceMonitor", "Service", "Deployment")
    )
    (monitor,) = monitors
    (endpoint,) = monitor["spec"]["endpoints"]
    assert monitor["metadata"]["labels"]["release"] == "stack"
    assert len(deployments) == 2

    for deployment in deployments:
        pod = deployment["spec"]["template"]
        (service,) = (
            each
            for each in services
            if each["spec"]["selector"].items() <= pod["metadata"]["labels"].items()
        )
        ports = {port["name"]: port["targetPort"] for port in service["spec"]["ports"]}
        wanted = monitor["spec"]["selector"]["matchLabels"]
        assert wanted.items() <= service["metadata"]["labels"].items()
        # deploy/monitoring/prometheus.yaml goes by this name too.
        assert ports[endpoint["port"]] == pod["spec"]["containers"][0]["ports"][0]["name"] == "http"
