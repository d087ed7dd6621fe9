#include "slurm/forms.h"

#include "base/text.h"
#include "report/csv.h"
#include "report/html.h"
#include "report/page.h"
#include "report/tables.h"

/* clang-format off */
static const struct report_table clocks = {"jobs", "Jobs", "Times are UTC.", COLUMNS(
    COLUMN(TEXT, "Job", "job"), COLUMN(TEXT, "Tenant", "tenant"), COLUMN(TEXT, "Verdict", "verdict"),
    COLUMN(TIME, "Promised", "promisedStart"), COLUMN(TIME, "Expected", "expectedStart"),
    COLUMN(TIME, "Actual", "actualStart"), COLUMN(SECONDS, "Late", "lateSeconds"),
    COLUMN(TEXT, "Cause", "cause"))};

static const struct {
    const char *path;
    struct report_table table;
} figures[] = {
    {"causes", {"causes", "Causes of misses", "A miss that is its tenant's own earns no credit.", COLUMNS(
        COLUMN(TEXT, "Cause", "cause"), COLUMN(COUNT, "Misses", "misses"),
        COLUMN(COUNT, "Tenant's own", "tenantsOwn"))}},
    {"timeLimits.bands", {"limits", "Run time against the time limit",
        "Of all jobs that ended. Slurm plans as if each will use its whole limit.", COLUMNS(
        COLUMN(TEXT, "Limit used", "band"), COLUMN(COUNT, "Jobs", "jobs"), COLUMN(PERCENT, "Share", "percent"))}},
    {"estimates.bands", {"estimates", "Start against the first estimate",
        "Of promised jobs that waited long enough to get an estimate.", COLUMNS(
        COLUMN(TEXT, "It started", "band"), COLUMN(COUNT, "Jobs", "jobs"), COLUMN(PERCENT, "Share", "percent"))}},
    {"gaps", {"gaps", "Gaps in sampling", "Utilization leaves them out, and its plot has them in grey.", COLUMNS(
        COLUMN(TIME, "From", "from"), COLUMN(SECONDS, "For", "seconds"), COLUMN(TEXT, "Reason", "reason"))}},
};
/* clang-format on */

typedef LIST(const char *) sentences;

static sentences headlines(const json_t *slurm, struct arena *arena)
{
#define SAY(...) ARENA_ADD(arena, &said, arena_printf(arena, __VA_ARGS__))
#define AS(form, path) report_spell(arena, REPORT_##form, jsonx_at(slurm, path))
    sentences said = {0};

    SAY("Promises kept: %s (%s kept, %s missed).", AS(PERCENT, "utilization.keptPercent"),
        AS(COUNT, "utilization.kept"), AS(COUNT, "utilization.missed"));
    SAY("Utilization: %s of %s %s-hours. Backfill gave %s of what was used.",
        AS(PERCENT, "utilization.percent"), AS(AMOUNT, "utilization.capacityHours"),
        AS(TEXT, "utilization.unit"), AS(PERCENT, "utilization.backfilledPercentOfUsed"));
    if (jsonx_integer(slurm, "timeLimits.jobs", 0))
        SAY("Time limits: the median job used %s of its limit; the median left over was %s.",
            AS(PERCENT, "timeLimits.medianPercentUsed"),
            AS(SECONDS, "timeLimits.medianSecondsUnused"));
    if (jsonx_integer(slurm, "estimates.jobs", 0))
        SAY("Estimates: the first was off by %s at the median, and by at most %s for 9 jobs in 10.",
            AS(SECONDS, "estimates.medianDistanceSeconds"),
            AS(SECONDS, "estimates.p90DistanceSeconds"));
    if (jsonx_integer(slurm, "jobCount", 0) > (int64_t)json_array_size(jsonx_at(slurm, "jobs")))
        SAY("Of %s jobs, only the latest %zu are listed, misses first: see --jobs.",
            AS(COUNT, "jobCount"), json_array_size(jsonx_at(slurm, "jobs")));
    return said;
}

static void print_figures(FILE *out, const json_t *summary, report_table_printer *print)
{
    for (size_t i = 0; i < COUNT_OF(figures); i++)
        print(out, &figures[i].table, jsonx_at(jsonx_at(summary, "slurm"), figures[i].path), NULL);
    report_tables(out, summary, REPORT_PROMISES | REPORT_BILLS, print);
}

