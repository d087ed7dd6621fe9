/* A StartReceipt's runs: when each began and ended, what it used, and its price. */

#include "fleet/job_name.h"
#include "plan/recall/recall.h"
#include "plan/receipts/slices.h"
#include "plan/receipts/start.h"
#include "plan/rules/savers.h"
#include "plan/snapshot/metering.h"
#include "plan/snapshot/progress.h"
#include "plan/snapshot/quota_tree.h"
#include "receipt/billing.h"
#include "receipt/meter.h"

#define MOST_RUNS 2000

/* Of those that are final: in one run, and in all, beside the first and the last of each. */
#define MOST_READINGS ((size_t)100)
#define MOST_READINGS_IN_ALL ((size_t)1000)

/* New readings can wait while the pods keep the facts, and hardly once one has vanished. */
#define VANISHED_WAIT_MS (2 * SECOND_MS)

/* How far the watch on pods may be behind that on Workloads. */
#define POD_NEWS_MS (10 * SECOND_MS)

/* It finished or was deleted with no hold, and only the pods that it left were evicted. */
static bool ended_first(const struct cohort *cohort, const struct job *job,
                        const struct reclaim_receipt *recall)
{
    return (!job->workload || job->workload->finished) &&
           job->work->admission.held_at < recall->notice_at &&
           !fleet_subject_is(&recall->subject, KIND_BARE_PODS) &&
           job_ended_at(cohort, job) <= recall->evicted_at;
}

static const struct reclaim_receipt *
recall_that_ended(const struct cohort *cohort, const struct job *job, const struct receipt_run *run)
{
    const struct fleet_workload *workload = job->workload;

    LIST_EACH(each, &job->work->recalls) {
        const struct reclaim_receipt *recall = &(*each)->record;
        bool held = workload && recall->notice_at && job->held_for == REASON_RECALLED;

        if (recall->attempt == run->attempt && recall->cause != CAUSE_EXTERNAL &&
            (held || (recall->evicted_at && !ended_first(cohort, job, recall))))
            return recall;
    }
    return NULL;
}

/* A Job with no time to live is deleted as it finishes, perhaps before Kueue has noticed. */
static enum receipt_end how_else_it_ended(const struct cohort *cohort, const struct job *job,
                                          const struct receipt_run *run)
{
    const struct fleet_admission *admission = &job->work->admission;

    if (admission->attempt == run->attempt && admission->end)
        return admission->end;
    if (job->workload && job->workload->cut == FLEET_ON_HOLD)
        return END_STOPPED;
    if (job->workload && !job->workload->cut)
        return job->workload->finished && job->workload->attempt == run->attempt
                   ? (job->workload->failed ? END_FAILED : END_SUCCEEDED)
                   : END_EVICTED;
    if (job_evicted_unseen(cohort, job))
        return END_RECALLED;

    struct gang gang = progress_gang(cohort, job);
    return progress_outcome(&gang) ?: END_DELETED;
}

/* An agent can lose or backdate its report, and that must not enlarge a credit for lost work. */
instant_ms runs_save_to_record(const struct job *job)
{
    const struct receipt_run *run = job_last_run(job);

    if (!job->has_saved || !job->class_yields ||
        job->class->yield.restart_paid_by != POLICY_PAYER_PROVIDER || !run || !run->started_at ||
        run->ended_at)
        return TIME_UNSET;

    instant_ms saved_at = reports_last_save(job);
    return saved_at >= GREATER(run->last_saved_at, run->started_at) + MINUTE_MS ? saved_at
                                                                                : TIME_UNSET;
}

/* Work that was admitted under no terms has no price. */
static void price_run(struct start *start, struct receipt_run *run, const receipt_amounts *usage)
{
    const struct start_receipt *draft = &start->draft;
    const struct policy_class *terms = draft->subject.terms;

    bool agreed =
        draft->quota.attempt == run->attempt &&
        (draft->quota.decision == DECISION_ADMITTED ||
         draft->quota.decision == DECISION_WOULD_HOLD || draft->quota.decision == DECISION_UNGATED);

    /* A claim in a queue without the check can come and go before any decision is recorded. */
    if (!terms || !(agreed || (draft->promised_start && !draft->quota.decision)))
        return;
    run->class_name = terms->name;
    run->per_hour = agreed ? billing_per_hour(terms, usage, start->cohort->arena)
                           : draft->billing.promised_per_hour;
    if (agreed && run->ownership == OWNERSHIP_BORROWED)
        *(run->promoted_at ? &run->borrowed_per_hour : &run->per_hour) =
            money_spell(billing_price(terms, usage, true), start->cohort->arena);
    run->currency = run->per_hour ? terms->currency : NULL;
}

