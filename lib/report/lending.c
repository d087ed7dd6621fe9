#include "report/lending.h"

#include "base/compare.h"

struct flow {
    quantity_milli own;   /* of its own quota, in use by it or beneath it */
    quantity_milli local; /* passed from some of its children to others */
    quantity_milli spare, offers, wants;
};

static struct flow flow_of(const struct lending_node *node)
{
    quantity_milli demand = node->used + node->wanted;
    struct flow flow = {.own = LESSER(demand, node->nominal)};

    flow.local = LESSER(demand - flow.own, node->offered);
    flow.wants = demand - flow.own - flow.local;
    flow.spare = node->nominal - flow.own + node->offered - flow.local;
    flow.offers = LESSER(flow.spare, node->limit);
    return flow;
}

static __int128 divide_up(__int128 amount, quantity_milli whole)
{
    return whole ? (amount + whole - 1) / whole : 0;
}

/* Its parent must be settled already. */
static void settle(lending_tree *tree, size_t index, int64_t time)
{
    struct lending_node *node = &tree->items[index];
    const struct lending_node *parent = &tree->items[node->parent];
    __int128 span = (time - node->settled_at) * LENDING_GRAIN;

    if (!span)
        return;

    struct flow flow = flow_of(node);
    bool is_root = index == LENDING_ROOT;
    /* For each unit that it has spare, and each that it wants. */
    __int128 lent_above =
        is_root ? 0 : divide_up((parent->lent_each - node->lent_seen) * flow.offers, flow.spare);
    __int128 borrowed_above = is_root ? span : parent->borrowed_each - node->borrowed_seen;
    __int128 between = node->is_one_account ? 0 : span * flow.local;
    __int128 nobodys = is_root ? span * flow.own : 0;

    node->accrued.seconds += node->nominal ? time - node->settled_at : 0;
    node->accrued.owned += span * node->nominal;
    node->accrued.used += span * node->used;
    node->accrued.lent += nobodys + lent_above * (node->nominal - flow.own);
    node->accrued.borrowed += node->used ? borrowed_above * flow.wants : 0;
    node->lent_each +=
        divide_up(between + lent_above * (node->offered - flow.local), node->offered);
    if (node->wanted)
        node->borrowed_each +=
            divide_up(between + nobodys + borrowed_above * flow.wants, node->wanted);
    node->lent_seen = parent->lent_each;
    node->borrowed_seen = parent->borrowed_each;
    node->settled_at = time;
}

static void settle_way(lending_tree *tree, size_t index, int64_t time)
{
    if (index != LENDING_ROOT)
        settle_way(tree, tree->items[index].parent, time);
    settle(tree, index, time);
}

void lending_begin(lending_tree *tree, int64_t time)
{
    LIST_EACH(node, tree)
        *node = (struct lending_node){node->parent,         node->nominal,      node->limit,
                                      node->is_one_account, .used = node->used, .settled_at = time};
    for (size_t index = tree->count; index-- > LENDING_ROOT + 1;) {
        struct flow flow = flow_of(&tree->items[index]);
        struct lending_node *parent = &tree->items[tree->items[index].parent];

        parent->wanted += flow.wants;
        parent->offered += flow.offers;
    }
}

void lending_set_use(lending_tree *tree, size_t index, quantity_milli used, int64_t time)
{
    struct lending_node *node = &tree->items[index];
    struct flow before = flow_of(node);

    settle_way(tree, index, time);
    node->used = used;
    while (node != tree->items) {
        struct lending_node *parent = &tree->items[node->parent];
        struct flow after = flow_of(node), parent_before = flow_of(parent);

        parent->wanted += after.wants - before.wants;
        parent->offered += after.offers - before.offers;
        node = parent;
        before = parent_before;
    }
}

void lending_settle(lending_tree *tree, int64_t time)
{
    for (size_t index = 0; index < tree->count; index++)
        settle(tree, index, time);
}
