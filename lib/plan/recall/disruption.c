/* Kueue evicts a Job by suspending it, and the pods' exits then look like any failure. */
#include "plan/recall/recall.h"

bool eviction_mark_pods(const struct recall *recall)
{
    bool done = true;

    LIST_EACH(pod, &recall->job->pods)
        if ((*pod)->of_batch_job && !(*pod)->disrupted && pod_is_live(*pod) &&
            !(*pod)->object.deleted_by) {
            plan_write_to(recall->cohort->plan, PLAN_MARK_POD, PLAN_FOR_EVICTION, &(*pod)->object);
            done = false;
        }
    return done;
}
