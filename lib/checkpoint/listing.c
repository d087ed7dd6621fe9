#include "checkpoint/listing.h"

#include "base/text.h"
#include "base/unused.h"
#include "checkpoint/name.h"
#include "checkpoint/survey.h"

#include <errno.h>
#include <libgen.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* A folder is of the first format that it fits. Failing that, it may hold loose files. */
static const struct checkpoint_format *const formats[] = {
    &checkpoint_manifest,  &checkpoint_huggingface, &checkpoint_megatron,
    &checkpoint_deepspeed, &checkpoint_distributed, &checkpoint_orbax};

static const struct checkpoint_format *detect_format(const struct checkpoint_folder *folder)
{
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (formats[i]->fits(folder))
            return formats[i];
    return NULL;
}

static bool note_failure(struct checkpoint_listing *listing, const char *path, struct error *error)
{
    if (errno != ENOENT && errno != ENOTDIR && errno != EACCES && errno != ELOOP)
        listing->incomplete = true;
    return error_errno(error, "%s", path);
}

static bool folder_read(struct checkpoint_listing *listing, struct checkpoint_folder *folder,
                        struct error *error)
{
    return checkpoint_folder_read(folder) || note_failure(listing, folder->path, error);
}

static int64_t folder_step(const char *path)
{
    AUTO_FREE char *real = realpath(path, NULL);

    return real ? checkpoint_name_step(strrchr(real, '/') + 1) : CHECKPOINT_NO_STEP;
}

/* It is known by the file `name`, or if that is NULL by its folder. */
static struct checkpoint_candidate *add_candidate(struct checkpoint_listing *listing,
                                                  const struct checkpoint_format *format,
                                                  const char *folder, const char *name)
{
    struct checkpoint_candidate candidate = {
        .format = format,
        .root = listing->root,
        .folder = mem_strdup(folder),
        .path = name ? mem_printf("%s/%s", folder, name) : mem_strdup(folder),
        .marked = format->marker_is_final,
        .step = name ? checkpoint_name_step(name) : folder_step(folder),
    };

    if (candidate.step == CHECKPOINT_NO_STEP && name)
        candidate.step = folder_step(folder);
    return LIST_ADD(&listing->candidates, candidate);
}

static void add_file(struct checkpoint_candidate *candidate, const char *name)
{
    AUTO_FREE char *path = mem_printf("%s/%s", candidate->folder, name);
    struct checkpoint_file file = {.name = mem_strdup(name)};
    struct stat status;

    /* If this fails, verification will too, and says why. */
    if (stat(path, &status) == 0) {
        file.size = status.st_size;
        file.modified = status.st_mtim;
    }
    LIST_ADD(&candidate->files, file);
}

static void add_whole_folder(struct checkpoint_listing *listing,
                             const struct checkpoint_folder *folder,
                             const struct checkpoint_format *format)
{
    struct checkpoint_candidate *candidate = add_candidate(listing, format, folder->path, NULL);

    for (size_t i = 0; i < folder->names.count; i++)
        if (format->claims(folder->names.items[i]))
            add_file(candidate, folder->names.items[i]);
}

/* Loose files of the same group are one checkpoint. */
struct group {
    int64_t step;
    int label;
    bool closed;
};

static struct group group_of(const char *name, bool is_root)
{
    bool is_torch = checkpoint_torch.claims(name);

    return (struct group){
        .step = is_root ? checkpoint_name_step(name) : CHECKPOINT_NO_STEP,
        .label = is_root && is_torch ? checkpoint_name_label(name) : 0,
        .closed = text_ends_with(name, ".ckpt"), /* each of Lightning's is whole */
    };
}

static bool belong_together(struct group a, struct group b)
{
    return !a.closed && !b.closed && a.step == b.step && a.label == b.label;
}

static bool is_part(const char *path)
{
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;

    return checkpoint_is_loose(name) || checkpoint_distributed.claims(name);
}

