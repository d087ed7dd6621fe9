"""`report` and `terms` over files of receipts, against sums that are worked out here."""

import copy
import csv
import io
import json
import re
import subprocess
from collections import Counter
from collections.abc import Callable, Iterable
from decimal import ROUND_HALF_UP, Decimal
from itertools import pairwise
from pathlib import Path
from typing import Any

import pytest
from browser import look_at

from bench import receipts as made_up
from bench.report import cost_of
from lab import PROJECT, Object, dig, seconds

DAYS = 5
HOSTILE = "=1+1,\"<img src=x onerror=alert(1)>\"</svg><script>alert('&amp;')</script>"


@pytest.fixture(scope="module")
def records() -> list[Object]:
    return list(made_up.records(DAYS))


def save(path: Path, records: Iterable[Object]) -> Path:
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def plugin(*arguments: str | Path, status: int = 0) -> subprocess.CompletedProcess[str]:
    command = ["kubectl-reclaim", *map(str, arguments), "--kubeconfig=/dev/null"]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert result.returncode == status, result.stderr
    return result


def report(file: Path, *flags: str | Path, status: int = 0) -> str:
    return plugin("report", "--no-cluster", "--archive", file, *flags, status=status).stdout


def of_kind(records: list[Object], kind: str) -> list[Object]:
    return [record for record in records if record["kind"] == kind]


def dues_on(records: list[Object]) -> dict[str, Decimal]:
    dues: dict[str, Decimal] = {}
    for record in records:
        if billing := dig(record, "status.billing"):
            account = record["spec"].get("account", record["spec"]["clusterQueue"])
            due = Decimal(billing.get("charge", 0)) - Decimal(billing.get("credit", 0))
            dues[account] = dues.get(account, 0) + due
    return dues


def dues_in(*invoices: str) -> dict[str, Decimal]:
    dues: dict[str, Decimal] = {}
    for invoice in invoices:
        for row in csv.DictReader(io.StringIO(invoice)):
            dues[row["account"]] = dues.get(row["account"], 0) + Decimal(row["amount"])
    return dues


def gpu_hours(records: list[Object], ownership: str) -> float:
    return (
        sum(
            int(dig(run, "usage.0.quantity"))
            * (seconds(run["endedAt"]) - seconds(run["startedAt"]))
            for record in records
            for run in dig(record, "status.runs", [])
            if run["ownership"] == ownership
        )
        / 3600
    )


def number(text: str) -> float:
    return float(text.replace(",", "").removesuffix("%"))


def with_hostile_names(miss: Object) -> Object:
    miss = copy.deepcopy(miss)
    miss["metadata"] |= {"name": HOSTILE, "namespace": HOSTILE}
    miss["spec"] |= dict.fromkeys(("account", "clusterQueue", "class"), HOSTILE)
    miss["spec"]["job"]["name"] = miss["status"]["failure"]["reason"] = HOSTILE
    miss["status"]["billing"]["currency"] = miss["status"]["estimates"][0]["reason"] = HOSTILE
    miss["status"]["runs"][0] |= {"currency": HOSTILE, "class": HOSTILE}
    return miss


def misses_of(records: list[Object]) -> list[Object]:
    return [record for record in records if dig(record, "status.verdict") == "Missed"]


def check_promises(seen: Object, records: list[Object]) -> None:
    starts = of_kind(records, "StartReceipt")
    verdicts = Counter((each["spec"]["class"], each["status"]["verdict"]) for each in starts)
    *classes, total = seen["tables"]["promises"]
    assert [row["Class"] for row in classes] == ["express", "reserved"]
    for row in classes:
        kept, missed = (verdicts[row["Class"], verdict] for verdict in ("Kept", "Missed"))
        assert (number(row["Kept"]), number(row["Missed"])) == (kept, missed)
        assert f"{row['Class']} {kept:,} kept, {missed} missed" in seen["plotTexts"]
        tips = (re.match(rf"{row['Class']}, .* (\d+) kept, (\d+)", tip) for tip in seen["plotTips"])
        bars = [(int(tip[1]), int(tip[2])) for tip in tips if tip]
        assert tuple(map(sum, zip(*bars, strict=True))) == (kept, missed)
    assert seen["tiles"]["Promises kept"][0] == total["Share kept"]
    assert number(seen["tables"]["funnel"][-1]["Pending"]) == len(starts)

    assert misses_of(records)
    assert {miss["job"]: (miss["owner"], miss["cause"]) for miss in seen["misses"]} == {
        f"{each['metadata']['namespace']}/{dig(each, 'spec.job.name')}": (
            dig(each, "status.failure.owner"),
            dig(each, "status.failure.reason"),
        )
        for each in misses_of(records)
    }
    for miss in seen["misses"]:
        assert miss["events"].index("Claimed") < miss["events"].index("Missed")
        assert miss["events"][-1] == "Started"


