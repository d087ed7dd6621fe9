/* Try something, and then keep it or take it back.
 *
 *     size_t mark = trial_begin(trial);
 *     quota_take(...), bound_admit(...), node_take(...)
 *     fits ? trial_commit(trial) : trial_roll_back(trial, mark);
 *
 * Trials nest. Whatever changes the quota in use, the bound or the nodes' free space first passes
 * the value to TRIAL_KEEP, so no step writes an undo of its own. */
#pragma once

#include "base/arena.h"
#include "base/quantity.h"

struct trial {
    struct arena *arena;
    int depth;
    struct trial_change {
        void *place;
        size_t size;
        char before[sizeof(quantity_milli)];
    } * changes;
    size_t count, capacity;
};

size_t trial_begin(struct trial *trial);
void trial_roll_back(struct trial *trial, size_t mark);

/* The changes stand, unless a trial around this one is rolled back. */
void trial_commit(struct trial *trial);

void trial_keep(struct trial *trial, void *place, size_t size);

/* Call it before changing `value`. Outside a trial it does nothing. */
#define TRIAL_KEEP(trial, value)                                         \
    do {                                                                 \
        _Static_assert(sizeof(value) <= sizeof(quantity_milli), #value); \
        if ((trial)->depth)                                              \
            trial_keep(trial, &(value), sizeof(value));                  \
    } while (0)
