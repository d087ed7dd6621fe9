/* A root cohort's quota log: who owned what, at which prices, and from when. The controller keeps
 * it in a ConfigMap, and each QuotaRecord has a copy. docs/reference/archive.md states its form.
 *
 * An owner is a ClusterQueue, or QUOTA_LOG_COHORT and the name of a Cohort. A change describes one
 * owner whole, until its next change. */
#pragma once

#include "receipt/schema.h"

#include <jansson.h>

#define QUOTA_LOG_LABEL "reclaimd.io/quota-log"
#define QUOTA_LOG_KEY "quota.json"
#define QUOTA_LOG_COHORT "cohort/"

struct quota_log_amount {
    const char *flavor, *resource;
    quantity_milli quantity;
    const char *lending_limit;          /* the operator's, as a quantity; NULL without one */
    const char *per_hour, *lent_credit; /* for one unit; NULL if it has no price */
};

struct quota_log_change {
    instant_ms time;
    const char *owner;
    enum receipt_mode mode; /* 0 if the owner has left the cohort, or the policy has ended */
    const char *parent;     /* the owner above it; NULL for the root */
    const char *account;    /* NULL for its own name */
    const char *currency;
    LIST(struct quota_log_amount) quota; /* of the policy's resources */
};
typedef LIST(struct quota_log_change) quota_log_changes;

struct quota_log {
    const char *cohort;
    instant_ms began_at;
    instant_ms whole_from;     /* later than that once old changes have been dropped */
    quota_log_changes changes; /* oldest first */
};

extern const struct receipt_schema quota_log_schema;

/* False if `text` is NULL or unreadable. */
bool quota_log_parse(const char *text, struct quota_log *log, struct arena *arena);

/* The log's next text, for the caller to free, given all present owners; their `time` is ignored.
 * A `text` that is NULL or unreadable begins a new log. Once it is longer than `most_bytes`, the
 * older half of what has been superseded is dropped. */
char *quota_log_advance(const char *text, const char *cohort, const quota_log_changes *owners,
                        instant_ms now, size_t most_bytes);

/* Whether it ends with no owner that is enforced or has a price, as once its policy has ended or
 * its cohort is detached. */
bool quota_log_is_closed(const struct quota_log *log);

bool quota_log_is_priced(const struct quota_log_change *change);

/* Whether a change at or after that time states a price. */
bool quota_log_has_prices(const struct quota_log *log, instant_ms since);

/* Since when some owner has had a price without a break, or TIME_UNSET if none has one now. */
instant_ms quota_log_priced_since(const struct quota_log *log);
