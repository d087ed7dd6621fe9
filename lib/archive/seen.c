#include "archive/seen.h"

#include "base/digest.h"
#include "base/memory.h"

#include <stdlib.h>
#include <string.h>

#define FIRST_CAPACITY 1024

static bool insert(struct archive_seen *seen, unsigned __int128 value)
{
    size_t mask = seen->capacity - 1, at = (size_t)(value >> 1) & mask;

    for (; seen->slots[at]; at = (at + 1) & mask)
        if (seen->slots[at] == value)
            return false;
    seen->slots[at] = value;
    seen->count++;
    return true;
}

static void grow(struct archive_seen *seen)
{
    struct archive_seen old = *seen;

    seen->count = 0;
    seen->capacity = old.capacity ? old.capacity * 2 : FIRST_CAPACITY;
    seen->slots = mem_alloc(seen->capacity, sizeof(*seen->slots));
    for (size_t i = 0; i < old.capacity; i++)
        if (old.slots[i])
            insert(seen, old.slots[i]);
    free(old.slots);
}

bool archive_seen_add(struct archive_seen *seen, const char *text)
{
    unsigned char digest[DIGEST_BYTES];
    unsigned __int128 value;

    digest_raw(text, strlen(text), digest);
    memcpy(&value, digest, sizeof(value));
    if (seen->count >= seen->capacity / 4 * 3)
        grow(seen);
    return insert(seen, value | 1); /* 0 is a free slot */
}

void archive_seen_clear(struct archive_seen *seen)
{
    free(seen->slots);
    *seen = (struct archive_seen){0};
}
