"""The recall that each test of a fault disturbs, and the one check that follows it.

The check goes by the nodes' history and the API server's audit log, which owe nothing to reclaimd.

By the guarantees' numbers, it requires that:

1. a job that is too slow to be lent to never starts;
2. notice, the pod's end and the owner's start each come soon after they are due, or after the
   fault's end, and the promise is kept;
3. nothing ends the pod before it has had its whole notice or has saved;
4. a second loan is untouched, the first is evicted once, and not for a claim that is gone;
5. the receipts agree with the nodes;
6. each admission, notice and eviction was on a receipt before it was sent.

Afterwards no hold, fence or notice is left, the loan runs again, and every receipt is closed.
"""

import math
import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from contract import enforce, run_listener, save
from meter import assert_billed_as_it_ran

from lab import STUBBORN, Job, Lab, Object, dig, promising, seconds, wait_for, yielding
from lab.audit import Write
from lab.scene import in_class, run
from lab.witness import ROUNDING_SECONDS, assert_untouched, is_open, time_of

BRIEF, LENGTHY, ENDLESS = 3, 10, 300  # notices, in seconds
CLASSES = {
    n: yielding(f"{n}s", f"after-{n}s", checkpoint="optional") for n in (BRIEF, LENGTHY, ENDLESS)
}

# Seconds that back-offs and a loaded machine may add to a step. Lower bounds get none.
SLACK = 15

EVICT_AT = "reclaimd.io/evict-at"


class Stage:
    """A cohort of 8 GPUs, for one recall after another.

    A neighbour has a loan of 5 that no recall needs, and a job that is too slow to be lent to.
    """

    def __init__(self, lab: Lab) -> None:
        self.lab = lab
        self.cohort = cohort = lab.cohort()
        self.owner = cohort.tenant("owner", 8)
        self.borrower, neighbour = cohort.tenant("borrower"), cohort.tenant("neighbour")
        offers = [*CLASSES.values()]
        enforce(cohort, {self.owner: promising("10m"), self.borrower: offers, neighbour: offers})
        self.queue = self.owner.queue()["spec"]
        self.too_slow = cohort.submit(neighbour, "too-slow", 1, grace=3600)
        self.too_slow.wait_held("TooSlow")
        self.bystander = run(cohort, neighbour, "bystander", 5)

    def is_unfenced(self) -> bool:
        queue = self.lab.api.find("ClusterQueue", self.owner.name)
        marks = dig(queue, "metadata.annotations", {})
        return not queue or (queue["spec"] == self.queue and "reclaimd.io/fenced" not in marks)


Stages = Callable[[int], list[Stage]]  # the fixture `stages`: makes this many


