/* The answer of `capacity` as data, and that as text. */
#include "base/compare.h"
#include "cli/capacity.h"
#include "receipt/names.h"

#define NO_MATCH "No tenant has such a class, with quota in such a flavor."

static json_t *units(quantity_milli quantity)
{
    return quantity == SUPPLY_UNKNOWN
               ? json_null()
               : json_integer((json_int_t)LESSER(quantity / QUANTITY_UNIT, INT64_MAX));
}

static json_t *describe_starts(const struct supply_starts *starts)
{
    return json_pack(
        "{s:s, s:I, s:s, s:o*, s:I, s:o*}", "shape", supply_shape_format(starts->shape).text, "now",
        (json_int_t)starts->now, "limit", starts->limit, "withinPromise",
        starts->within_promise == SUPPLY_UNKNOWN ? NULL : json_integer(starts->within_promise),
        "afterRecall", (json_int_t)starts->after_recall, "by", jsonx_instant(starts->by));
}

static json_t *describe_row(const struct supply_row *row)
{
    json_t *jobs = json_array();

    LIST_EACH(starts, &row->starts)
        json_array_append_new(jobs, describe_starts(starts));
    return json_pack("{s:s, s:s*, s:s, s:s, s:s, s:o, s:o, s:o, s:o, s:o, s:o}", "class",
                     row->class_name, "tenant", row->tenant, "flavor", row->flavor, "resource",
                     row->resource, "unit", supply_unit_name(row->sliced), "advertised",
                     units(row->advertised), "validated", units(row->validated), "proven",
                     units(row->proven), "idle", units(row->idle), "withinQuota",
                     units(row->within_quota), "jobs", jobs);
}

static json_t *describe_funnel(const struct supply_funnel *funnel)
{
    const struct supply_stage *stages = funnel->stages;
    json_t *gaps = json_array();

    for (enum receipt_stage stage = STAGE_PENDING; stage < STAGE_STARTED; stage++)
        LIST_EACH(gap, &stages[stage].gaps)
            json_array_append_new(gaps, json_pack("{s:s, s:o, s:s*, s:I, s:o*}", "stage",
                                                  receipt_name(&receipt_stages, stage), "reason",
                                                  jsonx_text(gap->reason), "owner",
                                                  receipt_name(&receipt_owners, gap->owner),
                                                  "workloads", (json_int_t)gap->workloads,
                                                  "example", jsonx_text(gap->example)));
    return json_pack("{s:s*, s:I, s:I, s:I, s:I, s:o}", "class",
                     *funnel->class_name ? funnel->class_name : NULL, "pending",
                     (json_int_t)stages[STAGE_PENDING].workloads, "admitted",
                     (json_int_t)stages[STAGE_ADMITTED].workloads, "placed",
                     (json_int_t)stages[STAGE_PLACED].workloads, "started",
                     (json_int_t)stages[STAGE_STARTED].workloads, "gaps", gaps);
}

json_t *cli_capacity_describe(const char *cohort, const struct supply_report *report)
{
    json_t *rows = json_array(), *funnels = json_array();

    LIST_EACH(row, &report->rows)
        json_array_append_new(rows, describe_row(row));
    LIST_EACH(funnel, &report->funnels)
        json_array_append_new(funnels, describe_funnel(funnel));
    return json_pack("{s:s, s:s, s:b, s:o, s:o}", "name", cohort, "mode",
                     policy_mode_name(report->enforcing ? POLICY_ENFORCE : POLICY_OBSERVE),
                     "paused", report->paused, "capacity", rows, "funnel", funnels);
}

/* Each of the parents' `key`, with its parent under "of". */
static json_t *flatten(const json_t *parents, const char *key)
{
    json_t *rows = json_array();

    JSON_EACH(parent, parents)
        JSON_EACH(child, jsonx_at(parent, key)) {
            json_t *row = json_copy(child);

            json_object_set(row, "of", parent);
            json_array_append_new(rows, row);
        }
    return rows;
}

/* Leaves out the columns that are empty in every row. */
static void print_table(const struct report_column *columns, size_t count, const json_t *rows)
{
    AUTO_LIST LIST(struct report_column) filled = {0};

    for (size_t i = 0; i < count; i++) {
        bool any = false;

        JSON_EACH(row, rows)
            any |= jsonx_at(row, columns[i].path) != NULL;
        if (any)
            LIST_ADD(&filled, columns[i]);
    }
    if (!filled.count)
        return;
    putchar('\n');
    report_table_print(stdout, filled.items, filled.count, rows, NULL);
}

