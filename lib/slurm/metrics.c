#include "slurm/metrics.h"

#include "http/prometheus.h"

#define PREFIX "reclaim_slurm_"

static void write_by_class(struct metric metric, const struct slurm_audit *audit, bool at_risk)
{
    const char *class;
    json_auto_t *counts = json_pack("{s:i}", "", 0);
    json_t *count;

    LIST_EACH(each, &audit->policy->classes)
        if ((*each)->promises)
            json_object_set_new(counts, (*each)->name, json_integer(0));
    SLURM_EACH(entry, audit->state, SLURM_PROMISE) {
        const struct slurm_promise *promise = entry->record;
        const struct start_receipt *receipt = &promise->receipt;

        class = receipt->subject.class_name ?: "";
        if (receipt->verdict == VERDICT_OPEN &&
            (at_risk ? promise->at_risk_at : receipt->promised_start))
            json_object_set_new(
                counts, class,
                json_integer(json_integer_value(json_object_get(counts, class)) + 1));
    }
    json_object_foreach(counts, class, count)
        SAMPLE(metric, json_integer_value(count), "class", class);
}

void slurm_metrics_write(struct evbuffer *out, const struct slurm_audit *audit,
                         const struct slurm_health *health)
{
    METRIC(out, PREFIX "polls_total", health->polls, "Polls that gave a sample.");
    METRIC(out, PREFIX "poll_failures_total", health->failed_polls, "Polls that gave none.");
    METRIC(out, PREFIX "poll_seconds", (double)health->poll_time / SECOND_MS,
           "How long the last sample took.");
    METRIC(out, PREFIX "last_sample_timestamp_seconds", (double)audit->sampled_at / SECOND_MS,
           "When it was taken.");
    METRIC(out, PREFIX "gaps_total", audit->gaps, "Gaps in sampling that have ended.");
    METRIC(out, PREFIX "jobs", HASH_COUNT(audit->state->entries[SLURM_JOB]),
           "Job records that Slurm lists.");
    METRIC(out, PREFIX "unreadable_items", health->unreadable,
           "What the last sample had to leave out.");
    METRIC(out, PREFIX "unwritten_bytes", health->unwritten_bytes,
           "What waits for the ledger to be writable.");
    METRIC(out, PREFIX "input_refused", health->has_refused_input,
           "Whether an edit of the policy or topology is refused.");
    METRIC(out, PREFIX "warnings_total", audit->warnings,
           "Times that an estimate passed its promise.");
    METRIC(out, PREFIX "promises_kept_total", audit->kept, "Promises kept.");

    struct metric missed = metric_begin(out, PREFIX "promises_missed_total", "Promises missed.");
    for (unsigned cause = SLURM_CAUSE_UNKNOWN; cause < SLURM_CAUSES; cause++)
        SAMPLE(missed, audit->missed[cause], "cause", receipt_name(&slurm_causes, cause));
    write_by_class(metric_begin(out, PREFIX "promises_open", "Promises on the clock."), audit,
                   false);
    write_by_class(
        metric_begin(out, PREFIX "promises_at_risk", "Open promises whose estimate is past them."),
        audit, true);
}
