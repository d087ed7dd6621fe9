/* Nominal quota over time, from the records of archive/quota.h. */
#include "archive/quota.h"
#include "base/compare.h"
#include "base/text.h"
#include "receipt/json.h"
#include "receipt/money.h"
#include "receipt/schema_table.h"
#include "report/estate.h"
#include "report/tally.h"

/* An archiver that runs has restated its quota by then. */
#define VOUCHED_MS (ARCHIVE_QUOTA_RESTATED_MS + HOUR_MS)

struct owner { /* a cohort or a queue */
    const char *name, *account;
    receipt_amounts nominal;
    LIST(struct owner) queues;
};

struct record {
    const char *source;
    const char *excerpt_of; /* a cohort */
    instant_ms time;
    LIST(struct owner) cohorts;
};

/* clang-format off */
#define RECORD struct owner
static const struct receipt_schema owner_schema = SCHEMA(
    PLAIN(TEXT, "name", name),
    PLAIN(TEXT, "account", account),
    ITEMS(receipt_amount_schema, "nominal", nominal),
    ITEMS(owner_schema, "queues", queues));
#undef RECORD

#define RECORD struct record
static const struct receipt_schema record_schema = SCHEMA(
    PLAIN(TEXT, "spec.source", source),
    PLAIN(TEXT, "spec.cohort", excerpt_of),
    PLAIN(TIME, "spec.time", time),
    ITEMS(owner_schema, "spec.cohorts", cohorts));
/* clang-format on */

/* By flavor, since which flavors are in slices may be learnt only later. */
static void add_amounts(struct report *report, receipt_amounts *nominal, const struct owner *owner)
{
    LIST_EACH(amount, &owner->nominal) {
        const char *flavor = amount->flavor ?: "";
        struct receipt_amount *sum = NULL;

        if (!tally_counts_resource(report, amount->resource))
            continue;
        LIST_EACH(each, nominal)
            sum = text_equal(each->flavor, flavor) ? each : sum;
        sum = sum
                  ?: ARENA_ADD(&report->arena, nominal,
                               {.flavor = arena_strdup(&report->arena, flavor)});
        sum->quantity += amount->quantity;
    }
}

static void add_queue(struct report *report, struct tally_quota *quota, const char *cohort,
                      const struct owner *queue)
{
    const char *name = queue->name, *account = queue->account;

    if (!tally_selects(report, cohort, name, account))
        return;
    tally_meet_tenant(report, name, account);
    add_amounts(report, &quota->nominal, queue);
    if (name)
        json_object_set_new(quota->source ? report->sources : report->present_queues, name,
                            quota->source ? jsonx_text(quota->source) : json_true());
}

static struct quota_log_change change_of(const struct owner *owner, const char *name,
                                         const char *parent, struct estate_era *era)
{
    struct quota_log_change change = {era->seen_at, arena_strdup(&era->arena, name), MODE_OBSERVE,
                                      parent, .account = arena_strdup(&era->arena, owner->account)};

    LIST_EACH(amount, &owner->nominal)
        ARENA_ADD(&era->arena, &change.quota,
                  {arena_strdup(&era->arena, amount->flavor),
                   arena_strdup(&era->arena, amount->resource), .quantity = amount->quantity});
    return change;
}

/* A record without a log has no prices, and takes all its Cohorts' quota for the root's. */
static void add_unlogged(struct report *report, const struct owner *cohort, struct estate_era era)
{
    const char *root = arena_printf(&era.arena, QUOTA_LOG_COHORT "%s", cohort->name ?: "");

    era.log.whole_from = era.seen_at;
    ARENA_ADD(&era.arena, &era.log.changes, change_of(cohort, root, NULL, &era));
    LIST_EACH(queue, &cohort->queues)
        if (queue->name)
            ARENA_ADD(&era.arena, &era.log.changes, change_of(queue, queue->name, root, &era));
    estate_add_era(report, cohort->name ?: "", era);
}

static bool check_log(const struct quota_log *log, const char *cohort, struct error *error)
{
    quantity_milli limit;
    int64_t price;

    if (!text_equal(log->cohort, cohort))
        return error_set(error, "it is that of cohort %s", log->cohort ?: "");
    if (!log->began_at || !log->whole_from)
        return error_set(error, "it lacks beganAt or wholeFrom");
    LIST_EACH(change, &log->changes) {
        if (!change->owner || !change->time ||
            (change > log->changes.items && change->time < change[-1].time))
            return error_set(error, "a change has no owner or time, or is out of order");
        LIST_EACH(amount, &change->quota)
            if (!quantity_parse(amount->lending_limit ?: "0", &limit, error) ||
                !decimal_parse(amount->per_hour ?: "0", &price, error) ||
                !decimal_parse(amount->lent_credit ?: "0", &price, error))
                return false;
    }
    return true;
}

