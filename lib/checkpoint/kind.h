/* The kinds of file that can be checked. To add one, write its file, declare it here and add it to
 * `kinds` in parts.c. */
#pragma once

#include "checkpoint/verification.h"

/* What a file says of itself. */
struct checkpoint_header {
    int64_t step; /* or CHECKPOINT_NO_STEP */
    unsigned state;
};

struct checkpoint_kind {
    const char *name; /* as the format of loose files; NULL if the files beside it give that */
    unsigned state;   /* what it holds, if its name says nothing else */
    bool (*claims)(const char *file_name);
    /* Reads no more than a header, so a file that is cut short may still tell. False if it cannot
     * be told. May be NULL. */
    bool (*read_header)(FILE *file, int64_t size, struct checkpoint_header *header);
    /* Checks the structure. Sets `step` if the file states one, unless it is NULL. */
    bool (*verify)(struct checkpoint_verification *verification, const char *name, FILE *file,
                   int64_t size, int64_t *step);
};

extern const struct checkpoint_kind checkpoint_safetensors, checkpoint_torch, checkpoint_keras,
    checkpoint_hdf5, checkpoint_index, checkpoint_shards;

/* A .distcp file is checked and counted along with the metadata that names it. */
bool checkpoint_shard_require_metadata(struct checkpoint_verification *verification,
                                       const char *name);

/* The structure of one safetensors file. The error does not name it. */
bool checkpoint_safetensors_check(FILE *file, int64_t size, struct error *error);
