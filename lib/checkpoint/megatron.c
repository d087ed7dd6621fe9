/* Megatron: folders iter_NNNNNNN, and beside them a tracker with the last iteration that all ranks
 * finished. A converted model is in the folder `release`, and the tracker then says that. */
#include "base/text.h"
#include "checkpoint/format.h"
#include "checkpoint/parts.h"

#include <string.h>
#include <unistd.h>

#define RELEASE "release"

static bool is_rank_folder(const char *name)
{
    return text_starts_with(name, "mp_rank_") && !strchr(name, '.');
}

static bool claims(const char *name)
{
    return is_rank_folder(name) || checkpoint_shards.claims(name) ||
           text_equal(name, "common.pt") || text_equal(name, "metadata.json");
}

static bool fits(const struct checkpoint_folder *folder)
{
    const char *name = basename(folder->path);
    AUTO_FREE char *tracker = mem_printf("%s/../" CHECKPOINT_TRACKER, folder->path);

    if (!text_starts_with(name, "iter_") && !text_equal(name, RELEASE))
        return false;
    return checkpoint_folder_has_any(folder, is_rank_folder) ||
           (checkpoint_folder_has_any(folder, claims) && access(tracker, F_OK) == 0);
}

static int64_t read_step(const struct checkpoint_candidate *candidate)
{
    return text_equal(basename(candidate->folder), RELEASE) ? 0 : CHECKPOINT_NO_STEP;
}

/* A rank makes its folder before it saves in it. */
static bool require_rank_file(struct checkpoint_verification *verification, const char *name)
{
    AUTO_FREE char *path = mem_printf("%s/%s", verification->candidate->folder, name);
    AUTO_FOLDER struct checkpoint_folder folder = {.path = path};

    return (checkpoint_folder_read(&folder) &&
            checkpoint_folder_has_any(&folder, checkpoint_torch.claims)) ||
           checkpoint_verification_fail(verification, name, "it has no model_optim_rng.pt");
}

static bool verify(struct checkpoint_verification *verification)
{
    const struct checkpoint_candidate *candidate = verification->candidate;
    AUTO_FREE char *latest =
        checkpoint_read_pointer(candidate, CHECKPOINT_TRACKER, &verification->result->reason);

    if (!latest)
        return false;

    bool is_number = !latest[strspn(latest, "0123456789")];
    if (!is_number && !text_equal(latest, RELEASE))
        return checkpoint_verification_fail(verification, "../" CHECKPOINT_TRACKER,
                                            "it holds neither a number nor \"" RELEASE "\"");
    for (size_t i = 0; i < candidate->files.count; i++) {
        const char *name = candidate->files.items[i].name;

        if (is_rank_folder(name) && !require_rank_file(verification, name))
            return false;
    }
    return checkpoint_verify_tree(verification);
}

const struct checkpoint_format checkpoint_megatron = {
    .name = "megatron",
    .fits = fits,
    .claims = claims,
    .read_step = read_step,
    .verify = verify,
};
