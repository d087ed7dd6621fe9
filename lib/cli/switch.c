#include "cli/switch.h"

#include "cli/leader.h"

/* The first reason stays: it may be reclaimd's own. */
static void edit_pause(struct cli_edit *edit)
{
    if (!((const struct fleet_state *)edit->object)->paused)
        cli_edit_as_planned(
            edit, (struct plan_write){.action = PLAN_PAUSE, .pause_reason = edit->context});
}

/* Resuming what is not paused must not restart the hourly count. */
static void edit_resume(struct cli_edit *edit)
{
    if (((const struct fleet_state *)edit->object)->paused)
        cli_edit_annotations(edit,
                             json_pack("{s:n, s:n, s:o}", FLEET_STATE_PAUSED, FLEET_STATE_DETACHED,
                                       FLEET_STATE_RESUMED_AT, jsonx_instant(time_now())));
}

static bool flip(struct cli_journal *journal, const struct fleet_scope *scope, const char *reason)
{
    struct cli_session *session = journal->session;
    const char *subject = CLI_SAY(session, "cohort/%s", scope->name), *was = scope->state->paused;
    enum cli_change change = cli_change(session, &scope->state->object,
                                        reason ? edit_pause : edit_resume, (void *)reason);

    if (change == CLI_FAILED)
        cli_left(journal, subject, session->error.text);
    else if (change == CLI_CHANGED)
        cli_changed(journal, subject, reason ? "paused" : "resumed");
    else if (reason)
        cli_note(journal, "cohort %s was paused already%s%s", scope->name, was ? ": " : "",
                 was ?: "");
    else if (session->options.cohort)
        cli_note(journal, "cohort %s was not paused", scope->name);
    return change == CLI_CHANGED;
}

/* False while reclaimd's record of the cohort and the switch disagree. */
static bool is_confirmed(struct cli_journal *journal, const struct fleet_scope *scope, bool pausing)
{
    struct cli_session *session = journal->session;
    const struct fleet_source *source = cli_source_of(session, scope);
    json_auto_t *policy = source ? cli_get_again(session, &source->object) : NULL;
    json_auto_t *state = cli_get_again(session, &scope->state->object);
    json_auto_t *in_force = cli_in_force(jsonx_annotation(policy ?: state, FLEET_STATUS));
    const char *paused = jsonx_annotation(state, FLEET_STATE_PAUSED);

    if (!pausing && paused) {
        cli_left(journal, CLI_SAY(session, "cohort/%s", scope->name),
                 CLI_SAY(session, "it was paused again at once: %s", paused));
        return true;
    }
    if (!in_force)
        return !scope->state->policy;
    if (pausing != (jsonx_at(in_force, "paused") != NULL))
        return false;
    if (pausing && !text_equal(jsonx_string(in_force, "mode"), "enforce"))
        cli_note(journal, "cohort %s is only observed; the pause applies once it is enforced",
                 scope->name);
    return true;
}

static void confirm(struct cli_journal *journal, const cli_scopes *flipped, bool pausing)
{
    struct cli_leader leader = cli_find_leader(journal->session);
    duration_ms deadline = time_monotonic() + CLI_REACTION_MS;

    if (leader.absent) {
        cli_note(journal, "no reclaimd leads (%s); the next one obeys this before it acts",
                 leader.absent);
        return;
    }
    LIST_EACH(scope, flipped)
        while (!is_confirmed(journal, *scope, pausing))
            if (!cli_wait_until(deadline)) {
                cli_note(
                    journal,
                    "reclaimd has not confirmed this for cohort %s; see kubectl reclaim doctor",
                    (*scope)->name);
                break;
            }
}

void cli_switch(struct cli_journal *journal, const cli_scopes *scopes, const char *reason)
{
    cli_scopes flipped = {0};

    LIST_EACH(scope, scopes) {
        const struct fleet_state *state = (*scope)->state;
        /* The state of a cohort that once had a policy is touched only by name, or to resume. */
        bool concerned = state && (state->policy || journal->session->options.cohort || !reason);

        if (concerned && flip(journal, *scope, reason))
            ARENA_ADD(&journal->session->arena, &flipped, *scope);
    }
    if (flipped.count)
        confirm(journal, &flipped, reason);
}

static bool any_governed(const cli_scopes *scopes, bool pausing)
{
    LIST_EACH(scope, scopes)
        if ((*scope)->state && ((*scope)->state->policy || !pausing))
            return true;
    return false;
}

enum cli_status cli_switch_selected(struct cli_session *session, const char *reason)
{
    CLEANUP(cli_journal_clear) struct cli_journal journal = cli_journal_open(session);
    const char *name = session->options.cohort;
    cli_scopes scopes;

    /* The switch itself needs nothing of Kueue, which is read only to explain a wrong name. */
    if (!CLI_LOAD(session, FLEET_STATE, FLEET_SOURCE))
        return CLI_TROUBLE;
    if (!cli_select_cohorts(session, &scopes) &&
        !(cli_load_cohorts(session) && cli_select_cohorts(session, &scopes)))
        return CLI_TROUBLE;
    if (!any_governed(&scopes, reason))
        return CLI_FAIL(session,
                        "%s has a policy in force in namespace %s; if reclaimd runs elsewhere, use "
                        "--reclaimd-namespace",
                        name ? CLI_SAY(session, "no cohort named %s", name) : "no cohort",
                        session->own_ns);

    cli_switch(&journal, &scopes, reason);
    if (!name && !reason && !json_array_size(journal.changes) && !json_array_size(journal.left))
        cli_note(&journal, "no cohort was paused");
    return cli_journal_close(&journal);
}
