/* What a class says of the flavors, topology and sharing of its work. */
#pragma once

#include "plan/snapshot/job.h"

/* Whether work of the class, which may be NULL, may use it. Only the policy's resources count. */
bool class_allows(const struct policy_class *class, const struct flavor_resource *fr);

/* Why the quota that waiting work has, or would get, breaks its class; no reason if it does not. */
struct why class_fit_check(const struct cohort *cohort, const struct job *job,
                           const amounts *demand);
