/* The index of a sharded model, whose weight_map gives each tensor's file. */
#include "base/text.h"
#include "checkpoint/kind.h"
#include "checkpoint/scan.h"

struct index {
    struct checkpoint_verification *verification;
    const char *name;
    char *last_shard; /* or NULL */
    bool lacks_shard;
};

static bool claims(const char *name)
{
    return text_ends_with(name, ".safetensors.index.json") ||
           text_ends_with(name, ".bin.index.json");
}

static bool take_shard(void *context, const char *shard, struct error *error)
{
    struct index *index = context;
    int64_t size;

    if (text_equal(shard, index->last_shard))
        return true;
    free(index->last_shard);
    index->last_shard = mem_strdup(shard);

    AUTO_FREE char *path = checkpoint_name_beside(index->name, shard);
    AUTO_FILE FILE *file = checkpoint_open(index->verification->candidate, path, &size, error);
    index->lacks_shard = !file;
    return file || checkpoint_verification_blame(index->verification, path);
}

static bool verify_file(struct checkpoint_verification *verification, const char *name, FILE *file,
                        int64_t size UNUSED, int64_t *step UNUSED)
{
    struct index index = {.verification = verification, .name = name};

    bool sound =
        checkpoint_scan_json(file, "weight_map", take_shard, &index, &verification->result->reason);
    AUTO_FREE char *last_shard = index.last_shard;
    if (!sound)
        return !index.lacks_shard && checkpoint_verification_blame(verification, name);
    return last_shard ||
           checkpoint_verification_fail(verification, name, "its weight_map names no file");
}

const struct checkpoint_kind checkpoint_index = {
    .state = CHECKPOINT_WEIGHTS,
    .claims = claims,
    .verify = verify_file,
};
