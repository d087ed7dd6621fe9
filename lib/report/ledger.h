/* Exact sums of charges and credits. Sums in different currencies never meet, since the currency is
 * part of every key. */
#pragma once

#include "base/arena.h"
#include "base/quantity.h"

#include <jansson.h>

enum ledger_field {
    LEDGER_ACCOUNT,
    LEDGER_QUEUE,
    LEDGER_CLASS,
    LEDGER_MODE,
    LEDGER_CURRENCY,
    LEDGER_UNIT,
    LEDGER_FLAVOR,
    LEDGER_FIELDS,
};

/* Each may be NULL. */
struct ledger_key {
    const char *fields[LEDGER_FIELDS];
};

enum ledger_item {
    LEDGER_CHARGE,
    LEDGER_SAVER_CHARGE, /* for the time at a saver's discount, which is in no other */
    LEDGER_LATE_CREDIT,
    LEDGER_RESTART_CREDIT,
    LEDGER_QUOTA_CHARGE,
    LEDGER_LENT_CREDIT,
    LEDGER_RESTART_COST, /* what lost work had cost; no part of a bill */
    LEDGER_ITEMS,
};

static inline bool ledger_is_charge(enum ledger_item item)
{
    return item == LEDGER_CHARGE || item == LEDGER_SAVER_CHARGE || item == LEDGER_QUOTA_CHARGE;
}

struct ledger_sum {
    __int128 seconds;
    quantity_milli unit_seconds;
    __int128 micro; /* a credit's is positive too */
};

/* All zeroes is an empty one. */
struct ledger {
    struct ledger_row *rows;
    struct arena arena;
};

void ledger_clear(struct ledger *ledger);

void ledger_add(struct ledger *ledger, const struct ledger_key *key, enum ledger_item item,
                struct ledger_sum sum);

/* Each of these gives a new reference. */

/* The key's fields, `item`, `seconds`, `unitSeconds` and `amount`, which is below 0 for a credit.
 */
json_t *ledger_describe(const struct ledger_key *key, enum ledger_item item, struct ledger_sum sum);

/* That for each key and each item of a bill, in order. */
json_t *ledger_lines(const struct ledger *ledger);

/* Totals in order, for each mode and currency and for each value of the fields whose bits are in
 * `by`. */
json_t *ledger_totals(const struct ledger *ledger, unsigned by);
