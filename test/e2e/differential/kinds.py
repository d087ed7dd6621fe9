"""The ways in which the twins may differ. Any other way is a fault.

Victims        Other loans are recalled, and Kueue would leave the result alone.
Order          Free quota goes to another tenant's job, and Kueue would leave that alone.
Alike, More    Each tenant runs as much at each priority, or more, by other jobs or flavors.
Firm           Kueue preempts a borrowing tenant's job that started within its quota.
Promise        A job that fits its tenant's quota starts, where Kueue leaves it waiting.
LargeUrgent    An urgent job that is larger than its queue's quota displaces its tenant's work.
CohortQuota    Kueue's fair sharing preempts a job on a flavor of which its Cohort borrows nothing.
Claimed        Kueue preempts a tenant's firm job for its urgent borrower, while another tenant's
               claim waits for the Cohort's quota or the pooled CPU that this frees.
Combined       For one urgent borrower, Kueue preempts both its tenant's work and another's.
HeldVictim     Kueue restarts a victim at once on other flavors; here other work takes that room.
PartlyOwned    Kueue preempts in one flavor for a job whose other pod set borrows another.
LargeBorrower  Quota is kept for a large borrower that Kueue would lend to a small one.
Restless       Kueue preempts and admits in a circle, so there is nothing to compare.

No seed has shown Claimed, CohortQuota or PartlyOwned.
"""

from dataclasses import dataclass

from .scenario import ROOT, Running, Scenario, Work


@dataclass(frozen=True)
class Difference:
    scenario: Scenario
    history: list[str]
    before: Running  # on both sides, less a job that has just finished
    kueue: Running
    reclaimd: Running
    judged: Running  # what Kueue made of reclaimd's outcome
    waiting: list[str]  # under reclaimd, like the next three
    firm: set[str]
    passing: set[str]  # started and evicted within the step
    reasons: dict[str, str]
    restless: str | None

    def __str__(self) -> str:
        scenario = self.scenario

        def change(old: Running, new: Running) -> str:
            gone, come = (dict(a.items() - b.items()) for a, b in [(old, new), (new, old)])
            return f"stops [{scenario.describe(gone)}] starts [{scenario.describe(come)}]"

        waiting = [f"{scenario.jobs[job]}:{self.reasons.get(job, '')}" for job in self.waiting]
        lines = [
            "; ".join(map(str, scenario.cohorts + scenario.tenants)),
            f"steps: {' '.join(self.history)}",
            f"before the last: {scenario.describe(self.before)}",
            f"Kueue {change(self.before, self.kueue)}",
            f"reclaimd {change(self.before, self.reclaimd)}",
            f"  firm: {' '.join(sorted(self.firm))}; waiting: {' '.join(waiting)}",
            f"  started and evicted: {' '.join(sorted(self.passing))}",
            f"from there, Kueue {change(self.reclaimd, self.judged)}",
        ]
        return "\n".join(lines + [f"{self.restless} never came to rest"] * bool(self.restless))


def kind_of(difference: Difference) -> str | None:
    """Its name in the list above, or None for a fault."""
    totals = difference.scenario.totals
    if difference.restless:
        return "Restless" if difference.restless == "Kueue" else None
    if totals(difference.judged) != totals(difference.reclaimd):
        return _kind_of_refusal(difference)
    if totals(difference.reclaimd) == totals(difference.kueue):
        return "Alike"
    return _kind_of_choice(difference)


def _jobs(difference: Difference, running: Running, but_not: Running) -> list[Work]:
    return [difference.scenario.jobs[name] for name in running.keys() - but_not.keys()]


def _kind_of_refusal(d: Difference) -> str | None:
    """Kueue would not leave things as reclaimd does."""
    stopped, started = (
        [d.scenario.jobs[name] for name, _ in one.items() - other.items()]
        for one, other in [(d.reclaimd, d.judged), (d.judged, d.reclaimd)]
    )
    for_others = [job for job in stopped if not any(job.yields_to(new) for new in started)]
    if any(job.name in d.firm for job in for_others):
        return "Firm"
    if any(_is_within_its_cohort(d, job, started) for job in for_others):
        return "CohortQuota"
    if for_others and any(len(set(d.judged[job.name])) > 1 for job in started):
        return "PartlyOwned"
    if for_others and len(for_others) < len(stopped) and _all_borrow(d, started):
        return "Combined"
    if stopped and not for_others and _frees_quota_for_another(d, stopped):
        return "Claimed"
    if not stopped and "NextToBorrow" in map(d.reasons.get, d.waiting):
        return "LargeBorrower"
    return None


