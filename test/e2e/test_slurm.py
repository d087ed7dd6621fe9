"""reclaim-slurm on a real Slurm. Time limits are in minutes, so all scenes play at once."""

import subprocess
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest

from lab import CommandError, Object, dig, seconds, wait_for
from lab.slurm import OTHER_USER, USER, Partition, Slurm, Watcher, scenes, unavailable
from lab.slurm.cluster import URL
from lab.slurm.releases import RELEASES, Release
from lab.slurm.scenes import SCENES, Scene, Stage, estimates, watched

pytestmark = [pytest.mark.long, pytest.mark.skipif(bool(unavailable()), reason=str(unavailable()))]

# The cause, its owner, and a part of the evidence.
MISSES: dict[Callable[[Stage], int], tuple[str, str, str]] = {
    scenes.long_limit: ("EstimatePastPromise", "Quota", "on long1 had a limit that ends at"),
    scenes.overrun: ("Overrun", "Quota", "on over1 was due to end at"),
    scenes.raised_limit: ("LimitRaised", "Quota", "until its limit was raised"),
    scenes.failed_node: ("NodeUnavailable", "Node", "node frail2 was DOWN"),
    scenes.split_racks: ("Topology", "Placement", "1 leaf switch"),
    scenes.overtaken: ("HigherPriority", "Quota", "on rank1 came later, with priority 4294967000"),
    scenes.maintenance: ("Reservation", "Quota", "eservation"),
    scenes.over_the_limit: ("Limit", "Tenant", "PartitionTimeLimit"),
    scenes.innocent_backfill: ("EstimatePastPromise", "Quota", "was backfilled, but without it"),
    scenes.guilty_backfill: ("Backfill", "Quota", "was backfilled at"),
}

# What a receipt says that does not change from one second to the next.
LASTING = ("spec", "status.claimedAt", "status.actualStart", "status.placement")


def check_miss(status: Object, cause: str, owner: str, evidence: str) -> None:
    miss = status["slurm"]["miss"]
    assert (miss["cause"], status["failure"]["owner"]) == (cause, owner), miss
    assert any(evidence in fact["message"] for fact in miss["evidence"]), miss
    assert miss["revise"]


def check_kept(stage: Stage, job: int) -> None:
    status = stage.watcher.status(job)
    assert seconds(status["actualStart"]) == stage.slurm.wait_running(job)
    assert seconds(status["promisedStart"]) == int(stage.slurm.field(job, "EligibleTime")) + 86400
    assert status["placement"]["nodes"] == [
        {"name": name, "devices": list("01234567")} for name in ("early1", "early2")
    ]
    assert status["slurm"]["topology"] == {"fit": "Fits", "switches": "early-rack1"}


def check_sliding_estimate(stage: Stage, job: int) -> None:
    status = stage.watcher.status(job)
    first, *later = dict.fromkeys(estimates(status))
    slides = [each for each in later if each > seconds(status["promisedStart"]) + 300]
    assert [each - slides[0] for each in slides] == [0, 60, 120, 180, 240]
    assert first == seconds(status["expectedStart"]) < slides[0]


def own_writing(stage: Stage) -> int:
    """Nothing that a user can write gives a promise, or runs its clock."""
    slurm, watcher = stage.slurm, stage.watcher
    deadline = "reclaimd.io/start-by=2099-01-01T00:00:00Z"
    forged = stage.occupy("--account=acme", f"--comment={deadline}", f"--job-name={deadline}")
    plain = stage.submit(account="nobody")
    with pytest.raises(CommandError, match="denied"):
        slurm.update(plain, f"AdminComment={deadline}", user=USER)
    kept_back = {
        stage.submit("--hold"): "JobHeldUser",
        stage.submit(f"--dependency=afterok:{forged}"): "Dependency",
        stage.submit("--begin=now+1hour"): "BeginTime",
    }
    for job, reason in kept_back.items():
        assert "promisedStart" not in watcher.wait_for_status(job, "noClaimReason", reason)
    assert not {str(forged), str(plain)} & {each["metadata"]["name"] for each in watcher.receipts()}

    held, released = next(iter(kept_back)), int(time.time())
    slurm.run("scontrol", "release", str(held), user=USER)
    assert seconds(watcher.wait_for_status(held, "claimedAt")["claimedAt"]) >= released
    return held


def array(stage: Stage) -> int:
    """Two tasks run, and the pending three have one receipt."""
    job = stage.submit("--array=1-5", "--gres=gpu:4", "--mem=100")
    tasks = [stage.watcher.wait_for_status(f"{job}_{task}", "verdict", "Kept") for task in (1, 2)]
    devices = [device for task in tasks for device in task["placement"]["nodes"][0]["devices"]]
    assert sorted(devices) == list("01234567")
    assert stage.watcher.wait_for_status(f"{job}_[3-5]", "verdict", "Open")["slurm"]["tasks"] == 3
    return job


def heterogeneous_and_requeued(stage: Stage) -> int:
    second = [f"--partition={stage.partition}", "--account=acme", "--gres=gpu:2", "--time=10"]
    job = stage.submit(":", *second)
    status = stage.watcher.wait_for_status(job, "verdict", "Kept")
    assert sorted(len(node["devices"]) for node in status["placement"]["nodes"]) == [2, 8]
    stage.slurm.run("scancel", str(job))

    job = stage.submit()
    first = stage.watcher.wait_for_status(job, "verdict", "Kept")
    stage.slurm.run("scontrol", "requeue", str(job))

    def runs_again() -> bool:
        if stage.slurm.field(job, "Reason") == "BeginTime":
            with suppress(CommandError):
                stage.slurm.update(job, "StartTime=now")
        return len(stage.watcher.status(job)["runs"]) == 2

    wait_for("its second run", runs_again, 240)
    status = stage.watcher.status(job)
    assert (status["actualStart"], status["runs"][0]["end"]) == (first["actualStart"], "Evicted")
    return job


