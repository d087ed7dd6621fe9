#include "plan/bound/whole_quota.h"

#include "plan/bound/rows.h"
#include "plan/snapshot/quota_tree.h"

/* `above` is what the node's owners could yet draw through it on the Cohorts above. That is counted
 * where it lies, so under the node's own borrowing limit it only takes away room. */
static void count_node(struct bound *bound, const struct quota_node *node, struct amount idle,
                       quantity_milli above)
{
    const struct span every_row = {0, bound->times.count, true};

    for (size_t h = 0; h < bound->horizons.count; h++) {
        struct table *table = rows_table(bound, node, idle.fr, h);

        if (node->shares[idle.fr].horizon > bound->horizons.items[h])
            continue;
        if (idle.quantity)
            rows_apply(bound, node, idle, h, every_row, ROWS_ADD, NULL);
        if (table)
            table->ceiling -= above;
    }
}

void whole_quota_count(struct bound *bound, quantity_milli *firm)
{
    const struct cohort *cohort = bound->cohort;
    size_t width = cohort->flavor_resources.count, count = cohort->quota_nodes.count;
    const struct quota_node **nodes = cohort->quota_nodes.items;
    quantity_milli *drawable = ARENA_NEW(cohort->arena, quantity_milli, count);

    for (size_t fr = 0; fr < width; fr++) {
        for (size_t i = count; i-- > 1;)
            firm[nodes[i]->parent->index * width + fr] +=
                GREATER(firm[i * width + fr] - nodes[i]->shares[fr].nominal, 0);
        for (size_t i = 1; i < count; i++) {
            const struct quota_share *share = &nodes[i]->shares[fr];
            quantity_milli over = firm[i * width + fr] - share->nominal, idle = GREATER(-over, 0);
            quantity_milli above =
                LESSER(quota_borrowing_limit(share), drawable[nodes[i]->parent->index]);

            /* Whatever others have drawn, since their work can end at any time. */
            drawable[i] = share->nominal + above;
            count_node(bound, nodes[i], (struct amount){fr, idle},
                       GREATER(above - GREATER(over, 0), 0));
        }
    }
}

quantity_milli whole_quota_leaves(const struct job *job, struct amount amount, duration_ms horizon)
{
    quantity_milli counted = 0, left = 0;

    LIST_EACH(draw, &job->fit->draws)
        if (draw->amount.fr == amount.fr)
            *(draw->from && draw->from->shares[amount.fr].horizon <= horizon ? &counted : &left) +=
                draw->amount.quantity;
    return job->tenant->horizon <= horizon ? LESSER(left, amount.quantity)
                                           : GREATER(amount.quantity - counted, 0);
}
