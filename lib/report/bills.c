/* The part of each charge and credit that falls in the period.
 *
 * A period is charged what a run had accrued by its end, less what the run had accrued by its
 * start. Each is rounded by itself, so adjacent periods add up exactly, to the receipt's own
 * charge. What a run has accrued before it ends depends only on its meter until then. So a
 * period's figures are the same whether the run was still open or not, and anything that only its
 * end shows, such as that it was a free drill, is put right in the period of that end. A credit
 * falls wholly in the period in which it became known, for the same reason. */
#include "base/compare.h"
#include "base/decimal.h"
#include "base/text.h"
#include "receipt/billing.h"
#include "receipt/home.h"
#include "receipt/meter.h"
#include "receipt/names.h"
#include "report/invoice.h"
#include "report/tally.h"

struct posting {
    enum ledger_item item;
    const char *class_name, *currency, *per_hour;
    instant_ms from, to;
    struct tally_size size;
    int64_t seconds, micro;
    quantity_milli unit_seconds; /* of a charge, by its run's meter */
    quantity_milli metered;      /* the units that the meter counts, or 0 if all were held */
    const receipt_amounts *usage;
};

static bool read_money(const struct tally_entry *entry, const char *what, const char *text,
                       int64_t *micro)
{
    struct error error = {"it is not recorded"};

    if (text && decimal_parse(text, micro, &error))
        return true;
    tally_problem(entry, "%s is left out: %s", what, error.text);
    return false;
}

static int64_t sane_seconds(int64_t seconds)
{
    return LESSER(GREATER(seconds, 0), DURATION_MAX / SECOND_MS);
}

static void itemize(const struct tally_entry *entry, const struct posting *posting, json_t *line)
{
    const json_t *receipt = entry->json;
    json_auto_t *item = line;

    json_object_update_new(
        item,
        json_pack("{s:o*,s:o*,s:s*,s:s*,s:s*,s:s*,s:s*,s:s*}", "from", jsonx_instant(posting->from),
                  "to", jsonx_instant(posting->to), "perHour", posting->per_hour, "namespace",
                  receipt_namespace(receipt), "jobKind", entry->subject->job_kind, "job",
                  entry->subject->job_name, "receipt", jsonx_string(receipt, "metadata.name"),
                  "uid", jsonx_string(receipt, "metadata.uid")));
    report_invoice_item(entry->report->options.items, item);
}

static void post(struct tally_entry *entry, const struct posting *posting)
{
    struct report *report = entry->report;
    const struct receipt_subject *subject = entry->subject;
    struct tally_size size = posting->size;
    quantity_milli units =
        size.whole ? LESSER(size.whole + size.shares, QUANTITY_MAX) : size.slices;
    struct ledger_key key = {{
        [LEDGER_ACCOUNT] = subject->account ?: subject->cluster_queue,
        [LEDGER_QUEUE] = subject->cluster_queue,
        [LEDGER_CLASS] = posting->class_name ?: subject->class_name,
        [LEDGER_MODE] = receipt_name(&receipt_modes, subject->mode),
        [LEDGER_CURRENCY] = posting->currency,
        [LEDGER_UNIT] = size.slices && !size.whole ? "slice" : report->unit,
        [LEDGER_FLAVOR] = tally_flavor_of(entry, posting->usage),
    }};
    struct ledger_sum sum = {posting->seconds,
                             posting->metered ? LESSER(units, posting->metered) *
                                                    posting->unit_seconds / posting->metered
                                              : units * posting->seconds,
                             posting->micro};

    if (!posting->micro && (!ledger_is_charge(posting->item) || !posting->seconds))
        return;
    ledger_add(&report->ledger, &key, posting->item, sum);
    if (report->options.items && posting->item != LEDGER_RESTART_COST)
        itemize(entry, posting, ledger_describe(&key, posting->item, sum));
}

static bool accrued_before(struct tally_entry *entry, const struct receipt_run *run,
                           instant_ms time, struct meter_sum *sum)
{
    bool charged = meter_until(run) && meter_until(run) < time;
    int64_t micro;

    *sum = meter_between(run, charged ? run->free_until : TIME_UNSET, time);
    if (!read_money(entry, "a run's charge",
                    charged ? run->charge : money_spell(sum->charge, entry->arena), &micro))
        return false;
    sum->seconds = sane_seconds(charged ? run->billed_seconds : sum->seconds);
    sum->unit_seconds = LESSER(sum->unit_seconds, (quantity_milli)INT64_MAX);
    sum->charge = micro;
    return true;
}

