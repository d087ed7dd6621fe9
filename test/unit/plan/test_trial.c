#include "plan/trial.h"
#include "unit.h"

static void set(struct trial *trial, quantity_milli *cell, quantity_milli value)
{
    TRIAL_KEEP(trial, *cell);
    *cell = value;
}

TEST(rolling_back_undoes_an_inner_trial_that_was_committed_and_nothing_older)
{
    CLEANUP(arena_clear) struct arena arena = {0};
    struct trial trial = {.arena = &arena};
    quantity_milli cells[100] = {0};

    set(&trial, &cells[0], 1);
    size_t outer = trial_begin(&trial);
    set(&trial, &cells[0], 2);

    size_t inner = trial_begin(&trial);
    set(&trial, &cells[0], 3);
    trial_roll_back(&trial, inner);
    ck_assert(cells[0] == 2);

    trial_begin(&trial);
    for (size_t i = 0; i < COUNT_OF(cells); i++)
        set(&trial, &cells[i], QUANTITY_MAX);
    trial_commit(&trial);
    ck_assert(cells[99] == QUANTITY_MAX);

    trial_roll_back(&trial, outer);
    ck_assert(cells[0] == 1 && cells[1] == 0 && cells[99] == 0);
}