static receipt_amounts usage_of(struct start *start, int64_t attempt)
{
    const struct receipt_quota *quota = &start->draft.quota;
    const struct job *job = start->job;

    if (quota->decision && quota->attempt == attempt)
        return quota->usage;
    return amounts_named(start->cohort, job->state == JOB_OUT && job->reservation.count
                                            ? &job->reservation
                                            : job_amounts(job));
}

static receipt_amounts devices_of(const struct cohort *cohort, const receipt_amounts *usage)
{
    receipt_amounts devices = {0};

    LIST_EACH(amount, usage) {
        size_t fr = flavor_resource_find(cohort, amount->flavor, amount->resource);

        if (fr != NO_FLAVOR_RESOURCE && cohort->flavor_resources.items[fr].decides_ownership)
            ARENA_ADD(cohort->arena, &devices, *amount);
    }
    return devices;
}

/* Only as its pods are placed is it known which of its units are slices. */
static void appraise(struct start *start, struct receipt_run *run)
{
    struct receipt_quota *quota = &start->draft.quota;
    receipt_amounts reserved = usage_of(start, run->attempt);
    receipt_amounts usage = slices_set_apart(start->cohort, start->job, &reserved);

    if (usage.count)
        run->usage = devices_of(start->cohort, &usage);
    if (quota->decision && quota->attempt == run->attempt) {
        run->ownership = quota->ownership;
        quota->sharing = slices_describe(start->cohort, start->draft.subject.terms, &usage);
    }
    price_run(start, run, &usage);
}

/* The last run of the draft, to be changed. */
static struct receipt_run *own_last(struct start *start)
{
    const struct start_receipt *stored = start->job->start;

    if (stored && stored->runs.items == start->draft.runs.items)
        ARENA_UNSHARE(start->cohort->arena, &start->draft.runs);
    return LIST_LAST(&start->draft.runs);
}

static void promote(struct start *start)
{
    struct receipt_run *run = own_last(start);

    run->promoted_at = GREATER(time_whole_second(start->cohort->now), run->metered_at);
    appraise(start, run);
    start->urgency = PLAN_FOR_GATE;
    ARENA_ADD(start->cohort->arena, &start->events,
              {"Promoted", "it has come to fit its queue's quota, and is now firm", PLAN_NORMAL});
}

static void begin_run(struct start *start, instant_ms after)
{
    const struct fleet_admission *admission = &start->job->work->admission;
    instant_ms admitted_at = GREATER(admission->time, after);

    START_APPEND(start, &start->draft.runs, MOST_RUNS,
                 {.attempt = admission->attempt,
                  .admitted_at = admitted_at,
                  .metered_at = time_whole_second(admitted_at)});
    appraise(start, LIST_LAST(&start->draft.runs));
}

/* Each run's meter takes over where the one before stopped, so a pod that outlasts its run is
 * charged once. */
static instant_ms earliest_charge(const struct start_receipt *draft, const struct receipt_run *run)
{
    if (run == draft->runs.items)
        return time_whole_second(run->admitted_at - REACTION_MS);
    return run[-1].metered_at ?: run[-1].ended_at;
}

/* Or a gang with one pod that no node would ever take could use the others for nothing. */
static bool may_be_tenants_delay(const struct start *start)
{
    const struct job *job = start->job;

    return job->state == JOB_ADMITTED &&
           (start->wait.owner == OWNER_TENANT ||
            (start->wait.owner == OWNER_PLACEMENT && !start->wait.cause &&
             (start->wait.reason == REASON_NO_NODES || start->wait.reason == REASON_STALLED)));
}

/* Promised work is free until all its pods hold their devices, unless the delay is its tenant's. */
static instant_ms find_billed_from(struct start *start, const struct receipt_run *run,
                                   const struct gang *gang)
{
    const struct cohort *cohort = start->cohort;
    const struct job *job = start->job;
    instant_ms earliest = earliest_charge(&start->draft, run), from = TIME_NEVER;

    /* Until its own tenant's more urgent work overtook it, it was promised. */
    if (!start->draft.promised_start && !(job->terms->claimed_at && job->terms->due < TIME_NEVER))
        return GREATER(earliest, time_whole_second(LESSER(start->draft.overtaken_at,
                                                          run->started_at ?: TIME_NEVER)));
    if (run->started_at || job->placed_at)
        from = LESSER(progress_held_at(gang, cohort->arena) ?: TIME_NEVER,
                      run->started_at ?: TIME_NEVER);
    if (!run->ended_at && may_be_tenants_delay(start))
        from = LESSER(from, start->wait.since ?: cohort->now);
    return from < TIME_NEVER ? GREATER(time_whole_second(from), earliest) : TIME_UNSET;
}