/* Of a span in which the run had one rate. */
static void post_charge(struct tally_entry *entry, const struct receipt_run *run,
                        struct billing_rate rate, struct posting charge)
{
    instant_ms start = meter_from(run), end = meter_until(run) ?: TIME_NEVER;
    struct meter_sum before, after;
    int64_t price;

    if (end < charge.from || LESSER(start, end) >= charge.to)
        return;
    if (!read_money(entry, "a run's price", billing_list_price(run, rate), &price) ||
        !accrued_before(entry, run, charge.from, &before) ||
        !accrued_before(entry, run, charge.to, &after))
        return;
    post(entry, &(struct posting){
                    rate.discount_percent ? LEDGER_SAVER_CHARGE : LEDGER_CHARGE, run->class_name,
                    run->currency, money_spell(billing_discounted(price, rate), entry->arena),
                    GREATER(start, charge.from), LESSER(end, charge.to), charge.size,
                    after.seconds - before.seconds, (int64_t)(after.charge - before.charge),
                    after.unit_seconds - before.unit_seconds,
                    run->metered_at ? meter_units(run) : 0, &run->usage});
}

void tally_bill_run(struct tally_entry *entry, const struct receipt_run *run,
                    struct tally_size size, instant_ms until)
{
    if (!run->per_hour || !meter_from(run))
        return;
    for (struct posting charge = {.from = entry->report->from, .size = size}; charge.from < until;
         charge.from = charge.to) {
        struct billing_rate rate = billing_rate_at(run, charge.from);

        charge.to = LESSER(rate.until, until);
        post_charge(entry, run, rate, charge);
    }
}

void tally_bill_lateness(struct tally_entry *entry, const struct start_receipt *start,
                         struct tally_size size)
{
    struct posting credit = {.item = LEDGER_LATE_CREDIT,
                             .currency = start->billing.currency,
                             .from = start->promised_start,
                             .to = start->billing.late_until ?: start->promised_start,
                             .size = size,
                             .seconds = sane_seconds(start->billing.late_seconds),
                             .usage = &start->quota.usage};

    if (start->billing.credit && tally_happened(entry, credit.to) &&
        read_money(entry, "its credit", start->billing.credit, &credit.micro))
        post(entry, &credit);
}

void tally_bill_restart(struct tally_entry *entry, const struct reclaim_receipt *recall,
                        struct tally_size size)
{
    int64_t seconds = sane_seconds(recall->lost_seconds);
    struct posting posting = {.item = LEDGER_RESTART_COST,
                              .currency = recall->billing.currency,
                              .from = recall->evicted_at - seconds * SECOND_MS,
                              .to = recall->evicted_at,
                              .size = size,
                              .seconds = seconds,
                              .usage = &recall->usage};

    if (recall->billing.cost && read_money(entry, "its cost", recall->billing.cost, &posting.micro))
        post(entry, &posting);
    posting.item = LEDGER_RESTART_CREDIT;
    if (recall->billing.credit &&
        read_money(entry, "its credit", recall->billing.credit, &posting.micro))
        post(entry, &posting);
}

void tally_bill_quota(struct report *report, const struct ledger_key *key, enum ledger_item item,
                      const char *per_hour, struct receipt_period held, struct ledger_sum sum)
{
    ledger_add(&report->ledger, key, item, sum);
    if (!report->options.items)
        return;

    json_auto_t *line = ledger_describe(key, item, sum);
    json_object_update_new(
        line,
        json_pack("{s:o*,s:o*,s:o}", "from", jsonx_instant(held.from), "to", jsonx_instant(held.to),
                  "perHour", json_string(decimal_format((int64_t)money_read(per_hour)).text)));
    report_invoice_item(report->options.items, line);
}

/* They differ once a job has had more runs than its receipt keeps. */
void tally_check_total(struct tally_entry *entry, const struct start_receipt *start)
{
    __int128 sum = 0;
    int64_t micro;

    LIST_EACH(run, &start->runs)
        if (run->charge && text_equal(run->currency, start->billing.currency) &&
            decimal_parse(run->charge, &micro, NULL))
            sum += micro;
    if (start->billing.charge && decimal_parse(start->billing.charge, &micro, NULL) && sum != micro)
        tally_problem(entry,
                      "the runs that it lists do not add up to its charge of %s, and only "
                      "they are billed",
                      start->billing.charge);
}
