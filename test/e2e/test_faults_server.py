"""The API server, Kueue, the credentials or the clock fail, while recalls are under way."""

import random
import threading
import time
from itertools import pairwise

import pytest
from guarantees import BRIEF, ENDLESS, LENGTHY, SLACK, Recall, Stages, across

from lab import dig, is_true, seconds, wait_for
from lab.faults import FaultLab, without
from lab.proxy import Request
from lab.witness import time_of

pytestmark = [pytest.mark.long, pytest.mark.xdist_group("fault_lab")]

LONGEST_STALL = 40


def hang_up_watches(lab: FaultLab, resource: str | None = None) -> None:
    for watch in wait_for("a watch", lambda: lab.proxy.watches(resource)):
        watch.hang_up()


def exits(lab: FaultLab) -> int:
    return sum(event.kind == "exit" for event in lab.reclaimd.history())


@pytest.mark.parametrize("code", [429, 500, 503])
def test_every_request_is_refused_for_a_while(
    fault_lab: FaultLab, stages: Stages, code: int
) -> None:
    asked: list[float] = []

    def refuse(request: Request) -> bool:
        if request.resource == "workloads" and request.is_watch:
            asked.append(time.monotonic())
        return request.resource != "leases" and request.refuse(code, 3 if code == 429 else None)

    before = exits(fault_lab)
    with across(stages(2)) as pair, fault_lab.proxy.ruled_by(refuse):
        hang_up_watches(fault_lab)
        pair.late.demand()
        pair.outlast_notice()

    assert exits(fault_lab) == before
    pauses = [later - earlier for earlier, later in pairwise(asked)]
    assert min(pauses) >= (3 if code == 429 else 0.8) - 0.01


def test_a_third_of_all_requests_fail_at_random(fault_lab: FaultLab, stages: Stages) -> None:
    dice, failed = random.Random(1), []

    def now_and_then(request: Request) -> bool:
        if request.resource == "leases" or dice.random() > 1 / 3:
            return False
        failed.append(request.path)
        code = dice.choice([0, 0, 429, 500, 502, 503, 504] if request.is_write else [429, 500])
        return request.refuse(code) if code else request.lose_reply() or True

    first, second = stages(2)
    with fault_lab.proxy.ruled_by(now_and_then):
        recalls = [Recall(first, ENDLESS).lend(agent=True), Recall(second, BRIEF).lend()]
        for recall in recalls:
            recall.demand()
        recalls[0].save()
        for recall in recalls:
            recall.claim.wait_for_event("start")
    for recall in recalls:
        recall.back_at = time.time()
        recall.finish()
    assert failed


def test_what_changed_behind_an_expired_watch_is_found(fault_lab: FaultLab, stages: Stages) -> None:
    *two, third = stages(3)
    needless = Recall(third, ENDLESS).lend().demand()
    needless.wait_warned()
    listed = set()

    def note_lists(request: Request) -> bool:
        if "limit=" in request.path:
            listed.add(request.resource)
        return False

    def lose_events(request: Request) -> bool:
        request.edit = (lambda _: b"") if request.is_watch else request.edit
        return False

    with fault_lab.proxy.ruled_by(note_lists), across(two) as pair:
        with fault_lab.proxy.ruled_by(lose_events):
            for watch in fault_lab.proxy.watches():
                lose_events(watch)
            needless.withdraw()
            pair.late.demand()
        for watch in fault_lab.proxy.watches():
            watch.expire()

    needless.finish()
    assert listed >= {"workloads", "pods", "clusterqueues", "reclaimreceipts", "startreceipts"}


def test_watches_break_off_in_mid_event(fault_lab: FaultLab, stages: Stages) -> None:
    with across(stages(2)) as pair:
        for watch in fault_lab.proxy.watches():
            watch.edit = watch.break_off
        pair.late.demand()

    assert "a watch is broken" in fault_lab.reclaimd.logs()


def test_a_stalled_watch_is_noticed_and_the_wait_is_on_the_receipt(
    fault_lab: FaultLab, stages: Stages
) -> None:
    recall = Recall(stages(1)[0], BRIEF).lend()
    for watch in wait_for("a watch", lambda: fault_lab.proxy.watches("workloads")):
        watch.stall()
    recall.back_at = time.time() + LONGEST_STALL
    recall.demand().finish()

    receipt, submitted_at = recall.claim.start_receipt(), recall.claim.submitted_at
    (outage,) = receipt["status"]["controllerDown"]
    assert seconds(outage["from"]) <= submitted_at < seconds(outage["to"])
    assert time_of(receipt, "claimedAt") <= submitted_at + 2


