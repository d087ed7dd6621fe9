#include "slurm/export.h"

#include "archive/seen.h"
#include "base/log.h"
#include "slurm/durable.h"
#include "slurm/ledger.h"

/* So many receipts have been closed in that segment. */
struct position {
    int64_t segment, closed;
};

struct exporter {
    struct archive_writer *writer;
    const struct archive_key *key;
    struct slurm_replay replay;
    struct position done, at;
    struct archive_seen in_writer; /* uids */
    size_t count;
    bool has_failed, is_incomplete;
    struct error *error;
};

static void catch_up(struct exporter *exporter)
{
    if (exporter->at.segment != exporter->replay.last_segment)
        exporter->at = (struct position){exporter->replay.last_segment, 0};
}

static void exporter_clear(struct exporter *exporter)
{
    archive_writer_free(exporter->writer);
    archive_seen_clear(&exporter->in_writer);
}

static void flush(struct exporter *exporter)
{
    archive_seen_clear(&exporter->in_writer);
    exporter->has_failed =
        exporter->has_failed ||
        !archive_writer_flush(exporter->writer, exporter->key, time_now(), NULL, exporter->error);
}

/* A job that vanished and came back has two receipts. Readers prefer the later one only if it is in
 * a later segment. */
static void keep_versions_apart(struct exporter *exporter, const char *uid)
{
    if (archive_seen_add(&exporter->in_writer, uid))
        return;
    flush(exporter);
    archive_seen_add(&exporter->in_writer, uid);
}

static void on_problem(void *context, const char *problem)
{
    ((struct exporter *)context)->is_incomplete = true;
    log_error("something is left out of the archive", "error", problem);
}

static void on_change(void *context, enum slurm_kind kind, const void *before UNUSED,
                      const void *after)
{
    struct exporter *exporter = context;
    const struct slurm_promise *promise = after;
    struct error error;

    if (kind != SLURM_PROMISE || !promise || !promise->closed_at || exporter->has_failed)
        return;
    catch_up(exporter);
    if (++exporter->at.closed <= exporter->done.closed &&
        exporter->at.segment == exporter->done.segment)
        return;

    json_auto_t *receipt = slurm_promise_to_receipt(promise);
    keep_versions_apart(exporter, jsonx_string(receipt, "metadata.uid") ?: "");
    if (archive_writer_add(exporter->writer, exporter->key, receipt, &error)) {
        exporter->count++;
    } else {
        error_wrap(&error, "job %s", promise->receipt.subject.job_name);
        on_problem(exporter, error.text);
    }
    if (archive_writer_is_full(exporter->writer))
        flush(exporter);
}

bool slurm_export(const char *ledger, struct archive_store *store, const struct archive_key *key,
                  size_t *count, struct error *error)
{
    const char *location = archive_store_location(store);
    AUTO_FREE char *path =
        mem_printf("%s/archived-%.16s", ledger, digest_of(location, strlen(location)).text);
    json_auto_t *note = json_load_file(path, 0, NULL);
    CLEANUP(slurm_state_clear) struct slurm_state state = {0};
    CLEANUP(exporter_clear)
    struct exporter exporter = {
        archive_writer_new(store),
        key,
        {.on_change = on_change, .on_problem = on_problem, .context = &exporter},
        .done = {jsonx_integer(note, "segment", 0), jsonx_integer(note, "closed", 0)},
        .error = error,
    };

    exporter.replay.first_segment = exporter.done.segment;
    if (!slurm_ledger_read(ledger, &state, &exporter.replay, error))
        return false;
    flush(&exporter);
    if (exporter.has_failed)
        return false;
    catch_up(&exporter);
    *count = exporter.count;

    json_auto_t *reached =
        json_pack("{s:o,s:I,s:I}", "store", jsonx_text(location), "segment",
                  (json_int_t)exporter.at.segment, "closed", (json_int_t)exporter.at.closed);
    AUTO_FREE char *text = mem_check(json_dumps(reached, JSON_COMPACT));
    return slurm_durable_replace(path, text, strlen(text), error) &&
           (!exporter.is_incomplete ||
            error_set(error, "the rest is archived; see the errors above"));
}