def check_use(seen: Object, records: list[Object]) -> None:
    owned, borrowed = gpu_hours(records, "Owned"), gpu_hours(records, "Borrowed")
    recalls = of_kind(records, "ReclaimReceipt")
    lost = sum(int(dig(r, "spec.usage.0.quantity")) * r["status"]["lostSeconds"] for r in recalls)
    hours = seen["tables"]["hours"][-1]
    expected = {"Owned": owned, "Borrowed": borrowed, "Lost": lost / 3600}
    expected["Useful"] = owned + borrowed - lost / 3600
    assert {key: number(hours[key]) for key in expected} == pytest.approx(expected, abs=0.06)

    grew = seconds(of_kind(records, "QuotaRecord")[1]["spec"]["time"]) - made_up.START / 1000
    nominal = (224 * grew + 256 * ((DAYS + 2) * 86400 - grew)) / 3600
    utilization = 100 * (owned + borrowed) / nominal
    assert number(seen["tiles"]["Utilization"][0]) == pytest.approx(utilization, abs=0.06)
    drawn = seen["areas"]  # the borrowed area lies behind the owned one, from the floor
    assert drawn["owned"] / drawn["borrowed"] == pytest.approx(owned / (owned + borrowed), abs=0.01)

    saved = Counter(dig(each, "status.checkpoint.verdict") for each in recalls)
    row = seen["tables"]["checkpoints"][-1]
    assert all(number(row[verdict]) == saved[verdict] for verdict in ("Valid", "Missing"))
    assert number(seen["tables"]["notice"][-1]["Until checkpoint"]) == saved["Valid"]
    resumed = sum(dig(each, "status.resume.outcome") == "Resumed" for each in recalls)
    assert number(seen["tables"]["resumes"][-1]["Resumed"]) == resumed


def test_a_browser_shows_the_figures_of_the_receipts_and_names_as_text(
    records: list[Object], tmp_path: Path
) -> None:
    def page(name: str, content: list[Object], *flags: str) -> Path:
        path = tmp_path / f"{name}.html"
        path.write_text(report(save(tmp_path / name, content), "-o", "html", *flags))
        return path

    busy = page("busy", records, "--from=2025-03-01", f"--to=2025-03-0{DAYS + 3}")
    hostile = page("hostile", [with_hostile_names(misses_of(records)[0])], "--tenant", HOSTILE)
    views = [(busy, 1280), (busy, 360), (hostile, 360), (page("empty", []), 360)]
    wide, narrow, named, empty = every = look_at(views, tmp_path)

    for seen in every:
        assert seen["sections"][0] == "plot"
        assert not seen["overflow"]
        assert seen["plotScales"] == [pytest.approx(1, abs=0.15)]
        assert not {"script", "img", "link", "a"} & set(seen["tags"])
        assert not {"src", "href", "onerror"} & set(seen["attributes"])
    dues = dues_on(records)
    dues["Total"] = sum(dues.values(), Decimal())
    for seen in (wide, narrow):
        check_promises(seen, records)
        check_use(seen, records)
        assert {row["Account"]: row["Due"] for row in seen["tables"]["bills"]} == {
            account: f"{due.quantize(Decimal('.01'), ROUND_HALF_UP):,}"
            for account, due in dues.items()
        }
    assert named["misses"][0]["job"] == f"{HOSTILE}/{HOSTILE}"
    assert named["misses"][0]["cause"] == named["tables"]["bills"][0]["Account"] == HOSTILE
    assert named["tiles"]["Utilization"][0] == "Unknown"
    assert empty["plotTexts"] == ["No receipts in this period."]


