/* DeepSpeed: a folder of torch.save files, and beside it `latest`, which names the last folder that
 * was finished. Rank 0 writes that without waiting for the others. */
#include "base/text.h"
#include "checkpoint/format.h"
#include "checkpoint/parts.h"

#include <string.h>
#include <sys/stat.h>

#define ZERO_RANK "zero_pp_rank_"

static bool is_model(const char *name)
{
    return text_ends_with(name, "_model_states.pt");
}

static bool claims(const char *name)
{
    return is_model(name) || text_ends_with(name, "_optim_states.pt");
}

static bool fits(const struct checkpoint_folder *folder)
{
    return checkpoint_folder_has_any(folder, claims);
}

/* A tag need not hold a step. Then a folder was finished if the pointer has moved on since. */
static bool is_older_than_pointer(const struct checkpoint_candidate *candidate)
{
    AUTO_FREE char *path = mem_printf("%s/../" CHECKPOINT_POINTER, candidate->folder);
    struct stat pointer;

    return stat(path, &pointer) == 0 &&
           checkpoint_candidate_span(candidate).last_ns < checkpoint_nanoseconds(pointer.st_mtim);
}

static bool is_before(const struct checkpoint_candidate *candidate, const char *tag)
{
    int64_t latest = checkpoint_name_read(tag).step;

    return latest == CHECKPOINT_NO_STEP || candidate->step == CHECKPOINT_NO_STEP
               ? is_older_than_pointer(candidate)
               : candidate->step < latest;
}

/* Only a pickle says how many ranks there are, but each must have the one before it. */
static bool require_previous_rank(struct checkpoint_verification *verification, const char *name)
{
    const char *word = strstr(name, ZERO_RANK), *number = word ? word + strlen(ZERO_RANK) : "";
    char *rest;
    long rank = strtol(number, &rest, 10);
    AUTO_FREE char *previous =
        rank > 0 ? mem_printf("%.*s%ld%s", (int)(number - name), name, rank - 1, rest) : NULL;

    return !previous || checkpoint_verification_require(verification, previous);
}

static bool verify(struct checkpoint_verification *verification)
{
    const struct checkpoint_candidate *candidate = verification->candidate;
    AUTO_FREE char *tag =
        checkpoint_read_pointer(candidate, CHECKPOINT_POINTER, &verification->result->reason);
    AUTO_FREE char *real = realpath(candidate->folder, NULL);
    bool has_model = false;

    if (!tag)
        return false;
    if (real && text_equal(basename(real), tag))
        verification->marker = "../" CHECKPOINT_POINTER;
    else if (!is_before(candidate, tag))
        return checkpoint_verification_fail(
            verification, "", "unfinished: " CHECKPOINT_POINTER " names \"%.100s\"", tag);
    for (size_t i = 0; i < candidate->files.count; i++) {
        has_model |= is_model(candidate->files.items[i].name);
        if (!require_previous_rank(verification, candidate->files.items[i].name))
            return false;
    }
    if (!has_model)
        return checkpoint_verification_fail(verification, "", "it has no *_model_states.pt");
    return checkpoint_verify_tree(verification);
}

const struct checkpoint_format checkpoint_deepspeed = {
    .name = "deepspeed",
    .fits = fits,
    .claims = claims,
    .verify = verify,
};
