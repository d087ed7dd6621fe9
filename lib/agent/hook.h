/* The hook of `save: auto`. Its Python, in hook/, is part of this program, which writes it out for
 * each start of the job. docs/reference/auto.md says what it does. */
#pragma once

#include "base/error.h"

/* A new folder that holds the hook and an empty journal, for agent_hook_remove(); or NULL.
 * `pod_uid` may be NULL. */
char *agent_hook_write(const char *pod_uid, struct error *error);

/* Has every Python that this process starts load it. Call it between fork() and exec(). */
void agent_hook_export(const char *hook, const char *checkpoint_dir);

/* Deletes the saves of the trainings in the hook's journal, and nothing else. A volume that hangs
 * holds it up for a minute. SIGCHLD and SIGTERM must be blocked. */
void agent_hook_delete_saves(const char *hook, const char *checkpoint_dir);

/* Deletes the folder and frees its name. Accepts NULL. */
void agent_hook_remove(char *hook);