static void add_log(const struct tally_entry *entry, const char *cohort, const json_t *json,
                    struct estate_era era)
{
    struct error error;

    if (receipt_read(&quota_log_schema, &era.log, json, &era.arena, &error) &&
        check_log(&era.log, cohort, &error)) {
        estate_add_era(entry->report, cohort, era);
        return;
    }
    tally_problem(entry, "the quota log of cohort %s is left out: %s", cohort, error.text);
    arena_clear(&era.arena);
}

static void add_spans(const struct tally_entry *entry, const char *cohort, const json_t *json)
{
    struct quota_spans spans;
    struct error error;

    if (!receipt_read(&quota_spans_schema, &spans, json, entry->arena, &error))
        tally_problem(entry, "when the quota of cohort %s had a price is unknown: %s", cohort,
                      error.text);
    LIST_EACH(span, &spans.priced)
        if (span->from)
            estate_add_span(entry->report, cohort, *span);
}

/* For every tenant of the cohort, since each one's lending depends on the others' quota. */
static void add_owners(const struct tally_entry *entry, const struct owner *cohort,
                       const json_t *json, struct estate_era era)
{
    const struct report_options *options = &entry->report->options;
    const char *name = cohort->name ?: "";

    if (options->ns || !text_equal(options->cohort ?: name, name))
        return;
    add_spans(entry, name, json);
    if (jsonx_at(json, "log"))
        add_log(entry, name, jsonx_at(json, "log"), era);
    else if (jsonx_at(json, "resources"))
        add_unlogged(entry->report, cohort, era);
}

static void add_record(struct report *report, const json_t *json, bool present)
{
    CLEANUP(arena_clear) struct arena arena = {0};
    struct tally_entry entry = {.report = report, .json = json, .arena = &arena};
    struct record record;

    /* A namespace owns nothing, and may share its queues with others. */
    if ((report->options.ns && !report->options.tenant) ||
        !tally_read(&entry, &record_schema, &record) || !record.time)
        return;

    /* `export` saves the present one with an empty source. */
    present |= text_equal(record.source, "");

    struct tally_quota quota = {
        .source = present ? NULL : arena_strdup(&report->arena, record.source ?: ""),
        .time = record.time};
    LIST_EACH(cohort, &record.cohorts) {
        const json_t *stated =
            json_array_get(jsonx_at(json, "spec.cohorts"), (size_t)(cohort - record.cohorts.items));

        add_owners(&entry, cohort, stated,
                   (struct estate_era){.seen_at = record.time,
                                       .known_until = record.time + (present ? 0 : VOUCHED_MS)});
        if (!jsonx_at(stated, "resources"))
            continue; /* it has no policy, and so no receipts */
        if (tally_selects(report, cohort->name, NULL, NULL))
            add_amounts(report, &quota.nominal, cohort);
        LIST_EACH(queue, &cohort->queues)
            add_queue(report, &quota, cohort->name, queue);
    }
    if (!record.excerpt_of || text_equal(record.excerpt_of, report->options.cohort))
        ARENA_ADD(&report->arena, &report->quotas, quota);
    tally_weights(report, json);
}

void report_add_quota(struct report *report, const json_t *record)
{
    add_record(report, record, false);
}

void report_add_present_quota(struct report *report, const json_t *record)
{
    add_record(report, record, true);
}

/* A cluster does not know by which name its archiver calls it. */
static const char *source_of_present(const struct report *report)
{
    const char *queue;
    json_t *unused;

    json_object_foreach(report->present_queues, queue, unused)
        if (json_object_get(report->sources, queue))
            return json_string_value(json_object_get(report->sources, queue));
    return "this cluster";
}

static json_int_t signs_of(const struct report *report, const char *flavor)
{
    return json_integer_value(json_object_get(report->flavors, flavor));
}

void tally_mark_flavor(struct report *report, const char *flavor, enum tally_flavor_sign sign)
{
    json_int_t signs = signs_of(report, flavor);

    if (!(signs & sign))
        json_object_set_new(report->flavors, flavor, json_integer(signs | sign));
}

void report_add_sliced_flavor(struct report *report, const char *flavor)
{
    tally_mark_flavor(report, flavor, FLAVOR_SOLD_SLICED);
}

static bool is_sliced(const struct report *report, const char *flavor)
{
    json_int_t signs = signs_of(report, flavor);

    return signs & FLAVOR_SOLD_SLICED || signs == FLAVOR_RAN_SLICED;
}

const char *tally_unit_of(const struct report *report, const char *flavor, const char *resource)
{
    if (!tally_counts_resource(report, resource))
        return resource;
    return is_sliced(report, flavor ?: "") ? "slice" : report->unit;
}

