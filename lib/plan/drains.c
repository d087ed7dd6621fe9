/* Cordons each node whose planned drain is due, and forgets the plan once it is over. */
#include "fleet/planned_drains.h"
#include "plan/output.h"

void plan_drains(const struct fleet *fleet, instant_ms now, struct plan *plan)
{
    LIST_EACH(each, &fleet->planned_drains) {
        const struct fleet_node *node = *each;

        if (!fleet_drain_stands(node, now))
            plan_write_to(plan, PLAN_END_DRAIN, PLAN_FOR_RECORD, &node->object);
        else if (!node->drain.begun && plan_reached(plan, now, node->drain.at))
            plan_write_to(plan, PLAN_BEGIN_DRAIN, PLAN_FOR_NOTICE, &node->object);
    }
}
