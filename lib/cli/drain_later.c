#include "cli/drain_later.h"

#include "cli/cohorts.h"
#include "cli/request.h"
#include "fleet/names.h"
#include "fleet/planned_drains.h"

/* With no plan in its context, it removes the one that is there. */
static void edit_plan(struct cli_edit *edit)
{
    if (edit->context || jsonx_annotation(edit->json, FLEET_PLANNED_DRAIN))
        cli_edit_annotations(
            edit,
            json_pack("{s:o}", FLEET_PLANNED_DRAIN,
                      edit->context ? fleet_spell_planned_drain(edit->context) : json_null()));
}

static bool is_on(const json_t *names, const struct plan_running *job)
{
    LIST_EACH(pod, &job->pods)
        if ((*pod)->node && json_object_get(names, (*pod)->node))
            return true;
    return false;
}

static void name_what_stays(struct cli_journal *journal, const struct fleet_scope *scope,
                            const json_t *names, struct fleet_planned_drain drain)
{
    struct cli_session *session = journal->session;
    CLEANUP(plan_census_clear)
    struct plan_census census = plan_census_take(session->fleet, scope, time_now());

    LIST_EACH(job, &census.jobs) {
        if (!is_on(names, job) || job->leaving || job->ends_at <= drain.at)
            continue;

        const char *why = cli_request_obstacle(session, &census, job, drain.notice);
        if (!why && job->soonest_gone_at > drain.at)
            why = CLI_SAY(session, "its notice is never cut short, so it may stay until %s",
                          time_format(job->soonest_gone_at).text);
        if (why)
            cli_left(journal, cli_work_subject(session, job->work), why);
    }
}

bool cli_plan_drain(struct cli_journal *journal, const cli_nodes *nodes,
                    struct fleet_planned_drain drain)
{
    struct cli_session *session = journal->session;
    const char *what = CLI_SAY(session, "to be drained by %s", time_format(drain.at).text);
    json_auto_t *names = json_object();

    LIST_EACH(node, nodes)
        if (cli_change_and_tell(journal, *node, edit_plan, &drain, what) != CLI_FAILED)
            json_object_set_new(names, (*node)->name, json_true());
    if (!cli_load_cluster(session, "only an operator may drain nodes", NULL))
        return false;
    fleet_divide(session->fleet);
    MAP_EACH(scope, session->fleet->scopes)
        if (scope->state && scope->state->policy)
            name_what_stays(journal, scope, names, drain);
    return true;
}

void cli_unplan_drain(struct cli_journal *journal, const cli_nodes *nodes)
{
    LIST_EACH(node, nodes) {
        const char *subject = cli_subject(journal->session, *node);

        if (cli_change_and_tell(journal, *node, edit_plan, NULL, "no longer to be drained") ==
            CLI_UNCHANGED)
            cli_left(journal, subject, "no drain of it is planned");
        if (((const struct fleet_node *)*node)->cordoned)
            cli_note(journal, "%s stays cordoned until kubectl uncordon", subject);
    }
}
