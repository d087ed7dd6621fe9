/* What a StartReceipt adds: its promise, its way through the funnel, and its runs. */
#include "base/compare.h"
#include "receipt/meter.h"
#include "report/tally.h"

/* A promise counts when its outcome was settled, so that a past period's figures stay the same. */
static instant_ms time_of_verdict(const struct start_receipt *start)
{
    instant_ms settled = start->verdict == VERDICT_KEPT     ? start->actual_start
                         : start->verdict == VERDICT_MISSED ? start->promised_start
                                                            : TIME_UNSET;

    return settled ?: start->submitted_at;
}

static void add_promise(struct tally_entry *entry, const struct start_receipt *start)
{
    struct report *report = entry->report;
    instant_ms time = time_of_verdict(start);
    bool kept = start->verdict == VERDICT_KEPT, missed = start->verdict == VERDICT_MISSED;

    if (!tally_happened(entry, time))
        return;
    TALLY_EACH(tally, report, start->subject.class_name) {
        tally->promises.verdicts[start->verdict]++;
        tally->promises.missed_by[start->failure.owner] += missed;
        if ((kept || missed) && start->claimed_at && start->actual_start)
            LIST_ADD(&tally->promises.waits,
                     (float)GREATER(start->actual_start - start->claimed_at, 0));
        if ((kept || missed) && tally->class_name)
            series_count(&report->series, kept ? tally->kept_track : tally->missed_track, time);
    }
    if (missed)
        tally_miss(entry, start);
}

static void count_reason(json_t **counts, const char *reason)
{
    *counts = *counts ?: json_object();
    json_object_set_new(*counts, reason,
                        json_integer(json_integer_value(json_object_get(*counts, reason)) + 1));
}

static void add_to_funnel(struct tally_entry *entry, const struct start_receipt *start)
{
    enum receipt_stage last = start->actual_start ? STAGE_STARTED : start->stage ?: STAGE_PENDING;
    instant_ms times[STAGE_STARTED + 1] = {0};

    if (!tally_happened(entry, start->submitted_at))
        return;
    LIST_EACH(step, &start->stages)
        times[step->stage] = step->time;
    times[STAGE_PENDING] = start->submitted_at;
    TALLY_EACH(tally, entry->report, start->subject.class_name) {
        for (enum receipt_stage stage = STAGE_PENDING; stage <= last; stage++) {
            tally->funnel.reached[stage]++;
            if (stage > STAGE_PENDING && times[stage - 1] && times[stage] >= times[stage - 1])
                LIST_ADD(&tally->funnel.steps[stage], (float)(times[stage] - times[stage - 1]));
        }
        if (last < STAGE_STARTED)
            count_reason(&tally->funnel.stopped[last], start->reason ?: "Unknown");
    }
}

/* `quota.sharing` is also there if only some pods of its latest run got slices. */
static bool is_sliced(const struct start_receipt *start)
{
    return start->subject.terms ? tally_sells_slices(start->subject.terms)
                                : start->quota.sharing.strategy && !start->quota.sharing.replicas;
}

/* The gate lets a class for whole GPUs run only on a flavor of whole ones, whatever a node of it
 * then gives. */
static void mark_flavors(struct report *report, const struct start_receipt *start,
                         const struct receipt_run *run)
{
    bool gated_whole = start->subject.mode == MODE_ENFORCE && start->subject.terms &&
                       !tally_sells_slices(start->subject.terms);

    LIST_EACH(amount, &run->usage) {
        if (!amount->flavor || !tally_counts_resource(report, amount->resource))
            continue;

        struct tally_size size =
            tally_size_of(report, &(receipt_amounts){amount, 1}, is_sliced(start));
        if (size.slices)
            tally_mark_flavor(report, amount->flavor, FLAVOR_RAN_SLICED);
        if (size.whole || gated_whole)
            tally_mark_flavor(report, amount->flavor, FLAVOR_RAN_WHOLE);
    }
}

static void add_span(struct report *report, const struct receipt_run *run, struct tally_size size,
                     instant_ms from, instant_ms to, double share)
{
    double units = (double)size.whole / QUANTITY_UNIT * share;

    if (from >= to || share <= 0)
        return;
    if (from < run->promoted_at && run->promoted_at < to) {
        add_span(report, run, size, from, run->promoted_at, share);
        from = run->promoted_at;
    }

    enum receipt_ownership ownership =
        run->promoted_at && from >= run->promoted_at ? OWNERSHIP_OWNED : run->ownership;
    TALLY_EACH(tally, report, run->class_name) {
        tally->use.held[ownership] += units * (double)(to - from);
        tally->use.slices += (double)size.slices / QUANTITY_UNIT * share * (double)(to - from);
    }
    series_fill(&report->series, report->use_tracks[ownership], from, to, units);
}

