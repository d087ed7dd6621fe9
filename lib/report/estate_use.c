/* What each owner's runs held of each pool, from second to second. */
#include "base/compare.h"
#include "receipt/meter.h"
#include "report/estate.h"
#include "report/tally.h"

/* Lending is rounded within each UTC day, so the period's first day counts whole. */
static void add_span(struct report *report, struct estate_pool *pool, uint32_t owner,
                     instant_ms from, instant_ms to, quantity_milli quantity)
{
    const instant_ms last = LESSER(report->to, (instant_ms)UINT32_MAX * SECOND_MS);
    int64_t by = (int64_t)LESSER(quantity, (quantity_milli)INT64_MAX);

    from = GREATER(from, report->from - report->from % (24 * HOUR_MS)) / SECOND_MS;
    to = LESSER(to, last) / SECOND_MS;
    if (from >= to || by <= 0)
        return;
    LIST_ADD(&pool->steps, {(uint32_t)from, owner, by});
    LIST_ADD(&pool->steps, {(uint32_t)to, owner, -by});
}

/* A meter does not tell a run's flavors apart, so each has its share by the run's quota. */
static void add_run(struct report *report, struct estate *estate, uint32_t owner,
                    const struct receipt_run *run, instant_ms until)
{
    quantity_milli all = GREATER(meter_units(run), 1);

    LIST_EACH(amount, &run->usage) {
        struct estate_pool *pool = estate_pool(report, estate, amount->flavor, amount->resource);

        if (!run->metered_at)
            add_span(report, pool, owner, run->started_at, until, amount->quantity);
        LIST_EACH(reading, &run->readings) {
            const struct receipt_reading *next =
                reading == LIST_LAST(&run->readings) ? NULL : reading + 1;

            add_span(report, pool, owner, reading->time, next ? LESSER(next->time, until) : until,
                     LESSER(GREATER(meter_mean(reading, next), 0), all) *
                         LESSER(amount->quantity, all) / all);
        }
    }
}

void estate_add_use(const struct tally_entry *entry, const struct start_receipt *start)
{
    const struct receipt_subject *subject = &start->subject;
    struct report *report = entry->report;

    if (report->options.ns || !subject->cluster_queue || !start->runs.count)
        return;

    struct estate *estate = estate_of(report, subject->cohort ?: "");
    struct estate_owner *owner = estate_owner(report, estate, subject->cluster_queue);
    owner->account = owner->account ?: arena_strdup(&report->arena, subject->account);
    LIST_EACH(each, &start->runs) {
        struct receipt_run run = tally_complete_run(start, *each);

        if (!meter_from(&run) || (!meter_until(&run) && !start->open))
            continue;
        estate->lacks_use |= !meter_until(&run) && meter_from(&run) < report->to &&
                             entry->saved_at < report->to && report->options.to;
        estate->open_runs +=
            !meter_until(&run) && meter_from(&run) < report->to && entry->saved_at >= report->to;
        add_run(report, estate, owner->index, &run, meter_until(&run) ?: entry->saved_at);
    }
}
