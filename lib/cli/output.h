/* Prints results on standard output, so that nothing in them can drive a terminal. */
#pragma once

#include "report/table.h"

enum cli_format { CLI_TEXT, CLI_JSON, CLI_YAML };

/* For CLI_JSON and CLI_YAML. */
void cli_print_data(enum cli_format format, const json_t *value);

/* One indented line of a description, or nothing if `text` is NULL. */
void cli_print_field(const char *heading, const char *text);

/* Prints each string of an array on a line of its own. */
void cli_print_lines(const char *prefix, const json_t *lines);

/* `text` as one word of a POSIX shell. */
const char *cli_shell_word(struct arena *arena, const char *text);

/* "1 job" or "2 jobs". */
const char *cli_counted(struct arena *arena, size_t count, const char *noun);
