/* What a checkpoint holds, and whether that is less than its siblings do. */
#pragma once

#include "checkpoint/listing.h"

/* Reads the headers of its files, for its state and its step, unless that has been done. */
void checkpoint_shape_read(struct checkpoint_candidate *candidate);

/* Compares its files with those of the `count` saves before it, the latest first. */
void checkpoint_shape_compare(struct checkpoint_candidate *candidate,
                              const struct checkpoint_candidate *earlier, size_t count);

/* Marks those that are no checkpoint. Each series must be in one piece, its first one read. */
void checkpoint_shape_mark_ignored(struct checkpoint_listing *listing);
