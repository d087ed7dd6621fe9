"""The outcome benchmark is sound: its trace, jobs, Kueue and sums. No target is judged."""

import statistics
import subprocess
import time
from collections import Counter
from collections.abc import Sequence
from functools import partial

import pytest

from bench.outcome_audit import disagreements
from bench.outcome_lab import Stage
from bench.outcome_logs import Story, measure, read
from bench.outcome_slice import evicted
from bench.outcome_traces import RECIPES, Load, with_snapshots
from bench.outcome_ways import (
    ANY,
    ANY_30,
    ANY_300,
    ANY_TOPOLOGY,
    DAY,
    HOUR,
    MINUTE,
    NAMED_WAYS,
    NEVER_SAVES,
    NO_LENDING,
    NO_LENDING_PACKED,
    OWNERS,
    RECLAIMD,
    SECOND,
    Entry,
    Fleet,
    Way,
    admissible,
    generate,
    simulate,
)
from lab import Cohort, Job, wait_for

SMALL = Fleet(3 * HOUR, quota=5, node_gpus=20)
ON_NODES = Fleet(3 * HOUR, quota=8)


def play(trace: Sequence[Entry], way: Way, fleet: Fleet = SMALL) -> list[Story]:
    return read(trace, simulate(trace, way, fleet), fleet.length)


def loan(gpus: int, at: int = 0, work: int = HOUR, save: int = NEVER_SAVES) -> Entry:
    return Entry(at, OWNERS, gpus, work, save, 0)


def claim(gpus: int, at: int, work: int = 10 * MINUTE) -> Entry:
    return Entry(at, 0, gpus, work, NEVER_SAVES, 0)


@pytest.mark.parametrize(("long_jobs", "median"), [(False, 206), (True, 874)])
def test_the_trace_has_the_stated_load_and_shape(long_jobs: bool, median: int) -> None:
    length = 100 * DAY
    trace = generate(1, length, 50, long_jobs=long_jobs)

    for owns, share in ((True, 0.6), (False, 0.5)):
        asked = sum(job.gpus * job.work for job in trace if (job.queue < OWNERS) == owns)
        assert asked / (256 * length) == pytest.approx(share, rel=0.1)
    assert statistics.median(job.work for job in trace) == pytest.approx(median * SECOND, rel=0.03)
    assert max(job.work for job in trace) == DAY
    sizes = Counter(job.gpus for job in trace)
    assert [100 * sizes[2**n] / len(trace) for n in range(7)] == pytest.approx(
        [60, 10, 10, 15, 3, 1.5, 0.5], rel=0.1
    )
    bands = ((5 * SECOND, 30 * SECOND), (30 * SECOND, 4 * MINUTE), (400 * SECOND, 15 * MINUTE))
    savers = [sum(a <= job.save_time <= b for job in trace) for a, b in (*bands, (-1, -1))]
    assert [100 * n / len(trace) for n in savers] == pytest.approx([48, 32, 10, 10], rel=0.05)
    assert statistics.fmean(job.failures & 1 for job in trace) == pytest.approx(0.02, rel=0.1)


def test_when_all_can_save_nothing_else_about_a_job_changes() -> None:
    usual, able = (Load(Fleet(DAY), 30, False).jobs(1, all_save) for all_save in (False, True))

    assert [job._replace(save_time=0) for job in usual] == [j._replace(save_time=0) for j in able]
    assert all(5 * SECOND <= job.save_time <= 4 * MINUTE for job in able)


def test_snapshots_let_nine_in_ten_one_gpu_jobs_save_in_time_and_change_no_other() -> None:
    usual = Load(Fleet(7 * DAY), 50, False).jobs(1)
    pairs = list(zip(usual, with_snapshots(usual, 1), strict=True))
    helped = [new for old, new in pairs if old.gpus == 1 and not 0 < old.save_time <= 5 * MINUTE]

    assert all(old == new for old, new in pairs if old.gpus > 1)
    assert all(0 < new.save_time <= old.save_time for old, new in pairs if old.save_time > 0)
    in_time = statistics.fmean(0 < job.save_time <= 2 * MINUTE for job in helped)
    assert in_time == pytest.approx(0.9, abs=0.07)


