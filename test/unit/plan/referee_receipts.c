/* Compares each receipt, as it is written, with what really happened. */
#include "referee.h"

#include "base/compare.h"
#include "base/text.h"
#include "receipt/meter.h"

static void expect(struct world *world, const struct world_job *job, bool holds,
                   const char *otherwise)
{
    if (!holds)
        referee_fault(world, RECEIPTS_SAY_WHAT_WAS_OBSERVED, job, otherwise);
}

static bool names_another(const struct world *world, const struct world_job *job, const char *text)
{
    const char *queue = text ? strstr(text, "team-") : NULL,
               *other = text ? strstr(text, "job-") : NULL;

    return (queue && !text_starts_with(queue, world->queues[job->spec.queue].name)) ||
           (other && world_job_named(world, other) != job);
}

/* A job that has left Kueue's control replaces the pods of a run that was already whole. */
static bool replaces_one_of_a_whole_run(const struct world_job *job, const struct world_pod *pod)
{
    if (job->spec.conduct == WORLD_SLIPS && !pod->whole_at)
        LIST_EACH(other, &job->pods)
            if ((*other)->whole_at && (*other)->whole_at <= pod->created_at &&
                pod->created_at <= (*other)->held_until)
                return true;
    return false;
}

struct range {
    int64_t least, most;
};

/* In milliseconds of one pod. Promised work is free until it is whole, unless it waited for nodes
 * with no cause known. A node that did not answer for a while may or may not be paid for. */
static struct range chargeable(const struct world *world, const struct world_job *job,
                               const struct world_pod *pod, const struct start_receipt *receipt)
{
    instant_ms until = pod->held_until ?: world->now;
    instant_ms from = receipt->promised_start && pod->created_at >= receipt->claimed_at &&
                              !replaces_one_of_a_whole_run(job, pod)
                          ? pod->whole_at ?: until
                          : pod->held_from;
    duration_ms slack = SECOND_MS + pod->unseen_for;

    if (!pod->held_from)
        return (struct range){0, 0};
    if (pod->was_cut_off)
        return (struct range){0, until - pod->held_from + slack};
    /* Only the news of its deletion says when it went. */
    if (pod->deleted_by && !pod->deletion_grace_seconds && !pod->succeeded)
        slack += WORLD_ROUND_MS;
    /* It was promised until its tenant's more urgent work overtook it. */
    instant_ms latest = GREATER(from, LESSER(receipt->overtaken_at, until));
    return (struct range){until - latest - slack, until - from + slack};
}

static void check_bill(struct world *world, const struct world_job *job,
                       const struct start_receipt *receipt)
{
    struct range ran = {0};
    int64_t billed = 0;

    LIST_EACH(pod, &job->pods) {
        struct range own = chargeable(world, job, *pod, receipt);

        ran = (struct range){ran.least + own.least, ran.most + own.most};
    }
    LIST_EACH(run, &receipt->runs) {
        struct meter_sum sum = meter_between(run, run->free_until, TIME_NEVER);
        instant_ms firm_from =
            run->ownership == OWNERSHIP_BORROWED ? run->promoted_at ?: TIME_NEVER : TIME_UNSET;
        quantity_milli lent = meter_between(run, TIME_UNSET, firm_from).unit_seconds;
        money_micro worth =
            policy_borrowed_price_micro(job->class, "nvidia.com/gpu", NULL) * lent +
            policy_price_micro(job->class, "nvidia.com/gpu", NULL) * (sum.unit_seconds - lent);

        LIST_EACH(period, &run->saver_periods)
            worth -= policy_borrowed_price_micro(job->class, "nvidia.com/gpu", NULL) *
                     meter_between(run, period->from, period->to ?: TIME_NEVER).unit_seconds *
                     job->class->yield.saver_discount_percent / 100;
        billed += (int64_t)meter_between(run, TIME_UNSET, TIME_NEVER).unit_seconds / job->spec.gpus;
        expect(world, job, run->released_at, "was closed with its meter running");
        expect(world, job,
               !run->charge || run->free_until ||
                   llabs((int64_t)(money_read(run->charge) - worth / 3600 / QUANTITY_UNIT)) <=
                       (int64_t)run->readings.count,
               "has a charge that is not the price of what it held");
    }
    ((struct referee *)world->context)->tally.bills += billed > 0;
    expect(world, job, billed >= ran.least && billed <= ran.most,
           arena_printf(&world->arena, "is billed for %ld ms of pods, which ran for %ld to %ld",
                        billed, ran.least, ran.most));
}

