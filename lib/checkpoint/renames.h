/* Hears of folders that this node renames. A folder's times show that too, on every node, but not
 * if its last file was made within the same tick of the volume's clock. */
#pragma once

#include "checkpoint/listing.h"

struct checkpoint_renames;

/* Takes in what has happened, and listens from now on in the listing's root and beside its
 * checkpoints. Makes `*renames` if that is NULL. Where the kernel refuses, it hears nothing. */
void checkpoint_renames_listen(struct checkpoint_renames **renames,
                               const struct checkpoint_listing *listing);

bool checkpoint_renames_has(const struct checkpoint_renames *renames,
                            const struct checkpoint_candidate *candidate);

void checkpoint_renames_free(struct checkpoint_renames *renames);
