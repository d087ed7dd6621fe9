#include "plan/snapshot/volumes.h"

#include "fleet/volumes.h"

struct why volumes_awaited(const struct cohort *cohort, const struct job *job)
{
    const char *ns = job->workload->object.ns, *missing = NULL;
    bool refused = false;

    LIST_EACH(set, &job->workload->pod_sets)
        if (set->count)
            missing = missing ?: fleet_missing_volume(cohort->fleet, ns, &set->volume_claims);
    LIST_EACH(pod, &job->pods)
        if (pod_awaits_node(*pod)) {
            missing = missing ?: fleet_missing_volume(cohort->fleet, ns, &(*pod)->volume_claims);
            refused |= (*pod)->obstacle == FLEET_NO_VOLUME;
        }
    if (!missing)
        return refused ? why_of(REASON_NO_VOLUME) : (struct why){0};
    return why_worded(
        REASON_NO_VOLUME,
        SAY(cohort, "its PersistentVolumeClaim %.253s is missing or not bound", missing), NULL);
}
