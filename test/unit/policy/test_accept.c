#include "fixture.h"
#include "unit.h"

TEST(the_settings_are_read)
{
    AUTO_POLICY struct policy *policy = fixture_accept(fixture_whole_policy());

    ck_assert_str_eq(policy->cohort, "fleet");
    ck_assert_str_eq(policy_mode_name(policy->mode), "enforce");
    ck_assert_uint_eq(policy->resources.count, 2);
    ck_assert_str_eq(policy->resources.items[1], "amd.com/gpu");
    ck_assert_str_eq(policy->currency, "USD");
    ck_assert(policy->recalls_preexisting);
    ck_assert_int_eq(policy->preexisting_notice, HOUR_MS);
    ck_assert_int_eq(policy->on_exposure, POLICY_EXPOSURE_RECALL);
    ck_assert_str_eq(policy->max_recalled_per_hour.items[0].resource, "nvidia.com/gpu");
    ck_assert(policy->max_recalled_per_hour.items[0].quantity == 512 * QUANTITY_UNIT);
}

TEST(a_policy_of_the_first_release_displaces_nothing_and_has_one_price)
{
    AUTO_POLICY struct policy *policy = fixture_accept(fixture_whole_policy());

    ck_assert(!policy->displaces && !policy->tenants.items[0].displaces);
    ck_assert_int_eq(
        policy_borrowed_price_micro(policy->classes.items[0], "nvidia.com/gpu", "h100"), 3200000);
}

TEST(a_tenant_displaces_as_the_policy_says_unless_it_states_its_own)
{
    AUTO_POLICY struct policy *policy = fixture_accept(
        "{apiVersion: reclaimd.io/v1alpha1, kind: ReclaimPolicy, cohort: c, classes: [{name: a}], "
        "tenants: [{clusterQueue: a}, {clusterQueue: b, withinClusterQueue: Never}], "
        "withinClusterQueue: LowerPriority}");

    ck_assert(policy->tenants.items[0].displaces && !policy->tenants.items[1].displaces);
}

TEST(a_promising_class_is_read)
{
    AUTO_POLICY struct policy *policy = fixture_accept(fixture_whole_policy());
    const struct policy_class *class = policy->classes.items[0];

    ck_assert(class->promises && !class->yields);
    ck_assert_str_eq(class->flavors.items[0], "h100");
    ck_assert_str_eq(class->topology, "example.com/rack");
    ck_assert_str_eq(class->currency, "USD");
    ck_assert_int_eq(class->promise.start_within, 15 * MINUTE_MS);
    ck_assert_int_eq(class->promise.start_allowance, 3 * MINUTE_MS);
    ck_assert_int_eq(class->promise.late_credit_percent, 200);
    ck_assert_int_eq(class->promise.late_credit_limit, 24 * HOUR_MS);
    ck_assert_int_eq(policy->classes.items[3]->sharing, POLICY_SHARING_TIME_SLICED);
}

TEST(a_yielding_class_is_read)
{
    AUTO_POLICY struct policy *policy = fixture_accept(fixture_whole_policy());
    const struct policy_class *class = policy->classes.items[1];

    ck_assert(class->yields && !class->promises);
    ck_assert_int_eq(class->yield.notice, 90 * SECOND_MS);
    ck_assert_int_eq(class->yield.min_runtime, 90 * SECOND_MS);
    ck_assert_int_eq(class->yield.checkpoint, POLICY_CHECKPOINT_REQUIRED);
    ck_assert_int_eq(class->yield.untested, POLICY_UNTESTED_DRILL);
    ck_assert_int_eq(class->yield.restart_paid_by, POLICY_PAYER_PROVIDER);
    ck_assert_int_eq(class->prices.items[0].per_hour_micro, 1900000);
}

TEST(a_tenant_is_read)
{
    AUTO_POLICY struct policy *policy = fixture_accept(fixture_whole_policy());
    const struct policy_tenant *tenant = &policy->tenants.items[0];
    const struct policy_booking *booking = &tenant->bookings.items[0];

    ck_assert_str_eq(tenant->account, "Acme Corp");
    ck_assert_str_eq(booking->name, "march-run");
    ck_assert_int_eq(booking->at, 1803891600 * SECOND_MS);
    ck_assert_int_eq(booking->wait, HOUR_MS);
    ck_assert_str_eq(booking->flavor, "h100");
    ck_assert(booking->resources.items[0].quantity == 64 * QUANTITY_UNIT);
}

