/* The formats whose checkpoint is a whole folder. To add one, write its file, declare it here and
 * add it to `formats` in gather.c. */
#pragma once

#include "checkpoint/candidate.h"
#include "checkpoint/folder.h"

struct checkpoint_verification;

struct checkpoint_format {
    const char *name;
    /* The file that is written last. NULL if `verify` finds the proof itself. */
    const char *marker;
    /* A finished one may hold weights alone, so its files must show what it holds. */
    bool may_be_weights;
    /* Whether the folder is a checkpoint of this format, finished or not. */
    bool (*fits)(const struct checkpoint_folder *folder);
    /* Whether a file of this name is one of those by which a checkpoint is known. */
    bool (*claims)(const char *file_name);
    /* The step that the content states, or CHECKPOINT_NO_STEP. May be NULL. */
    int64_t (*read_step)(const struct checkpoint_candidate *candidate);
    /* Checks the structure. On failure the result's reason names the file and the cause. */
    bool (*verify)(struct checkpoint_verification *verification);
};

extern const struct checkpoint_format checkpoint_manifest, checkpoint_huggingface,
    checkpoint_accelerate, checkpoint_megatron, checkpoint_deepspeed, checkpoint_distributed,
    checkpoint_orbax;
