/* The order in which Kueue tries the waiting work of one ClusterQueue. */
#pragma once

#include "base/compare.h"
#include "fleet/objects.h"

#include <string.h>

/* Negative if `a` comes first, and 0 if only their `uid` decides. */
static inline int fleet_compare_in_queue(const struct fleet_workload *a,
                                         const struct fleet_workload *b)
{
    ORDER_BY(b->priority, a->priority);
    ORDER_BY(a->requeued_at ?: a->object.created_at, b->requeued_at ?: b->object.created_at);
    return 0;
}

static inline bool fleet_is_queued_before(const struct fleet_workload *a,
                                          const struct fleet_workload *b)
{
    return (fleet_compare_in_queue(a, b) ?: strcmp(a->object.uid, b->object.uid)) < 0;
}
