#include "agent/agent.h"
#include "base/glob.h"
#include "command.h"

#include <unistd.h>

enum setting {
    RESUME_FILE,
    SAVE,
    CHECKPOINT_DIR,
    CHECKPOINT_PATTERN,
    VERIFY_COMMAND,
    SIGNAL,
    SIGNAL_TARGET,
    NOTICE_FILE,
    WORD_FILE,
    POLL_INTERVAL,
    VERIFY_TIMEOUT,
    RESUME_TIMEOUT,
    SERVICE_ACCOUNT_DIR,
    SETTING_COUNT,
};

const struct flag command_run_flags[] = {
    [RESUME_FILE] = {"resume-file", "PATH", "names the newest valid checkpoint",
                     .variable = "RECLAIM_RESUME_FILE"},
    [SAVE] = {"save", "HOW", "job (the default), auto or snapshot", .variable = "RECLAIM_SAVE"},
    [CHECKPOINT_DIR] = {"checkpoint-dir", "DIR", "where the job saves",
                        .variable = "RECLAIM_CHECKPOINT_DIR"},
    [CHECKPOINT_PATTERN] = {"checkpoint-pattern", "GLOB",
                            "which names in DIR are checkpoints, with * and **",
                            .variable = "RECLAIM_CHECKPOINT_PATTERN"},
    [VERIFY_COMMAND] = {"verify-command", "COMMAND", "exits with 0 and prints the step",
                        .variable = "RECLAIM_VERIFY_COMMAND"},
    [SIGNAL] = {"signal", "NAME", "sent on notice; none by default", .variable = "RECLAIM_SIGNAL"},
    [SIGNAL_TARGET] = {"signal-target", "TARGET", "child (the default) or leaves",
                       .variable = "RECLAIM_SIGNAL_TARGET"},
    [NOTICE_FILE] = {"notice-file", "PATH", "exists during notice; in /dev/shm",
                     .variable = "RECLAIM_NOTICE_FILE"},
    [WORD_FILE] = {"word-file", "PATH", "a pipe for the job's word; in /dev/shm",
                   .variable = "RECLAIM_WORD_FILE"},
    [POLL_INTERVAL] =
        {"poll-interval", "DURATION",
         "between looks for a checkpoint outside notice; 5s,\nor 1m with a verify command"},
    [VERIFY_TIMEOUT] = {"verify-timeout", "DURATION", "for one run of the verify command; 1m"},
    [RESUME_TIMEOUT] = {"resume-timeout", "DURATION", "a start that waits so long is reported; 2m"},
    [SERVICE_ACCOUNT_DIR] = {"service-account-dir", "DIR",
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

static int run(const char *const values[SETTING_COUNT], char *const *command)
{
    AUTO_FREE char *checkpoint_dir = absolute(values[CHECKPOINT_DIR]);
    AUTO_FREE char *notice_file = absolute(values[NOTICE_FILE]);
    AUTO_FREE char *word_file = absolute(values[WORD_FILE]);
    struct agent_settings settings = {
        .command = command,
        .checkpoint_dir = checkpoint_dir,
        .checkpoint_pattern = values[CHECKPOINT_PATTERN],
        .word_file = word_file,
        .notice_file = notice_file,
        .service_account_dir = values[SERVICE_ACCOUNT_DIR],
        .verify_command = values[VERIFY_COMMAND],
        .resume_file = values[RESUME_FILE],
        .poll_interval = values[VERIFY_COMMAND] ? MINUTE_MS : 5 * SECOND_MS,
        .verify_timeout = MINUTE_MS,
        .resume_timeout = 2 * MINUTE_MS,
    };
    struct error error;

    if (values[SAVE] && !save_mode_parse(values[SAVE], &settings.save, &error))
        return command_misuse("--save or RECLAIM_SAVE: %s", error.text);
    if (settings.save != SAVE_BY_JOB && !command)
        return command_misuse("a sidecar cannot save for the job; --save %s needs run",
                              values[SAVE]);
    if (settings.save != SAVE_BY_JOB && !checkpoint_dir)
        return command_misuse("--save %s needs a folder to save in; give --checkpoint-dir, or the "
                              "annotation reclaimd.io/checkpoint-dir",
                              values[SAVE]);
    if (values[CHECKPOINT_PATTERN] && !glob_check(values[CHECKPOINT_PATTERN], &error))
        return command_misuse("--checkpoint-pattern or RECLAIM_CHECKPOINT_PATTERN: %s", error.text);
    if (values[SIGNAL] && !process_parse_signal(values[SIGNAL], &settings.signal, &error))
        return command_misuse("--signal or RECLAIM_SIGNAL: %s", error.text);
    if (values[SIGNAL_TARGET] &&
        !process_parse_target(values[SIGNAL_TARGET], &settings.target, &error))
        return command_misuse("--signal-target or RECLAIM_SIGNAL_TARGET: %s", error.text);
    if (!command_parse_period(values[POLL_INTERVAL], &settings.poll_interval, &error))
        return command_misuse("--poll-interval: %s", error.text);
    if (!command_parse_period(values[RESUME_TIMEOUT], &settings.resume_timeout, &error))
        return command_misuse("--resume-timeout: %s", error.text);
    if (!command_parse_period(values[VERIFY_TIMEOUT], &settings.verify_timeout, &error))
        return command_misuse("--verify-timeout: %s", error.text);
    return agent_run(&settings);
}

int command_run(int argc, char **argv)
{
    const char *values[SETTING_COUNT] = {[RESUME_FILE] = ""};
    int code;

    if (!command_read_flags(command_run_flags, FLAGS_FIRST, argc, argv, values, &code))
        return code;
    if (optind == argc)
        return command_misuse("run needs a command, as in: run -- python train.py");
    if (values[RESUME_FILE])
        return command_misuse("--resume-file is for a sidecar; run sets RECLAIM_RESUME_FROM");
    return run(values, argv + optind);
}

int command_sidecar(int argc, char **argv)
{
    const char *values[SETTING_COUNT] = {[SAVE] = "", [SIGNAL] = "", [SIGNAL_TARGET] = ""};
    int code;

    if (!command_read_flags(command_run_flags, FLAGS_FIRST, argc, argv, values, &code))
        return code;
    if (optind != argc)
        return command_misuse("sidecar takes no command; use run to wrap one");
    if (values[SIGNAL] || values[SIGNAL_TARGET])
        return command_misuse("a sidecar cannot signal the job; have it watch the notice file");
    if (!values[NOTICE_FILE])
        return command_misuse("sidecar needs --notice-file or RECLAIM_NOTICE_FILE, on a volume "
                              "that the job mounts too");
    return run(values, NULL);
}
