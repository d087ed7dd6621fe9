/* Its rows, and adding to a range of them. */
#pragma once

#include "plan/bound/bound.h"

/* The rows of one horizon, for one `fr` of one quota node. */
struct table {
    quantity_milli *demand; /* by row */
    unsigned *watchers;     /* by row, the claims that count from it */
    quantity_milli ceiling;
    bool exposed;
};

typedef LIST(duration_ms) durations;

struct bound {
    const struct cohort *cohort;
    quantity_milli *exposures; /* by `fr` */
    quantity_milli *idle;      /* by `fr`, the devices that no counted work has or waits for */
    durations horizons;        /* from 0 */
    durations times;           /* each row's T. One more row, the last, lies after all times. */
    size_t *first_rows;        /* by horizon, the row with T = h */
    struct table *
        *tables; /* by quota node and `fr`, a table a horizon; NULL where nothing is limited */
};

/* Rows from `from` up to `to`, and perhaps the last. */
struct span {
    size_t from, to;
    bool last;
};

/* How adding would go. A row number is one past the latest row that would be too full, or 0. */
struct overflow {
    size_t claimed_row; /* among the rows with h = 0 */
    size_t any_row;
    struct bound_refusal refusal;
    bool refused;
};

enum rows_action {
    ROWS_ADD,
    ROWS_CHECK,       /* adds nothing, and tests the rows that a claim or a promise relies on */
    ROWS_CHECK_CLAIM, /* also those that the claim being tested would rely on */
};

/* Chooses the horizons and times, and makes every row empty. */
struct bound *rows_lay_out(const struct cohort *cohort, const job_list *claims);

size_t rows_from(const struct bound *bound, instant_ms due);      /* the last row not after it */
size_t rows_until(const struct bound *bound, instant_ms gone_at); /* the first not before it */

struct table *rows_table(const struct bound *bound, const struct quota_node *node, size_t fr,
                         size_t horizon); /* or NULL */

/* Acts on the rows of one horizon, from `node` up to the root. A check adds to `overflow`. */
void rows_apply(const struct bound *bound, const struct quota_node *node, struct amount amount,
                size_t horizon, struct span span, enum rows_action action,
                struct overflow *overflow);
