/* What every part of a report adds through: the classes, the period, and its problems and notes. */
#include "report/tally.h"
#include "base/text.h"
#include "receipt/home.h"
#include "receipt/json.h"

#define MOST_PROBLEMS 100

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

void report_add_problem(struct report *report, const char *problem)
{
    if (json_array_size(report->problems) < MOST_PROBLEMS)
        json_array_append_new(report->problems, jsonx_text(problem));
    else
        report->more_problems++;
}

void tally_problem(const struct tally_entry *entry, const char *format, ...)
{
    AUTO_FREE char *problem = MEM_FORMAT(format);

    struct archive_place place = entry->report->place;
    AUTO_FREE char *whole = mem_printf(
        "%s%s %s/%s: %s",
        place.source ? arena_printf(entry->arena, "%s:%zu: ", place.source, place.line) : "",
        jsonx_string(entry->json, "kind"), receipt_namespace(entry->json) ?: "",
        jsonx_string(entry->json, "metadata.name") ?: "", problem);
    report_add_problem(entry->report, whole);
}

bool tally_read(const struct tally_entry *entry, const struct receipt_schema *schema, void *record)
{
    struct error error;

    if (receipt_read_many(schema, record, entry->json, entry->arena, &entry->report->memo, &error))
        return true;
    tally_problem(entry, "it is left out: %s", error.text);
    return false;
}

void report_add_note(struct report *report, const char *format, ...)
{
    AUTO_FREE char *note = MEM_FORMAT(format);

    json_array_append_new(report->notes, jsonx_text(note));
}
