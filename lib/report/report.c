#include "base/compare.h"
#include "base/text.h"
#include "receipt/home.h"
#include "receipt/json.h"
#include "report/tally.h"

#define MOST_PROBLEMS 100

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
    series_clear(&report->series);
    ledger_clear(&report->ledger);
    json_decref(report->sources);
    json_decref(report->present_queues);
    json_decref(report->flavors);
    json_decref(report->notes);
    json_decref(report->problems);
    arena_clear(&report->arena);
    free(report);
}

struct tally *tally_of_class(struct report *report, const char *name)
{
    name = name ?: TALLY_NO_CLASS;
    LIST_EACH(tally, &report->classes)
        if (text_equal((*tally)->class_name, name))
            return *tally;

    struct tally *tally = ARENA_NEW(&report->arena, struct tally, 1);
    tally->class_name = arena_strdup(&report->arena, name);
    tally->kept_track = series_new_track(&report->series);
    tally->missed_track = series_new_track(&report->series);
    ARENA_ADD(&report->arena, &report->classes, tally);
    return tally;
}

bool tally_happened(struct tally_entry *entry, instant_ms time)
{
    struct report *report = entry->report;

    if (time < report->from || time >= report->to)
        return false;
    series_cover(&report->series, time, time + 1);
    entry->counted = true;
    return true;
}

bool tally_read(const struct tally_entry *entry, const struct receipt_schema *schema, void *record)
{
    struct error error;

    if (receipt_read(schema, record, entry->json, entry->arena, &error))
        return true;
    tally_problem(entry, "it is left out: %s", error.text);
    return false;
}

static void add_start(struct tally_entry entry)
{
    struct start_receipt start = {.open = archive_is_open(entry.json)};

    if (!tally_read(&entry, &receipt_start_schema, &start))
        return;
    entry.subject = &start.subject;
    tally_start(&entry, &start);
    entry.report->starts += entry.counted;
    entry.report->oddities[ODD_OBSERVED] += entry.counted && start.subject.mode == MODE_OBSERVE;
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

    if (!report_selects(report, receipt))
        return;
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

void report_add_problem(struct report *report, const char *problem)
{
    if (json_array_size(report->problems) < MOST_PROBLEMS)
        json_array_append_new(report->problems, jsonx_text(problem));
    else
        report->more_problems++;
}

void tally_problem(const struct tally_entry *entry, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    AUTO_FREE char *problem = mem_vprintf(format, arguments);
    va_end(arguments);

    struct archive_place place = entry->report->place;
    AUTO_FREE char *whole = mem_printf(
        "%s%s %s/%s: %s",
        place.source ? arena_printf(entry->arena, "%s:%zu: ", place.source, place.line) : "",
        jsonx_string(entry->json, "kind"), receipt_namespace(entry->json) ?: "",
        jsonx_string(entry->json, "metadata.name") ?: "", problem);
    report_add_problem(entry->report, whole);
}

void report_add_note(struct report *report, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    AUTO_FREE char *note = mem_vprintf(format, arguments);
    va_end(arguments);
    json_array_append_new(report->notes, jsonx_text(note));
}

size_t report_open_runs(const struct report *report)
{
    return report->oddities[ODD_OPEN_RUN];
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
