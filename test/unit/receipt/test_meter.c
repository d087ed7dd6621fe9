#include "receipt/meter.h"
#include "unit.h"

#define ARENA CLEANUP(arena_clear) struct arena arena = {0}
#define DAY_MS (24 * HOUR_MS)
#define MARCH INT64_C(1803859200000) /* 2027-03-01T00:00:00Z */

static struct receipt_run churn(unsigned seed, instant_ms from, int changes, struct arena *arena)
{
    struct receipt_run run = {.per_hour = "25.60", .metered_at = from};

    for (instant_ms time = from; changes--; time += (1 + rand_r(&seed) % 2000) * SECOND_MS) {
        int gpus = changes ? rand_r(&seed) % 9 : 0;

        meter_append(&run.readings, time, gpus * QUANTITY_UNIT, (money_micro)gpus * 3200000, arena);
    }
    return run;
}

TEST_EACH(thinning_keeps_the_total_and_each_days_cost_and_makes_no_time_cost_less_than_nothing, 10)
{
    ARENA;
    struct receipt_run run = churn((unsigned)round, MARCH - 20 * DAY_MS, 4000, &arena), thin = run;
    money_micro sum = 0;

    ARENA_UNSHARE(&arena, &thin.readings);
    meter_thin(&thin.readings, 100, TIME_NEVER);
    ck_assert_uint_eq(thin.readings.count, 100);
    for (instant_ms day = MARCH - 21 * DAY_MS; day < MARCH + 40 * DAY_MS; day += DAY_MS)
        ck_assert(meter_between(&thin, day, day + DAY_MS).charge ==
                  meter_between(&run, day, day + DAY_MS).charge);
    for (instant_ms time = MARCH - 21 * DAY_MS; time < MARCH + 40 * DAY_MS; time += 7 * MINUTE_MS)
        sum += meter_between(&thin, time, time + 7 * MINUTE_MS).charge;
    ck_assert(sum == money_read(LIST_LAST(&run.readings)->charge));

    meter_thin(&thin.readings, 3, TIME_NEVER);
    ck_assert(meter_between(&thin, TIME_UNSET, MARCH).charge ==
              meter_between(&run, TIME_UNSET, MARCH).charge);
}

TEST(thinning_leaves_the_recent_readings_and_the_one_before_them)
{
    ARENA;
    struct receipt_run run = churn(1, MARCH, 50, &arena);
    size_t count = run.readings.count;
    instant_ms in_force = run.readings.items[count - 11].time;

    meter_thin(&run.readings, 2, in_force + 1);
    ck_assert_uint_eq(run.readings.count, 12);
    ck_assert_int_eq(run.readings.items[1].time, in_force);
}
