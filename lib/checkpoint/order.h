/* Which of two checkpoints is the newer. */
#pragma once

#include "checkpoint/listing.h"

/* Reads as much of each candidate as it takes to put the newest first. Within a series, rollbacks
 * decide, then the content's step, then the counters in the name. Between series, time does. */
void checkpoint_listing_sort(struct checkpoint_listing *listing);

/* Sets `order` to below, at or above 0 as `a` is earlier in training than `b`, as far on, or later.
 * False if nothing tells, or if their names and their content disagree. */
bool checkpoint_position_compare(const struct checkpoint_position *a,
                                 const struct checkpoint_position *b, int *order);
