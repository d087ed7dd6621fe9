#include "base/compare.h"
#include "base/text.h"
#include "report/estate.h"
#include "report/tally.h"

static const char *name_unit(struct report *report)
{
    const char *unit = NULL;

    LIST_EACH(resource, &report->options.resources)
        unit = unit ? arena_printf(&report->arena, "%s+%s", unit, *resource) : *resource;
    return unit ?: "GPU";
}

struct report *report_new(const struct report_options *options)
{
    struct report *report = mem_alloc(1, sizeof(*report));

    report->options = *options;
    report->from = GREATER(options->from, 1);
    report->to = LESSER(options->to ?: TIME_NEVER, options->now);
    report->unit = name_unit(report);
    for (size_t i = 0; i < COUNT_OF(report->use_tracks); i++)
        report->use_tracks[i] = series_new_track(&report->series);
    report->sources = json_object();
    report->present_queues = json_object();
    report->flavors = json_object();
    report->borrowed = json_object();
    report->weights = json_object();
    report->notes = json_array();
    report->problems = json_array();
    return report;
}

void report_free(struct report *report)
{
    if (!report)
        return;
    tally_clear(&report->total);
    LIST_EACH(tally, &report->classes)
        tally_clear(*tally);
    LIST_EACH(miss, &report->misses)
        json_decref(miss->told);
    free(report->misses.items);
    json_decref(report->worst_dropped.told);
    estate_clear_all(report);
    receipt_memo_clear(&report->memo);
    series_clear(&report->series);
    ledger_clear(&report->ledger);
    json_decref(report->sources);
    json_decref(report->present_queues);
    json_decref(report->flavors);
    json_decref(report->borrowed);
    json_decref(report->weights);
    json_decref(report->notes);
    json_decref(report->problems);
    arena_clear(&report->arena);
    free(report);
}

static void add_start(struct tally_entry entry)
{
    struct start_receipt start = {.open = archive_is_open(entry.json)};

    if (!tally_read(&entry, &receipt_start_schema, &start))
        return;
    entry.subject = &start.subject;
    tally_start(&entry, &start);
    estate_add_use(&entry, &start);
    entry.report->starts += entry.counted;
    entry.report->oddities[ODD_OBSERVED] += entry.counted && start.subject.mode == MODE_OBSERVE;
}

/* What a tenant has lent depends on what the others used. */
static void add_neighbour(struct tally_entry entry)
{
    struct start_receipt start = {.open = archive_is_open(entry.json)};
    const struct report_options *options = &entry.report->options;
    const char *cohort = jsonx_string(entry.json, "spec.cohort") ?: "";

    if (options->ns || !text_equal(options->cohort ?: cohort, cohort))
        return;
    if (receipt_read_many(&receipt_start_schema, &start, entry.json, entry.arena,
                          &entry.report->memo, NULL))
        estate_add_use(&entry, &start);
    else
        estate_of(entry.report, cohort)->lacks_use = true;
}

static void add_recall(struct tally_entry entry)
{
    struct reclaim_receipt recall = {.open = archive_is_open(entry.json)};

    if (!tally_read(&entry, &receipt_reclaim_schema, &recall))
        return;
    entry.subject = &recall.subject;
    tally_recall(&entry, &recall);
    entry.report->recalls += entry.counted;
    entry.report->oddities[ODD_OBSERVED] += entry.counted && recall.subject.mode == MODE_OBSERVE;
}

void report_add_saved_receipt(struct report *report, const json_t *receipt, instant_ms saved_at)
{
    CLEANUP(arena_clear) struct arena arena = {0};
    struct tally_entry entry = {
        .report = report, .json = receipt, .arena = &arena, .saved_at = saved_at};
    enum archive_kind kind = archive_kind_of(receipt);

    if (!report_selects(report, receipt)) {
        if (kind == ARCHIVE_START_RECEIPT)
            add_neighbour(entry);
        return;
    }
    tally_meet_tenant(report, jsonx_string(receipt, "spec.clusterQueue"),
                      jsonx_string(receipt, "spec.account"));
    if (kind == ARCHIVE_START_RECEIPT)
        add_start(entry);
    else if (kind == ARCHIVE_RECLAIM_RECEIPT)
        add_recall(entry);
}

void report_set_place(struct report *report, struct archive_place place)
{
    report->place = place;
}

void report_add_receipt(struct report *report, const json_t *receipt)
{
    report_add_saved_receipt(report, receipt, TIME_NEVER);
}

bool report_has_open_runs(const struct report *report)
{
    return report->oddities[ODD_OPEN_RUN] || estate_open_runs(report);
}

bool report_parse_time(const char *text, instant_ms now, instant_ms *instant, struct error *error)
{
    static const char midnight[] = "1970-01-01T00:00:00Z";
    size_t length = strlen(text);
    bool is_date = length == strlen("1970-01") || length == strlen("1970-01-01");
    AUTO_FREE char *whole = mem_printf("%s%s", text, is_date ? midnight + length : "");
    duration_ms ago;

    if (duration_parse(text, &ago, NULL))
        *instant = now - ago;
    else if (!time_parse(whole, instant, NULL))
        return error_set(error,
                         "\"%.60s\" is not a time; write 2027-03, 2027-03-01, "
                         "2027-03-01T09:00:00+01:00, or how long ago, like 7d",
                         text);
    *instant = GREATER(*instant, 1);
    return true;
}
