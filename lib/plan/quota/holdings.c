#include "plan/quota/holdings.h"

#include "plan/snapshot/job.h"
#include "plan/snapshot/quota_tree.h"

/* Of one quota node and `fr`. */
struct holding {
    quantity_milli left;     /* of its nominal quota */
    quantity_milli may_draw; /* on the Cohorts above it */
    quantity_milli reserve;  /* of `left`, what is kept out of the pool */
};

struct holdings {
    /* A copy whose ledger `used` counts the firm work and the reserves, and only for the pool. */
    struct cohort cohort;
    struct holding *all;
    quantity_milli *unpromised; /* by `fr`, the reserves of owners with no promise */
};

static size_t size_of(const struct cohort *cohort)
{
    return cohort->quota_nodes.count * cohort->flavor_resources.count;
}

static struct holding *holding_of(const struct holdings *holdings, const struct quota_node *node,
                                  size_t fr)
{
    return &holdings->all[node->index * holdings->cohort.flavor_resources.count + fr];
}

static void add_holding(struct holdings *holdings, const struct quota_node *node, size_t fr,
                        quantity_milli used)
{
    const struct quota_share *share = &node->shares[fr];
    struct holding *holding = holding_of(holdings, node, fr);
    quantity_milli in_use = GREATER(used - (share->subtree - share->nominal), 0);

    *holding = (struct holding){share->nominal, share->owned - share->nominal, 0};
    if (!holdings->cohort.flavor_resources.items[fr].is_pooled)
        return;
    holding->reserve =
        share->horizon < TIME_NEVER ? share->nominal : LESSER(in_use, share->nominal);
    quota_count(&holdings->cohort, node, (struct amount){fr, holding->reserve});
    if (share->horizon == TIME_NEVER)
        holdings->unpromised[fr] += holding->reserve;
}

struct holdings *holdings_new(const struct cohort *cohort)
{
    struct holdings *holdings = ARENA_NEW(cohort->arena, struct holdings, 1);

    *holdings =
        (struct holdings){*cohort, ARENA_NEW(cohort->arena, struct holding, size_of(cohort)),
                          NEW_BY_FR(cohort, quantity_milli)};
    holdings->cohort.used = ARENA_NEW(cohort->arena, quantity_milli, size_of(cohort));

    size_t mark = trial_begin(cohort->trial);
    LIST_EACH(job, &cohort->need_attention)
        if ((*job)->state == JOB_AT_GATE)
            quota_free(cohort, (*job)->tenant, &(*job)->reservation);
    const quantity_milli *admitted =
        arena_copy_items(cohort->arena, cohort->used, size_of(cohort), sizeof(*cohort->used));
    trial_roll_back(cohort->trial, mark);

    LIST_EACH(node, &cohort->quota_nodes)
        for (size_t fr = 0; (*node)->parent && fr < cohort->flavor_resources.count; fr++)
            add_holding(holdings, *node, fr,
                        admitted[(*node)->index * cohort->flavor_resources.count + fr]);
    return holdings;
}

struct holdings *holdings_copy(const struct holdings *holdings)
{
    const struct cohort *cohort = &holdings->cohort;
    struct holdings *copy = ARENA_NEW(cohort->arena, struct holdings, 1);

    copy->cohort = *cohort;
    copy->cohort.used =
        arena_copy_items(cohort->arena, cohort->used, size_of(cohort), sizeof(*cohort->used));
    copy->all =
        arena_copy_items(cohort->arena, holdings->all, size_of(cohort), sizeof(*holdings->all));
    copy->unpromised =
        arena_copy_items(cohort->arena, holdings->unpromised, cohort->flavor_resources.count,
                         sizeof(*holdings->unpromised));
    return copy;
}

static quantity_milli owned(const struct holdings *holdings, const struct quota_node *node,
                            size_t fr)
{
    const struct holding *holding = holding_of(holdings, node, fr);

    return node->parent
               ? holding->left + LESSER(holding->may_draw, owned(holdings, node->parent, fr))
               : 0;
}

static void count_reserves(struct holdings *holdings, const struct quota_node *node, size_t fr,
                           int sign)
{
    for (; node->parent; node = node->parent)
        quota_count(&holdings->cohort, node,
                    (struct amount){fr, sign * holding_of(holdings, node, fr)->reserve});
}

static bool may_pool(const struct holdings *holdings, const struct tenant *tenant, size_t fr,
                     enum pooling pooling)
{
    return pooling && holdings->cohort.flavor_resources.items[fr].is_pooled &&
           tenant->quota.shares[fr].quota;
}

quantity_milli holdings_available(struct holdings *holdings, const struct tenant *tenant, size_t fr,
                                  enum pooling pooling)
{
    quantity_milli own = owned(holdings, &tenant->quota, fr);

    if (!may_pool(holdings, tenant, fr, pooling))
        return own;
    count_reserves(holdings, &tenant->quota, fr, -1);

    const struct quota_share *share = &tenant->quota.shares[fr];
    quantity_milli with_pool = quota_available(&holdings->cohort, tenant, fr);
    if (pooling == POOL_KEPT)
        with_pool = LESSER(with_pool + holdings->unpromised[fr],
                           share->nominal + quota_borrowing_limit(share) -
                               *quota_used(&holdings->cohort, &tenant->quota, fr));
    count_reserves(holdings, &tenant->quota, fr, +1);
    return GREATER(own, with_pool);
}

quantity_milli holdings_take(struct holdings *holdings, const struct tenant *tenant,
                             struct amount amount, enum pooling pooling, draw_list *draws)
{
    const struct cohort *cohort = &holdings->cohort;
    size_t fr = amount.fr;
    quantity_milli own = LESSER(amount.quantity, owned(holdings, &tenant->quota, fr));
    quantity_milli fits =
        own < amount.quantity
            ? LESSER(amount.quantity, holdings_available(holdings, tenant, fr, pooling))
            : own;
    bool counts = may_pool(holdings, tenant, fr, pooling);

    if (counts)
        quota_count(cohort, &tenant->quota, amount);
    if (draws && fits > own)
        ARENA_ADD(cohort->arena, draws, {NULL, {fr, fits - own}});
    for (const struct quota_node *node = &tenant->quota; own; node = node->parent) {
        struct holding *holding = holding_of(holdings, node, fr);
        quantity_milli part = LESSER(own, holding->left), reserved = LESSER(part, holding->reserve);

        TRIAL_KEEP(cohort->trial, holding->left);
        TRIAL_KEEP(cohort->trial, holding->may_draw);
        holding->left -= part;
        holding->may_draw -= own -= part;
        if (counts) {
            TRIAL_KEEP(cohort->trial, holding->reserve);
            TRIAL_KEEP(cohort->trial, holdings->unpromised[fr]);
            holding->reserve -= reserved;
            holdings->unpromised[fr] -= node->shares[fr].horizon == TIME_NEVER ? reserved : 0;
            quota_count(cohort, node, (struct amount){fr, -reserved});
        }
        if (draws && part && node != &tenant->quota)
            ARENA_ADD(cohort->arena, draws, {node, {fr, part}});
    }
    return amount.quantity - fits;
}
