/* What a plan must know of the writes that earlier plans have on their way.
 *
 * A write carries its own object's version, which orders it only against other writes to that
 * object. A recall spans two, the Workload and the receipt, and either a hold or a withdrawal ends
 * its notice. Decided on different views, both would land. So each is taken as done from when it is
 * sent until its outcome is known, and the other is not decided meanwhile. */
#pragma once

#include "plan/plan.h"

struct plan_assumption {
    enum {
        ASSUME_NOTHING,
        ASSUME_READY,
        ASSUME_HELD,
        ASSUME_RECALLED,
        ASSUME_WITHDRAWN,
        ASSUME_PROMOTED
    } what;
    const char *work_uid; /* NULL if nothing is assumed */
    fleet_place place;    /* an answer's */
};

/* It lives in `arena`, which must last until the write's outcome is known. */
struct plan_assumption plan_assumption_of(const struct plan_write *write, struct arena *arena);

/* Whoever sends a write calls this as it goes, and again once its outcome is in the fleet. */
void plan_assume(struct fleet *fleet, struct plan_assumption assumption, bool in_flight);