def _all_borrow(d: Difference, started: list[Work]) -> bool:
    return all(d.scenario.borrowed(d.judged, job.tenant) for job in started)


def _frees_quota_for_another(d: Difference, stopped: list[Work]) -> bool:
    """Another tenant's waiting job would come to fit by what the firm work among these gives up."""
    firm = {name: d.reclaimd[name] for name in d.firm}
    left = {name: on for name, on in firm.items() if d.scenario.jobs[name] not in stopped}
    return any(
        d.scenario.fits(job, left) and not d.scenario.fits(job, firm)
        for job in map(d.scenario.jobs.__getitem__, d.waiting)
        if all(job.tenant != victim.tenant for victim in stopped)
    )


def _is_within_its_cohort(d: Difference, job: Work, rivals: list[Work]) -> bool:
    cohort = d.scenario.queue(job.tenant).parent or ROOT
    borrowed = d.scenario.borrowed(d.reclaimd, cohort)
    return any(rival.tenant not in d.scenario.beneath(cohort) for rival in rivals) and not any(
        borrowed[flavor] for flavor in d.reclaimd[job.name]
    )


def _fits_by_displacing(d: Difference, job: Work) -> bool:
    """Such a claim starts as a loan if it has room before its own victims have left."""
    firm = {name: d.reclaimd[name] for name in d.firm}
    left = {name: on for name, on in firm.items() if not d.scenario.jobs[name].yields_to(job)}
    return left != firm and d.scenario.fits(job, left)


def _claimed_its_room(d: Difference, job: Work, recalled: list[Work]) -> bool:
    """A claim of several pod sets is a loan if Kueue puts one of them on a flavor that it does not
    own. Another must still be where each victim was."""
    flavors = set(d.reclaimd[job.name])
    return (
        len(flavors) > 1
        and d.scenario.fits(job, {name: d.reclaimd[name] for name in d.firm})
        and all(_is_crowded_out(d, victim, job) for victim in recalled)
    )


def _is_crowded_out(d: Difference, victim: Work, job: Work) -> bool:
    return victim.name not in d.judged and bool(
        set(d.before[victim.name]) & set(d.reclaimd[job.name])
    )


def _kind_of_choice(d: Difference) -> str | None:
    """Kueue would leave reclaimd's outcome alone, though it chose another."""
    preempted, recalled = _jobs(d, d.before, d.kueue), _jobs(d, d.before, d.reclaimd)
    only_kueue, only_reclaimd = _jobs(d, d.kueue, d.reclaimd), _jobs(d, d.reclaimd, d.kueue)
    if d.scenario.totals(d.reclaimd) >= d.scenario.totals(d.kueue):
        return "More"
    if only_kueue and all(
        job in recalled and d.before[job.name] != d.kueue[job.name] for job in only_kueue
    ):
        return "HeldVictim"
    if recalled and not preempted:
        if any(job.name in d.firm or _fits_by_displacing(d, job) for job in only_reclaimd):
            return "Promise"
        if any(_claimed_its_room(d, job, recalled) for job in only_reclaimd):
            return "Promise"
        # Kueue took from the same tenants, but its victims came back on other flavors.
        moved = {d.scenario.jobs[name].tenant for name, _ in d.before.items() - d.kueue.items()}
        if only_reclaimd and all(job.tenant in moved for job in recalled):
            return "Victims"
        # Loans may have left for a claim, which then made way itself.
        made_way = [d.scenario.jobs[name] for name in d.passing] or recalled
        displaced = all(any(job.yields_to(new) for new in only_reclaimd) for job in made_way)
        return "LargeUrgent" if displaced else None

    # A tenant's work of lower priority runs, where Kueue runs its higher that is no larger.
    inverted = [
        low
        for low in only_reclaimd
        for high in only_kueue
        if low.yields_to(high)
        and sum(high.gpus) <= sum(low.gpus)
        and high.cpus * len(high.gpus) <= low.cpus * len(low.gpus)
        and set(d.kueue[high.name]) == set(d.reclaimd[low.name])
    ]
    if inverted:
        return "Firm" if all(job.name in d.firm for job in inverted) else None
    if preempted:
        return "Victims"
    if all(job.name in d.firm for job in only_reclaimd) and all(
        d.scenario.borrowed(d.kueue, job.tenant) for job in only_kueue
    ):
        return "Promise" if only_reclaimd else None
    return "Order" if len({job.tenant for job in only_kueue + only_reclaimd}) > 1 else None
