/* What a policy's ConfigMap is told: the verdict on its text, and how its cohort stands. */
#pragma once

#include "plan/plan.h"

#include <jansson.h>

/* For a PLAN_VERDICT; a new reference. docs/policy.md describes it. */
json_t *control_status(const struct plan_write *write);

/* Adds an event for each way in which that differs from what the ConfigMap bears. */
void control_status_events(const struct plan_write *write, struct arena *arena,
                           plan_events *events);

/* A new reference: the status's `inForce`. NULL without a report of a policy. */
json_t *control_in_force(const struct plan_report *report);
