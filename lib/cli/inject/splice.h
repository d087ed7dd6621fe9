/* Turns drafts back into a file, by inserting what was added into the text that the user wrote.
 *
 * The result is parsed again and compared with the drafts. Where an insertion would say something
 * else, as one under an anchor can, all is written afresh, without comments and anchors. */
#pragma once

#include "cli/inject/draft.h"

struct cli_spliced {
    char *text; /* for the caller to free */
    size_t size;
    bool afresh;
};

/* `documents` is a list of all that were read from `text`, which has a NUL after it. */
struct cli_spliced cli_splice(const char *text, size_t size, const struct cli_draft *documents);
