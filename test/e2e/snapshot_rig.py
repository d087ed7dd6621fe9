"""Jobs under `save: snapshot`, with the real CRIU and a stand-in for NVIDIA's driver."""

import os
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pytest
import yaml
from contract import LONG_NOTICE, lend
from injection import inject

from lab import Cohort, Job, Object, criu, dig, drivers, wait_for
from lab.job import CHECKPOINT_DIR, job_manifest
from lab.tenant import CHECKPOINT_CLAIM, Tenant

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root's processes can be restored")

# Its state is in variables, in files that are open and closed, in /dev/shm, in an emptyDir, and in
# a process that has lost its parent. It stops after step $LAST, or once there is a file `finish`.
SHELL = r"""
set -eu
: "${OWN:=/tmp}" "${SHM:=/dev/shm}" "${SCRATCH:=/scratch}" "${LAST:=-1}" "${PAUSE:=0.1}"
secret=the-$LOGNAME-password n=0 sum=0
mkdir "$OWN/work"; cd "$OWN/work"
mkfifo numbers
exec 3>open 4<>numbers
( (while read -r line && [ "$line" != end ]; do echo "$line"; done <&4 >copied; touch over) & )
until [ $n = "$LAST" ] || [ -e /checkpoints/finish ]; do
    n=$((n + 1)) sum=$(((sum * 31 + n) % 1000003))
    echo $sum >&3; echo $sum >&4
    echo $n >>closed; echo $n >>"$SHM/shared"; echo $n >"$SCRATCH/$n"
    echo "step $n"
    sleep $PAUSE
done
echo end >&4
until [ -e over ]; do sleep 0.05; done
echo "result $n $sum `cat open closed copied "$SHM/shared" "$SCRATCH"/* | cksum`"
"""

# It counts on the GPU and in memory, with the help of a fork. On SIGUSR1 it says `heard`.
COUNTER = """
import ctypes, multiprocessing, os, signal, time
def say(*words): os.write(1, (" ".join(map(str, words)) + "\\n").encode())
signal.signal(signal.SIGUSR1, lambda *_: say("heard"))
cuda = ctypes.CDLL("libcuda.so.1") if os.path.exists("/gpu") else None
add = cuda.add_on_gpu if cuda else None
if add: add(0)
asked, answered = multiprocessing.Queue(), multiprocessing.Queue()
def double():
    while True: answered.put(2 * asked.get())
multiprocessing.Process(target=double, daemon=True).start()
{before}
say("began from", os.environ.get("RECLAIM_RESUME_FROM"))
n = 0
while not os.path.exists("/checkpoints/finish"):
    n += 1
    asked.put(n)
    assert answered.get() == 2 * n and (not add or add(1) == n)
    say("step", n)
    time.sleep(0.1)
{after}
"""


def counter(before: str = "", after: str = "") -> list[str]:
    return [sys.executable, "-I", "-S", "-c", COUNTER.format(before=before, after=after)]


def steps(job: Job) -> list[int]:
    return [int(line[5:]) for line in job.output().splitlines() if line.startswith("step ")]


def wait_for_steps(job: Job, more: int = 2, timeout: float = 60) -> None:
    wanted = len(steps(job)) + more
    wait_for(f"{job} to work on", lambda: len(steps(job)) >= wanted, timeout, job.describe)


def assert_never_interrupted(job: Job) -> None:
    done = steps(job)
    assert done == list(range(1, len(done) + 1))


def files(job: Job) -> list[Path]:
    return list(job.checkpoints.glob(".reclaim-snapshots/*"))


def wait_for_deletion(job: Job) -> None:
    wait_for("the snapshot to be deleted", lambda: not files(job), detail=job.describe)


def wait_for_snapshot(job: Job, outcome: str, number: int = 1, timeout: float = 60) -> Object:
    """The status of that recall's receipt, once it says so of the snapshot."""

    def status() -> Object | None:
        found: Object = job.recalls()[number - 1]["status"]
        return found if dig(found, "snapshot.outcome") == outcome else None

    return wait_for(f"the snapshot to be {outcome}", status, timeout, job.describe)


