#include "policy/policy.h"

#include "base/text.h"
#include "policy/schema.h"

void policy_free(struct policy *policy)
{
    if (policy)
        arena_clear(&policy->arena);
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

static const struct policy_price *price_for(const struct policy_class *class, const char *resource,
                                            const char *flavor)
{
    static const struct policy_price nothing;
    const struct policy_price *for_any_flavor = &nothing;

    LIST_EACH(price, &class->prices) {
        if (!text_equal(price->resource, resource))
            continue;
        if (!price->flavor)
            for_any_flavor = price;
        else if (text_equal(price->flavor, flavor))
            return price;
    }
    return for_any_flavor;
}

int64_t policy_price_micro(const struct policy_class *class, const char *resource,
                           const char *flavor)
{
    return price_for(class, resource, flavor)->per_hour_micro;
}

int64_t policy_borrowed_price_micro(const struct policy_class *class, const char *resource,
                                    const char *flavor)
{
    return price_for(class, resource, flavor)->borrowed_per_hour_micro;
}

bool policy_counts(const struct policy *policy, const char *resource)
{
    return text_index(resource, policy->resources.items, policy->resources.count) >= 0;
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
