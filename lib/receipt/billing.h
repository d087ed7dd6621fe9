/* Who pays what, from a receipt's own fields. docs/receipts.md works an example by hand.
 *
 * Time is rounded down to a second, and money to a millionth. */
#pragma once

#include "receipt/money.h"
#include "receipt/receipt.h"

/* A drill waits for the first checkpoint, which shows that the job is up, for at most this. */
#define BILLING_DRILL_WARM_UP_MS (5 * MINUTE_MS)

/* The hourly price of some quota, or NULL if the terms, which may be NULL, have no prices. Under
 * terms for whole GPUs, a slice costs its share of one. */
const char *billing_per_hour(const struct policy_class *terms, const receipt_amounts *usage,
                             struct arena *arena);

/* The same as a number, which for a loan may be another. */
money_micro billing_price(const struct policy_class *terms, const receipt_amounts *usage,
                          bool borrowed);

/* Which of its prices a run pays, at some time and until the next change. */
struct billing_rate {
    bool borrowed;
    int64_t discount_percent;
    instant_ms until; /* later than that time, or TIME_NEVER */
};

struct billing_rate billing_rate_at(const struct receipt_run *run, instant_ms time);

money_micro billing_discounted(money_micro price, struct billing_rate rate);

/* The hourly price of all the run's quota at that rate, before any discount and after it. */
const char *billing_list_price(const struct receipt_run *run, struct billing_rate rate);
money_micro billing_run_price(const struct receipt_run *run, struct billing_rate rate);

/* How much of a run that ends in a drill is free, from its start. */
duration_ms billing_free_drill_ms(const struct policy_class *terms);

/* Charges a run whose meter has just stopped, and adds it to the receipt's totals. Call it once a
 * run. */
void billing_end_run(struct start_receipt *receipt, struct receipt_run *run, struct arena *arena);

/* Credits a missed promise, which was late until then. */
void billing_end_wait(struct start_receipt *receipt, instant_ms until, struct arena *arena);
void billing_end_later_wait(const struct policy_class *terms, struct receipt_later_promise *promise,
                            instant_ms until, struct arena *arena);

static inline bool billing_ended_itself(const struct receipt_run *run)
{
    return run->end && run->end != END_RECALLED && run->end != END_EVICTED;
}

/* Whether the run had begun, and had not ended of itself before its pods were recalled. */
static inline bool billing_was_cut_off(const struct receipt_run *run)
{
    return run && run->started_at && !billing_ended_itself(run);
}

/* Settles the work that an eviction lost. `run` is the one that it ended, or NULL if unknown. */
void billing_settle(struct reclaim_receipt *recall, const struct receipt_run *run,
                    struct arena *arena);

/* The same for some pods of a run that goes on, which all ran from `began`. They have lost their
 * share, by the recall's `usage`, of what the run was charged meanwhile. */
void billing_settle_pods(struct reclaim_receipt *recall, const struct receipt_run *run,
                         instant_ms began, struct arena *arena);
