#include "slurm/promise.h"

#include "base/compare.h"
#include "base/digest.h"
#include "base/log.h"
#include "base/text.h"
#include "receipt/billing.h"
#include "slurm/dry_run.h"

/* Slurm's times are whole seconds. */
#define GRAIN_MS SECOND_MS
/* Slurm can requeue a job that has ended, for as long as it lists it. Some sites list for ever. */
#define CLOSE_AFTER_MS (10 * MINUTE_MS)

#define LOG_PROMISE(level, message, promise, ...)                                   \
    log_write(level, message, "job", (promise)->receipt.subject.job_name, "tenant", \
              (promise)->receipt.subject.cluster_queue, "class",                    \
              (promise)->receipt.subject.class_name, "promisedStart",               \
              time_format((promise)->receipt.promised_start).text, __VA_ARGS__, NULL)

static void name(struct slurm_draft *draft)
{
    const struct slurm_job_info *lead = draft->lead;
    struct slurm_promise *promise = &draft->promise;
    const char *text;

    if (lead->array_task >= 0)
        text = arena_printf(&draft->arena, "%lld_%lld", (long long)lead->array_id,
                            (long long)lead->array_task);
    else if (lead->array_tasks)
        text =
            arena_printf(&draft->arena, "%lld_[%s]", (long long)lead->array_id, lead->array_tasks);
    else
        text = arena_printf(&draft->arena, "%lld", (long long)lead->job.id);
    promise->receipt.subject.job_name = promise->receipt.subject.workload_name = text;
    promise->tasks = lead->array_task < 0 ? slurm_names_count_tasks(lead->array_tasks) : 0;
    promise->job_name = lead->name;
    promise->user = lead->job.user;
    promise->partition = lead->job.partition;
    promise->qos = lead->job.qos;
    promise->reservation = lead->job.reservation;
}

/* IDs are reused, so the time of submission is part of the `uid`. */
static void identify(struct slurm_draft *draft)
{
    const struct slurm_job *job = &draft->lead->job;
    struct receipt_subject *subject = &draft->promise.receipt.subject;
    const char *cohort = draft->pass->audit->policy->cohort;
    const char *whole = arena_printf(&draft->arena, "slurm/%s/%lld/%lld", cohort,
                                     (long long)job->id, (long long)job->submitted_at);
    struct digest_text digest = digest_of(whole, strlen(whole));
    const char *hex = digest.text;

    draft->promise.job_id = job->id;
    subject->cohort = cohort;
    subject->job_kind = "SlurmJob";
    subject->mode = MODE_OBSERVE;
    subject->job_uid = subject->workload_uid = arena_printf(
        &draft->arena, "%.8s-%.4s-%.4s-%.4s-%.12s", hex, hex + 8, hex + 12, hex + 16, hex + 20);
}

static void reach(struct slurm_draft *draft, enum receipt_stage stage, instant_ms time)
{
    struct start_receipt *receipt = &draft->promise.receipt;
    struct receipt_step *step = SLURM_APPEND(draft, &receipt->stages, {stage, time, 0});

    receipt->stage = stage;
    if (receipt->stages.count > 1)
        step[-1].spent = time - step[-1].time;
}

/* A promise covers only a job's first start, so one that was first seen after a requeue has none. A
 * task takes over what its array has been through. */
static bool open_promise(struct slurm_draft *draft)
{
    const struct slurm_job_info *lead = draft->lead;
    const struct slurm_audit *audit = draft->pass->audit;
    const struct slurm_job *was =
        slurm_state_get(audit->state, SLURM_JOB, slurm_key_of(lead->job.id).text);
    struct slurm_key array = slurm_key_of(lead->array_id);
    const struct slurm_promise *source =
        was ? NULL : slurm_state_get(audit->state, SLURM_PROMISE, array.text);

    if (source && source->tasks) {
        draft->promise = *source;
        identify(draft);
        return true;
    }

    const struct policy_class *class = slurm_terms_of(audit->policy, lead);
    if (lead->job.restarts || (was && was->phase != SLURM_PENDING) ||
        !((class && class->promises) ||
          (lead->job.deadline && time_parse(lead->job.deadline, &(instant_ms){0}, NULL))))
        return false;
    draft->is_new_job = !was && !slurm_state_get(audit->state, SLURM_JOB, array.text);
    draft->promise.receipt.verdict = VERDICT_OPEN;
    draft->promise.receipt.submitted_at = lead->job.submitted_at;
    identify(draft);
    reach(draft, STAGE_PENDING, lead->job.submitted_at);
    return true;
}

/* Components start together, so there is an estimate only if each has one. */
static instant_ms estimate_of(const struct slurm_job_info *lead)
{
    instant_ms latest = TIME_UNSET;

    SLURM_EACH_PART(part, lead) {
        if (!part->expected_start)
            return TIME_UNSET;
        latest = GREATER(latest, part->expected_start);
    }
    return latest;
}

