#include "base/json.h"

#include "base/list.h"
#include "base/text.h"

#include <string.h>

#define LARGEST_EXACT 0x1p53 /* in a double */
#define YEAR_10000 INT64_C(253402300800000)

json_t *jsonx_at(const json_t *root, const char *path)
{
    for (;;) {
        size_t length = (size_t)(strchrnul(path, '.') - path);
        json_t *value = json_object_getn(root, path, length);

        if (!value || !path[length])
            return value;
        root = value;
        path += length + 1;
    }
}

const char *jsonx_string(const json_t *root, const char *path)
{
    return json_string_value(jsonx_at(root, path));
}

json_t *jsonx_first(const json_t *root, const char *path)
{
    return json_array_get(jsonx_at(root, path), 0);
}

bool jsonx_to_integer(const json_t *value, int64_t *integer)
{
    double real = json_real_value(value);
    bool whole = json_is_real(value) && real >= -LARGEST_EXACT && real <= LARGEST_EXACT &&
                 real == (double)(int64_t)real;

    if (whole || json_is_integer(value))
        *integer = whole ? (int64_t)real : json_integer_value(value);
    return whole || json_is_integer(value);
}

int64_t jsonx_integer(const json_t *root, const char *path, int64_t fallback)
{
    jsonx_to_integer(jsonx_at(root, path), &fallback);
    return fallback;
}

bool jsonx_bool(const json_t *root, const char *path, bool fallback)
{
    const json_t *value = jsonx_at(root, path);

    return json_is_boolean(value) ? json_is_true(value) : fallback;
}

double jsonx_number(const json_t *root, const char *path)
{
    return json_number_value(jsonx_at(root, path));
}

const char *jsonx_label(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(jsonx_at(object, "metadata.labels"), key));
}

const char *jsonx_annotation(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(jsonx_at(object, "metadata.annotations"), key));
}

const json_t *jsonx_condition(const json_t *root, const char *type)
{
    JSON_EACH(condition, jsonx_at(root, "status.conditions"))
        if (text_equal(jsonx_string(condition, "type"), type))
            return condition;
    return NULL;
}

const json_t *jsonx_condition_true(const json_t *root, const char *type)
{
    const json_t *condition = jsonx_condition(root, type);

    return text_equal(jsonx_string(condition, "status"), "True") ? condition : NULL;
}

instant_ms jsonx_time(const json_t *root, const char *path)
{
    return jsonx_to_time(jsonx_at(root, path));
}

instant_ms jsonx_to_time(const json_t *value)
{
    const char *text = json_string_value(value);
    instant_ms instant;

    if (!text || !time_parse(text, &instant, NULL))
        return TIME_UNSET;
    return instant > TIME_UNSET && instant < YEAR_10000 ? instant : TIME_UNSET;
}

json_t *jsonx_text(const char *text)
{
    if (!text)
        return NULL;
    AUTO_FREE char *clean = text_utf8(text, SIZE_MAX);
    return json_string(clean);
}

json_t *jsonx_instant(instant_ms instant)
{
    if (instant == TIME_UNSET || instant >= TIME_NEVER)
        return NULL;
    return json_string(time_format(instant).text);
}

void jsonx_set(json_t *root, const char *path, json_t *value)
{
    for (size_t length; path[length = strcspn(path, ".")]; path += length + 1) {
        if (!json_object_getn(root, path, length))
            json_object_setn_new(root, path, length, json_object());
        root = json_object_getn(root, path, length);
    }
    json_object_set_new(root, path, value);
}

void jsonx_sort(json_t *array, int (*compare)(const void *, const void *))
{
    AUTO_LIST LIST(json_t *) items = {0};

    JSON_EACH(item, array)
        LIST_ADD(&items, json_incref(item));
    LIST_SORT(&items, compare);
    for (size_t i = 0; i < items.count; i++)
        json_array_set_new(array, i, items.items[i]);
}
