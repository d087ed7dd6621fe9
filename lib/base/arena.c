#include "base/arena.h"

#include "base/compare.h"

#include <stdalign.h>
#include <stdint.h>

/* Small at first, since most arenas hold one object; then growing, since a plan's is large. */
#define FIRST_BLOCK_BYTES 256
#define LARGEST_BLOCK_BYTES ((size_t)64 * 1024)

struct arena_block {
    struct arena_block *older;
    uint32_t used, capacity;
    max_align_t bytes[];
};

void arena_clear(struct arena *arena)
{
    while (arena->blocks) {
        struct arena_block *block = arena->blocks;

        arena->blocks = block->older;
        free(block);
    }
}

static struct arena_block *add_block(struct arena_block **place, size_t bytes)
{
    struct arena_block *block = mem_alloc(1, sizeof(*block) + bytes);

    block->older = *place;
    return *place = block;
}

static void *take_from_new_block(struct arena *arena, size_t bytes)
{
    struct arena_block *current = arena->blocks;
    size_t before = current ? current->capacity : 0;
    size_t usual = before ? LESSER(before + before / 4, LARGEST_BLOCK_BYTES) : FIRST_BLOCK_BYTES;

    /* A large item gets a block of its own size, and what is left of this one stays in use. */
    if (bytes > usual / 4)
        return add_block(current ? &current->older : &arena->blocks, bytes)->bytes;
    current = add_block(&arena->blocks, usual);
    current->capacity = (uint32_t)usual;
    current->used = (uint32_t)bytes;
    return current->bytes;
}

static void *take(struct arena *arena, size_t bytes, size_t alignment)
{
    struct arena_block *block = arena->blocks;
    size_t start = block ? (block->used + alignment - 1) & ~(alignment - 1) : 0;

    if (!block || start + bytes > block->capacity)
        return take_from_new_block(arena, bytes);
    block->used = (uint32_t)(start + bytes);
    return (char *)block->bytes + start;
}

void *arena_alloc(struct arena *arena, size_t count, size_t size)
{
    ptrdiff_t bytes;

    if (__builtin_mul_overflow(count, size, &bytes))
        abort();
    return take(arena, (size_t)bytes, alignof(max_align_t));
}

const char *arena_strdup(struct arena *arena, const char *text)
{
    return text ? memcpy(take(arena, strlen(text) + 1, 1), text, strlen(text) + 1) : NULL;
}

const char *arena_printf(struct arena *arena, const char *format, ...)
{
    AUTO_FREE char *text = MEM_FORMAT(format);

    return arena_strdup(arena, text);
}

static void *copy_with_room(struct arena *arena, const void *items, size_t count, size_t needed,
                            size_t size)
{
    size_t capacity = 1;

    while (capacity < needed)
        capacity *= 2;
    void *copy = arena_alloc(arena, capacity, size);
    return count ? memcpy(copy, items, count * size) : copy;
}

void *arena_copy_items(struct arena *arena, const void *items, size_t count, size_t size)
{
    return count ? copy_with_room(arena, items, count, count, size) : NULL;
}

void *arena_make_room(struct arena *arena, void *items, size_t count, size_t size)
{
    return count & (count - 1) ? items : copy_with_room(arena, items, count, count + 1, size);
}
