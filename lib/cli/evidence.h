/* Where `report` and `terms` get their receipts: the cluster, archives or both. */
#pragma once

#include "cli/session.h"
#include "report/report.h"

struct cli_evidence {
    instant_ms from, to;
    cli_words archives, resources;
    bool no_cluster;
    bool for_invoice; /* what may be missing is then a problem, and not a note */
};

flag_setter cli_set_time; /* an instant_ms, as report_parse_time() reads it */

/* Rows of a flag table, for a struct that begins with a cli_evidence. */
/* clang-format off */
#define CLI_EVIDENCE_FLAGS \
    {"from", "TIME", "the period's start: 2027-03, 2027-03-01, RFC 3339, or 7d for\n" \
     "so long ago; dates are UTC", \
     CLI_SET(cli_set_time, cli_evidence, from)}, \
    {"to", "TIME", "its end, which is not part of it (default: now)", \
     CLI_SET(cli_set_time, cli_evidence, to)}, \
    {"archive", "LOCATION", "also read a folder, s3://BUCKET/PREFIX or a file of receipts;\n" \
     "may be repeated", \
     CLI_SET(cli_add_word, cli_evidence, archives)}, \
    {"resource", "NAME", "count this resource in place of GPUs; may be repeated", \
     CLI_SET(cli_add_word, cli_evidence, resources)}
/* clang-format on */

/* Connects if need be, and fills in the period, the resources, and the namespace: all, unless one
 * was named or the user may not list them all. */
bool cli_evidence_prepare(struct cli_session *session, const struct cli_evidence *evidence,
                          struct report_options *options);

/* Hands every receipt to each report, once. `options` is what was prepared. */
bool cli_evidence_read(struct cli_session *session, const struct cli_evidence *evidence,
                       const struct report_options *options, struct report *const *reports,
                       size_t count);

/* Prints a summary's problems, and its notes if asked, on standard error. CLI_REFUSED if it is
 * incomplete. */
enum cli_status cli_evidence_verdict(const json_t *summary, bool with_notes);

/* pruning.c: signs that receipts have been pruned from the cluster. Each gives a time from which on
 * none has, or TIME_UNSET if it shows nothing. */

/* The archiver prunes in the order in which it marked, so what is gone was finished before the
 * oldest mark that is left. Only a StartReceipt tells, since a recall's may be kept for longer. */
instant_ms cli_pruning_mark_of(const json_t *receipt);

/* From the chart's archiver, if the user may see it. This tells even if no mark is left. */
instant_ms cli_pruning_reach(struct cli_session *session, instant_ms now);
