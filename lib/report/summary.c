/* Puts together all that a report has added up. */
#include "base/compare.h"
#include "report/estate.h"
#include "report/tally.h"

static int compare_classes(const void *a, const void *b)
{
    return strcmp((*(struct tally *const *)a)->class_name, (*(struct tally *const *)b)->class_name);
}

static json_t *describe_classes(struct report *report)
{
    json_t *classes = json_array();

    LIST_EACH(tally, &report->classes)
        json_array_append_new(classes, tally_describe(*tally));
    return classes;
}

/* Stretches the series to the ends that were asked for. With one end and no receipts, the other
 * stays unknown. */
static void cover_period(struct report *report)
{
    struct series *series = &report->series;
    instant_ms first = LESSER(series->from ?: TIME_NEVER, estate_priced_from(report));
    instant_ms from = report->options.from ? report->from : first;
    instant_ms to = report->options.to || !series->to ? report->to : series->to;

    if (from < to)
        series_cover(series, from, to);
}

static json_t *promises_at(const struct report *report, instant_ms time)
{
    json_t *promises = json_array();

    LIST_EACH(tally, &report->classes) {
        json_int_t kept = (json_int_t)series_sum(&report->series, (*tally)->kept_track, time),
                   missed = (json_int_t)series_sum(&report->series, (*tally)->missed_track, time);

        if (kept || missed)
            json_array_append_new(promises,
                                  json_pack("{s:s,s:I,s:I}", "class", (*tally)->class_name, "kept",
                                            kept, "missed", missed));
    }
    return promises;
}

/* Sets `timeline` and `utilization`. */
static void describe_time(struct report *report, json_t *summary)
{
    const struct series *series = &report->series;
    size_t nominal;
    instant_ms known_from = tally_nominal(report, &nominal);
    json_t *steps = json_array();
    double offered = 0, used = jsonx_number(summary, "total.hours.used");

    for (instant_ms from = series->from, to; from < series->to; from = to) {
        to = LESSER(from - from % series->step + series->step, series->to);
#define MEAN(track) (series_sum(series, track, from) / (double)(to - from))
        json_array_append_new(
            steps, json_pack("{s:o,s:o,s:f,s:f,s:f,s:o,s:o}", "from", jsonx_instant(from), "to",
                             jsonx_instant(to), "owned", MEAN(report->use_tracks[OWNERSHIP_OWNED]),
                             "borrowed", MEAN(report->use_tracks[OWNERSHIP_BORROWED]), "unknown",
                             MEAN(report->use_tracks[0]), "nominal",
                             known_from ? json_real(MEAN(nominal)) : json_null(), "promises",
                             promises_at(report, from)));
#undef MEAN
        offered += series_sum(series, nominal, from) / HOUR_MS;
    }
    json_object_update_new(summary,
                           json_pack("{s:{s:o*,s:o?,s:o?},s:{s:I,s:o}}", "utilization", "percent",
                                     !known_from   ? json_null()
                                     : offered > 0 ? json_real(100 * used / offered)
                                                   : NULL,
                                     "nominalHours", known_from ? json_real(offered) : NULL,
                                     "quotaKnownFrom", jsonx_instant(known_from), "timeline",
                                     "stepMilliseconds", (json_int_t)series->step, "steps", steps));
    if (series->from && known_from > series->from)
        report_add_note(
            report, "Nominal quota before %s is Unknown. The quota of that time stands in for it.",
            time_format(known_from).text);
}

static void note_oddities(struct report *report)
{
    static const char *const notes[ODDITIES] = {
        [ODD_OBSERVED] = "Receipts from observe mode, in which nothing is enforced",
        [ODD_OPEN_RUN] = "Runs that are still open, and are counted up to the period's end",
        [ODD_SAVED_RUN] = "Runs that were open when they were exported, and are counted until then",
        [ODD_ENDLESS_RUN] = "Runs whose end is Unknown, and which are not counted",
        [ODD_UNPRICED_RUN] = "Runs that have no price, and so no charge",
        [ODD_UNCOUNTED_RUN] =
            "Runs that hold none of the resource that is counted (see --resource)",
        [ODD_UNKNOWN_LOSS] = "Evictions whose lost work is Unknown, and is not counted",
    };

    for (size_t i = 0; i < ODDITIES; i++)
        if (report->oddities[i])
            report_add_note(report, "%s: %zu.", notes[i], report->oddities[i]);
    if (!report->starts && !report->recalls && !report->ledger.rows &&
        (report->options.tenant || report->options.cohort))
        report_add_note(report, "No receipt of this period is of that %s. Check its spelling.",
                        report->options.tenant ? "tenant" : "cohort");
    if (report->more_problems)
        json_array_append_new(report->problems,
                              json_sprintf("and %zu more", report->more_problems));
}

/* Quota is of no class. */
static json_t *total_classes(const struct ledger *ledger)
{
    json_t *totals = ledger_totals(ledger, 1U << LEDGER_CLASS);

    JSON_EACH(total, totals)
        json_object_update_missing_new(total, json_pack("{s:s}", "class", TALLY_NO_CLASS));
    return totals;
}

static json_t *describe_bills(const struct ledger *ledger)
{
    return json_pack("{s:o,s:o,s:o,s:o,s:o}", "totals", ledger_totals(ledger, 0), "accounts",
                     ledger_totals(ledger, 1U << LEDGER_ACCOUNT), "classes", total_classes(ledger),
                     "flavors", ledger_totals(ledger, 1U << LEDGER_ACCOUNT | 1U << LEDGER_FLAVOR),
                     "lines", ledger_lines(ledger));
}

json_t *report_finish(struct report *report)
{
    const struct report_options *options = &report->options;

    cover_period(report);
    LIST_SORT(&report->classes, compare_classes);

    json_t *tenants = estate_settle_all(report);
    json_t *summary = json_pack(
        "{s:s,s:s,s:o,s:o?,s:o?, s:o*,s:o*,s:o*,s:o, s:b,s:O,s:O,s:{s:I,s:I,s:I}, s:o,s:o,s:o,s:o}",
        "apiVersion", ARCHIVE_API_VERSION, "kind", "Report", "madeAt", jsonx_instant(options->now),
        "from", jsonx_instant(report->series.from), "to", jsonx_instant(report->series.to),
        "tenant", jsonx_text(options->tenant), "cohort", jsonx_text(options->cohort), "namespace",
        jsonx_text(options->ns), "unit", jsonx_text(report->unit), "complete",
        json_array_size(report->problems) == 0, "problems", report->problems, "notes",
        report->notes, "receipts", "start", report->starts, "reclaim", report->recalls, "observed",
        (json_int_t)report->oddities[ODD_OBSERVED], "total", tally_describe(&report->total),
        "classes", describe_classes(report), "bills", describe_bills(&report->ledger), "misses",
        tally_list_misses(report));

    describe_time(report, mem_check(summary));
    json_object_update_new(
        summary, json_pack("{s:o*,s:o}", "shares", tally_list_shares(report), "tenants", tenants));
    note_oddities(report);
    return summary;
}
