/* Keeps each StartReceipt in step with what was decided and observed. */
#include "fleet/job_name.h"
#include "plan/decide/stalls.h"
#include "plan/decide/turns.h"
#include "plan/recall/external.h"
#include "plan/receipts/launch.h"
#include "plan/receipts/placement.h"
#include "plan/receipts/slices.h"
#include "plan/receipts/start.h"
#include "plan/rules/savers.h"
#include "plan/snapshot/growth.h"
#include "plan/snapshot/job.h"
#include "plan/snapshot/quota_tree.h"
#include "receipt/schema.h"
#include "receipt/terms.h"

#define MOST_STAGES 16

/* Refusals further apart than the longest cooling-off are not a loop. */
#define REFUSAL_MEMORY_MS (10 * MINUTE_MS)

static void record_reservation(struct start *start, enum receipt_decision decision, struct why why)
{
    const struct cohort *cohort = start->cohort;
    const struct job *job = start->job;

    start->draft.subject = job_subject(cohort, job);
    start->draft.quota = (struct receipt_quota){
        .decision = decision,
        .reason = reason_name(why.reason),
        .message = why.message,
        .remedy = why.remedy,
        .decided_at = cohort->now,
        .attempt = job->workload->attempt,
        .ownership = job_ownership(job),
        .usage = amounts_named(cohort, job_amounts(job)),
        .grace_seconds = job->workload->grace / SECOND_MS,
        .limit_seconds = job->workload->execution_left < TIME_NEVER
                             ? GREATER(job->workload->execution_left / SECOND_MS, 1)
                             : 0,
    };
    start->draft.quota.sharing =
        slices_describe(start->cohort, job->class, &start->draft.quota.usage);
}

static void record_judgement(struct start *start)
{
    const struct job *job = start->job;
    bool enforcing = start->cohort->enforcing;

    if (job->decision->waits)
        return;
    if (enforcing && job->decision->refusal.reason && !job->workload->admitted)
        return; /* its hold is recorded once it is there */
    if (enforcing && job->workload->admitted && !job->fit->owned &&
        job->workload->answer != FLEET_READY && fleet_queue_borrows_unasked(job->tenant->queue)) {
        record_reservation(start, DECISION_UNGATED,
                           (struct why){.message = "its queue let it borrow without asking"});
        start->urgency = PLAN_FOR_GATE;
        return;
    }
    if (job_decided(job) && receipt_terms_equal(job->start->subject.terms, job->class) &&
        (job->start->subject.mode == MODE_ENFORCE) == enforcing && job_firmness_is_recorded(job) &&
        (!enforcing || job->decision->on_trial == (job->start->quota.reason != NULL)))
        return;

    bool would_hold = job->decision->refusal.reason && !enforcing;
    record_reservation(start, would_hold ? DECISION_WOULD_HOLD : DECISION_ADMITTED,
                       would_hold                ? job->decision->refusal
                       : job->decision->on_trial ? why_of(REASON_DRILL)
                                                 : (struct why){0});
    start->urgency = PLAN_FOR_GATE;
    ARENA_ADD(
        start->cohort->arena, &start->events,
        {would_hold ? "WouldHold" : "Admitted", job->decision->refusal.message, PLAN_LOG_ONLY});
}

static void record_hold(struct start *start, const struct fleet_hold *hold)
{
    struct receipt_quota before = start->draft.quota;
    bool again =
        before.decision == DECISION_HELD && hold->since - before.decided_at < REFUSAL_MEMORY_MS;

    if (before.decided_at == hold->since && reason_named(before.reason) == start->job->held_for)
        return;
    record_reservation(
        start, DECISION_HELD,
        (struct why){start->job->held_for, .message = hold->message, .remedy = hold->until});
    start->draft.quota.decided_at = hold->since;
    start->draft.quota.refusals = again ? before.refusals + (before.decided_at != hold->since) : 1;
}

/* Such a hold says nothing about the job, and can fall on a whole backlog. */
static bool is_held_in_passing(const struct job *job)
{
    return job->held_for == REASON_BEHIND_CLAIM || job->held_for == REASON_STANDING_ASIDE;
}