@dataclass
class Scene:
    """An owner, and a borrower whose job is injected as a user would."""

    cohort: Cohort
    owner: Tenant
    borrower: Tenant
    claims: int = 0

    @classmethod
    def lend(cls, cohort: Cohort, notice: str = LONG_NOTICE) -> "Scene":
        return cls(cohort, *lend(cohort, notice=notice, checkpoint="optional"))

    @property
    def gpu_folder(self) -> Path:
        return self.cohort.run.claim(self.borrower.namespace, CHECKPOINT_CLAIM) / "gpu"

    def set_gpu(
        self,
        number: int = 0,
        *,
        model: str = "H100",
        driver: str = "580.1",
        used: int = 4096,
        fault: str = "none",
    ) -> None:
        """What the job's node has from now on. lab/driver_sources/checkpoint.c has the faults."""
        self.gpu_folder.mkdir(parents=True, exist_ok=True)
        draft = self.gpu_folder / "draft"
        draft.write_text(f"/dev/nvidia{number} {model} {driver} {number + 1} {used} {fault}\n")
        draft.replace(self.gpu_folder / "model")

    def manifest(
        self, command: Sequence[str], *, pods: int = 1, env: dict[str, str] | None = None
    ) -> Object:
        """With a GPU if `set_gpu` has been called."""
        annotations = {
            "reclaimd.io/checkpoint-dir": CHECKPOINT_DIR,
            "reclaimd.io/save": "snapshot",
        }
        if COUNTER[:40] in command[-1]:
            annotations["reclaimd.io/signal"] = "SIGUSR1"
        options = {"command": command, "annotations": annotations, "env": env, "grace": 30}
        job = job_manifest(self.borrower, "loan", gpus=8 // pods, pods=pods, **options)  # type: ignore[arg-type]
        spec = dig(job, "spec.template.spec")
        main = spec["containers"][0]
        main["image"] = f"image-of-{self.borrower.namespace}"
        spec["volumes"].append({"name": "scratch", "emptyDir": {}})
        main["volumeMounts"].append({"name": "scratch", "mountPath": "/scratch"})
        if self.gpu_folder.exists():
            self._add_gpu(main)
        job = yaml.safe_load(inject(yaml.safe_dump(job))[0])
        installer = dig(job, "spec.template.spec.initContainers.0")
        installer["env"] = [{"name": "RECLAIM_CRIU", "value": criu.folder()}]  # as in its image
        return dict(job)

    def _add_gpu(self, main: Object) -> None:
        drivers.build_checkpointing(self.gpu_folder)
        main["env"].append({"name": "LD_LIBRARY_PATH", "value": "/gpu"})
        mounts = {"/gpu": "gpu"}
        for number in (0, 1):
            (self.gpu_folder / f"nvidia{number}").write_bytes(bytes(4096))
            mounts[f"/dev/nvidia{number}"] = f"gpu/nvidia{number}"
        for target, source in mounts.items():
            mount = {"name": "checkpoints", "mountPath": target, "subPath": source}
            main["volumeMounts"].append(mount)

    def start(self, job: Object, timeout: float = 60) -> Job:
        """Returns once it works, and its agent has had reclaimd's answer."""
        loan = self.cohort.create_job(job)
        wait_for_steps(loan, timeout=timeout)
        loan.wait_running()
        wait_for("its key", lambda: dig(loan.agents(), "0.spec.snapshot"), detail=loan.describe)
        return loan

    def claim(self) -> Job:
        self.claims += 1
        return self.cohort.submit(self.owner, f"claim-{self.claims}", 8)

    def evict(self, loan: Job, timeout: float = 60) -> Job:
        """By a snapshot, long before its notice would end. Returns the owner's job, which runs."""
        claim = self.claim()
        wait_for_snapshot(loan, "Taken", self.claims, timeout)
        claim.wait_running()
        return claim
