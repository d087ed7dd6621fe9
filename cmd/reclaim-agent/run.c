#include "agent/agent.h"
#include "base/glob.h"
#include "command.h"

#include <getopt.h>
#include <stdlib.h>
#include <unistd.h>

enum setting {
    CHECKPOINT_DIR,
    CHECKPOINT_PATTERN,
    WORD_FILE,
    SIGNAL,
    SIGNAL_TARGET,
    NOTICE_FILE,
    POLL_INTERVAL,
    RESUME_TIMEOUT,
    SERVICE_ACCOUNT_DIR,
    VERIFY_COMMAND,
    VERIFY_TIMEOUT,
    RESUME_FILE,
    SETTING_COUNT,
};

static const struct option flags[] = {
    {"checkpoint-dir", required_argument, NULL, CHECKPOINT_DIR},
    {"checkpoint-pattern", required_argument, NULL, CHECKPOINT_PATTERN},
    {"word-file", required_argument, NULL, WORD_FILE},
    {"signal", required_argument, NULL, SIGNAL},
    {"signal-target", required_argument, NULL, SIGNAL_TARGET},
    {"notice-file", required_argument, NULL, NOTICE_FILE},
    {"poll-interval", required_argument, NULL, POLL_INTERVAL},
    {"resume-timeout", required_argument, NULL, RESUME_TIMEOUT},
    {"service-account-dir", required_argument, NULL, SERVICE_ACCOUNT_DIR},
    {"verify-command", required_argument, NULL, VERIFY_COMMAND},
    {"verify-timeout", required_argument, NULL, VERIFY_TIMEOUT},
    {"resume-file", required_argument, NULL, RESUME_FILE},
    {"help", no_argument, NULL, 'h'},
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

/* False, with the exit code, if there is nothing more to do. */
static bool read_flags(int argc, char **argv, const char *values[SETTING_COUNT], int *code)
{
    values[CHECKPOINT_DIR] = getenv("RECLAIM_CHECKPOINT_DIR");
    values[VERIFY_COMMAND] = getenv("RECLAIM_VERIFY_COMMAND");
    values[CHECKPOINT_PATTERN] = getenv("RECLAIM_CHECKPOINT_PATTERN");
    values[WORD_FILE] = getenv("RECLAIM_WORD_FILE");
    values[NOTICE_FILE] = getenv("RECLAIM_NOTICE_FILE");
    return command_read_flags(argc, argv, flags, values, SETTING_COUNT, code);
}

int command_run(int argc, char **argv)
{
    const char *values[SETTING_COUNT] = {
        [SIGNAL] = getenv("RECLAIM_SIGNAL"),
        [SIGNAL_TARGET] = getenv("RECLAIM_SIGNAL_TARGET"),
    };
    int code;

    if (!read_flags(argc, argv, values, &code))
        return code;
    if (optind == argc)
        return command_misuse("run needs a command, as in: run -- python train.py");
    if (values[RESUME_FILE])
        return command_misuse("--resume-file is for a sidecar; run sets RECLAIM_RESUME_FROM");
    return run(values, argv + optind);
}

int command_sidecar(int argc, char **argv)
{
    const char *values[SETTING_COUNT] = {[RESUME_FILE] = getenv("RECLAIM_RESUME_FILE")};
    int code;

    if (!read_flags(argc, argv, values, &code))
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
