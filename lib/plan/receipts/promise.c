/* A StartReceipt's three clocks, and its verdict. */
#include "plan/decide/stalls.h"
#include "plan/quota/fill_order.h"
#include "plan/receipts/later_promises.h"
#include "plan/snapshot/job.h"
#include "plan/snapshot/quota_tree.h"
#include "plan/snapshot/volumes.h"
#include "receipt/billing.h"

#define MOST_ESTIMATES 20
#define MOST_OUTAGES 20
#define OVERDUE "overdue: "
#define OVERTAKEN "more urgent work of its own queue overtook it"

/* A Job's default retries take about this long. One that fails later did not fail for its launch.
 */
#define RETRIES_MS (15 * MINUTE_MS)

/* The least that an estimate moves when its time has passed. */
#define ESTIMATE_STEP_MS (5 * SECOND_MS)

static void record_claim(struct start *start)
{
    const struct job *job = start->job;
    struct start_receipt *draft = &start->draft;

    if (draft->claimed_at || !job->terms->claimed_at || (job->start && job->start->actual_start))
        return;
    draft->claimed_at = job->terms->claimed_at;
    if (draft->claimed_at > draft->submitted_at)
        draft->no_claim_reason =
            job->work->notes.no_claim_reason ?: "reclaimd did not see it until then";
    if (job->terms->due >= TIME_NEVER)
        return;
    draft->subject = job_subject(start->cohort, job);
    draft->promised_start = job->terms->claimed_at + job->class->promise.start_within;

    receipt_amounts promised = amounts_named(start->cohort, job_amounts(job));
    draft->billing.promised_per_hour =
        billing_per_hour(job->class, &promised, start->cohort->arena);
    draft->billing.currency = draft->billing.promised_per_hour ? job->class->currency : NULL;
}

/* Its quota may be lent again before it next fits, so it then gets a whole new promise. */
static void record_overtaking(struct start *start)
{
    const struct cohort *cohort = start->cohort;
    const struct job *job = start->job;
    struct start_receipt *draft = &start->draft;

    if (!job->start || !job->start->promised_start || draft->actual_start ||
        draft->verdict != VERDICT_OPEN || draft->promised_start <= cohort->now ||
        !((job->victim && job->victim->cause == CAUSE_PRIORITY) || job_is_overtaken(cohort, job)))
        return;
    draft->overtaken_at = cohort->now;
    draft->claimed_at = draft->promised_start = draft->expected_start = TIME_UNSET;
    draft->no_claim_reason = draft->lapse = NULL;
    draft->billing.promised_per_hour = NULL;
    draft->billing.currency = draft->billing.charge ? draft->billing.currency : NULL;
    job->work->notes.claim_since = TIME_UNSET;
    job->work->notes.no_claim_reason = OVERTAKEN;
    job->work->notes.no_claim_reason = "more urgent work of its own queue had overtaken it";
    START_APPEND(start, &draft->estimates, MOST_ESTIMATES, {cohort->now, .reason = OVERTAKEN});
    start->urgency = PLAN_FOR_GATE;
}

/* Its victims' notices are withdrawn meanwhile, so a tenant could otherwise arrange a miss. */
static void record_lapse(struct start *start)
{
    struct start_receipt *draft = &start->draft;
    const struct job *job = start->job;

    if (draft->lapse || draft->verdict != VERDICT_OPEN ||
        draft->promised_start <= start->cohort->now || start->wait.owner != OWNER_TENANT ||
        !job->workload)
        return;

    /* An obstacle that goes before the launch is due, and has not left it unserved for long, did no
     * harm. */
    if (job->state == JOB_ADMITTED
            ? start->wait.since && job->class &&
                  (claim_of(job)->standing == CLAIM_STALLED ||
                   (volumes_awaited(start->cohort, job).reason &&
                    REACHED(start->cohort, start->wait.since + STALL_MS)) ||
                   REACHED(start->cohort,
                           draft->promised_start - job->class->promise.start_allowance))
            : !job->fit->is_claim && !job->workload->backing_off)
        draft->lapse = start->wait.message;
}

static void record_outage(struct start *start)
{
    struct start_receipt *draft = &start->draft;
    const struct receipt_outage *outage = &start->cohort->fleet->outage,
                                *last = LIST_LAST(&draft->outages);

    if (draft->claimed_at && outage->to > outage->from && outage->to > draft->claimed_at &&
        (!draft->actual_start || draft->actual_start > outage->from) &&
        (!last || last->to < outage->to) && !(start->job->start && start->job->start->actual_start))
        START_APPEND(start, &draft->outages, MOST_OUTAGES, *outage);
}

