/* Keeps the misses that were late the longest, each with its timeline. */
#include "base/compare.h"
#include "receipt/home.h"
#include "receipt/names.h"
#include "report/spell.h"
#include "report/tally.h"

/* In order of time, and after what was told of the same time. */
static void tell(json_t *timeline, instant_ms time, const char *event, const char *detail)
{
    size_t place = json_array_size(timeline);

    if (!time)
        return;
    while (place && jsonx_time(json_array_get(timeline, place - 1), "time") > time)
        place--;
    json_array_insert_new(timeline, place,
                          json_pack("{s:o,s:s,s:o*}", "time", jsonx_instant(time), "event", event,
                                    "detail", jsonx_text(detail)));
}

static const char *word_estimate(const struct receipt_estimate *estimate, struct arena *arena)
{
    const char *start = estimate->expected_start
                            ? arena_printf(arena, "expected to start at %s",
                                           report_spell_time(arena, estimate->expected_start))
                            : "no time could be given";

    return estimate->reason ? arena_printf(arena, "%s: %s", start, estimate->reason) : start;
}

static json_t *timeline_of(const struct start_receipt *start, struct arena *arena)
{
    json_t *timeline = json_array();

    tell(timeline, start->submitted_at, "Submitted", NULL);
    tell(timeline, start->claimed_at, "Claimed",
         start->no_claim_reason ? arena_printf(arena, "until then, %s", start->no_claim_reason)
                                : NULL);
    LIST_EACH(estimate, &start->estimates)
        tell(timeline, estimate->time, "Estimated", word_estimate(estimate, arena));
    LIST_EACH(outage, &start->outages)
        tell(timeline, outage->from, "ControllerDown",
             arena_printf(arena, "until %s", report_spell_time(arena, outage->to)));
    tell(timeline, start->stall.since, "Stalled", start->stall.reason);
    tell(timeline, start->promised_start, "Missed", "the promised start passed");
    LIST_EACH(step, &start->stages)
        if (step->stage == STAGE_ADMITTED || step->stage == STAGE_PLACED)
            tell(timeline, step->time, receipt_name(&receipt_stages, step->stage), NULL);
    tell(timeline, start->actual_start, "Started", NULL);
    return timeline;
}

static json_t *describe(const struct tally_entry *entry, const struct start_receipt *start,
                        duration_ms late)
{
    const struct receipt_subject *subject = &start->subject;
    const char *outcome = start->actual_start ? "Started"
                          : start->open       ? "Waiting"
                                              : "NeverStarted";

    return json_pack(
        "{s:s*,s:s*,s:s*,s:s*,s:s*,s:s*,s:s, s:o*,s:o*,s:o*,s:o*,s:o,s:s, "
        "s:s,s:s,s:s,s:s*,s:s*,s:s*,s:o}",
        "namespace", receipt_namespace(entry->json), "receipt",
        jsonx_string(entry->json, "metadata.name"), "uid",
        jsonx_string(entry->json, "metadata.uid"), "jobKind", subject->job_kind, "job",
        subject->job_name, "clusterQueue", subject->cluster_queue, "class",
        subject->class_name ?: TALLY_NO_CLASS, "claimedAt", jsonx_instant(start->claimed_at),
        "promisedStart", jsonx_instant(start->promised_start), "expectedStart",
        jsonx_instant(start->expected_start), "actualStart", jsonx_instant(start->actual_start),
        "lateSeconds", late < TIME_NEVER ? json_real((double)late / SECOND_MS) : json_null(),
        "outcome", outcome, "owner",
        receipt_name(&receipt_owners, start->failure.owner) ?: "Unknown", "stage",
        receipt_name(&receipt_stages, start->failure.stage) ?: "Unknown", "reason",
        start->failure.reason ?: "Unknown", "node", start->failure.node, "credit",
        start->billing.credit, "currency", start->billing.currency, "timeline",
        timeline_of(start, entry->arena));
}

static int compare_miss(duration_ms late, const char *uid, const struct tally_miss *other)
{
    ORDER_BY(other->late, late);
    return strcmp(uid ?: "", jsonx_string(other->told, "uid") ?: "");
}

static int compare_misses(const void *left, const void *right)
{
    const struct tally_miss *miss = left;

    return compare_miss(miss->late, jsonx_string(miss->told, "uid"), right);
}

static void keep_the_worst(struct report *report)
{
    LIST_SORT(&report->misses, compare_misses);
    while (report->misses.count > report->options.most_misses) {
        struct tally_miss *dropped = &report->misses.items[--report->misses.count];

        json_decref(report->worst_dropped.told);
        report->worst_dropped = *dropped;
    }
}

void tally_miss(struct tally_entry *entry, const struct start_receipt *start)
{
    struct report *report = entry->report;
    const struct tally_miss *dropped = &report->worst_dropped;
    instant_ms until = start->actual_start
                           ?: start->open ? report->options.now
                                          : start->billing.late_until;
    duration_ms late =
        until && start->promised_start ? GREATER(until - start->promised_start, 0) : TIME_NEVER;

    if (dropped->told &&
        compare_miss(late, jsonx_string(entry->json, "metadata.uid"), dropped) >= 0)
        return;
    LIST_ADD(&report->misses, {late, describe(entry, start, late)});
    if (report->misses.count / 2 > report->options.most_misses)
        keep_the_worst(report);
}

json_t *tally_list_misses(struct report *report)
{
    json_t *list = json_array();

    keep_the_worst(report);
    LIST_EACH(miss, &report->misses)
        json_array_append(list, miss->told);
    return list;
}