static void add_loose_files(struct checkpoint_listing *listing,
                            const struct checkpoint_folder *folder, bool is_root)
{
    AUTO_LIST LIST(struct group) groups = {0}; /* one for each candidate from `first` on */
    size_t first = listing->candidates.count;

    for (size_t i = 0; i < folder->names.count; i++) {
        const char *name = folder->names.items[i];
        bool is_torch = checkpoint_torch.claims(name);

        /* Lightning gives the folder of a sharded checkpoint the name of a file. */
        if (!is_part(name) || (is_torch && checkpoint_folder_has_subfolder(folder, name)))
            continue;
        struct group group = group_of(name, is_root);
        size_t index = 0;

        while (index < groups.count && !belong_together(groups.items[index], group))
            index++;
        if (index == groups.count) {
            bool by_file = group.closed || group.label || group.step != CHECKPOINT_NO_STEP;

            LIST_ADD(&groups, group);
            add_candidate(listing, &checkpoint_torch, folder->path, by_file ? name : NULL);
        }

        struct checkpoint_candidate *candidate = &listing->candidates.items[first + index];
        if (strstr(name, ".safetensors"))
            candidate->format = &checkpoint_safetensors;
        if (candidate->step == CHECKPOINT_NO_STEP)
            candidate->step = checkpoint_name_step(name);
        add_file(candidate, name);
    }
}

/* A step's folder may keep its parts in subfolders, as step-9/model and step-9/optimizer. Their
 * files then count as its own. */
static void adopt_parts(struct checkpoint_listing *listing, struct checkpoint_folder *folder)
{
    for (size_t i = 0, count = folder->names.count; i < count; i++) {
        const char *name = folder->names.items[i];
        AUTO_FREE char *path = mem_printf("%s/%s", folder->path, name);
        AUTO_FOLDER struct checkpoint_folder part = {.path = path};

        if (checkpoint_name_is_of_one_step(name) || !folder_read(listing, &part, NULL))
            continue;
        LIST_EACH(file, &part.names)
            if (is_part(*file) && !text_ends_with(*file, ".ckpt") &&
                !checkpoint_name_is_of_one_step(*file))
                LIST_ADD(&folder->names, mem_printf("%s/%s", name, *file));
    }
}

static void add_subfolder(struct checkpoint_listing *listing, const char *parent, const char *name)
{
    AUTO_FREE char *path = mem_printf("%s/%s", parent, name);
    AUTO_FOLDER struct checkpoint_folder folder = {.path = path};

    if (!folder_read(listing, &folder, NULL))
        return;

    const struct checkpoint_format *format = detect_format(&folder);
    if (!format && checkpoint_name_is_of_one_step(name))
        adopt_parts(listing, &folder);
    if (format)
        add_whole_folder(listing, &folder, format);
    else
        add_loose_files(listing, &folder, false);
}

/* Such as "latest -> step-9": what it points to is listed under its own name. */
static bool is_alias(const struct checkpoint_listing *listing, const char *name)
{
    AUTO_FREE char *path = mem_printf("%s/%s", listing->root, name);
    AUTO_FREE char *real = realpath(path, NULL);

    return real && !text_equal(real, path) &&
           !checkpoint_name_is_temporary(strrchr(real, '/') + 1) &&
           text_equal(dirname(real), listing->root);
}

/* The marker that would show the candidate to be finished, going by its neighbours, or NULL. */
static const char *find_lacking_marker(const struct checkpoint_listing *listing,
                                       const struct checkpoint_candidate *candidate)
{
    for (size_t i = 0; i < listing->candidates.count && !candidate->marked; i++) {
        const struct checkpoint_candidate *other = &listing->candidates.items[i];
        bool is_loose = !candidate->format->fits;

        if (!other->marked && !(is_loose && other->format == &checkpoint_huggingface))
            continue;
        AUTO_FREE char *twin = mem_printf("%s/%s", other->folder, candidate->files.items[0].name);
        if (access(twin, F_OK) == 0)
            return other->format->marker;
    }
    return NULL;
}

