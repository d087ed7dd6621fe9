#include "policy/policy.h"

#include "base/text.h"
#include "policy/schema.h"

static void names_clear(policy_names *names)
{
    LIST_EACH(name, names)
        free(*name);
    free(names->items);
}

static void amounts_clear(policy_amounts *amounts)
{
    LIST_EACH(amount, amounts)
        free(amount->resource);
    free(amounts->items);
}

static void tenant_clear(struct policy_tenant *tenant)
{
    LIST_EACH(booking, &tenant->bookings) {
        free(booking->name);
        free(booking->flavor);
        amounts_clear(&booking->resources);
    }
    free(tenant->bookings.items);
    free(tenant->classes.items);
    free(tenant->account);
    free(tenant->cluster_queue);
}

static void slurm_rule_clear(struct policy_slurm_rule *rule)
{
    free(rule->account);
    free(rule->qos);
    free(rule->reservation);
    names_clear(&rule->users);
}

void policy_class_free(struct policy_class *class)
{
    if (!class)
        return;
    LIST_EACH(price, &class->prices) {
        free(price->resource);
        free(price->flavor);
    }
    free(class->prices.items);
    names_clear(&class->flavors);
    free(class->name);
    free(class->topology);
    free(class->currency);
    free(class);
}

void policy_free(struct policy *policy)
{
    if (!policy)
        return;
    LIST_EACH(tenant, &policy->tenants)
        tenant_clear(tenant);
    free(policy->tenants.items);
    LIST_EACH(rule, &policy->slurm_rules)
        slurm_rule_clear(rule);
    free(policy->slurm_rules.items);
    LIST_EACH(class, &policy->classes)
        policy_class_free(*class);
    free(policy->classes.items);
    amounts_clear(&policy->max_recalled_per_hour);
    names_clear(&policy->resources);
    free(policy->cohort);
    free(policy->currency);
    free(policy);
}

const struct policy_class *const *
policy_classes_for(const struct policy *policy, const struct policy_tenant *tenant, size_t *count)
{
    if (tenant && tenant->classes.count) {
        *count = tenant->classes.count;
        return tenant->classes.items;
    }
    *count = policy->default_class ? 1 : 0;
    return &policy->default_class;
}

const struct policy_class *const *policy_classes_of(const struct policy *policy,
                                                    const char *cluster_queue, size_t *count)
{
    for (size_t i = 0; i < policy->tenants.count; i++)
        if (text_equal(policy->tenants.items[i].cluster_queue, cluster_queue))
            return policy_classes_for(policy, &policy->tenants.items[i], count);
    return policy_classes_for(policy, NULL, count);
}

int64_t policy_price_micro(const struct policy_class *class, const char *resource,
                           const char *flavor)
{
    int64_t for_any_flavor = 0;

    for (size_t i = 0; i < class->prices.count; i++) {
        const struct policy_price *price = &class->prices.items[i];

        if (!text_equal(price->resource, resource))
            continue;
        if (!price->flavor)
            for_any_flavor = price->per_hour_micro;
        else if (text_equal(price->flavor, flavor))
            return price->per_hour_micro;
    }
    return for_any_flavor;
}

bool policy_class_lists_flavor(const struct policy_class *class, const char *flavor)
{
    return !class->flavors.count ||
           text_index(flavor, (const char **)class->flavors.items, class->flavors.count) >= 0;
}

const char *policy_mode_name(enum policy_mode mode)
{
    return policy_choice_mode.words[mode];
}
