#include "fixture.h"
#include "policy/offer.h"
#include "unit.h"

#define GPU "nvidia.com/gpu"

static const char text[] =
    HEAD "currency: USD\ndefaultClass: spot\n"
         "quotaPrices: [{resource: " GPU ", flavor: h100, perHour: 2.10, lentCreditPerHour: 0.90},"
         " {resource: " GPU ", perHour: 1}]\n"
         "classes: [{name: spot, yield: {notice: 1m}}, {name: secret}]\n"
         "tenants:\n- {clusterQueue: a}\n"
         "- {clusterQueue: rival, classes: [secret], quotaPrices: [{resource: " GPU
         ", perHour: 7.77}]}\n- {clusterQueue: free, quotaPrices: []}\n";

TEST(a_tenants_quota_prices_replace_the_policys_and_a_flavors_come_before_the_rest)
{
    AUTO_POLICY struct policy *policy = fixture_accept(text);
    const struct policy_tenant *tenants = policy->tenants.items;

#define PRICE(tenant, flavor) policy_quota_price_of(&tenants[tenant].quota_prices, GPU, flavor)
    ck_assert_int_eq(PRICE(0, "h100").per_hour_micro, 2100000);
    ck_assert_int_eq(PRICE(0, "h100").lent_credit_micro, 900000);
    ck_assert_int_eq(PRICE(0, "a100").per_hour_micro, 1000000);
    ck_assert_int_eq(PRICE(1, "h100").per_hour_micro, 7770000);
    ck_assert_int_eq(PRICE(1, "h100").lent_credit_micro, 0);
    ck_assert_int_eq(PRICE(2, "h100").per_hour_micro, 0);
}

TEST(an_offer_has_a_tenants_own_classes_and_prices_and_nothing_of_the_others)
{
    AUTO_POLICY struct policy *policy = fixture_accept(text);
    json_auto_t *offer = policy_offer_to_json(policy, policy->tenants.items);
    AUTO_FREE char *spelled = json_dumps(offer, 0);
    AUTO_POLICY struct policy *read = policy_offer_from_json(offer, NULL);

    ck_assert(!strstr(spelled, "secret") && !strstr(spelled, "rival") && !strstr(spelled, "7.77"));
    ck_assert_uint_eq(read->classes.count, 1);
    ck_assert_int_eq(read->classes.items[0]->yield.notice, MINUTE_MS);
    ck_assert_str_eq(read->classes.items[0]->currency, "USD");
    ck_assert_int_eq(policy_quota_price_of(&read->quota_prices, GPU, "h100").lent_credit_micro,
                     900000);
}
