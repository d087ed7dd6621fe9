/* Tells pods and agents of a notice, and of its withdrawal. */
#include "plan/recall/recall.h"
#include "plan/snapshot/job.h"

static bool runs_on(const struct fleet_pod *pod)
{
    return pod_is_live(pod) && !pod->object.deleted_by;
}

static void tell(const struct cohort *cohort, enum plan_action action,
                 const struct fleet_object *object, struct plan_notice notice)
{
    plan_write_to(cohort->plan, action, PLAN_FOR_NOTICE, object)->notice = notice;
}

/* Were notice to wait for every pod, a borrower could put it off by replacing them, or by
 * removing the annotation as fast as it is written. */
static bool may_wait_for(const struct fleet_object *object, const struct fleet_pod *pod,
                         instant_ms announced_at)
{
    return object->told_at < announced_at && pod->object.created_at <= announced_at;
}

bool notice_give(const struct cohort *cohort, const struct job *job,
                 const struct fleet_reclaim_receipt *recall)
{
    const struct reclaim_receipt *record = &recall->record;
    struct plan_notice notice = {recall->object.name, record->announced_at, record->evict_at,
                                 false};
    bool given = true;

    LIST_EACH(each, &job->pods) {
        const struct fleet_pod *pod = *each;

        if (!runs_on(pod))
            continue;
        if (pod->evict_at != notice.evict_at) {
            tell(cohort, PLAN_TELL_POD, &pod->object, notice);
            given &= !may_wait_for(&pod->object, pod, record->announced_at);
        }

        const struct fleet_agent *agent = pod->agent;
        if (agent && (!text_equal(agent->notice.id, notice.id) ||
                      agent->notice.evict_at != notice.evict_at)) {
            tell(cohort, PLAN_TELL_AGENT, &agent->object, notice);
            given &= !may_wait_for(&agent->object, pod, record->announced_at);
        }
    }
    return given;
}

bool notice_is_borne(const struct job *job)
{
    LIST_EACH(pod, &job->pods)
        if (runs_on(*pod) && !(*pod)->evict_at)
            return false;
    return true;
}

void notice_withdraw(const struct cohort *cohort, const struct job *job)
{
    LIST_EACH(pod, &job->pods) {
        if (!runs_on(*pod))
            continue;
        if ((*pod)->evict_at)
            tell(cohort, PLAN_TELL_POD, &(*pod)->object, (struct plan_notice){0});

        const struct fleet_agent *agent = (*pod)->agent;
        if (agent && agent->notice.id)
            tell(cohort, PLAN_TELL_AGENT, &agent->object, (struct plan_notice){0});
    }
}
