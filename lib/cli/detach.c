#include "cli/close_quota.h"
#include "cli/export.h"
#include "cli/settings.h"
#include "cli/switch.h"
#include "cli/undo.h"

#define DEFAULT_EXPORT "reclaimd-receipts.jsonl"

struct args {
    const char *export;
    duration_ms timeout;
    bool allow_evictions;
};

static void edit_check(struct cli_edit *edit)
{
    edit->request.verb = KUBE_JSON_PATCH;
    if (cli_settings_list_check(edit->json))
        edit->request.body = cli_settings_check_patch(edit->json, false);
}

static void edit_enforcement(struct cli_edit *edit)
{
    const struct fleet_state *state = (const struct fleet_state *)edit->object;

    if (state->enforced_at || (state->paused && !state->detached))
        cli_edit_annotations(edit, json_pack("{s:n, s:s?}", FLEET_STATE_ENFORCED_AT,
                                             FLEET_STATE_DETACHED, state->paused ? "true" : NULL));
}

/* The cohort is then only observed as soon as a queue is no longer set up for reclaimd, and
 * its quota has no price until it is resumed. */
static void end_enforcement(struct cli_journal *journal, const cli_scopes *scopes)
{
    struct cli_session *session = journal->session;
    bool told = json_array_size(journal->left); /* by the pause, which writes the same object */

    LIST_EACH(scope, scopes)
        if ((*scope)->state &&
            cli_change(session, &(*scope)->state->object, edit_enforcement, NULL) == CLI_FAILED &&
            !told)
            cli_left(journal, CLI_SAY(session, "cohort/%s", (*scope)->name), session->error.text);
}

static void open_gates(struct cli_journal *journal, const cli_scopes *scopes)
{
    LIST_EACH(scope, scopes)
        LIST_EACH(queue, &(*scope)->queues)
            cli_change_and_tell(journal, &(*queue)->object, edit_check, NULL,
                                "check " FLEET_CHECK " taken off");
}

/* A reclaimd that runs may have had one more hold on its way, so this ends only when a fresh look
 * finds none. */
static bool release_all(struct cli_journal *journal, cli_scopes *scopes)
{
    struct cli_session *session = journal->session;
    const struct args *args = session->options.own;
    duration_ms deadline = time_monotonic() + args->timeout;
    size_t left = json_array_size(journal->left);

    do
        if (!CLI_LOAD(session, FLEET_QUEUE) || !cli_load_work(session) ||
            !cli_select_cohorts(session, scopes))
            return false;
    while (cli_end_holds_and_fences(journal, scopes, deadline) &&
           json_array_size(journal->left) == left && cli_wait_until(deadline));
    return true;
}

static bool has_quota_in(const struct fleet_workload *workload, const struct fleet_queue *queue)
{
    return workload && !workload->finished && text_equal(workload->reserved_in, queue->object.name);
}

static quantity_milli usage_of(const struct fleet_scope *scope, const struct fleet_queue *queue,
                               const struct fleet_quota *quota)
{
    quantity_milli used = 0;

    for (const struct fleet_work *work = scope->works; work; work = work->next)
        if (!work->follows && has_quota_in(work->workload, queue))
            LIST_EACH(set, &work->workload->pod_sets)
                LIST_EACH(amount, &set->usage)
                    if (text_equal(amount->flavor, quota->flavor) &&
                        text_equal(amount->resource, quota->resource))
                        used += amount->quantity;
    return used;
}

static bool another_borrows(const struct fleet_scope *scope, const struct fleet_queue *owner)
{
    LIST_EACH(queue, &scope->queues)
        LIST_EACH(quota, &(*queue)->quotas)
            if (*queue != owner && usage_of(scope, *queue, quota) > quota->nominal)
                return true;
    return false;
}

struct restoring {
    struct cli_session *session;
    const struct fleet_scope *scope;
    const struct fleet_queue *queue;
    unsigned deferred; /* the settings that were not restored, lest Kueue evict at once */
    bool preempts;     /* some that were restored let it evict later */
    const char *summary;
};

/* Kueue preempts only for work that waits in the queue, so this errs on the safe side. */
static unsigned would_evict_now(const struct restoring *restoring)
{
    const struct fleet_queue *queue = restoring->queue;
    bool waits = false, runs = false;

    for (const struct fleet_work *work = restoring->scope->works; work; work = work->next) {
        const struct fleet_workload *workload = work->workload;

        runs |= has_quota_in(workload, queue);
        waits |= workload && !workload->finished && (!workload->reserved_in || workload->evicted) &&
                 (workload->active || workload->hold.reason) &&
                 text_equal(fleet_queue_name(restoring->session->fleet, work), queue->object.name);
    }
    if (!waits)
        return 0;
    return (runs ? CLI_SETTINGS_WITHIN : 0) |
           (another_borrows(restoring->scope, queue) ? CLI_SETTINGS_RECLAIM : 0);
}

static void edit_settings(struct cli_edit *edit)
{
    struct restoring *restoring = edit->context;
    const struct args *args = restoring->session->options.own;
    unsigned preemption = cli_settings_to_restore(edit->json) & ~CLI_SETTINGS_FLAVOR;

    if (preemption && !args->allow_evictions)
        restoring->deferred = preemption & would_evict_now(restoring);
    restoring->preempts = preemption & ~restoring->deferred;
    edit->request.verb = KUBE_JSON_PATCH;
    edit->request.body = cli_settings_restore(edit->json, CLI_SETTINGS_ALL & ~restoring->deferred,
                                              &restoring->session->arena, &restoring->summary);
}

