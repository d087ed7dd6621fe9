/* Money is text on a receipt, and whole millionths in between. A figure too large for 63 bits is
 * left unrecorded, never wrapped, and so is all that is computed from it. */
#pragma once

#include "base/arena.h"
#include "base/compare.h"
#include "base/decimal.h"
#include "base/time.h"

typedef __int128 money_micro;

#define MONEY_UNKNOWN ((money_micro)INT64_MAX + 1)

static inline const char *money_spell(money_micro amount, struct arena *arena)
{
    return amount >= MONEY_UNKNOWN ? NULL
                                   : arena_strdup(arena, decimal_format((int64_t)amount).text);
}

static inline money_micro money_read(const char *text)
{
    int64_t micro;

    return text && decimal_parse(text, &micro, NULL) ? micro : MONEY_UNKNOWN;
}

/* The time that is paid for, rounded down. */
static inline int64_t money_seconds(instant_ms from, instant_ms to)
{
    return LESSER(GREATER(to - from, 0), DURATION_MAX) / SECOND_MS;
}

/* Rounded down. 63 bits of price, 32 of seconds and 17 of percent cannot overflow. */
static inline money_micro money_cost(const char *per_hour, int64_t seconds, int64_t percent)
{
    money_micro price = money_read(per_hour);

    return price >= MONEY_UNKNOWN ? MONEY_UNKNOWN : price * seconds * percent / (3600 * 100);
}
