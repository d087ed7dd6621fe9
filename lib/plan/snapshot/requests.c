#include "plan/snapshot/requests.h"

#include "fleet/recall_requests.h"

static bool is_still_drained(const struct job *job, const struct fleet_recall_request *request)
{
    LIST_EACH(pod, &job->pods)
        LIST_EACH(node, &request->nodes)
            if (pod_is_live(*pod) && text_equal((*pod)->node, node->name) && (*pod)->host->node &&
                (*pod)->host->node->cordoned)
                return true;
    return false;
}

const struct fleet_recall_request *requests_find(const struct cohort *cohort, const struct job *job)
{
    const struct fleet_recall_request *request =
        fleet_recall_request_for(cohort->scope->state, job->work->uid);

    if (!request || !cohort->enforcing || job->presence != STAYING || job->exempt ||
        request->attempt != job_attempt(job))
        return NULL;
    return !request->nodes.count || is_still_drained(job, request) ? request : NULL;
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
