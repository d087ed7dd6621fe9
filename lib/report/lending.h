/* Whose quota of one flavor and resource was lent, and who borrowed it, over time.
 *
 * Kueue says only that a queue borrows, and not from whom. Here a queue fills its own quota first.
 * What it wants beyond that goes up the tree: each node meets it from its own quota, then from what
 * its other children have idle and may lend, each in proportion, and passes the rest on. What is
 * met within one account is neither lent nor borrowed.
 *
 * A change of use costs only the way to the root, however many owners there are: a node keeps what
 * one unit that a child offered or wanted has come to so far, and a child takes its part of that
 * when it next changes. Parts are rounded up, by far less than is ever printed, so that thirds
 * which make a whole come out whole. */
#pragma once

#include "base/list.h"
#include "base/quantity.h"

#include <stdbool.h>

/* Amounts are in thousandths of a unit, times seconds, times this. */
#define LENDING_GRAIN ((__int128)1000000000000)

#define LENDING_ROOT 0

struct lending_amounts {
    __int128 seconds; /* in which it owned any; as they are */
    __int128 owned, used, lent, borrowed;
};

struct lending_node {
    size_t parent;
    quantity_milli nominal, limit; /* of what may leave it; each at most INT64_MAX */
    bool is_one_account;           /* all beneath it is */

    struct lending_amounts accrued;

    /* The rest is this module's. */
    quantity_milli used, wanted, offered; /* the last two by its children */
    int64_t settled_at;
    __int128 lent_each, borrowed_each; /* for one unit of its children's */
    __int128 lent_seen, borrowed_seen; /* those of its parent, at `settled_at` */
};

/* The root comes first, and each parent before its children. Times are Unix seconds. They never go
 * back, and lending_begin() must come again within a day. */
typedef LIST(struct lending_node) lending_tree;

/* Forgets what has accrued. Call it first, with each queue's `used` set. */
void lending_begin(lending_tree *tree, int64_t time);

void lending_set_use(lending_tree *tree, size_t index, quantity_milli used, int64_t time);

/* Brings every `accrued` up to that time. */
void lending_settle(lending_tree *tree, int64_t time);
