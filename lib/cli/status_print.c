#include "cli/standing.h"

static void print_cohorts(const json_t *cohorts)
{
    static const struct report_column columns[] = {
        {"COHORT", .path = "name"},          {"MODE", .path = "mode"},
        {"RUNNING", .path = "work.running"}, {"UNDER NOTICE", .path = "work.underNotice"},
        {"HELD", .path = "work.held"},       {"WAITING", .path = "work.waiting"}};

    report_table_print(stdout, columns, COUNT_OF(columns), cohorts, NULL);
    JSON_EACH(cohort, cohorts) {
        const char *name = jsonx_string(cohort, "name");

        if (jsonx_string(cohort, "paused"))
            text_line(stdout, "%s is paused: %s", name, jsonx_string(cohort, "paused"));
        JSON_EACH(obstacle, jsonx_at(cohort, "obstacles"))
            text_line(stdout, "%s %s: %s", name,
                      text_equal(jsonx_string(cohort, "mode"), "enforce") ? "is set up wrongly"
                                                                          : "cannot be enforced",
                      json_string_value(obstacle) ?: "");
        JSON_EACH(gap, jsonx_at(cohort, "exposure"))
            text_line(stdout, "%s is exposed: its promises lack %s %s of flavor %s", name,
                      jsonx_string(gap, "quantity") ?: "", jsonx_string(gap, "resource") ?: "",
                      jsonx_string(gap, "flavor") ?: "");
        JSON_EACH(queue, jsonx_at(cohort, "fenced"))
            text_line(stdout, "%s has a fence on ClusterQueue %s", name, json_string_value(queue));
    }
    putchar('\n');
}

static void print_shares(const json_t *cohorts)
{
    static const struct report_column columns[] = {
        COLUMN(TEXT, "COHORT", "cohort"), COLUMN(TEXT, "QUEUE", "clusterQueue"),
        COLUMN(AMOUNT, "WEIGHT", "weight"), COLUMN(PERCENT, "SHARE", "sharePercent"),
        COLUMN(PERCENT, "DUE", "duePercent")};
    json_auto_t *rows = json_array();

    JSON_EACH(cohort, cohorts)
        JSON_EACH(row, jsonx_at(cohort, "shares")) {
            json_object_set(row, "cohort", jsonx_at(cohort, "name"));
            json_array_append(rows, row);
        }
    if (!json_array_size(rows))
        return;
    report_table_print(stdout, columns, COUNT_OF(columns), rows, NULL);
    putchar('\n');
}

static const char *size_of(struct cli_session *session, const json_t *booking)
{
    const char *resource, *text = NULL;
    json_t *quantity;

    json_object_foreach(jsonx_at(booking, "resources"), resource, quantity)
        text = CLI_SAY(session, "%s%s%s %s", text ?: "", text ? ", " : "",
                       json_string_value(quantity), resource);
    return text;
}

static void print_bookings(struct cli_session *session, const json_t *cohorts)
{
    static const struct report_column columns[] = {
        {"BOOKING", .path = "name"}, {"QUEUE", .path = "clusterQueue"}, {"AT", .path = "at"},
        {"UNTIL", .path = "until"},  {"FLAVOR", .path = "flavor"},      {"FOR", .path = "size"},
        {"STATE", .path = "state"}};
    json_auto_t *rows = json_array();

    JSON_EACH(cohort, cohorts)
        json_array_extend(rows, jsonx_at(cohort, "bookings"));
    if (!json_array_size(rows))
        return;
    JSON_EACH(row, rows)
        json_object_set_new(row, "size", jsonx_text(size_of(session, row)));
    report_table_print(stdout, columns, COUNT_OF(columns), rows, NULL);
    JSON_EACH(row, rows)
        if (jsonx_string(row, "message"))
            text_line(stdout, "booking %s of %s is impossible: %s", jsonx_string(row, "name"),
                      jsonx_string(row, "clusterQueue"), jsonx_string(row, "message"));
    putchar('\n');
}

static const char *detail_of(struct cli_session *session, const json_t *row)
{
    static const struct report_column parts[] = {{"", .path = "reason"},
                                                 {"evicted by ", .path = "evictAt"},
                                                 {"promised by ", .path = "promisedStart"}};
    const char *detail = jsonx_at(row, "spared") ? "spared" : NULL;

    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (jsonx_string(row, parts[i].path))
            detail = CLI_SAY(session, "%s%s%s%s", detail ?: "", detail ? ", " : "",
                             parts[i].heading, jsonx_string(row, parts[i].path));
    return detail ?: "-";
}

/* Whoever looks at one namespace wants the words, and there are few enough for them. */
static void print_messages(const json_t *work)
{
    bool first = true;

    JSON_EACH(row, work) {
        if (!jsonx_string(row, "message"))
            continue;
        if (first)
            putchar('\n');
        first = false;
        text_line(stdout, "%s: %s", jsonx_string(row, "job.name"), jsonx_string(row, "message"));
    }
}

void cli_status_print(struct cli_session *session, const json_t *answer)
{
    static const struct report_column columns[] = {
        {"NAMESPACE", .path = "namespace"},    {"JOB", .path = "job.name"},
        {"QUEUE", .path = "clusterQueue"},     {"CLASS", .path = "class"},
        {"ADMITTED AS", .path = "admittedAs"}, {"STATE", .path = "state"},
        {"DETAIL", .path = "detail"}};
    const json_t *work = jsonx_at(answer, "work");

    if (json_array_size(jsonx_at(answer, "cohorts")))
        print_cohorts(jsonx_at(answer, "cohorts"));
    print_shares(jsonx_at(answer, "cohorts"));
    print_bookings(session, jsonx_at(answer, "cohorts"));
    JSON_EACH(row, work)
        json_object_set_new(row, "detail", jsonx_text(detail_of(session, row)));
    if (json_array_size(work))
        report_table_print(stdout, columns, COUNT_OF(columns), work, NULL);
    else if (session->ns)
        text_line(stdout, "No work to show in namespace %s%s.", session->ns,
                  jsonx_at(answer, "cohorts") ? "; -A shows all" : "");
    else
        puts("No work to show.");
    if (session->ns)
        print_messages(work);
    cli_print_lines("Note: ", jsonx_at(answer, "notes"));
}