class Recall:
    """A loan of the stage's last 3 GPUs, and the claim that takes them back.

    A test changes the public fields to say how its fault must change the outcome.
    """

    loan: Job
    claim: Job

    def __init__(self, stage: Stage, notice: int) -> None:
        self.stage = stage
        self.notice = notice
        self.tag = secrets.token_hex(4)  # is in the name of all that belongs to it
        self.claim_stands = True
        self.loan_returns = True
        self.receipts_stay = True
        self.back_at = 0.0  # when the fault ended; reclaimd may be late until then
        self._grace = 2
        self._saved_at = math.inf

    def lend(self, *, agent: bool = False, **options: Any) -> "Recall":
        self._grace = options.get("grace", self._grace)
        start = run_listener if agent else run
        options["annotations"] = in_class(CLASSES[self.notice])
        self.loan = start(self.stage.cohort, self.stage.borrower, f"loan-{self.tag}", 3, **options)
        return self

    def lend_to_a_lingerer(self) -> "Recall":
        return self.lend(command=STUBBORN, grace=5, patch={"spec": {"backoffLimit": 9}})

    def demand(self) -> "Recall":
        self.claim = self.stage.cohort.submit(self.stage.owner, f"claim-{self.tag}", 3)
        return self

    def wait_warned(self) -> float:
        """Returns the deadline."""
        return time_of(self.loan.wait_for_phase("Warned"), "evictAt")

    def save(self) -> None:
        wait_for("the notice to be heard", lambda: "heard\n" in self.loan.output())
        self._saved_at = time.time()
        save(self.loan)

    def strip(self, *, annotations: bool = False) -> None:
        """The tenant takes its pod away from its Job, which then will not end it."""
        patch = {"metadata": {"labels": None, **({"annotations": None} if annotations else {})}}
        pod = self.loan.history()[0].pod
        self.stage.borrower.user().patch("Pod", pod, self.loan.namespace, patch)

    def withdraw(self) -> None:
        self.claim_stands = False
        self.claim.start_receipt()  # one that is gone before its receipt is written gets none
        self.claim.delete()
        api, namespace = self.claim.api, self.claim.namespace
        wait_for("the claim's Workload to go", lambda: not api.list("Workload", namespace))

    def finish(self) -> None:
        """Waits for the outcome, lets the loan run again, ends both jobs, and checks it all."""
        loan, claim = self.loan, self.claim
        if self.claim_stands:
            wait_for("its start", lambda: claim.history("start"), 120, self.describe)
            self._poll("its verdict", lambda: dig(claim.start_receipt(), "status.actualStart"))
        self._wait_until_nothing_is_stranded()
        left_alone = loan.history()
        claim.delete()
        if self.claim_stands and self.loan_returns:
            loan.wait_for_event("start", 2)
            second = "status.runs.1.startedAt"
            self._poll("its second run", lambda: dig(loan.start_receipt(), second))
            self._poll("it to resume", lambda: dig(loan.recalls()[-1], "status.resume.outcome"))
        loan.delete()
        wait_for("both to end", lambda: not loan.running() and not claim.running())
        self._poll("every receipt to close", self._receipts_are_closed)

        writes = [write for write in self.stage.lab.reclaimd.writes(self.tag) if write.code < 300]
        try:
            assert not self.stage.too_slow.history(), "1: it lent what could not come back"
            if self.claim_stands:
                self._check_the_owner_was_on_time(writes)
                self._check_notice_was_whole(writes)
            else:
                assert not _evictions(writes), "4: it evicted for a claim that was gone"
                assert [event.kind for event in left_alone] == ["start"]
            assert_untouched(self.stage.bystander)
            assert len(loan.history("start")) <= 2, "4: it evicted twice for one claim"
            if self.receipts_stay:
                self._check_receipts()
            self._check_each_act_was_written_first(writes)
        except AssertionError as error:
            told = (f"{w.time:.3f} {w.verb} {w.resource} {w.name} {_phase(w)}" for w in writes)
            raise AssertionError("\n".join([str(error), self.describe(), *told])) from error

    def describe(self) -> str:
        return f"{self.loan}\n{self.loan.describe()}\n{self.claim}\n{self.claim.describe()}"

    def _poll(self, description: str, predicate: Callable[[], object]) -> None:
        """Slowly, since many recalls ask the API server at once."""

        def unhurried() -> object:
            time.sleep(0.5)
            return predicate()

        wait_for(description, unhurried, detail=self.describe)

    def _wait_until_nothing_is_stranded(self) -> None:
        def free() -> bool:
            api, tenants = self.stage.lab.api, (self.stage.owner, self.stage.borrower)
            assert self.stage.is_unfenced(), "a fence is left"
            for workload in (w for t in tenants for w in api.list("Workload", t.namespace)):
                assert dig(workload, "spec.active"), "a hold is left"
                assert "reclaimd.io/held" not in dig(workload, "metadata.annotations", {})
            for pod in api.list("Pod", self.loan.namespace):
                assert EVICT_AT not in dig(pod, "metadata.annotations", {}), "a notice is left"
            return True

        self._poll("no fence, hold or notice to be left", free)

    def _receipts_are_closed(self) -> bool:
        jobs = (self.loan, self.claim)
        receipts = [r for job in jobs for r in job.receipts("StartReceipt")] + self.loan.recalls()
        return not any(map(is_open, receipts))

    def _check_the_owner_was_on_time(self, writes: list[Write]) -> None:
        deadlines = (dig(w.body, "status.evictAt") for w in writes if _phase(w))
        due = seconds([deadline for deadline in deadlines if deadline][-1])
        left_at, started_at = self.loan.history("exit")[0].time, self.claim.history("start")[0].time

        assert due <= max(self.claim.submitted_at, self.back_at) + self.notice + SLACK, "2: notice"
        assert left_at <= max(min(due, self._saved_at), self.back_at) + self._grace + SLACK, "2"
        assert left_at <= started_at <= max(left_at, self.back_at) + SLACK, "2: the owner's start"

    def _check_notice_was_whole(self, writes: list[Write]) -> None:
        told = _notices(writes)
        evicted_at = min(_evictions(writes)[0].time, self.loan.history("exit")[0].time)
        deadlines = [deadline for at, deadline in told if at < evicted_at]

        assert deadlines, "3: it was evicted without notice"
        # Writes to two pods can overtake each other.
        for pod in {write.name for write in writes}:
            own = [
                due for at, due in _notices([w for w in writes if w.name == pod]) if at < evicted_at
            ]
            assert own == sorted(own), "3: its deadline was brought forward"
        owed_until = max(told[0][0] + self.notice, *deadlines)
        assert evicted_at >= min(owed_until, self._saved_at), "3: its notice was cut short"

    def _check_receipts(self) -> None:
        for job in (self.loan, self.claim):
            (receipt,) = job.receipts("StartReceipt")
            runs = [r for r in dig(receipt, "status.runs", []) if r.get("startedAt")]
            starts = [event.time for event in job.history("start")]
            assert len(runs) == len(starts), f"5: the runs of {job}"
            for recorded, started_at in zip(runs, starts, strict=True):
                _assert_near(recorded["startedAt"], started_at)
            # A pod that goes while reclaimd cannot see it takes the time of its end with it.
            assert_billed_as_it_ran(job, 3, slack=self._grace + SLACK if self.back_at else 0)
        verdict = dig(self.claim.start_receipt(), "status.verdict")
        assert (verdict == "Kept") == self.claim_stands, "5: the verdict"

        (recall,) = self.loan.recalls()
        assert dig(recall, "status.cause") == "OwnerReturn", "4: no recorded cause"
        if not self.claim_stands:
            assert dig(recall, "status.phase") == "Withdrawn"
            assert not dig(recall, "status.evictedAt"), "5: an eviction that never was"
            return
        left_at = self.loan.history("exit")[0].time
        assert self.claim.submitted_at - ROUNDING_SECONDS <= time_of(recall, "evictedAt") <= left_at
        assert left_at - ROUNDING_SECONDS <= time_of(recall, "releasedAt") <= time.time()
        saved = dig(recall, "status.checkpoint.verdict") == "Valid"
        assert saved == (self._saved_at < math.inf), "5: the checkpoint"

    def _check_each_act_was_written_first(self, writes: list[Write]) -> None:
        def first(*phases: str) -> float:
            return min((w.time for w in writes if _phase(w) in phases), default=math.inf)

        assert all(first("Planned") < at for at, _ in _notices(writes)), "6: a notice"
        assert all(first("Warned") < w.time for w in _evictions(writes)), "6: an eviction"
        for answer in (w for w in writes if w.resource == "workloads/status"):
            assert any(
                (w.resource, w.namespace) == ("startreceipts", answer.namespace)
                and dig(w.body, "status.quota.decision") == "Admitted"
                and w.time < answer.time
                for w in writes
            ), "6: an admission"


