#include "plan/assume.h"

static bool is_promoted(const struct start_receipt *receipt)
{
    return receipt->runs.count && LIST_LAST(&receipt->runs)->promoted_at;
}

struct plan_assumption plan_assumption_of(const struct plan_write *write)
{
    if (write->action == PLAN_HOLD)
        return (struct plan_assumption){ASSUME_HELD, write->object->uid};
    if (write->action == PLAN_ANSWER)
        return (struct plan_assumption){ASSUME_READY, write->object->uid};
    if (write->action == PLAN_RECLAIM_RECEIPT && !write->object)
        return (struct plan_assumption){ASSUME_RECALLED, write->recall->subject.workload_uid};
    if (write->action == PLAN_RECLAIM_RECEIPT && write->recall->phase == PHASE_WITHDRAWN &&
        ((const struct fleet_reclaim_receipt *)write->object)->record.phase != PHASE_WITHDRAWN)
        return (struct plan_assumption){ASSUME_WITHDRAWN, write->recall->subject.workload_uid};
    if (write->action == PLAN_START_RECEIPT && write->object && is_promoted(write->start) &&
        !is_promoted(&((const struct fleet_start_receipt *)write->object)->record))
        return (struct plan_assumption){ASSUME_PROMOTED, write->start->subject.workload_uid};
    return (struct plan_assumption){0};
}

void plan_assume(struct fleet *fleet, struct plan_assumption assumption, bool in_flight)
{
    struct fleet_work *work = fleet_work(fleet, assumption.work_uid);

    if (!work)
        return;
    if (assumption.what == ASSUME_RECALLED)
        work->recall_in_flight = in_flight;
    else if (assumption.what == ASSUME_WITHDRAWN)
        work->withdrawal_in_flight = in_flight;
    else if (assumption.what == ASSUME_PROMOTED)
        work->promotion_in_flight = in_flight;
    else if (in_flight)
        work->assumed = assumption.what == ASSUME_HELD ? FLEET_ASSUME_HELD : FLEET_ASSUME_READY;
    else
        work->assumed = FLEET_ASSUME_NOTHING;
}
