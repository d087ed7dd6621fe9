/* The ledger's folder. docs/reference/slurm-audit.md states the format.
 *
 * Segments are appended to in batches: the lines of one poll, then a commit with their checksum. A
 * batch counts whole or not at all. Each segment begins by restating every record, so a restart
 * reads only the last one. Any number of readers may run beside the one writer. */
#pragma once

#include "slurm/state.h"

#define SLURM_LEDGER_FORMAT 1

/* Any handler may be NULL. */
struct slurm_replay {
    void (*on_batch)(void *context, instant_ms time); /* before its changes */
    slurm_change_handler *on_change;
    void (*on_gap)(void *context, const struct slurm_gap *gap);
    /* Damage that the reading goes on after. With no handler, it is an error. */
    void (*on_problem)(void *context, const char *problem);
    void *context;
    int64_t first_segment; /* those before it are passed over */

    /* What the reading found. */
    int64_t last_segment;  /* during it, the one that is being read */
    instant_ms sampled_at; /* the latest sample, whether or not it changed anything */
    size_t snapshot_bytes, committed_bytes, bytes; /* of the last segment */
};

/* Fills an empty `state`. Fails if the folder has no ledger, or one that it cannot read. */
bool slurm_ledger_read(const char *folder, struct slurm_state *state, struct slurm_replay *replay,
                       struct error *error);

/* The number of the last segment: 0 if there is none, and -1 on failure. */
int64_t slurm_ledger_last_segment(const char *folder, struct error *error);
char *slurm_ledger_segment_path(const char *folder, int64_t number); /* for the caller to free */

/* The one file that is replaced: it has the time of the latest sample. */
#define SLURM_LEDGER_LAST_SAMPLE "last-sample"
instant_ms slurm_ledger_last_sample(const char *folder); /* or unset */
