"""A snapshot and its restore, beside CRIU alone and `dd`. It needs root, and no lab or GPU.

Each runs in a sandbox with a container's capabilities, and writes to the temporary folder.
"""

import json
import os
import re
import statistics
import sys
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from lab import criu, seconds, wait_for
from lab.layout import RunFolder, bin_dir
from lab.process import Mount, Process

MOST_RATIO = 1.5

JOB = """
import os, sys, time
memory = os.urandom(10**6) * (1000 * int(sys.argv[1]))
open("/saved/ready", "w").close()
while not os.path.exists("/saved/finish"): time.sleep(0.1)
"""

# With the agent's flags, but to plain files. Both are on the disk when the clock stops, and both
# begin as long after the job's start: a virtual machine gives memory that has been free for a few
# seconds back to its host, and the page cache is then several times as dear to fill.
BARE = """set -e
criu() {
    "$RECLAIM_CRIU/loader" --library-path "$RECLAIM_CRIU" "$RECLAIM_CRIU/criu" "$@" \
        --images-dir /saved --unprivileged --manage-cgroups=ignore --network-lock=skip
}
now() { date +"clock %s.%N"; }
after=$1; shift
setsid "$@" </dev/null >/dev/null 2>&1 &
sleep "$after"
until [ -e /saved/ready ]; do sleep 0.1; done
now; criu dump --tree $! --leave-stopped; sync /saved/*.img; now
kill -KILL $!; wait $! || true
now; criu restore --restore-detached; now
"""

DD = """set -e
now() { date +"clock %s.%N"; }
now; dd if=/dev/zero of=/saved/zeroes bs=1MB count="$1"000 conv=fsync; now
now; dd if=/saved/zeroes of=/dev/null bs=1MB; now
"""


class Seconds(NamedTuple):
    write: float
    read: float


def output_of(command: Sequence[str], until: str = "") -> str:
    """The job is told to finish once the output has `until`."""
    with TemporaryDirectory(prefix="reclaimd-bench-") as name:
        folder, log = Path(name), Path(name, "output")
        mounts = [Mount(f"{name}/saved", "/saved"), Mount(f"{name}/shm", "/dev/shm")]
        for mount in mounts:
            os.mkdir(mount.source)
        env = {"PATH": f"{bin_dir()}:{os.environ['PATH']}", "RECLAIM_CRIU": criu.folder()}
        process = Process(
            RunFolder(folder),
            command,
            log,
            env=env,
            mounts=mounts,
            added_capabilities=criu.CAPABILITIES,
        )
        if until:
            wait_for(until, lambda: until in log.read_text() or process.poll() is not None, 3600)
            (folder / "saved/finish").touch()
        assert process.wait() == 0, log.read_text()
        return log.read_text()


def clocked(script: str, *arguments: str) -> Seconds:
    output = output_of(["sh", "-c", script, "sh", *arguments])
    clocks = [float(clock) for clock in re.findall(r"(?m)^clock (\S+)$", output)]
    return Seconds(clocks[1] - clocks[0], clocks[3] - clocks[2])


def seconds_to_fill(gigabytes: int) -> str:
    return str(3 + 3 * gigabytes)


def with_agent(job: Sequence[str], gigabytes: int) -> Seconds:
    """From the notice to the verified file, and from the agent's start to the running job."""
    flags = ["--save=snapshot", "--checkpoint-dir=/saved", "--notice=1h"]
    flags.append(f"--after={seconds_to_fill(gigabytes)}s")
    output = output_of(["reclaim-agent", "try", *flags, "--", *job], "snapshot restored")
    lines = [json.loads(line) for line in output.splitlines() if line.startswith("{")]
    size = re.search(r"of ([\d.]+) MB", output)
    assert size, output
    assert float(size[1]) >= 1000 * gigabytes, "the job had not filled its memory by its notice"

    def at(message: str) -> float:
        return next(seconds(line["time"]) for line in lines if line["message"].startswith(message))

    return Seconds(
        at("snapshot taken") - at("notice given"),
        at("snapshot restored") - at("starting the job again"),
    )


def measure(sizes: Sequence[int]) -> list[tuple[str, bool]]:
    """Each target, and whether it was met. They take turns, and a figure is the median."""
    if os.geteuid():
        return [("snapshots can be measured, which takes root", False)]
    verdicts = []
    print(f"\n{'Snapshots, in seconds':<28}{'write':>8}{'read':>8}", flush=True)
    for size in sizes:
        job = [sys.executable, "-I", "-S", "-c", JOB, str(size)]
        after = seconds_to_fill(size)
        rounds = [
            (clocked(DD, str(size)), clocked(BARE, after, *job), with_agent(job, size))
            for _ in range(7 if size < 4 else 3)
        ]
        dd, bare, agent = (
            Seconds(*map(statistics.median, zip(*each, strict=True)))
            for each in zip(*rounds, strict=True)
        )
        for name, took in (("dd", dd), ("CRIU alone", bare), ("the agent", agent)):
            print(f"  {size:>3} GB, {name:<18}{took.write:8.2f}{took.read:8.2f}", flush=True)
        for what, ours, theirs in zip(("snapshot", "restore"), agent, bare, strict=True):
            target = f"a {what} of {size} GB takes at most {MOST_RATIO} times CRIU's own time"
            verdicts.append((f"{target} ({ours / theirs:.2f})", ours <= MOST_RATIO * theirs))
    return verdicts
