#include "plan/trial.h"

size_t trial_begin(struct trial *trial)
{
    trial->count = trial->depth++ ? trial->count : 0;
    return trial->count;
}

void trial_roll_back(struct trial *trial, size_t mark)
{
    while (trial->count > mark) {
        const struct trial_change *change = &trial->changes[--trial->count];

        memcpy(change->place, change->before, change->size);
    }
    trial->depth--;
}

void trial_commit(struct trial *trial)
{
    trial->depth--;
}

void trial_keep(struct trial *trial, void *place, size_t size)
{
    /* A LIST would move each time that it regrew, and an arena frees nothing. */
    if (trial->count == trial->capacity) {
        trial->changes =
            arena_make_room(trial->arena, trial->changes, trial->count, sizeof(*trial->changes));
        trial->capacity = trial->count ? 2 * trial->count : 1;
    }

    struct trial_change *change = &trial->changes[trial->count++];
    change->place = place;
    change->size = size;
    memcpy(change->before, place, size);
}
