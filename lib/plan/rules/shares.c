#include "plan/rules/shares.h"

#include "plan/snapshot/quota_tree.h"

#include <math.h>

#define THOUSAND 1000.0

/* Whatever borrows with no weight is above all that has one. */
#define WEIGHTLESS 1e9

/* The flavors of one resource count together. */
struct share_resources {
    size_t count;
    size_t *of_fr;
    quantity_milli *lendable; /* by a cohort's node, and resource */
    quantity_milli *borrowed; /* by resource; scratch */
};

struct change {
    const struct tenant *tenant;
    const amounts *amounts;
    int sign;
};

static size_t count_cohorts(const struct cohort *cohort)
{
    return cohort->quota_nodes.count - cohort->tenants.count - 1;
}

/* All that it could use, were nothing else running. */
static quantity_milli within_reach(const struct quota_node *node, size_t fr)
{
    const struct quota_share *share = &node->shares[fr];

    if (!node->parent)
        return share->subtree;

    quantity_milli most = share->unshared + within_reach(node->parent, fr);
    return share->ceiling == FLEET_NO_LIMIT ? most : LESSER(most, share->ceiling);
}

static struct share_resources *list_resources(const struct cohort *cohort)
{
    struct share_resources *resources = ARENA_NEW(cohort->arena, struct share_resources, 1);
    const struct flavor_resource *all = cohort->flavor_resources.items;

    resources->of_fr = NEW_BY_FR(cohort, size_t);
    resources->borrowed = NEW_BY_FR(cohort, quantity_milli);
    for (size_t fr = 0; fr < cohort->flavor_resources.count; fr++) {
        size_t first = 0;

        while (!text_equal(all[first].resource, all[fr].resource))
            first++;
        resources->of_fr[fr] = first < fr ? resources->of_fr[first] : resources->count++;
    }
    resources->lendable =
        ARENA_NEW(cohort->arena, quantity_milli, count_cohorts(cohort) * resources->count);
    for (size_t i = 0; i < count_cohorts(cohort); i++)
        for (size_t fr = 0; fr < cohort->flavor_resources.count; fr++)
            resources->lendable[i * resources->count + resources->of_fr[fr]] +=
                within_reach(cohort->quota_nodes.items[i], fr);
    return resources;
}

static quantity_milli borrowed_after(const struct cohort *cohort, const struct quota_node *node,
                                     size_t fr, const struct change *change)
{
    quantity_milli more = change ? change->sign * amounts_of(change->amounts, fr) : 0;

    for (const struct quota_node *below = more ? &change->tenant->quota : node; below != node;
         below = below->parent)
        more = quota_overflow(&below->shares[fr], *quota_used(cohort, below, fr), more);
    return GREATER(*quota_used(cohort, node, fr) + more - node->shares[fr].subtree, 0);
}

/* Kueue's own arithmetic, so that the same shares tie. */
static double dominant_use(const struct cohort *cohort, const struct share_resources *resources,
                           const struct quota_node *node, const struct change *change)
{
    double most = 0;

    if (!node->parent)
        return 0;
    memset(resources->borrowed, 0, resources->count * sizeof(*resources->borrowed));
    for (size_t fr = 0; fr < cohort->flavor_resources.count; fr++)
        resources->borrowed[resources->of_fr[fr]] += borrowed_after(cohort, node, fr, change);
    for (size_t i = 0; i < resources->count; i++) {
        quantity_milli lendable = resources->lendable[node->parent->index * resources->count + i];

        if (resources->borrowed[i] && lendable)
            most = GREATER(most, (double)resources->borrowed[i] * THOUSAND / (double)lendable);
    }
    return most;
}

static double with_past(const struct cohort *cohort, const struct quota_node *node, double present)
{
    return cohort->policy->half_life ? (present + cohort->shares->past[node->index]) / 2 : present;
}

double share_use(const struct cohort *cohort, const struct quota_node *node)
{
    return with_past(cohort, node, cohort->shares->present[node->index]);
}

static double share_after(const struct cohort *cohort, const struct quota_node *node,
                          const struct change *change)
{
    if (!cohort->shares)
        return change && change->sign > 0;

    double use =
        with_past(cohort, node, dominant_use(cohort, cohort->shares->resources, node, change));
    double weight = cohort->shares->weights[node->index];

    return weight > 0 ? use / weight : use > 0 ? WEIGHTLESS + use : 0;
}

