"""The outcome benchmark plays an operator's own trace and policy, however the file was saved."""

import csv
import io
import random
import subprocess
import sys
from datetime import UTC, datetime, timedelta, timezone
from pathlib import Path

import pytest

from bench.outcome_csv import DELIMITERS, NEEDED, Row, TraceError, read
from bench.outcome_ways import NEVER_SAVES, SECOND

HEADINGS = "submitted,duration,gpus,tenant\n"
POLICY = """\
apiVersion: reclaimd.io/v1alpha1
kind: ReclaimPolicy
cohort: fleet
defaultClass: team
classes:
- name: team
  flavors: [a100]
  promise: {startWithin: 20m}
  yield: {notice: 7m}
  prices: [{resource: nvidia.com/gpu, flavor: a100, perHour: 3.20}]
tenants:
- {clusterQueue: no, account: 007}
"""


def random_row(dice: random.Random) -> Row:
    name = "x" + "".join(dice.choices('ab é名,;|"\t\n#', k=dice.randrange(6))) + "y"
    return Row(
        dice.randrange(10**9, 2 * 10**9) * SECOND,
        dice.randrange(10**6) * SECOND + dice.choice((0, 500)),
        dice.randrange(600),
        name,
        dice.choice((None, name[::-1])),
        dice.choice((None, NEVER_SAVES, 90 * SECOND)),
    )


def spell(row: Row, dice: random.Random) -> list[object]:
    zone = timezone(timedelta(hours=dice.randrange(-11, 12)))
    seconds, time = row.duration / SECOND, datetime.fromtimestamp(row.submitted // SECOND, UTC)
    days, clock = divmod(int(seconds), 86400)
    return [
        dice.choice(
            (
                row.submitted // SECOND,
                f"{time:%F %T}",
                f"{time:%Y/%m/%d %T}",
                time.astimezone(zone).isoformat(),
            )
        ),
        dice.choice(
            (
                seconds,
                f"{seconds:,.2f}",
                f"{seconds:.1f}".replace(".", ","),
                f"{days}-{clock // 3600:02}:{clock // 60 % 60:02}:{seconds % 60:04.1f}",
            )
        ),
        dice.choice((row.gpus, f"{row.gpus}.0", f" {row.gpus} ")),
        row.tenant,
        row.recipe,
        {None: "", NEVER_SAVES: "Never"}.get(row.save_time, 90),
        "a note",
    ]


def save(rows: list[Row], dice: random.Random) -> bytes:
    file, order = io.StringIO(), dice.sample(range(7), 7)
    writer = csv.writer(
        file,
        delimiter=dice.choice(DELIMITERS),
        quoting=dice.choice((csv.QUOTE_ALL, csv.QUOTE_MINIMAL)),
    )
    names = [*(dice.choice(each) for each in NEEDED.values()), "recipe", "save_seconds", "note"]
    writer.writerows([["Jobs of March"], []] * dice.randrange(2))
    writer.writerow(dice.choice((str, str.upper))(names[n].replace("_", " ")) for n in order)
    for row in rows:
        cells = spell(row, dice)
        writer.writerows([[cells[n] for n in order], *[[""] * 7] * dice.randrange(2)])
    return file.getvalue().encode(dice.choice(("utf-8", "utf-8-sig", "utf-16")))


def test_any_jobs_come_back_from_any_way_of_saving_them() -> None:
    for seed in range(500):
        dice = random.Random(seed)
        rows = [random_row(dice) for _ in range(dice.randrange(1, 6))]

        assert read(save(rows, dice)) == rows, seed


def test_a_damaged_file_is_read_or_refused_and_never_crashes() -> None:
    refused = 0
    for seed in range(3000):
        dice = random.Random(seed)
        data = bytearray(save([random_row(dice), random_row(dice)], dice))
        for _ in range(dice.randrange(1, 4)):
            at = dice.randrange(len(data))
            junk = (dice.randbytes(2), b"\0", b'"', b"-", b"9" * 30, b"e99", b"nan", b"\r", b"")
            data[at : at + dice.randrange(3)] = dice.choice(junk)
        try:
            assert all(row.duration >= 0 and row.gpus >= 0 for row in read(bytes(data))), seed
        except TraceError:
            refused += 1
    assert 300 < refused < 2900


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("submitted,gpus,tenant\n0,1,a", "it lacks duration"),
        ("submitted,duration,gpus,gpus,tenant\n0,1,1,2,a", "line 1 has two columns for gpus"),
        (HEADINGS, "no jobs"),
        (HEADINGS + "01/02/2027 10:00,5,1,a", "line 2: submitted .* --time-format"),
        (HEADINGS + '0,"1,234",1,a', "line 2: duration '1,234' could be thousands"),
        (HEADINGS + "43017.293,5,1,a", "a spreadsheet's count of days"),
        (HEADINGS + "0,1,234,1,a", "line 2 has more cells"),
        (HEADINGS + "0,10:30,1,a", "line 2: duration '10:30' is not"),
        (HEADINGS + "0,-5,1,a", "line 2: duration '-5' is not"),
        (HEADINGS + "0,5,0.5,a", "line 2: gpus '0.5' is not a whole number"),
        (HEADINGS + "\n0,5,1", "line 3: tenant '' is empty"),
        (HEADINGS + "0,5,1,ml\n0,5,1,b\n0,5,1,ML", "line 4: tenant 'ML' is nearly 'ml' of line 2"),
        (HEADINGS + "0,5,1,ml\n0,5,1,ml.", "line 3: tenant 'ml.' is nearly"),
        (HEADINGS + "0,5,1,a\n0,5,1,\uff41", "line 3: tenant .* is nearly"),
        (f"recipe,{HEADINGS}llm,0,5,1,a\nLLM,0,5,1,a", "line 3: recipe 'LLM' is nearly 'llm'"),
        (f"save_seconds,{HEADINGS}no,0,5,1,a", "line 2: save_seconds 'no' is not .* or never"),
    ],
)
def test_what_is_wrong_or_ambiguous_is_named(text: str, cause: str) -> None:
    with pytest.raises(TraceError, match=cause):
        read(text.encode())


