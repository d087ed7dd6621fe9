#include "cli/undo.h"

#include "fleet/names.h"

bool cli_load_work(struct cli_session *session)
{
    return CLI_LOAD(session, FLEET_LOCAL_QUEUE, FLEET_START_RECEIPT, FLEET_RECLAIM_RECEIPT,
                    FLEET_WORKLOAD);
}

/* Reactivated while it still has its admission, work is sometimes never evicted, and then runs on
 * quota that Kueue has given to another. */
static void edit_hold(struct cli_edit *edit)
{
    const struct fleet_workload *workload = (const struct fleet_workload *)edit->object;
    bool *too_soon = edit->context;

    *too_soon =
        workload->hold.reason && !workload->active && workload->reserved_in && !workload->finished;
    if (workload->hold.reason && !*too_soon)
        cli_edit_as_planned(edit, (struct plan_write){.action = PLAN_RELEASE});
}

static void edit_fence(struct cli_edit *edit)
{
    if (((const struct fleet_queue *)edit->object)->has_fence)
        cli_edit_as_planned(edit, (struct plan_write){.action = PLAN_FENCE});
}

static void end_holds(struct cli_journal *journal, const cli_scopes *scopes, duration_ms deadline)
{
    struct cli_session *session = journal->session;
    LIST(const struct fleet_object *) held = {0};

    LIST_EACH(scope, scopes)
        for (const struct fleet_work *work = (*scope)->works; work; work = work->next)
            if (work->workload && work->workload->hold.reason)
                ARENA_ADD(&session->arena, &held, &work->workload->object);
    do {
        size_t waiting = 0;

        LIST_EACH(object, &held) {
            bool too_soon = false;

            cli_change_and_tell(journal, *object, edit_hold, &too_soon, "hold ended");
            if (too_soon)
                held.items[waiting++] = *object;
        }
        held.count = waiting;
    } while (held.count && cli_wait_until(deadline));
    LIST_EACH(object, &held)
        cli_left(journal, cli_subject(session, *object),
                 "it is still held, since Kueue has not taken back its quota; see that Kueue runs "
                 "and that its pods are gone, then run this again");
}

/* In this order, an owner's fence still keeps the released work from taking its quota. */
size_t cli_end_holds_and_fences(struct cli_journal *journal, const cli_scopes *scopes,
                                duration_ms deadline)
{
    size_t before = json_array_size(journal->changes);

    end_holds(journal, scopes, deadline);
    LIST_EACH(scope, scopes)
        LIST_EACH(queue, &(*scope)->queues)
            if ((*queue)->has_fence)
                cli_change_and_tell(journal, &(*queue)->object, edit_fence, NULL, "fence lifted");
    return json_array_size(journal->changes) - before;
}

static void edit_pod(struct cli_edit *edit)
{
    if (((const struct fleet_pod *)edit->object)->evict_at)
        cli_edit_as_planned(edit, (struct plan_write){.action = PLAN_TELL_POD});
}

static void edit_agent(struct cli_edit *edit)
{
    if (((const struct fleet_agent *)edit->object)->notice.id)
        cli_edit_as_planned(edit, (struct plan_write){.action = PLAN_TELL_AGENT});
}

static bool is_of(const struct fleet_work *work, const struct fleet_pod *pod)
{
    LIST_EACH(recall, &work->recalls)
        LIST_EACH(listed, &(*recall)->record.pods)
            if (text_equal(listed->uid, pod->object.uid))
                return true;
    return work->workload &&
           text_equal(work->workload->first_slice ?: work->workload->object.name, pod->workload) &&
           text_equal(work->workload->object.ns, pod->object.ns);
}

static bool is_in(const struct fleet_scope *scope, const struct fleet_pod *pod)
{
    for (const struct fleet_work *work = scope->works; work; work = work->next)
        if (is_of(work, pod))
            return true;
    return false;
}

/* An agent whose job has stopped on notice waits for an eviction, which would now never come. */
bool cli_withdraw_notices(struct cli_journal *journal, const cli_scopes *scopes)
{
    struct cli_session *session = journal->session;

    if (!CLI_LOAD(session, FLEET_POD, FLEET_AGENT))
        return false;
    FLEET_EACH(pod, pod, session->fleet, FLEET_POD) {
        const struct fleet_agent *agent =
            fleet_find(session->fleet, FLEET_AGENT, pod->object.ns, pod->object.name);
        bool agent_told = agent && agent->notice.id;

        if (!(pod->evict_at || agent_told) || pod->ended || pod->object.deleted_by ||
            (session->options.cohort && !is_in(scopes->items[0], pod)))
            continue;
        cli_change_and_tell(journal, &pod->object, edit_pod, NULL, "notice withdrawn");
        if (agent_told)
            cli_change_and_tell(journal, &agent->object, edit_agent, NULL, "notice withdrawn");
    }
    return true;
}

static void edit_mark(struct cli_edit *edit)
{
    if (((const struct fleet_node *)edit->object)->own_mark >= 0)
        cli_edit_as_planned(edit, (struct plan_write){.action = PLAN_MARK_NODE});
}

static bool has_quota_on(const struct fleet *fleet, const struct fleet_scope *scope,
                         const struct fleet_node *node)
{
    LIST_EACH(queue, &scope->queues)
        LIST_EACH(quota, &(*queue)->quotas) {
            const struct fleet_flavor *flavor =
                fleet_find(fleet, FLEET_FLAVOR, NULL, quota->flavor);

            if (flavor && fleet_labels_include(&node->labels, &flavor->node_labels))
                return true;
        }
    return false;
}

void cli_unmark_nodes(struct cli_journal *journal, const cli_scopes *scopes)
{
    struct cli_session *session = journal->session;
    bool failed = !CLI_LOAD(session, FLEET_FLAVOR, FLEET_NODE);
    size_t count = 0;

    FLEET_EACH(node, node, session->fleet, FLEET_NODE) {
        if (failed || node->own_mark < 0 ||
            (session->options.cohort && !has_quota_on(session->fleet, scopes->items[0], node)))
            continue;

        enum cli_change change = cli_change(session, &node->object, edit_mark, NULL);
        count += change == CLI_CHANGED;
        failed = change == CLI_FAILED;
    }
    if (count)
        cli_note(journal, "the taint " FLEET_MARK " is taken off %s",
                 cli_counted(&session->arena, count, "node"));
    if (failed)
        cli_note(journal, "nodes may keep the taint " FLEET_MARK ", which keeps no pod out: %s",
                 session->error.text);
}