def test_all_jobs_of_a_recipe_take_as_long_to_save() -> None:
    jobs = Load(Fleet(7 * DAY), 50, False).jobs(1)
    recipes = {(job.queue, job.recipe) for job in jobs}

    assert len(recipes) == 8 * RECIPES
    assert len({(job.queue, job.recipe, job.save_time) for job in jobs}) == len(recipes)


@pytest.mark.parametrize(
    "way",
    [way for way in NAMED_WAYS.values() if not (way.all_save or way.snapshots)],
    ids=lambda way: way.name,
)
def test_gpu_time_is_conserved_and_receipts_agree_with_the_logs(way: Way) -> None:
    fleet = Fleet(DAY, quota=32)
    trace = admissible(Load(fleet, 30, long_jobs=True).jobs(1), way, fleet)
    stories = play(trace, way, fleet)
    outcome = measure(stories, way, fleet)

    assert outcome.useful + outcome.lost + outcome.overhead + outcome.idle == pytest.approx(1)
    assert outcome.most_gpus <= fleet.gpus
    assert (outcome.evictions > 20) == (outcome.lost > 0) == way.lends
    done = [story for story in stories if story.runs and story.runs[-1].completed]
    assert len(done) > 200
    assert all(abs(story.useful - story.entry.work) < SECOND for story in done)
    if way.governed:
        assert disagreements(stories, fleet, SECOND) == []


@pytest.mark.long
def test_two_weeks_of_short_jobs_on_crowded_nodes_play_to_the_end() -> None:
    fleet = Fleet(14 * DAY)
    trace = admissible(Load(fleet, 50, long_jobs=False).jobs(1), RECLAIMD, fleet)
    stories = play(trace, RECLAIMD, fleet)

    assert measure(stories, RECLAIMD, fleet).promises > 1000
    assert any(story.runs and story.runs[-1].start > 13 * DAY for story in stories)
    assert disagreements(stories, fleet, SECOND) == []


@pytest.mark.parametrize(
    ("way", "job", "lost", "wait"),
    [
        (ANY, loan(20, save=MINUTE), 600, 0),
        (ANY_30, loan(20, save=MINUTE), 600, 30),
        (ANY_300, loan(20, save=MINUTE), 0, 60),
        (ANY_300, loan(20), 600, 0),
        (RECLAIMD, loan(20, save=MINUTE), 0, 60),
        (RECLAIMD, loan(20, save=MINUTE)._replace(failures=1), 840, 300),
        (RECLAIMD, loan(20, save=10 * MINUTE), 600, 300),
        (RECLAIMD, loan(20), 900, 300),
        (RECLAIMD, loan(20, work=42 * MINUTE), 720, 300),  # the agent has it run again
    ],
)
def test_one_eviction_costs_what_it_does_on_paper(
    way: Way, job: Entry, lost: int, wait: int
) -> None:
    """The owner comes ten minutes after the loan's periodic checkpoint."""
    borrower, owner = stories = play([job, claim(5, 40 * MINUTE)], way)

    assert borrower.lost / SECOND == pytest.approx(lost, abs=1.5)
    outcome = measure(stories, way, SMALL)
    assert outcome.claim_waits == [pytest.approx(wait * SECOND, abs=3000)]
    assert outcome.lost_by_mute == (outcome.lost if job.save_time == NEVER_SAVES else 0)
    assert outcome.lost_by_slow == (outcome.lost if job.save_time > 5 * MINUTE else 0)
    assert [run.completed for run in borrower.runs + owner.runs] == [False, True, True]


