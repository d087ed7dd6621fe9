#include "plan/snapshot/requests.h"

#include "fleet/planned_drains.h"
#include "fleet/recall_requests.h"

/* No node is lent for less than this before the notice for its drain. */
#define SHORTEST_LOAN_MS (30 * SECOND_MS)

static bool is_still_drained(const struct job *job, const struct fleet_recall_request *request)
{
    LIST_EACH(pod, &job->pods)
        LIST_EACH(node, &request->nodes)
            if (pod_is_live(*pod) && text_equal((*pod)->node, node->name) && (*pod)->host->node &&
                (*pod)->host->node->cordoned)
                return true;
    return false;
}

/* The latest that notice can be given, if the job is to be gone in time. */
static instant_ms last_call(const struct cohort *cohort, const struct job *job,
                            const struct fleet_planned_drain *drain)
{
    duration_ms notice = GREATER(job->class_notice, drain->notice);

    if (job->presence != ABSENT && !job->under_terms && cohort->policy)
        notice = GREATER(notice, cohort->policy->preexisting_notice);
    return drain->at - job->grace - notice - 2 * REACTION_MS;
}

bool requests_leave_time(const struct cohort *cohort, const struct job *job,
                         const struct fleet_node *node)
{
    if (!fleet_drain_stands(node, cohort->now) || job->ends_at + REACTION_MS <= node->drain.at)
        return true;
    return GREATER(job_run_start(cohort, job) + job->class_min_runtime,
                   cohort->now + SHORTEST_LOAN_MS) <= last_call(cohort, job, &node->drain);
}

static const struct fleet_recall_request *planned_for(const struct cohort *cohort,
                                                      const struct job *job)
{
    struct fleet_recall_request *request = NULL;

    LIST_EACH(pod, &job->pods) {
        const struct fleet_node *node = (*pod)->host ? (*pod)->host->node : NULL;

        if (!pod_is_live(*pod) || !fleet_drain_stands(node, cohort->now) ||
            job->ends_at <= node->drain.at ||
            !REACHED(cohort, last_call(cohort, job, &node->drain)))
            continue;
        if (!request) {
            request = ARENA_NEW(cohort->arena, struct fleet_recall_request, 1);
            *request = (struct fleet_recall_request){job->work->uid, job_attempt(job),
                                                     .notice = FLEET_NO_NOTICE};
        }
        request->notice = GREATER(request->notice, node->drain.notice);
        ARENA_ADD(cohort->arena, &request->nodes, {node->object.name, node->object.version});
    }
    return request;
}

const struct fleet_recall_request *requests_find(const struct cohort *cohort, const struct job *job)
{
    const struct fleet_recall_request *request =
        fleet_recall_request_for(cohort->scope->state, job->work->uid);

    if (!cohort->enforcing || job->presence != STAYING || job->exempt)
        return NULL;
    if (request && request->attempt == job_attempt(job) &&
        (!request->nodes.count || is_still_drained(job, request)))
        return request;
    return cohort->fleet->planned_drains.count ? planned_for(cohort, job) : NULL;
}

/* The news of a request can overtake that of its cordon, or of the run that it is for. */
static bool is_early(const struct cohort *cohort, const struct fleet_recall_request *request)
{
    const struct fleet_work *work = fleet_work(cohort->fleet, request->workload_uid);

    LIST_EACH(drained, &request->nodes) {
        const struct fleet_node *node = fleet_find(cohort->fleet, FLEET_NODE, NULL, drained->name);

        if (node && !node->cordoned && node->object.version < drained->version)
            return true;
    }
    return work && work->workload && !work->workload->finished &&
           work->workload->attempt < request->attempt;
}

void requests_plan(const struct cohort *cohort)
{
    const struct fleet_state *state = cohort->scope->state;
    receipt_texts spent = {0};

    if (!state || !state->recall_requests.count)
        return;

    /* A hold that is in flight may yet fail, so a request outlasts its recall. */
    bool *needed = ARENA_NEW(cohort->arena, bool, state->recall_requests.count);
    LIST_EACH(job, &cohort->need_attention) {
        const struct fleet_recall_request *request =
            fleet_recall_request_for(state, (*job)->work->uid);

        if (request && ((*job)->request || (*job)->recall || (*job)->state == JOB_AT_GATE))
            needed[request - state->recall_requests.items] = true;
    }
    LIST_EACH(request, &state->recall_requests)
        if (!needed[request - state->recall_requests.items] && !is_early(cohort, request))
            ARENA_ADD(cohort->arena, &spent, request->workload_uid);
    if (spent.count)
        plan_write_to(cohort->plan, PLAN_END_REQUESTS, PLAN_FOR_RECORD, &state->object)
            ->workload_uids = spent;
}
