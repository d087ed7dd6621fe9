/* The job's word: lines that it writes to a named pipe. docs/reference/agent.md has the protocol.
 *
 * A pipe needs no polling, never grows, and can be written through a read-only mount. */
#pragma once

#include "base/error.h"

#include <stdint.h>

enum agent_word_kind {
    AGENT_WORD_NONE,
    AGENT_WORD_SAVED,
    AGENT_WORD_RESUMED,
    AGENT_WORD_DONE,
    AGENT_WORD_UNTOLD,
    AGENT_WORD_UNSAVED,
    AGENT_WORD_HOOKED,
};

struct agent_word {
    enum agent_word_kind kind;
    const char *text; /* the path that was saved, or why none is; NULL or within the line */
    int64_t step;     /* that was resumed from, or -1 */
};

/* Trims the line in place. A blank one is AGENT_WORD_NONE. */
bool agent_word_parse(char *line, struct agent_word *word, struct error *error);

/* Makes the pipe unless it is there. Returns a descriptor that never blocks, or -1. */
int agent_word_pipe_open(const char *path, struct error *error);

/* Calls `hear` for each word that waits, and logs any line that is none. */
void agent_word_pipe_read(int fd, void (*hear)(void *context, const struct agent_word *word),
                          void *context);