/* Slurm shows an estimate that has passed as the present, which is no new estimate. */
static void note_estimate(struct slurm_draft *draft)
{
    struct start_receipt *receipt = &draft->promise.receipt;
    const struct slurm_sample *sample = draft->pass->sample;
    instant_ms is = estimate_of(draft->lead), present = sample->ended_at + GRAIN_MS;
    instant_ms was = receipt->estimates.count ? LIST_LAST(&receipt->estimates)->expected_start : 0;
    bool is_first = is && !receipt->expected_start;

    if (is_first)
        receipt->expected_start = is;
    if (is_first || (is != was && !(is && was && was < is && is <= present)))
        SLURM_APPEND(draft, &receipt->estimates, {sample->time, is, draft->lead->reason});
}

static void warn_if_at_risk(struct slurm_draft *draft)
{
    struct slurm_promise *promise = &draft->promise;
    instant_ms estimate = estimate_of(draft->lead), promised = promise->receipt.promised_start;

    if (!promised || (estimate && estimate <= promised))
        promise->at_risk_at = TIME_UNSET;
    if (!promised || estimate <= promised || promise->at_risk_at)
        return;
    promise->at_risk_at = draft->pass->sample->time;
    draft->pass->audit->warnings++;
    LOG_PROMISE(LOG_LEVEL_WARN, "the estimate has passed the promise", promise, "expectedStart",
                time_format(estimate).text, "reason", draft->lead->reason);
}

static void note_wait(struct slurm_draft *draft, bool is_on_clock)
{
    struct slurm_promise *promise = &draft->promise;
    const struct slurm_note *last = LIST_LAST(&promise->reasons);
    const struct slurm_pass *pass = draft->pass;

    if (draft->lead->job.phase != SLURM_PENDING)
        return;
    if (!text_equal(last ? last->text : NULL, draft->lead->reason))
        SLURM_APPEND(draft, &promise->reasons, {pass->sample->time, draft->lead->reason});
    if (is_on_clock)
        note_estimate(draft);
}

static void miss(struct slurm_draft *draft)
{
    struct slurm_promise *promise = &draft->promise;
    struct start_receipt *receipt = &promise->receipt;
    struct slurm_pass *pass = draft->pass;
    bool was_watched = !pass->follows_gap && pass->audit->sampled_at &&
                       receipt->promised_start >= pass->cluster.since;

    receipt->verdict = VERDICT_MISSED;
    slurm_cause_find(promise, draft->lead, &pass->cluster, was_watched, &draft->arena);
    pass->audit->missed[promise->miss.cause]++;
    LOG_PROMISE(LOG_LEVEL_WARN, "a promise was missed", promise, "cause", receipt->failure.reason,
                "revise", promise->miss.revise);
}

/* Lateness ends once: what its user does to the job afterwards earns nothing more. */
static void end_lateness(struct slurm_draft *draft, instant_ms time)
{
    struct start_receipt *receipt = &draft->promise.receipt;
    const struct policy_class *terms = receipt->subject.terms;

    if (receipt->verdict != VERDICT_MISSED || receipt->billing.late_until)
        return;
    receipt->billing.promised_per_hour =
        billing_per_hour(terms, &receipt->quota.usage, &draft->arena);
    if (receipt->billing.promised_per_hour)
        receipt->billing.currency = terms->currency;
    billing_end_wait(receipt, time, &draft->arena);
}

/* A credit that was settled for a pending array goes with its tasks, each with its own part. */
static void share_credit(struct slurm_draft *draft, int64_t tasks_before)
{
    struct start_receipt *receipt = &draft->promise.receipt;
    instant_ms late_until = receipt->billing.late_until;

    if (!late_until || !tasks_before || tasks_before == draft->promise.tasks)
        return;
    ARENA_UNSHARE(&draft->arena, &receipt->quota.usage);
    LIST_EACH(amount, &receipt->quota.usage)
        amount->quantity = amount->quantity / tasks_before * (draft->promise.tasks ?: 1);
    receipt->billing.late_until = TIME_UNSET;
    end_lateness(draft, late_until);
}

/* Slurm's own time of the start decides, even over a miss that a clock ahead of Slurm's has seen.
 */
static void judge_start(struct slurm_draft *draft)
{
    struct slurm_promise *promise = &draft->promise;
    struct start_receipt *receipt = &promise->receipt;

    receipt->actual_start = draft->lead->job.started_at;
    reach(draft, STAGE_STARTED, receipt->actual_start);
    if (!receipt->promised_start) {
        receipt->verdict = VERDICT_NO_PROMISE;
    } else if (receipt->actual_start <= receipt->promised_start) {
        receipt->verdict = VERDICT_KEPT;
        receipt->failure = (struct receipt_failure){0};
        promise->miss = (struct slurm_miss){0};
        draft->pass->audit->kept++;
    } else if (receipt->verdict == VERDICT_OPEN) {
        miss(draft);
    }
    end_lateness(draft, receipt->actual_start);
}

