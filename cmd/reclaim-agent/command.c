#include "command.h"

#include "base/memory.h"

#include <stdio.h>

static const char help[] =
    "Tells a job in its pod that it will be evicted, and verifies its checkpoints.\n"
    "\n"
    "Usage:\n"
    "  reclaim-agent run [flags] -- COMMAND [ARGUMENT...]\n"
    "  reclaim-agent sidecar [flags]\n"
    "  reclaim-agent install DIR\n"
    "  reclaim-agent verify DIR [flags]\n"
    "  reclaim-agent canary [flags]\n"
    "  reclaim-agent --help | --version\n"
    "\n"
    "run starts COMMAND and exits with its code. A flag overrides its variable.\n"
    "  --checkpoint-dir DIR       RECLAIM_CHECKPOINT_DIR  where the job saves\n"
    "  --checkpoint-pattern GLOB  RECLAIM_CHECKPOINT_PATTERN\n"
    "                             which names in DIR are checkpoints, with * and **\n"
    "  --verify-command COMMAND   RECLAIM_VERIFY_COMMAND  exits with 0 and prints the step\n"
    "  --signal NAME              RECLAIM_SIGNAL          sent on notice; none by default\n"
    "  --signal-target TARGET     RECLAIM_SIGNAL_TARGET   child (the default) or leaves\n"
    "  --notice-file PATH         RECLAIM_NOTICE_FILE     exists during notice; in /dev/shm\n"
    "  --word-file PATH           RECLAIM_WORD_FILE       a pipe for the job's word; in /dev/shm\n"
    "  --poll-interval DURATION   between looks for a checkpoint outside notice; 5s,\n"
    "                             or 1m with a verify command\n"
    "  --verify-timeout DURATION  for one run of the verify command; 1m\n"
    "  --resume-timeout DURATION  a start that waits so long is reported; 2m\n"
    "  --service-account-dir DIR  holds the pod's token and ca.crt, if not in the usual place\n"
    "COMMAND gets the two files' variables, and RECLAIM_RESUME_FROM if there is a valid\n"
    "checkpoint. It may write saved, resumed or done, a word a line, to the word file.\n"
    "\n"
    "sidecar runs beside a job that cannot be wrapped. It takes the same flags, less the\n"
    "signal's, and needs a notice file, and any word file, on a volume that both mount.\n"
    "  --resume-file PATH         RECLAIM_RESUME_FILE     names the newest valid checkpoint\n"
    "\n"
    "install copies the agent and its libraries to DIR. DIR/reclaim-agent runs in any image.\n"
    "\n"
    "verify finds the newest valid checkpoint in DIR, which is one or holds several. It detects\n"
    "the format, and exits with 0 for valid, 1 for invalid or missing, and 2 for misuse.\n"
    "  --checkpoint-pattern GLOB  as for run\n"
    "  -o, --output FORMAT        text (the default) or json\n"
    "  --stall-timeout DURATION   a volume that is silent for so long is invalid; 30s\n"
    "\n"
    "canary runs a kernel on every visible GPU, prints one line, and exits with 0 if the answers\n"
    "are right, else 1. One that listens and one that calls it also prove the path between them.\n"
    "  --listen HOST:PORT         RECLAIM_CANARY_LISTEN   wait there for one peer\n"
    "  --peer HOST:PORT           RECLAIM_CANARY_PEER     call the canary that listens there\n"
    "  --timeout DURATION         RECLAIM_CANARY_TIMEOUT  for all of it; 1m\n"
    "  --termination-log PATH     RECLAIM_CANARY_TERMINATION_LOG\n"
    "                             gets the line too; /dev/termination-log if that exists\n"
    "\n"
    "Examples:\n"
    "  reclaim-agent run --checkpoint-dir /ckpt --signal SIGUSR1 -- python train.py\n"
    "  reclaim-agent run --signal SIGUSR1 --signal-target leaves -- sh -c 'cd /app; ./train'\n"
    "  reclaim-agent verify /ckpt -o json\n";

int command_help(void)
{
    fputs(help, stdout);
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

int command_bad_flag(int answer, char **argv)
{
    if (answer == ':')
        return command_misuse("%s needs a value", argv[optind - 1]);
    if (optopt)
        return command_misuse("unknown flag -%c", optopt);
    return command_misuse("unknown flag %s", argv[optind - 1]);
}

bool command_read_flags(int argc, char **argv, const struct option *flags, const char **values,
                        int count, int *code)
{
    for (int flag; (flag = getopt_long(argc, argv, "+:h", flags, NULL)) != -1;) {
        if (flag >= count) {
            *code = flag == 'h' ? command_help() : command_bad_flag(flag, argv);
            return false;
        }
        values[flag] = optarg;
    }

    /* A fieldRef to an annotation that is not there gives an empty variable. */
    for (int i = 0; i < count; i++)
        if (values[i] && !values[i][0])
            values[i] = NULL;
    return true;
}

bool command_parse_period(const char *text, duration_ms *period, struct error *error)
{
    return !text || (duration_parse(text, period, error) &&
                     (*period > 0 || error_set(error, "it must be more than 0")));
}