static void follow_start(struct start *start)
{
    struct gang gang = progress_gang(start->cohort, start->job);
    const struct receipt_quota *quota = &start->draft.quota;
    struct receipt_run *run = own_last(start);
    instant_ms started_at = progress_started_at(&gang, start->cohort->arena);

    if (!run->started_at && !run->ended_at && quota->attempt == run->attempt)
        appraise(start, run);
    if (!run->started_at && started_at && started_at <= (run->ended_at ?: TIME_NEVER))
        run->started_at = GREATER(started_at, run->admitted_at);
    run->billed_from = run->billed_from ?: find_billed_from(start, run, &gang);
}

/* Work that ended of itself did so with its last pod, whenever Kueue noticed. */
static instant_ms find_end(const struct cohort *cohort, const struct job *job, enum receipt_end end)
{
    instant_ms recorded = job_evicted_unseen(cohort, job) ?: job_last_seen(cohort, job);
    instant_ms last_exit = TIME_UNSET;

    if (end != END_SUCCEEDED && end != END_FAILED)
        return recorded;

    pod_list pods = job_pod_history(cohort, job);
    LIST_EACH(pod, &pods)
        last_exit = GREATER(last_exit, (*pod)->ended_at ?: TIME_NEVER);
    if (!last_exit || last_exit >= TIME_NEVER)
        return recorded;
    return job->workload ? LESSER(last_exit, recorded) : last_exit;
}

/* When its hold took effect, which a slow write makes later than the hold says. */
static instant_ms find_eviction(const struct job *job, const struct reclaim_receipt *recall)
{
    const struct fleet_workload *workload = job->workload;

    return recall->evicted_at ?: fleet_hold_began_at(&workload->hold);
}

static void end_run(struct start *start)
{
    struct receipt_run *run = own_last(start);
    const struct reclaim_receipt *recall = recall_that_ended(start->cohort, start->job, run);

    run->end = recall ? END_RECALLED : how_else_it_ended(start->cohort, start->job, run);
    run->ended_at = GREATER(recall ? find_eviction(start->job, recall)
                                   : find_end(start->cohort, start->job, run->end),
                            GREATER(run->started_at, run->admitted_at));
    if (recall && recall->cause == CAUSE_DRILL && recall->subject.terms && run->started_at)
        run->free_until = run->started_at + billing_free_drill_ms(recall->subject.terms);
}

/* A run that 0.1.0 began keeps what it has accrued by that version's rule. */
static void fit_meter(const struct cohort *cohort, struct receipt_run *run)
{
    run->metered_at = time_whole_second(cohort->fleet->outage.from ?: cohort->now);
    run->billed_from = run->started_at;
    if (run->started_at)
        meter_append(&run->readings, run->started_at, meter_units(run), money_read(run->per_hour),
                     cohort->arena);
}

static void store_readings(struct start *start, receipt_readings readings, instant_ms time)
{
    struct receipt_run *last = own_last(start);
    size_t most =
        GREATER(LESSER(MOST_READINGS_IN_ALL / start->draft.runs.count, MOST_READINGS), 2U);

    last->readings = readings;
    last->metered_at = time;
    LIST_EACH(run, &start->draft.runs)
        if (run->readings.count > most) {
            ARENA_UNSHARE(start->cohort->arena, &run->readings);
            meter_thin(&run->readings, most,
                       run->released_at ? TIME_NEVER
                                        : time_whole_second(time - METERING_REVISES_MS));
        }
}

/* The draft has the next admission's terms as soon as the gate has decided on it. */
static const struct start_receipt *terms_of(const struct start *start,
                                            const struct receipt_run *run)
{
    return start->draft.quota.attempt == run->attempt ? &start->draft : start->job->start ?: &start->draft;
}

static void release(struct start *start, instant_ms until)
{
    const struct cohort *cohort = start->cohort;
    struct receipt_run *run = own_last(start);
    receipt_readings readings = metering_read(cohort, start->job, terms_of(start, run), run, until);

    /* The news of its Workload's deletion can overtake that of its pods' success. */
    if (run->end == END_DELETED && (!start->job->workload || start->job->workload->cut))
        run->end = how_else_it_ended(cohort, start->job, run);
    run->released_at =
        GREATER(run->ended_at, readings.count ? LIST_LAST(&readings)->time : TIME_UNSET);
    store_readings(start, readings, until);
    billing_end_run(&start->draft, run, cohort->arena);
}

/* A workload that is reactivated before Kueue has evicted it goes on in the same attempt. */
static bool is_admitted_anew(const struct job *job, const struct receipt_run *run)
{
    const struct fleet_admission *admission = &job->work->admission;

    return admission->time && (!run || admission->attempt > run->attempt ||
                               (run->ended_at && job_runs(job, admission->attempt)));
}

/* It has finished or is gone, and not one of its pods has been heard of yet. */
static bool awaits_pods(struct start *start, const struct receipt_run *run)
{
    const struct job *job = start->job;

    return !run->started_at && run->end != END_RECALLED && run->end != END_EVICTED &&
           job->work->admission.time && !job_pod_history(start->cohort, job).count &&
           !REACHED(start->cohort, run->ended_at + POD_NEWS_MS);
}

