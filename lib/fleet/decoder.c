#include "fleet/decoder.h"

#include "base/compare.h"
#include "base/hash.h"
#include "base/text.h"

/* A recorded time is up to a second early, and its event takes a moment to arrive. */
#define FRESH_MS (2 * SECOND_MS)

#define REPORT_BYTES ((size_t)512)

const char *fleet_read_text(struct arena *arena, const json_t *root, const char *path)
{
    const char *text = jsonx_string(root, path);

    return text && *text ? arena_strdup(arena, text) : NULL;
}

const char *fleet_read_report(struct arena *arena, const json_t *root, const char *path)
{
    const char *text = jsonx_string(root, path) ?: "";
    size_t length = strlen(text) - text_ends_with(text, "\n");
    AUTO_FREE char *clean = length ? text_printable(text, LESSER(length, REPORT_BYTES)) : NULL;

    return arena_strdup(arena, clean);
}

const char *fleet_annotation(const json_t *root, const char *key)
{
    const char *text = jsonx_annotation(root, key);

    return text && *text ? text : NULL;
}

instant_ms fleet_sharpen(const struct fleet_decoder *decoder, instant_ms recorded, instant_ms known)
{
    if (!recorded)
        return TIME_UNSET;
    if (known)
        return known;
    return decoder->now < recorded + FRESH_MS ? decoder->now : recorded;
}

static int hash_piece(const char *piece, size_t size, void *hash)
{
    *(uint64_t *)hash = hash_bytes(*(uint64_t *)hash, piece, size);
    return 0;
}

void fleet_fingerprint(const struct fleet_decoder *decoder, const json_t *part)
{
    uint64_t *hash = &decoder->object->fingerprint;

    *hash = hash_number(HASH_START, *hash);
    if (part)
        json_dump_callback(part, hash_piece, hash, JSON_COMPACT | JSON_ENCODE_ANY);
}
