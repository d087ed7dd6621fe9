/* Agents whose job is over, and that wait to be dismissed. None can wait beyond its pod's grace. */
#include "plan/recall/recall.h"
#include "plan/snapshot/job.h"

/* How long an agent gets to see what another pod wrote as it exited. */
#define LAST_LOOK_MS (2 * SECOND_MS)

static bool waits(const struct fleet_pod *pod)
{
    return pod_is_live(pod) && pod->agent && pod->agent->exited_at && !pod->agent->dismissed;
}

/* A plain Pod has no controller to replace it. */
static bool must_be_replaced(const struct job *job, const struct fleet_pod *pod)
{
    return pod->agent->unfinished && !pod->object.deleted_by && job->workload &&
           !text_equal(job->workload->job.kind, "Pod");
}

static void dismiss(const struct cohort *cohort, const struct fleet_pod *pod)
{
    plan_write_to(cohort->plan, PLAN_TELL_AGENT, PLAN_FOR_EVICTION, &pod->agent->object)
        ->notice.dismisses = true;
}

/* The pod succeeds when its sidecar goes, so first its Job must be kept from counting it. Under
 * notice the eviction may yet do that, and gets half of the time there is. */
static void replace(const struct cohort *cohort, const struct job *job, const struct fleet_pod *pod)
{
    if (job->recall && !REACHED(cohort, pod->agent->exited_at + job->grace / 2))
        return;

    struct plan_write *write =
        plan_write_to(cohort->plan, pod->tracked ? PLAN_UNTRACK_POD : PLAN_DELETE_POD,
                      PLAN_FOR_EVICTION, &pod->object);
    write->grace_seconds = 1;
    if (!pod->tracked)
        ARENA_ADD(cohort->arena, &write->events,
                  {"PodReplaced", "it may have exited in answer to a notice", PLAN_LOG_ONLY});
}

static bool is_being_evicted(const struct cohort *cohort, const struct job *job)
{
    const struct reclaim_receipt *recall = job->recall ? &job->recall->record : NULL;

    return recall && recall->notice_at &&
           (recall->phase != PHASE_WARNED || job->state != JOB_ADMITTED ||
            REACHED(cohort, recall->evict_at));
}

void exits_plan(const struct cohort *cohort, const struct job *job)
{
    LIST_EACH(pod, &job->pods) {
        if (!waits(*pod))
            continue;
        if (must_be_replaced(job, *pod))
            replace(cohort, job, *pod);
        else if (!is_being_evicted(cohort, job))
            dismiss(cohort, *pod);
    }
}

/* One rank may save for all while the others have long exited, and each pod must report it. */
static bool may_yet_save(const struct recall *recall)
{
    instant_ms last_exit = TIME_UNSET;

    LIST_EACH(pod, &recall->job->pods) {
        const struct fleet_agent *agent = (*pod)->agent;

        if (!agent || !agent->notice.id || !(*pod)->declares_checkpoint)
            continue;
        if (pod_is_live(*pod) && !agent->exited_at && !pod_is_cut_off(*pod))
            return true;
        last_exit = GREATER(last_exit, agent->exited_at);
    }
    return !reports_are_alike(&recall->draft) && !REACHED(recall->cohort, last_exit + LAST_LOOK_MS);
}

void exits_dismiss_evicted(const struct recall *recall)
{
    if (may_yet_save(recall))
        return;
    LIST_EACH(pod, &recall->job->pods)
        if (waits(*pod) && !must_be_replaced(recall->job, *pod))
            dismiss(recall->cohort, *pod);
}
