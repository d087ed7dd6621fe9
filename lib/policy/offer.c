#include "policy/offer.h"

#include "base/decimal.h"
#include "base/yaml_json.h"
#include "policy/catalog.h"
#include "policy/json.h"
#include "policy/value.h"

static json_t *quota_prices_to_json(const policy_quota_prices *prices)
{
    json_t *array = prices->count ? json_array() : NULL;

    LIST_EACH(price, prices)
        json_array_append_new(
            array, json_pack("{s:s,s:s*,s:s,s:s}", "resource", price->resource, "flavor",
                             price->flavor, "perHour", decimal_format(price->per_hour_micro).text,
                             "lentCreditPerHour", decimal_format(price->lent_credit_micro).text));
    return array;
}

json_t *policy_offer_to_json(const struct policy *policy, const struct policy_tenant *tenant)
{
    size_t count;
    const struct policy_class *const *classes = policy_classes_for(policy, tenant, &count);
    json_t *described = json_array(), *resources = json_array();

    for (size_t i = 0; i < count; i++)
        json_array_append_new(described, policy_class_to_json(classes[i]));
    LIST_EACH(resource, &policy->resources)
        json_array_append_new(resources, json_string(*resource));
    return mem_check(
        json_pack("{s:s,s:s,s:o,s:s*,s:s,s:o,s:o*}", "cohort", policy->cohort, "mode",
                  policy_mode_name(policy->mode), "resources", resources, "currency",
                  policy->currency, "withinClusterQueue",
                  policy_choice_within.words[tenant ? tenant->displaces : policy->displaces],
                  "classes", described, "quotaPrices",
                  quota_prices_to_json(tenant ? &tenant->quota_prices : &policy->quota_prices)));
}

struct policy *policy_offer_from_json(const json_t *offer, struct error *error)
{
    CLEANUP(yamlx_free_at) struct yamlx *yaml = yamlx_from_json(offer);
    CLEANUP(policy_verdict_clear) struct policy_verdict verdict = {0};
    CLEANUP(policy_free_at) struct policy *policy = mem_alloc(1, sizeof(*policy));
    struct policy_reader reader = {&verdict.problems, &policy->arena, .skips_unknown_keys = true};
    struct policy_field root = policy_field_root(&reader, yaml->documents.items[0]);
    struct policy_field classes = policy_field_get(&root, "classes");

    policy_settings_read(&root, policy);
    for (size_t i = 0, count = policy_field_count(&classes, "{name: NAME}"); i < count; i++) {
        struct policy_field item = policy_field_at(&classes, i);

        (*ARENA_ADD(&policy->arena, &policy->classes, policy_class_read(&item)))->currency =
            policy->currency;
    }
    if (policy_verdict_accepted(&verdict) && policy->cohort)
        return TAKE(policy);

    AUTO_FREE char *message = policy_verdict_message(&verdict);
    error_set(error, "%s", policy->cohort ? message : "it names no cohort");
    return NULL;
}
