/* What any step of a pass may do: fail, or store a segment. */
#include "archiver/pass.h"

#include "base/log.h"

const char *const archiver_step_names[STEPS] = {"key", "list", "quota", "store", "mark", "prune"};

bool archiver_fail(struct archiver *archiver, enum archiver_step step, const struct error *error)
{
    archiver->counts.failures[step]++;
    log_error("a step failed", "step", archiver_step_names[step], "error", error->text);
    return false;
}

bool archiver_flush(struct archiver *archiver, struct archive_name *name)
{
    struct archive_name stored;
    struct error error;

    if (!archive_writer_flush(archiver->writer, archiver->key, time_now(), &stored, &error))
        return archiver_fail(archiver, STEP_STORE, &error);
    log_info("stored a segment", "segment", stored.text);
    archiver->counts.segments++;
    archiver->counts.ready = true;
    if (name)
        *name = stored;
    return true;
}
