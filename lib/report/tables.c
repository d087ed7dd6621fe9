#include "report/tables.h"

#include "base/text.h"
#include "receipt/receipt.h"
#include "report/headlines.h"

#define CAUSE_COLUMN(constant, name, key, heading, words) \
    RARE_COLUMN(heading, "recalls.causes." key),
#define CLASS COLUMN(TEXT, "Class", "class")

/* A table with a row for each class that has a number above 0 at one of the paths in `needs`. */
struct by_class {
    enum report_part part;
    const char *needs[4];
    struct report_table table; /* without a title, it has that of the hours */
};

/* clang-format off */
static const struct by_class by_class[] = {
    {REPORT_PROMISES, {"promises.kept", "promises.missed", "promises.open", "promises.withdrawn"},
     {"promises", "Promises",
      "A promise counts as kept when the job starts, and as missed when its time passes. "
      "The wait runs from the claim to the start.",
      COLUMNS(CLASS,
              COLUMN(COUNT, "Kept", "promises.kept"),
              BAD_COLUMN("Missed", "promises.missed"),
              COLUMN(PERCENT, "Share kept", "promises.keptPercent"),
              COLUMN(COUNT, "Open", "promises.open"),
              COLUMN(COUNT, "Withdrawn", "promises.withdrawn"),
              COLUMN(SECONDS, "Median wait", "promises.waitSeconds.median"),
              COLUMN(SECONDS, "95% within", "promises.waitSeconds.p95"),
              COLUMN(SECONDS, "Longest", "promises.waitSeconds.max"))}},
    {REPORT_PROMISES, {"promises.missed"},
     {"owners", "Misses by owner", "Whose fault each was. The tenant's own earn no credit.",
      COLUMNS(CLASS,
              COLUMN(COUNT, "Tenant", "promises.missedBy.tenant"),
              COLUMN(COUNT, "Quota", "promises.missedBy.quota"),
              COLUMN(COUNT, "Reclaim", "promises.missedBy.reclaim"),
              COLUMN(COUNT, "Placement", "promises.missedBy.placement"),
              COLUMN(COUNT, "Node", "promises.missedBy.node"),
              COLUMN(COUNT, "Controller", "promises.missedBy.controller"),
              COLUMN(COUNT, "Unknown", "promises.missedBy.unknown"))}},
    {REPORT_USE, {"hours.used", "hours.lost"},
     {"hours", NULL,
      "Lost work is what ran between the last valid checkpoint and an eviction. The rest is useful.",
      COLUMNS(CLASS,
              COLUMN(AMOUNT, "Used", "hours.used"),
              COLUMN(AMOUNT, "Owned", "hours.owned"),
              COLUMN(AMOUNT, "Borrowed", "hours.borrowed"),
              COLUMN(AMOUNT, "Useful", "hours.useful"),
              COLUMN(AMOUNT, "Lost", "hours.lost"),
              COLUMN(PERCENT, "Share lost", "hours.lostPercent"))}},
    {REPORT_USE, {"hours.slices"},
     {"slices", "Time slices", "A slice shares a GPU, so slices are part of no other figure of use.",
      COLUMNS(CLASS, COLUMN(AMOUNT, "Slice-hours", "hours.slices"))}},
    {REPORT_RECALLS, {"recalls.evicted", "recalls.withdrawn", "recalls.underWay", "recalls.observed"},
     {"recalls", "Recalls", "Evictions by their cause, and the recalls that have evicted nothing.",
      COLUMNS(CLASS,
              COLUMN(COUNT, "Evicted", "recalls.evicted"),
              RECALL_CAUSES(CAUSE_COLUMN)
              COLUMN(COUNT, "Withdrawn", "recalls.withdrawn"),
              COLUMN(COUNT, "Under way", "recalls.underWay"),
              COLUMN(COUNT, "Observed", "recalls.observed"))}},
    {REPORT_RECALLS, {"recalls.evicted"},
     {"notice", "Notice given",
      "Only the job's own verified checkpoint may end its notice early. An external eviction gives none.",
      COLUMNS(CLASS,
              COLUMN(COUNT, "In full", "recalls.notice.full"),
              COLUMN(COUNT, "Until checkpoint", "recalls.notice.endedByCheckpoint"),
              BAD_COLUMN("Cut short", "recalls.notice.cutShort"),
              BAD_COLUMN("None", "recalls.notice.none"),
              COLUMN(SECONDS, "Shortest", "recalls.notice.givenSeconds.min"),
              COLUMN(SECONDS, "Median", "recalls.notice.givenSeconds.median"),
              COLUMN(SECONDS, "Longest", "recalls.notice.givenSeconds.max"))}},
    {REPORT_RECALLS, {"recalls.evicted"},
     {"checkpoints", "Checkpoints", "What each evicted job's agents reported in answer to the notice.",
      COLUMNS(CLASS,
              COLUMN(COUNT, "Valid", "recalls.checkpoints.valid"),
              BAD_COLUMN("Invalid", "recalls.checkpoints.invalid"),
              COLUMN(COUNT, "Missing", "recalls.checkpoints.missing"),
              COLUMN(PERCENT, "Share valid", "recalls.checkpoints.validPercent"),
              COLUMN(COUNT, "Not required", "recalls.checkpoints.notRequired"),
              COLUMN(COUNT, "Unknown", "recalls.checkpoints.unknown"))}},
    {REPORT_RECALLS, {"recalls.evicted"},
     {"resumes", "Resumed progress",
      "What became of each evicted job. One that resumed has all its progress if it began from "
      "the step that it saved on notice, and is proven once it got further.",
      COLUMNS(CLASS,
              COLUMN(COUNT, "Resumed", "recalls.resumes.resumed"),
              COLUMN(COUNT, "All progress", "recalls.resumes.fromCheckpoint"),
              COLUMN(COUNT, "Proven", "recalls.resumes.proven"),
              COLUMN(COUNT, "Restarted", "recalls.resumes.restarted"),
              COLUMN(COUNT, "Unknown", "recalls.resumes.unknown"),
              COLUMN(COUNT, "Replaced", "recalls.resumes.replaced"),
              COLUMN(COUNT, "Not resumed", "recalls.resumes.notResumed"),
              COLUMN(COUNT, "Waiting", "recalls.resumes.waiting"),
              COLUMN(SECONDS, "Median gap", "recalls.resumes.afterSeconds.median"))}},
};