def test_nothing_is_evicted_for_a_claim_that_went_behind_a_stalled_watch(
    fault_lab: FaultLab, stages: Stages
) -> None:
    recall = Recall(stages(1)[0], LENGTHY).lend().demand()
    deadline = recall.wait_warned()
    recall.claim.start_receipt()
    for watch in wait_for("a watch", lambda: fault_lab.proxy.watches("workloads")):
        watch.stall()
    recall.withdraw()
    assert time.time() < deadline

    recall.loan.wait_for_phase("Withdrawn")
    recall.finish()


def test_no_hold_follows_a_withdrawal_that_is_slow_to_land(
    fault_lab: FaultLab, stages: Stages
) -> None:
    (stage,) = stages(1)
    recall = Recall(stage, LENGTHY).lend().demand()
    deadline = recall.wait_warned()
    withdrawing = threading.Event()

    def past_the_deadline(request: Request) -> bool:
        phase = request.resource == "reclaimreceipts" and dig(request.body, "status.phase")
        if phase == "Withdrawn" and not withdrawing.is_set():
            withdrawing.set()
            time.sleep(max(deadline + 2 - time.time(), 0))
        return False

    wait_for("its notice to be nearly over", lambda: time.time() > deadline - 5)
    with fault_lab.proxy.ruled_by(past_the_deadline):
        recall.withdraw()
        assert withdrawing.wait(SLACK)
        claim = stage.cohort.submit(stage.owner, "second-claim", 3)
        claim.wait_for_event("start")

    first, second = recall.loan.recalls()
    (sigterm,) = recall.loan.history("sigterm")
    assert dig(first, "status.phase") == "Withdrawn"
    assert time_of(second, "noticeAt") + LENGTHY <= time_of(second, "evictedAt") <= sigterm.time


def test_one_eviction_has_one_true_receipt_when_writes_take_seconds(
    fault_lab: FaultLab, stages: Stages
) -> None:
    dice = random.Random(1)

    def slowly(request: Request) -> bool:
        if request.is_write:
            time.sleep(dice.uniform(1, 3))
        return False

    first, second = stages(2)
    recalls = [Recall(first, LENGTHY).lend(agent=True), Recall(second, BRIEF).lend_to_a_lingerer()]
    with fault_lab.proxy.ruled_by(slowly):
        for recall in recalls:
            recall.demand()
        recalls[0].save()
        for recall in recalls:
            recall.claim.wait_for_event("start")
    for recall in recalls:
        recall.back_at = time.time()
        recall.finish()


def test_nothing_is_evicted_until_a_resumed_watch_has_caught_up(
    fault_lab: FaultLab, stages: Stages
) -> None:
    def refuse(request: Request) -> bool:
        return request.is_watch and request.resource == "workloads" and request.refuse(503)

    def slowly(event: bytes) -> bytes:
        time.sleep(0.3)
        return event

    def slow_down(request: Request) -> bool:
        request.edit = slowly if request.is_watch else request.edit
        return False

    (stage,) = stages(1)
    recall = Recall(stage, LENGTHY).lend().demand()
    deadline = recall.wait_warned()
    with fault_lab.proxy.ruled_by(slow_down):
        with fault_lab.proxy.ruled_by(refuse):
            hang_up_watches(fault_lab, "workloads")
            other = stage.too_slow.workload()["metadata"]
            for number in range(5):  # these come before the news of the claim
                mark = {"metadata": {"labels": {"number": str(number)}}}
                stage.lab.api.patch("Workload", other["name"], other["namespace"], mark)
            recall.withdraw()
            wait_for("the deadline to pass", lambda: time.time() > deadline)
        wait_for("a decision", lambda: dig(recall.loan.recalls()[0], "status.phase") != "Warned")
    for watch in fault_lab.proxy.watches():
        watch.edit = lambda event: event
    recall.finish()


def test_work_that_is_seen_before_its_queue_waits_at_the_gate(
    fault_lab: FaultLab, stages: Stages
) -> None:
    def lose_events(request: Request) -> bool:
        if request.is_watch and request.resource == "clusterqueues":
            request.edit = lambda _: b""
        return False

    (stage,) = stages(1)
    with fault_lab.proxy.ruled_by(lose_events):
        for watch in fault_lab.proxy.watches():
            lose_events(watch)
        early = stage.cohort.submit(stage.cohort.tenant("new"), "early", 1)
        wait_for("it to have quota", lambda: is_true(early.workload(), "QuotaReserved"))
        stage.cohort.submit(stage.borrower, "later", 1, grace=3600).wait_held("TooSlow")
    for watch in wait_for("a watch", lambda: fault_lab.proxy.watches("clusterqueues")):
        watch.expire()

    early.wait_held()
    assert not early.history()


