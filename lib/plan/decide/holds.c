#include "plan/decide/holds.h"

#include "plan/decide/fences.h"
#include "plan/decide/gate.h"
#include "plan/decide/stalls.h"
#include "plan/decide/turns.h"
#include "plan/snapshot/quota_tree.h"

/* How long after its last pod's grace a controller may take to create the next. */
#define REPLACEMENT_MS (10 * SECOND_MS)

static void release(const struct cohort *cohort, const struct job *job)
{
    struct plan_write *write =
        plan_write_to(cohort->plan, PLAN_RELEASE,
                      job->fit->is_claim ? PLAN_FOR_NOTICE : PLAN_FOR_GATE, &job->workload->object);

    ARENA_ADD(cohort->arena, &write->events,
              {"HoldEnded", job->workload->hold.reason, PLAN_LOG_ONLY});
}

/* Kueue sometimes never evicts work that is reactivated before its admission is gone. A pod on a
 * dead node may never go, and must not keep its job held. */
static bool can_end(const struct job *job)
{
    return job->state == JOB_HELD && !job->workload->active && !job->workload->reserved_in &&
           (!job->recall || (job->recall->record.phase == PHASE_EVICTED && job->presence == STUCK));
}

void holds_end(const struct cohort *cohort, const struct job *job)
{
    if (can_end(job))
        release(cohort, job);
}

static bool is_for_an_owner(const struct job *job)
{
    return job->held_for == REASON_RECALLED || job->held_for == REASON_OWNER_WAITING;
}

/* A job that displaces as a loan has a right to its room only while its victims are held,
 * whichever flavor they would ask for now. */
static instant_ms oldest_displacer(const struct cohort *cohort, const struct job *job)
{
    instant_ms oldest = TIME_NEVER;

    if (job->tenant->displaces && job->held_for == REASON_RECALLED)
        LIST_EACH(each, &cohort->claims->jobs) {
            const struct job *urgent = *each;

            if (urgent->tenant == job->tenant && urgent->priority > job->priority &&
                urgent->fit->takes_room && urgent->claim->standing == CLAIM_SERVED)
                oldest = LESSER(oldest, urgent->terms->claimed_at ?: urgent->since);
        }
    return oldest;
}

static instant_ms oldest_claim(const struct cohort *cohort, const struct job *job)
{
    instant_ms oldest = oldest_displacer(cohort, job);

    LIST_EACH(amount, job_demand(job))
        oldest = LESSER(oldest, cohort->claims->claimed[amount->fr].since ?: TIME_NEVER);
    return oldest;
}

bool holds_await_owner(const struct cohort *cohort, const struct job *job)
{
    return is_for_an_owner(job) && oldest_claim(cohort, job) <= job->workload->hold.since;
}

/* If the planner and Kueue disagree on what work would get, it is released and refused again and
 * again. This slows that down. */
static bool has_cooled(const struct cohort *cohort, const struct job *job)
{
    int64_t refusals = job->start ? job->start->quota.refusals : 0;

    return refusals < 3 ||
           REACHED(cohort, job->workload->hold.since +
                               (SECOND_MS << LESSER(refusals - 3, job->fit->is_claim ? 2 : 8)));
}

/* Work that is too slow would wait for the owner in vain, so it keeps that reason. */
static void keep(const struct cohort *cohort, const struct job *job, struct why why)
{
    /* Why it was held decides whether it could borrow instead. */
    if (why.reason == REASON_DISPLACING && job->class_yields)
        return;
    if (why.reason != job->held_for &&
        !(job->held_for == REASON_TOO_SLOW && why.reason == REASON_OWNER_WAITING))
        gate_hold(cohort, job, why, PLAN_FOR_RECORD);
}

/* A claim need not have room: it must be back in its queue by the time that it has. */
static void review_claim(const struct cohort *cohort, const struct job *job)
{
    struct why refusal = gate_judge(cohort, job).refusal;

    if (!refusal.reason && has_cooled(cohort, job))
        release(cohort, job);
    else if (refusal.reason && !(is_for_an_owner(job) && refusal.reason == REASON_OWNER_WAITING))
        keep(cohort, job, refusal);
}