/* What has been metered keeps its price. A run that has ended keeps its rate through its grace. */
static void follow_discount(struct start *start)
{
    const struct receipt_run *last = LIST_LAST(&start->draft.runs);
    bool earns = savers_include(start->cohort, start->job, last);

    if (last->ended_at || earns == run_is_discounted(last) ||
        (!earns && !job_runs(start->job, last->attempt)))
        return;

    struct receipt_run *run = own_last(start);
    instant_ms now = GREATER(time_whole_second(start->cohort->now), run->metered_at);
    ARENA_UNSHARE(start->cohort->arena, &run->saver_periods);
    if (!earns) {
        LIST_LAST(&run->saver_periods)->to = now;
        return;
    }

    bool is_new = !run->readings.count && !run->saver_periods.count;
    run->saver_discount_percent =
        run->saver_discount_percent ?: start->job->class->yield.saver_discount_percent;
    ARENA_ADD(start->cohort->arena, &run->saver_periods,
              {.from = is_new ? earliest_charge(&start->draft, run) : now});
}

static void follow(struct start *start)
{
    const struct job *job = start->job;
    const struct fleet_admission *admission = &job->work->admission;
    const struct receipt_run *run = LIST_LAST(&start->draft.runs);
    instant_ms now = time_whole_second(start->cohort->now);

    if (!run->metered_at)
        fit_meter(start->cohort, own_last(start));
    if (!(run->started_at && run->billed_from) && admission->time &&
        admission->attempt == run->attempt)
        follow_start(start);
    if (start->has_grown && !run->ended_at && job_runs(job, run->attempt))
        appraise(start, own_last(start));
    follow_discount(start);
    if (runs_save_to_record(job))
        own_last(start)->last_saved_at = GREATER(run->last_saved_at, runs_save_to_record(job));
    if (!run->ended_at && !job_runs(job, run->attempt))
        end_run(start);

    run = LIST_LAST(&start->draft.runs);
    if (!run->ended_at)
        return;
    if (is_admitted_anew(job, run))
        release(start, admission->attempt > run->attempt
                           ? LESSER(time_whole_second(admission->time), now)
                           : now);
    else if (start->draft.quota.attempt > run->attempt ||
             !(metering_goes_on(job) || awaits_pods(start, run)))
        release(start, now);
}

void runs_record(struct start *start)
{
    const struct receipt_run *stored = job_last_run(start->job);

    if (start->job->promoted)
        promote(start);
    if (stored && !meter_until(stored))
        follow(start);
    /* The stages are read from the last run, so one that has just ended is written first. */
    if ((!stored || stored->ended_at) && is_admitted_anew(start->job, stored)) {
        begin_run(start, stored ? stored->ended_at : TIME_UNSET);
        follow(start);
    }
}

bool runs_are_over(const struct start *start)
{
    const struct receipt_run *run = LIST_LAST(&start->draft.runs);

    return (!run || meter_until(run)) && !is_admitted_anew(start->job, run);
}

static bool any_vanished_since(const struct cohort *cohort, const struct job *job, instant_ms time)
{
    pod_list pods = job_pod_history(cohort, job);

    LIST_EACH(pod, &pods)
        if ((*pod)->vanished_at && (*pod)->tenure.from && (*pod)->tenure.until >= time)
            return true;
    return false;
}

void runs_meter(struct start *start, bool is_written)
{
    const struct cohort *cohort = start->cohort;
    const struct job *job = start->job;
    const struct receipt_run *run = LIST_LAST(&start->draft.runs);
    struct fleet_notes *notes = &job->work->notes;

    if (!run || meter_until(run)) {
        notes->metered = 0;
        return;
    }
    notes->news_at = notes->news_at ?: cohort->now;

    receipt_readings readings = metering_read(cohort, job, terms_of(start, run), run, TIME_NEVER);
    /* A pod that was replaced at once changes no reading, but only `metered_at` vouches for it. */
    bool any_vanished = any_vanished_since(cohort, job, run->metered_at);
    if (!any_vanished && meter_equal(&readings, &run->readings)) {
        if (!is_written) {
            notes->metered = metering_stamp(job);
            notes->news_at = TIME_UNSET;
        }
        return;
    }

    duration_ms wait = any_vanished ? VANISHED_WAIT_MS : METERING_WAITS_MS;
    if (is_written || (!notes->metered && notes->watched_since > run->metered_at + SECOND_MS) ||
        REACHED(cohort, GREATER(notes->news_at, run->metered_at) + wait))
        store_readings(start, readings, time_whole_second(cohort->now));
}

bool runs_have_news(const struct job *job)
{
    return job->work->notes.metered != metering_stamp(job);
}
