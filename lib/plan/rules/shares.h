/* Each tenant's and each cohort's share of what is lent, under fairSharing.
 *
 * As in Kueue, a node of the quota tree is measured by its dominant resource: what it borrows of
 * that, over all that its parent could lend it, over its weight. Two tenants are compared where
 * their ways to the root meet. With a half-life, a share is the mean of that and of its past
 * average: it is what the average will be after one more half-life, if nothing changes.
 *
 * Without fairSharing all shares are equal, and a node that would borrow more is above them. So
 * only one that would not borrow at all has a better right than others, which is
 * hierarchicalReclaim. */
#pragma once

#include "plan/rules/eviction_rules.h"

/* The arrays are by the index of a quota node. Uses are in thousandths, and have no weight. */
struct shares {
    double *weights;
    double *present; /* of admitted work alone */
    double *past;
    struct share_resources *resources;
};

/* NULL without fairSharing. */
const struct shares *shares_measure(const struct cohort *cohort);

/* Its use, past and present, before its weight. */
double share_use(const struct cohort *cohort, const struct quota_node *node);

/* By the ledger `used`. */
double share_of(const struct cohort *cohort, const struct quota_node *node);

/* The same, were a tenant at or beneath the node to lose `usage`. */
double share_without(const struct cohort *cohort, const struct quota_node *node,
                     const struct tenant *tenant, const amounts *usage);

/* And were it to get `demand`. Below all others if the node would borrow none of that. */
double share_with(const struct cohort *cohort, const struct quota_node *node,
                  const struct tenant *tenant, const amounts *demand);

/* The two children of one cohort that two different tenants are, or are beneath. */
struct rivals {
    const struct quota_node *first, *second;
};
struct rivals shares_rivals(const struct tenant *first, const struct tenant *second);

/* Negative if `a` has the lower share. */
int shares_compare(const struct cohort *cohort, const struct tenant *a, const struct tenant *b);

/* The place in the cohort's `quota_nodes` of one that the history names, or NULL. */
const struct quota_node *shares_node_of(const struct cohort *cohort, const struct fleet_use *use);
