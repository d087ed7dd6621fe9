/* A scenario's results as text. */
#include "cli/pilot/pilot.h"

#include <inttypes.h>

static void print_section(const struct report_column *columns, size_t count, const json_t *rows)
{
    if (!json_array_size(rows))
        return;
    putchar('\n');
    report_table_print(stdout, columns, count, rows, NULL);
}

static json_t *classes_with(const json_t *results, const char *key)
{
    json_t *rows = json_array();

    JSON_EACH(class, jsonx_at(results, "classes"))
        if (jsonx_at(class, key))
            json_array_append(rows, class);
    return rows;
}

static void print_allowance(struct cli_session *session, const json_t *class)
{
    const char *name = jsonx_string(class, "class");
    const char *supported = jsonx_string(class, "promise.supportedAllowance");
    int64_t percent = jsonx_integer(class, "promise.coveragePercent", 0);
    duration_ms needed, stated;

    if (!supported) {
        text_line(stdout, "%s: no startAllowance is supported, since promised work did not start.",
                  name);
        return;
    }
    text_line(
        stdout,
        "%s: a startAllowance of %s covered all starts in %s. With 95%% confidence, it covers "
        "at least %" PRId64 "%% of such rounds%s.",
        name, supported,
        cli_counted(&session->arena, (size_t)jsonx_integer(class, "promise.rounds", 0), "round"),
        percent, percent < 95 ? "; 59 rounds would show 95%" : "");
    if (duration_parse(supported, &needed, NULL) &&
        duration_parse(jsonx_string(class, "promise.startAllowance"), &stated, NULL) &&
        needed > stated)
        text_line(stdout,
                  "%s: the policy allows only %s, so the slowest loan that it admits could "
                  "make an owner late.",
                  name, duration_format(stated).text);
}

static void print_promises(struct cli_session *session, const json_t *results)
{
    static const struct report_column columns[] = {
        {"CLASS", .path = "class"},
        {"PROMISE", .path = "verdict"},
        {"START WITHIN", .path = "promise.startWithin"},
        {"JOBS", .path = "jobs"},
        {"KEPT", .path = "promise.kept"},
        {"MISSED", .path = "promise.missed"},
        {"SLOWEST", .path = "promise.slowestStart"},
        {"ALLOWANCE", .path = "promise.startAllowance"},
        {"SUPPORTED", .path = "promise.supportedAllowance"},
    };
    json_auto_t *rows = classes_with(results, "promise");

    print_section(columns, COUNT_OF(columns), rows);
    JSON_EACH(class, rows)
        print_allowance(session, class);
}

static void print_yields(const json_t *results)
{
    static const struct report_column columns[] = {
        {"CLASS", .path = "class"},
        {"PROMISE", .path = "verdict"},
        {"NOTICE", .path = "yield.notice"},
        {"JOBS", .path = "jobs"},
        {"STARTED", .path = "started"},
        {"RECALLS", .path = "yield.recalls"},
        {"NOTICE KEPT", .path = "yield.noticeKept"},
        {"VALID CHECKPOINTS", .path = "yield.validCheckpoints"},
        {"RESUMED", .path = "yield.resumed"},
    };
    json_auto_t *rows = classes_with(results, "yield");

    print_section(columns, COUNT_OF(columns), rows);
}

static void print_figures(const json_t *results)
{
    static const struct report_column columns[] = {
        {"CLASS", .path = "class"},
        {"FIGURE", .path = "figure"},
        {"NEIGHBOURS", .path = "neighbours"},
        {"SAMPLES", .path = "samples"},
        {"MIN", .path = "min"},
        {"MEDIAN", .path = "median"},
        {"MAX", .path = "max"},
    };
    json_auto_t *rows = json_deep_copy(jsonx_at(results, "figures"));

    JSON_EACH(row, rows)
        for (size_t i = 0; i < COUNT_OF(columns); i++) {
            const json_t *value = json_object_get(row, columns[i].path);

            if (json_is_real(value))
                json_object_set_new(row, columns[i].path,
                                    json_sprintf("%.7g", json_real_value(value)));
        }
    print_section(columns, COUNT_OF(columns), rows);
}

static json_t *remarks_on(const json_t *results)
{
    json_t *lines = json_array();

    JSON_EACH(class, jsonx_at(results, "classes"))
        if (text_equal(jsonx_string(class, "verdict"), "NoPromise"))
            json_array_append_new(lines, json_sprintf("class %s promises nothing; %" PRId64
                                                      " of its %" PRId64 " Jobs started",
                                                      jsonx_string(class, "class"),
                                                      jsonx_integer(class, "started", 0),
                                                      jsonx_integer(class, "jobs", 0)));
    JSON_EACH(job, jsonx_at(results, "jobs"))
        if (jsonx_at(job, "failure"))
            json_array_append_new(lines,
                                  json_sprintf("%s %s (%s): %s", jsonx_string(job, "name"),
                                               text_equal(jsonx_string(job, "verdict"), "Missed")
                                                   ? "missed its promise"
                                                   : "failed its first launch",
                                               jsonx_string(job, "failure.owner"),
                                               jsonx_string(job, "failure.reason") ?: ""));
    json_array_extend(lines, jsonx_at(results, "notes"));
    return lines;
}

void cli_pilot_print_results(struct cli_session *session, const json_t *results)
{
    json_auto_t *remarks = remarks_on(results);

    text_line(stdout, "Pilot %s in cohort %s: %s, after %s", jsonx_string(results, "pilot"),
              jsonx_string(results, "cohort"), jsonx_string(results, "verdict"),
              cli_counted(&session->arena, (size_t)jsonx_integer(results, "rounds", 0), "round"));
    print_promises(session, results);
    print_yields(results);
    print_figures(results);
    if (json_array_size(remarks))
        putchar('\n');
    cli_print_lines("Note: ", remarks);
}
