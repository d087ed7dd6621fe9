#include "slurm/journal.h"

#include "base/json.h"
#include "base/log.h"
#include "slurm/durable.h"
#include "slurm/ledger.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

/* So restating takes about a fifth of the ledger at most. The first sample counts as a snapshot. */
#define GROWTH_PER_SNAPSHOT 4

static void seal_batch(struct slurm_state *state, instant_ms time)
{
    uLong sum = crc32_z(0, (const Bytef *)state->changes.data, state->changes.size);

    slurm_state_note(state, json_pack("{s:s,s:o*,s:I}", "kind", "commit", "time",
                                      jsonx_instant(time), "crc32", (json_int_t)sum));
}

static bool use_segment(struct slurm_journal *journal, int64_t number, struct error *error)
{
    AUTO_FREE char *path = slurm_ledger_segment_path(journal->folder, number);

    mem_close_at(&journal->file);
    journal->segment = number;
    journal->file = open(path, O_RDWR | O_CLOEXEC);
    return journal->file >= 0 || error_errno(error, "cannot write to %s", path);
}

static bool begin_segment(struct slurm_journal *journal, struct error *error)
{
    struct slurm_state *state = journal->state;
    AUTO_FREE char *path = slurm_ledger_segment_path(journal->folder, journal->segment + 1);

    slurm_state_note(state, json_pack("{s:s,s:i,s:s}", "kind", "ledger", "format",
                                      SLURM_LEDGER_FORMAT, "writer", RECLAIMD_VERSION));
    slurm_state_restate(state);
    seal_batch(state, journal->sampled_at);

    size_t size = state->changes.size;
    AUTO_FREE char *text = http_buffer_take(&state->changes);
    /* If it is in place, readers take it for the last, though its folder could not be synced. */
    if (!slurm_durable_replace(path, text, size, error) && access(path, F_OK) != 0)
        return false;
    journal->bytes = size;
    journal->snapshot_bytes = journal->sampled_at ? size : 0;
    return use_segment(journal, journal->segment + 1, error);
}

/* It never counted, but it may be all there is of a poll, so a copy is kept if there is room. */
static bool set_torn_batch_aside(struct slurm_journal *journal, size_t size, struct error *error)
{
    AUTO_FREE char *path = mem_printf("%s/torn-%lld", journal->folder, (long long)time_now());
    AUTO_FREE char *text = mem_alloc(size, 1);
    bool kept = pread(journal->file, text, size, (off_t)journal->bytes) == (ssize_t)size &&
                slurm_durable_replace(path, text, size, NULL);

    log_warn("the ledger's last batch was not finished, and is dropped", "copy",
             kept ? path : NULL);
    return ftruncate(journal->file, (off_t)journal->bytes) == 0 ||
           error_errno(error, "cannot repair the ledger %s", journal->folder);
}

static bool resume(struct slurm_journal *journal, int64_t last, struct error *error)
{
    struct slurm_replay replay = {.first_segment = last};

    if (!slurm_ledger_read(journal->folder, journal->state, &replay, error))
        return error_wrap(error, "cannot go on with this ledger; restore it, or use a new folder");
    journal->snapshot_bytes = replay.snapshot_bytes;
    journal->bytes = replay.committed_bytes;
    journal->sampled_at = replay.sampled_at;
    return use_segment(journal, last, error) &&
           (replay.bytes == journal->bytes ||
            set_torn_batch_aside(journal, replay.bytes - journal->bytes, error));
}

static bool lock_folder(struct slurm_journal *journal, struct error *error)
{
    AUTO_FREE char *path = mem_printf("%s/lock", journal->folder);

    if (mkdir(journal->folder, 0750) != 0 && errno != EEXIST)
        return error_errno(error, "cannot make the ledger %s", journal->folder);
    journal->lock = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
    if (journal->lock >= 0 && flock(journal->lock, LOCK_EX | LOCK_NB) == 0)
        return true;
    if (errno == EWOULDBLOCK)
        return error_set(error, "another watcher writes to %s; stop it, or use another folder",
                         journal->folder);
    return error_errno(error, "cannot lock %s", path);
}

struct slurm_journal *slurm_journal_open(const char *folder, struct slurm_state *state,
                                         size_t segment_bytes, struct error *error)
{
    CLEANUP(slurm_journal_close_at) struct slurm_journal *journal = mem_alloc(1, sizeof(*journal));

    *journal =
        (struct slurm_journal){mem_strdup(folder), -1, -1, state, .segment_bytes = segment_bytes};

    int64_t last = lock_folder(journal, error) ? slurm_ledger_last_segment(folder, error) : -1;
    if (last < 0 || !(last ? resume(journal, last, error) : begin_segment(journal, error)))
        return NULL;
    return TAKE(journal);
}

void slurm_journal_close(struct slurm_journal *journal)
{
    if (!journal)
        return;
    mem_close_at(&journal->file);
    mem_close_at(&journal->lock);
    free(journal->unwritten.data);
    free(journal->folder);
    free(journal);
}

void slurm_journal_commit(struct slurm_journal *journal, instant_ms time)
{
    struct http_buffer *changes = &journal->state->changes;

    journal->sampled_at = time;
    if (!changes->size)
        return;
    seal_batch(journal->state, time);
    http_buffer_add(&journal->unwritten, changes->data, changes->size);
    free(http_buffer_take(changes));
}

static bool append(struct slurm_journal *journal, struct error *error)
{
    struct http_buffer *text = &journal->unwritten;

    if (journal->file < 0 && !use_segment(journal, journal->segment, error))
        return false;
    if (slurm_durable_write(journal->file, journal->bytes, text->data, text->size)) {
        journal->bytes += text->size;
        journal->snapshot_bytes = journal->snapshot_bytes ?: journal->bytes;
        free(http_buffer_take(text));
        return true;
    }
    error_errno(error, "cannot write to the ledger %s", journal->folder);
    /* Should this fail too, the next try writes the same bytes over those that are there. */
    if (ftruncate(journal->file, (off_t)journal->bytes) != 0)
        error_wrap(error, "a part of a batch is left");
    return false;
}

bool slurm_journal_flush(struct slurm_journal *journal, struct error *error)
{
    AUTO_FREE char *path = mem_printf("%s/" SLURM_LEDGER_LAST_SAMPLE, journal->folder);
    AUTO_FREE char *last_sample = mem_printf("%s\n", time_format(journal->sampled_at).text);

    if (journal->unwritten.size && !append(journal, error))
        return false;
    if (journal->sampled_at &&
        !slurm_durable_replace(path, last_sample, strlen(last_sample), error))
        return false;

    size_t growth = journal->bytes - journal->snapshot_bytes;
    return growth < journal->segment_bytes ||
           growth < GROWTH_PER_SNAPSHOT * journal->snapshot_bytes || begin_segment(journal, error);
}
