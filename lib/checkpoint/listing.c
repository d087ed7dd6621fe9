/* The walk. The root and its subfolders are read whole. Below them may lie a data set, so there a
 * branch is left once it has cost its allowance without showing a checkpoint. */
#include "checkpoint/listing.h"

#include "base/compare.h"
#include "base/glob.h"
#include "base/text.h"
#include "checkpoint/gather.h"
#include "checkpoint/parts.h"
#include "checkpoint/rollback.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#define MAX_DEPTH 8
/* Costs are in names read. Each level gets a share of its parent's allowance. */
#define ROOT_ALLOWANCE 65536
#define LEAST_ALLOWANCE 256
#define SHARES 4
#define FOLDER_COST 16

static bool note_failure(struct checkpoint_listing *listing, const char *path, struct error *error)
{
    if (errno != ENOENT && errno != ENOTDIR && errno != EACCES && errno != ELOOP)
        listing->incomplete = true;
    return error_errno(error, "%s", path);
}

static bool is_promising(const char *name)
{
    return checkpoint_name_state(name) & CHECKPOINT_SAVE ||
           checkpoint_name_read(name).certainty == CHECKPOINT_SURE;
}

static size_t walk(const struct checkpoint_place *place, size_t allowance);

/* Returns the cost. */
static size_t visit(const struct checkpoint_place *parent, const char *name, size_t allowance)
{
    AUTO_FREE char *path = mem_printf("%s/%s", parent->folder->path, name);
    AUTO_FREE char *relative =
        mem_printf("%s%s%s", parent->relative, parent->depth ? "/" : "", name);
    AUTO_FOLDER struct checkpoint_folder folder = {.path = path};
    struct checkpoint_place place = {parent->listing, &folder, relative, parent->pattern,
                                     parent->depth + 1};
    bool is_chosen = place.pattern && glob_matches(place.pattern, relative);
    struct stat status;

    if (place.pattern && !is_chosen && !glob_may_match_inside(place.pattern, relative))
        return 0;
    if (lstat(path, &status) == 0 && S_ISLNK(status.st_mode)) {
        AUTO_FREE char *real = realpath(path, NULL);

        /* Such as "latest -> step-9": what it points to is listed under its own name. */
        if (!is_chosen && real && !checkpoint_name_is_temporary(basename(real)) &&
            (checkpoint_is_beneath(real, place.listing->root) ||
             text_equal(real, place.listing->root)))
            return 0;
        place.depth = parent->depth ? MAX_DEPTH : 1;
        allowance = 0;
    }
    if (place.depth > 1 && !place.pattern && !is_promising(name))
        folder.wanted = checkpoint_is_known_file;
    if (!checkpoint_folder_read(&folder))
        note_failure(place.listing, path, NULL);
    else if (!checkpoint_gather_folder(&place))
        return FOLDER_COST + folder.names.count + walk(&place, allowance);
    return FOLDER_COST;
}

/* Returns what it has spent in subfolders since it last found a checkpoint. */
static size_t walk(const struct checkpoint_place *place, size_t allowance)
{
    const struct checkpoint_listing *listing = place->listing;
    size_t spent = 0, share = GREATER(allowance / SHARES, (size_t)LEAST_ALLOWANCE);

    checkpoint_gather_files(place);
    if (place->depth == MAX_DEPTH || !allowance ||
        (place->depth && !place->pattern && checkpoint_name_is_output(basename(place->relative))))
        return 0;
    /* The highest numbers first, which are the latest runs. */
    for (size_t i = place->folder->subfolders.count; i--;) {
        const char *name = place->folder->subfolders.items[i];
        size_t before = listing->candidates.count;
        bool affordable = spent < allowance || place->pattern || is_promising(name);

        if (affordable || !place->depth)
            spent += LESSER(visit(place, name, affordable ? share : 0), share);
        if (listing->candidates.count > before)
            spent = 0;
    }
    return spent;
}

static void keep_those_with(struct checkpoint_listing *listing, const char *name)
{
    size_t kept = 0;

    LIST_EACH(candidate, &listing->candidates) {
        if (candidate->format || checkpoint_candidate_file(candidate, name))
            listing->candidates.items[kept++] = *candidate;
        else
            checkpoint_candidate_clear(candidate);
    }
    listing->candidates.count = kept;
}

/* Lists the whole folder, or with `only_file` the checkpoint to which that file belongs. */
static void list_folder(struct checkpoint_listing *listing, const char *path, const char *pattern,
                        const char *only_file)
{
    AUTO_FOLDER struct checkpoint_folder folder = {.path = path};
    struct checkpoint_place place = {listing, &folder, "", pattern, 0};

    listing->root = realpath(path, NULL);
    if (!listing->root || !checkpoint_folder_read(&folder)) {
        note_failure(listing, path, &listing->why_empty);
        return;
    }
    checkpoint_rollbacks_read(listing);
    if (!checkpoint_gather_folder(&place))
        walk(&place, only_file ? 0 : ROOT_ALLOWANCE);
    if (only_file)
        keep_those_with(listing, only_file);
}

struct checkpoint_listing *checkpoint_list(const char *path, const char *pattern)
{
    struct checkpoint_listing *listing = mem_alloc(1, sizeof(*listing));
    AUTO_FREE char *trimmed = mem_strdup(path);
    struct stat status;

    for (size_t length = strlen(trimmed); length > 1 && trimmed[length - 1] == '/';)
        trimmed[--length] = '\0';
    error_set(&listing->why_empty, "%s: found no checkpoint of a known format%s%s", trimmed,
              pattern ? " that matches " : "", pattern ?: "");
    if (stat(path, &status) == 0 && !S_ISDIR(status.st_mode)) {
        const char *name = basename(path);
        AUTO_FREE char *folder =
            name == path ? mem_strdup(".") : mem_strndup(path, (size_t)GREATER(name - path - 1, 1));

        list_folder(listing, folder, NULL, name);
    } else {
        list_folder(listing, trimmed, pattern, NULL);
    }
    return listing;
}

void checkpoint_listing_free(struct checkpoint_listing *listing)
{
    if (!listing)
        return;
    LIST_EACH(candidate, &listing->candidates)
        checkpoint_candidate_clear(candidate);
    free(listing->candidates.items);
    free(listing->rollbacks_ns.items);
    free(listing->root);
    free(listing);
}
