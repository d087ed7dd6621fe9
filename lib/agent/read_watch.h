/* Notices the job reading the checkpoint that it was offered. It blocks, so it runs in a worker.
 *
 * The kernel does not say who reads, so the caller must forget what it reads itself. */
#pragma once

#include <stdbool.h>

enum agent_reading {
    AGENT_READING_UNKNOWN, /* it cannot be watched */
    AGENT_READING_NONE,
    AGENT_READING_PART, /* such as the weights alone, for a warm start */
    AGENT_READING_BULK, /* its largest file */
};

struct agent_read_watch {
    enum agent_reading seen;
    int fd; /* readable when there may be news; -1 once there can be none */
    int bulk;
};

/* `path` is a file or a folder. NULL watches nothing. */
struct agent_read_watch agent_read_watch(const char *path);

/* Takes what was read since the last call as the job's. True if `seen` has changed. */
bool agent_reading_note(struct agent_read_watch *watch);

/* Takes it as the caller's own. */
void agent_reading_forget(struct agent_read_watch *watch);
