/* The formats that need no more than sound files and the one that is written last. */
#include "base/text.h"
#include "checkpoint/format.h"
#include "checkpoint/parts.h"

static bool has_shards(const struct checkpoint_folder *folder)
{
    return checkpoint_folder_has_any(folder, checkpoint_shards.claims);
}

static bool is_shard(const char *name)
{
    return checkpoint_shards.claims(name);
}

const struct checkpoint_format checkpoint_distributed = {
    .name = "torch-distributed",
    .marker = ".metadata",
    .may_be_weights = true,
    .fits = has_shards,
    .claims = is_shard,
    .verify = checkpoint_verify_tree,
};

static bool is_random_state(const char *name)
{
    return text_starts_with(name, "random_states_") && text_ends_with(name, ".pkl");
}

static bool has_random_state(const struct checkpoint_folder *folder)
{
    return checkpoint_folder_has(folder, checkpoint_accelerate.marker);
}

const struct checkpoint_format checkpoint_accelerate = {
    .name = "accelerate",
    .marker = "random_states_0.pkl",
    .fits = has_random_state,
    .claims = is_random_state,
    .verify = checkpoint_verify_tree,
};
