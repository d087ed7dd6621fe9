/* The subcommands. Each takes the arguments from its own name on, and returns the exit code. */
#pragma once

#include "agent/settings.h"
#include "base/flags.h"

#define EXIT_MISUSE 2
#define COMMAND_WANTS_HELP (-1) /* in place of an exit code */

int command_run(int argc, char **argv);
int command_try(int argc, char **argv);
int command_sidecar(int argc, char **argv);
int command_install(int argc, char **argv);
int command_verify(int argc, char **argv);
int command_canary(int argc, char **argv);

enum run_setting {
    RUN_RESUME_FILE,
    RUN_SAVE,
    RUN_CHECKPOINT_DIR,
    RUN_CHECKPOINT_PATTERN,
    RUN_VERIFY_COMMAND,
    RUN_SIGNAL,
    RUN_SIGNAL_TARGET,
    RUN_NOTICE_FILE,
    RUN_WORD_FILE,
    RUN_POLL_INTERVAL,
    RUN_VERIFY_TIMEOUT,
    RUN_RESUME_TIMEOUT,
    RUN_SERVICE_ACCOUNT_DIR,
    RUN_SETTING_COUNT,
};

/* Calls `act` with what the values of run's flags ask for, unless they are misused. `command` is
 * NULL in a sidecar. */
int command_with_settings(const char *const values[RUN_SETTING_COUNT], char *const *command,
                          int (*act)(const struct agent_settings *, void *), void *context);

/* The first of run's is for a sidecar alone. Those of try come on top of run's. */
extern const struct flag command_run_flags[], command_try_flags[], command_verify_flags[],
    command_canary_flags[];

/* clang-format off */
#define COMMAND_HELP_FLAG {"help", .letter = 'h'} /* the last of each table */
/* clang-format on */

/* Fills `values`, which is indexed as `flags` is, from them or else their variables. An empty value
 * becomes NULL, so one that starts as "" ignores its variable. False, with the exit code, if there
 * is nothing more to do. */
bool command_read_flags(const struct flag *flags, enum flag_order order, int argc, char **argv,
                        const char **values, int *code);

/* A duration above 0. NULL leaves `period` alone. */
bool command_parse_period(const char *text, duration_ms *period, struct error *error);

/* Prints, and returns the exit code. */
int command_misuse(const char *format, ...) PRINTF(1, 2);