def test_invoices_of_adjacent_periods_add_up_to_the_receipts(
    records: list[Object], tmp_path: Path
) -> None:
    file = save(tmp_path / "receipts", records)
    edges = pairwise(["2025-03", "2025-03-02T13:07:11.123+02:00", "2025-03-04", "2025-04"])
    invoices = [report(file, "--from", start, "--to", end, "-ocsv") for start, end in edges]

    assert dues_in(*invoices) == dues_on(records)
    assert dues_in(report(file, "--from=2025-03-04", "-ocsv", "--itemized")) == dues_in(invoices[2])
    assert dues_in(report(file, "-ocsv", "--tenant=acme")) == {"acme": dues_on(records)["acme"]}
    vision = [record for record in records if dig(record, "spec.clusterQueue") == "vision"]
    assert dues_in(report(file, "-ocsv", "--tenant=vision")) == dues_on(vision)


def test_names_in_an_invoice_stay_text(records: list[Object], tmp_path: Path) -> None:
    file = save(tmp_path / "receipts", [with_hostile_names(misses_of(records)[0])])
    row = next(csv.DictReader(io.StringIO(report(file, "-ocsv", "--itemized"))))

    for column in ("account", "cluster_queue", "class", "currency", "namespace", "job", "receipt"):
        assert row[column].replace(";'", ";") == f"'{HOSTILE}"


def test_a_receipt_counts_once_in_its_latest_version(records: list[Object], tmp_path: Path) -> None:
    finished = misses_of(records)[0]
    earlier = copy.deepcopy(finished)
    earlier["metadata"]["labels"] = {"reclaimd.io/open": "true"}
    del earlier["status"]["runs"][0]["endedAt"], earlier["status"]["billing"]["charge"]
    old, new = save(tmp_path / "old", [earlier]), save(tmp_path / "new", [finished, finished])

    for first, second in ((old, new), (new, old), (new, new)):
        assert dues_in(report(first, "--archive", second, "-ocsv")) == dues_on([finished])


def test_a_run_that_is_open_in_a_file_is_billed_only_until_the_file_was_made(
    records: list[Object], tmp_path: Path
) -> None:
    receipt = copy.deepcopy(of_kind(records, "StartReceipt")[0])
    receipt["metadata"]["labels"] = {"reclaimd.io/open": "true"}
    receipt["status"] = {"runs": [{"startedAt": "2025-03-01T08:00:00Z", "perHour": "2"}]}

    def due(*flags: str, status: int) -> tuple[Decimal, str]:
        file = save(tmp_path / "receipts", [receipt])
        result = plugin("report", "--no-cluster", "--archive", file, "-ocsv", *flags, status=status)
        return sum(dues_in(result.stdout).values(), Decimal()), result.stderr

    amount, remarks = due(status=1)
    assert amount == 0
    assert "does not say when it was saved" in remarks
    assert due("--to=2025-03", status=0)[0] == 0

    receipt["metadata"]["annotations"] = {"reclaimd.io/exported-at": "2025-03-01T11:00:00Z"}
    assert due(status=0)[0] == 6
    assert due("--to=2025-03-01T10:00:00Z", status=0)[0] == 4
    amount, remarks = due("--to=2025-04", status=1)
    assert amount == 6
    assert "open when it was exported at 2025-03-01T11:00:00.000Z" in remarks
    assert due("--from=2025-04", "--to=2025-05", status=1)[0] == 0


def test_an_account_is_never_mixed_with_anothers_queue_of_its_name(
    records: list[Object], tmp_path: Path
) -> None:
    renamed = copy.deepcopy(records)
    for record in renamed:
        if dig(record, "spec.clusterQueue") == "platform":
            record["spec"]["account"] = "vision"
    file, dues = save(tmp_path / "receipts", renamed), dues_on(records)

    mixed = plugin("report", "--no-cluster", "--archive", file, "--tenant=vision", status=2)
    assert (mixed.stdout, "--account or --queue" in mixed.stderr) == ("", True)
    assert dues_in(report(file, "-ocsv", "--account=vision")) == {"vision": dues["platform"]}
    assert dues_in(report(file, "-ocsv", "--account=startup")) == {"startup": dues["startup"]}
    vision = [record for record in records if dig(record, "spec.clusterQueue") == "vision"]
    assert dues_in(report(file, "-ocsv", "--queue=vision")) == dues_on(vision)