static const struct report_table shares = {
    "shares", "Fair shares",
    "Each tenant's part of what its cohort lent. It gets its due only if it always has work waiting.",
    COLUMNS(COLUMN(TEXT, "Cohort", "cohort"),
            COLUMN(TEXT, "Queue", "clusterQueue"),
            COLUMN(AMOUNT, "Hours borrowed", "borrowedHours"),
            COLUMN(PERCENT, "Share", "sharePercent"),
            COLUMN(PERCENT, "Due", "duePercent"))};

static const struct report_table restarts = {
    "restarts", "Restart cost", "The price of the lost work, and how much of it was credited.",
    COLUMNS(CLASS,
            COLUMN(TEXT, "Mode", "mode"),
            COLUMN(TEXT, "Currency", "currency"),
            COLUMN(CENTS, "Cost", "restartCost"),
            COLUMN(CENTS, "Credited", "restartCredit"))};

#define BILL_COLUMNS \
    COLUMN(TEXT, "Account", "account"), \
    COLUMN(TEXT, "Mode", "mode"), \
    COLUMN(TEXT, "Currency", "currency"), \
    COLUMN(AMOUNT, "Job-hours", "billedHours"), \
    COLUMN(CENTS, "Charge", "charge"), \
    {"Quota charge", "quotaCharge", REPORT_CENTS, .is_rare = true}, \
    COLUMN(CENTS, "Late credit", "lateCredit"), \
    COLUMN(CENTS, "Restart credit", "restartCredit"), \
    {"Lent credit", "lentCredit", REPORT_CENTS, .is_rare = true}, \
    COLUMN(CENTS, "Due", "due")

static const struct report_table bills = {
    "bills", "Billed time and credits",
    "Rounded to two places here. The CSV has the exact amounts, by queue, class and flavor.",
    COLUMNS(BILL_COLUMNS)};

static const struct report_table flavors = {
    "flavors", "Bills by flavor", "The same amounts, for each flavor.",
    COLUMNS(BILL_COLUMNS, COLUMN(TEXT, "Flavor", "flavor"))};

static const struct report_table tenants = {
    "tenants", "Hours by tenant",
    "A tenant borrows what it uses beyond its account's quota. That is lent by the owners whose "
    "quota is idle, each in proportion.",
    COLUMNS(COLUMN(TEXT, "Account", "account"),
            COLUMN(TEXT, "Queue", "clusterQueue"),
            COLUMN(TEXT, "Unit", "unit"),
            COLUMN(AMOUNT, "Owned", "owned"),
            COLUMN(AMOUNT, "Used", "used"),
            COLUMN(AMOUNT, "Lent", "lent"),
            COLUMN(AMOUNT, "Borrowed", "borrowed"),
            COLUMN(TEXT, "Flavor", "flavor"))};

static const struct by_class funnel = {
    REPORT_FUNNEL, {"funnel.pending"},
    {"funnel", "Funnel",
     "How far the jobs that were submitted in the period have got, and the median time to each stage.",
     COLUMNS(CLASS,
             COLUMN(COUNT, "Pending", "funnel.pending"),
             COLUMN(COUNT, "Admitted", "funnel.admitted"),
             COLUMN(COUNT, "Placed", "funnel.placed"),
             COLUMN(COUNT, "Started", "funnel.started"),
             COLUMN(SECONDS, "To admit", "funnel.toAdmitSeconds.median"),
             COLUMN(SECONDS, "To place", "funnel.toPlaceSeconds.median"),
             COLUMN(SECONDS, "To start", "funnel.toStartSeconds.median"))}};

