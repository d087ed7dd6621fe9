#include "policy/value.h"

#include "base/decimal.h"
#include "base/text.h"

#include <strings.h>

static const char *scalar(const struct policy_field *field, const char *wanted)
{
    return policy_field_is(field, YAMLX_SCALAR, wanted) ? field->node->text : NULL;
}

static bool check_name(const struct policy_field *field, const char *name,
                       enum policy_name_rule rule)
{
    struct error error;

    return policy_name_check(name, rule, &error) || policy_field_refuse(field, "%s", error.text);
}

void policy_value_constant(const struct policy_field *field, const char *constant)
{
    if (policy_field_is(field, YAMLX_SCALAR, constant) && !text_equal(field->node->text, constant))
        policy_field_refuse(field, "unknown value \"%.60s\"; write %s", field->node->text,
                            constant);
}

const char *policy_value_name(const struct policy_field *field, enum policy_name_rule rule)
{
    const char *name = scalar(field, "one name");

    return name && check_name(field, name, rule) ? arena_strdup(field->reader->arena, name) : NULL;
}

void policy_value_names(const struct policy_field *field, enum policy_name_rule rule,
                        const char *what, const char *example, policy_names *names)
{
    json_auto_t *seen = mem_check(json_object());
    size_t count = policy_field_count_some(field, example);

    for (size_t i = 0; i < count; i++) {
        struct policy_field item = policy_field_at(field, i);
        const char *name = policy_value_name(&item, rule);

        if (policy_field_unique(&item, seen, what, name))
            ARENA_ADD(field->reader->arena, names, name);
    }
}

int policy_value_choice(const struct policy_field *field, const struct policy_choice *choice)
{
    AUTO_FREE char *wanted = mem_printf("one word, such as %s", choice->words[1]);
    const char *word = scalar(field, wanted);
    int index = word ? text_index(word, choice->words, COUNT_OF(choice->words)) : 0;

    if (index >= 0)
        return index;
    AUTO_FREE char *what = mem_printf("unknown value \"%.60s\"", word);
    policy_field_refuse_word(field, what, word, choice->words, COUNT_OF(choice->words));
    return 0;
}

bool policy_value_truth(const struct policy_field *field)
{
    const char *word = scalar(field, "true or false");

    if (!word || strcasecmp(word, "false") == 0)
        return false;
    return strcasecmp(word, "true") == 0 ||
           policy_field_refuse(field, "unknown value \"%.60s\"; write true or false", word);
}

bool policy_value_duration(const struct policy_field *field, duration_ms *duration)
{
    const char *text = scalar(field, "a duration like 90s, 1m30s or 2h");
    struct error error;

    return text &&
           (duration_parse(text, duration, &error) || policy_field_refuse(field, "%s", error.text));
}

void policy_value_instant(const struct policy_field *field, instant_ms *instant)
{
    const char *text = scalar(field, "a time like 2027-03-01T09:00:00Z");
    struct error error;

    if (!text)
        return;
    if (!time_parse(text, instant, &error))
        policy_field_refuse(field, "%s", error.text);
    else if (*instant <= TIME_UNSET)
        policy_field_refuse(field, "\"%.60s\" is not after 1970 began; check the year", text);
}

void policy_value_price(const struct policy_field *field, int64_t *micro)
{
    const char *text = scalar(field, "a price like 3.20");
    struct error error;

    if (text && !decimal_parse(text, micro, &error))
        policy_field_refuse(field, "%s", error.text);
}

void policy_value_percent(const struct policy_field *field, int most, int64_t *percent)
{
    const char *text = scalar(field, "a whole number like 30");
    int64_t micro;

    if (!text)
        return;
    if (decimal_parse(text, &micro, NULL) && micro % DECIMAL_UNIT == 0 &&
        micro / DECIMAL_UNIT <= most)
        *percent = micro / DECIMAL_UNIT;
    else
        policy_field_refuse(
            field, "\"%.60s\" is not a whole number from 0 to %d; write one like 30, with no %%",
            text, most);
}

static void read_amount(const struct policy_field *field, policy_amounts *amounts)
{
    const char *text = scalar(field, "a quantity like 64");
    quantity_milli quantity;
    struct error error;

    if (!check_name(field, field->path.key, POLICY_NAME_QUALIFIED) || !text)
        return;
    if (!quantity_parse(text, &quantity, &error))
        policy_field_refuse(field, "%s", error.text);
    else if (quantity >= QUANTITY_MAX)
        policy_field_refuse(field, "\"%.60s\" is too large; write less than 8Ei", text);
    else
        ARENA_ADD(field->reader->arena, amounts,
                  {arena_strdup(field->reader->arena, field->path.key), quantity});
}

void policy_value_amounts(const struct policy_field *field, policy_amounts *amounts)
{
    static const char wanted[] = "a map like {" POLICY_DEFAULT_RESOURCE ": 64}";

    if (!policy_field_is(field, YAMLX_MAP, wanted))
        return;
    if (!field->node->members.count)
        policy_field_refuse(field, "is empty; write %s", wanted);
    for (size_t i = 0; i < field->node->members.count; i++) {
        struct policy_field amount = policy_field_at(field, i);

        read_amount(&amount, amounts);
    }
}
