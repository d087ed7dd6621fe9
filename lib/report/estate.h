/* Inside a report: for each root cohort, who owned what and who used what, over time. They can be
 * laid over each other only once every record has been read. */
#pragma once

#include "receipt/quota_log.h"
#include "receipt/quota_spans.h"

#include <uthash.h>

/* What some owner's use rose or fell by. There are two or more for each run, so it is small. */
struct estate_step {
    uint32_t second, owner;
    int64_t by;
};

/* One resource of one flavor. */
struct estate_pool {
    const char *flavor, *resource;
    LIST(struct estate_step) steps; /* not in the arena */
};

struct estate_owner {
    const char *name;
    const char *account; /* on its receipts */
    uint32_t index;
    UT_hash_handle hh;
};

/* A quota log, or a QuotaRecord that has none and so no `began_at`. It holds from its `whole_from`
 * until the next era's. */
struct estate_era {
    struct quota_log log;
    instant_ms seen_at;     /* the time of the latest record that has it */
    instant_ms known_until; /* a change before then would have made another record */
    struct arena arena;
};

struct estate {
    const char *cohort;
    LIST(struct estate_era) eras;
    struct quota_spans spans; /* that the eras must cover; in no order */
    LIST(struct estate_pool) pools;
    struct estate_owner *by_name;
    LIST(struct estate_owner *) owners;
    bool lacks_use;   /* a receipt of it was left out, or cut short */
    size_t open_runs; /* of all its tenants, that count up to the period's end */
    UT_hash_handle hh;
};

struct report;
struct tally_entry;

/* estate.c */

struct estate *estate_of(struct report *report, const char *cohort);
struct estate_owner *estate_owner(struct report *report, struct estate *estate, const char *name);
struct estate_pool *estate_pool(struct report *report, struct estate *estate, const char *flavor,
                                const char *resource);
void estate_clear_all(struct report *report);

/* Takes the era's arena. */
void estate_add_era(struct report *report, const char *cohort, struct estate_era era);

void estate_add_span(struct report *report, const char *cohort, struct quota_span span);

/* Puts the eras in order, gives each amount in them a pool, and says what keeps the quota from
 * being billed whole. Returns up to when it is known. */
instant_ms estate_review(struct report *report, struct estate *estate);

/* When the first price was stated, or TIME_NEVER. */
instant_ms estate_priced_from(const struct report *report);

/* Of the cohorts in which the report bills quota. */
size_t estate_open_runs(const struct report *report);

/* estate_use.c */

/* Of a StartReceipt, whether or not it is of the report's tenant. */
void estate_add_use(const struct tally_entry *entry, const struct start_receipt *start);

/* tenants.c */

/* Posts each owner's charge and credit for the period, and returns the summary's `tenants`, as a
 * new reference. */
json_t *estate_settle_all(struct report *report);
