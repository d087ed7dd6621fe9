/* Inside a report: what has been added up so far, and the parts that add to it. */
#pragma once

#include "receipt/json.h"
#include "report/ledger.h"
#include "report/report.h"
#include "report/series.h"

/* Milliseconds, which a float holds exactly up to four hours, and in half the memory. */
typedef LIST(float) tally_durations;

struct tally_promises {
    int64_t verdicts[VERDICT_NO_PROMISE + 1];
    int64_t missed_by[OWNER_CONTROLLER + 1];
    tally_durations waits; /* from claim to start */
};

/* In units times milliseconds. */
struct tally_use {
    double held[OWNERSHIP_BORROWED + 1];
    double lost;
    double slices;
};

struct tally_recalls {
    int64_t evicted, withdrawn, under_way, observed;
    int64_t causes[CAUSE_COUNT]; /* these, and all below, of the evicted */
    int64_t full_notice, ended_by_checkpoint, cut_short, no_notice;
    tally_durations notices;
    int64_t checkpoints[SAVED_NOT_REQUIRED + 1];
    int64_t outcomes[OUTCOME_NOT_RESUMED + 1];
    int64_t from_checkpoint, proven;
    tally_durations absences; /* from eviction to the next start */
};

struct tally_funnel {
    int64_t reached[STAGE_STARTED + 1];
    tally_durations steps[STAGE_STARTED + 1]; /* to each stage from the one before */
    json_t *stopped[STAGE_STARTED];           /* counts by reason */
};

struct tally {
    const char *class_name; /* NULL for the total */
    struct tally_promises promises;
    struct tally_use use;
    struct tally_recalls recalls;
    struct tally_funnel funnel;
    size_t kept_track, missed_track;
};

/* What the notes tell of. */
enum tally_oddity {
    ODD_OBSERVED,
    ODD_OPEN_RUN,
    ODD_SAVED_RUN,
    ODD_ENDLESS_RUN,
    ODD_UNPRICED_RUN,
    ODD_UNCOUNTED_RUN,
    ODD_UNKNOWN_LOSS,
    ODDITIES,
};

/* What shows whether a flavor's quota is in slices. */
enum tally_flavor_sign {
    FLAVOR_SOLD_SLICED = 1, /* a policy says so */
    FLAVOR_RAN_SLICED = 2,
    FLAVOR_RAN_WHOLE = 4,
};

struct tally_miss {
    duration_ms late;
    json_t *told;
};

struct tally_quota {
    const char *source; /* NULL for a cluster's present quota */
    instant_ms time;
    receipt_amounts nominal;
};

struct report {
    struct archive_place place; /* of the record in hand */
    struct report_options options;
    instant_ms from, to; /* what counts: always set, and `to` is not after now */
    const char *unit;    /* such as "GPU" */
    struct arena arena;
    struct receipt_memo memo;

    struct tally total;
    LIST(struct tally *) classes;
    struct series series;
    size_t use_tracks[OWNERSHIP_BORROWED + 1];
    struct ledger ledger;
    LIST(struct tally_miss) misses;
    struct tally_miss worst_dropped; /* only a worse one can still be listed */
    LIST(struct tally_quota) quotas;
    struct estate *estates; /* by cohort */
    json_t *sources;        /* by queue: the source of an archived quota record that names it */
    json_t *present_queues; /* a set */
    json_t *flavors;        /* by name: each tally_flavor_sign that was seen, or-ed */
    json_t *borrowed;       /* by cohort and queue, units times milliseconds */
    json_t *weights;        /* by cohort: the `time` of a quota record, and its `queues`' weights */
    bool saw_queue, saw_account; /* of the tenant's name, and apart from each other */

    int64_t starts, recalls; /* receipts that added something */
    size_t oddities[ODDITIES];
    json_t *notes, *problems;
    size_t more_problems;
};

