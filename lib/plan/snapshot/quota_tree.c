#include "plan/snapshot/quota_tree.h"

size_t flavor_resource_find(const struct cohort *cohort, const char *flavor, const char *resource)
{
    LIST_EACH(fr, &cohort->flavor_resources)
        if (text_equal(fr->resource, resource) && text_equal(fr->flavor, flavor))
            return (size_t)(fr - cohort->flavor_resources.items);
    return NO_FLAVOR_RESOURCE;
}

static int compare_to_tenant(const void *name, const void *tenant)
{
    return strcmp(name, ((const struct tenant *)tenant)->quota.name);
}

const struct tenant *tenant_find(const struct cohort *cohort, const char *queue)
{
    const struct tenant *tenant = queue && cohort->tenants.count
                                      ? bsearch(queue, cohort->tenants.items, cohort->tenants.count,
                                                sizeof(*tenant), compare_to_tenant)
                                      : NULL;

    return tenant ? tenant : &cohort->stray;
}

static const char *account_of(const struct tenant *tenant)
{
    return (tenant->entry ? tenant->entry->account : NULL) ?: tenant->quota.name;
}

bool tenants_share_account(const struct tenant *a, const struct tenant *b)
{
    return a == b || (a->queue && b->queue && text_equal(account_of(a), account_of(b)));
}

quantity_milli quota_available(const struct cohort *cohort, const struct tenant *tenant, size_t fr)
{
    quantity_milli available = QUANTITY_MAX << 32, kept = 0;

    /* Kueue sets what a node keeps for itself against any shortage further up. */
    for (const struct quota_node *node = &tenant->quota; node; node = node->parent) {
        const struct quota_share *share = &node->shares[fr];
        quantity_milli used = *quota_used(cohort, node, fr);

        if (share->ceiling != FLEET_NO_LIMIT)
            available = LESSER(available, share->ceiling - used + kept);
        kept += GREATER(share->unshared - used, 0);
    }
    return available;
}

bool quota_has_room(const struct cohort *cohort, const struct tenant *tenant, size_t fr,
                    quantity_milli quantity)
{
    return quantity <= quota_available(cohort, tenant, fr);
}

bool quota_fits(const struct cohort *cohort, const struct tenant *tenant, const amounts *demand)
{
    LIST_EACH(amount, demand)
        if (!quota_has_room(cohort, tenant, amount->fr, amount->quantity))
            return false;
    return true;
}

void quota_count(const struct cohort *cohort, const struct quota_node *node, struct amount amount)
{
    for (; node && amount.quantity; node = node->parent) {
        quantity_milli *used = quota_used(cohort, node, amount.fr), before = *used;

        TRIAL_KEEP(cohort->trial, *used);
        *used += amount.quantity;
        amount.quantity = quota_overflow(&node->shares[amount.fr], before, amount.quantity);
    }
}

void quota_take(const struct cohort *cohort, const struct tenant *tenant, const amounts *usage)
{
    LIST_EACH(amount, usage)
        quota_count(cohort, &tenant->quota, *amount);
}

void quota_free(const struct cohort *cohort, const struct tenant *tenant, const amounts *usage)
{
    LIST_EACH(amount, usage)
        quota_count(cohort, &tenant->quota, (struct amount){amount->fr, -amount->quantity});
}

void amounts_add(struct arena *arena, amounts *list, size_t fr, quantity_milli quantity)
{
    LIST_EACH(amount, list)
        if (amount->fr == fr) {
            amount->quantity += quantity;
            return;
        }
    if (fr != NO_FLAVOR_RESOURCE && quantity > 0)
        ARENA_ADD(arena, list, {fr, quantity});
}

quantity_milli amounts_of(const amounts *list, size_t fr)
{
    LIST_EACH(amount, list)
        if (amount->fr == fr)
            return amount->quantity;
    return 0;
}

bool amounts_overlap(const amounts *a, const amounts *b)
{
    LIST_EACH(amount, a)
        if (amounts_of(b, amount->fr))
            return true;
    return false;
}

receipt_amounts amounts_named(const struct cohort *cohort, const amounts *list)
{
    receipt_amounts named = {0};

    LIST_EACH(fr, &cohort->flavor_resources) {
        quantity_milli quantity = amounts_of(list, (size_t)(fr - cohort->flavor_resources.items));

        if (quantity)
            ARENA_ADD(cohort->arena, &named,
                      {fr->flavor, fr->resource, quantity, fr->replicas > 1 ? fr->replicas : 0});
    }
    return named;
}