/* Only as much is released as Kueue has room for, or it would all come to the gate in turn. */
static void review_other(const struct cohort *cohort, const struct job *job)
{
    struct why refusal = gate_check(cohort, job, GATE_TERMS).refusal;

    if (refusal.reason) {
        keep(cohort, job, refusal);
    } else if (job->fit->owned || claim_of(job)->standing == CLAIM_SERVED) {
        review_claim(cohort, job);
    } else if (!holds_await_owner(cohort, job) &&
               quota_fits(cohort, job->tenant, job_demand(job))) {
        refusal = gate_judge(cohort, job).refusal;
        if (refusal.reason) {
            keep(cohort, job, refusal);
        } else if (has_cooled(cohort, job)) {
            quota_take(cohort, job->tenant, job_demand(job));
            release(cohort, job);
        }
    } else if (job->held_for == REASON_NO_PODS ||
               (job->held_for == REASON_PAUSED && !cohort->paused) ||
               (job->held_for == REASON_OUT_OF_TURN &&
                !(job->borrower && job->borrower->out_of_turn))) {
        release(cohort, job);
    }
}

static void review(const struct cohort *cohort, const struct job *job)
{
    if (job_stands_aside(job))
        return;
    if (job_lacks_pods(job) && cohort->enforcing) {
        /* Kueue would admit a group whose pods are all dead, and it would keep that quota. */
        if (REACHED(cohort, job->workload->hold.since + job->grace + REPLACEMENT_MS))
            keep(cohort, job, why_of(REASON_NO_PODS));
    } else if (fences_hold_back(cohort, job)) {
        if (!is_for_an_owner(job) && job->fit->owned)
            keep(cohort, job, why_of(REASON_BEHIND_CLAIM));
    } else if (!cohort->enforcing || job->held_for == REASON_BEHIND_CLAIM ||
               (is_for_an_owner(job) && oldest_claim(cohort, job) == TIME_NEVER &&
                !job->ungated && /* it would never come to the gate, so it is judged here */
                (!job->fit->owned || job->held_for == REASON_RECALLED) &&
                has_cooled(cohort, job))) {
        release(cohort, job);
    } else if (job_demand(job)->count || job->bad_class || job->fit->owned) {
        review_other(cohort, job);
    }
}

/* Pending work that has room is about to take it, unless it has had it for a long time. False if it
 * has none. */
static bool expect_admission(const struct cohort *cohort, const struct job *job)
{
    if (job->fit->is_claim || job->claim || !job->terms->yields || fences_hold_back(cohort, job) ||
        !job_demand(job)->count || !quota_fits(cohort, job->tenant, job_demand(job)))
        return false;
    if (!claim_runs_out_of_patience(cohort, job) && !gate_judge(cohort, job).refusal.reason)
        quota_take(cohort, job->tenant, job_demand(job));
    return true;
}

void holds_plan(const struct cohort *cohort)
{
    bool any_held = false;

    LIST_EACH(each, &cohort->need_attention) {
        const struct job *job = *each;

        any_held |= job->state == JOB_HELD;
        if (job->state == JOB_PENDING && fences_hold_back(cohort, job))
            gate_hold(cohort, job, why_of(REASON_BEHIND_CLAIM), PLAN_FOR_GATE);
        else if (job->held_for && job->workload->active && job->state != JOB_HELD &&
                 job->state != JOB_AT_GATE && !job->recall)
            release(cohort, job); /* someone reactivated it, and only the annotation is left */
    }
    LIST_EACH(claim, &cohort->claims->jobs)
        if (can_end(*claim))
            review(cohort, *claim);
    LIST_EACH(each, &cohort->need_attention) {
        const struct job *job = *each;
        bool timed = claim_of(job)->timed;

        if (can_end(job) && (!job->claim || job->claim->standing == CLAIM_STALLED))
            review(cohort, job);
        else if (any_held && job->state == JOB_PENDING && cohort->enforcing)
            timed |= expect_admission(cohort, job);
        if (!timed)
            job->work->notes.room_since = TIME_UNSET;
    }
}
