/* What is left of the quota that tenants own, as work fills it.
 *
 * A tenant owns its nominal quota, and with its siblings that of each Cohort above it but the root,
 * as far as the borrowing limits on the way allow. Work draws on the nearest first.
 *
 * Firm work may also borrow Kubernetes' own resources, such as CPU and memory, from the *pool*: all
 * that Kueue would lend it, were every owner with a promise to use its whole quota, and every other
 * what it uses of its own now. Only other firm work takes from that. */
#pragma once

#include "plan/snapshot/cohort.h"

/* A part of some work that lies beyond its tenant's nominal quota. */
struct draw {
    const struct quota_node *from; /* a Cohort, or NULL for the pool */
    struct amount amount;
};
typedef LIST(struct draw) draw_list;

/* What work may have of the pool. */
enum pooling {
    POOL_NONE,
    POOL_NEW,
    POOL_KEPT, /* it runs or has a promise, so what other owners have begun to use is not set aside
                */
};

struct holdings;

/* Both are in the cohort's arena. The first has nothing taken. */
struct holdings *holdings_new(const struct cohort *cohort);
struct holdings *holdings_copy(const struct holdings *holdings);

/* What the tenant could still take. It leaves the holdings as they were. */
quantity_milli holdings_available(struct holdings *holdings, const struct tenant *tenant, size_t fr,
                                  enum pooling pooling);

/* Returns how much of the amount did not fit. `draws` may be NULL. A trial can undo it. */
quantity_milli holdings_take(struct holdings *holdings, const struct tenant *tenant,
                             struct amount amount, enum pooling pooling, draw_list *draws);