static void note_mixed_flavors(struct report *report)
{
    const char *flavor;
    json_t *signs;

    json_object_foreach(report->flavors, flavor, signs)
        if (json_integer_value(signs) == (FLAVOR_RAN_SLICED | FLAVOR_RAN_WHOLE))
            report_add_note(report,
                            "Flavor %s is for whole GPUs, and some work got time slices of it. All "
                            "its quota counts as whole, so utilization may be too low.",
                            flavor);
}

static int compare_quotas(const void *left, const void *right)
{
    const struct tally_quota *a = left, *b = right;

    ORDER_BY(strcmp(a->source, b->source), 0);
    ORDER_BY(a->time, b->time);
    return 0;
}

static double whole_units(const struct report *report, const struct tally_quota *quota)
{
    double units = 0;

    LIST_EACH(amount, &quota->nominal)
        if (!is_sliced(report, amount->flavor))
            units += (double)amount->quantity / QUANTITY_UNIT;
    return units;
}

static double logged_units(const struct report *report, const struct estate *estate,
                           const struct quota_log_change *change)
{
    double units = 0;

    if (change->mode && tally_selects(report, estate->cohort, change->owner, change->account))
        LIST_EACH(amount, &change->quota)
            if (tally_counts_resource(report, amount->resource) &&
                !is_sliced(report, amount->flavor ?: ""))
                units += (double)amount->quantity / QUANTITY_UNIT;
    return units;
}

static void fill_era(struct report *report, size_t track, const struct estate *estate,
                     const struct estate_era *era, instant_ms until)
{
    struct series *series = &report->series;
    json_auto_t *owned = json_object();
    instant_ms begins = era == estate->eras.items ? series->from : era->log.whole_from;

    until = LESSER(until, era < LIST_LAST(&estate->eras) ? era[1].log.whole_from : TIME_NEVER);
    LIST_EACH(change, &era->log.changes) {
        instant_ms from = change->time > era->log.whole_from ? change->time : begins;
        double units = logged_units(report, estate, change);

        series_fill(series, track, GREATER(from, series->from), LESSER(until, series->to),
                    units - json_number_value(json_object_get(owned, change->owner)));
        json_object_set_new(owned, change->owner, json_real(units));
    }
}

static bool is_known_by(const struct estate *estate, instant_ms time)
{
    return estate->eras.count && estate->eras.items->log.whole_from <= time;
}

static bool has_one_source(const struct report *report)
{
    LIST_EACH(quota, &report->quotas)
        if (!text_equal(quota->source, report->quotas.items->source))
            return false;
    return true;
}

/* The logs in the first record reach back before it. Fills that time, as an invoice has it, and
 * returns from when on all of it is logged. Where none is, it fills nothing and returns `until`. */
static instant_ms fill_from_logs(struct report *report, size_t track, instant_ms until)
{
    instant_ms known_from = TIME_UNSET;

    for (const struct estate *estate = report->estates; estate; estate = estate->hh.next)
        if (is_known_by(estate, until))
            known_from = GREATER(known_from, estate->eras.items->log.whole_from);
    if (!known_from || known_from == until)
        return until;
    for (const struct estate *estate = report->estates; estate; estate = estate->hh.next)
        if (is_known_by(estate, until))
            LIST_EACH(era, &estate->eras)
                fill_era(report, track, estate, era, until);
    return known_from;
}

instant_ms tally_nominal(struct report *report, size_t *track)
{
    struct series *series = &report->series;
    instant_ms known_from = TIME_UNSET;
    const char *present = source_of_present(report), *sources = NULL;
    bool any = false, several = false;

    *track = series_new_track(series);
    LIST_EACH(quota, &report->quotas)
        quota->source = quota->source ?: present;
    LIST_SORT(&report->quotas, compare_quotas);
    LIST_EACH(quota, &report->quotas) {
        bool first = quota == report->quotas.items || !text_equal(quota[-1].source, quota->source);
        bool last =
            quota == LIST_LAST(&report->quotas) || !text_equal(quota[1].source, quota->source);
        instant_ms since = quota->time;

        any |= quota->nominal.count > 0;
        if (first && has_one_source(report))
            since = fill_from_logs(report, *track, quota->time);
        if (first)
            known_from = GREATER(known_from, since);
        if (last && quota->nominal.count) {
            several |= sources != NULL;
            sources = sources ? arena_printf(&report->arena, "%s, %s", sources, quota->source)
                              : quota->source;
        }
        series_fill(
            series, *track,
            first && since == quota->time ? series->from : GREATER(quota->time, series->from),
            last ? series->to : LESSER(quota[1].time, series->to), whole_units(report, quota));
    }
    if (several)
        report_add_note(report, "Nominal quota is the sum of that of several sources: %s.",
                        sources);
    if (any)
        note_mixed_flavors(report);
    return any ? known_from : TIME_UNSET;
}
