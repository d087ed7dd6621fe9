#include "cli/switch.h"

struct args {
    const char *reason;
};

static enum cli_status act(struct cli_session *session)
{
    const struct args *args = session->options.own;

    return cli_switch_selected(session, args->reason ?: "paused by an operator");
}

static const struct flag flags[] = {
    {"reason", "TEXT", "why, for status and doctor to show", CLI_SET(cli_set_reason, args, reason)},
    {0},
};

const struct cli_command cli_pause = {
    .name = "pause",
    .summary = "Withdraw all notices, and stop recalls and new loans",
    .help = "Usage:\n"
            "  kubectl reclaim pause [COHORT] [--reason TEXT]\n\n"
            "Without a COHORT, it pauses every cohort. Running work runs on, and owned work still\n"
            "starts where there is room. An owner whose quota is lent waits, and may miss its\n"
            "promise. A pause lasts, through restarts too, until kubectl reclaim resume.\n\n",
    .examples = "Example:\n"
                "  kubectl reclaim pause fleet --reason 'checkpoint store is down'\n",
    .act = act,
    .flags = flags,
    .own_size = sizeof(struct args),
};
