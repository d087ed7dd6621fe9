#include "cli/request.h"

#include "base/text.h"
#include "cli/job.h"

const char *cli_work_subject(struct cli_session *session, const struct fleet_work *work)
{
    struct cli_identity identity = cli_identify(work);

    return cli_subject_named(session, identity.kind, identity.ns, identity.name);
}

static const struct fleet_recall_request *filed_for(const struct plan_running *job)
{
    const struct fleet_recall_request *filed =
        fleet_recall_request_for(job->work->scope->state, job->work->uid);

    return filed && filed->attempt == job->attempt ? filed : NULL;
}

static bool has_notice_filed(const struct plan_running *job)
{
    return filed_for(job) && filed_for(job)->notice != FLEET_NO_NOTICE;
}

static bool has_node(const struct fleet_recall_request *request, const char *name)
{
    LIST_EACH(node, &request->nodes)
        if (text_equal(node->name, name))
            return true;
    return false;
}

bool cli_merge_request(struct arena *arena, const struct plan_running *job,
                       struct fleet_recall_request *request)
{
    const struct fleet_recall_request *filed = filed_for(job);

    if (!filed)
        return true;

    bool adds = request->notice > filed->notice || (filed->nodes.count && !request->nodes.count);
    request->notice = GREATER(request->notice, filed->notice);
    if (!filed->nodes.count || !request->nodes.count) {
        request->nodes.count = 0;
        return adds;
    }
    LIST_EACH(node, &request->nodes)
        adds |= !has_node(filed, node->name);
    LIST_EACH(node, &filed->nodes)
        if (!has_node(request, node->name))
            ARENA_ADD(arena, &request->nodes, *node);
    return adds;
}

const char *cli_request_obstacle(struct cli_session *session, const struct plan_census *census,
                                 const struct plan_running *job, duration_ms notice)
{
    const char *cohort = job->work->scope->name;

    if (job->stuck)
        return "it was evicted, and a pod of it does not go; see its ReclaimReceipt";
    if (job->leaving)
        return NULL;
    if (!census->enforcing)
        return "its cohort is not enforced, so reclaimd evicts nothing there";
    if (census->paused)
        return CLI_SAY(session, "cohort %s is paused; run kubectl reclaim resume %s first", cohort,
                       cohort);
    if (job->spared)
        return "it is spared; run kubectl reclaim spare --undo on it first";
    if (!job->yields && notice == FLEET_NO_NOTICE && !has_notice_filed(job))
        return "it does not yield, so it has no notice of its own; give it one with --notice";
    return NULL;
}

static void edit_requests(struct cli_edit *edit)
{
    cli_edit_annotations(edit, json_incref(edit->context));
}

bool cli_file_requests(struct cli_session *session, const struct fleet_state *state,
                       const cli_requests *requests)
{
    json_auto_t *annotations = json_object();

    LIST_EACH(request, requests)
        fleet_annotate_recall_request(annotations, request->workload_uid, request);
    return cli_change(session, &state->object, edit_requests, annotations) != CLI_FAILED;
}

enum cli_change cli_withdraw_request(struct cli_session *session, const struct fleet_state *state,
                                     const char *workload_uid)
{
    json_auto_t *annotations = json_object();

    if (!fleet_recall_request_for(state, workload_uid))
        return CLI_UNCHANGED;
    fleet_annotate_recall_request(annotations, workload_uid, NULL);
    return cli_change(session, &state->object, edit_requests, annotations);
}
