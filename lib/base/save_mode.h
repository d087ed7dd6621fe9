/* Who saves a job on notice. The agent acts on it, and `inject` checks it before the job is
 * submitted. */
#pragma once

#include "base/error.h"

enum save_mode {
    SAVE_BY_JOB,      /* its own code, which is told */
    SAVE_BY_HOOK,     /* "auto": a hook in its Python */
    SAVE_BY_SNAPSHOT, /* the agent, which freezes its processes */
};

/* "job", "auto" or "snapshot". */
bool save_mode_parse(const char *text, enum save_mode *mode, struct error *error);

const char *save_mode_name(enum save_mode mode);
