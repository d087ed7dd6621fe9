/* The subcommands, each described by its flags. */
#pragma once

#include "base/flags.h"

#define EXIT_MISUSE 2
#define MOST_FLAGS 16
#define HELP_FLAG             \
    {                         \
        "help", .letter = 'h' \
    }

struct command {
    const char *name, *summary, *example;
    struct flag flags[MOST_FLAGS]; /* the last is HELP_FLAG */

    /* `values` is indexed as `flags` is: NULL if one was not given, and "" if it takes nothing.
     * Returns the exit status, and fills `error` unless that is 0. */
    int (*run)(const char *const *values, struct error *error);
};

extern const struct command watch_command, report_command, archive_command;

/* Fills `error`, and returns EXIT_MISUSE. */
static inline int misuse(struct error *error, const char *flag, const char *value,
                         const char *remedy)
{
    error_set(error, "--%s \"%.200s\": %s", flag, value, remedy);
    return EXIT_MISUSE;
}
