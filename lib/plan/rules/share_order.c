/* A tenant's share falls with each job that it loses. So each job is given the share at which its
 * turn comes, and a cohort merges its children's jobs by those, from the leaves up. */
#include "plan/rules/share_order.h"

#include "plan/rules/shares.h"
#include "plan/snapshot/quota_tree.h"

struct entry {
    struct victim *victim;
    size_t fr;
    double share;
    size_t rank;  /* by cost, which breaks ties between children */
    size_t place; /* among its child's, whose order stands */
};
typedef LIST(struct entry) entry_list;

/* Negative if `a` goes first. */
static int compare_turns(const void *first, const void *second)
{
    const struct entry *a = first, *b = second;

    ORDER_BY(a->victim->cost.stage, b->victim->cost.stage);
    ORDER_BY(a->victim->cost.owned, b->victim->cost.owned);
    ORDER_BY(b->share, a->share);
    ORDER_BY(a->rank, b->rank);
    ORDER_BY(a->place, b->place);
    return 0;
}

static int compare_by_device(const void *first, const void *second)
{
    ORDER_BY(((const struct entry *)first)->fr, ((const struct entry *)second)->fr);
    return compare_turns(first, second);
}

/* A claim takes the jobs of its own flavor alone, so those of another lower no share before it. */
static void offer_upwards(const struct cohort *cohort, const struct quota_node *node,
                          entry_list *own, entry_list *parents)
{
    LIST_SORT(own, compare_by_device);
    for (size_t i = 0; i < own->count;) {
        size_t mark = trial_begin(cohort->trial), fr = own->items[i].fr, rank = 0;

        for (; i < own->count && own->items[i].fr == fr; i++) {
            struct victim *victim = own->items[i].victim;

            rank = GREATER(rank, own->items[i].rank);
            ARENA_ADD(cohort->arena, parents, {victim, fr, share_of(cohort, node), rank, i});
            if (victim->job->state == JOB_ADMITTED)
                quota_free(cohort, victim->job->tenant, &victim->job->usage);
        }
        trial_roll_back(cohort->trial, mark);
    }
}

void share_order_sort(const struct cohort *cohort, victim_order *victims)
{
    entry_list *by_node = ARENA_NEW(cohort->arena, entry_list, cohort->quota_nodes.count);
    size_t left = victims->count;

    for (size_t rank = 0; rank < victims->count; rank++) {
        struct victim *victim = victims->items[victims->count - 1 - rank];

        ARENA_ADD(cohort->arena, &by_node[victim->job->tenant->quota.index],
                  {victim, victim_first_device(cohort, victim->job), .rank = rank});
    }
    for (size_t i = cohort->quota_nodes.count; i-- > 1;) {
        const struct quota_node *node = cohort->quota_nodes.items[i];

        offer_upwards(cohort, node, &by_node[i], &by_node[node->parent->index]);
    }
    LIST_SORT(&by_node[cohort->root->index], compare_turns);
    LIST_EACH(entry, &by_node[cohort->root->index]) {
        entry->victim->cost.modesty = 1 / (1 + entry->share);
        victims->items[--left] = entry->victim;
    }
}
