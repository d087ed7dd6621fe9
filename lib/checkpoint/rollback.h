/* When a job went back to a lower step.
 *
 * Times alone cannot tell that from a copy, so the agent that saw it leaves a note in the folder
 * for the next. It has the volume's time of each such save. All that was written from then on
 * outranks what was written before, so it covers later saves that no agent saw.
 *
 * The note is an extended attribute of the folder, since a job may parse every name in there. Only
 * a volume that refuses that, as NFS before 4.2 does, gets a hidden file. */
#pragma once

#include "checkpoint/listing.h"

/* A note that is absent or damaged counts for as much as can be read. */
void checkpoint_rollbacks_read(struct checkpoint_listing *listing);

/* The listing has it even if the note cannot be written. It must be sorted again. */
bool checkpoint_rollbacks_add(struct checkpoint_listing *listing, int64_t time_ns,
                              struct error *error);
