#include "fixture.h"
#include "policy/json.h"
#include "unit.h"

static const char *const terms[] = {
    "{\"name\":\"reserved\",\"flavors\":[\"h100\"],\"topology\":\"example.com/rack\","
    "\"sharing\":\"none\",\"promise\":{\"startWithin\":\"15m\",\"startAllowance\":\"3m\","
    "\"lateCreditPercent\":200,\"lateCreditLimit\":\"24h\"},"
    "\"prices\":[{\"resource\":\"nvidia.com/gpu\",\"perHour\":\"2.00\"},"
    "{\"resource\":\"nvidia.com/gpu\",\"flavor\":\"h100\",\"perHour\":\"3.20\"}],"
    "\"currency\":\"USD\"}",

    "{\"name\":\"interruptible\",\"sharing\":\"none\",\"yield\":{\"notice\":\"30s\","
    "\"minRuntime\":\"0s\",\"checkpoint\":\"none\",\"restartPaidBy\":\"borrower\"},"
    "\"currency\":\"USD\"}",
};

TEST_EACH(terms_have_the_shape_of_a_class_with_its_defaults_written_out, COUNT_OF(terms))
{
    AUTO_POLICY struct policy *policy = fixture_accept(fixture_whole_policy());
    json_auto_t *json = policy_class_to_json(policy->classes.items[2 * round]);
    AUTO_FREE char *text = json_dumps(json, JSON_COMPACT);

    ck_assert_str_eq(text, terms[round]);
}

static const char *maybe(uint64_t *seed, const char *text)
{
    return fixture_random(seed, 2) ? text : NULL;
}

/* Small numbers as often as large ones. */
static int64_t up_to(uint64_t *seed, int64_t limit)
{
    uint64_t shift = fixture_random(seed, 48);

    return (int64_t)fixture_random(seed, ((uint64_t)limit >> shift) + 1);
}

static void randomize_promise(uint64_t *seed, struct policy_promise *promise)
{
    promise->start_within = up_to(seed, DURATION_MAX);
    promise->start_allowance = up_to(seed, promise->start_within);
    promise->late_credit_percent = (int64_t)fixture_random(seed, 1000);
    if (fixture_random(seed, 2))
        promise->late_credit_limit = up_to(seed, DURATION_MAX);
}

static void randomize_yield(uint64_t *seed, struct policy_yield *yield)
{
    yield->notice = up_to(seed, DURATION_MAX);
    yield->min_runtime = up_to(seed, DURATION_MAX);
    yield->untested = fixture_random(seed, 4);
    yield->checkpoint = fixture_random(seed, yield->untested ? 3 : 2);
    yield->restart_paid_by = fixture_random(seed, 2);
}

static struct policy_class *random_class(uint64_t *seed, struct arena *arena)
{
    static const char *const names[] = {"null", "007", "true", "1e3", "a.b-c"};
    struct policy_class *class = ARENA_NEW(arena, struct policy_class, 1);
    uint64_t kind = fixture_random(seed, 4);

    class->name = names[fixture_random(seed, COUNT_OF(names))];
    class->topology = maybe(seed, "example.com/rack");
    class->currency = maybe(seed, "EUR");
    class->sharing = fixture_random(seed, 2);
    class->promises = kind & 1;
    class->yields = kind & 2;
    class->promise.late_credit_limit = TIME_NEVER;
    if (class->promises)
        randomize_promise(seed, &class->promise);
    if (class->yields)
        randomize_yield(seed, &class->yield);
    for (uint64_t i = fixture_random(seed, 4); i > 0; i--)
        ARENA_ADD(arena, &class->flavors, names[i - 1]);
    for (uint64_t i = fixture_random(seed, 4); i > 0; i--) {
        const char *flavor = maybe(seed, "h100");
        int64_t price = up_to(seed, INT64_MAX);
        ARENA_ADD(arena, &class->prices,
                  {names[i], flavor, price, policy_bursts(class) ? up_to(seed, price) : price});
    }
    return class;
}

static bool same_promise(const struct policy_promise *a, const struct policy_promise *b)
{
    return a->start_within == b->start_within && a->start_allowance == b->start_allowance &&
           a->late_credit_percent == b->late_credit_percent &&
           a->late_credit_limit == b->late_credit_limit;
}

static bool same_yield(const struct policy_yield *a, const struct policy_yield *b)
{
    return a->notice == b->notice && a->min_runtime == b->min_runtime &&
           a->checkpoint == b->checkpoint && a->untested == b->untested &&
           a->restart_paid_by == b->restart_paid_by;
}

static void assert_same_class(const struct policy_class *a, const struct policy_class *b)
{
    ck_assert_pstr_eq(a->name, b->name);
    ck_assert_pstr_eq(a->topology, b->topology);
    ck_assert_pstr_eq(a->currency, b->currency);
    ck_assert(a->sharing == b->sharing && a->promises == b->promises && a->yields == b->yields);
    ck_assert(same_promise(&a->promise, &b->promise) && same_yield(&a->yield, &b->yield));
    ck_assert(a->flavors.count == b->flavors.count && a->prices.count == b->prices.count);
    for (size_t i = 0; i < a->flavors.count; i++)
        ck_assert_pstr_eq(a->flavors.items[i], b->flavors.items[i]);
    for (size_t i = 0; i < a->prices.count; i++) {
        ck_assert_pstr_eq(a->prices.items[i].resource, b->prices.items[i].resource);
        ck_assert_pstr_eq(a->prices.items[i].flavor, b->prices.items[i].flavor);
        ck_assert_int_eq(a->prices.items[i].per_hour_micro, b->prices.items[i].per_hour_micro);
    }
}

TEST(any_class_comes_back_from_its_terms_unchanged)
{
    uint64_t seed = 1;

    for (int i = 0; i < 2000; i++) {
        CLEANUP(arena_clear) struct arena arena = {0};
        struct policy_class *class = random_class(&seed, &arena);
        json_auto_t *json = policy_class_to_json(class);
        struct error error;
        struct policy_class *back = policy_class_from_json(json, &arena, &error);

        ck_assert_msg(back, "class %d: %s", i, error.text);
        assert_same_class(class, back);
    }
}

TEST(terms_from_a_later_version_can_still_be_read)
{
    CLEANUP(arena_clear) struct arena arena = {0};
    json_auto_t *json = json_pack("{s:s,s:i,s:{s:s,s:i}}", "name", "a", "later", 1, "yield",
                                  "notice", "1m", "later", 2);
    struct policy_class *class = policy_class_from_json(json, &arena, NULL);

    ck_assert_ptr_nonnull(class);
    ck_assert_int_eq(class->yield.notice, MINUTE_MS);
}

TEST(damaged_terms_are_refused_with_the_key)
{
    CLEANUP(arena_clear) struct arena arena = {0};
    json_auto_t *json = json_pack("{s:s,s:{s:i}}", "name", "a", "yield", "notice", 30);
    struct error error;

    ck_assert_ptr_null(policy_class_from_json(json, &arena, &error));
    assert_contains(error.text, "yield.notice: \"30\" has no unit");
    ck_assert_ptr_null(policy_class_from_json(NULL, &arena, &error));
    assert_contains(error.text, "has no value");
}
