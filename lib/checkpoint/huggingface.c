/* What Hugging Face's Trainer writes: weights, optimizer, and trainer_state.json last. */
#include "base/text.h"
#include "checkpoint/format.h"
#include "checkpoint/parts.h"
#include "checkpoint/scan.h"

#include <string.h>

#define STATE "trainer_state.json"
#define INCOMPLETE "checkpoint-is-incomplete.txt"
#define ARGUMENTS "training_args.bin"
#define DEEPSPEED_FOLDER "global_step" /* holds both weights and optimizer */

static bool is_weights(const char *name)
{
    return checkpoint_safetensors.claims(name) || checkpoint_index.claims(name) ||
           text_starts_with(name, "pytorch_model") || text_equal(name, "adapter_model.bin") ||
           text_starts_with(name, DEEPSPEED_FOLDER);
}

static bool is_optimizer(const char *name)
{
    return strstr(name, "optimizer") || text_starts_with(name, DEEPSPEED_FOLDER);
}

static bool claims(const char *name)
{
    return text_equal(name, STATE) || text_equal(name, INCOMPLETE) ||
           checkpoint_is_known_file(name);
}

static bool fits(const struct checkpoint_folder *folder)
{
    return checkpoint_folder_has(folder, STATE) || checkpoint_folder_has(folder, INCOMPLETE) ||
           checkpoint_folder_has(folder, ARGUMENTS);
}

static bool read_state(const struct checkpoint_candidate *candidate, int64_t *step,
                       struct error *error)
{
    int64_t size;
    AUTO_FILE FILE *file = checkpoint_open(candidate, STATE, &size, error);

    return file && checkpoint_scan_count(file, "global_step", step, error) &&
           (*step >= 0 || error_set(error, "it has no global_step"));
}

static int64_t read_step(const struct checkpoint_candidate *candidate)
{
    int64_t step = CHECKPOINT_NO_STEP;

    /* The state holds the whole log, and the Trainer names the folder by the same number. */
    if (!text_starts_with(basename(candidate->folder), "checkpoint-"))
        read_state(candidate, &step, NULL);
    return step;
}

/* With several PEFT adapters, each has a subfolder. */
static bool has_weights(const struct checkpoint_folder *folder)
{
    for (size_t i = 0; i < folder->names.count; i++) {
        AUTO_FREE char *path = mem_printf("%s/%s", folder->path, folder->names.items[i]);
        AUTO_FOLDER struct checkpoint_folder inner = {.path = path};

        if (is_weights(folder->names.items[i]) ||
            (checkpoint_folder_read(&inner) && checkpoint_folder_has_any(&inner, is_weights)))
            return true;
    }
    return false;
}

static bool verify(struct checkpoint_verification *verification)
{
    AUTO_FOLDER struct checkpoint_folder folder = {.path = verification->candidate->folder};
    int64_t step = CHECKPOINT_NO_STEP;

    /* If it cannot be read, then neither can the state. */
    checkpoint_folder_read(&folder);
    if (checkpoint_folder_has(&folder, INCOMPLETE))
        return checkpoint_verification_fail(verification, INCOMPLETE,
                                            "unfinished: this file says so");
    if (!read_state(verification->candidate, &step, &verification->result->reason))
        return checkpoint_verification_blame(verification, STATE);
    verification->result->step = step;
    if (!has_weights(&folder))
        return checkpoint_verification_fail(verification, "model.safetensors",
                                            "it is missing, and there are no other weights");
    if (!checkpoint_folder_has_any(&folder, is_optimizer))
        return checkpoint_verification_fail(
            verification, "optimizer.pt",
            "it is missing, so training cannot go on; unset save_only_model");
    return checkpoint_verify_tree(verification);
}

const struct checkpoint_format checkpoint_huggingface = {
    .name = "huggingface",
    .marker = STATE,
    .fits = fits,
    .claims = claims,
    .read_step = read_step,
    .verify = verify,
};
