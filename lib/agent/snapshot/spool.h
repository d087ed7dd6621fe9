/* Appends to a file in one thread and reads it back in another, so that the caller, who encrypts,
 * waits for neither. The file is written in order and in whole blocks, which suits any volume.
 *
 * A file of less than a block needs no thread. If none can be had, the caller does the writing. */
#pragma once

#include "base/error.h"
#include "base/time.h"

#include <stddef.h>
#include <stdint.h>

#define SNAPSHOT_SPOOL_BLOCK_BYTES ((int64_t)1024 * 1024)
#define SNAPSHOT_SPOOL_BYTES (8 * SNAPSHOT_SPOOL_BLOCK_BYTES) /* the most that waits in memory */

struct snapshot_spool;

/* Borrows `fd`, which must be an empty file's. */
struct snapshot_spool *snapshot_spool_new(int fd);

/* What has not been written is dropped. Accepts NULL. */
void snapshot_spool_free(struct snapshot_spool *spool);

/* It may be an earlier write's failure that this reports. */
bool snapshot_spool_write(struct snapshot_spool *spool, const void *data, size_t size,
                          struct error *error);

/* Writes all that is left, and ends the threads. The file is not synced. */
bool snapshot_spool_finish(struct snapshot_spool *spool, struct error *error);

/* Reading back takes from the CPU and the volume, so it goes on only while the file grows fast
 * enough to have `bytes` by the time `by`, which is by time_monotonic(). */
struct snapshot_pace {
    int64_t bytes;
    duration_ms by;
};

/* Runs in the thread, and is not called again once it has returned false. */
typedef bool snapshot_spool_reader(void *context, int64_t offset, size_t size);

/* Call it before a block has been filled. */
void snapshot_spool_set_reader(struct snapshot_spool *spool, snapshot_spool_reader *reader,
                               void *context, struct snapshot_pace pace);

/* Has the reader called for the last `size` bytes, once they are in the file. Pieces keep their
 * order, and those that are still waiting at the finish are left out. */
void snapshot_spool_read_back(struct snapshot_spool *spool, size_t size);
