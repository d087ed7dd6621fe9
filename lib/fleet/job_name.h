/* The name that a user gave a job, which is not always that of its Workload's owner. */
#pragma once

#include "fleet/fleet.h"
#include "fleet/job_kinds.h"

/* Sets the job in a receipt's subject. A Deployment is known only through its pod, so a Pod's name
 * may become its Deployment's later; any other name is kept. The strings are the fleet's.
 * Without a `fleet`, no pod is looked for. */
void fleet_name_job(const struct fleet *fleet, const struct fleet_workload *workload,
                    struct receipt_subject *subject);

static inline bool fleet_subject_is(const struct receipt_subject *subject,
                                    enum fleet_job_trait trait)
{
    return fleet_job_kind_is(subject->job_api_version, subject->job_kind, trait);
}
