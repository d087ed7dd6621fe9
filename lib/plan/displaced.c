/* Writes each open receipt that was deleted, or is about to be, again as it stands. */
#include "plan/output.h"

void plan_displaced(const struct fleet *fleet, struct plan *plan)
{
    *plan = (struct plan){.wake_at = TIME_NEVER};
    LIST_EACH(each, &fleet->displaced) {
        const struct fleet_object *object = *each;

        if (!fleet_needs_new_place(fleet, object))
            continue;
        /* The next step of a recall waits for this write. */
        if (object->kind == FLEET_START_RECEIPT)
            plan_write_to(plan, PLAN_START_RECEIPT, PLAN_FOR_GATE, object)->start =
                &((const struct fleet_start_receipt *)object)->record;
        else
            plan_write_to(plan, PLAN_RECLAIM_RECEIPT, PLAN_FOR_NOTICE, object)->recall =
                &((const struct fleet_reclaim_receipt *)object)->record;
    }
}
