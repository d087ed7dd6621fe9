#include "cli/story.h"

#include "base/compare.h"
#include "base/json.h"
#include "base/text.h"
#include "cli/output.h"
#include "receipt/names.h"

#include <inttypes.h>

struct event {
    instant_ms time;
    size_t order; /* among those of the same time */
    const char *text;
};

struct story {
    struct arena *arena;
    LIST(struct event) events;
};

#define SAY(story, ...) arena_printf((story)->arena, __VA_ARGS__)

/* What has no time has not happened. */
static void tell(struct story *story, instant_ms time, const char *text)
{
    if (time)
        ARENA_ADD(story->arena, &story->events, {time, story->events.count, text});
}

static const char *with(struct story *story, const char *text, const char *detail)
{
    return detail ? SAY(story, "%s: %s", text, detail) : text;
}

static const char *amounts(struct story *story, const receipt_amounts *list)
{
    const char *text = NULL;

    LIST_EACH(amount, list)
        text = SAY(story, "%s%s%s %s%s of flavor %s", text ?: "", text ? ", " : "",
                   quantity_format(amount->quantity).text, amount->replicas ? "slices of " : "",
                   amount->resource ?: "Unknown", amount->flavor ?: "Unknown");
    return text;
}

static void tell_decision(struct story *story, const struct start_receipt *start)
{
    const struct receipt_quota *quota = &start->quota;
    const char *why = SAY(story, "(%s): %s; %s", quota->reason ?: "Unknown", quota->message ?: "",
                          quota->remedy ?: "");
    const char *quota_kind = quota->ownership == OWNERSHIP_OWNED ? "owned" : "borrowed";
    const char *const texts[] = {
        [DECISION_ADMITTED] = with(
            story,
            SAY(story, "%s the gate, on %s quota",
                start->subject.mode == MODE_ENFORCE ? "passed" : "would have passed", quota_kind),
            amounts(story, &quota->usage)),
        [DECISION_HELD] = SAY(story, "held %s", why),
        [DECISION_WOULD_HOLD] = SAY(story, "would have been held %s", why),
        [DECISION_PREEXISTING] =
            with(story, SAY(story, "found on %s quota", quota_kind), quota->message),
        [DECISION_UNGATED] = with(story, "started on borrowed quota", quota->message),
    };

    if (quota->decision)
        tell(story, quota->decided_at, texts[quota->decision]);
}

static void tell_runs(struct story *story, const struct start_receipt *start)
{
    static const char *const ends[] = {
        [0] = "its run ended",
        [END_SUCCEEDED] = "finished",
        [END_FAILED] = "failed",
        [END_RECALLED] = "its run was ended by a recall",
        [END_EVICTED] = "its run was ended by an eviction that was not reclaimd's",
        [END_DELETED] = "deleted",
        [END_STOPPED] = "scaled to zero",
    };

    LIST_EACH(run, &start->runs) {
        tell(story, run->admitted_at, "admitted by Kueue");
        tell(story, run->started_at, "started");
        tell(story, run->promoted_at, "came to fit its queue's quota, and became firm");
        tell(story, run->ended_at, ends[run->end]);
    }
}

static void tell_start(struct story *story, const struct start_receipt *start)
{
    const char *claimed = start->promised_start
                              ? SAY(story, "fits its queue's quota, and is promised a start by %s",
                                    time_format(start->promised_start).text)
                              : "fits its queue's quota";

    tell(story, start->submitted_at, "submitted");
    tell(story, start->claimed_at,
         start->no_claim_reason ? SAY(story, "%s; before that, %s", claimed, start->no_claim_reason)
                                : claimed);
    LIST_EACH(estimate, &start->estimates)
        tell(story, estimate->time,
             with(story,
                  estimate->expected_start ? SAY(story, "expected to start at %s",
                                                 time_format(estimate->expected_start).text)
                                           : "no start time can be given",
                  estimate->reason));
    LIST_EACH(outage, &start->outages)
        tell(story, outage->from,
             SAY(story, "reclaimd was down until %s", time_format(outage->to).text));
    tell(story, start->stall.since, with(story, "stalled", start->stall.reason));
    tell(story, start->failure.time,
         with(story,
              start->failure.time == start->promised_start ? "its promise was missed"
                                                           : "its launch failed",
              start->failure.reason));
    tell_decision(story, start);
    tell_runs(story, start);
}

