/* One StartReceipt being brought up to date. */
#pragma once

#include "plan/decide/claims.h"
#include "plan/receipts/waiting.h"

/* Step 11. */
void starts_plan(const struct cohort *cohort);

/* Whether the receipt of an admitted job says that it runs, and has nothing to add. */
bool start_is_current(const struct cohort *cohort, const struct job *job);

struct start {
    const struct cohort *cohort;
    const struct job *job;
    struct start_receipt draft; /* its lists are the stored receipt's until they are unshared */
    struct why wait;
    bool has_grown; /* so its run has more quota than when it began */
    enum plan_urgency urgency;
    plan_events events;
};

/* Appends to a list of the draft. One that is full keeps its first entry and its latest. */
#define START_APPEND(start, list, most, ...)                         \
    do {                                                             \
        ARENA_UNSHARE((start)->cohort->arena, list);                 \
        if ((list)->count >= (most))                                 \
            memmove(&(list)->items[1], &(list)->items[2],            \
                    (--(list)->count - 1) * sizeof(*(list)->items)); \
        ARENA_ADD((start)->cohort->arena, list, __VA_ARGS__);        \
    } while (0)

/* A checkpoint that its run should now have on record, or unset. */
instant_ms runs_save_to_record(const struct job *job);

/* Call it after the gate's decision is on the draft. */
void runs_record(struct start *start);

/* Whether its pods may have changed since the stored receipt's readings were found to be right. */
bool runs_have_news(const struct job *job);

/* Whether each admission is on the draft, and has been charged. */
bool runs_are_over(const struct start *start);

/* Brings the open run's readings up to date, if the draft `is_written` anyway or they have waited
 * long enough. Call it last. */
void runs_meter(struct start *start, bool is_written);

/* Records the claim, its promise and estimates, and the verdict. Call it after the stages. */
void promise_record(struct start *start);
