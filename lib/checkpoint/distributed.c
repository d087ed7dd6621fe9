/* torch.distributed.checkpoint: each rank writes __RANK_N.distcp, which is torch.save archives end
 * to end. Then .metadata is written, a pickle that gives each archive's file, offset and length.
 * Ranks that do not coordinate write a __RANK.metadata each. */
#include "base/arena.h"
#include "base/compare.h"
#include "base/text.h"
#include "checkpoint/kind.h"
#include "checkpoint/pickle.h"

#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <uthash.h>

#define METADATA ".metadata"
#define SHARD_ENDING ".distcp"
#define MAX_SHARDS 50000
#define MAX_SHARD_NAME_BYTES 100
#define MAX_GLANCED_BYTES (4 * 1024 * 1024)
/* Some volumes take a file's time from the node that wrote it. */
#define CLOCK_SLACK_SECONDS 2

enum key { PATH, OFFSET, LENGTH, TRANSFORMS, KEYS };
static const char *const keys[KEYS] = {"relative_path", "offset", "length",
                                       "transform_descriptors"};

struct shard {
    UT_hash_handle hh;
    int64_t items, end, total;
    bool transformed; /* compressed, say */
    char name[];
};

struct metadata {
    struct shard *shards;
    struct arena arena;
    bool too_many, malformed;
};

static void metadata_clear(struct metadata *metadata)
{
    HASH_CLEAR(hh, metadata->shards);
    arena_clear(&metadata->arena);
}

static const void *recognise(void *context, const char *text)
{
    struct metadata *metadata = context;
    int key = text_index(text, keys, KEYS);
    size_t length = strlen(text);
    struct shard *shard;

    if (key >= 0)
        return &keys[key];
    if (!text_ends_with(text, SHARD_ENDING) || length > MAX_SHARD_NAME_BYTES)
        return NULL;
    HASH_FIND_STR(metadata->shards, text, shard);
    metadata->too_many |= !shard && HASH_COUNT(metadata->shards) == MAX_SHARDS;
    if (!shard && !metadata->too_many) {
        shard = arena_alloc(&metadata->arena, 1, sizeof(*shard) + length + 1);
        memcpy(shard->name, text, length + 1);
        HASH_ADD_STR(metadata->shards, name, shard);
    }
    return shard;
}

static enum key key_of(const void *word)
{
    enum key key = 0;

    while (key < KEYS && word != &keys[key])
        key++;
    return key;
}

static void on_items(void *context, bool outermost, const struct checkpoint_pickle_value *items,
                     size_t count)
{
    struct metadata *metadata = context;
    const struct checkpoint_pickle_value *values[KEYS + 1] = {0};
    int64_t end;

    for (size_t i = 0; i + 1 < count; i += 2)
        values[key_of(items[i].word)] = &items[i + 1];
    if (outermost || !values[PATH] || !values[OFFSET] || !values[LENGTH])
        return;

    struct shard *shard = (struct shard *)values[PATH]->word;
    int64_t offset = values[OFFSET]->count, length = values[LENGTH]->count;
    if (!shard || key_of(shard) != KEYS || offset < 0 || length < 0 ||
        __builtin_add_overflow(offset, length, &end) ||
        __builtin_add_overflow(shard->total, length, &shard->total)) {
        metadata->malformed = true;
        return;
    }
    shard->items++;
    shard->end = GREATER(shard->end, end);
    shard->transformed |= values[TRANSFORMS] != NULL;
}

static time_t modified(FILE *file)
{
    struct stat status;

    return fstat(fileno(file), &status) == 0 ? status.st_mtime : 0;
}

static bool check_archives(struct checkpoint_verification *verification, const char *name,
                           const struct shard *shard, FILE *file)
{
    struct checkpoint_zip zip;

    if (!checkpoint_zip_check_torch(fileno(file), shard->end, verification->hash, &zip,
                                    &verification->result->reason))
        return checkpoint_verification_blame(verification, name);
    if (zip.archives != shard->items)
        return checkpoint_verification_fail(
            verification, name, "it has %" PRId64 " items, and the metadata says %" PRId64,
            zip.archives, shard->items);
    checkpoint_verification_add_zip(verification, name, shard->end, &zip);
    return true;
}

