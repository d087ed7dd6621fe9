/* Checks each file of a checkpoint, as far as its name tells its kind. */
#pragma once

#include "checkpoint/kind.h"

/* NULL if it is of none. Only the last name in the path counts. */
const struct checkpoint_kind *checkpoint_kind_of(const char *path);
bool checkpoint_is_known_file(const char *name);

/* For loose files: checks each of the candidate's parts, and that they are of one step. */
bool checkpoint_verify_parts(struct checkpoint_verification *verification);

/* For a format: checks each file in the folder or below it. */
bool checkpoint_verify_tree(struct checkpoint_verification *verification);
