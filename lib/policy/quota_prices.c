#include "base/text.h"
#include "policy/catalog.h"
#include "policy/value.h"

bool policy_price_is_new(const struct policy_field *item, json_t *seen, const char *resource,
                         const char *flavor)
{
    if (!resource || (policy_field_get(item, "flavor").node && !flavor))
        return false;

    AUTO_FREE char *subject = mem_printf("%s on %s", resource, flavor ?: "any flavor");
    return policy_field_unique(item, seen, "price for", subject);
}

static struct policy_quota_price read_price(const struct policy_field *item,
                                            const struct policy *policy)
{
    struct policy_field resource = policy_field_get(item, "resource");
    struct policy_quota_price price = {
        .resource = policy_value_name(&resource, POLICY_NAME_QUALIFIED),
        .flavor = policy_value_name(POLICY_FIELD(item, "flavor"), POLICY_NAME_OBJECT)};

    policy_value_price(POLICY_FIELD(item, "perHour"), &price.per_hour_micro);
    policy_value_price(POLICY_FIELD(item, "lentCreditPerHour"), &price.lent_credit_micro);
    if (price.resource && !policy_counts(policy, price.resource))
        policy_field_refuse(&resource,
                            "%s is not among the policy's resources, so nobody owns it; add it "
                            "there, or price one of those",
                            price.resource);
    return price;
}

policy_quota_prices policy_quota_prices_read(const struct policy_field *field,
                                             const struct policy *policy)
{
    json_auto_t *seen = mem_check(json_object());
    size_t count =
        policy_field_count(field, "{resource: " POLICY_DEFAULT_RESOURCE ", perHour: 2.10}");
    policy_quota_prices prices = {0};

    for (size_t i = 0; i < count; i++) {
        struct policy_field item = policy_field_at(field, i);

        if (!policy_field_open(&item, POLICY_SHAPE_QUOTA_PRICE))
            continue;

        struct policy_quota_price price = read_price(&item, policy);
        if (policy_price_is_new(&item, seen, price.resource, price.flavor))
            ARENA_ADD(field->reader->arena, &prices, price);
    }
    return prices;
}

struct policy_quota_price policy_quota_price_of(const policy_quota_prices *prices,
                                                const char *resource, const char *flavor)
{
    struct policy_quota_price found = {0};

    LIST_EACH(price, prices)
        if (text_equal(price->resource, resource) &&
            (price->flavor ? text_equal(price->flavor, flavor) : !found.flavor))
            found = *price;
    return found;
}
