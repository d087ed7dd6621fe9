/* The one writer of a ledger: see slurm/ledger.h. */
#pragma once

#include "slurm/state.h"

#define SLURM_SEGMENT_BYTES ((size_t)64 << 20)

struct slurm_journal {
    char *folder;
    int lock, file;
    struct slurm_state *state;
    int64_t segment;
    size_t segment_bytes, snapshot_bytes, bytes;
    instant_ms sampled_at; /* of the latest sample that was committed, or unset */
    struct http_buffer unwritten;
};

/* Makes the folder if need be, locks it, reads it into an empty `state`, which it then borrows, and
 * sets aside a batch that was not finished. A new segment is begun once the last has grown by
 * `segment_bytes`, and by several times its own beginning. */
struct slurm_journal *slurm_journal_open(const char *folder, struct slurm_state *state,
                                         size_t segment_bytes, struct error *error);
void slurm_journal_close(struct slurm_journal *journal);
DEFINE_CLEANUP(struct slurm_journal *, slurm_journal_close)

/* Takes the state's changes as the batch of a sample. */
void slurm_journal_commit(struct slurm_journal *journal, instant_ms time);

/* Makes all batches durable. On failure the file is as it was, and they wait for the next call. */
bool slurm_journal_flush(struct slurm_journal *journal, struct error *error);
