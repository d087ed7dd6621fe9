/* `pilot --cleanup` */
#include "cli/change.h"
#include "cli/pilot/pilot.h"
#include "kube/list.h"
#include "pilot/drill.h"
#include "pilot/manifest.h"

#define WORKLOAD_PATIENCE_MS MINUTE_MS

/* A Job, or with a `state` the request for a drill. */
struct leftover {
    const char *subject, *pilot;
    const char *ns, *name, *uid;
    const struct fleet_state *state;
};

struct search {
    struct cli_session *session;
    LIST(struct leftover) found;
};

static bool is_selected(const struct cli_session *session, const char *cohort)
{
    return !session->options.cohort || text_equal(cohort, session->options.cohort);
}

/* A copy of a pilot's Job under another name is somebody's own work. */
static void on_job(void *context, json_t *job)
{
    struct search *search = context;
    struct cli_session *session = search->session;
    struct arena *arena = &session->arena;
    const char *pilot = pilot_manifest_label(job, PILOT_LABEL) ?: "";
    const char *ns = jsonx_string(job, "metadata.namespace") ?: "";
    const char *name = jsonx_string(job, "metadata.name") ?: "";

    if (is_selected(session, jsonx_annotation(job, FLEET_STATE_COHORT)) &&
        text_starts_with(name, CLI_SAY(session, PILOT_JOB_PREFIX "%s-", pilot)))
        ARENA_ADD(arena, &search->found,
                  {CLI_SAY(session, "job/%s/%s", ns, name), arena_strdup(arena, pilot),
                   arena_strdup(arena, ns), arena_strdup(arena, name),
                   arena_strdup(arena, jsonx_string(job, "metadata.uid")), NULL});
}

static bool find_leftovers(struct search *search)
{
    struct cli_session *session = search->session;
    struct kube_listing listing = {&control_job_kind, NULL, PILOT_LABEL, on_job, search};

    if (!cli_connect(session) || !CLI_LOAD(session, FLEET_STATE) ||
        kube_list_blocking(session->client, &listing, &session->error) != KUBE_OK)
        return false;
    FLEET_EACH(state, state, session->fleet, FLEET_STATE) {
        LIST_EACH(drill, &state->drills)
            if (is_selected(session, state->cohort))
                ARENA_ADD(&session->arena, &search->found,
                          {CLI_SAY(session, "drill/%s/%s", drill->ns, drill->job), drill->pilot,
                           drill->ns, drill->job, .state = state});
    }
    return true;
}

static bool has_workload(const struct cli_session *session, const struct leftover *drill)
{
    FLEET_EACH(workload, workload, session->fleet, FLEET_WORKLOAD)
        if (text_equal(workload->job.name, drill->name))
            return true;
    return false;
}

/* Without its request, a Workload that is still there could become a claim. */
static bool outwait_workload(struct cli_session *session, const struct leftover *drill)
{
    duration_ms deadline = time_monotonic() + WORKLOAD_PATIENCE_MS;

    while (cli_load(session, FLEET_WORKLOAD, drill->ns) == KUBE_OK) {
        if (!has_workload(session, drill))
            return true;
        if (!cli_wait_until(deadline))
            return error_set(&session->error, "its Job still has a Workload; try again later");
    }
    return false;
}

static bool remove_leftover(struct cli_session *session, const struct leftover *leftover)
{
    if (leftover->state)
        return outwait_workload(session, leftover) &&
               pilot_drill_withdraw(session->client, leftover->state, leftover->pilot,
                                    &session->error);

    enum kube_outcome outcome =
        cli_send(session,
                 &(struct kube_request){KUBE_DELETE, &control_job_kind, leftover->ns,
                                        leftover->name, .uid = leftover->uid},
                 NULL);
    return outcome == KUBE_OK || outcome == KUBE_NOT_FOUND;
}

enum cli_status cli_pilot_cleanup(struct cli_pilot_context *pilot)
{
    struct cli_session *session = pilot->session;
    CLEANUP(cli_journal_clear) struct cli_journal journal = cli_journal_open(session);
    struct search search = {.session = session};

    if (!find_leftovers(&search))
        return CLI_TROUBLE;
    if (!search.found.count)
        cli_note(&journal, "no pilot has left anything");
    else if (!pilot->args->dry_run)
        text_line(stderr, "These will be deleted, even if their pilot is still running:");
    LIST_EACH(leftover, &search.found)
        if (pilot->args->dry_run)
            cli_note(&journal, "%s would be deleted", leftover->subject);
        else
            text_line(stderr, "  %s", leftover->subject);
    if (!search.found.count || pilot->args->dry_run)
        return cli_journal_close(&journal);
    if (!cli_pilot_confirm(pilot, "Delete them?"))
        return CLI_TROUBLE;
    LIST_EACH(leftover, &search.found)
        if (remove_leftover(session, leftover))
            cli_changed(&journal, leftover->subject, "deleted");
        else
            cli_left(&journal, leftover->subject, session->error.text);
    return cli_journal_close(&journal);
}