static void check_start(struct world *world, const struct world_job *job,
                        const struct start_receipt *receipt)
{
    const struct start_receipt *before = &job->start;
    instant_ms promised = receipt->promised_start, actual = receipt->actual_start;

    expect(world, job,
           !actual || (job->first_start && actual >= time_whole_second(job->first_start) &&
                       actual <= world->now),
           "has a start that did not happen");
    expect(world, job,
           !promised || promised == receipt->claimed_at + job->class->promise.start_within,
           "has a promise that its class does not make");
    expect(world, job,
           receipt->claimed_at <= world->now &&
               (!receipt->claimed_at || receipt->claimed_at >= job->submitted_at),
           "was claimed at an impossible time");
    expect(world, job,
           receipt->verdict != VERDICT_KEPT ||
               (job->first_start && time_whole_second(job->first_start) <= promised),
           "is Kept, and started late");
    expect(world, job,
           receipt->verdict != VERDICT_MISSED ||
               (promised && world->now > promised && receipt->failure.owner &&
                receipt->failure.reason &&
                (!actual || job->first_start + REFEREE_SLACK_MS > promised)),
           "is Missed, and was not late");
    expect(world, job,
           (!before->promised_start || before->promised_start == promised ||
            receipt->overtaken_at != before->overtaken_at) &&
               (!before->actual_start || before->actual_start == actual),
           "had one of its clocks rewritten");
    expect(world, job, receipt->open || receipt->verdict != VERDICT_OPEN,
           "was closed with no verdict");
    expect(world, job,
           !names_another(world, job, receipt->message) &&
               !names_another(world, job, receipt->quota.message) &&
               !names_another(world, job, receipt->failure.reason),
           "has a receipt that names another tenant");
    LIST_EACH(run, &receipt->runs)
        expect(world, job,
               run->ended_at <= world->now &&
                   (!run->started_at || run->started_at >= run->admitted_at) &&
                   (run->end != END_SUCCEEDED || job->finished || job->done == job->spec.pods) &&
                   (run->end != END_RECALLED || job->evictions),
               "has a run that did not happen");
    referee_check_standing(world, job, receipt);
    referee_check_discount(world, job, receipt);
    if (!receipt->open)
        check_bill(world, job, receipt);
}

static bool was_listed_pod_left(const struct world_job *job, const struct reclaim_receipt *receipt)
{
    LIST_EACH(pod, &receipt->pods)
        if (world_pod_named(job, pod->name))
            return true;
    return false;
}

static instant_ms first_held_at(const struct world_job *job)
{
    instant_ms first = TIME_NEVER;

    LIST_EACH(pod, &job->pods)
        first = LESSER(first, (*pod)->held_from ?: TIME_NEVER);
    return time_whole_second(first);
}

static void check_recall(struct world *world, const struct world_job *job,
                         const struct reclaim_receipt *receipt)
{
    const struct reclaim_receipt *before = world_recall_of(job);

    expect(world, job, !names_another(world, job, receipt->message),
           "has a recall that names another tenant");
    expect(world, job,
           receipt->resume.outcome != OUTCOME_RESUMED ||
               (job->spec.comeback == WORLD_RESUMES && receipt->resume.step <= job->saved_step),
           "resumed from a step that it never saved");
    expect(world, job,
           receipt->lost_seconds <= 0 ||
               receipt->lost_seconds * SECOND_MS <= receipt->evicted_at - first_held_at(job),
           "lost more work than it did");
    expect(world, job,
           receipt->lost_seconds <= 0 || !job->finished || job->held_at ||
               receipt->attempt != job->attempt || receipt->phase < PHASE_RELEASED,
           "lost work, though it had finished");
    LIST_EACH(other, &job->recalls)
        expect(world, job,
               (*other)->record.number >= receipt->number || !(*other)->record.evicted_at ||
                   (*other)->record.attempt != receipt->attempt ||
                   ((*other)->record.cause == CAUSE_EXTERNAL && (*other)->record.stuck_pods.count),
               "has a second receipt for one eviction");
    if (!before || before->number != receipt->number)
        return;
    if (receipt->evict_at < before->evict_at)
        referee_fault(world, NOTICE_IS_NEVER_CUT_SHORT, job, "had its deadline moved earlier");
    expect(world, job,
           !receipt->notice_at || (receipt->notice_at >= job->told_at &&
                                   receipt->evict_at >= receipt->notice_at + receipt->notice_ms),
           "has a notice that it was not given");
    expect(world, job, receipt->checkpoint.verdict != SAVED_VALID || job->saved_at,
           "has a valid checkpoint that it never saved");
    expect(world, job,
           receipt->checkpoint.verdict != SAVED_INVALID || job->spec.conduct == WORLD_CORRUPTS,
           "has an invalid checkpoint that it never saved");
    expect(world, job,
           !receipt->evicted_at || before->evicted_at || receipt->evicted_at == job->held_at ||
               (receipt->evicted_at == job->hold.since &&
                job->held_at <= ((struct referee *)world->context)->up_since) ||
               !job->exists || ((!job->admitted || job->finished) && !job->held_at) ||
               (receipt->cause == CAUSE_EXTERNAL && job->evicted_unasked_at),
           "has an eviction that did not happen");
    expect(world, job, !receipt->released_at || !was_listed_pod_left(job, receipt),
           "is Released with a pod still there");
    expect(world, job, receipt->phase != PHASE_WITHDRAWN || !job->held_at,
           "was evicted, and its recall says Withdrawn");
}

