#include "command.h"

#include "base/memory.h"

#include <stdlib.h>

#define HELP_COLUMN 29

int command_help(void)
{
    fputs("Tells a job in its pod that it will be evicted, and verifies its checkpoints.\n"
          "\n"
          "Usage:\n"
          "  reclaim-agent run [flags] -- COMMAND [ARGUMENT...]\n"
          "  reclaim-agent sidecar [flags]\n"
          "  reclaim-agent install DIR\n"
          "  reclaim-agent verify DIR [flags]\n"
          "  reclaim-agent canary [flags]\n"
          "  reclaim-agent --help | --version\n"
          "\n"
          "run starts COMMAND and exits with its code. A flag overrides its variable.\n",
          stdout);
    flags_print(stdout, command_run_flags + 1, "", HELP_COLUMN);
    fputs("COMMAND gets the two files' variables, and RECLAIM_RESUME_FROM if there is a valid\n"
          "checkpoint. It may write saved, resumed or done, a word a line, to the word file.\n"
          "\n"
          "sidecar runs beside a job that cannot be wrapped. It takes the same flags, less the\n"
          "signal's, and needs a notice file, and any word file, on a volume that both mount.\n",
          stdout);
    flags_print(stdout, (const struct flag[]){command_run_flags[0], {0}}, "", HELP_COLUMN);
    fputs(
        "\n"
        "install copies the agent and its libraries to DIR. DIR/reclaim-agent runs in any image.\n"
        "\n"
        "verify finds the newest valid checkpoint in DIR, which is one or holds several. It "
        "detects\n"
        "the format, and exits with 0 for valid, 1 for invalid or missing, and 2 for misuse.\n",
        stdout);
    flags_print(stdout, command_verify_flags, "", HELP_COLUMN);
    fputs("\n"
          "canary runs a kernel on every visible GPU, prints one line, and exits with 0 if the "
          "answers\n"
          "are right, else 1. One that listens and one that calls it also prove the path between "
          "them.\n",
          stdout);
    flags_print(stdout, command_canary_flags, "", HELP_COLUMN);
    fputs(
        "\n"
        "Examples:\n"
        "  reclaim-agent run --checkpoint-dir /ckpt --signal SIGUSR1 -- python train.py\n"
        "  reclaim-agent run --signal SIGUSR1 --signal-target leaves -- sh -c 'cd /app; ./train'\n"
        "  reclaim-agent verify /ckpt -o json\n",
        stdout);
    return 0;
}

int command_misuse(const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    AUTO_FREE char *message = mem_vprintf(format, arguments);
    va_end(arguments);
    fprintf(stderr, "reclaim-agent: %s\nSee reclaim-agent --help.\n", message);
    return EXIT_MISUSE;
}

bool command_read_flags(const struct flag *flags, enum flag_order order, int argc, char **argv,
                        const char **values, int *code)
{
    for (struct flag_use use; flags_next(flags, order, argc, argv, &use);) {
        if (use.fault || use.flag->letter == 'h') {
            *code = use.fault == FLAG_LACKS_VALUE ? command_misuse("%s needs a value", use.typed)
                    : use.fault                   ? command_misuse("unknown flag %s", use.typed)
                                                  : command_help();
            return false;
        }
        values[use.flag - flags] = use.value;
    }
    for (size_t i = 0; flags[i].letter != 'h'; i++) {
        const char *value = values[i] ?: flags[i].variable ? getenv(flags[i].variable) : NULL;

        /* A fieldRef to an annotation that is not there gives an empty variable. */
        values[i] = value && *value ? value : NULL;
    }
    return true;
}

bool command_parse_period(const char *text, duration_ms *period, struct error *error)
{
    return !text || (duration_parse(text, period, error) &&
                     (*period > 0 || error_set(error, "it must be more than 0")));
}
