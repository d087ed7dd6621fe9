/* Under fairSharing, victims come from the highest share first. */
#pragma once

#include "plan/rules/victim_order.h"

/* Reorders victims that are sorted by their costs, and adds their tenants' shares to those. Each
 * tenant's own order stands. */
void share_order_sort(const struct cohort *cohort, victim_order *victims);
