#include "checkpoint/gather.h"

#include "base/compare.h"
#include "base/glob.h"
#include "base/hash.h"
#include "base/text.h"
#include "checkpoint/format.h"
#include "checkpoint/parts.h"

#include <string.h>
#include <sys/stat.h>

#define MAX_PART_LEVELS 2
#define MAX_OTHER_FILES 64 /* that are remembered; a step's folder may hold a pile of pictures */
#define MAX_LIKELY_SUBFOLDERS 64

/* A folder is of the first format that it fits. */
static const struct checkpoint_format *const formats[] = {
    &checkpoint_manifest,  &checkpoint_huggingface, &checkpoint_accelerate, &checkpoint_megatron,
    &checkpoint_deepspeed, &checkpoint_distributed, &checkpoint_orbax};

static const struct checkpoint_format *detect_format(const struct checkpoint_folder *folder)
{
    for (size_t i = 0; i < COUNT_OF(formats); i++)
        if (formats[i]->fits(folder))
            return formats[i];
    return NULL;
}

/* Lightning and Keras put a whole save in each file. */
static bool stands_alone(const char *name)
{
    return text_ends_with(name, ".ckpt") || checkpoint_keras.claims(name) ||
           checkpoint_hdf5.claims(name);
}

static struct checkpoint_position position_in(const char *place, size_t length,
                                              struct checkpoint_name name)
{
    return (struct checkpoint_position){.name = name,
                                        .series = hash_bytes(name.pattern, place, length) | 1,
                                        .stated_step = CHECKPOINT_NO_STEP};
}

static struct checkpoint_position position_of_folder(const struct checkpoint_place *place)
{
    const char *name = basename(place->depth ? place->relative : place->listing->root);

    return position_in(place->relative, place->depth ? (size_t)(name - place->relative) : 0,
                       checkpoint_name_read(name));
}

static struct checkpoint_candidate start_candidate(const struct checkpoint_place *place,
                                                   struct checkpoint_position position)
{
    return (struct checkpoint_candidate){
        .root = place->listing->root,
        .folder = mem_strdup(place->folder->path),
        .path = mem_strdup(place->folder->path),
        .is_at_top = !place->depth,
        .is_deep = place->depth > 1 && !place->pattern,
        .position = position,
        .step = position.name.step,
    };
}

static struct checkpoint_file *add_file(struct checkpoint_candidate *candidate, const char *name,
                                        uint64_t key, bool in_output)
{
    const struct checkpoint_kind *kind = checkpoint_kind_of(name);
    struct checkpoint_file file = {
        .name = mem_strdup(name), .key = key, .state = checkpoint_name_state(name)};
    bool is_claimed = candidate->format && candidate->format->claims(name);
    bool is_state = file.state & (CHECKPOINT_OPTIMIZER | CHECKPOINT_PROGRESS);
    struct stat status;

    if (!is_claimed && !is_state && (in_output || file.state & CHECKPOINT_OUTPUT))
        file.state = CHECKPOINT_OUTPUT;
    else
        file.state = (file.state & ~(unsigned)CHECKPOINT_OUTPUT) |
                     (kind && !(file.state & CHECKPOINT_OPTIMIZER) ? kind->state : 0);
    file.is_part = is_claimed || is_state || (kind && file.state != CHECKPOINT_OUTPUT);

    AUTO_FREE char *path =
        kind || file.is_part ? mem_printf("%s/%s", candidate->folder, name) : NULL;
    /* If this fails, verification will too, and says why. */
    if (path && stat(path, &status) == 0) {
        file.size = status.st_size;
        file.modified_ns = checkpoint_nanoseconds(status.st_mtim);
    }
    return LIST_ADD(&candidate->files, file);
}

/* One folder as one checkpoint. */

struct whole {
    struct checkpoint_candidate candidate;
    enum checkpoint_certainty certainty;
    bool is_named_as_save; /* "200" or "last", in which "model_1.pt" is one rank's or model's */
    size_t known_files, other_files, subfolders;
};

/* Whether something within the folder is a save of its own, so that the folder is a run. The less
 * certain the folder's name, the less it takes: "model-1.pt" is a part of "step-9", but not of
 * "exp-3". */
