/* Adds receipts up. docs/reference/report.md defines each figure, and the summary's fields.
 *
 *     struct report *report = report_new(&options);
 *     ... add each record once, in any order, as an archive_reader hands them over ...
 *     json_t *summary = report_finish(report);
 *
 * Every form is drawn from the summary: report/page.h, report/plot.h, report/tables.h and
 * report/invoice.h. No receipt is kept: memory grows by a few numbers for each. */
#pragma once

#include "archive/walk.h"
#include "base/list.h"

#include <stdio.h>

#define REPORT_USUAL_MISSES 200

enum report_tenant_kind { REPORT_QUEUE_OR_ACCOUNT, REPORT_QUEUE, REPORT_ACCOUNT };

/* What it points to must outlive the report. */
struct report_options {
    /* The period holds `from` and not `to`. An unset end is where the receipts begin or end. */
    instant_ms from, to;
    instant_ms now; /* required; nothing later is counted */

    const char *tenant, *cohort, *ns; /* each may be NULL, for all */
    enum report_tenant_kind tenant_kind;

    /* What to count. With none, GPUs: each resource that is named "gpu" or ends in "/gpu". */
    LIST(const char *) resources;

    size_t most_misses; /* to list with their timelines; those late the longest are kept */
    FILE *items;        /* if set, gets a row of report/invoice.h for each charge and credit */
};

struct report;

struct report *report_new(const struct report_options *options);
void report_free(struct report *report);
DEFINE_CLEANUP(struct report *, report_free)

/* Where the next record was read, for its problems to name. The source is lent until then. */
void report_set_place(struct report *report, struct archive_place place);

/* Records are lent. One with a field that cannot be read is left out, and is a problem. A receipt
 * without the label `reclaimd.io/open` is taken to be finished, so a run of it that has no end is
 * not counted. An open one is taken to be as it stands now. */
void report_add_receipt(struct report *report, const json_t *receipt);

/* For a receipt that may have changed since it was saved. Its open run counts only until then, or
 * not at all if that is TIME_UNSET, and is a problem if the period goes on. */
void report_add_saved_receipt(struct report *report, const json_t *receipt, instant_ms saved_at);

/* Of an archive; or what a cluster has now, which continues the records that name its queues. */
void report_add_quota(struct report *report, const json_t *record);
void report_add_present_quota(struct report *report, const json_t *record);

void report_add_problem(struct report *report, const char *problem); /* makes it incomplete */

/* A sentence that the reader of the figures should know. */
void report_add_note(struct report *report, const char *format, ...) PRINTF(2, 3);

/* Says that a flavor's quota is in time slices, even if no receipt shows it. */
void report_add_sliced_flavor(struct report *report, const char *flavor);

/* Whether a receipt is of the tenant, cohort and namespace that the report covers. */
bool report_selects(const struct report *report, const json_t *receipt);

/* Whether the tenant's name is so far that of both an account, and a queue of another account. */
bool report_mixes_tenants(const struct report *report);

/* Whether a run that is still going was counted so far, if only another tenant's for what it
 * borrows. */
bool report_has_open_runs(const struct report *report);

/* The summary, as a new reference. Call it once. */
json_t *report_finish(struct report *report);

/* For --from and --to: 2027-03, 2027-03-01 (both at midnight UTC), RFC 3339, or a duration such as
 * 7d, which means that long before `now`. */
bool report_parse_time(const char *text, instant_ms now, instant_ms *instant, struct error *error);
