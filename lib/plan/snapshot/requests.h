/* Which of the operator's requests to recall work still stand. */
#pragma once

#include "plan/snapshot/job.h"

/* The one that stands for the job now, or NULL. It is good for one run, and a drain's only while
 * that has a pod on one of its nodes that is still cordoned. A planned drain makes one
 * for each job on its node, just in time for that job's notice. */
const struct fleet_recall_request *requests_find(const struct cohort *cohort,
                                                 const struct job *job);

/* Whether work that yields could start on the node now, and be gone for its planned drain. */
bool requests_leave_time(const struct cohort *cohort, const struct job *job,
                         const struct fleet_node *node);

/* Plans the write that removes those which are spent, so that none can come to stand again. */
void requests_plan(const struct cohort *cohort);
