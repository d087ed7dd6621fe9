/* The subcommands. Each takes the arguments from its own name on, and returns the exit code. */
#pragma once

#include "base/flags.h"
#include "base/time.h"

#define EXIT_MISUSE 2
#define COMMAND_WANTS_HELP (-1) /* in place of an exit code */

int command_run(int argc, char **argv);
int command_sidecar(int argc, char **argv);
int command_install(int argc, char **argv);
int command_verify(int argc, char **argv);
int command_canary(int argc, char **argv);

/* The first of run's is for a sidecar alone. */
extern const struct flag command_run_flags[], command_verify_flags[], command_canary_flags[];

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
