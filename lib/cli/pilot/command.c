#include "cli/pilot/pilot.h"

#include <signal.h>

static const struct flag flags[] = {
    {"filename", "FILE", "the scenario, or with --drill the manifest of a Job", 'f',
     CLI_SET(cli_set_text, cli_pilot_args, path)},
    {"drill", NULL, "recall a copy of that Job once, to test its recipe",
     CLI_SET(cli_set_true, cli_pilot_args, drill)},
    {"namespace", "NAME", "for --drill, if the manifest names none", 'n',
     CLI_SET(cli_set_text, cli_pilot_args, ns)},
    {"cleanup", NULL, "delete what pilots have left, as after SIGKILL",
     CLI_SET(cli_set_true, cli_pilot_args, cleanup)},
    {"check", NULL, "only check the scenario, without a cluster",
     CLI_SET(cli_set_true, cli_pilot_args, check)},
    {"dry-run", NULL, "check the pool too, and say what would be done",
     CLI_SET(cli_set_true, cli_pilot_args, dry_run)},
    {"yes", NULL, "do not ask; needed without a terminal", 'y',
     CLI_SET(cli_set_true, cli_pilot_args, yes)},
    {"timeout", "DURATION", "the longest wait for each stage of a round, or for a drill",
     CLI_SET(cli_set_duration, cli_pilot_args, timeout)},
    {0},
};

static const char *find_misuse(const struct cli_options *options, struct cli_pilot_args *args)
{
    if (options->operands.count + (args->path != NULL) > 1)
        return "give one FILE";
    args->path = options->operands.count ? options->operands.items[0] : args->path;
    if (args->drill + args->cleanup + args->check > 1)
        return "give only one of --drill, --cleanup and --check";
    if (args->cleanup)
        return args->path || args->ns ? "--cleanup takes no FILE or namespace; use --cohort" : NULL;
    if (!args->path || !*args->path)
        return "give a scenario with -f FILE, or a Job with --drill -f FILE";
    if (options->cohort)
        return "the FILE decides the cohort; --cohort is for --cleanup";
    if (options->all_namespaces || (args->ns && !args->drill))
        return "a scenario names its own queues; -n is for --drill";
    return NULL;
}

static enum cli_status act(struct cli_session *session)
{
    struct cli_pilot_args *args = session->options.own;
    const char *misuse = find_misuse(&session->options, args);
    struct cli_pilot_context pilot = {.session = session, .args = args};

    if (misuse)
        return CLI_MISUSE(session, "%s", misuse);

    enum cli_status status = args->cleanup ? cli_pilot_cleanup(&pilot)
                             : args->drill ? cli_pilot_drill(&pilot)
                                           : cli_pilot_play(&pilot);
    pilot_record_clear(&pilot.record);
    pilot_scenario_clear(&pilot.scenario);
    /* A shell stops its script only if the program dies of the signal. */
    if (pilot_caught_signal()) {
        fflush(stdout);
        if (status == CLI_TROUBLE)
            text_line(stderr, "error: %s", session->error.text);
        raise(pilot_caught_signal());
    }
    return status;
}

const struct cli_command cli_pilot = {
    .name = "pilot",
    .summary = "Rehearse the owners' return with real Jobs in a test pool, or drill a recipe",
    .help =
        "Usage:\n"
        "  kubectl reclaim pilot -f FILE [flags]\n"
        "  kubectl reclaim pilot --drill -f FILE [flags]\n"
        "  kubectl reclaim pilot --cleanup [--cohort NAME] [flags]\n\n"
        "FILE is a scenario: a mix of jobs, and when owners return. The pilot runs it in a cohort\n"
        "that has no other work, and reports for each class whether its promise held. It says\n"
        "what it will create and asks first, and deletes its Jobs at the end, on Ctrl-C too.\n"
        "The exit status is 1 if a promise was missed or could not be judged, or a recipe was\n"
        "not proven, and 2 if the pilot did not begin or had to stop.\n\n",
    .examples = "Examples:\n"
                "  kubectl reclaim pilot -f deploy/examples/pilot.yaml\n"
                "  kubectl reclaim pilot --drill -f job.yaml -n team-b\n",
    .act = act,
    .takes = CLI_TAKES_OPERANDS | CLI_TAKES_NO_CLIENT,
    .flags = flags,
    .own_size = sizeof(struct cli_pilot_args),
};