static bool check_shard(struct checkpoint_verification *verification, const char *name,
                        const struct shard *shard, time_t finished)
{
    int64_t size;
    AUTO_FILE FILE *file = checkpoint_verification_open(verification, name, &size);
    /* Saved as safetensors, a shard's tensors share one offset, and a header adds to its size. */
    bool tiled = shard->total == shard->end;

    if (!file)
        return false;
    if (size < shard->total || (tiled && size != shard->total))
        return checkpoint_verification_fail(
            verification, name, "%sit has %" PRId64 " bytes, and the metadata says %" PRId64,
            size < shard->total ? "truncated: " : "", size, shard->total);
    /* A save in place leaves the old metadata, and nothing else tells one step from the next. */
    if (modified(file) - CLOCK_SLACK_SECONDS > finished)
        return checkpoint_verification_fail(
            verification, name,
            "half overwritten: it is newer than the metadata, which is written last; if the "
            "checkpoint is whole and was copied, touch the metadata");
    if (tiled && !shard->transformed)
        return check_archives(verification, name, shard, file);
    verification->lacks_sums = true;
    return true;
}

static bool verify_metadata(struct checkpoint_verification *verification, const char *name,
                            FILE *file, int64_t size, int64_t *step UNUSED)
{
    int64_t items = 0;
    CLEANUP(metadata_clear) struct metadata metadata = {0};
    struct checkpoint_pickle_reader reader = {recognise, on_items, &metadata};

    if (!checkpoint_pickle_scan(file, size, &reader, &verification->result->reason))
        return checkpoint_verification_blame(verification, name);
    if (metadata.too_many)
        return checkpoint_verification_fail(verification, name, "it names over %d files",
                                            MAX_SHARDS);
    if (metadata.malformed)
        return checkpoint_verification_fail(verification, name,
                                            "damaged: an item has no place in a shard");
    for (const struct shard *shard = metadata.shards; shard; shard = shard->hh.next) {
        AUTO_FREE char *path = checkpoint_name_beside(name, shard->name);

        if (shard->items && !check_shard(verification, path, shard, modified(file)))
            return false;
        items += shard->items;
    }
    /* A rank's own may be empty, when others have saved all that it holds. */
    return items || !text_equal(basename(name), METADATA) ||
           checkpoint_verification_fail(verification, name, "it names no *" SHARD_ENDING " file");
}

static bool exists_beside(const struct checkpoint_verification *verification, const char *name,
                          const char *other)
{
    AUTO_FREE char *relative = checkpoint_name_beside(name, other);
    AUTO_FREE char *path = mem_printf("%s/%s", verification->candidate->folder, relative);

    return access(path, F_OK) == 0;
}

bool checkpoint_shard_require_metadata(struct checkpoint_verification *verification,
                                       const char *name)
{
    const char *base = basename(name);
    AUTO_FREE char *own = mem_printf("__%ld" METADATA, strtol(base + strspn(base, "_"), NULL, 10));
    AUTO_FREE char *shared = checkpoint_name_beside(name, METADATA);
    return exists_beside(verification, name, METADATA) || exists_beside(verification, name, own) ||
           checkpoint_verification_fail(verification, shared, "unfinished: it is missing");
}

static bool claims(const char *name)
{
    return text_equal(name, METADATA) || text_ends_with(name, SHARD_ENDING) ||
           (text_starts_with(name, "__") && text_ends_with(name, METADATA));
}

static const void *note_state(void *state, const char *text)
{
    *(unsigned *)state |= checkpoint_name_tensor_state(text);
    return NULL;
}

/* The metadata names each tensor. A very large one is taken for a full state's, unread. */
static bool read_header(FILE *file, int64_t size, struct checkpoint_header *found)
{
    struct checkpoint_pickle_reader reader = {.recognise = note_state, .context = &found->state};

    if (size <= MAX_GLANCED_BYTES)
        return checkpoint_pickle_scan(file, size, &reader, NULL);
    found->state = CHECKPOINT_FULL;
    return true;
}

const struct checkpoint_kind checkpoint_shards = {
    .state = CHECKPOINT_WEIGHTS,
    .claims = claims,
    .read_header = read_header,
    .verify = verify_metadata,
};