TEST(what_is_not_stated_has_its_default)
{
    AUTO_POLICY struct policy *policy = fixture_accept(
        HEAD "classes: [{name: a, promise: {startWithin: 1m}}, {name: b, yield: {notice: 0}}]");
    const struct policy_promise *promise = &policy->classes.items[0]->promise;
    const struct policy_yield *yield = &policy->classes.items[1]->yield;

    ck_assert_str_eq(policy_mode_name(policy->mode), "observe");
    ck_assert_uint_eq(policy->resources.count, 1);
    ck_assert_str_eq(policy->resources.items[0], "nvidia.com/gpu");
    ck_assert_int_eq(policy->on_exposure, POLICY_EXPOSURE_ALERT);
    ck_assert(!policy->recalls_preexisting && !policy->default_class && !policy->currency);
    ck_assert_int_eq(promise->start_allowance, 0);
    ck_assert_int_eq(promise->late_credit_percent, 0);
    ck_assert_int_eq(promise->late_credit_limit, TIME_NEVER);
    ck_assert_int_eq(yield->min_runtime, 0);
    ck_assert_int_eq(yield->checkpoint, POLICY_CHECKPOINT_NONE);
    ck_assert_int_eq(yield->untested, POLICY_UNTESTED_UNSTATED);
    ck_assert_int_eq(yield->restart_paid_by, POLICY_PAYER_BORROWER);
}

TEST(a_queue_has_its_own_classes_or_else_the_default)
{
    AUTO_POLICY struct policy *policy = fixture_accept(fixture_whole_policy());
    AUTO_POLICY struct policy *without_default = fixture_accept(HEAD "classes: [{name: a}]");
    size_t count;

    ck_assert_str_eq(policy_classes_of(policy, "team-a", &count)[0]->name, "reserved");
    ck_assert_uint_eq(count, 2);
    ck_assert_str_eq(policy_classes_of(policy, "team-b", &count)[0]->name, "interruptible");
    ck_assert_str_eq(policy_classes_of(policy, "unlisted", &count)[0]->name, "interruptible");
    ck_assert_uint_eq(count, 1);
    policy_classes_of(without_default, "unlisted", &count);
    ck_assert_uint_eq(count, 0);
}

TEST(the_price_for_a_flavor_comes_before_that_for_any)
{
    AUTO_POLICY struct policy *policy = fixture_accept(fixture_whole_policy());
    const struct policy_class *class = policy->classes.items[0];

    ck_assert_int_eq(policy_price_micro(class, "nvidia.com/gpu", "h100"), 3200000);
    ck_assert_int_eq(policy_price_micro(class, "nvidia.com/gpu", "l4"), 2000000);
    ck_assert_int_eq(policy_price_micro(class, "nvidia.com/gpu", NULL), 2000000);
    ck_assert_int_eq(policy_price_micro(class, "cpu", "h100"), 0);
}

TEST(names_that_look_like_numbers_or_booleans_stay_text)
{
    AUTO_POLICY struct policy *policy =
        fixture_accept(HEAD "classes: [{name: 007}, {name: no}, {name: 1.10}]\ndefaultClass: 1.10");

    ck_assert_str_eq(policy->classes.items[0]->name, "007");
    ck_assert_str_eq(policy->classes.items[1]->name, "no");
    ck_assert_str_eq(policy->default_class->name, "1.10");
}

static const char *const forms[] = {
    "\xef\xbb\xbf" HEAD "classes: [{name: a, yield: {notice: 90s}}]",
    HEAD "classes:\r\n- name: a\r\n  yield:\r\n    notice: 1m30s\r\n",
    "---\n" HEAD "classes: [{name: a, yield: {notice: '1.5m'}}]\n---\n",
    HEAD "classes: [&a {name: a, yield: {notice: 90s}}, {<<: *a, name: b}]",
    HEAD "tenants:\nclasses: [{name: a, prices: [], yield: {notice: 90s}}]",
    HEAD "classes: [{name: b, promise: {startWithin: 1m, startAllowance: 60s}},\n"
         "          {name: a, yield: {notice: 90s}}]",
    "{\"apiVersion\":\"reclaimd.io/v1alpha1\",\"kind\":\"ReclaimPolicy\",\"cohort\":\"fleet\","
    "\"classes\":[{\"name\":\"a\",\"yield\":{\"notice\":\"90s\"}}]}",
};

TEST_EACH(the_ways_that_people_write_a_policy_just_work, COUNT_OF(forms))
{
    AUTO_POLICY struct policy *policy = fixture_accept(forms[round]);

    ck_assert_int_eq(policy->classes.items[policy->classes.count - 1]->yield.notice,
                     90 * SECOND_MS);
}

TEST(a_pair_canary_needs_a_topology)
{
    static const char bad[] = HEAD "classes: [{name: a, canary: pair}]\n";
    AUTO_VERDICT struct policy_verdict verdict;
    AUTO_POLICY struct policy *policy = fixture_accept(
        HEAD "classes: [{name: a, canary: pair, topology: rack}, {name: b, topology: rack}]\n");

    ck_assert(policy->classes.items[0]->pair_canary);
    ck_assert(!policy->classes.items[1]->pair_canary);
    ck_assert_ptr_null(policy_parse(bad, strlen(bad), &verdict));
    ck_assert_str_eq(verdict.problems.kept.items[0].key, "classes[0].canary");
}