def test_the_api_server_restarts(fault_lab: FaultLab, stages: Stages) -> None:
    # Kueue's and the scheduler's own watches back off for up to a minute.
    with across(stages(2), recovery=60) as pair:
        pair.late.demand()
        with without(fault_lab.lab, "kube-apiserver"):
            pass


def test_kueue_restarts(fault_lab: FaultLab, stages: Stages) -> None:
    """Its webhooks are down with it, so no hold or fence can be written, and no pod be told."""

    def refuse(request: Request) -> bool:
        return request.is_write and request.refuse(503)

    def refusals() -> int:
        writes = fault_lab.reclaimd.writes(untold.tag)
        return sum(write.resource == "pods" and write.code == 500 for write in writes)

    first, second = stages(2)
    warned, untold = Recall(first, LENGTHY).lend(), Recall(second, LENGTHY).lend()
    deadline = warned.demand().wait_warned()
    fault_lab.proxy.rules.append(refuse)
    untold.demand()
    wait_for("Kueue to try it", lambda: untold.claim.workload()["status"]["conditions"])
    with without(fault_lab.lab, "kueue"):
        fault_lab.proxy.rules.remove(refuse)
        wait_for("notice to be tried again and again", lambda: refusals() >= 4)
        wait_for("the deadline to pass", lambda: time.time() > deadline)
    for recall in (warned, untold):
        recall.back_at = time.time()
    for recall in (warned, untold):
        recall.finish()


def test_a_slow_job_controller_does_not_fail_the_borrowers_job(
    fault_lab: FaultLab, stages: Stages
) -> None:
    recall = Recall(stages(1)[0], BRIEF).lend().demand()
    recall.wait_warned()
    with fault_lab.frozen("kube-controller-manager"):
        recall.loan.wait_for_event("exit")
    recall.finish()


def test_the_token_is_rotated_and_the_old_one_refused(fault_lab: FaultLab, stages: Stages) -> None:
    before, refused = exits(fault_lab), []

    def refuse(request: Request) -> bool:
        if request.token not in old:
            return False
        refused.append(request.path)
        return request.refuse(401)

    old: set[str] = set()
    with fault_lab.proxy.ruled_by(refuse), across(stages(2)) as pair:
        old |= fault_lab.rotate_tokens()
        hang_up_watches(fault_lab)
        pair.late.demand()

    assert refused
    assert exits(fault_lab) == before


def test_the_certificate_authority_is_replaced(fault_lab: FaultLab, stages: Stages) -> None:
    before = exits(fault_lab)
    with across(stages(2)) as pair:
        fault_lab.rotate_authority()
        pair.late.demand()

    assert exits(fault_lab) == before
    fault_lab.wait_for_both()


@pytest.mark.parametrize("crash", [False, True], ids=["running", "restarted"])
@pytest.mark.parametrize("jump", [3600, -3600], ids=["forward", "back"])
def test_the_clock_jumps(fault_lab: FaultLab, stages: Stages, jump: int, crash: bool) -> None:
    first, second = stages(2)
    warned, late = Recall(first, LENGTHY).lend(), Recall(second, BRIEF).lend()
    warned.demand().wait_warned()
    logged = fault_lab.reclaimd.logs().count("the system clock")

    with fault_lab.clock_moved(jump):
        if crash:
            fault_lab.reclaimd.kill_leader()
            fault_lab.reclaimd.revive()
        late.demand()
        for recall in (warned, late):
            recall.finish()

    assert fault_lab.reclaimd.logs().count("the system clock") > logged
    for outage in dig(warned.claim.start_receipt(), "status.controllerDown", []):
        assert seconds(outage["to"]) - seconds(outage["from"]) < 2 * SLACK


def test_an_object_that_cannot_be_decoded_is_reported_and_stops_nothing_else(
    fault_lab: FaultLab, stages: Stages
) -> None:
    def garble(request: Request) -> bool:
        request.edit = lambda text: text.replace(b'"garble":"me"', b'"garble"::"me"')
        return False

    def reports() -> int:
        lines = fault_lab.reclaimd.logs().splitlines()
        return sum("not valid JSON" in line and name in line for line in lines)

    *two, aside = stages(3)
    with fault_lab.proxy.ruled_by(garble):
        for watch in fault_lab.proxy.watches():
            garble(watch)
        garbled = aside.cohort.submit(aside.borrower, "garbled", 1, annotations={"garble": "me"})
        name = garbled.workload()["metadata"]["name"]
        in_a_watch = wait_for("a report of it", reports)
        with across(two) as pair:
            for watch in fault_lab.proxy.watches("workloads"):
                watch.expire()
            pair.late.demand()
        assert reports() > in_a_watch
        assert not garbled.history()