def test_an_accounts_export_bears_out_its_invoice(records: list[Object], tmp_path: Path) -> None:
    joined = copy.deepcopy(records)
    for record in joined:
        if dig(record, "spec.clusterQueue") == "platform":
            record["spec"]["account"] = "vision"
        elif dig(record, "spec.clusterQueue") == "vision":
            record["spec"].pop("account", None)
    file, exported = save(tmp_path / "receipts", joined), tmp_path / "exported"

    plugin("export", exported, "--no-cluster", "--archive", file, "--account=vision")
    lines = exported.read_text().splitlines()
    assert {json.loads(line)["spec"]["clusterQueue"] for line in lines} == {"platform", "vision"}
    assert dues_in(report(exported, "-ocsv")) == dues_in(report(file, "-ocsv", "--account=vision"))


def test_a_torn_line_is_named_and_the_rest_is_reported_as_incomplete(
    records: list[Object], tmp_path: Path
) -> None:
    some = of_kind(records, "StartReceipt")[:3]
    file = save(tmp_path / "receipts", some)
    lines = file.read_text().splitlines()
    file.write_text(f"{lines[0]}\n{lines[1][:90]}\n{lines[2]}\n")

    result = plugin("report", "--no-cluster", "--archive", file, "-ocsv", status=1)
    assert dues_in(result.stdout) == dues_on([some[0], some[2]])
    assert re.search(r"problem: .*receipts.*\b2\b", result.stderr)
    assert "This report is incomplete" in report(file, "-ohtml", status=1)
    assert report(file, "--archive", tmp_path / "absent", "-ocsv", "--itemized", status=2) == ""


def respelled(value: Any, change: Callable[[Any], Any]) -> Any:
    if isinstance(value, dict):
        return {key: respelled(each, change) for key, each in value.items()}
    return [respelled(each, change) for each in value] if isinstance(value, list) else change(value)


def zoned(zone: str) -> Callable[[Any], Any]:
    return lambda v: re.sub(r"(:\d\d[.\d]*)Z$", rf"\1{zone}", v) if isinstance(v, str) else v


RESPELLINGS: dict[str, Callable[[Any], Any]] = {
    "+0000": zoned("+0000"),
    "UTC": zoned(" UTC"),
    "12.0": lambda v: float(v) if type(v) is int else v,
    "quoted": lambda v: str(v) if type(v) is int else v,
}


@pytest.mark.parametrize("name", RESPELLINGS)
def test_times_and_numbers_as_other_tools_write_them_give_the_same_report(
    records: list[Object], tmp_path: Path, name: str
) -> None:
    changed = respelled(records, RESPELLINGS[name])
    assert json.dumps(changed) != json.dumps(records)
    clean, other = save(tmp_path / "clean", records), save(tmp_path / "other", changed)

    assert dues_in(report(other, "-ocsv")) == dues_on(records)
    assert report(other) == report(clean)


def fields_of(value: Any, path: str) -> Iterable[tuple[str, Any, Any]]:
    """Each path below it, with the object or list that holds it and its key there."""
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            below = f"{path}.{key}" if isinstance(value, dict) else f"{path}[{key}]"
            yield below, value, key
            yield from fields_of(value[key], below)


@pytest.mark.parametrize("kind", ["StartReceipt", "ReclaimReceipt", "QuotaRecord"])
def test_no_field_that_cannot_be_read_is_taken_as_absent(
    records: list[Object], tmp_path: Path, kind: str
) -> None:
    record = copy.deepcopy(of_kind(misses_of(records), kind) or of_kind(records, kind))[0]
    for part in ("spec", "status"):
        paths, lines = [], []
        for path, holder, key in list(fields_of(record.get(part), part)):
            if ".terms." in path or ".resources" in path:
                continue
            right, holder[key] = holder[key], True
            lines.append(json.dumps(record | {"metadata": {"uid": path}}))
            paths.append(path)
            holder[key] = right
        (file := tmp_path / part).write_text("\n".join(lines))

        summary = json.loads(report(file, "-ojson", status=1 if paths else 0))
        for line, (path, problem) in enumerate(zip(paths, summary["problems"], strict=True), 1):
            assert problem.startswith(f"{file}:{line}: ")
            assert path in problem


