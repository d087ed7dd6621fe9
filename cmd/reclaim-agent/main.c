#include "base/text.h"
#include "command.h"

#include <stdio.h>

#define SUBCOMMANDS "run, try, sidecar, install, verify or canary"
#define HELP_COLUMN 29

static int print_help(void)
{
    fputs("Tells a job in its pod that it will be evicted, and verifies its checkpoints.\n"
          "\n"
          "Usage:\n"
          "  reclaim-agent run [flags] -- COMMAND [ARGUMENT...]\n"
          "  reclaim-agent try [flags] --after DURATION -- COMMAND [ARGUMENT...]\n"
          "  reclaim-agent sidecar [flags]\n"
          "  reclaim-agent install DIR [--save snapshot]\n"
          "  reclaim-agent verify DIR [flags]\n"
          "  reclaim-agent canary [flags]\n"
          "  reclaim-agent --help | --version\n"
          "\n"
          "run starts COMMAND and exits with its code. A flag overrides its variable.\n",
          stdout);
    flags_print(stdout, command_run_flags + 1, "", HELP_COLUMN);
    fputs(
        "COMMAND gets the two files' variables, and RECLAIM_RESUME_FROM if there is a valid\n"
        "checkpoint. It may write saved, resumed or done, a word a line, to the word file.\n"
        "\n"
        "try rehearses a recall on this machine: it gives notice, verifies the save, kills the "
        "job,\n"
        "and runs it again to its end. It exits with 0 only if the job resumed and succeeded. It\n"
        "takes run's flags, makes a temporary DIR if none is given, and also takes these.\n",
        stdout);
    flags_print(stdout, command_try_flags, "", HELP_COLUMN);
    fputs("\n"
          "sidecar runs beside a job that cannot be wrapped. It takes the same flags, less the\n"
          "signal's, and needs a notice file, and any word file, on a volume that both mount.\n",
          stdout);
    flags_print(stdout, (const struct flag[]){command_run_flags[0], {0}}, "", HELP_COLUMN);
    fputs(
        "\n"
        "install copies the agent and its libraries to DIR. DIR/reclaim-agent runs in any image.\n"
        "With --save snapshot it copies CRIU too.\n"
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
        "  reclaim-agent try --save auto --after 2m -- python train.py\n"
        "  reclaim-agent run --checkpoint-dir /ckpt --signal SIGUSR1 -- python train.py\n"
        "  reclaim-agent run --signal SIGUSR1 --signal-target leaves -- sh -c 'cd /app; ./train'\n"
        "  reclaim-agent verify /ckpt -o json\n",
        stdout);
    return 0;
}

static int dispatch(int argc, char **argv)
{
    const char *name = argc > 1 ? argv[1] : NULL;

    if (text_equal(name, "run"))
        return command_run(argc - 1, argv + 1);
    if (text_equal(name, "try"))
        return command_try(argc - 1, argv + 1);
    if (text_equal(name, "sidecar"))
        return command_sidecar(argc - 1, argv + 1);
    if (text_equal(name, "install"))
        return command_install(argc - 1, argv + 1);
    if (text_equal(name, "verify"))
        return command_verify(argc - 1, argv + 1);
    if (text_equal(name, "canary"))
        return command_canary(argc - 1, argv + 1);
    if (text_equal(name, "--help") || text_equal(name, "-h") || text_equal(name, "help"))
        return COMMAND_WANTS_HELP;
    if (text_equal(name, "--version")) {
        puts("reclaim-agent " RECLAIMD_VERSION);
        return 0;
    }
    if (!name)
        return command_misuse("name a subcommand: " SUBCOMMANDS);
    return command_misuse("unknown subcommand \"%s\"; use " SUBCOMMANDS, name);
}

int main(int argc, char **argv)
{
    int code = dispatch(argc, argv);

    return code == COMMAND_WANTS_HELP ? print_help() : code;
}
