#include "base/yaml.h"
#include "fixture.h"
#include "unit.h"

#define CLASS(keys) HEAD "classes:\n- name: burst\n  " keys       /* from line 6 */
#define ROOT(keys) HEAD "classes: [{name: burst}]\n" keys         /* from line 5 */
#define TENANT(keys) ROOT("tenants:\n- clusterQueue: a\n  " keys) /* from line 7 */
#define PRICE(keys) CLASS("prices: [{resource: cpu, " keys "}]")
#define BOOKING "{name: b, at: 2027-03-01T09:00:00Z, resources: {cpu: 1}}"
#define TEN "0123456789"

static const struct {
    const char *text;
    int line;
    const char *key, *message;
} refusals[] = {
    {"# nothing\n", 1, "", "empty"},
    {"- a", 1, "", "is a list; write a map"},
    {"apiVersion: v1\nkind: Pod\nspec: {}", 2, "kind", "this is a \"Pod\"; give a policy"},
    {"apiVersion: v2\nkind: ReclaimPolicy\ncohort: a\nclasses: [{name: a}]", 1, "apiVersion",
     "write reclaimd.io/v1alpha1"},
    {"apiVersion: reclaimd.io/v1alpha1\nkind: Policy\ncohort: a\nclasses: [{name: a}]", 2, "kind",
     "write ReclaimPolicy"},
    {"apiVersion: reclaimd.io/v1alpha1\nkind: ReclaimPolicy\nclasses: [{name: a}]", 1, "cohort",
     "is required; add \"cohort: NAME\""},
    {HEAD, 1, "classes", "is required"},
    {HEAD "classes: []\ndefaultClass: a", 4, "classes", "list at least one"},
    {HEAD "classes:", 4, "classes", "has no value; write a list"},
    {HEAD "classes: {name: a}", 4, "classes", "is a map; write a list"},
    {HEAD "classes: [burst]", 4, "classes[0]", "such as \"name: NAME\""},
    {HEAD "classes: [{name: a b}]", 4, "classes[0].name", "not a valid name"},
    {HEAD "classes: [{name: " TEN TEN TEN TEN TEN TEN "0123}]", 4, "classes[0].name", "up to 63"},
    {ROOT("---\n" HEAD), 6, "", "second document"},
    {ROOT("cohort: other"), 5, "cohort", "duplicate key, first on line 3"},
    {ROOT("tenants: &a [*a]"), 5, "tenants[0]", "alias cycle"},
    {ROOT("tenants: ["), 6, "tenants", "not valid YAML"},
    {ROOT("Mode: enforce"), 5, "Mode", "did you mean \"mode\"?"},
    {ROOT("colour: red"), 5, "colour", "use one of: apiVersion, kind,"},
    {ROOT("mode: enforced"), 5, "mode", "did you mean \"enforce\"?"},
    {ROOT("mode: on"), 5, "mode", "use one of: observe, enforce"},
    {ROOT("mode:"), 5, "mode", "has no value"},
    {ROOT("onExposure: [alert]"), 5, "onExposure", "is a list"},
    {ROOT("resources: nvidia.com/gpu"), 5, "resources", "write a list, like [nvidia.com/gpu]"},
    {ROOT("resources: []"), 5, "resources", "list at least one"},
    {ROOT("resources: [cpu, cpu]"), 5, "resources[1]", "duplicate resource"},
    {ROOT("resources: [NVIDIA.com/gpu]"), 5, "resources[0]", "lower-case domain"},
    {ROOT("currency: $"), 5, "currency", "not a valid name"},
    {ROOT("defaultClass: brust"), 5, "defaultClass", "did you mean \"burst\"?"},
    {ROOT("preexisting:"), 5, "preexisting", "\"notice: 1h\""},
    {ROOT("preexisting: {}"), 5, "preexisting.notice", "is required"},
    {ROOT("fairSharing: {}"), 5, "fairSharing.halfLife", "is required"},
    {ROOT("fairSharing: true"), 5, "fairSharing", "halfLife: 24h"},
    {ROOT("maxRecalledPerHour: 512"), 5, "maxRecalledPerHour", "write a map like"},
    {ROOT("maxRecalledPerHour: {}"), 5, "maxRecalledPerHour", "is empty"},
    {ROOT("maxRecalledPerHour: {cpu: -1}"), 5, "maxRecalledPerHour.cpu", "negative"},
    {ROOT("maxRecalledPerHour: {cpu: 1e30}"), 5, "maxRecalledPerHour.cpu", "too large"},
    {ROOT("maxRecalledPerHour: {a/b/c: 1}"), 5, "maxRecalledPerHour.a/b/c", "not a valid name"},
    {CLASS("yield:"), 6, "classes[0].yield",
     "has no value; write a map of keys, such as \"notice: 5m\""},
    {CLASS("yield: true"), 6, "classes[0].yield", "is a single value"},
    {CLASS("yield: {}"), 6, "classes[0].yield.notice", "is required"},
    {CLASS("notice: 5m"), 6, "classes[0].notice", "belongs under a class's yield"},
    {CLASS("yield: {notcie: 5m}"), 6, "classes[0].yield.notcie", "did you mean \"notice\"?"},
    {CLASS("yield: {notice: 1m, minRuntime:5m}"), 6, "classes[0].yield.minRuntime:5m",
     "space after the colon"},
    {CLASS("yield:\n    notice: 30"), 7, "classes[0].yield.notice", "has no unit; write"},
    {CLASS("yield: {notice: 5M}"), 6, "classes[0].yield.notice", "unknown unit"},
    {CLASS("yield: {notice: -5m}"), 6, "classes[0].yield.notice", "negative"},
    {CLASS("yield: {notice: 99999999999h}"), 6, "classes[0].yield.notice", "100 years"},
    {CLASS("yield:\n    notice: 1m\n    checkpoint: required"), 8, "classes[0].yield.untested",
     "drill, deny or allow"},
    {CLASS("yield: {notice: 1m, untested: maybe}"), 6, "classes[0].yield.untested",
     "use one of: drill, deny, allow"},
    {CLASS("promise:"), 6, "classes[0].promise", "\"startWithin: 15m\""},
    {CLASS("prices: [{resource: cpu, perHour: 2, borrowedPerHour: 1}]"), 6,
     "classes[0].prices[0].borrowedPerHour", "both promise and yield"},
    {CLASS("yield: {notice: 1m}") "\nwithinClusterQueue: Any", 7, "withinClusterQueue",
     "LowerPriority"},
    {CLASS("promise: {startWithin: 1m, startAllowance: 61s}"), 6,
     "classes[0].promise.startAllowance", "1m1s is longer than startWithin"},
    {CLASS("promise: {startWithin: soon, startAllowance: 1m}"), 6, "classes[0].promise.startWithin",
     "not a duration"},
    {CLASS("promise: {startWithin: 1m, lateCreditPercent: 200%}"), 6,
     "classes[0].promise.lateCreditPercent", "with no %"},
    {CLASS("yield: {notice: 1m, saverDiscountPercent: 101}"), 6,
     "classes[0].yield.saverDiscountPercent", "0 to 100"},
    {CLASS("promise: {startWithin: 1m, lateCreditPercent: 1.5}"), 6,
     "classes[0].promise.lateCreditPercent", "whole number"},
    {CLASS("promise: {startWithin: 1m, lateCreditPercent: 100001}"), 6,
     "classes[0].promise.lateCreditPercent", "0 to 100000"},
    {CLASS("flavors: []"), 6, "classes[0].flavors", "list at least one"},
    {CLASS("flavors: [H100]"), 6, "classes[0].flavors[0]", "lower-case"},
    {CLASS("flavors: [a..b]"), 6, "classes[0].flavors[0]", "not a valid name"},
    {CLASS("topology: /rack"), 6, "classes[0].topology", "not a valid name"},
    {CLASS("sharing: timesliced"), 6, "classes[0].sharing", "did you mean \"time-sliced\"?"},
    {CLASS("\n- name: burst"), 7, "classes[1].name", "duplicate class \"burst\", first on line 5"},
    {PRICE("flavor: a"), 6, "classes[0].prices[0].perHour", "is required"},
    {PRICE("perHour: $3.20"), 6, "classes[0].prices[0].perHour", "like 3.20"},
    {PRICE("perHour: -1"), 6, "classes[0].prices[0].perHour", "negative"},
    {PRICE("perHour: " TEN TEN), 6, "classes[0].prices[0].perHour", "too large"},
    {PRICE("perHour: 3,20"), 6, "classes[0].prices[0].20", "like 3.20"},
    {PRICE("perHour: 1}, {resource: cpu, perHour: 2"), 6, "classes[0].prices[1]",
     "duplicate price for \"cpu on any flavor\""},
    {ROOT("quotaPrices: [{resource: cpu, perHour: 1}]"), 5, "quotaPrices[0].resource",
     "not among the policy's resources"},
    {TENANT("quotaPrices: [{resource: nvidia.com/gpu, perHour: 1, lentCreditPerHour: -1}]"), 7,
     "tenants[0].quotaPrices[0].lentCreditPerHour", "negative"},
    {ROOT("tenants: [{account: a}]"), 5, "tenants[0].clusterQueue", "is required"},
    {ROOT("tenants: [{clusterQueue: Team_A}]"), 5, "tenants[0].clusterQueue", "lower-case"},
    {TENANT("\n- clusterQueue: a"), 8, "tenants[1].clusterQueue", "duplicate tenant \"a\""},
    {TENANT("account: \"a\\nb\""), 7, "tenants[0].account", "one line"},
    {TENANT("classes: [gold]"), 7, "tenants[0].classes[0]",
     "class \"gold\" is not defined under classes; use one of: burst"},
    {TENANT("classes: [burst, burst]"), 7, "tenants[0].classes[1]", "duplicate class"},
    {TENANT("classes: []"), 7, "tenants[0].classes", "like [burst]"},
    {TENANT("bookings: [" BOOKING ", " BOOKING "]"), 7, "tenants[0].bookings[1].name",
     "duplicate booking"},
    {TENANT("bookings: [{name: b, at: 2027-03-01, resources: {cpu: 1}}]"), 7,
     "tenants[0].bookings[0].at", "like 2027-03-01T09:00:00Z"},
    {TENANT("bookings: [{name: b, at: 1970-01-01T00:00:00Z, resources: {cpu: 1}}]"), 7,
     "tenants[0].bookings[0].at", "check the year"},
};

