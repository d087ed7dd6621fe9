#include "base/save_mode.h"

#include "base/memory.h"

#include <strings.h>

static const char *const names[] = {
    [SAVE_BY_JOB] = "job",
    [SAVE_BY_HOOK] = "auto",
    [SAVE_BY_SNAPSHOT] = "snapshot",
};

bool save_mode_parse(const char *text, enum save_mode *mode, struct error *error)
{
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (strcasecmp(text, names[i]) == 0) {
            *mode = (enum save_mode)i;
            return true;
        }
    }
    return error_set(error, "\"%s\" is no way to save; use job, auto or snapshot", text);
}

const char *save_mode_name(enum save_mode mode)
{
    return names[mode];
}
