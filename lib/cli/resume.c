#include "cli/switch.h"

static enum cli_status act(struct cli_session *session)
{
    return cli_switch_selected(session, NULL);
}

const struct cli_command cli_resume = {
    .name = "resume",
    .summary = "End a pause, an operator's or reclaimd's own",
    .help =
        "Usage:\n"
        "  kubectl reclaim resume [COHORT]\n\n"
        "Without a COHORT, it resumes every cohort that is paused. Work that is recalled again\n"
        "gets a whole new notice. The count for maxRecalledPerHour starts again from zero.\n\n",
    .examples = "Example:\n"
                "  kubectl reclaim resume fleet\n",
    .act = act,
};
