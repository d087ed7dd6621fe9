/* The work that holds a cohort's devices, as the planner sees it, for `recall` and `drain`. */
#pragma once

#include "plan/plan.h"

struct plan_running {
    const struct fleet_work *work;
    LIST(const struct fleet_pod *) pods; /* those that have not ended */
    int64_t attempt;
    instant_ms ends_at;         /* by its maximum execution time, or TIME_NEVER */
    instant_ms soonest_gone_at; /* by a recall, with the notice that is asked for so far */
    bool yields;                /* so it has a notice of its own */
    bool spared;
    bool leaving; /* already */
    bool stuck;   /* it should have left */
};

struct plan_census {
    struct plan plan; /* owns the lists */
    bool enforcing, paused;
    LIST(struct plan_running) jobs;
};

/* It points into the fleet. */
struct plan_census plan_census_take(struct fleet *fleet, const struct fleet_scope *scope,
                                    instant_ms now);
void plan_census_clear(struct plan_census *census); /* for CLEANUP too */
