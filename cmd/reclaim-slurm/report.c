#include "report/report.h"

#include "base/text.h"
#include "command.h"
#include "slurm/forms.h"
#include "slurm/summary.h"

#include <string.h>

enum { LEDGER, OUTPUT, FROM, TO, TENANT, JOBS };
enum form { TEXT, HTML, JSON, CSV, RECEIPTS };

static const char *const forms[] = {"text", "html", "json", "csv", "receipts"};

static void print_row(void *is_first, const json_t *receipt UNUSED, const json_t *row)
{
    if (*(bool *)is_first)
        slurm_forms_csv(stdout, NULL);
    *(bool *)is_first = false;
    slurm_forms_csv(stdout, row);
}

static void print_receipt(void *context UNUSED, const json_t *receipt, const json_t *row UNUSED)
{
    json_dumpf(receipt, stdout, JSON_COMPACT);
    putchar('\n');
}

static int read_options(const char *const *values, struct slurm_summary_options *options,
                        struct error *error)
{
    const char *jobs = values[JOBS];
    instant_ms now = time_now();
    struct error why;

    if (values[FROM] && !report_parse_time(values[FROM], now, &options->from, &why))
        return misuse(error, "from", values[FROM], why.text);
    if (values[TO] && !report_parse_time(values[TO], now, &options->to, &why))
        return misuse(error, "to", values[TO], why.text);
    if (values[TO] && options->to <= options->from)
        return misuse(error, "to", values[TO], "give a time after --from");
    if (jobs && (jobs[strspn(jobs, "0123456789")] || strlen(jobs) > 7))
        return misuse(error, "jobs", jobs, "give a whole number below ten million");
    options->most_jobs = jobs ? strtoul(jobs, NULL, 10) : SLURM_USUAL_JOBS;
    return 0;
}

static int run(const char *const *values, struct error *error)
{
    int form = text_index(values[OUTPUT] ?: "text", forms, COUNT_OF(forms));
    bool has_no_row = true;
    struct slurm_summary_options options = {
        .ledger = values[LEDGER],
        .tenant = values[TENANT],
        .on_job = form == CSV        ? print_row
                  : form == RECEIPTS ? print_receipt
                                     : NULL,
        .context = &has_no_row,
    };

    if (form < 0)
        return misuse(error, "output", values[OUTPUT], "use text, html, json, csv or receipts");
    if (read_options(values, &options, error))
        return EXIT_MISUSE;

    json_auto_t *summary = slurm_summary(&options, error);
    if (!summary)
        return EXIT_FAILURE;
    if (form == TEXT)
        slurm_forms_text(stdout, summary);
    else if (form == HTML)
        slurm_forms_page(stdout, summary);
    else if (form == CSV && has_no_row)
        slurm_forms_csv(stdout, NULL);
    else if (form == JSON &&
             json_dumpf(summary, stdout, JSON_INDENT(2) | JSON_REAL_PRECISION(12)) == 0)
        putchar('\n');

    const char *problem = json_string_value(jsonx_first(summary, "problems"));
    return problem && !error_set(error, "the report is incomplete: %s", problem);
}

const struct command report_command = {
    "report",
    "Show each job's three clocks, each miss's cause, and utilization",
    "--ledger ledger --from 2027-03 --to 2027-04 -o html > march.html",
    {
        [LEDGER] = {"ledger", "FOLDER", "what watch writes; it may be running",
                    .is_required = true},
        [OUTPUT] = {"output", "FORM", "text (the default), html, json, csv or receipts",
                    .letter = 'o'},
        [FROM] = {"from", "TIME", "2027-03, 2027-03-01, RFC 3339, or 7d for that long ago"},
        [TO] = {"to", "TIME", "likewise; the period ends just before it"},
        [TENANT] = {"tenant", "NAME", "only the promises of this account, or user with none"},
        [JOBS] = {"jobs", "NUMBER", "how many to list; default: 200, and all in csv and receipts"},
        HELP_FLAG,
    },
    run,
};
