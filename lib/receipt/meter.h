/* A run's meter: what it had accrued at any time, from its readings.
 *
 * Each reading has the totals so far, so dropping one moves some cost to a neighbouring time and
 * never changes a sum. A run that has no meter held all its quota from its start to its end. */
#pragma once

#include "receipt/money.h"
#include "receipt/receipt.h"

struct meter_sum {
    int64_t seconds; /* in which any pod held anything */
    quantity_milli unit_seconds;
    money_micro charge; /* MONEY_UNKNOWN if the run has no price */
};

/* All its quota of the policy's resources. */
quantity_milli meter_units(const struct receipt_run *run);

/* When it began to accrue, and when it stopped for good. Each is unset until then. */
instant_ms meter_from(const struct receipt_run *run);
instant_ms meter_until(const struct receipt_run *run);

/* What accrued from one time to the other. Adjacent spans add up exactly. */
struct meter_sum meter_between(const struct receipt_run *run, instant_ms from, instant_ms to);

/* What was held on average from one reading to the next, or from the last on if that is NULL.
 * Readings between the two may have been dropped. */
quantity_milli meter_mean(const struct receipt_reading *reading,
                          const struct receipt_reading *next);

/* Says what is held from `time` on, which is no earlier than the last reading, if that is news.
 * `per_hour` is MONEY_UNKNOWN for a run that has no price. The list must not be shared. */
void meter_append(receipt_readings *readings, instant_ms time, quantity_milli quantity,
                  money_micro per_hour, struct arena *arena);

bool meter_equal(const receipt_readings *a, const receipt_readings *b);

/* Leaves at most `most` readings that are older than `before`, among them the first and the last.
 * Those in force at the start of a UTC month go last, and before them those of a day and an hour,
 * so that an invoice for such a period does not change. The list must not be shared. */
void meter_thin(receipt_readings *readings, size_t most, instant_ms before);