static void record_decision(struct start *start)
{
    const struct job *job = start->job;
    const struct fleet_workload *workload = job->workload;

    if (!start->cohort->policy || !workload)
        return;
    if (job->state == JOB_AT_GATE)
        record_judgement(start);
    else if (job->state == JOB_ADMITTED && !job_decided(job) && job->under_terms)
        record_reservation(start, DECISION_ADMITTED, (struct why){0});
    else if (job->state == JOB_ADMITTED && !job_decided(job) &&
             (workload->admitted || start->cohort->enforcing))
        record_reservation(
            start, DECISION_PREEXISTING,
            (struct why){.message =
                             job->usage.count
                                 ? "it was admitted before the policy applied to it, under no terms"
                                 : "it takes no quota, so it needs no terms"});
    else if (!workload->active && workload->hold.reason && job->presence == ABSENT &&
             job->held_for != REASON_RECALLED && !is_held_in_passing(job))
        record_hold(start, &workload->hold);
}

static void reach_stage(struct start *start, enum receipt_stage stage, instant_ms time)
{
    const struct receipt_step *last = LIST_LAST(&start->draft.stages);

    duration_ms spent = last ? GREATER(time - last->time, 0) : 0;

    start->draft.stage = stage;
    START_APPEND(start, &start->draft.stages, MOST_STAGES,
                 {.stage = stage, .time = last ? last->time + spent : time});
    if (last)
        start->draft.stages.items[start->draft.stages.count - 2].spent = spent;
}

/* The stages lead up to the first start. Later ones are in `runs`. */
static void record_stages(struct start *start)
{
    struct start_receipt *draft = &start->draft;
    const struct receipt_run *run = LIST_LAST(&draft->runs);
    const struct job *job = start->job;

    if (!draft->stage)
        reach_stage(start, STAGE_PENDING, draft->submitted_at);
    if (!run || draft->stage == STAGE_STARTED)
        return;
    if (draft->stage < STAGE_ADMITTED &&
        (!run->ended_at || run->started_at || run->end == END_FAILED))
        reach_stage(start, STAGE_ADMITTED, run->admitted_at);
    if (draft->stage == STAGE_ADMITTED && job->placed_at)
        reach_stage(start, STAGE_PLACED, job->placed_at);
    else if (draft->stage == STAGE_ADMITTED && run->end == END_FAILED &&
             draft->failure.stage == STAGE_PLACED)
        reach_stage(start, STAGE_PLACED, draft->failure.time);
    if (run->started_at) {
        reach_stage(start, STAGE_STARTED, run->started_at);
        draft->actual_start = run->started_at;
    } else if (draft->stage > STAGE_PENDING &&
               (run->end == END_EVICTED || run->end == END_RECALLED)) {
        reach_stage(start, STAGE_PENDING, run->ended_at);
    }
}

/* The pods of a growth run on its job's receipt, so its own ends when they have started. */
static void record_growth(struct start *start)
{
    struct start_receipt *draft = &start->draft;
    const struct job *job = start->job;
    const instant_ms times[] = {
        [STAGE_PENDING] = draft->submitted_at,
        [STAGE_ADMITTED] = job->workload ? job->workload->admitted_at : TIME_UNSET,
        [STAGE_PLACED] = job->placed_at,
        [STAGE_STARTED] = job->started_at,
    };

    while (draft->stage < STAGE_STARTED && times[draft->stage + 1])
        reach_stage(start, draft->stage + 1, times[draft->stage + 1]);

    const struct receipt_step *last = LIST_LAST(&draft->stages);
    if (last && last->stage == STAGE_STARTED)
        draft->actual_start = last->time;
    draft->open = job->workload && !draft->actual_start;
}

static void record_slice(struct start *start)
{
    const struct job *job = start->job;
    receipt_amounts raised = growth_raised_quota(start->cohort, job);

    if (!job->workload || !job->workload->first_slice)
        return;
    start->draft.slice.uid = job->workload->object.uid;
    start->draft.slice.attempt = job->workload->attempts_before;
    if (!raised.count)
        return;
    start->draft.quota.usage = raised;
    if (!job->fit->owned && !job->firm)
        start->draft.quota.ownership = OWNERSHIP_BORROWED;
    start->has_grown = true;
}

static void record_stall(struct start *start)
{
    const struct cohort *cohort = start->cohort;
    const struct job *job = start->job;
    instant_ms since = claim_of(job)->stalls ? job->work->notes.room_since + STALL_MS
                       : job->borrower       ? job->borrower->stalled_at
                                             : TIME_UNSET;

    if (claim_of(job)->standing == CLAIM_STALLED || (job->borrower && job->borrower->stalled))
        return;
    start->draft.stall = (__typeof__(start->draft.stall)){0};
    if (!since)
        return;
    start->draft.stall.since = since;
    start->draft.stall.reason = waiting_stall_reason(cohort, job);
    start->draft.stall.fingerprint = claim_fingerprint(cohort, job);
    ARENA_ADD(cohort->arena, &start->events,
              {"ClaimStalled", start->draft.stall.reason, PLAN_WARNING});
}

