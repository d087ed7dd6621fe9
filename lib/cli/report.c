#include "cli/evidence.h"
#include "report/invoice.h"
#include "report/page.h"
#include "report/tables.h"

#define MOST_MISSES 1000000

enum form { FORM_TABLE, FORM_JSON, FORM_YAML, FORM_CSV, FORM_HTML, FORM_SVG };

struct args {
    struct cli_evidence evidence;
    const char *tenant, *queue, *account;
    enum form form;
    size_t misses;
    bool itemized;
};

static bool set_form(struct flag_given given, struct error *error)
{
    static const char *const names[] = {"table", "json", "yaml", "csv", "html", "svg"};
    int index = text_index(given.value, names, COUNT_OF(names));

    if (index < 0)
        return error_set(error, "unknown format \"%s\"; use table, json, yaml, csv, html or svg",
                         given.value);
    *(enum form *)given.field = (enum form)index;
    return true;
}

static bool set_misses(struct flag_given given, struct error *error)
{
    unsigned long count = strtoul(given.value, NULL, 10);

    if (given.value[strspn(given.value, "0123456789")] || count < 1 || count > MOST_MISSES)
        return error_set(error, "\"%s\" is not a whole number from 1 to %d", given.value,
                         MOST_MISSES);
    *(size_t *)given.field = count;
    return true;
}

/* Items wait in a file, so that a failed reading prints no part of an invoice. */
static bool print_items(FILE *items, struct error *error)
{
    char block[BUFSIZ];

    if (fflush(items) != 0 || ferror(items) || fseek(items, 0, SEEK_SET) != 0)
        return error_errno(error, "cannot keep the items in a temporary file");
    report_invoice_item_headings(stdout);
    for (size_t size; (size = fread(block, 1, sizeof(block), items));)
        fwrite(block, 1, size, stdout);
    return !ferror(items) || error_errno(error, "cannot read the items back from a temporary file");
}

static void print_summary(enum form form, const json_t *summary)
{
    if (form == FORM_TABLE)
        report_text(stdout, summary, REPORT_ALL_PARTS);
    else if (form == FORM_CSV)
        report_invoice(stdout, summary);
    else if (form == FORM_HTML)
        report_page(stdout, summary);
    else if (form == FORM_SVG)
        report_plot(stdout, summary, SVG_WIDE);
    else
        cli_print_data(form == FORM_JSON ? CLI_JSON : CLI_YAML, summary);
}

static enum cli_status act(struct cli_session *session)
{
    struct args *args = session->options.own;
    struct report_options options;

    args->evidence.for_invoice = args->form == FORM_CSV;
    if (!!args->tenant + !!args->queue + !!args->account > 1)
        return CLI_MISUSE(session, "give only one of --tenant, --queue and --account");
    if (args->itemized && args->form != FORM_CSV)
        return CLI_MISUSE(session, "--itemized needs -o csv");
    if (args->evidence.no_cluster && !args->evidence.archives.count)
        return CLI_MISUSE(session, "--no-cluster leaves nothing to read; give --archive too");
    if (!cli_evidence_prepare(session, &args->evidence, &options)) {
        if (!session->misused && args->evidence.archives.count)
            error_wrap(&session->error,
                       "cannot read the cluster (--no-cluster reads the archive alone)");
        return CLI_TROUBLE;
    }

    AUTO_FILE FILE *items = args->itemized ? tmpfile() : NULL;
    if (args->itemized && !items) {
        error_errno(&session->error, "cannot make a temporary file for the items");
        return CLI_TROUBLE;
    }
    options.tenant = args->tenant ?: args->queue ?: args->account;
    options.tenant_kind = args->queue     ? REPORT_QUEUE
                          : args->account ? REPORT_ACCOUNT
                                          : REPORT_QUEUE_OR_ACCOUNT;
    options.cohort = session->options.cohort;
    options.most_misses = args->misses ?: REPORT_USUAL_MISSES;
    options.items = items;

    CLEANUP(report_free_at) struct report *report = report_new(&options);
    if (!cli_evidence_read(session, &args->evidence, &options, &report, 1))
        return CLI_TROUBLE;
    if (report_mixes_tenants(report))
        return CLI_FAIL(session,
                        "\"%s\" is both an account and a ClusterQueue of another account; say "
                        "which with --account or --queue",
                        options.tenant);

    json_auto_t *summary = report_finish(report);
    if (!items)
        print_summary(args->form, summary);
    else if (!print_items(items, &session->error))
        return CLI_TROUBLE;
    return cli_evidence_verdict(summary, args->form == FORM_TABLE || args->form == FORM_CSV ||
                                             args->form == FORM_SVG);
}

static const struct flag flags[] = {
    CLI_EVIDENCE_FLAGS,
    {"no-cluster", NULL, "read only what --archive names",
     CLI_SET(cli_set_true, args, evidence.no_cluster)},
    {"tenant", "NAME", "only this ClusterQueue, or the queues of this account",
     CLI_SET(cli_set_text, args, tenant)},
    {"queue", "NAME", "only this ClusterQueue, even if an account has its name",
     CLI_SET(cli_set_text, args, queue)},
    {"account", "NAME", "only this account, even if a ClusterQueue has its name",
     CLI_SET(cli_set_text, args, account)},
    {"output", "table|json|yaml|csv|html|svg", "csv is for invoices, and svg is the plot", 'o',
     CLI_SET(set_form, args, form)},
    {"itemized", NULL, "with -o csv, a row for each run and credit",
     CLI_SET(cli_set_true, args, itemized)},
    {"misses", "COUNT", "how many misses to list with their timelines (default 200)",
     CLI_SET(set_misses, args, misses)},
    {0},
};

const struct cli_command cli_report = {
    .name = "report",
    .summary = "Add receipts up: utilization beside promises kept, recalls and bills",
    .help =
        "Usage:\n"
        "  kubectl reclaim report [COHORT] [flags]\n\n"
        "It reads all namespaces, or your own if you may read no others. The exit status is 1 if\n"
        "some receipts could not be read or may be missing, so that the figures are "
        "incomplete.\n\n",
    .examples =
        "Examples:\n"
        "  kubectl reclaim report --from 30d -o html > report.html\n"
        "  kubectl reclaim report --from 2027-03 --to 2027-04 --archive s3://receipts -o csv\n",
    .act = act,
    .takes = CLI_TAKES_WORK | CLI_TAKES_NO_CLIENT,
    .flags = flags,
    .own_size = sizeof(struct args),
};