static bool is_another_save(const struct whole *whole, const char *name, bool is_folder)
{
    const struct checkpoint_format *format = whole->candidate.format;
    const struct checkpoint_name *own = &whole->candidate.position.name;

    if (format == &checkpoint_manifest ||
        (!is_folder && (format || checkpoint_shards.claims(name))))
        return false;

    struct checkpoint_name inner = checkpoint_name_read(name);
    if (format) /* Beside its checkpoints a Trainer leaves the finished model. */
        return inner.certainty == CHECKPOINT_SURE && inner.step != own->step &&
               !text_starts_with(name, "global_step");
    if (stands_alone(name) || (is_folder && whole->certainty < CHECKPOINT_SURE &&
                               checkpoint_name_state(name) & CHECKPOINT_SAVE))
        return true;
    if (whole->is_named_as_save && !is_folder && inner.certainty < CHECKPOINT_SURE && !inner.label)
        return false;
    return inner.certainty >= whole->certainty &&
           ((inner.step != CHECKPOINT_NO_STEP && inner.step != own->step) ||
            (inner.label && inner.label != own->label));
}

/* The numbers of ranks and of several models count, but not the save's own step. */
static uint64_t key_of(const struct whole *whole, const char *name)
{
    if (strpbrk(name, "0123456789")) {
        struct checkpoint_name read = checkpoint_name_read(name);

        if (read.certainty != CHECKPOINT_LIKELY || text_ends_with(name, ".distcp") ||
            (read.step == whole->candidate.step && read.step >= MAX_LIKELY_SUBFOLDERS))
            return read.pattern;
    }
    return hash_text(HASH_START, name);
}

static bool gather_parts(struct whole *whole, const struct checkpoint_folder *folder,
                         const char *prefix, int level);

static bool gather_subfolder(struct whole *whole, const char *name, int level)
{
    AUTO_FREE char *path = mem_printf("%s/%s", whole->candidate.folder, name);
    AUTO_FREE char *prefix = mem_printf("%s/", name);
    AUTO_FOLDER struct checkpoint_folder inner = {.path = path, .wanted = checkpoint_is_known_file};
    bool is_sure = whole->certainty == CHECKPOINT_SURE;

    if (whole->candidate.format || checkpoint_name_is_output(basename(name)))
        return true;
    if (level > MAX_PART_LEVELS || (!is_sure && ++whole->subfolders > MAX_LIKELY_SUBFOLDERS))
        return is_sure;
    return !checkpoint_folder_read(&inner) || gather_parts(whole, &inner, prefix, level);
}

/* False if the folder turns out to be a run. */
static bool gather_parts(struct whole *whole, const struct checkpoint_folder *folder,
                         const char *prefix, int level)
{
    const struct checkpoint_format *format = whole->candidate.format;

    LIST_EACH(each, &folder->names) {
        AUTO_FREE char *name = mem_printf("%s%s", prefix, *each);
        bool is_folder = checkpoint_folder_has_subfolder(folder, *each);
        bool is_claimed = format && format->claims(*each);
        bool is_known = is_claimed || (!is_folder && checkpoint_kind_of(*each));

        if (format == &checkpoint_manifest && !is_claimed)
            continue;
        if ((is_folder || is_known) && is_another_save(whole, *each, is_folder))
            return false;
        if (is_folder && !gather_subfolder(whole, name, level + 1))
            return false;
        whole->known_files += is_known;
        if (is_known || (!is_folder && whole->other_files++ < MAX_OTHER_FILES))
            add_file(&whole->candidate, name, key_of(whole, name), false);
    }
    return true;
}

static bool is_number_or_latest(const char *name)
{
    return !name[strspn(name, "0123456789")] || text_equal(name, "last") ||
           text_equal(name, "latest");
}

bool checkpoint_gather_folder(const struct checkpoint_place *place)
{
    if (place->pattern && (!place->depth || !glob_matches(place->pattern, place->relative)))
        return false;

    struct whole whole = {.candidate = start_candidate(place, position_of_folder(place))};
    whole.candidate.format = detect_format(place->folder);
    whole.candidate.owns_folder = place->depth > 0;
    whole.candidate.is_at_top = place->depth == 1;
    whole.is_named_as_save = place->depth == 1 && is_number_or_latest(place->relative);
    if (place->depth)
        whole.certainty = place->pattern || stands_alone(place->relative)
                              ? CHECKPOINT_SURE
                              : whole.candidate.position.name.certainty;
    if ((whole.candidate.format || whole.certainty) && gather_parts(&whole, place->folder, "", 0) &&
        (whole.candidate.format || whole.known_files)) {
        LIST_ADD(&place->listing->candidates, whole.candidate);
        return true;
    }
    checkpoint_candidate_clear(&whole.candidate);
    return false;
}

