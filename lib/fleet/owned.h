/* How much quota a ClusterQueue owns. */
#pragma once

#include "fleet/fleet.h"

/* Of one of its quotas: the nominal quota, and what it may draw on the Cohorts between it and the
 * root, within the borrowing limits on the way.
 */
quantity_milli fleet_quota_owned(const struct fleet_scope *scope, const struct fleet_queue *queue,
                                 const struct fleet_quota *quota);
