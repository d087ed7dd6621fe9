/* A policy: the classes that one root cohort sells, and the tenants who may use them.
 *
 * A policy is immutable once parsed, and owns everything it points to. Strings that were not
 * stated are NULL. policy/parse.h makes one. */
#pragma once

#include "base/arena.h"
#include "base/list.h"
#include "base/quantity.h"
#include "base/time.h"

enum policy_mode { POLICY_OBSERVE, POLICY_ENFORCE };
enum policy_on_exposure { POLICY_EXPOSURE_ALERT, POLICY_EXPOSURE_RECALL };
enum policy_checkpoint {
    POLICY_CHECKPOINT_NONE,
    POLICY_CHECKPOINT_OPTIONAL,
    POLICY_CHECKPOINT_REQUIRED,
};
enum policy_untested {
    POLICY_UNTESTED_UNSTATED,
    POLICY_UNTESTED_DRILL,
    POLICY_UNTESTED_DENY,
    POLICY_UNTESTED_ALLOW,
};
enum policy_payer { POLICY_PAYER_BORROWER, POLICY_PAYER_PROVIDER };
enum policy_sharing { POLICY_SHARING_NONE, POLICY_SHARING_TIME_SLICED };

typedef LIST(const char *) policy_names;

struct policy_amount {
    const char *resource;
    quantity_milli quantity;
};
typedef LIST(struct policy_amount) policy_amounts;

struct policy_promise {
    duration_ms start_within;
    duration_ms start_allowance; /* at most start_within */
    int64_t late_credit_percent;
    duration_ms late_credit_limit; /* TIME_NEVER unless stated */
};

struct policy_yield {
    duration_ms notice;
    duration_ms min_runtime;
    enum policy_checkpoint checkpoint;
    enum policy_untested untested;
    enum policy_payer restart_paid_by;
    int64_t saver_discount_percent; /* up to 100; with 0, known savers are like any other work */
};

struct policy_price {
    const char *resource;
    const char *flavor;              /* NULL for any */
    int64_t per_hour_micro;          /* millionths of the currency, for one unit */
    int64_t borrowed_per_hour_micro; /* the same, unless the class states another */
};

/* For an hour of one unit of nominal quota. */
struct policy_quota_price {
    const char *resource;
    const char *flavor;        /* NULL for any */
    int64_t per_hour_micro;    /* whether or not it is used */
    int64_t lent_credit_micro; /* while another account uses it */
};
typedef LIST(struct policy_quota_price) policy_quota_prices;

/* A class is also the terms that a receipt records, so it stands on its own. */
struct policy_class {
    const char *name;
    policy_names flavors;
    const char *topology;
    bool pair_canary; /* only with `topology`; no part of the terms */
    enum policy_sharing sharing;
    bool promises; /* never together with `yields` */
    bool yields;
    struct policy_promise promise;
    struct policy_yield yield;
    LIST(struct policy_price) prices;
    const char *currency; /* the policy's */
};

struct policy_booking {
    const char *name;
    instant_ms at;
    duration_ms wait;
    const char *flavor;
    policy_amounts resources;
};

struct policy_tenant {
    const char *cluster_queue;
    const char *account;
    LIST(const struct policy_class *) classes; /* the first is the default; may be empty */
    LIST(struct policy_booking) bookings;
    bool displaces;                   /* its own withinClusterQueue, or else the policy's */
    policy_quota_prices quota_prices; /* likewise */
};

/* Gives a class to the Slurm jobs that have all that it states. */
struct policy_slurm_rule {
    const struct policy_class *class;
    const char *account, *qos, *reservation;
    policy_names users; /* if empty, the policy says that Slurm's accounting vouches for the rest */
};

struct policy {
    struct arena arena; /* holds all that it points to */
    const char *cohort;
    enum policy_mode mode;
    policy_names resources; /* never empty */
    const char *currency;
    policy_quota_prices quota_prices;
    const struct policy_class *default_class; /* or NULL */
    bool recalls_preexisting;
    duration_ms preexisting_notice;
    enum policy_on_exposure on_exposure;
    policy_amounts max_recalled_per_hour;
    bool displaces; /* withinClusterQueue is LowerPriority */
    bool reclaims_by_hierarchy;
    bool shares_fairly;
    duration_ms half_life;               /* of past use; with 0, only what is borrowed now counts */
    LIST(struct policy_class *) classes; /* never empty */
    LIST(struct policy_tenant) tenants;
    LIST(struct policy_slurm_rule) slurm_rules; /* the first that matches applies */
};

void policy_free(struct policy *policy);
DEFINE_CLEANUP(struct policy *, policy_free)

/* The classes that a ClusterQueue may use, its default first: those listed for it, else the
 * policy's defaultClass, else none. The array is the policy's. */
const struct policy_class *const *policy_classes_of(const struct policy *policy,
                                                    const char *cluster_queue, size_t *count);

/* The same, given its entry under `tenants`, or NULL if it has none. */
const struct policy_class *const *
policy_classes_for(const struct policy *policy, const struct policy_tenant *tenant, size_t *count);

/* The hourly price of one unit: that for the flavor, else that for any flavor, else 0. */
int64_t policy_price_micro(const struct policy_class *class, const char *resource,
                           const char *flavor);

/* The same, while it is borrowed. */
int64_t policy_borrowed_price_micro(const struct policy_class *class, const char *resource,
                                    const char *flavor);

/* That for the flavor, else that for any flavor, else all zeroes. */
struct policy_quota_price policy_quota_price_of(const policy_quota_prices *prices,
                                                const char *resource, const char *flavor);

/* Whether it is among the policy's `resources`. */
bool policy_counts(const struct policy *policy, const char *resource);

/* Whether the class lists the flavor, or lists none. */
bool policy_class_lists_flavor(const struct policy_class *class, const char *flavor);

/* How long a class that promises can wait for its capacity. */
static inline duration_ms policy_horizon(const struct policy_class *class)
{
    return class->promise.start_within - class->promise.start_allowance;
}

/* Whether its work is firm within its tenant's quota, and borrows above it. `class` may be NULL. */
static inline bool policy_bursts(const struct policy_class *class)
{
    return class && class->promises && class->yields;
}

/* `class` may be NULL. */
static inline bool policy_requires_checkpoint(const struct policy_class *class)
{
    return class && class->yields && class->yield.checkpoint == POLICY_CHECKPOINT_REQUIRED;
}

/* `class` may be NULL. */
static inline bool policy_discounts(const struct policy_class *class)
{
    return class && class->yields && class->yield.saver_discount_percent;
}

const char *policy_mode_name(enum policy_mode mode);
