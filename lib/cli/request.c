#include "cli/request.h"

#include "cli/job.h"

const char *cli_work_subject(struct cli_session *session, const struct fleet_work *work)
{
    struct cli_identity identity = cli_identify(work);

    return cli_subject_named(session, identity.kind, identity.ns, identity.name);
}

bool cli_is_requested(const struct plan_running *job)
{
    const struct fleet_recall_request *filed =
        fleet_recall_request_for(job->work->scope->state, job->work->uid);

    return filed && filed->attempt == job->attempt &&
           (job->yields || filed->notice != FLEET_NO_NOTICE);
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
    if (!job->yields && notice == FLEET_NO_NOTICE && !cli_is_requested(job))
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
