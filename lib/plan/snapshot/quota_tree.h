/* Quota as Kueue counts it, with the operator's limits and no fences. */
#pragma once

#include "plan/snapshot/cohort.h"

#define NO_FLAVOR_RESOURCE SIZE_MAX

size_t flavor_resource_find(const struct cohort *cohort, const char *flavor, const char *resource);
const struct tenant *tenant_find(const struct cohort *cohort, const char *queue); /* or the stray */

/* Whether they are one tenant, or bill one `account`. */
bool tenants_share_account(const struct tenant *a, const struct tenant *b);

/* The ledger `used`: what work with quota uses at a node of the tree, and what the steps so far
 * expect to get some. */
static inline quantity_milli *quota_used(const struct cohort *cohort, const struct quota_node *node,
                                         size_t fr)
{
    return &cohort->used[node->index * cohort->flavor_resources.count + fr];
}

/* The room that Kueue would find for the tenant now, which is negative under an overdraft. */
quantity_milli quota_available(const struct cohort *cohort, const struct tenant *tenant, size_t fr);
bool quota_has_room(const struct cohort *cohort, const struct tenant *tenant, size_t fr,
                    quantity_milli quantity);
bool quota_fits(const struct cohort *cohort, const struct tenant *tenant, const amounts *demand);

void quota_take(const struct cohort *cohort, const struct tenant *tenant, const amounts *usage);
void quota_free(const struct cohort *cohort, const struct tenant *tenant, const amounts *usage);

/* The same from any node, and with either sign. */
void quota_count(const struct cohort *cohort, const struct quota_node *node, struct amount amount);

static inline quantity_milli quota_borrowing_limit(const struct quota_share *share)
{
    return share->ceiling == FLEET_NO_LIMIT ? QUANTITY_MAX << 32 : share->ceiling - share->subtree;
}

/* What passes up to a node's parent when its usage grows by `change` from `before`. */
static inline quantity_milli quota_overflow(const struct quota_share *share, quantity_milli before,
                                            quantity_milli change)
{
    return GREATER(before + change, share->unshared) - GREATER(before, share->unshared);
}

void amounts_add(struct arena *arena, amounts *list, size_t fr, quantity_milli quantity);
quantity_milli amounts_of(const amounts *list, size_t fr);
bool amounts_overlap(const amounts *a, const amounts *b);
receipt_amounts amounts_named(const struct cohort *cohort, const amounts *list);