TEST_EACH(one_mistake_is_one_problem_with_line_key_and_remedy, COUNT_OF(refusals))
{
    const char *text = refusals[round].text;
    AUTO_VERDICT struct policy_verdict verdict;

    ck_assert_ptr_null(policy_parse(text, strlen(text), &verdict));
    const struct policy_remark *problem = &verdict.problems.kept.items[0];
    assert_contains(problem->message, refusals[round].message);
    ck_assert_str_eq(problem->key, refusals[round].key);
    ck_assert_int_eq(problem->line, refusals[round].line);
    ck_assert_uint_eq(verdict.problems.total, 1);
}

TEST(every_problem_is_reported_in_the_order_of_the_text)
{
    static const char text[] = HEAD "tenants: [{clusterQueue: a, classes: [b]}]\n"
                                    "classes: [{name: a, yield: {notice: 5}}]\n"
                                    "mode: on\n";
    AUTO_VERDICT struct policy_verdict verdict;

    ck_assert_ptr_null(policy_parse(text, strlen(text), &verdict));
    ck_assert_uint_eq(verdict.problems.kept.count, 3);
    for (int i = 0; i < 3; i++)
        ck_assert_int_eq(verdict.problems.kept.items[i].line, 4 + i);
    AUTO_FREE char *message = policy_verdict_message(&verdict);
    ck_assert_str_eq(message, "line 4: tenants[0].classes[0]: class \"b\" is not defined under "
                              "classes; did you mean \"a\"? (and 2 more problems)");
}

static const char *const cohorts[][2] = {
    {ROOT("mode: on"), "fleet"},
    {ROOT("tenants: ["), "fleet"},
    {"cohort: 'fleet' # ours\r\n\tbroken", "fleet"},
    {"cohort: Not Valid\n\tbroken", NULL},
    {"cohort: [fleet]", NULL},
};

TEST_EACH(a_refused_policy_still_names_its_cohort, COUNT_OF(cohorts))
{
    AUTO_VERDICT struct policy_verdict verdict;

    ck_assert_ptr_null(policy_parse(cohorts[round][0], strlen(cohorts[round][0]), &verdict));
    ck_assert_pstr_eq(verdict.cohort, cohorts[round][1]);
}

TEST(a_policy_over_one_mebibyte_is_refused)
{
    AUTO_FREE char *text = mem_printf(ROOT("#%*s"), (int)YAMLX_MAX_BYTES, "");
    AUTO_VERDICT struct policy_verdict verdict;

    ck_assert_ptr_null(policy_parse(text, strlen(text), &verdict));
    assert_contains(verdict.problems.kept.items[0].message, "1 MiB");
    ck_assert_str_eq(verdict.cohort, "fleet");
}
