/* The scheduler makes room for a pod by deleting those of lower priority, with no notice and
 * whatever their class. Any later pod of a loan could do that to firm work. */
#pragma once

#include "plan/quota/fit.h"

/* By `fr`, the lowest priority of the firm pods that use it. They are found when first needed. */
struct pod_priorities {
    int64_t *lowest_firm;
};

/* Whether this waiting job's pods could preempt firm work that has the same devices. */
bool pod_priority_threatens(const struct cohort *cohort, struct pod_priorities *priorities,
                            const struct job *job);
