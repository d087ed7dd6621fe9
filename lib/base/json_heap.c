/* A command that streams objects frees hundreds of small blocks of each size at once, and then
 * wants as many again. glibc keeps only seven at hand. */
#include "base/json.h"

#include <malloc.h>

#define GRAIN 16
#define SIZES 16
#define MOST_KEPT 4096 /* of each size */

struct block {
    struct block *next;
};

static struct {
    struct block *first;
    size_t count;
} kept[SIZES];

/* Each of size `n` has room for at least n * GRAIN + 8 bytes, as glibc's have. */
static void *allocate(size_t bytes)
{
    size_t size = (bytes + 7) / GRAIN;
    struct block *block = size < SIZES ? kept[size].first : NULL;

    if (!block)
        return malloc(bytes);
    kept[size].first = block->next;
    kept[size].count--;
    return block;
}

static void release(void *memory)
{
    size_t room = malloc_usable_size(memory), size = (room - 8) / GRAIN;
    struct block *block = memory;

    if (room < sizeof(*block) || size >= SIZES || kept[size].count == MOST_KEPT) {
        free(memory);
        return;
    }
    block->next = kept[size].first;
    kept[size].first = block;
    kept[size].count++;
}

void jsonx_reuse_memory(void)
{
    json_set_alloc_funcs(allocate, release);
}
