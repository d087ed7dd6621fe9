"""How the report's time and memory grow with its receipts, and how its time compares with jq's."""

import json
import os
import re
import subprocess
import tempfile
from collections.abc import Iterator
from hashlib import sha256
from itertools import count, islice
from pathlib import Path
from typing import NamedTuple

from .cpu import cpu_seconds
from .receipts import Object, records

MOST_GROWTH = 12
MOST_MEGABYTES = 256
ADD_UP = 'reduce (inputs) as $each (0; . + ($each.status.billing.charge // "0" | tonumber))'
REPORT = ("kubectl-reclaim", "report", "--no-cluster", "-o", "html", "--archive")
SEAL = {"reclaimd.io/seal": f"v1:{'0' * 16}:{'A' * 86}=="}
SEGMENT_RECEIPTS = 2500


class Cost(NamedTuple):
    seconds: float  # of CPU time
    megabytes: float  # resident, at the peak


def lines(receipts: int) -> Iterator[bytes]:
    """One month over and over, each time with other uids."""
    month = [
        json.dumps(record, separators=(",", ":")).encode() + b"\n"
        for record in records()
        if record["kind"] != "QuotaRecord"
    ]
    endless = (line.replace(b'"uid":"', b'"uid":"%x-' % copy) for copy in count() for line in month)
    return islice(endless, receipts)


def cost_of(receipts: int) -> Cost:
    with subprocess.Popen(
        [*REPORT, "-"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, pipesize=4096 * 16
    ) as process:
        assert process.stdin
        assert process.stdout
        process.stdin.writelines(lines(receipts))
        process.stdin.close()
        # The page overfills the pipe, so the program is still there, with all its sums done. What
        # wait4() calls its peak would include this program's own.
        process.stdout.read(1)
        peak = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())
        page = process.stdout.read().decode()
        _, status, usage = os.wait4(process.pid, 0)
    counted = re.findall(r"Receipts: ([\d,]+)", page)
    assert status == 0
    assert sum(int(number.replace(",", "")) for number in counted) == receipts
    assert peak
    return Cost(usage.ru_utime + usage.ru_stime, int(peak[1]) * 1024 / 1e6)


def canonical(value: Object) -> bytes:
    return json.dumps(value, separators=(",", ":"), sort_keys=True).encode()


def marked(record: Object) -> Object:
    """As a cluster has it once it is archived. A report does not check seals."""
    metadata = record["metadata"]
    covered = record | {"metadata": {key: metadata[key] for key in ("namespace", "name")}}
    digest = sha256(b"reclaimd.io/seal/v1\n" + canonical(covered)).hexdigest()
    annotations = SEAL | {"reclaimd.io/stored-as": f"{metadata['uid']}/{digest}"}
    labels = {"reclaimd.io/marked-at": "1750000000"}
    return record | {"metadata": metadata | {"labels": labels, "annotations": annotations}}


def as_lines(receipts: list[Object], path: Path) -> None:
    path.write_bytes(b"".join(canonical(each) + b"\n" for each in receipts))


def as_marked(receipts: list[Object], path: Path) -> None:
    as_lines([marked(each) for each in receipts], path)


def as_open(receipts: list[Object], path: Path) -> None:
    metadata = {"labels": {"reclaimd.io/open": "true"}}
    as_lines([each | {"metadata": each["metadata"] | metadata} for each in receipts], path)


def as_list(receipts: list[Object], path: Path) -> None:
    listed = {"apiVersion": "v1", "items": [marked(each) for each in receipts], "kind": "List"}
    path.write_text(json.dumps(listed, indent=4, sort_keys=True))


def as_archive(receipts: list[Object], path: Path) -> None:
    path.mkdir()
    for sequence, first in enumerate(range(0, len(receipts), SEGMENT_RECEIPTS), 1):
        body = b"".join(
            canonical(each | {"metadata": each["metadata"] | {"annotations": SEAL}}) + b"\n"
            for each in receipts[first : first + SEGMENT_RECEIPTS]
        )
        digest = sha256(body).hexdigest()
        spec = {"format": 1, "sequence": sequence, "digest": digest}
        header = {"kind": "ArchiveSegment", "metadata": {"uid": digest}, "spec": spec}
        data = canonical(header) + b"\n" + body
        (path / f"{sequence:010}-{sha256(data).hexdigest()}.jsonl").write_bytes(data)


FORMS = {
    "in lines": as_lines,
    "marked": as_marked,
    "open": as_open,
    "in a List": as_list,
    "in an archive": as_archive,
}


def against_jq(receipts: list[Object], form: str) -> float:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "receipts")
        FORMS[form](receipts, path)
        files = sorted(path.iterdir()) if path.is_dir() else [path]
        program = ADD_UP.replace("inputs", "inputs | .items[]") if form == "in a List" else ADD_UP
        ours = cpu_seconds([*REPORT, path])
        theirs = cpu_seconds(["jq", "-n", program, *files])
    print(f"  {len(receipts):>9,} {form:<14}{ours:13.3f}{theirs:10.3f}{ours / theirs:8.2f}")
    return ours / theirs


def worst_against_jq(receipts: int) -> tuple[str, bool]:
    print(f"\n{'The same, against jq':<28}CPU seconds      jq's   ratio", flush=True)
    many = [json.loads(line) for line in lines(receipts)]
    worst = max(against_jq(each, form) for each in (many[:100], many) for form in FORMS)
    return f"the report takes at most jq's time (at worst {worst:.2f})", worst <= 1


def measure(receipts: int = 1_000_000) -> list[tuple[str, bool]]:
    """Each target, and whether it was met."""
    print(f"\n{'A report as a page':<28}CPU seconds   peak MB", flush=True)
    costs = []
    for size in (receipts // 10, receipts):
        costs.append(cost := cost_of(size))
        print(f"  {size:>9,} receipts{cost.seconds:19.2f}{cost.megabytes:10.1f}", flush=True)
    few, many = costs
    growth = many.seconds / few.seconds
    return [
        worst_against_jq(receipts // 50),
        (
            f"ten times the receipts take at most {MOST_GROWTH} times as long ({growth:.1f})",
            growth <= MOST_GROWTH,
        ),
        (f"the report needs under {MOST_MEGABYTES} MB", many.megabytes < MOST_MEGABYTES),
    ]
