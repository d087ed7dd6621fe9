/* What a policy's ConfigMap is told: the verdict on its text, and how its cohort stands. */
#pragma once

#include "plan/plan.h"

#include <jansson.h>

/* For a PLAN_VERDICT; a new reference. docs/policy.md describes it. */
json_t *control_status(const struct plan_write *write);

/* The Event that a new status deserves, with its note in `arena`; no reason if it deserves none. */
struct plan_event control_status_event(const struct plan_write *write, struct arena *arena);

/* A new reference: the status's `inForce`. NULL without a report of a policy. */
json_t *control_in_force(const struct plan_report *report);