static void add_subfolders(struct checkpoint_listing *listing,
                           const struct checkpoint_folder *parent)
{
    for (size_t i = 0; i < parent->names.count; i++)
        if (!is_alias(listing, parent->names.items[i]))
            add_subfolder(listing, parent->path, parent->names.items[i]);
    LIST_EACH(candidate, &listing->candidates)
        candidate->lacks = find_lacking_marker(listing, candidate);
}

static void candidate_clear(struct checkpoint_candidate *candidate)
{
    LIST_EACH(file, &candidate->files)
        free(file->name);
    free(candidate->files.items);
    free(candidate->folder);
    free(candidate->path);
}

static bool has_file(const struct checkpoint_candidate *candidate, const char *name)
{
    for (size_t i = 0; i < candidate->files.count; i++)
        if (text_equal(candidate->files.items[i].name, name))
            return true;
    return false;
}

/* Keeps none if `name` is NULL. */
static void keep_those_with(struct checkpoint_listing *listing, const char *name)
{
    size_t kept = 0;

    LIST_EACH(candidate, &listing->candidates) {
        if (name && (candidate->format->fits || has_file(candidate, name)))
            listing->candidates.items[kept++] = *candidate;
        else
            candidate_clear(candidate);
    }
    listing->candidates.count = kept;
}

static bool has_trainer_folders(const struct checkpoint_listing *listing)
{
    for (size_t i = 0; i < listing->candidates.count; i++)
        if (listing->candidates.items[i].format == &checkpoint_huggingface)
            return true;
    return false;
}

/* Lists the whole folder, or with `only_file` the checkpoint to which that file belongs. */
static void list_folder(struct checkpoint_listing *listing, const char *path, const char *only_file)
{
    AUTO_FOLDER struct checkpoint_folder folder = {.path = path};

    listing->root = realpath(path, NULL);
    if (!listing->root) {
        note_failure(listing, path, &listing->why_empty);
        return;
    }
    if (!folder_read(listing, &folder, &listing->why_empty))
        return;

    const struct checkpoint_format *format = detect_format(&folder);
    if (!only_file && format != &checkpoint_manifest)
        add_subfolders(listing, &folder);
    /* Beside its checkpoints the Trainer leaves the finished model, from which it cannot resume. */
    if (format == &checkpoint_huggingface && has_trainer_folders(listing))
        return;
    if (format && format->marker && checkpoint_folder_has(&folder, format->marker))
        keep_those_with(listing, NULL);
    if (format)
        add_whole_folder(listing, &folder, format);
    else
        add_loose_files(listing, &folder, true);
    if (only_file)
        keep_those_with(listing, only_file);
}

struct checkpoint_listing *checkpoint_list(const char *path, const char *pattern UNUSED)
{
    struct checkpoint_listing *listing = mem_alloc(1, sizeof(*listing));
    AUTO_FREE char *trimmed = mem_strdup(path);
    struct stat status;

    for (size_t length = strlen(trimmed); length > 1 && trimmed[length - 1] == '/';)
        trimmed[--length] = '\0';
    error_set(&listing->why_empty,
              "%s: found no checkpoint of a known format, here or one folder down", trimmed);
    if (stat(path, &status) == 0 && !S_ISDIR(status.st_mode)) {
        const char *slash = strrchr(path, '/');

        list_folder(listing, dirname(trimmed), slash ? slash + 1 : path);
    } else {
        list_folder(listing, trimmed, NULL);
    }
    return listing;
}

void checkpoint_listing_free(struct checkpoint_listing *listing)
{
    if (!listing)
        return;
    LIST_EACH(candidate, &listing->candidates)
        candidate_clear(candidate);
    free(listing->candidates.items);
    free(listing->root);
    free(listing);
}
