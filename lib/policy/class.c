#include "policy/catalog.h"
#include "policy/value.h"

#define MOST_CREDIT_PERCENT 100000

static void read_promise(const struct policy_field *field, struct policy_promise *promise)
{
    struct policy_field allowance = policy_field_get(field, "startAllowance");
    bool bounded =
        policy_value_duration(POLICY_FIELD(field, "startWithin"), &promise->start_within);

    policy_value_duration(&allowance, &promise->start_allowance);
    if (bounded && promise->start_allowance > promise->start_within)
        policy_field_refuse(&allowance,
                            "%s is longer than startWithin, %s, of which it is a part; shorten it, "
                            "or lengthen startWithin",
                            duration_format(promise->start_allowance).text,
                            duration_format(promise->start_within).text);
    policy_value_percent(POLICY_FIELD(field, "lateCreditPercent"), MOST_CREDIT_PERCENT,
                         &promise->late_credit_percent);
    policy_value_duration(POLICY_FIELD(field, "lateCreditLimit"), &promise->late_credit_limit);
}

static void read_yield(const struct policy_field *field, struct policy_yield *yield)
{
    struct policy_field checkpoint = policy_field_get(field, "checkpoint");
    struct policy_field untested = policy_field_get(field, "untested");

    policy_value_duration(POLICY_FIELD(field, "notice"), &yield->notice);
    policy_value_duration(POLICY_FIELD(field, "minRuntime"), &yield->min_runtime);
    yield->checkpoint = policy_value_choice(&checkpoint, &policy_choice_checkpoint);
    yield->untested = policy_value_choice(&untested, &policy_choice_untested);
    yield->restart_paid_by =
        policy_value_choice(POLICY_FIELD(field, "restartPaidBy"), &policy_choice_payer);
    policy_value_percent(POLICY_FIELD(field, "saverDiscountPercent"), 100,
                         &yield->saver_discount_percent);
    if (yield->checkpoint == POLICY_CHECKPOINT_REQUIRED && !untested.node) {
        untested.line = checkpoint.line;
        policy_field_refuse(&untested,
                            "must be stated with \"checkpoint: required\"; add \"untested: \" and "
                            "drill, deny or allow, for work that has never resumed from one");
    }
}

static void read_price(const struct policy_field *field, json_t *seen, struct policy_class *class)
{
    struct policy_field flavor = policy_field_get(field, "flavor");
    struct policy_field borrowed = policy_field_get(field, "borrowedPerHour");
    struct policy_price *price = ARENA_ADD(field->reader->arena, &class->prices, {0});

    price->resource = policy_value_name(POLICY_FIELD(field, "resource"), POLICY_NAME_QUALIFIED);
    price->flavor = policy_value_name(&flavor, POLICY_NAME_OBJECT);
    policy_value_price(POLICY_FIELD(field, "perHour"), &price->per_hour_micro);
    price->borrowed_per_hour_micro = price->per_hour_micro;
    policy_value_price(&borrowed, &price->borrowed_per_hour_micro);
    if (borrowed.node && !policy_bursts(class))
        policy_field_refuse(&borrowed, "only a class with both promise and yield has two prices; "
                                       "remove it, and state the one price as perHour");
    policy_price_is_new(field, seen, price->resource, price->flavor);
}

static void read_prices(const struct policy_field *field, struct policy_class *class)
{
    json_auto_t *seen = mem_check(json_object());
    size_t count =
        policy_field_count(field, "{resource: " POLICY_DEFAULT_RESOURCE ", perHour: 3.20}");

    for (size_t i = 0; i < count; i++) {
        struct policy_field item = policy_field_at(field, i);

        if (policy_field_open(&item, POLICY_SHAPE_PRICE))
            read_price(&item, seen, class);
    }
}

static void read_promise_or_yield(const struct policy_field *field, struct policy_class *class)
{
    struct policy_field promise = policy_field_get(field, "promise");
    struct policy_field yield = policy_field_get(field, "yield");

    class->promises = policy_field_open(&promise, POLICY_SHAPE_PROMISE);
    if (class->promises)
        read_promise(&promise, &class->promise);
    class->yields = policy_field_open(&yield, POLICY_SHAPE_YIELD);
    if (class->yields)
        read_yield(&yield, &class->yield);
}

static void read_canary(const struct policy_field *field, struct policy_class *class)
{
    struct policy_field canary = policy_field_get(field, "canary");

    class->pair_canary = policy_value_choice(&canary, &policy_choice_canary);
    if (class->pair_canary && !policy_field_get(field, "topology").node)
        policy_field_refuse(&canary, "a pair is two nodes of one domain; add \"topology: \" and "
                                     "the level's node label, or write \"canary: node\"");
}

struct policy_class *policy_class_read(const struct policy_field *field)
{
    struct policy_class *class = ARENA_NEW(field->reader->arena, struct policy_class, 1);

    class->promise.late_credit_limit = TIME_NEVER;
    if (!policy_field_open(field, POLICY_SHAPE_CLASS))
        return class;
    class->name = policy_value_name(POLICY_FIELD(field, "name"), POLICY_NAME_LABEL);
    policy_value_names(POLICY_FIELD(field, "flavors"), POLICY_NAME_OBJECT, "flavor", "h100",
                       &class->flavors);
    class->topology = policy_value_name(POLICY_FIELD(field, "topology"), POLICY_NAME_QUALIFIED);
    read_canary(field, class);
    class->sharing = policy_value_choice(POLICY_FIELD(field, "sharing"), &policy_choice_sharing);
    read_promise_or_yield(field, class);
    read_prices(POLICY_FIELD(field, "prices"), class);
    return class;
}
