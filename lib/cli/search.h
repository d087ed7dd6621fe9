/* Brings into the session's fleet the Workloads and receipts that may bear a name. */
#pragma once

#include "cli/session.h"

struct cli_search {
    struct cli_session *session;
    const char *kind; /* as typed, or NULL */
    const char *name;
    bool reads_all; /* the namespace's Workloads, even if a job of that name leads to its own */

    bool sees_workloads; /* the result: the user may read them */
};

/* Closed receipts too. For `pod/NAME`, the search may become one for its Workload. False with the
 * session's error. */
bool cli_search_load(struct cli_search *search);

/* Whether the kind that was typed, if any, is this one. */
bool cli_search_means(const struct cli_search *search, const char *kind, const char *short_name);

/* `workload` may be NULL. */
bool cli_search_names_workload(const struct cli_search *search, const char *workload);