static instant_ms next_estimate(struct start *start, const struct receipt_estimate *last)
{
    const struct cohort *cohort = start->cohort;
    const struct job *job = start->job;
    duration_ms allowance =
        job->class && job->class->promises ? job->class->promise.start_allowance : 0;
    instant_ms free_at = claim_of(job)->free_at ?: job->placed_at ? cohort->now : TIME_NEVER;

    if (free_at >= TIME_NEVER)
        return TIME_UNSET;
    if (!last || !last->expected_start)
        return free_at + allowance;
    if (free_at > cohort->now)
        return llabs(free_at + allowance - last->expected_start) > REACTION_MS
                   ? free_at + allowance
                   : last->expected_start;

    /* Nothing is in its way any more, so the estimate stands until it proves wrong. */
    if (last->expected_start > cohort->now + allowance + REACTION_MS &&
        !text_starts_with(last->reason ?: "", OVERDUE))
        return cohort->now + allowance;
    if (!REACHED(cohort, last->expected_start + ESTIMATE_STEP_MS))
        return last->expected_start;
    return cohort->now + GREATER(ESTIMATE_STEP_MS, (cohort->now - start->draft.claimed_at) / 2);
}

static const char *why_it_moved(const struct start *start, const struct receipt_estimate *last,
                                instant_ms expected)
{
    const struct cohort *cohort = start->cohort;

    if (claim_of(start->job)->nodes->in_doubt)
        return "whether nodes are left for it depends on where an earlier claim's pods are placed";
    if (!last || !last->expected_start || !expected)
        return start->wait.message;
    if (expected < last->expected_start)
        return "its capacity comes free sooner than expected";
    if (claim_of(start->job)->free_at > cohort->now)
        return "its capacity comes free later than expected: work that was to make room will not "
               "leave in time, or a claim that is due sooner has come";
    return last->expected_start < cohort->now ? SAY(cohort, OVERDUE "%s", start->wait.message)
                                              : start->wait.message;
}

static void record_estimate(struct start *start)
{
    const struct cohort *cohort = start->cohort;
    struct start_receipt *draft = &start->draft;
    const struct receipt_estimate *last = LIST_LAST(&draft->estimates);
    const struct job *job = start->job;

    /* Between the gate and Kueue's admission it is in no line. */
    if (!draft->claimed_at || draft->actual_start || !start->wait.message ||
        (last && job->state == JOB_ADMITTED && (!job->workload->admitted || job->grows)))
        return;

    instant_ms expected = next_estimate(start, last);
    if (last && last->expected_start == expected)
        return;

    START_APPEND(start, &draft->estimates, MOST_ESTIMATES,
                 {cohort->now, expected, why_it_moved(start, last, expected)});
    draft->expected_start = draft->expected_start ? draft->expected_start : expected;
}

static enum receipt_stage stage_at(const struct start_receipt *draft, instant_ms time)
{
    enum receipt_stage stage = STAGE_PENDING;

    LIST_EACH(step, &draft->stages)
        stage = step->time <= time ? step->stage : stage;
    return stage;
}

static duration_ms time_down(const struct start_receipt *draft)
{
    duration_ms total = 0;

    LIST_EACH(outage, &draft->outages)
        total += GREATER(LESSER(outage->to, draft->promised_start) -
                             GREATER(outage->from, draft->claimed_at),
                         0);
    return total;
}

/* Its first run ended in a launch that a node failed, however early that was. */
static bool was_failed_by_node(const struct start *start)
{
    const struct start_receipt *draft = &start->draft;
    const struct receipt_run *run = LIST_LAST(&draft->runs);

    return draft->failure.owner == OWNER_NODE && run && run->end == END_FAILED &&
           (!draft->actual_start ||
            (draft->failure.stage == STAGE_STARTED && run->started_at == draft->actual_start &&
             run->ended_at <= draft->failure.time + RETRIES_MS));
}

static struct receipt_failure find_failure(const struct start *start)
{
    static const struct why by_stage[] = {
        [STAGE_PENDING] = {.owner = OWNER_QUOTA, .message = "it was not admitted in time"},
        [STAGE_ADMITTED] = {.owner = OWNER_PLACEMENT,
                            .message = "its pods were not placed in time"},
        [STAGE_PLACED] = {.owner = OWNER_NODE, .message = "its containers did not start in time"},
        [STAGE_STARTED] = {.owner = OWNER_NODE, .message = "its containers did not start in time"},
    };
    const struct start_receipt *draft = &start->draft;
    enum receipt_stage stage = stage_at(draft, draft->promised_start);
    bool lasting = stage == draft->stage || start->wait.reason == REASON_NO_NODES;
    struct why wait = lasting && start->wait.message ? start->wait : by_stage[stage];
    duration_ms down = time_down(draft);

    if (draft->lapse && wait.owner != OWNER_TENANT)
        return (struct receipt_failure){
            stage, draft->promised_start,
            SAY(start->cohort, "for a while it could not be served: %s", draft->lapse),
            .owner = OWNER_TENANT};
    if (draft->failure.owner && (wait.owner != OWNER_TENANT || was_failed_by_node(start)))