def test_a_time_with_no_zone_spoils_only_its_own_tenants_invoice(
    records: list[Object], tmp_path: Path
) -> None:
    starts = of_kind(records, "StartReceipt")
    bad = copy.deepcopy(starts[0])
    good = next(each for each in starts if dues_on([each]).keys() - dues_on([bad]).keys())
    bad["status"]["runs"][0]["endedAt"] = "2025-03-01 09:00:00"
    file = save(tmp_path / "receipts", [good, bad])

    result = plugin("report", "--no-cluster", "--archive", file, "-ocsv", status=1)
    assert dues_in(result.stdout) == dues_on([good])
    assert f"{file}:2: StartReceipt" in result.stderr
    assert 'status.runs[0].endedAt: "2025-03-01 09:00:00" is not a time' in result.stderr
    queue = good["spec"]["clusterQueue"]
    assert dues_in(report(file, "-ocsv", "--queue", queue)) == dues_on([good])


def test_an_empty_file_is_no_invoice_for_nothing(tmp_path: Path) -> None:
    file = save(tmp_path / "receipts", [])
    result = plugin("report", "--no-cluster", "--archive", file, "-ocsv", status=1)
    assert f"{file} holds no receipt" in result.stderr


def test_a_page_says_when_it_lists_only_some_misses(records: list[Object], tmp_path: Path) -> None:
    miss = misses_of(records)[0]
    many = ({**miss, "metadata": {"uid": f"u{index}"}} for index in range(1200))
    page = report(save(tmp_path / "receipts", many), "-ohtml")

    assert page.count("<details") == 200
    assert "Only 200 of the 1,200 misses are listed" in page


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        ("report --from yesterday", "is not a time"),
        ("report --from 2025-04 --to 2025-03", "is not before --to"),
        ("report -o pdf", "use table, json"),
        ("report --queue=a --account=b", "only one of"),
        ("report --itemized", "needs -o csv"),
        ("report --misses=-1", "is not a whole number"),
        ("report --no-cluster", "give --archive"),
        ("report --archive receipts", "--no-cluster reads the archive alone"),
        ("terms -f /dev/null", "is refused"),
        ("terms -o json", "Markdown"),
    ],
)
def test_misuse_is_explained(flags: str, complaint: str) -> None:
    result = plugin(*flags.split(), status=2)

    assert complaint in result.stderr
    assert result.stdout == ""


def test_terms_from_a_file_have_each_class_beside_its_record(
    records: list[Object], tmp_path: Path
) -> None:
    policy, file = PROJECT / "deploy/examples/policy.yaml", save(tmp_path / "receipts", records)
    terms = plugin("terms", "-f", policy, "--archive", file).stdout
    _, reserved, research, burst, spot = terms.split("\n## ")

    rules = ["Admission", "Placement", "Reclaim", "Recovery", "Billing", "Measured record"]
    assert all(re.findall("### (.*)", part) == rules for part in (reserved, research, burst, spot))
    verdicts = Counter(
        dig(each, "status.verdict") for each in records if dig(each, "spec.class") == "reserved"
    )
    assert f"{verdicts['Kept']} kept, {verdicts['Missed']} missed" in reserved
    assert "**30s** of notice" in burst
    assert "Unknown: no work of this class" in spot
    assert "team-a" not in terms
    assert plugin("terms", "-f", policy, "--class=spot").stdout.count("\n## ") == 1
    assert "no policy with the class" in plugin("terms", "-f", policy, "--class=x", status=2).stderr


@pytest.mark.long
def test_the_benchmark_counts_all_that_it_feeds() -> None:
    cost = cost_of(25_000)

    assert cost.seconds > 0
    assert cost.megabytes > 1
