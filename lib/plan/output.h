/* Adding to a plan. */
#pragma once

#include "plan/plan.h"

/* Appends a write to an object that exists, for the caller to fill in before it adds another. */
struct plan_write *plan_write_to(struct plan *plan, enum plan_action action,
                                 enum plan_urgency urgency, const struct fleet_object *object);

/* The same by name. `object` may be NULL. */
struct plan_write *plan_write_named(struct plan *plan, enum plan_action action,
                                    enum plan_urgency urgency, const struct fleet_object *object,
                                    const char *ns, const char *name);

/* Whether `time` has come. If it has not, the plan wakes then, so no test of time is forgotten. */
bool plan_reached(struct plan *plan, instant_ms now, instant_ms time);
