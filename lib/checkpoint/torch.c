/* What torch.save writes, and so Lightning too: a ZIP archive with a pickle and the tensors. */
#include "base/text.h"
#include "checkpoint/kind.h"
#include "checkpoint/pickle.h"

#include <string.h>

#define PICKLE_START 0x80

/* Keys of the saved dictionary, the surest first. */
static const char *const step_keys[] = {"global_step", "global_steps", "step", "iteration",
                                        "iter_num"};

/* What stands for the other keys of interest: the state that each names, at its own index. */
static const char state_keys[CHECKPOINT_FULL + 1], optimizers_own_key;

struct reading {
    int64_t steps[COUNT_OF(step_keys)];
    unsigned state;
    bool is_optimizer; /* and nothing else, though it may name the weights that it belongs to */
};

static const void *recognise(void *context, const char *text)
{
    struct reading *reading = context;
    int index = text_index(text, step_keys, COUNT_OF(step_keys));
    unsigned state = checkpoint_name_tensor_state(text);

    reading->state |= state;
    if (index >= 0)
        return &step_keys[index];
    if (text_equal(text, "param_groups"))
        return &optimizers_own_key;
    if (state || strchr(text, '.'))
        return NULL;
    state = checkpoint_name_state(text) & CHECKPOINT_FULL;
    if (text_equal(text, "state_dict"))
        state = CHECKPOINT_WEIGHTS;
    /* "model_optimizer" is no model. */
    return state ? &state_keys[state == CHECKPOINT_FULL ? CHECKPOINT_OPTIMIZER : state] : NULL;
}

static void on_items(void *context, bool outermost, const struct checkpoint_pickle_value *items,
                     size_t count)
{
    struct reading *reading = context;

    for (size_t i = 0; outermost && i + 1 < count; i += 2) {
        reading->is_optimizer |= items[i].word == &optimizers_own_key;
        for (size_t key = 0; key < COUNT_OF(step_keys); key++)
            if (items[i].word == &step_keys[key])
                reading->steps[key] = items[i + 1].count;
        for (unsigned state = 0; state < COUNT_OF(state_keys); state++)
            if (items[i].word == &state_keys[state] && !items[i + 1].is_plain)
                reading->state |= state;
    }
}

/* A pickle that cannot be followed only leaves the step unknown: its CRC speaks for it. */
static bool read_pickle(FILE *file, int64_t offset, int64_t size, struct checkpoint_header *found)
{
    struct reading reading = {0};
    struct checkpoint_pickle_reader reader = {recognise, on_items, &reading};

    memset(reading.steps, 0xff, sizeof(reading.steps));
    if (fseeko(file, offset, SEEK_SET) || !checkpoint_pickle_scan(file, size, &reader, NULL))
        return false;
    for (size_t i = COUNT_OF(step_keys); i--;)
        if (reading.steps[i] >= 0)
            found->step = reading.steps[i];
    found->state = reading.is_optimizer ? CHECKPOINT_OPTIMIZER : reading.state;
    if (!reading.is_optimizer &&
        (found->step != CHECKPOINT_NO_STEP || reading.state & CHECKPOINT_OPTIMIZER))
        found->state |= CHECKPOINT_PROGRESS;
    return true;
}

static bool read_header(FILE *file, int64_t size, struct checkpoint_header *found)
{
    struct checkpoint_zip zip;
    int64_t offset = checkpoint_zip_find_pickle(fileno(file));

    if (offset)
        return read_pickle(file, offset, size - offset, found);
    /* In TorchScript the pickle comes later. */
    if (!checkpoint_zip_check_torch(fileno(file), size, NULL, &zip, NULL))
        return false;
    read_pickle(file, zip.pickle_offset, zip.pickle_size, found);
    return true;
}

static bool verify_file(struct checkpoint_verification *verification, const char *name, FILE *file,
                        int64_t size, int64_t *step)
{
    struct checkpoint_zip zip;

    if (getc(file) == PICKLE_START) {
        /* Where something else vouches for the checkpoint, this is just another file. */
        verification->lacks_sums = true;
        return verification->candidate->format ||
               !text_equal(verification->result->format, checkpoint_torch.name) ||
               checkpoint_verification_fail(
                   verification, name,
                   "it is a bare pickle, which cannot be checked; save it with "
                   "torch.save's default format, or write a manifest");
    }
    if (!checkpoint_zip_check_torch(fileno(file), size, verification->hash, &zip,
                                    &verification->result->reason))
        return checkpoint_verification_blame(verification, name);
    if (zip.archives > 1)
        return checkpoint_verification_fail(verification, name,
                                            "it is several archives end to end");

    struct checkpoint_header found = {.step = CHECKPOINT_NO_STEP};
    if (step && read_pickle(file, zip.pickle_offset, zip.pickle_size, &found) &&
        found.step != CHECKPOINT_NO_STEP)
        *step = found.step;
    checkpoint_verification_add_zip(verification, name, size, &zip);
    return true;
}

static bool claims(const char *name)
{
    static const char *const endings[] = {".pt", ".pth", ".pth.tar", ".ckpt"};
    /* Too much else ends in .bin, so only the names that Hugging Face's libraries give count. */
    static const char *const bins[] = {"pytorch_model", "adapter_model", "optimizer", "scheduler",
                                       "training_args"};

    for (size_t i = 0; i < COUNT_OF(endings); i++)
        if (text_ends_with(name, endings[i]))
            return true;
    for (size_t i = 0; i < COUNT_OF(bins); i++)
        if (text_starts_with(name, bins[i]) && text_ends_with(name, ".bin"))
            return true;
    return text_starts_with(name, "random_states_") && text_ends_with(name, ".pkl");
}

const struct checkpoint_kind checkpoint_torch = {
    .name = "torch",
    .claims = claims,
    .read_header = read_header,
    .verify = verify_file,
};