double share_of(const struct cohort *cohort, const struct quota_node *node)
{
    return share_after(cohort, node, NULL);
}

double share_without(const struct cohort *cohort, const struct quota_node *node,
                     const struct tenant *tenant, const amounts *usage)
{
    return share_after(cohort, node, &(struct change){tenant, usage, -1});
}

double share_with(const struct cohort *cohort, const struct quota_node *node,
                  const struct tenant *tenant, const amounts *demand)
{
    const struct change change = {tenant, demand, +1};

    LIST_EACH(amount, demand)
        if (borrowed_after(cohort, node, amount->fr, &change))
            return share_after(cohort, node, &change);
    return -1;
}

/* Parents come first, so the later of two nodes is never above the other. */
struct rivals shares_rivals(const struct tenant *first, const struct tenant *second)
{
    struct rivals rivals = {&first->quota, &second->quota};

    while (rivals.first->parent != rivals.second->parent)
        if (rivals.first->parent->index > rivals.second->parent->index)
            rivals.first = rivals.first->parent;
        else
            rivals.second = rivals.second->parent;
    return rivals;
}

int shares_compare(const struct cohort *cohort, const struct tenant *a, const struct tenant *b)
{
    struct rivals rivals = shares_rivals(a, b);
    double first = share_of(cohort, rivals.first), second = share_of(cohort, rivals.second);

    ORDER_BY(first, second);
    return 0;
}

const struct quota_node *shares_node_of(const struct cohort *cohort, const struct fleet_use *use)
{
    if (!use->is_cohort) {
        const struct tenant *tenant = tenant_find(cohort, use->name);

        return tenant->queue ? &tenant->quota : NULL;
    }
    for (size_t i = 0; i < count_cohorts(cohort); i++)
        if (text_equal(cohort->quota_nodes.items[i]->name, use->name))
            return cohort->quota_nodes.items[i];
    return NULL;
}

static double weight_of(const struct fleet_queue *queue)
{
    return queue ? (double)queue->weight / QUANTITY_UNIT : 1;
}

static void read_weights(const struct cohort *cohort, double *weights)
{
    for (size_t i = 0; i < count_cohorts(cohort); i++)
        weights[i] = weight_of(
            fleet_find(cohort->fleet, FLEET_COHORT, NULL, cohort->quota_nodes.items[i]->name));
    LIST_EACH(tenant, &cohort->tenants)
        weights[tenant->quota.index] = weight_of(tenant->queue);
    weights[cohort->stray.quota.index] = weight_of(NULL);
}

static void read_past(const struct cohort *cohort, double *past)
{
    const struct fleet_history *history = &cohort->scope->state->history;
    double kept =
        exp2(-(double)GREATER(cohort->now - history->time, 0) / (double)cohort->policy->half_life);

    LIST_EACH(use, &history->uses) {
        const struct quota_node *node = shares_node_of(cohort, use);

        if (node)
            past[node->index] = ((double)use->past * kept + (double)use->present * (1 - kept)) *
                                THOUSAND / FLEET_WHOLE;
    }
}

const struct shares *shares_measure(const struct cohort *cohort)
{
    if (!cohort->policy || !cohort->policy->shares_fairly)
        return NULL;

    struct shares *shares = ARENA_NEW(cohort->arena, struct shares, 1);
    size_t count = cohort->quota_nodes.count, mark = trial_begin(cohort->trial);

    *shares = (struct shares){ARENA_NEW(cohort->arena, double, count),
                              ARENA_NEW(cohort->arena, double, count),
                              ARENA_NEW(cohort->arena, double, count), list_resources(cohort)};
    LIST_EACH(job, &cohort->need_attention)
        if ((*job)->state == JOB_AT_GATE)
            quota_free(cohort, (*job)->tenant, &(*job)->reservation);
    LIST_EACH(node, &cohort->quota_nodes)
        shares->present[(*node)->index] = dominant_use(cohort, shares->resources, *node, NULL);
    trial_roll_back(cohort->trial, mark);
    read_weights(cohort, shares->weights);
    if (cohort->policy->half_life)
        read_past(cohort, shares->past);
    return shares;
}