/* It started and was requeued between two samples, and Slurm keeps no time of that start. */
static void judge_unseen_start(struct slurm_draft *draft)
{
    struct start_receipt *receipt = &draft->promise.receipt;
    bool was_in_time = draft->pass->sample->ended_at <= receipt->promised_start;

    receipt->stage = STAGE_STARTED;
    receipt->message = "it started and was requeued between two samples";
    if (receipt->verdict == VERDICT_OPEN)
        receipt->verdict = was_in_time ? VERDICT_KEPT : VERDICT_UNKNOWN;
    draft->pass->audit->kept += receipt->verdict == VERDICT_KEPT;
    end_lateness(draft, draft->pass->audit->sampled_at);
}

static void judge_wait(struct slurm_draft *draft)
{
    struct start_receipt *receipt = &draft->promise.receipt;
    const struct slurm_job *job = &draft->lead->job;
    instant_ms waited_until = job->ended_at ?: draft->pass->sample->time - GRAIN_MS;

    if (receipt->verdict == VERDICT_OPEN) {
        if (!job->ended_at)
            warn_if_at_risk(draft);
        if (receipt->promised_start && waited_until > receipt->promised_start)
            miss(draft);
        else if (job->ended_at)
            receipt->verdict = VERDICT_WITHDRAWN;
    }
    if (job->ended_at)
        end_lateness(draft, job->ended_at);
}

static void follow_first_start(struct slurm_draft *draft)
{
    struct start_receipt *receipt = &draft->promise.receipt;
    const struct slurm_pass *pass = draft->pass;

    if (pass->follows_gap && receipt->submitted_at < pass->sample->time)
        SLURM_APPEND(draft, &receipt->outages, {pass->audit->sampled_at, pass->sample->time});
    if (draft->lead->job.restarts) {
        judge_unseen_start(draft);
        return;
    }
    if (receipt->verdict == VERDICT_OPEN)
        slurm_terms_follow(draft);
    else if (slurm_terms_were_left(draft))
        end_lateness(draft, pass->audit->sampled_at);
    if (!receipt->billing.late_until)
        receipt->quota.usage = slurm_runs_usage(draft);
    note_wait(draft, !slurm_terms_off_clock(draft));
    if (draft->lead->job.started_at)
        judge_start(draft);
    else
        judge_wait(draft);
}

static void store(struct slurm_draft *draft, const char *key, bool is_final)
{
    struct slurm_state *state = draft->pass->audit->state;

    if (is_final)
        draft->promise.closed_at = draft->pass->sample->time;
    slurm_state_put(state, SLURM_PROMISE, key, &draft->promise);
    if (is_final)
        slurm_state_remove(state, SLURM_PROMISE, key);
    arena_clear(&draft->arena);
}

void slurm_promise_follow(struct slurm_pass *pass, const struct slurm_job_info *lead)
{
    struct slurm_key key = slurm_key_of(lead->job.id);
    const struct slurm_promise *stored =
        slurm_state_get(pass->audit->state, SLURM_PROMISE, key.text);
    struct slurm_draft draft = {pass, lead,
                                .promise = stored ? *stored : (struct slurm_promise){.tasks = 0}};
    struct start_receipt *receipt = &draft.promise.receipt;
    instant_ms ended_at = slurm_runs_ended_at(lead);

    if (!stored && !open_promise(&draft))
        return;

    int64_t tasks = draft.promise.tasks;
    name(&draft);
    share_credit(&draft, tasks);
    draft.promise.limits = lead->job.limits;
    if (receipt->stage != STAGE_STARTED && receipt->verdict != VERDICT_WITHDRAWN)
        follow_first_start(&draft);
    slurm_runs_follow(&draft);
    receipt->reason = lead->job.phase == SLURM_PENDING ? lead->reason
                      : ended_at == TIME_NEVER         ? "Running"
                                                       : "Finished";
    store(&draft, key.text, ended_at + CLOSE_AFTER_MS < pass->sample->time);
}

void slurm_promise_abandon(struct slurm_pass *pass, const char *key)
{
    const struct slurm_promise *stored = slurm_state_get(pass->audit->state, SLURM_PROMISE, key);

    if (!stored)
        return;

    struct slurm_draft draft = {pass, .promise = *stored};
    struct start_receipt *receipt = &draft.promise.receipt;
    if (!text_equal(receipt->reason, "Finished")) {
        receipt->reason = SLURM_VANISHED;
        receipt->message = "Slurm forgot it before its end was sampled";
    }
    if (receipt->verdict == VERDICT_OPEN)
        receipt->verdict = VERDICT_UNKNOWN;
    end_lateness(&draft, pass->audit->sampled_at);
    slurm_runs_end(&draft, pass->audit->sampled_at, 0);
    store(&draft, key, true);
}