static const char *checkpoint_words(struct story *story,
                                    const struct receipt_checkpoint *checkpoint)
{
    if (checkpoint->verdict == SAVED_VALID)
        return checkpoint->step == RECEIPT_NO_NUMBER
                   ? "its checkpoint is valid"
                   : SAY(story, "its checkpoint of step %" PRId64 " is valid", checkpoint->step);
    if (checkpoint->verdict == SAVED_NOT_REQUIRED)
        return "its class asks for no checkpoint";
    return with(story,
                checkpoint->verdict == SAVED_INVALID ? "its checkpoint is invalid"
                                                     : "it has no checkpoint",
                checkpoint->reason);
}

static const char *resume_words(struct story *story, const struct reclaim_receipt *recall)
{
    static const char *const outcomes[] = {
        [0] = "",
        [OUTCOME_RESUMED] = "resumed from a checkpoint",
        [OUTCOME_RESTARTED] = "started again from the beginning",
        [OUTCOME_UNKNOWN] = "runs again; no agent said from where",
        [OUTCOME_REPLACED] = "its plain Pods do not survive an eviction",
        [OUTCOME_NOT_RESUMED] = "did not run again",
    };

    if (recall->resume.evidence == EVIDENCE_SNAPSHOT)
        return "resumed from its snapshot";
    return recall->resume.step == RECEIPT_NO_NUMBER
               ? outcomes[recall->resume.outcome]
               : SAY(story, "resumed from step %" PRId64, recall->resume.step);
}

static const char *eviction_words(struct story *story, const struct reclaim_receipt *recall)
{
    if (recall->cause != CAUSE_EXTERNAL)
        return "evicted";
    if (recall->extent == EXTENT_PODS)
        return SAY(story, "%s evicted by Kubernetes (%s), without waiting for any notice",
                   cli_counted(story->arena, recall->pods.count, "pod"), recall->evicted_by ?: "");
    if (!recall->evicted_by || text_equal(recall->evicted_by, "Preempted"))
        return "preempted by Kueue, without waiting for any notice";
    return SAY(story, "evicted by Kueue (%s), without waiting for any notice", recall->evicted_by);
}

#define CAUSE_WORDS(constant, name, key, heading, words) words,

static void tell_recall(struct story *story, const struct reclaim_receipt *recall)
{
    static const char *const causes[] = {"the cause is not recorded", RECALL_CAUSES(CAUSE_WORDS)};
    const char *pods = NULL;
    size_t first = story->events.count;

    LIST_EACH(pod, &recall->stuck_pods)
        pods =
            pods ?: SAY(story, "; pod %s was stuck on node %s", pod->name ?: "", pod->node ?: "");

    tell(story, recall->planned_at,
         with(story,
              recall->subject.mode == MODE_ENFORCE
                  ? "planned"
                  : "would have been planned, were the policy enforced",
              causes[recall->cause]));
    tell(story, recall->notice_at,
         SAY(story, "notice given, for eviction at %s", time_format(recall->evict_at).text));
    if (recall->snapshot.outcome == SNAPSHOT_NOT_TAKEN)
        tell(story, recall->notice_at,
             with(story, "no snapshot was taken", recall->snapshot.reason));
    if (recall->checkpoint.verdict)
        tell(story, recall->checkpoint.reported_at ?: recall->evicted_at,
             checkpoint_words(story, &recall->checkpoint));
    tell(story, recall->evicted_at, eviction_words(story, recall));
    tell(story, recall->released_at, SAY(story, "its pods are gone%s", pods ?: ""));
    if (recall->snapshot.outcome == SNAPSHOT_NOT_RESTORED)
        tell(story, recall->resume.time,
             with(story, "its snapshot was not restored", recall->snapshot.reason));
    if (recall->resume.outcome)
        tell(story, recall->resume.time ?: recall->closed_at, resume_words(story, recall));
    if (recall->phase == PHASE_WITHDRAWN)
        tell(story, recall->closed_at, with(story, "withdrawn", recall->message));

    for (size_t i = first; i < story->events.count; i++)
        story->events.items[i].text =
            SAY(story, "recall %" PRId64 ": %s", recall->number, story->events.items[i].text);
}

static void tell_growth(struct story *story, const struct start_receipt *growth)
{
    size_t first = story->events.count;

    tell_start(story, growth);
    tell(story, growth->actual_start, "its new pods have started");
    for (size_t i = first; i < story->events.count; i++)
        story->events.items[i].text = SAY(story, "growth: %s", story->events.items[i].text);
}

