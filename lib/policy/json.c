#include "policy/json.h"

#include "base/decimal.h"
#include "base/yaml_json.h"
#include "policy/catalog.h"
#include "policy/value.h"

static json_t *remarks_to_json(const struct policy_remarks *remarks)
{
    json_t *array = mem_check(json_array());

    for (size_t i = 0; i < remarks->kept.count; i++) {
        const struct policy_remark *remark = &remarks->kept.items[i];

        json_array_append_new(array, json_pack("{s:i,s:s,s:s}", "line", remark->line, "key",
                                               remark->key, "message", remark->message));
    }
    return array;
}

json_t *policy_verdict_to_json(const struct policy_verdict *verdict)
{
    AUTO_FREE char *message = policy_verdict_message(verdict);

    return mem_check(json_pack("{s:s,s:s,s:s,s:o}", "verdict",
                               policy_verdict_accepted(verdict) ? "Accepted" : "Refused", "digest",
                               verdict->digest.text, "message", message, "problems",
                               remarks_to_json(&verdict->problems)));
}

static json_t *duration_to_json(duration_ms duration)
{
    return duration == TIME_NEVER ? NULL : json_string(duration_format(duration).text);
}

static json_t *promise_to_json(const struct policy_promise *promise)
{
    return json_pack("{s:o,s:o,s:I,s:o*}", "startWithin", duration_to_json(promise->start_within),
                     "startAllowance", duration_to_json(promise->start_allowance),
                     "lateCreditPercent", (json_int_t)promise->late_credit_percent,
                     "lateCreditLimit", duration_to_json(promise->late_credit_limit));
}

static json_t *yield_to_json(const struct policy_yield *yield)
{
    json_t *discount =
        yield->saver_discount_percent ? json_integer(yield->saver_discount_percent) : NULL;

    return json_pack("{s:o,s:o,s:s,s:s*,s:s,s:o*}", "notice", duration_to_json(yield->notice),
                     "minRuntime", duration_to_json(yield->min_runtime), "checkpoint",
                     policy_choice_checkpoint.words[yield->checkpoint], "untested",
                     policy_choice_untested.words[yield->untested], "restartPaidBy",
                     policy_choice_payer.words[yield->restart_paid_by], "saverDiscountPercent",
                     discount);
}

static json_t *names_to_json(const policy_names *names)
{
    json_t *array = names->count ? json_array() : NULL;

    for (size_t i = 0; i < names->count; i++)
        json_array_append_new(array, json_string(names->items[i]));
    return array;
}

static json_t *prices_to_json(const struct policy_class *class)
{
    json_t *array = class->prices.count ? json_array() : NULL;

    for (size_t i = 0; i < class->prices.count; i++) {
        const struct policy_price *price = &class->prices.items[i];
        json_t *borrowed = price->borrowed_per_hour_micro == price->per_hour_micro
                               ? NULL
                               : json_string(decimal_format(price->borrowed_per_hour_micro).text);

        json_array_append_new(array, json_pack("{s:s,s:s*,s:s,s:o*}", "resource", price->resource,
                                               "flavor", price->flavor, "perHour",
                                               decimal_format(price->per_hour_micro).text,
                                               "borrowedPerHour", borrowed));
    }
    return array;
}

json_t *policy_class_to_json(const struct policy_class *class)
{
    return mem_check(json_pack("{s:s,s:o*,s:s*,s:s,s:o*,s:o*,s:o*,s:s*}", "name", class->name,
                               "flavors", names_to_json(&class->flavors), "topology",
                               class->topology, "sharing",
                               policy_choice_sharing.words[class->sharing], "promise",
                               class->promises ? promise_to_json(&class->promise) : NULL, "yield",
                               class->yields ? yield_to_json(&class->yield) : NULL, "prices",
                               prices_to_json(class), "currency", class->currency));
}

struct policy_class *policy_class_from_json(const json_t *terms, struct arena *arena,
                                            struct error *error)
{
    CLEANUP(yamlx_free_at) struct yamlx *yaml = yamlx_from_json(terms);
    CLEANUP(policy_verdict_clear) struct policy_verdict verdict = {0};
    struct policy_reader reader = {&verdict.problems, arena, .skips_unknown_keys = true};
    struct policy_field root = policy_field_root(&reader, yaml->documents.items[0]);
    struct policy_class *class = policy_class_read(&root);

    class->currency = policy_value_name(POLICY_FIELD(&root, "currency"), POLICY_NAME_LABEL);
    if (policy_verdict_accepted(&verdict))
        return class;

    AUTO_FREE char *message = policy_verdict_message(&verdict);
    error_set(error, "%s", message);
    return NULL;
}