static bool is_over(const struct job *job)
{
    if ((job->workload && !job->workload->finished) || job->presence != ABSENT)
        return false;
    LIST_EACH(recall, &job->work->recalls)
        if ((*recall)->record.phase < PHASE_SETTLED)
            return false;
    return true;
}

static bool needs_receipt(const struct cohort *cohort, const struct job *job)
{
    const struct fleet_workload *workload = job->workload;

    /* Until its hold is written, neither its old reason nor its new one is true. */
    if (job_hold_may_fail(job) && !workload->admitted)
        return false;
    if (job->start)
        return job->start->open;
    if (!cohort->policy || job->state == JOB_OUT || !job->tenant->queue)
        return false;
    if (job->borrower && job->borrower->needs_receipt)
        return true;
    if (job->fit->is_claim || (job->fit->displaces && job->state == JOB_PENDING))
        return !claim_is_untried(cohort, job);
    if (job->state == JOB_HELD)
        return !workload->active && !is_held_in_passing(job);
    return job->state == JOB_ADMITTED ||
           (job->state == JOB_AT_GATE &&
            (!job->decision->refusal.reason || !cohort->enforcing || workload->admitted));
}

static bool differs(const struct start *start)
{
    const struct start_receipt *stored = start->job->start;

    return !stored || stored->open != start->draft.open ||
           !receipt_equal(&receipt_start_schema, stored, &start->draft);
}

static void store(const struct start *start)
{
    const struct cohort *cohort = start->cohort;
    const struct fleet_start_receipt *stored = start->job->work->start;
    const struct start_receipt *draft = &start->draft;

    struct plan_write *write = plan_write_named(
        cohort->plan, PLAN_START_RECEIPT, start->job->victim ? PLAN_FOR_NOTICE : start->urgency,
        stored ? &stored->object : NULL, job_namespace(start->job),
        job_receipt_name(cohort, start->job));
    write->start = memcpy(ARENA_NEW(cohort->arena, struct start_receipt, 1), draft, sizeof(*draft));
    write->events = start->events;
}

static void update(const struct cohort *cohort, const struct job *job)
{
    struct start start = {.cohort = cohort, .job = job, .urgency = PLAN_FOR_RECORD};
    struct start_receipt *draft = &start.draft;

    if (job->start) {
        memcpy(draft, job->start, sizeof(*draft));
        if (job->workload)
            fleet_name_job(cohort->fleet, job->workload, &draft->subject);
    } else {
        draft->subject = job_subject(cohort, job);
        draft->submitted_at = job->workload->submitted_at;
    }
    if (!job->started_at || job->unplaced_since || !job->workload ||
        !job_runs(job, job->workload->attempt))
        start.wait = waiting_explain(cohort, job);
    draft->reason = reason_name(start.wait.reason ?: REASON_RUNNING);
    draft->message = start.wait.message;
    record_decision(&start);
    if (job->work->follows) {
        record_growth(&start);
        record_stall(&start);
        promise_record(&start);
        if (differs(&start))
            store(&start);
        return;
    }
    record_slice(&start);
    runs_record(&start);
    launch_record(&start);
    record_stages(&start);
    record_stall(&start);
    promise_record(&start);
    placement_record(&start);
    LIST_EACH(recall, &job->work->recalls)
        draft->recalls = GREATER(draft->recalls, (*recall)->record.number);
    draft->open = !is_over(job) || !runs_are_over(&start) || launch_awaits_canary(cohort, job) ||
                  external_pods_are_unrecorded(cohort, job);
    runs_meter(&start, differs(&start));
    if (differs(&start))
        store(&start);
}

bool start_is_current(const struct cohort *cohort, const struct job *job)
{
    const struct receipt_run *run = job_last_run(job);

    return job_decided(job) && run && run->started_at && !run->ended_at &&
           job_runs(job, run->attempt) && !job->unplaced_since && !job->work->notes.room_since &&
           !job->start->stall.since && !runs_save_to_record(job) &&
           text_equal(job->start->reason, reason_name(REASON_RUNNING)) &&
           growth_is_on_record(cohort, job) && !placement_has_news(cohort, job) &&
           run_is_discounted(run) == savers_include(cohort, job, run) && !runs_have_news(job);
}

void starts_plan(const struct cohort *cohort)
{

    LIST_EACH(job, &cohort->need_attention)
        if (needs_receipt(cohort, *job))
            update(cohort, *job);
}