        return draft->failure; /* of its launch */
    if (down > REACTION_MS && stage < STAGE_PLACED && wait.owner != OWNER_TENANT)
        return (struct receipt_failure){stage, draft->promised_start,
                                        SAY(start->cohort,
                                            "reclaimd was down for %s while it waited",
                                            duration_format(down).text),
                                        .owner = OWNER_CONTROLLER};
    return (struct receipt_failure){
        stage, draft->promised_start, wait.message, wait.owner, wait.node, wait.cause};
}

static enum receipt_verdict find_verdict(const struct start *start)
{
    const struct start_receipt *draft = &start->draft;
    const struct job *job = start->job;
    bool over = !job->workload || job->workload->finished;

    if (!draft->promised_start) {
        bool may_get_one = draft->subject.terms && draft->subject.terms->promises &&
                           !draft->claimed_at && !draft->runs.count && !draft->subject.growth_of;

        return !may_get_one ? VERDICT_NO_PROMISE : over ? VERDICT_WITHDRAWN : VERDICT_OPEN;
    }
    if (was_failed_by_node(start))
        return VERDICT_MISSED;
    if (draft->actual_start)
        return draft->actual_start <= draft->promised_start ? VERDICT_KEPT : VERDICT_MISSED;
    if (draft->verdict == VERDICT_MISSED)
        return VERDICT_MISSED;
    /* Nobody saw it waiting past its promise, so nothing says that it did. */
    if (over)
        return VERDICT_WITHDRAWN;
    return REACHED(start->cohort, draft->promised_start + 1) ? VERDICT_MISSED : VERDICT_OPEN;
}

/* Whose delay it was may show only after the promise has passed. */
static void review_failure(struct start *start)
{
    struct start_receipt *draft = &start->draft;
    const struct why *wait = &start->wait;
    struct receipt_failure *failure = &draft->failure;
    bool unproven = (failure->owner == OWNER_PLACEMENT || failure->owner == OWNER_NODE) &&
                    !failure->node && !failure->cause;
    bool was_tenants = wait->owner == OWNER_TENANT && wait->since &&
                       wait->since <= draft->promised_start && failure->owner != OWNER_TENANT;

    if (draft->verdict == VERDICT_MISSED && !draft->billing.late_until &&
        (was_tenants || (unproven && (wait->node || wait->cause))))
        *failure = (struct receipt_failure){failure->stage, failure->time, wait->message,
                                            wait->owner,    wait->node,    wait->cause};
}

static void record_verdict(struct start *start)
{
    const struct cohort *cohort = start->cohort;
    struct start_receipt *draft = &start->draft;
    enum receipt_verdict verdict = find_verdict(start);

    if (verdict == draft->verdict)
        return;
    if (verdict == VERDICT_MISSED)
        draft->failure = find_failure(start);
    else if (draft->verdict == VERDICT_MISSED)
        draft->failure = (struct receipt_failure){0};
    draft->verdict = verdict;
    if (verdict == VERDICT_MISSED)
        ARENA_ADD(cohort->arena, &start->events,
                  {"PromiseMissed",
                   SAY(cohort, "it was promised a start by %s: %s",
                       time_format(draft->promised_start).text, draft->failure.reason),
                   PLAN_WARNING});
    else if (verdict == VERDICT_KEPT)
        ARENA_ADD(cohort->arena, &start->events,
                  {"PromiseKept",
                   SAY(cohort, "it started %s after its claim, with %s to spare",
                       duration_format(GREATER(draft->actual_start - draft->claimed_at, 0)).text,
                       duration_format(draft->promised_start - draft->actual_start).text),
                   PLAN_NORMAL});
}

/* Lateness ends with the start, or as soon as it is the tenant that keeps the work waiting. A start
 * that is seen late can still turn a miss into a kept promise. */
static void record_credit(struct start *start)
{
    struct start_receipt *draft = &start->draft;
    const struct job *job = start->job;
    bool over = !job->workload || job->workload->finished;

    if (draft->verdict != VERDICT_MISSED) {
        draft->billing.late_until = TIME_UNSET;
        draft->billing.late_seconds = 0;
        draft->billing.credit = NULL;
    } else if (!draft->billing.late_until &&
               (draft->actual_start || over ||
                (start->wait.owner == OWNER_TENANT && !job->workload->backing_off))) {
        billing_end_wait(draft,
                         draft->actual_start
                             ?: over ? job_last_seen(start->cohort, job)
                                     : start->wait.since ?: start->cohort->now,
                         start->cohort->arena);
    }
}

void promise_record(struct start *start)
{
    record_claim(start);
    record_overtaking(start);
    record_lapse(start);
    record_outage(start);
    record_estimate(start);
    record_verdict(start);
    review_failure(start);
    record_credit(start);
    later_promises_record(start);
}
