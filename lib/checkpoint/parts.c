#include "checkpoint/parts.h"

#include "base/text.h"
#include "checkpoint/folder.h"

#include <inttypes.h>
#include <string.h>

#define MAX_LEVELS 8
#define MAX_FILES 200000

static const struct checkpoint_kind *const kinds[] = {&checkpoint_safetensors, &checkpoint_torch,
                                                      &checkpoint_keras,       &checkpoint_hdf5,
                                                      &checkpoint_index,       &checkpoint_shards};

const struct checkpoint_kind *checkpoint_kind_of(const char *path)
{
    const char *name = basename(path);

    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (kinds[i]->claims(name))
            return kinds[i];
    return NULL;
}

bool checkpoint_is_known_file(const char *name)
{
    return checkpoint_kind_of(name);
}

/* If each shard's successor is there, all are. */
static bool require_next_shard(struct checkpoint_verification *verification, const char *name)
{
    AUTO_FREE char *next = checkpoint_name_next_shard(basename(name));
    AUTO_FREE char *path = next ? checkpoint_name_beside(name, next) : NULL;

    return !path || checkpoint_verification_require(verification, path);
}

static bool verify_file(struct checkpoint_verification *verification, const char *name,
                        int64_t *step)
{
    const struct checkpoint_kind *kind = checkpoint_kind_of(name);
    int64_t size;

    if (text_ends_with(name, ".distcp"))
        return checkpoint_shard_require_metadata(verification, name) &&
               require_next_shard(verification, name);

    AUTO_FILE FILE *file = checkpoint_verification_open(verification, name, &size);
    if (!file)
        return false;
    if (kind)
        return kind->verify(verification, name, file, size, step) &&
               require_next_shard(verification, name);

    AUTO_FREE char *line = mem_printf("%s %" PRId64 "\n", name, size);
    EVP_DigestUpdate(verification->hash, line, strlen(line));
    return true;
}

bool checkpoint_verify_parts(struct checkpoint_verification *verification)
{
    int64_t stated = CHECKPOINT_NO_STEP;

    LIST_EACH(file, &verification->candidate->files) {
        const char *name = file->name;
        int64_t step = stated;

        if (!file->is_part)
            continue;
        if (!verify_file(verification, name, &step))
            return false;
        if (stated != CHECKPOINT_NO_STEP && step != stated)
            return checkpoint_verification_fail(verification, name,
                                                "it is of step %" PRId64
                                                ", and another file of step %" PRId64
                                                "; give each checkpoint a folder of its own",
                                                step, stated);
        stated = step;
    }
    if (stated != CHECKPOINT_NO_STEP)
        verification->result->step = stated;
    return true;
}

static bool verify_folder(struct checkpoint_verification *verification, const char *place,
                          int level)
{
    AUTO_FREE char *path = mem_printf("%s/%s", verification->candidate->folder, place);
    AUTO_FOLDER struct checkpoint_folder folder = {.path = path};

    if (level > MAX_LEVELS)
        return checkpoint_verification_fail(verification, place, "it is over %d folders deep",
                                            MAX_LEVELS);
    if (!checkpoint_folder_read(&folder)) {
        error_errno(&verification->result->reason, "cannot list it");
        return checkpoint_verification_blame(verification, place);
    }
    if (folder.has_orbax_draft)
        return checkpoint_verification_fail(
            verification, place, "unfinished: it holds a *%s* folder", CHECKPOINT_ORBAX_DRAFT);
    verification->visited += folder.names.count;
    if (verification->visited > MAX_FILES)
        return checkpoint_verification_fail(verification, "", "it has over %d files", MAX_FILES);
    LIST_EACH(each, &folder.names) {
        AUTO_FREE char *name = mem_printf("%s%s%s", place, place[0] ? "/" : "", *each);

        if (checkpoint_folder_has_subfolder(&folder, *each)
                ? !verify_folder(verification, name, level + 1)
                : !verify_file(verification, name, NULL))
            return false;
    }
    return true;
}

bool checkpoint_verify_tree(struct checkpoint_verification *verification)
{
    return verify_folder(verification, "", 0);
}
