/* Saves receipts in a JSON Lines file, one whole object a line, each `uid` once.
 *
 * The file is replaced in one step and never loses a receipt: those that an earlier export left in
 * it stay, unless a source has them too. */
#pragma once

#include "cli/session.h"

/* What to export. All zeroes is all that the cluster has; a receipt must match all that is set. */
struct cli_export_options {
    bool no_cluster;
    cli_words archives;

    const struct fleet_scope *scope; /* its receipts, and those of its ClusterQueues */
    const char *ns, *cohort;
    cli_words tenants, accounts;
    bool sealed_only;

    bool refuses_others; /* fail if the old file holds a record that does not match */
};

struct cli_export {
    size_t written;        /* receipts from the sources */
    size_t open, unsealed; /* of those; the open ones are unsealed too */
    size_t kept;           /* from the old file */
    size_t problems;       /* damage in the archives, told on standard error */
};

/* Fails, and changes nothing, if `path` cannot be written or holds anything but receipts. */
bool cli_export_check(const char *path, struct error *error);

/* A NULL `path` is standard output. Quota records tell of every tenant, so they are included only
 * if no tenant is left out: whole, or as excerpts of one cohort's priced quota. */
bool cli_export(struct cli_session *session, const struct cli_export_options *options,
                const char *path, struct cli_export *export);