static void add_use(struct report *report, const struct receipt_run *run, struct tally_size size,
                    instant_ms from, instant_ms to)
{
    double whole = (double)GREATER(meter_units(run), 1);

    if (!run->metered_at)
        add_span(report, run, size, from, to, 1);
    LIST_EACH(reading, &run->readings) {
        const struct receipt_reading *next =
            reading == LIST_LAST(&run->readings) ? NULL : reading + 1;

        add_span(report, run, size, GREATER(reading->time, from),
                 next ? LESSER(next->time, to) : to,
                 LESSER((double)meter_mean(reading, next) / whole, 1.0));
    }
    report->oddities[ODD_UNCOUNTED_RUN] += !size.whole && !size.slices;
    report->oddities[ODD_UNPRICED_RUN] += !run->per_hour;
}

/* Up to when a run that has no end is known to have gone on within the period. */
static instant_ms open_until(struct tally_entry *entry, const struct receipt_run *run)
{
    struct report *report = entry->report;

    if (meter_from(run) >= report->to || entry->saved_at >= report->to) {
        report->oddities[ODD_OPEN_RUN] += meter_from(run) < report->to;
        return report->to;
    }
    if (!entry->saved_at)
        tally_problem(entry, "its open run is left out, since the file does not say when it was "
                             "saved; read the cluster too, or a file from kubectl reclaim export");
    else if (report->options.to)
        tally_problem(entry,
                      "its run was open when it was exported at %s, and counts only until then; "
                      "give a newer source before that file, or end the period by then",
                      time_format(entry->saved_at).text);
    else
        report->oddities[ODD_SAVED_RUN]++;
    return entry->saved_at;
}

struct receipt_run tally_complete_run(const struct start_receipt *start, struct receipt_run run)
{
    run.class_name = run.class_name ?: start->subject.class_name;
    if (!run.usage.count)
        run.usage = start->quota.usage;
    if (!run.ownership && run.attempt == start->quota.attempt)
        run.ownership = start->quota.ownership;
    return run;
}

static void add_run(struct tally_entry *entry, const struct start_receipt *start,
                    struct receipt_run run)
{
    struct report *report = entry->report;
    struct tally_size size = tally_size_of(report, &run.usage, is_sliced(start));
    instant_ms end = meter_until(&run);

    mark_flavors(report, start, &run);
    if (!end && !start->open) {
        report->oddities[ODD_ENDLESS_RUN] += tally_happened(entry, meter_from(&run));
        return;
    }

    instant_ms until = end ? report->to : open_until(entry, &run);
    instant_ms from = GREATER(meter_from(&run), report->from),
               to = LESSER(end ?: TIME_NEVER, until);
    if (from < to) {
        entry->counted = true;
        add_use(report, &run, size, from, to);
    }
    tally_happened(entry, end);
    tally_bill_run(entry, &run, size, until);
}

/* It counts, and is credited, as a job's first promise is. */
static void add_later_promise(struct tally_entry *entry, const struct start_receipt *start,
                              const struct receipt_later_promise *promise)
{
    struct start_receipt later = {
        .subject = start->subject,
        .open = receipt_later_promise_is_open(promise),
        .verdict = promise->verdict,
        .submitted_at = promise->created_at,
        .claimed_at = promise->claimed_at,
        .promised_start = promise->promised_start,
        .actual_start = promise->actual_start,
        .quota.usage = promise->usage,
        .failure = promise->failure,
        .billing = {.currency = promise->currency,
                    .late_until = promise->late_until,
                    .late_seconds = promise->late_seconds,
                    .credit = promise->credit},
    };

    later.failure.stage = STAGE_ADMITTED;
    later.failure.reason =
        arena_printf(entry->arena, "a later pod: %s", promise->failure.reason ?: "Unknown");
    add_promise(entry, &later);
    tally_bill_lateness(entry, &later,
                        tally_size_of(entry->report, &promise->usage, is_sliced(start)));
}

void tally_start(struct tally_entry *entry, const struct start_receipt *start)
{
    const double *borrowed = &entry->report->total.use.held[OWNERSHIP_BORROWED], before = *borrowed;

    add_promise(entry, start);
    LIST_EACH(promise, &start->later_pods.promises)
        add_later_promise(entry, start, promise);
    add_to_funnel(entry, start);
    LIST_EACH(run, &start->runs)
        if (meter_from(run))
            add_run(entry, start, tally_complete_run(start, *run));
    tally_borrowing(entry, start, *borrowed - before);
    tally_bill_lateness(entry, start,
                        tally_size_of(entry->report, &start->quota.usage, is_sliced(start)));
    if (entry->counted)
        tally_check_total(entry, start);
}
