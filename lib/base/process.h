/* How a user names a signal, the processes that get it, and a command. The agent acts on these, and
 * `inject` checks them before the job is submitted. */
#pragma once

#include "base/error.h"

#include <jansson.h>

enum process_target { PROCESS_TARGET_CHILD, PROCESS_TARGET_LEAVES };

/* "SIGUSR1", "usr1" or "10". Refuses those that no job can handle. */
bool process_parse_signal(const char *text, int *signal, struct error *error);

bool process_parse_target(const char *text, enum process_target *target, struct error *error);

/* A new reference: the words to execute. A JSON list of words needs no shell, which some images
 * lack. Any other text goes to /bin/sh. */
json_t *process_command_words(const char *command);

/* False only if the command cannot be what was meant, whatever the image's shell is. */
bool process_check_command(const char *command, struct error *error);