static const struct report_table gaps = {
    "gaps", "Jobs that have not started", "Where each stopped, and the last reason on its receipt.",
    COLUMNS(CLASS,
            COLUMN(TEXT, "Stage", "stage"),
            COLUMN(TEXT, "Reason", "reason"),
            COLUMN(COUNT, "Jobs", "jobs"))};
/* clang-format on */

/* A new reference. */
static json_t *with_label(const json_t *row, const char *key, const char *label)
{
    json_t *copy = json_copy((json_t *)row);

    json_object_set_new(copy, key, json_string(label));
    return copy;
}

static bool has_figures(const struct by_class *table, const json_t *tally)
{
    for (size_t i = 0; i < COUNT_OF(table->needs) && table->needs[i]; i++)
        if (jsonx_number(tally, table->needs[i]) > 0)
            return true;
    return false;
}

static void print_by_class(FILE *out, const json_t *summary, const struct by_class *described,
                           report_table_printer *print)
{
    CLEANUP(arena_clear) struct arena arena = {0};
    json_auto_t *rows = json_array();
    json_auto_t *total = with_label(jsonx_at(summary, "total"), "class", "Total");
    struct report_table table = described->table;
    LIST(struct report_column) columns = {0};

    for (const struct report_column *column = table.columns; column->heading; column++)
        if (!column->is_rare || jsonx_integer(total, column->path, 0))
            ARENA_ADD(&arena, &columns, *column);
    ARENA_ADD(&arena, &columns, {0});
    table.columns = columns.items;
    JSON_EACH(tally, jsonx_at(summary, "classes"))
        if (has_figures(described, tally))
            json_array_append(rows, tally);
    table.title = table.title ?: report_hours_name(summary, &arena);
    print(out, &table, rows, json_array_size(rows) > 1 ? total : NULL);
}

static void print_part(FILE *out, const json_t *summary, unsigned part, report_table_printer *print)
{
    for (size_t i = 0; i < COUNT_OF(by_class); i++)
        if (part == by_class[i].part)
            print_by_class(out, summary, &by_class[i], print);
}

static void print_restarts(FILE *out, const json_t *summary, report_table_printer *print)
{
    json_auto_t *rows = json_array();

    JSON_EACH(row, jsonx_at(summary, "bills.classes"))
        if (!text_equal(jsonx_string(row, "restartCost"), "0.00"))
            json_array_append(rows, row);
    print(out, &restarts, rows, NULL);
}

static bool any_has(const json_t *rows, const char *path, const char *nothing)
{
    JSON_EACH(row, rows)
        if (!text_equal(jsonx_string(row, path), nothing))
            return true;
    return false;
}

/* Several currencies have no one total. */
static void print_bills(FILE *out, const json_t *summary, struct report_table table,
                        const json_t *rows, report_table_printer *print)
{
    CLEANUP(arena_clear) struct arena arena = {0};
    LIST(struct report_column) columns = {0};
    const json_t *totals = jsonx_at(summary, "bills.totals");
    json_auto_t *total = json_array_size(totals) == 1 && json_array_size(rows) > 1
                             ? with_label(json_array_get(totals, 0), "account", "Total")
                             : NULL;

    for (const struct report_column *column = table.columns; column->heading; column++)
        if (!column->is_rare || any_has(totals, column->path, "0.00"))
            ARENA_ADD(&arena, &columns, *column);
    ARENA_ADD(&arena, &columns, {0});
    table.columns = columns.items;
    print(out, &table, rows, total);
}

static void print_funnel(FILE *out, const json_t *summary, report_table_printer *print)
{
    json_auto_t *rows = json_array();

    print_by_class(out, summary, &funnel, print);
    JSON_EACH(tally, jsonx_at(summary, "classes"))
        JSON_EACH(gap, jsonx_at(tally, "funnel.gaps"))
            json_array_append_new(rows, with_label(gap, "class", jsonx_string(tally, "class")));
    print(out, &gaps, rows, NULL);
}

void report_tables(FILE *out, const json_t *summary, unsigned parts, report_table_printer *print)
{
    print_part(out, summary, parts & REPORT_PROMISES, print);
    print_part(out, summary, parts & REPORT_USE, print);
    if (parts & REPORT_USE) {
        print(out, &tenants, jsonx_at(summary, "tenants"), NULL);
        print(out, &shares, jsonx_at(summary, "shares"), NULL);
    }
    if (parts & REPORT_RECALLS)
        print_restarts(out, summary, print);
    print_part(out, summary, parts & REPORT_RECALLS, print);
    if (parts & REPORT_BILLS)
        print_bills(out, summary, bills, jsonx_at(summary, "bills.accounts"), print);
    if (parts & REPORT_BILLS && any_has(jsonx_at(summary, "bills.flavors"), "flavor", NULL))
        print_bills(out, summary, flavors, jsonx_at(summary, "bills.flavors"), print);
    if (parts & REPORT_FUNNEL)
        print_funnel(out, summary, print);
}
