#include "receipt/meter.h"

#include "base/text.h"

#include <time.h>

enum turn { NO_TURN, TURN_OF_HOUR, TURN_OF_DAY, TURN_OF_MONTH };

/* Keeps what a file claims within what can be multiplied. */
static quantity_milli sane(quantity_milli quantity)
{
    return LESSER(quantity, (quantity_milli)INT64_MAX);
}

quantity_milli meter_units(const struct receipt_run *run)
{
    quantity_milli units = 0;

    LIST_EACH(amount, &run->usage)
        units = sane(units + amount->quantity);
    return units;
}

instant_ms meter_from(const struct receipt_run *run)
{
    if (!run->metered_at)
        return run->started_at;
    return run->readings.count ? run->readings.items->time : TIME_UNSET;
}

instant_ms meter_until(const struct receipt_run *run)
{
    return run->metered_at ? run->released_at : run->ended_at;
}

static struct meter_sum carry_on(const struct receipt_reading *reading, instant_ms time)
{
    int64_t seconds =
        reading->quantity || reading->per_hour ? money_seconds(reading->time, time) : 0;
    money_micro added = reading->per_hour ? money_cost(reading->per_hour, seconds, 100) : 0;

    return (struct meter_sum){reading->seconds + seconds,
                              sane(reading->unit_seconds) + sane(reading->quantity) * seconds,
                              LESSER(money_read(reading->charge) + added, MONEY_UNKNOWN)};
}

static struct meter_sum accrued_by(const struct receipt_run *run, instant_ms time)
{
    if (!run->metered_at && run->started_at)
        return carry_on(&(struct receipt_reading){.time = run->started_at,
                                                  .charge = run->per_hour ? "0" : NULL,
                                                  .quantity = meter_units(run),
                                                  .per_hour = run->per_hour},
                        LESSER(time, run->ended_at ?: TIME_NEVER));

    size_t next = 0;
    while (next < run->readings.count && run->readings.items[next].time <= time)
        next++;
    if (!next)
        return (struct meter_sum){.charge = run->per_hour ? 0 : MONEY_UNKNOWN};

    struct meter_sum sum = carry_on(&run->readings.items[next - 1], time);
    if (next == run->readings.count)
        return sum;

    /* One that lowered the rate may have been dropped. */
    struct meter_sum most = carry_on(&run->readings.items[next], TIME_UNSET);
    return (struct meter_sum){LESSER(sum.seconds, most.seconds),
                              LESSER(sum.unit_seconds, most.unit_seconds),
                              LESSER(sum.charge, most.charge)};
}

struct meter_sum meter_between(const struct receipt_run *run, instant_ms from, instant_ms to)
{
    struct meter_sum before = accrued_by(run, LESSER(from, to)), after = accrued_by(run, to);
    bool known = before.charge < MONEY_UNKNOWN && after.charge < MONEY_UNKNOWN;

    return (struct meter_sum){GREATER(after.seconds - before.seconds, 0),
                              GREATER(after.unit_seconds - before.unit_seconds, 0),
                              known ? GREATER(after.charge - before.charge, 0) : MONEY_UNKNOWN};
}

quantity_milli meter_mean(const struct receipt_reading *reading, const struct receipt_reading *next)
{
    int64_t seconds = next ? money_seconds(reading->time, next->time) : 0;

    return seconds ? (next->unit_seconds - reading->unit_seconds) / seconds : reading->quantity;
}

void meter_append(receipt_readings *readings, instant_ms time, quantity_milli quantity,
                  money_micro per_hour, struct arena *arena)
{
    const struct receipt_reading none = {.charge = per_hour < MONEY_UNKNOWN ? "0" : NULL};
    const struct receipt_reading *last = LIST_LAST(readings) ?: &none;
    money_micro price = quantity || per_hour ? per_hour : MONEY_UNKNOWN;

    if (last->quantity == quantity && money_read(last->per_hour) == price)
        return;

    struct meter_sum sum = carry_on(last, time);
    ARENA_ADD(arena, readings,
              {time, sum.seconds, sum.unit_seconds, money_spell(sum.charge, arena), quantity,
               money_spell(price, arena)});
}

/* The totals follow from the rest. */
bool meter_equal(const receipt_readings *a, const receipt_readings *b)
{
    for (size_t i = 0; i < a->count && a->count == b->count; i++)
        if (a->items[i].time != b->items[i].time || a->items[i].quantity != b->items[i].quantity ||
            !text_equal(a->items[i].per_hour, b->items[i].per_hour))
            return false;
    return a->count == b->count;
}

static int month_of(instant_ms time)
{
    struct tm date = {0};

    gmtime_r(&(time_t){time / SECOND_MS}, &date);
    return date.tm_year * 12 + date.tm_mon;
}

static enum turn greatest_turn(instant_ms from, instant_ms until)
{
    if ((from - 1) / HOUR_MS == (until - 1) / HOUR_MS)
        return NO_TURN;
    if ((from - 1) / (24 * HOUR_MS) == (until - 1) / (24 * HOUR_MS))
        return TURN_OF_HOUR;
    return month_of(from - 1) == month_of(until - 1) ? TURN_OF_DAY : TURN_OF_MONTH;
}

void meter_thin(receipt_readings *readings, size_t most, instant_ms before)
{
    size_t old = 0;

    LIST_EACH(reading, readings)
        old += reading->time < before;
    for (enum turn spare = NO_TURN; spare <= TURN_OF_MONTH && old > most; spare++) {
        size_t kept = 1, last_old = old - 1;

        for (size_t i = 1; i < readings->count; i++)
            if (i < last_old && old > most &&
                greatest_turn(readings->items[i].time, readings->items[i + 1].time) <= spare)
                old--;
            else
                readings->items[kept++] = readings->items[i];
        readings->count = kept;
    }
}