@pytest.mark.parametrize(
    ("kind", "field", "falsehood"),
    [
        ("promise", 2, "Missed"),
        ("promise", 3, "0"),
        ("promise", 4, "0"),
        ("promise", 0, "dropped"),
        ("run", 4, "1"),
        ("run", 0, "dropped"),
        ("recall", 2, str(44 * MINUTE)),
        ("recall", 4, "1"),
        ("recall", 5, "0"),
        ("recall", 0, "dropped"),
    ],
)
def test_the_audit_finds_a_false_receipt(kind: str, field: int, falsehood: str) -> None:
    stories = play([loan(20), claim(5, 40 * MINUTE)], RECLAIMD)
    measure(stories, RECLAIMD, SMALL)
    assert disagreements(stories, SMALL, SECOND) == []

    next(words for s in stories for words in s.receipts if words[0] == kind)[field] = falsehood
    assert disagreements(stories, SMALL, SECOND)


def test_a_late_start_is_counted_as_a_miss() -> None:
    way = ANY_300._replace(grace=HOUR)
    stories = play([loan(20, save=16 * MINUTE), claim(5, MINUTE)], way)

    assert measure(stories, way, SMALL).missed == 1


@pytest.mark.parametrize(("way", "missed"), [(NO_LENDING, 1), (NO_LENDING_PACKED, 0)])
def test_a_scheduler_that_spreads_leaves_no_whole_node(way: Way, missed: int) -> None:
    small = [claim(1, n * SECOND, 2 * HOUR) for n in range(4)]
    stories = play([*small, claim(8, MINUTE)._replace(queue=1)], way, ON_NODES)

    assert measure(stories, way, ON_NODES).missed == missed


def test_a_claim_that_was_late_stays_missed_when_its_tenant_takes_its_quota() -> None:
    """Kueue gives up on the large job's pod after 30 minutes, and admits the one behind it."""
    small = [claim(1, n * SECOND, 4 * HOUR)._replace(queue=1) for n in range(4)]
    stories = play([*small, claim(8, MINUTE), claim(1, 2 * MINUTE, 4 * HOUR)], NO_LENDING, ON_NODES)
    outcome = measure(stories, NO_LENDING, ON_NODES)

    assert stories[-1].runs[0].start == pytest.approx(31 * MINUTE, abs=3 * SECOND)
    assert (outcome.missed, outcome.promises) == (1, 6)


def test_a_long_line_starts_in_order_as_room_is_made() -> None:
    """Most of these wait outside the simulated cluster."""
    stories = play([loan(1 + n % 2, n, 10 * MINUTE) for n in range(200)], ANY)

    for size in (0, 1):
        starts = [story.runs[0].start for story in stories[size::2]]
        assert starts == sorted(starts)
    assert max(story.runs[0].start for story in stories) < 151 * MINUTE


def test_a_trace_that_is_out_of_order_is_refused() -> None:
    with pytest.raises(subprocess.CalledProcessError):
        play([claim(5, MINUTE), loan(20)], ANY)


def has_begun(job: Job) -> bool:
    return any(log.read_text() for log in job.checkpoints.glob("log"))


@pytest.mark.parametrize(
    ("way", "fleet", "loans", "gpus", "victims"),
    [
        # It takes the three newest, and then finds that it can do without the one of 2 GPUs.
        (ANY, SMALL, (13, 4, 2, 1), 5, {1, 3}),
        # There is quota enough, but the nodes hold 5, 8, 5 and 6 of 8.
        (ANY_TOPOLOGY, ON_NODES, (5, 6, 5, 6, 2), 4, {3}),
    ],
    ids=["quota", "topology"],
)
def test_the_simulated_kueue_picks_the_victims_that_the_real_one_does(
    cohort: Cohort, way: Way, fleet: Fleet, loans: Sequence[int], gpus: int, victims: set[int]
) -> None:
    trace = [*(loan(size, n * MINUTE) for n, size in enumerate(loans)), claim(gpus, 10 * MINUTE)]
    stage, began = Stage(cohort, way, fleet), time.time()
    for entry in trace:
        # Kueue orders admissions by whole seconds.
        time.sleep(1 - time.time() % 1)
        stage.submit(entry)
        wait_for("the job to log its start", partial(has_begun, stage.jobs[-1]))

    real = read(trace, stage.lines(began), DAY)
    assert evicted(real) == evicted(play(trace, way, fleet)) == victims
