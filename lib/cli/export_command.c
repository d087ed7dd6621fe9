#include "cli/export.h"

static const struct flag flags[] = {
    {"archive", "LOCATION",
     "also read this folder, s3://BUCKET/PREFIX or exported file; may\n"
     "be repeated",
     CLI_SET(cli_add_word, cli_export_options, archives)},
    {"no-cluster", NULL, "read only what --archive names",
     CLI_SET(cli_set_true, cli_export_options, no_cluster)},
    {"tenant", "NAME", "only this ClusterQueue's receipts; may be repeated",
     CLI_SET(cli_add_word, cli_export_options, tenants)},
    {"account", "NAME", "only this account's; may be repeated",
     CLI_SET(cli_add_word, cli_export_options, accounts)},
    {"namespace", "NAME", "only this namespace's; every namespace by default", 'n',
     CLI_SET(cli_set_text, cli_export_options, ns)},
    {"cohort", "NAME", "only this root cohort's",
     CLI_SET(cli_set_text, cli_export_options, cohort)},
    {"sealed", NULL, "only those that have a seal, which verify-receipts can check",
     CLI_SET(cli_set_true, cli_export_options, sealed_only)},
    {0},
};

static void tell(struct cli_session *session, const char *path, const struct cli_export *counts)
{
    if (session->options.format != CLI_TEXT) {
        json_auto_t *result =
            json_pack("{s:o, s:I, s:I, s:I, s:I, s:I}", "file", jsonx_text(path), "receipts",
                      (json_int_t)counts->written, "open", (json_int_t)counts->open, "unsealed",
                      (json_int_t)counts->unsealed, "kept", (json_int_t)counts->kept, "problems",
                      (json_int_t)counts->problems);

        cli_print_data(session->options.format, result);
    } else {
        text_line(path ? stdout : stderr,
                  "%s exported, %zu with no seal, of which %zu still open; %zu kept from before",
                  cli_counted(&session->arena, counts->written, "receipt"), counts->unsealed,
                  counts->open, counts->kept);
    }
    if (counts->problems)
        text_line(stderr, "warning: the archive is damaged, so the export may lack receipts");
    else if (!counts->written)
        text_line(stderr, "warning: no receipt matches; those that were pruned need --archive");
}

static enum cli_status act(struct cli_session *session)
{
    struct cli_export_options *options = session->options.own;
    const cli_words *operands = &session->options.operands;
    struct cli_export counts;

    if (operands->count != 1 || !*operands->items[0])
        return CLI_MISUSE(session, "give one FILE to write, or - for standard output");

    const char *path = text_equal(operands->items[0], "-") ? NULL : operands->items[0];
    if (!path && session->options.format != CLI_TEXT)
        return CLI_MISUSE(session, "-o is for the summary, so it needs a FILE other than -");
    if (options->ns && session->options.all_namespaces)
        return CLI_MISUSE(session, "give -n or -A, not both");
    if (options->no_cluster && !options->archives.count)
        return CLI_MISUSE(session, "--no-cluster leaves nothing to read; give --archive");
    options->refuses_others = true;
    if ((!options->no_cluster && !cli_connect(session)) ||
        !cli_export(session, options, path, &counts))
        return CLI_TROUBLE;
    tell(session, path, &counts);
    return counts.problems || !counts.written ? CLI_REFUSED : CLI_OK;
}

const struct cli_command cli_export_command = {
    .name = "export",
    .summary = "Save receipts in a file, such as one customer's with their seals",
    .help =
        "Usage:\n"
        "  kubectl reclaim export FILE [--archive LOCATION]... [--tenant NAME]... [flags]\n\n"
        "It writes JSON Lines, joining the receipts that FILE has already; - is standard output.\n"
        "A selection reveals nothing of other tenants, and a FILE that holds any receipt outside\n"
        "it is refused. The exit status is 1 if nothing matches, or an archive is damaged.\n\n",
    .examples = "Example:\n"
                "  kubectl reclaim export acme.jsonl --account acme --archive s3://records/gpu\n",
    .act = act,
    .operand = "FILE",
    .takes = CLI_TAKES_OPERANDS | CLI_TAKES_NO_COHORT | CLI_TAKES_NO_CLIENT,
    .flags = flags,
    .own_size = sizeof(struct cli_export_options),
};
