/* What the controller's command line and the archiver's share. */
#pragma once

#include "base/flags.h"

#define EXIT_MISUSE 2
#define FLAGS_READ (-1)

/* clang-format off */
#define COMMAND_LAST_FLAGS {"help", .letter = 'h'}, {.name = "version"}, {0}
/* clang-format on */

struct command {
    const char *name, *help;
    const struct flag *flags;
    int help_column;
    const char *example;
};

/* Says what is wrong with an argument, and returns EXIT_MISUSE. */
int command_misuse(const struct command *command, const char *problem, const char *argument);

/* Fills `values` by index; a flag that takes none gets "". FLAGS_READ, or else the exit status. */
int command_read_flags(const struct command *command, int argc, char **argv, const char **values);

/* Takes --listen and --log-level, either of which may be NULL. `*host` is the caller's, to free.
 * False after reporting the misuse. */
bool command_take_common(const struct command *command, const char *listen, const char *log_level,
                         char **host, unsigned short *port);

int archive_main(int argc, char **argv);
