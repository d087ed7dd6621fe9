/* Inside the control: the bodies of the writes for canaries. Each returns a new reference. */
#pragma once

#include "plan/plan.h"

#include <jansson.h>

json_t *control_canary_pod(const struct plan_write *write);

/* The value of a node's annotation. */
json_t *control_canary_proof(const struct fleet_proof *proof);
