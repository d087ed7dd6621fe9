#include "agent/agent.h"
#include "base/glob.h"
#include "command.h"

#include <unistd.h>

const struct flag command_run_flags[] = {
    [RUN_RESUME_FILE] = {"resume-file", "PATH", "names the newest valid checkpoint",
                         .variable = "RECLAIM_RESUME_FILE"},
    [RUN_SAVE] = {"save", "HOW", "job (the default), auto or snapshot", .variable = "RECLAIM_SAVE"},
    [RUN_CHECKPOINT_DIR] = {"checkpoint-dir", "DIR", "where the job saves",
                            .variable = "RECLAIM_CHECKPOINT_DIR"},
    [RUN_CHECKPOINT_PATTERN] = {"checkpoint-pattern", "GLOB",
                                "which names in DIR are checkpoints, with * and **",
                                .variable = "RECLAIM_CHECKPOINT_PATTERN"},
    [RUN_VERIFY_COMMAND] = {"verify-command", "COMMAND", "exits with 0 and prints the step",
                            .variable = "RECLAIM_VERIFY_COMMAND"},
    [RUN_SIGNAL] = {"signal", "NAME", "sent on notice; none by default",
                    .variable = "RECLAIM_SIGNAL"},
    [RUN_SIGNAL_TARGET] = {"signal-target", "TARGET", "child (the default) or leaves",
                           .variable = "RECLAIM_SIGNAL_TARGET"},
    [RUN_NOTICE_FILE] = {"notice-file", "PATH", "exists during notice; in /dev/shm",
                         .variable = "RECLAIM_NOTICE_FILE"},
    [RUN_WORD_FILE] = {"word-file", "PATH", "a pipe for the job's word; in /dev/shm",
                       .variable = "RECLAIM_WORD_FILE"},
    [RUN_POLL_INTERVAL] =
        {"poll-interval", "DURATION",
         "between looks for a checkpoint outside notice; 5s,\nor 1m with a verify command"},
    [RUN_VERIFY_TIMEOUT] = {"verify-timeout", "DURATION", "for one run of the verify command; 1m"},
    [RUN_RESUME_TIMEOUT] = {"resume-timeout", "DURATION",
                            "a start that waits so long is reported; 2m"},
    [RUN_SERVICE_ACCOUNT_DIR] = {"service-account-dir", "DIR",
                                 "holds the pod's token and ca.crt, if not in the usual place"},
    COMMAND_HELP_FLAG,
    {0},
};

/* The job may change its working folder. For the caller to free; NULL for NULL. */
static char *absolute(const char *path)
{
    AUTO_FREE char *here = path && path[0] != '/' ? getcwd(NULL, 0) : NULL;

    return here ? mem_printf("%s/%s", here, path) : mem_strdup(path);
}

int command_with_settings(const char *const values[RUN_SETTING_COUNT], char *const *command,
                          int (*act)(const struct agent_settings *, void *), void *context)
{
    AUTO_FREE char *checkpoint_dir = absolute(values[RUN_CHECKPOINT_DIR]);
    AUTO_FREE char *notice_file = absolute(values[RUN_NOTICE_FILE]);
    AUTO_FREE char *word_file = absolute(values[RUN_WORD_FILE]);
    struct agent_settings settings = {
        .command = command,
        .checkpoint_dir = checkpoint_dir,
        .checkpoint_pattern = values[RUN_CHECKPOINT_PATTERN],
        .word_file = word_file,
        .notice_file = notice_file,
        .service_account_dir = values[RUN_SERVICE_ACCOUNT_DIR],
        .verify_command = values[RUN_VERIFY_COMMAND],
        .resume_file = values[RUN_RESUME_FILE],
        .poll_interval = values[RUN_VERIFY_COMMAND] ? MINUTE_MS : 5 * SECOND_MS,
        .verify_timeout = MINUTE_MS,
        .resume_timeout = 2 * MINUTE_MS,
    };
    struct error error;

    if (values[RUN_RESUME_FILE] && command)
        return command_misuse("--resume-file is for a sidecar; run sets RECLAIM_RESUME_FROM");
    if (values[RUN_SAVE] && !save_mode_parse(values[RUN_SAVE], &settings.save, &error))
        return command_misuse("--save or RECLAIM_SAVE: %s", error.text);
    if (settings.save != SAVE_BY_JOB && !command)
        return command_misuse("a sidecar cannot save for the job; --save %s needs run",
                              values[RUN_SAVE]);
    if (settings.save != SAVE_BY_JOB && !checkpoint_dir)
        return command_misuse("--save %s needs a folder to save in; give --checkpoint-dir, or the "
                              "annotation reclaimd.io/checkpoint-dir",
                              values[RUN_SAVE]);
    if (settings.save == SAVE_BY_HOOK && (settings.checkpoint_pattern || settings.verify_command))
        return command_misuse("a checkpoint pattern or a verify command would hide the saves of "
                              "--save auto from the agent; leave it out");
    if (values[RUN_CHECKPOINT_PATTERN] && !glob_check(values[RUN_CHECKPOINT_PATTERN], &error))
        return command_misuse("--checkpoint-pattern or RECLAIM_CHECKPOINT_PATTERN: %s", error.text);
    if (values[RUN_SIGNAL] && !process_parse_signal(values[RUN_SIGNAL], &settings.signal, &error))
        return command_misuse("--signal or RECLAIM_SIGNAL: %s", error.text);
    if (values[RUN_SIGNAL_TARGET] &&
        !process_parse_target(values[RUN_SIGNAL_TARGET], &settings.target, &error))
        return command_misuse("--signal-target or RECLAIM_SIGNAL_TARGET: %s", error.text);
    if (!command_parse_period(values[RUN_POLL_INTERVAL], &settings.poll_interval, &error))
        return command_misuse("--poll-interval: %s", error.text);
    if (!command_parse_period(values[RUN_RESUME_TIMEOUT], &settings.resume_timeout, &error))
        return command_misuse("--resume-timeout: %s", error.text);
    if (!command_parse_period(values[RUN_VERIFY_TIMEOUT], &settings.verify_timeout, &error))
        return command_misuse("--verify-timeout: %s", error.text);
    return act(&settings, context);
}

static int run(const struct agent_settings *settings, void *context UNUSED)
{
    return agent_run(settings);
}

int command_run(int argc, char **argv)
{
    const char *values[RUN_SETTING_COUNT] = {[RUN_RESUME_FILE] = ""};
    int code;

    if (!command_read_flags(command_run_flags, FLAGS_FIRST, argc, argv, values, &code))
        return code;
    if (optind == argc)
        return command_misuse("run needs a command, as in: run -- python train.py");
    return command_with_settings(values, argv + optind, run, NULL);
}

int command_sidecar(int argc, char **argv)
{
    const char *values[RUN_SETTING_COUNT] = {
        [RUN_SAVE] = "", [RUN_SIGNAL] = "", [RUN_SIGNAL_TARGET] = ""};
    int code;

    if (!command_read_flags(command_run_flags, FLAGS_FIRST, argc, argv, values, &code))
        return code;
    if (optind != argc)
        return command_misuse("sidecar takes no command; use run to wrap one");
    if (values[RUN_SIGNAL] || values[RUN_SIGNAL_TARGET])
        return command_misuse("a sidecar cannot signal the job; have it watch the notice file");
    if (!values[RUN_NOTICE_FILE])
        return command_misuse("sidecar needs --notice-file or RECLAIM_NOTICE_FILE, on a volume "
                              "that the job mounts too");
    return command_with_settings(values, NULL, run, NULL);
}