/* Loose files. */

struct loose {
    const char *name;
    struct checkpoint_name read;
    bool alone, is_chosen;
};

static int compare_groups(const struct loose *a, const struct loose *b)
{
    ORDER_BY(a->alone, b->alone);
    ORDER_BY(a->read.label, b->read.label);
    return a->alone ? strcmp(a->name, b->name)
                    : checkpoint_name_compare_counters(&a->read, &b->read);
}

static int by_group(const void *left, const void *right)
{
    const struct loose *a = left, *b = right;

    return compare_groups(a, b) ?: strcmp(a->name, b->name);
}

/* A name that counts nothing leaves that to its folder: "step-9/model.ckpt". */
static struct checkpoint_position position_of_file(const struct checkpoint_place *place,
                                                   const struct loose *file)
{
    struct checkpoint_position outer = position_of_folder(place);

    if (file->read.step != CHECKPOINT_NO_STEP ||
        (file->read.label && outer.name.certainty != CHECKPOINT_SURE))
        return position_in(place->relative, strlen(place->relative), file->read);
    outer.series =
        hash_number(outer.series, file->alone || file->read.label ? file->read.pattern : 0) | 1;
    return outer;
}

static void add_group(const struct checkpoint_place *place, const struct loose *files, size_t count)
{
    const struct loose *first = files;

    while (place->pattern && first < files + count && !first->is_chosen)
        first++;
    if (first == files + count)
        return;

    struct checkpoint_candidate candidate = start_candidate(place, position_of_file(place, first));
    bool in_output = place->depth && checkpoint_name_is_output(basename(place->relative));
    for (size_t i = 0; i < count; i++) {
        struct checkpoint_file *file =
            add_file(&candidate, files[i].name, files[i].read.pattern, in_output);

        file->is_chosen = files[i].is_chosen;
        file->is_part |= file->is_chosen;
    }
    if (first->alone || first->read.certainty || first->is_chosen) {
        free(candidate.path);
        candidate.path = mem_printf("%s/%s", candidate.folder, first->name);
    } else {
        candidate.owns_folder = place->depth && count == place->folder->names.count;
    }
    LIST_ADD(&place->listing->candidates, candidate);
}

/* A group is known by its first file, so "G-9.pt" would not be of the series of "D-8.pt" and
 * "G-8.pt" until "D-9.pt" came. */
static void join_series(struct checkpoint_candidate *groups, size_t count)
{
    const struct checkpoint_candidate *largest = groups;

    for (size_t i = 0; i < count; i++)
        if (groups[i].position.name.step != CHECKPOINT_NO_STEP &&
            (groups[i].files.count > largest->files.count ||
             largest->position.name.step == CHECKPOINT_NO_STEP))
            largest = &groups[i];
    for (size_t i = 0; i < count; i++) {
        for (size_t j = 0;
             j < largest->files.count && groups[i].position.series != largest->position.series;
             j++) {
            if (largest->files.items[j].key == groups[i].files.items[0].key) {
                groups[i].position.series = largest->position.series;
                groups[i].position.name.pattern = largest->position.name.pattern;
            }
        }
    }
}

void checkpoint_gather_files(const struct checkpoint_place *place)
{
    AUTO_LIST LIST(struct loose) files = {0};
    size_t before = place->listing->candidates.count;

    LIST_EACH(name, &place->folder->names) {
        if (!checkpoint_kind_of(*name) || checkpoint_folder_has_subfolder(place->folder, *name))
            continue;
        AUTO_FREE char *relative =
            place->pattern ? mem_printf("%s%s%s", place->relative, place->depth ? "/" : "", *name)
                           : NULL;
        /* The numbers of a distributed checkpoint's shards count nothing. */
        LIST_ADD(&files,
                 (struct loose){
                     *name, checkpoint_name_read(checkpoint_shards.claims(*name) ? "" : *name),
                     stands_alone(*name), relative && glob_matches(place->pattern, relative)});
    }
    LIST_SORT(&files, by_group);
    for (size_t first = 0, end = 0; first < files.count; first = end) {
        while (end < files.count && !compare_groups(&files.items[first], &files.items[end]))
            end++;
        add_group(place, &files.items[first], end - first);
    }
    if (place->listing->candidates.count > before)
        join_series(place->listing->candidates.items + before,
                    place->listing->candidates.count - before);
}