static void print_devices(struct cli_session *session, const json_t *rows)
{
    static const struct report_column columns[] = {{"CLASS", .path = "class"},
                                                   {"TENANT", .path = "tenant"},
                                                   {"FLAVOR", .path = "flavor"},
                                                   {"UNIT", .path = "unit"},
                                                   {"ADVERTISED", .path = "advertised"},
                                                   {"VALIDATED", .path = "validated"},
                                                   {"PROVEN", .path = "proven"},
                                                   {"IDLE", .path = "idle"},
                                                   {"WITHIN QUOTA", .path = "withinQuota"}};
    json_auto_t *shown = json_deep_copy(rows);

    JSON_EACH(row, shown) {
        bool sliced = text_equal(jsonx_string(row, "unit"), SUPPLY_SLICE);

        json_object_set_new(row, "unit",
                            jsonx_text(CLI_SAY(session, "%s%s", sliced ? "time slice of " : "",
                                               jsonx_string(row, "resource"))));
        for (size_t i = 0; i < COUNT_OF(columns); i++)
            if (json_is_null(jsonx_at(row, columns[i].path)))
                json_object_set_new(row, columns[i].path, json_string("Unknown"));
    }
    print_table(columns, COUNT_OF(columns), shown);
}

static bool has_several_resources(const json_t *rows)
{
    JSON_EACH(row, rows)
        if (!json_equal(jsonx_at(row, "resource"), jsonx_at(json_array_get(rows, 0), "resource")))
            return true;
    return false;
}

static void print_jobs(struct cli_session *session, const json_t *rows, instant_ms now)
{
    const struct report_column columns[] = {
        {"CLASS", .path = "of.class"},
        {"TENANT", .path = "of.tenant"},
        {"FLAVOR", .path = "of.flavor"},
        {"RESOURCE", .path = has_several_resources(rows) ? "of.resource" : "nothing"},
        {"SHAPE", .path = "shape"},
        {"NOW", .path = "now"},
        {"LIMIT", .path = "limit"},
        {"WITHIN PROMISE", .path = "withinPromise"},
        {"AFTER RECALL", .path = "afterRecall"},
        {"BY", .path = "by"}};
    json_auto_t *jobs = flatten(rows, "jobs");

    JSON_EACH(row, jobs) {
        instant_ms by = jsonx_time(row, "by");
        duration_ms seconds = (by - now + SECOND_MS - 1) / SECOND_MS;

        if (by)
            json_object_set_new(row, "by",
                                jsonx_text(CLI_SAY(session, "%s (in %s)", time_format(by).text,
                                                   duration_format(seconds * SECOND_MS).text)));
    }
    print_table(columns, COUNT_OF(columns), jobs);
}

static void print_funnel(const json_t *funnels)
{
    static const struct report_column stages[] = {{"CLASS", .path = "class"},
                                                  {"PENDING", .path = "pending"},
                                                  {"ADMITTED", .path = "admitted"},
                                                  {"PLACED", .path = "placed"},
                                                  {"STARTED", .path = "started"}},
                                      reasons[] = {{"CLASS", .path = "of.class"},
                                                   {"STUCK AT", .path = "stage"},
                                                   {"WORKLOADS", .path = "workloads"},
                                                   {"REASON", .path = "reason"},
                                                   {"OWNER", .path = "owner"},
                                                   {"FOR EXAMPLE", .path = "example"}};
    json_auto_t *gaps = flatten(funnels, "gaps");

    print_table(stages, COUNT_OF(stages), funnels);
    print_table(reasons, COUNT_OF(reasons), gaps);
}

void cli_capacity_print(struct cli_session *session, const json_t *result)
{
    JSON_EACH(cohort, jsonx_at(result, "cohorts")) {
        const json_t *rows = jsonx_at(cohort, "capacity");
        bool observed = text_equal(jsonx_string(cohort, "mode"), policy_mode_name(POLICY_OBSERVE));

        if (cohort_index)
            putchar('\n');
        text_line(stdout, "Cohort %s%s", jsonx_string(cohort, "name"),
                  observed ? " is only observed: the gate holds nothing, and nothing is recalled"
                  : jsonx_bool(cohort, "paused", false) ? " is paused: nothing is lent or recalled"
                                                        : "");
        if (!json_array_size(rows))
            puts(NO_MATCH);
        print_devices(session, rows);
        print_jobs(session, rows, jsonx_time(result, "time"));
        print_funnel(jsonx_at(cohort, "funnel"));
    }
    if (!json_array_size(jsonx_at(result, "cohorts")))
        puts(NO_MATCH);
    if (json_array_size(jsonx_at(result, "notes")))
        putchar('\n');
    cli_print_lines("Note: ", jsonx_at(result, "notes"));
}