static const struct world_pod *pod_ever_named(const struct world_job *job, const char *name)
{
    LIST_EACH(pod, &job->pods)
        if (text_equal((*pod)->name, name))
            return *pod;
    return NULL;
}

static void check_disruption(struct world *world, const struct world_job *job,
                             const struct reclaim_receipt *receipt)
{
    expect(world, job, receipt->pods.count, "has a receipt for no pod");
    expect(world, job, !receipt->released_at || !was_listed_pod_left(job, receipt),
           "is Released with a pod still there");
    LIST_EACH(listed, &receipt->pods) {
        const struct world_pod *pod = pod_ever_named(job, listed->name);
        const struct world_node *node = &world->nodes.items[pod->node];
        bool is_new = true;

        LIST_EACH(other, &job->disruptions) {
            is_new &= (*other)->record.number != receipt->number;
            LIST_EACH(theirs, &(*other)->record.pods)
                expect(world, job,
                       (*other)->record.number == receipt->number ||
                           !text_equal(theirs->name, listed->name),
                       "has a pod on two receipts");
        }
        expect(world, job, text_equal(pod->disruption, receipt->evicted_by),
               "has an eviction that did not happen");
        expect(world, job,
               receipt->lost_seconds * SECOND_MS <=
                   pod->disrupted_at - time_whole_second(pod->held_from),
               "lost more work than it did");
        expect(world, job,
               !is_new || receipt->billing.paid_by != PAYER_PROVIDER || pod->was_cordoned ||
                   pod->was_cut_off || node->cordoned || node->dead,
               "is credited for what its own tenant could have done");
    }
}

static bool is_on_a_receipt(const struct world_job *job, const struct world_pod *pod)
{
    LIST_EACH(disruption, &job->disruptions)
        LIST_EACH(listed, &(*disruption)->record.pods)
            if (text_equal(listed->name, pod->name))
                return true;
    return false;
}

void referee_check_external(struct world *world, const struct world_job *job)
{
    money_micro credited = 0;

    LIST_EACH(recall, &job->recalls)
        credited += money_read((*recall)->record.billing.credit ?: "0");
    LIST_EACH(disruption, &job->disruptions) {
        credited += money_read((*disruption)->record.billing.credit ?: "0");
        expect(world, job, !(*disruption)->record.open, "has a recall that never closed");
    }
    expect(world, job, credited <= money_read(job->start.billing.charge ?: "0"),
           "is credited more lost work than it was charged for");

    /* A job that is recalled whole just then has a receipt for that. */
    LIST_EACH(pod, &job->pods)
        if ((*pod)->disruption && !(*pod)->unseen_for && !job->recalls.count) {
            ((struct referee *)world->context)->tally.externals++;
            expect(world, job, is_on_a_receipt(job, *pod), "has an eviction that is on no receipt");
        }
    expect(world, job, !job->evicted_unasked_at || job->recalls.count,
           "was evicted by Kueue, and has no receipt");
}

void referee_check_receipt(struct world *world, const struct world_job *job,
                           const struct plan_write *write)
{
    if (write->action == PLAN_START_RECEIPT)
        check_start(world, job, write->start);
    else if (write->recall->extent == EXTENT_PODS)
        check_disruption(world, job, write->recall);
    else
        check_recall(world, job, write->recall);
}
