/* maxRecalledPerHour. Recalls for fair shares are counted apart from the rest, and wait rather than
 * exceed it, or a borrower could pause its cohort. */
#pragma once

#include "plan/rules/eviction_rules.h"

/* Whether it counts now. */
bool hourly_limit_counts(const struct cohort *cohort, const struct reclaim_receipt *record);

/* The first limit that recalls of one of the two kinds would exceed, with these new victims; or
 * NULL. `total` is what they would reach. */
const struct policy_amount *hourly_limit_exceeded(const struct cohort *cohort,
                                                  const victim_list *victims, bool for_shares,
                                                  quantity_milli *total);
