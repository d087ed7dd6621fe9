/* Where snapshots lie: one file a job, in a hidden folder among its checkpoints. Each call blocks
 * for as long as the volume does. `folder` is the checkpoint folder. */
#pragma once

#include "base/error.h"

/* A file is a draft until it is whole, and is claimed before it is restored. */
enum snapshot_stage { SNAPSHOT_DRAFT, SNAPSHOT_WHOLE, SNAPSHOT_CLAIMED };

/* For the caller to free. */
char *snapshot_store_path(const char *folder, const char *job, enum snapshot_stage stage);

/* Whether any job has one there. It deletes those that none has come for in a month. */
bool snapshot_store_has_any(const char *folder);

/* Each returns a descriptor, or -1. Neither follows a link that another job may have put there. */
int snapshot_store_create_draft(const char *folder, const char *job, struct error *error);
int snapshot_store_open(const char *folder, const char *job, enum snapshot_stage stage,
                        struct error *error);

/* From the stage before, and durably. */
bool snapshot_store_advance(const char *folder, const char *job, enum snapshot_stage to,
                            struct error *error);

/* At whichever stage. */
void snapshot_store_delete(const char *folder, const char *job);