def own_reservation(stage: Stage) -> int:
    """Its user gives it an eligible time, though its reservation is an hour away."""
    window = ["ReservationName=later", "StartTime=now+1hour", "Duration=60", f"Users={USER}"]
    stage.slurm.run("scontrol", "create", "reservation", f"Nodes={stage.partition}1", *window)
    job = stage.submit("--reservation=later")
    stage.slurm.update(job, "StartTime=now", user=USER)
    wait_for("its reason", lambda: stage.slurm.field(job, "Reason") == "Reservation", 180)
    stage.watcher.sync()
    assert int(stage.slurm.field(job, "EligibleTime")) <= time.time()
    status = stage.watcher.status(job)
    assert (status["noClaimReason"], status.get("promisedStart")) == ("Reservation", None)
    return job


def favoured(stage: Stage) -> int:
    """An operator's negative nice is no edit of the request, and no fault of the tenant."""
    stage.occupy()
    job = stage.queue()
    stage.slurm.update(job, "Nice=-100")
    status = stage.watcher.status(stage.miss(job))
    check_miss(status, "EstimatePastPromise", "Quota", "had a limit that ends at")
    assert "RequestChanged" not in str(status)
    return job


def rival_partition(stage: Stage) -> int:
    """Without the backfilled job, a job in another partition would have had the nodes."""
    stage.slurm.run("scontrol", "create", "PartitionName=rival", f"Nodes={stage.partition}[1-2]")
    blocker = stage.occupy(minutes=30)
    stage.slurm.submit("rival", "--nodes=2", user=OTHER_USER)
    job = stage.queue("--nodes=2")
    stage.occupy(minutes=10)
    stage.end(blocker)
    status = stage.watcher.status(stage.miss(job))
    check_miss(status, "EstimatePastPromise", "Quota", "was backfilled, but without it")
    return job


OTHER_SCENES = (
    Scene(own_reservation, Partition("booked")),
    Scene(favoured, Partition("nice")),
    Scene(rival_partition, Partition("common", (2,))),
    Scene(own_writing, Partition("own")),
    Scene(array, Partition("array")),
    Scene(heterogeneous_and_requeued, Partition("mixed", (2,))),
)


def check_interruptions(slurm: Slurm, watcher: Watcher) -> None:
    def verdicts() -> dict[str, object]:
        settled = [each for each in watcher.receipts() if each["status"]["verdict"] != "Open"]
        return {
            each["metadata"]["uid"]: (each["status"]["verdict"], each["status"].get("failure"))
            for each in settled
        }

    def fails_with(reason: str) -> None:
        wait_for(reason, lambda: reason in watcher.logs("cannot sample Slurm")[-1]["error"], 180)

    before, gaps = verdicts(), len(watcher.summary()["gaps"])
    watcher.set_token(slurm.token(seconds=1))
    fails_with("the token expired at")
    watcher.set_token(slurm.token())
    watcher.sync()
    slurm.stop_rest()
    fails_with("onnect")
    slurm.start_rest()
    watcher.sync()
    watcher.kill()
    watcher.start()
    watcher.sync()

    assert len(watcher.summary()["gaps"]) == gaps + 3
    assert verdicts() == before


def check_each_api_tells_the_same(slurm: Slurm) -> None:
    def seen_through(api: str) -> dict[str, object]:
        flags = ("--once", f"--api-version={api}")
        other = Watcher(slurm.folder / api, URL, scenes.POLICY, *flags)
        other.set_token(slurm.token())
        subprocess.run([*slurm.in_network(), "reclaim-slurm", *other.arguments], check=True)
        return {
            each["metadata"]["name"]: [dig(each, path) for path in LASTING]
            for each in other.receipts()
        }

    first, *others = map(seen_through, slurm.release.apis)
    assert len(first) >= len(SCENES)
    assert others == [first] * len(others)


@pytest.mark.parametrize("release", RELEASES, ids=lambda release: release.version)
def test_each_scene_gets_its_verdict_and_cause_and_interruptions_lose_none(
    release: Release,
    subtests: pytest.Subtests,
) -> None:
    every = (*SCENES, *OTHER_SCENES)
    with (
        ThreadPoolExecutor(len(every)) as pool,
        watched([each.partition for each in every], release) as (slurm, watcher),
    ):
        print(f"Slurm's logs and the ledger are in {slurm.folder}")
        assert f" {release.version}." in slurm.run("sinfo", "--version")
        stages = {each.play: Stage(slurm, watcher, each.partition.name) for each in every}
        plays = {play: pool.submit(play, stage) for play, stage in stages.items()}
        for play, outcome in plays.items():
            with subtests.test(play.__name__):
                job = outcome.result()
                if play in MISSES:
                    check_miss(watcher.status(job), *MISSES[play])
        check_kept(stages[scenes.generous_limit], plays[scenes.generous_limit].result())
        check_sliding_estimate(stages[scenes.raised_limit], plays[scenes.raised_limit].result())
        warned = {line["job"] for line in watcher.logs("the estimate has passed the promise")}
        assert str(plays[scenes.long_limit].result()) in warned
        assert watcher.summary()["utilization"]["backfilledHours"] > 0
        check_interruptions(slurm, watcher)
        check_each_api_tells_the_same(slurm)
