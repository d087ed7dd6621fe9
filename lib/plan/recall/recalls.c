/* Opens a recall for each new victim, steps the open ones, and stores what changed. */
#include "plan/decide/victims.h"
#include "plan/recall/accounts.h"
#include "plan/recall/external.h"
#include "plan/rules/hourly_limit.h"
#include "plan/rules/recipes.h"
#include "plan/rules/savers.h"
#include "plan/snapshot/job.h"
#include "plan/snapshot/quota_tree.h"
#include "receipt/schema.h"

#include <inttypes.h>

static void store(const struct recall *recall)
{
    const struct cohort *cohort = recall->cohort;
    const struct fleet_reclaim_receipt *stored = recall->stored;
    const struct reclaim_receipt *draft = &recall->draft;

    if (stored && stored->record.open == draft->open &&
        receipt_equal(&receipt_reclaim_schema, &stored->record, draft))
        return;

    const char *name =
        stored ? stored->object.name
               : SAY(cohort, "%s-%" PRId64, job_receipt_name(cohort, recall->job), draft->number);
    struct plan_write *write =
        plan_write_named(cohort->plan, PLAN_RECLAIM_RECEIPT, recall->urgency,
                         stored ? &stored->object : NULL, job_namespace(recall->job), name);
    write->recall =
        memcpy(ARENA_NEW(cohort->arena, struct reclaim_receipt, 1), draft, sizeof(*draft));
    write->events = recall->events;
}

/* A closed receipt is no longer seen, so its number must first be counted on the StartReceipt. */
static bool may_close(const struct cohort *cohort, const struct job *job,
                      const struct reclaim_receipt *record)
{
    bool over = !job->workload || job->workload->finished;

    /* The eviction would be recorded again. */
    if (record->extent == EXTENT_PODS ? job->start != NULL
                                      : !over && external_ended_run(job, record->attempt))
        return false;
    return record->phase >= PHASE_SETTLED && !hourly_limit_counts(cohort, record) &&
           !recipes_lack(cohort, job, record) && !savers_lack(cohort, job, record) &&
           (job->start ? job->start->recalls >= record->number : over || !cohort->policy);
}

static void step(const struct cohort *cohort, const struct job *job,
                 const struct fleet_reclaim_receipt *stored)
{
    struct recall recall = {cohort, job, stored, stored->record, PLAN_FOR_RECORD, {0}};

    if (job->work->withdrawal_in_flight)
        return;
    if (stored->record.phase < PHASE_EVICTED && job->victim)
        recall.draft.recalled_for = accounts_recalled_for(cohort, job, stored->record.recalled_for);
    /* An owner takes first what is leaving for a borrower, and a borrower what an owner has spared.
     * The operator takes nothing, so whoever counts on the room still has it. */
    if (stored->record.phase < PHASE_EVICTED && job->victim && !cause_of_its_own(cohort, job) &&
        (job->victim->cause == CAUSE_FAIR_SHARE || stored->record.cause == CAUSE_FAIR_SHARE ||
         stored->record.cause == CAUSE_PRIORITY))
        recall.draft.cause = job->victim->cause;
    external_review_pods(&recall);
    phase_step(&recall);
    recall.draft.open = !may_close(cohort, job, &recall.draft);
    store(&recall);
}

static struct recall begin(const struct cohort *cohort, const struct job *job)
{
    struct recall recall = {.cohort = cohort, .job = job};
    int64_t latest = job->start ? job->start->recalls : 0;

    LIST_EACH(other, &job->work->recalls)
        latest = GREATER(latest, (*other)->record.number);
    recall.draft = (struct reclaim_receipt){
        .subject = job_subject(cohort, job),
        .number = latest + 1,
        .attempt = job_attempt(job),
        .usage = job->usage.count || !job->start ? amounts_named(cohort, &job->usage)
                                                 : job->start->quota.usage,
        .notice_ms = job->terms->notice,
        .grace_seconds = job->grace / SECOND_MS,
        .recipe = job->workload ? job->workload->recipe : NULL,
        .lost_seconds = RECEIPT_NO_NUMBER,
        .open = true,
        .phase = PHASE_PLANNED,
        .planned_at = cohort->now,
        .checkpoint = RECEIPT_NO_CHECKPOINT,
        .resume.step = RECEIPT_NO_NUMBER,
    };
    return recall;
}

static bool needs_recall(const struct job *job)
{
    if (!job->victim || job->recall || !job->start)
        return false;
    LIST_EACH(recall, &job->work->recalls)
        if (eviction_covers(job, &(*recall)->record))
            return false;
    return true;
}

static void open_recall(const struct cohort *cohort, const struct job *job)
{
    struct recall recall = begin(cohort, job);

    recall.draft.cause = job->victim->cause;
    recall.draft.recalled_for = accounts_recalled_for(cohort, job, 0);
    ARENA_ADD(cohort->arena, &recall.events,
              {cohort->enforcing ? "RecallPlanned" : "WouldRecall", NULL, PLAN_LOG_ONLY});
    phase_announce(&recall);
    store(&recall);
}

static void record_external(const struct cohort *cohort, const struct job *job)
{
    const struct receipt_run *run = job_last_run(job);
    bool whole = run && !job->recall && external_run_is_unrecorded(job, run->attempt) &&
                 !job->workload->finished;

    /* Its recall takes the next number first. */
    if (needs_recall(job) || !(whole || external_pods_are_unrecorded(cohort, job)))
        return;

    struct recall recall = begin(cohort, job);
    recall.draft.attempt = run->attempt;
    recall.draft.notice_ms = 0;
    recall.draft.planned_at = TIME_UNSET;
    recall.draft.subject.terms = job->start->subject.terms;
    recall.draft.subject.class_name = job->start->subject.class_name;
    whole ? phase_run_evicted(&recall) : phase_pods_evicted(&recall);
    store(&recall);
}

static bool pause_if_over_limit(const struct cohort *cohort, const victim_list *fresh)
{
    quantity_milli total;
    const struct policy_amount *limit = hourly_limit_exceeded(cohort, fresh, false, &total);

    if (!limit)
        return false;

    struct plan_write *write =
        plan_write_to(cohort->plan, PLAN_PAUSE, PLAN_FOR_NOTICE, &cohort->scope->state->object);
    write->pause_reason =
        SAY(cohort, "recalls would reach %s %s within an hour, and maxRecalledPerHour is %s",
            quantity_format(total).text, limit->resource, quantity_format(limit->quantity).text);
    cohort->report->paused = arena_strdup(&cohort->report->arena, write->pause_reason);
    ARENA_ADD(cohort->arena, &write->events, {"Paused", write->pause_reason, PLAN_WARNING});
    return true;
}

void recalls_plan(const struct cohort *cohort)
{
    victim_list fresh = {0};

    LIST_EACH(each, &cohort->need_attention) {
        const struct job *job = *each;

        LIST_EACH(recall, &job->work->recalls)
            if ((*recall)->record.open)
                step(cohort, job, *recall);
        if (!job->recall ||
            (!job->recall->record.announced_at && job->recall->record.phase == PHASE_PLANNED))
            notice_withdraw(cohort, job);
        exits_plan(cohort, job);
        if (cohort->policy)
            record_external(cohort, job);
    }
    LIST_EACH(victim, &cohort->selection->victims)
        if (needs_recall((*victim)->job))
            ARENA_ADD(cohort->arena, &fresh, *victim);
    if (!fresh.count || !cohort->policy ||
        (cohort->enforcing && pause_if_over_limit(cohort, &fresh)))
        return;
    LIST_EACH(victim, &fresh)
        open_recall(cohort, (*victim)->job);
}