/* True if Kueue may now preempt for the queue. */
static bool restore_queue(struct cli_journal *journal, const struct fleet_scope *scope,
                          const struct fleet_queue *queue)
{
    struct cli_session *session = journal->session;
    struct restoring restoring = {.session = session, .scope = scope, .queue = queue};
    enum cli_change change = cli_change(session, &queue->object, edit_settings, &restoring);
    const char *subject = cli_subject(session, &queue->object);

    if (change == CLI_CHANGED)
        cli_changed(journal, subject, restoring.summary);
    if (change == CLI_FAILED)
        cli_left(journal, subject, session->error.text);
    else if (restoring.deferred)
        cli_left(journal, subject,
                 "Kueue's own preemption stays off, since it could evict running work at once for "
                 "what waits in this queue; run this again when nothing waits, or with "
                 "--allow-evictions");
    return change == CLI_CHANGED && restoring.preempts;
}

static void restore_cohort(struct cli_journal *journal, const struct fleet_scope *scope)
{
    size_t left = json_array_size(journal->left);
    bool restored = false, reclaims = false;

    LIST_EACH(queue, &scope->queues) {
        restored |= restore_queue(journal, scope, *queue);
        reclaims |= (*queue)->reclaims;
    }
    if (restored)
        cli_note(journal, "from now on Kueue preempts in cohort %s as it used to, without notice",
                 scope->name);
    else if (!reclaims && scope->state && scope->queues.count > 1 &&
             json_array_size(journal->left) == left)
        cli_note(journal,
                 "nothing takes lent quota back in cohort %s now; for Kueue to do so, set "
                 "spec.preemption.reclaimWithinCohort on the owners' queues",
                 scope->name);
}

static void export(struct cli_journal *journal, const cli_scopes *scopes, const char *path)
{
    struct cli_session *session = journal->session;
    struct cli_export_options options = {.scope =
                                             session->options.cohort ? scopes->items[0] : NULL};
    struct cli_export counts;

    if (cli_export(session, &options, path, &counts))
        cli_changed(journal, path,
                    CLI_SAY(session, "%s exported, %zu still open; %zu kept from before",
                            cli_counted(&session->arena, counts.written, "receipt"), counts.open,
                            counts.kept));
    else
        cli_left(journal, path, session->error.text);
}

static enum cli_status act(struct cli_session *session)
{
    const struct args *args = session->options.own;
    CLEANUP(cli_journal_clear) struct cli_journal journal = cli_journal_open(session);
    const char *path = args->export;
    cli_scopes scopes;

    if (!cli_export_check(path, &session->error)) {
        AUTO_FREE char *why = mem_strdup(session->error.text);

        return CLI_FAIL(session, "%s; name another file with --export", why);
    }
    if (!cli_load_cohorts(session) || !cli_select_cohorts(session, &scopes))
        return CLI_TROUBLE;

    cli_switch(&journal, &scopes, "detached by an operator");
    end_enforcement(&journal, &scopes);

    bool is_marked = !json_array_size(journal.left); /* or reclaimd would open the logs again */
    open_gates(&journal, &scopes);
    if (!release_all(&journal, &scopes) || !cli_withdraw_notices(&journal, &scopes) ||
        !CLI_LOAD(session, FLEET_WORKLOAD)) {
        cli_journal_close(&journal);
        error_wrap(&session->error, "detach is not finished; run it again");
        return CLI_TROUBLE;
    }

    bool strands = json_array_size(journal.left);
    if (is_marked)
        cli_close_quota(&journal, &scopes);
    LIST_EACH(scope, &scopes)
        restore_cohort(&journal, *scope);
    export(&journal, &scopes, path);
    cli_unmark_nodes(&journal, &scopes);
    if (strands)
        cli_note(&journal, "do not uninstall reclaimd yet: work could be stranded");
    else
        cli_note(&journal, "no work %sdepends on reclaimd any more",
                 session->options.cohort ? "of this cohort " : "");
    return cli_journal_close(&journal);
}

static const struct flag flags[] = {
    {"export", "FILE",
     "where the receipts go, as JSON Lines, joining those already\n"
     "there; " DEFAULT_EXPORT " by default",
     CLI_SET(cli_set_text, args, export)},
    {"allow-evictions", NULL, "restore Kueue's preemption even if it evicts at once",
     CLI_SET(cli_set_true, args, allow_evictions)},
    {"timeout", "DURATION", "how long to wait for evictions under way; 30s by default",
     CLI_SET(cli_set_duration, args, timeout)},
    {0},
};

const struct cli_command cli_detach = {
    .name = "detach",
    .summary = "Hand the queues back to Kueue, so that uninstalling strands nothing",
    .help =
        "Usage:\n"
        "  kubectl reclaim detach [COHORT] [--export FILE] [--allow-evictions]\n\n"
        "It pauses, takes reclaimd's check off the queues, ends every hold, fence and notice,\n"
        "puts back the settings that doctor's patches changed, stops billing quota, exports the\n"
        "receipts, and takes the marks off the nodes. Without a COHORT, it does so everywhere. It\n"
        "needs no running reclaimd, and is safe to run again.\n\n"
        "It evicts nothing. Where Kueue's own preemption could evict work the moment it is back,\n"
        "it stays off. The exit status is 1 if that, or anything else, is left to do.\n\n",
    .examples = "Example:\n"
                "  kubectl reclaim detach --export receipts.jsonl\n",
    .act = act,
    .flags = flags,
    .own_size = sizeof(struct args),
    .own_defaults = &(const struct args){DEFAULT_EXPORT, CLI_USUAL_EVICTION_WAIT_MS, false},
};
