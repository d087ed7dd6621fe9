"""How the report's time and memory grow with its receipts, and how its time compares with jq's."""

import json
import os
import re
import subprocess
import tempfile
from collections.abc import Iterator
from itertools import count, islice
from pathlib import Path
from typing import NamedTuple

from .cpu import cpu_seconds
from .receipts import records

MOST_GROWTH = 12
MOST_MEGABYTES = 256
ADD_UP = 'reduce inputs as $each (0; . + ($each.status.billing.charge // "0" | tonumber))'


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
    command = ["kubectl-reclaim", "report", "--no-cluster", "--archive", "-", "-o", "html"]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, pipesize=4096 * 16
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


def against_jq(receipts: int) -> tuple[str, bool]:
    with tempfile.NamedTemporaryFile() as file:
        file.writelines(lines(receipts))
        file.flush()
        command = [
            "kubectl-reclaim",
            "report",
            "--no-cluster",
            "--archive",
            file.name,
            "-o",
            "html",
        ]
        ours, theirs = cpu_seconds(command), cpu_seconds(["jq", "-n", ADD_UP, file.name])
    print(f"  {receipts:>9,} in a file{ours:18.2f}, and {theirs:.2f} for jq to add up one field")
    return f"the report takes at most jq's time ({ours / theirs:.2f})", ours <= theirs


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
        against_jq(receipts // 10),
        (
            f"ten times the receipts take at most {MOST_GROWTH} times as long ({growth:.1f})",
            growth <= MOST_GROWTH,
        ),
        (f"the report needs under {MOST_MEGABYTES} MB", many.megabytes < MOST_MEGABYTES),
    ]