/* One receipt, while it is being added. */
struct tally_entry {
    struct report *report;
    const json_t *json;
    const struct receipt_subject *subject;
    struct arena *arena; /* lasts as long as this does */
    instant_ms saved_at; /* TIME_NEVER if it is as it stands now */
    bool counted;        /* something of it lies in the period */
};

#define TALLY_NO_CLASS "(none)"

struct tally *tally_of_class(struct report *report, const char *name);

/* Runs the body for a class's tally, and for the total. */
#define TALLY_EACH(tally, report, name)                                  \
    for (struct tally * (tally) = tally_of_class(report, name); (tally); \
         (tally) = (tally) == &(report)->total ? NULL : &(report)->total)

/* Whether an event lies in the period, which then marks the receipt as counted. */
bool tally_happened(struct tally_entry *entry, instant_ms time);

/* selection.c */
bool tally_counts_resource(const struct report *report, const char *resource);
bool tally_selects(const struct report *report, const char *cohort, const char *queue,
                   const char *account);

/* Notes what a queue, and its account or NULL, have to do with the tenant's name. */
void tally_meet_tenant(struct report *report, const char *queue, const char *account);

/* How much of what the report counts some work holds. Pods of one run may be on nodes that are
 * sliced and on nodes that are not. */
struct tally_size {
    quantity_milli whole, slices;
    quantity_milli shares; /* the slices as parts of whole units, where that is known */
};

/* `all_sliced` is for usage that may not say so itself. */
struct tally_size tally_size_of(const struct report *report, const receipt_amounts *usage,
                                bool all_sliced);

/* The flavor of what is counted in it, or else of all of it. Several are joined with "+". */
const char *tally_flavor_of(const struct tally_entry *entry, const receipt_amounts *usage);

static inline bool tally_sells_slices(const struct policy_class *terms)
{
    return terms && terms->sharing == POLICY_SHARING_TIME_SLICED;
}

/* Decodes the entry into `record`. False, with a problem, if some field cannot be read. */
bool tally_read(const struct tally_entry *entry, const struct receipt_schema *schema, void *record);

void tally_problem(const struct tally_entry *entry, const char *format, ...) PRINTF(2, 3);

/* starts.c and recalls.c */

/* What a run does not record of itself is taken from the receipt. */
struct receipt_run tally_complete_run(const struct start_receipt *start, struct receipt_run run);
void tally_start(struct tally_entry *entry, const struct start_receipt *start);
void tally_recall(struct tally_entry *entry, const struct reclaim_receipt *recall);

/* bills.c */
void tally_bill_run(struct tally_entry *entry, const struct receipt_run *run,
                    struct tally_size size, instant_ms until);
void tally_bill_lateness(struct tally_entry *entry, const struct start_receipt *start,
                         struct tally_size size);
void tally_bill_restart(struct tally_entry *entry, const struct reclaim_receipt *recall,
                        struct tally_size size);
void tally_bill_quota(struct report *report, const struct ledger_key *key, enum ledger_item item,
                      const char *per_hour, struct receipt_period held, struct ledger_sum sum);
void tally_check_total(struct tally_entry *entry, const struct start_receipt *start);

/* misses.c; the list is a new reference */
void tally_miss(struct tally_entry *entry, const struct start_receipt *start);
json_t *tally_list_misses(struct report *report);

/* nominal.c: fills a new track for what the series covers, and returns from when on it is recorded.
 * Before that it holds the earliest quota that is known. TIME_UNSET if none is. */
instant_ms tally_nominal(struct report *report, size_t *track);
void tally_mark_flavor(struct report *report, const char *flavor, enum tally_flavor_sign sign);

/* What an invoice calls one unit of that quota. */
const char *tally_unit_of(const struct report *report, const char *flavor, const char *resource);

/* shares.c; the list is a new reference, or NULL if there is none to show */
void tally_borrowing(struct tally_entry *entry, const struct start_receipt *start, double unit_ms);
void tally_weights(struct report *report, const json_t *record);
json_t *tally_list_shares(struct report *report);

/* figures.c: a new reference */
json_t *tally_describe(struct tally *tally);
void tally_clear(struct tally *tally);