static void tell_later_pods(struct story *story, const struct receipt_later_promise *promise)
{
    bool kept = promise->verdict == VERDICT_KEPT;

    tell(story, promise->claimed_at,
         SAY(story, "a later pod had no place, and was promised a start by %s",
             time_format(promise->promised_start).text));
    if (promise->verdict == VERDICT_MISSED)
        tell(story, promise->promised_start,
             with(story,
                  SAY(story, "that promise was missed, which is put down to %s",
                      receipt_name(&receipt_owners, promise->failure.owner) ?: "Unknown"),
                  promise->failure.reason));
    tell(story, promise->actual_start,
         kept ? "the later pod started in time" : "the later pod started");
}

static int compare_events(const void *first, const void *second)
{
    const struct event *a = first, *b = second;

    ORDER_BY(a->time, b->time);
    ORDER_BY(a->order, b->order);
    return 0;
}

json_t *cli_story(const struct fleet_work *work, struct arena *arena)
{
    struct story story = {.arena = arena};
    json_t *events = json_array();

    if (work->start) {
        tell_start(&story, &work->start->record);
        LIST_EACH(promise, &work->start->record.later_pods.promises)
            tell_later_pods(&story, promise);
    }
    LIST_EACH(other, &work->named->works)
        if ((*other)->follows && (*other)->start)
            tell_growth(&story, &(*other)->start->record);
    LIST_EACH(recall, &work->recalls)
        tell_recall(&story, &(*recall)->record);
    LIST_SORT(&story.events, compare_events);
    LIST_EACH(event, &story.events)
        json_array_append_new(events, json_pack("{s:o*, s:o}", "time", jsonx_instant(event->time),
                                                "event", jsonx_text(event->text)));
    return events;
}

const char *cli_story_terms(const struct start_receipt *start, struct arena *arena)
{
    const struct policy_class *terms = start->subject.terms;
    const char *caveat = start->subject.mode == MODE_OBSERVE ? " (only observed)" : "";

    if (start->quota.decision == DECISION_PREEXISTING)
        return start->quota.usage.count ? "none: it was admitted before the policy applied to it"
                                        : "none: it takes no quota";
    if (start->quota.decision == DECISION_UNGATED)
        return "it borrowed without passing the gate, so it yields on the policy's "
               "preexisting.notice, or else on its class's notice, if that has one";
    if (!terms)
        return NULL;
    if (policy_bursts(terms))
        return arena_printf(arena,
                            "starts within %s of fitting its quota, and is then firm; above that "
                            "it borrows, and yields on %s of notice%s",
                            duration_format(terms->promise.start_within).text,
                            duration_format(terms->yield.notice).text, caveat);
    if (terms->promises)
        return arena_printf(arena, "starts within %s of fitting its quota, and never yields%s",
                            duration_format(terms->promise.start_within).text, caveat);
    if (!terms->yields)
        return "no promise, and never yields";
    return arena_printf(
        arena, "yields on %s of notice%s%s%s", duration_format(terms->yield.notice).text,
        terms->yield.min_runtime ? arena_printf(arena, ", once it has run for %s",
                                                duration_format(terms->yield.min_runtime).text)
                                 : "",
        terms->yield.checkpoint == POLICY_CHECKPOINT_REQUIRED ? ", and must checkpoint to borrow"
                                                              : "",
        caveat);
}

const char *cli_story_promise(const struct start_receipt *start, struct arena *arena)
{
    const char *text = receipt_name(&receipt_verdicts, start->verdict);
    const struct receipt_estimate *estimate = LIST_LAST(&start->estimates);

    if (!text || start->verdict == VERDICT_NO_PROMISE)
        return NULL;
    if (!start->promised_start)
        return arena_printf(arena, "%s: %s", text,
                            start->overtaken_at
                                ? "more urgent work of its own queue has stopped its clock"
                                : "it has not yet fitted its queue's quota");

    text = arena_printf(arena, "%s: promised by %s", text, time_format(start->promised_start).text);
    if (start->actual_start)
        text =
            arena_printf(arena, "%s, started at %s", text, time_format(start->actual_start).text);
    else if (start->open && estimate && estimate->expected_start)
        text = arena_printf(arena, "%s, expected at %s", text,
                            time_format(estimate->expected_start).text);
    if (start->verdict == VERDICT_MISSED && start->failure.owner)
        text = arena_printf(arena, "%s; the miss is put down to %s", text,
                            receipt_name(&receipt_owners, start->failure.owner));
    return text;
}