def test_an_accent_is_the_same_however_it_is_stored() -> None:
    rows = read(f"{HEADINGS}0,5,1,\xe9\n0,5,1,e\u0301".encode())

    assert [row.tenant for row in rows] == ["\xe9", "\xe9"]


def test_a_time_format_settles_day_and_month() -> None:
    (row,) = read(f"{HEADINGS}01/02/2027 10:00,5,1,a".encode(), "%d/%m/%Y %H:%M")

    assert row.submitted == datetime(2027, 2, 1, 10, tzinfo=UTC).timestamp() * SECOND


def bench(folder: Path, policy: str, *flags: str) -> subprocess.CompletedProcess[str]:
    """Owner `no` borrows a node from `b`, which comes back 50 minutes later."""
    (folder / "policy.yaml").write_text(policy)
    (folder / "jobs.csv").write_text(
        "submitted,duration,gpus,tenant,save_seconds\n"
        "2027-03-01 08:50,600,8,b,never\n"
        "2027-03-01 07:59,7200,8,no,never\n"
        "2027-03-01 08:00,7200,8,no,never\n"
        "2027-03-01 08:00,7200,64,no,never\n"
    )
    files = ("--trace", str(folder / "jobs.csv"), "--policy", str(folder / "policy.yaml"))
    command = [sys.executable, "-m", "bench.outcome", "--days", "1", "--seeds", "1", *files, *flags]
    return subprocess.run(command, capture_output=True, text=True)


def test_an_operator_learns_what_their_policy_would_have_done(tmp_path: Path) -> None:
    done = bench(tmp_path, POLICY, "--owner", "no=8", "--owner", "b=8", "--ways", "any,reclaimd")
    rows = {
        cells[0]: cells for line in done.stdout.splitlines() if (cells := line[2:].split(" | "))
    }

    assert done.returncode == 0, done.stderr
    assert "3 jobs from 2027-03-01 07:59:00" in done.stdout
    assert "1 larger than their tenant could ever have" in done.stdout
    # The loan last saved at 08:30, and goes at 08:50, or after its seven minutes of notice.
    assert float(rows["reclaimd"][5]) == pytest.approx(27 / 20, abs=0.01)
    assert rows["reclaimd"][6:8] == rows["`Any`"][6:8] == ["1", "0 of 2"]


@pytest.mark.parametrize(
    ("policy", "owner", "cause"),
    [(POLICY, "c=8", "the owner 'c' has no job"), (POLICY.replace("7m", "7"), "b=8", "notice")],
    ids=["owner", "policy"],
)
def test_a_wrong_owner_or_policy_is_named(
    tmp_path: Path, policy: str, owner: str, cause: str
) -> None:
    done = bench(tmp_path, policy, "--owner", owner)

    assert (done.returncode, done.stdout) == (2, "")
    assert cause in done.stderr
