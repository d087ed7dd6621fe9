#include "base/spelling.h"
#include "base/text.h"
#include "cli/command.h"
#include "cli/complete.h"
#include "cli/session.h"

#include <errno.h>
#include <string.h>

static const struct cli_command *const commands[] = {
    &cli_validate, &cli_inject,         &cli_doctor,          &cli_status, &cli_explain,
    &cli_capacity, &cli_pause,          &cli_resume,          &cli_spare,  &cli_recall,
    &cli_drain,    &cli_release,        &cli_detach,          &cli_pilot,  &cli_report,
    &cli_terms,    &cli_export_command, &cli_verify_receipts, &cli_keygen, &cli_completion};

static enum cli_status print_overview(FILE *stream)
{
    fputs("Works with reclaimd, which makes GPU lending safe on Kueue.\n\n"
          "Usage:\n  kubectl reclaim COMMAND [flags]\n\nCommands:\n",
          stream);
    for (size_t i = 0; i < COUNT_OF(commands); i++)
        fprintf(stream, "  %-16s%s\n", commands[i]->name, commands[i]->summary);
    fputs("\nFlags:\n"
          "  -h, --help      show this, or after a command its own help\n"
          "      --version   show the version\n\n"
          "Examples:\n  kubectl reclaim validate policy.yaml\n  kubectl reclaim status -A\n",
          stream);
    return stream == stdout ? CLI_OK : CLI_TROUBLE;
}

static bool is_help(const char *argument)
{
    return text_equal(argument, "-h") || text_equal(argument, "--help");
}

static bool asks_for_help(int argc, char **argv)
{
    for (int i = 1; i < argc && !text_equal(argv[i], "--"); i++)
        if (is_help(argv[i]))
            return true;
    return false;
}

/* NULL after reporting the misuse. */
static const struct cli_command *find_command(const char *name)
{
    const char *names[COUNT_OF(commands)];

    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        if (text_equal(name, commands[i]->name))
            return commands[i];
        names[i] = commands[i]->name;
    }

    const char *meant = spelling_nearest(name, names, COUNT_OF(names));
    if (cli_shared_flag_words(name))
        cli_misuse(NULL, "give a command");
    else if (*name == '-')
        cli_misuse(NULL, "unknown flag %s; a command's flags go after its name", name);
    else if (meant)
        cli_misuse(NULL, "unknown command \"%s\"; did you mean \"%s\"?", name, meant);
    else
        cli_misuse(NULL, "unknown command \"%s\"", name);
    return NULL;
}

/* As with kubectl, the flags that all commands share may come before a command's name. */
static void put_name_first(int argc, char **argv)
{
    int at = 1;

    while (at < argc && cli_shared_flag_words(argv[at]))
        at += cli_shared_flag_words(argv[at]);
    if (at >= argc)
        return;

    char *name = argv[at];
    memmove(argv + 2, argv + 1, (size_t)(at - 1) * sizeof(*argv));
    argv[1] = name;
}

static enum cli_status dispatch(int argc, char **argv)
{
    if (argc > 1 && text_equal(argv[1], CLI_COMPLETE))
        return cli_complete(commands, COUNT_OF(commands), argv + 2, (size_t)argc - 2);
    put_name_first(argc, argv);
    if (argc < 2)
        return print_overview(stderr);
    if (text_equal(argv[1], "--version")) {
        puts("kubectl-reclaim " RECLAIMD_VERSION);
        return CLI_OK;
    }

    bool help_first = is_help(argv[1]) || text_equal(argv[1], "help");
    if (help_first && argc == 2)
        return print_overview(stdout);

    const struct cli_command *command = find_command(argv[help_first ? 2 : 1]);
    if (!command)
        return CLI_TROUBLE;
    if (help_first || asks_for_help(argc, argv)) {
        cli_print_help(stdout, command);
        return CLI_OK;
    }
    return command->run ? command->run(argc - 1, argv + 1)
                        : cli_session_run(command, argc - 1, argv + 1);
}

int cli_main(int argc, char **argv)
{
    enum cli_status status = dispatch(argc, argv);

    if (fflush(stdout) == 0 && !ferror(stdout))
        return (int)status;
    text_line(stderr, "error: cannot write the output: %s", strerror(errno));
    return CLI_TROUBLE;
}
