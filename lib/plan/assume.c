#include "plan/assume.h"

#include "fleet/marks.h"

static bool is_promoted(const struct start_receipt *receipt)
{
    return receipt->runs.count && LIST_LAST(&receipt->runs)->promoted_at;
}

static struct plan_assumption assumption_of(const struct plan_write *write)
{
    if (write->action == PLAN_HOLD)
        return (struct plan_assumption){ASSUME_HELD, .work_uid = write->object->uid};
    if (write->action == PLAN_ANSWER)
        return (struct plan_assumption){ASSUME_READY, write->object->uid, write->place};
    if (write->action == PLAN_RECLAIM_RECEIPT && !write->object)
        return (struct plan_assumption){ASSUME_RECALLED,
                                        .work_uid = write->recall->subject.workload_uid};
    if (write->action == PLAN_RECLAIM_RECEIPT && write->recall->phase == PHASE_WITHDRAWN &&
        ((const struct fleet_reclaim_receipt *)write->object)->record.phase != PHASE_WITHDRAWN)
        return (struct plan_assumption){ASSUME_WITHDRAWN,
                                        .work_uid = write->recall->subject.workload_uid};
    if (write->action == PLAN_START_RECEIPT && write->object && is_promoted(write->start) &&
        !is_promoted(&((const struct fleet_start_receipt *)write->object)->record))
        return (struct plan_assumption){ASSUME_PROMOTED,
                                        .work_uid = write->start->subject.workload_uid};
    return (struct plan_assumption){0};
}

struct plan_assumption plan_assumption_of(const struct plan_write *write, struct arena *arena)
{
    struct plan_assumption assumption = assumption_of(write);

    assumption.work_uid = arena_strdup(arena, assumption.work_uid);
    assumption.place = fleet_place_copy(arena, assumption.place);
    return assumption;
}

void plan_assume(struct fleet *fleet, struct plan_assumption assumption, bool in_flight)
{
    struct fleet_work *work = fleet_work(fleet, assumption.work_uid);

    if (!work)
        return;
    if (assumption.what == ASSUME_READY)
        work->assumed_place = in_flight ? assumption.place : (fleet_place){0};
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
