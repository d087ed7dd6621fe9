/* What a cohort could still start, and how far its present work has got.
 *
 * It is worked out on demand, from the planner's own first steps and with its own bound, and leaves
 * no write behind. docs/reference/capacity.md says what each figure means. Like a plan, a report
 * points into the fleet: use it before the fleet changes. */
#pragma once

#include "fleet/fleet.h"

#define SUPPLY_UNKNOWN (-1)

/* A job of `pods` alike, each with `units` of one of the policy's resources. */
struct supply_shape {
    int64_t pods, units;
};
typedef LIST(struct supply_shape) supply_shapes;

struct supply_shape_text {
    char text[48];
};
struct supply_shape_text supply_shape_format(struct supply_shape shape); /* "4x8" */

struct supply_query {
    supply_shapes shapes; /* if none: one unit, one whole node, and four whole nodes */
    const char *class_name, *flavor, *tenant; /* NULL for all */
    bool by_tenant;                           /* a row for each, instead of one for all together */
    bool unattended;                          /* no reclaimd leads, so nothing passes the gate */

    /* Of each pod. */
    fleet_requests requests; /* beside its units */
    fleet_tolerations tolerations;
    duration_ms grace;
};

#define SUPPLY_USUAL_GRACE_MS (30 * SECOND_MS)

/* How many jobs of one shape could start. Each figure includes the ones before it. */
struct supply_starts {
    struct supply_shape shape;
    int64_t now;
    int64_t within_promise; /* SUPPLY_UNKNOWN for a class without one */
    int64_t after_recall;
    instant_ms by;     /* when all of those would have started; unset if recalls add none */
    const char *limit; /* a constant: what keeps one more from starting now */
};

/* One class on one flavor. Rows share nodes and quota, so they do not add up. */
struct supply_row {
    const char *class_name, *flavor, *resource;
    const char *tenant; /* NULL for all that may use the class, submitting together */
    bool sliced;        /* its units are time slices */
    quantity_milli advertised;
    quantity_milli validated, proven; /* SUPPLY_UNKNOWN if no node has a result */
    quantity_milli idle, within_quota;
    LIST(struct supply_starts) starts;
};

#define SUPPLY_SLICE "Slice"

static inline const char *supply_unit_name(bool sliced)
{
    return sliced ? SUPPLY_SLICE : "Device";
}

struct supply_gap {
    const char *reason;
    enum receipt_owner owner;
    const char *example; /* one workload's message, or NULL */
    size_t workloads;
};

/* Where the unfinished workloads of one class are. */
struct supply_funnel {
    const char *class_name; /* "" for work that has none */
    struct supply_stage {
        size_t workloads;
        LIST(struct supply_gap) gaps; /* why they go no further; largest first */
    } stages[STAGE_STARTED + 1];
};

struct supply_quota {
    const char *flavor, *resource;
    bool sliced;
    quantity_milli nominal, owned, borrowed; /* the last two by admitted work */
};

struct supply_report {
    struct arena arena;
    bool enforcing, paused;
    LIST(struct supply_row) rows;
    LIST(struct supply_funnel) funnels;
    LIST(struct supply_quota) quotas; /* of the policy's resources */
    instant_ms oldest_hold;           /* or TIME_NEVER */
    instant_ms oldest_eviction;       /* likewise, of the holds that Kueue has not acted on */
};

/* Reports on one scope of a divided fleet, which must have a policy. Overwrites `report`. */
void supply_measure(struct fleet *fleet, const struct fleet_scope *scope,
                    const struct supply_query *query, instant_ms now, struct supply_report *report);

/* For CLEANUP too. */
void supply_report_clear(struct supply_report *report);