void slurm_forms_text(FILE *out, const json_t *summary)
{
    CLEANUP(arena_clear) struct arena arena = {0};
    const json_t *slurm = jsonx_at(summary, "slurm");
    sentences said = headlines(slurm, &arena);

    fprintf(out, "From %s to %s UTC\n",
            report_spell(&arena, REPORT_TIME, jsonx_at(slurm, "utilization.from")),
            report_spell(&arena, REPORT_TIME, jsonx_at(slurm, "utilization.to")));
    LIST_EACH(sentence, &said)
        text_line(out, "%s", *sentence);
    report_table_text(out, &clocks, jsonx_at(slurm, "jobs"), NULL);
    JSON_EACH(job, jsonx_at(slurm, "jobs")) {
        if (!jsonx_at(job, "cause"))
            continue;
        fputc('\n', out);
        text_line(out, "Job %s, %s", jsonx_string(job, "job") ?: "",
                  jsonx_string(job, "reason") ?: "");
        JSON_EACH(fact, jsonx_at(job, "evidence"))
            text_line(out, "  - %s", jsonx_string(fact, "message") ?: "");
        text_line(out, "  To revise: %s", jsonx_string(job, "revise") ?: "");
    }
    print_figures(out, summary, report_table_text);
}

static void print_misses(FILE *out, const json_t *jobs)
{
    if (!jsonx_at(json_array_get(jobs, 0), "cause"))
        return;
    html_print(out, "<section id=\"why\">\n<h2>Why each was missed</h2>\n");
    JSON_EACH(job, jobs) {
        if (!jsonx_at(job, "cause"))
            continue;
        html_print(out, "<h3>Job %s of %s</h3>\n<p>%s.</p>\n<ul>\n", jsonx_string(job, "job"),
                   jsonx_string(job, "tenant"), jsonx_string(job, "reason"));
        JSON_EACH(fact, jsonx_at(job, "evidence"))
            html_print(out, "<li>%s</li>\n", jsonx_string(fact, "message"));
        html_print(out, "</ul>\n<p class=\"about\">To revise: %s.</p>\n",
                   jsonx_string(job, "revise"));
    }
    html_print(out, "</section>\n");
}

void slurm_forms_page(FILE *out, const json_t *summary)
{
    CLEANUP(arena_clear) struct arena arena = {0};
    const json_t *slurm = jsonx_at(summary, "slurm"), *jobs = jsonx_at(slurm, "jobs");
    sentences said = headlines(slurm, &arena);

    report_page_begin(out, "Start promises on Slurm", summary);
    html_print(out, "<section id=\"overview\">\n<h2>Utilization and promises</h2>\n");
    svg_figure(out, slurm_plot_utilization, slurm);
    LIST_EACH(sentence, &said)
        html_print(out, "<p>%s</p>\n", *sentence);
    html_print(out, "</section>\n");
    if (json_array_size(jobs)) {
        html_print(out,
                   "<section id=\"clocks\">\n<h2>Three clocks</h2>\n<p class=\"about\">Each line "
                   "begins when its job came on the clock, and has its own scale, which "
                   "tightens after the promise. One with no dot has not started.</p>\n");
        svg_figure(out, slurm_plot_clocks, slurm);
        html_print(out, "</section>\n");
    }
    print_misses(out, jobs);
    report_table_html(out, &clocks, jobs, NULL);
    print_figures(out, summary, report_table_html);
    report_page_end(out, summary);
}

void slurm_forms_csv(FILE *out, const json_t *job)
{
    static const char *const keys[] = {
        "job",       "uid",           "tenant",        "class",       "verdict",
        "claimedAt", "promisedStart", "expectedStart", "actualStart", "lateSeconds",
        "estimates", "cause",         "owner"};
    CLEANUP(arena_clear) struct arena arena = {0};
    struct csv_cell cells[COUNT_OF(keys)];

    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        const json_t *value = jsonx_at(job, keys[i]);

        cells[i] =
            json_is_integer(value)
                ? (struct csv_cell){arena_printf(&arena, "%lld", json_integer_value(value)), true}
                : (struct csv_cell){job ? json_string_value(value) : keys[i], false};
    }
    csv_print_row(out, cells, COUNT_OF(cells));
}
