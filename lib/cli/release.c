#include "cli/leader.h"
#include "cli/undo.h"

static bool any_gated(const struct fleet_scope *scope)
{
    LIST_EACH(queue, &scope->queues)
        if ((*queue)->gated)
            return true;
    return false;
}

static void say_what_follows(struct cli_journal *journal, const cli_scopes *scopes, size_t ended)
{
    struct cli_leader leader = cli_find_leader(journal->session);

    LIST_EACH(each, scopes) {
        const struct fleet_scope *scope = *each;
        const struct fleet_state *state = scope->state;

        if (leader.absent && any_gated(scope))
            cli_note(journal,
                     "no reclaimd leads, so work in cohort %s waits at its check; kubectl reclaim "
                     "detach takes the check off",
                     scope->name);
        else if (leader.name && ended && state && state->policy &&
                 state->policy->mode == POLICY_ENFORCE)
            cli_note(journal, "reclaimd enforces cohort %s, and will %s", scope->name,
                     state->paused ? "hold each new loan again while it is paused"
                                   : "hold and fence again where it must; pause stops recalls");
    }
}

struct args {
    duration_ms timeout;
};

static enum cli_status act(struct cli_session *session)
{
    const struct args *args = session->options.own;
    CLEANUP(cli_journal_clear) struct cli_journal journal = cli_journal_open(session);
    cli_scopes scopes;

    if (!cli_load_cohorts(session) || !cli_load_work(session) ||
        !cli_select_cohorts(session, &scopes))
        return CLI_TROUBLE;

    size_t ended = cli_end_holds_and_fences(&journal, &scopes, time_monotonic() + args->timeout);
    if (!ended && !json_array_size(journal.left))
        cli_note(&journal, "there is no hold or fence");
    say_what_follows(&journal, &scopes, ended);
    return cli_journal_close(&journal);
}

static const struct flag flags[] = {
    {"timeout", "DURATION", "how long to wait for evictions under way; 30s by default",
     CLI_SET(cli_set_duration, args, timeout)},
    {0},
};

const struct cli_command cli_release = {
    .name = "release",
    .summary = "End every hold and fence, even with reclaimd down",
    .help = "Usage:\n"
            "  kubectl reclaim release [COHORT] [--timeout DURATION]\n\n"
            "It reactivates the workloads that reclaimd deactivated, and no others, and restores\n"
            "each lendingLimit that reclaimd lowered. Without a COHORT, it does so everywhere. A\n"
            "reclaimd that runs puts back those that it still needs.\n"
            "The exit status is 1 if any is left.\n\n",
    .examples = "Example:\n"
                "  kubectl reclaim release fleet\n",
    .act = act,
    .flags = flags,
    .own_size = sizeof(struct args),
    .own_defaults = &(const struct args){CLI_USUAL_EVICTION_WAIT_MS},
};
