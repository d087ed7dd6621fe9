#include "plan/receipts/obstacles.h"

#include "fleet/health.h"
#include "plan/decide/stalls.h"

#include <inttypes.h>

/* A new volume is bound, and a controller's gate lifted, in about this long. */
#define SETTLING_MS (10 * SECOND_MS)

static struct why explain_pod(const struct cohort *cohort, const struct fleet_pod *pod)
{
    static const char *const words[] = {
        [FLEET_GATED] = "has a scheduling gate",
        [FLEET_NO_VOLUME] = "needs a PersistentVolumeClaim that is missing or not bound",
        [FLEET_OTHER_SCHEDULER] = "names a scheduler that does not answer",
        [FLEET_UNMOUNTED] = "waits for volumes that include a Secret or a ConfigMap",
    };
    instant_ms since = pod->placed_at ?: pod->object.created_at;
    bool unproven = pod->obstacle == FLEET_OTHER_SCHEDULER || pod->obstacle == FLEET_UNMOUNTED;

    if (!pod->obstacle || (pod->host && (pod_is_cut_off(pod) || fleet_host_failure(pod->host))) ||
        !REACHED(cohort, since + (unproven ? STALL_MS : SETTLING_MS)))
        return (struct why){0};
    return (struct why){REASON_OBSTRUCTED, OWNER_TENANT,
                        SAY(cohort, "pod %s %s", pod->object.name, words[pod->obstacle]),
                        .since = since};
}

/* A pod that is refused leaves no trace but an Event on its job. */
static struct why explain_absence(const struct cohort *cohort, const struct job *job)
{
    pod_list pods = job_pod_history(cohort, job);
    instant_ms since = job->workload->admitted_at;
    int64_t missing = 0;

    LIST_EACH(set, &job->workload->pod_sets)
        missing += set->count;
    LIST_EACH(pod, &pods) {
        if (pod_is_live(*pod) && (*pod)->object.deleted_by)
            return (struct why){0}; /* its replacement may be waiting for it */
        missing -= pod_is_live(*pod);
        since = GREATER(since, GREATER((*pod)->object.created_at, (*pod)->tenure.until));
    }
    if (missing <= 0 || !REACHED(cohort, since + STALL_MS))
        return (struct why){0};
    return (struct why){REASON_OBSTRUCTED, OWNER_TENANT,
                        SAY(cohort,
                            "its job has not created %" PRId64 " of its pods, as when its "
                            "namespace's ResourceQuota refuses them; see the job's events",
                            missing),
                        .since = since};
}

static bool has_begun(const struct job *job, const struct fleet_pod_set *set)
{
    LIST_EACH(pod, &job->pods)
        if (text_equal((*pod)->pod_set, set->name) && (pod_is_live(*pod) || (*pod)->succeeded))
            return true;
    return false;
}

/* All the pods that it has asked for run, as while a JobSet is at its initializer. */
static struct why explain_own_step(const struct cohort *cohort, const struct job *job)
{
    instant_ms since = TIME_UNSET;

    if (job->workload->pod_sets.count < 2)
        return (struct why){0};
    LIST_EACH(pod, &job->pods) {
        if (!pod_is_live(*pod))
            continue;
        if (!(*pod)->started_at || (*pod)->object.deleted_by)
            return (struct why){0};
        since = GREATER(since, (*pod)->started_at);
    }
    LIST_EACH(set, &job->workload->pod_sets)
        if (since && set->count && !has_begun(job, set) && REACHED(cohort, since + REACTION_MS))
            return (struct why){REASON_OBSTRUCTED, OWNER_TENANT,
                                SAY(cohort,
                                    "its job has not yet created the pods of %s, as when they wait "
                                    "for an earlier step",
                                    set->name ?: "a pod set"),
                                .since = since};
    return (struct why){0};
}

struct why obstacles_explain(const struct cohort *cohort, const struct job *job)
{
    LIST_EACH(pod, &job->pods) {
        struct why wait = (*pod)->object.deleted_by ? (struct why){0} : explain_pod(cohort, *pod);

        if (wait.reason)
            return wait;
    }
    if (job->placed_at)
        return (struct why){0};

    struct why wait = explain_own_step(cohort, job);
    return wait.reason ? wait : explain_absence(cohort, job);
}
