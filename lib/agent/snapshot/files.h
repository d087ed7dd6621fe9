/* What the job has written to places that die with its pod: the container's own disk, /dev/shm and
 * emptyDirs. Open or not, it goes into the snapshot, since the restored job believes it is there.
 */
#pragma once

#include "agent/snapshot/image.h"
#include "base/list.h"

struct snapshot_places {
    const json_t *folders;       /* none is followed into another mount; may be NULL */
    const char *const *left_out; /* paths, up to a NULL */
    instant_ms since;            /* by the system's clock; what has not changed since, is left */
};

int64_t snapshot_files_bytes(const struct snapshot_places *places);

bool snapshot_files_pack(const struct snapshot_places *places, struct snapshot_image *image,
                         struct error *error);

/* What unpacking has done, so that it can be undone. */
struct snapshot_unpacked {
    char *path;
    bool has_backup;
};
typedef LIST(struct snapshot_unpacked) snapshot_unpacking;

/* Whether or not it succeeds, end it. */
bool snapshot_files_unpack(struct snapshot_image *image, snapshot_unpacking *unpacking,
                           struct error *error);

/* Unless they are kept, all is as it was before. */
void snapshot_files_end(snapshot_unpacking *unpacking, bool keeps);
