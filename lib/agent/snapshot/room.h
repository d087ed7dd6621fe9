/* Whether there is the memory, the disk and the time for a snapshot, before anything is frozen.
 * Each error gives the remedy. */
#pragma once

#include "base/time.h"

struct snapshot_needs {
    int64_t gpu_bytes; /* which move into the container's memory */
    int64_t bytes;     /* in all */
};

/* What the container could still take without being killed. `cgroups` is where those are mounted.
 */
int64_t snapshot_room_free_memory(const char *cgroups);

bool snapshot_room_check_memory(struct snapshot_needs needs, struct error *error);

/* Tries how fast the empty file `fd` can be written, and empties it again. `deadline` is by
 * time_monotonic(). */
bool snapshot_room_check_volume(struct snapshot_needs needs, int fd, duration_ms deadline,
                                struct error *error);
