/* Answers a shell that asks what may come next. It offers exactly what `--help` shows, from the
 * same tables. It never contacts a cluster. */
#pragma once

#include "cli/command.h"

#define CLI_COMPLETE "__complete"

/* `words` follow the program's name, and the last is the one being typed. The answer is in the form
 * that kubectl expects of a plugin: a line "CANDIDATE<tab>MEANING" for each, and then ":0" if the
 * shell should offer file names instead, or else ":4". After "--flag=", a candidate is the value
 * alone. */
enum cli_status cli_complete(const struct cli_command *const *commands, size_t command_count,
                             char *const *words, size_t word_count);