@dataclass
class Pair:
    """Two recalls for a fault to span: one under notice, and one whose claim is yet to come."""

    warned: Recall
    deadline: float
    late: Recall

    def outlast_notice(self) -> None:
        wait_for("the deadline to pass", lambda: time.time() > self.deadline + 1)


@contextmanager
def across(stages: list[Stage], recovery: float = 0) -> Iterator[Pair]:
    """The fault lasts as long as the block, and `recovery` seconds more. Then both are checked."""
    warned, late = Recall(stages[0], LENGTHY).lend(), Recall(stages[1], BRIEF).lend()
    yield Pair(warned, warned.demand().wait_warned(), late)
    warned.back_at = late.back_at = time.time() + recovery
    warned.finish()
    late.finish()


def _assert_near(recorded: str, real: float) -> None:
    assert real - 2 * ROUNDING_SECONDS <= seconds(recorded) <= real + SLACK, f"5: {recorded}"


def _phase(write: Write) -> str:
    return dig(write.body, "status.phase", "") if write.resource == "reclaimreceipts" else ""


def _annotations(write: Write) -> Object:
    return dict(dig(write.body, "metadata.annotations", {}))


def _notices(writes: list[Write]) -> list[tuple[float, float]]:
    """When a pod was told, and what."""
    told = ((w.time, _annotations(w).get(EVICT_AT)) for w in writes if w.resource == "pods")
    return [(at, seconds(deadline)) for at, deadline in told if deadline]


def _evictions(writes: list[Write]) -> list[Write]:
    """Every write that ends running work."""
    return [
        write
        for write in writes
        if '"Recalled"' in (_annotations(write).get("reclaimd.io/held") or "")
        or write.resource == "jobs"
        or (write.verb, write.resource) == ("delete", "pods")
    ]
