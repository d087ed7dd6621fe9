#include "receipt/json.h"

#include "base/compare.h"
#include "base/json.h"
#include "base/text.h"
#include "policy/json.h"

#include <limits.h>

/* Counts and spans get added up. The largest real one is 100 years in milliseconds. */
#define LARGEST_COUNT INT64_C(10000000000000)

static json_t *encode_list(const struct receipt_schema *item, struct receipt_list list)
{
    json_t *array = list.count ? json_array() : NULL;

    for (size_t i = 0; i < list.count; i++)
        json_array_append_new(array, receipt_to_json(item, list.items + i * item->size, false));
    return array;
}

static json_t *encode_texts(receipt_texts texts)
{
    json_t *array = texts.count ? json_array() : NULL;

    LIST_EACH(text, &texts)
        json_array_append_new(array, jsonx_text(*text));
    return array;
}

/* A merge patch would mix new terms with the old, so it names every key that terms can have. */
static json_t *encode_terms(const struct policy_class *terms, bool as_patch)
{
    if (!terms)
        return NULL;
    json_t *encoded = policy_class_to_json(terms);
    if (!as_patch)
        return encoded;

    json_t *patch = json_pack("{s:n,s:n,s:n,s:n,s:n,s:n,s:n}", "flavors", "topology", "sharing",
                              "promise", "yield", "prices", "currency");
    json_object_update_new(patch, encoded);
    json_object_update_missing_new(json_object_get(patch, "promise"),
                                   json_pack("{s:n}", "lateCreditLimit"));
    json_object_update_missing_new(json_object_get(patch, "yield"), json_pack("{s:n}", "untested"));
    return patch;
}

static json_t *encode_number(int64_t number, int64_t unrecorded)
{
    return number == unrecorded ? NULL : json_integer(number);
}

static json_t *encode(const struct receipt_field *field, const void *record, bool as_patch)
{
    switch (field->type) {
    case FIELD_TEXT:
        return jsonx_text(RECEIPT_FIELD(const char *, record, field));
    case FIELD_TEXTS:
        return encode_texts(RECEIPT_FIELD(receipt_texts, record, field));
    case FIELD_TIME:
        return jsonx_instant(RECEIPT_FIELD(instant_ms, record, field));
    case FIELD_COUNT:
        return encode_number(RECEIPT_FIELD(int64_t, record, field), 0);
    case FIELD_NUMBER:
    case FIELD_SPAN:
        return encode_number(RECEIPT_FIELD(int64_t, record, field), RECEIPT_NO_NUMBER);
    case FIELD_QUANTITY:
        return json_string(quantity_format(RECEIPT_FIELD(quantity_milli, record, field)).text);
    case FIELD_ENUM:
        return jsonx_text(receipt_name(field->names, RECEIPT_FIELD(unsigned, record, field)));
    case FIELD_TERMS:
        return encode_terms(RECEIPT_FIELD(const struct policy_class *, record, field), as_patch);
    case FIELD_LIST:
        return encode_list(field->item, RECEIPT_FIELD(struct receipt_list, record, field));
    }
    return NULL;
}

/* Turns each object that holds only nulls into a null, so that no `failure: {}` is left behind. */
static bool collapse_nulls(json_t *value)
{
    bool only_nulls = json_is_object(value);
    const char *key;
    json_t *member;

    json_object_foreach(value, key, member) {
        if (collapse_nulls(member))
            json_object_set_new(value, key, json_null());
        else
            only_nulls = false;
    }
    return only_nulls || json_is_null(value);
}

json_t *receipt_to_json(const struct receipt_schema *schema, const void *record, bool as_patch)
{
    json_t *object = json_object();

    for (size_t i = 0; i < schema->count; i++) {
        json_t *value = encode(&schema->fields[i], record, as_patch);

        if (value || as_patch)
            jsonx_set(object, schema->fields[i].path, value ? value : json_null());
    }
    if (as_patch)
        collapse_nulls(object);
    return object;
}

/* Each decoder takes a value that is there, and returns NULL or what the value should have been. */

static const char *decode_texts(const json_t *array, receipt_texts *texts, struct arena *arena)
{
    JSON_EACH(text, array)
        if (json_is_string(text))
            ARENA_ADD(arena, texts, arena_strdup(arena, json_string_value(text)));
    return json_is_array(array) && texts->count == json_array_size(array) ? NULL
                                                                          : "a list of texts";
}

static const char *decode_number(enum receipt_type type, const json_t *value, int64_t *number)
{
    /* Exports from databases quote 64-bit numbers. */
    json_auto_t *quoted =
        json_is_string(value) ? json_loads(json_string_value(value), JSON_DECODE_ANY, NULL) : NULL;
    int64_t read;

    if (!jsonx_to_integer(quoted ?: value, &read))
        return "a whole number";
    if (type == FIELD_COUNT && (read < -LARGEST_COUNT || read > LARGEST_COUNT))
        return "a number of at most 13 digits";
    /* A notice that is too long must not read as none. */
    *number = type == FIELD_SPAN ? LESSER(GREATER(read, RECEIPT_NO_NUMBER), LARGEST_COUNT) : read;
    return NULL;
}

static const char *decode_quantity(const json_t *value, quantity_milli *quantity)
{
    AUTO_FREE char *number =
        json_is_number(value) ? json_dumps(value, JSON_ENCODE_ANY | JSON_REAL_PRECISION(15)) : NULL;
    quantity_milli read;

    if (!quantity_parse(number ?: json_string_value(value) ?: "", &read, NULL))
        return "a quantity";
    *quantity = read;
    return NULL;
}

static const char *decode_scalar(const struct receipt_field *field, void *record,
                                 const json_t *value, struct arena *arena)
{
    const char *text = json_string_value(value);

    switch (field->type) {
    case FIELD_TEXT:
        RECEIPT_FIELD(const char *, record, field) = arena_strdup(arena, text);
        return text ? NULL : "a text in quotes";
    case FIELD_TEXTS:
        return decode_texts(value, &RECEIPT_FIELD(receipt_texts, record, field), arena);
    case FIELD_TIME:
        RECEIPT_FIELD(instant_ms, record, field) = jsonx_to_time(value);
        return RECEIPT_FIELD(instant_ms, record, field)
                   ? NULL
                   : "a time after 1970 with its zone, like 2027-03-01T09:00:00Z";
    case FIELD_QUANTITY:
        return decode_quantity(value, &RECEIPT_FIELD(quantity_milli, record, field));
    case FIELD_ENUM:
        RECEIPT_FIELD(unsigned, record, field) = receipt_value(field->names, text);
        return RECEIPT_FIELD(unsigned, record, field) || (text && !*text)
                   ? NULL
                   : "a value that this version knows";
    default:
        return decode_number(field->type, value, &RECEIPT_FIELD(int64_t, record, field));
    }
}

static bool refuse(struct error *error, const char *path, size_t length, const json_t *value,
                   const char *wanted)
{
    AUTO_FREE char *spelled = error ? json_dumps(value, JSON_ENCODE_ANY | JSON_COMPACT) : NULL;

    return error_set(error, "%.*s: %.60s is not %s", (int)length, path, spelled ?: "", wanted);
}

static bool decode_list(const struct receipt_field *field, struct receipt_list *list,
                        const json_t *array, struct arena *arena, struct error *error)
{
    const struct receipt_schema *item = field->item;
    bool whole = json_is_array(array) || refuse(error, field->path, INT_MAX, array, "a list");

    JSON_EACH(each, array) {
        struct error why;

        list->items = arena_make_room(arena, list->items, list->count, item->size);
        if (!receipt_read(item, list->items + list->count++ * item->size, each, arena, &why))
            whole = error_set(error, "%s[%zu]%s%s", field->path, each_index,
                              json_is_object(each) ? "." : "", why.text);
    }
    return whole;
}

static void forget(struct receipt_memo_entry *entry)
{
    json_decref(TAKE(entry->json));
    arena_clear(&entry->arena);
}

void receipt_memo_clear(struct receipt_memo *memo)
{
    for (size_t i = 0; i < COUNT_OF(memo->entries); i++)
        forget(&memo->entries[i]);
}

static const struct policy_class *recall_terms(struct receipt_memo *memo, const json_t *value,
                                               struct error *error)
{
    const char *name = jsonx_string(value, "name");
    struct receipt_memo_entry *entry;

    for (entry = memo->entries; entry < memo->entries + COUNT_OF(memo->entries); entry++)
        if (entry->json && text_equal(entry->terms->name, name) && json_equal(entry->json, value))
            return entry->terms;
    entry = &memo->entries[memo->next++ % COUNT_OF(memo->entries)];
    forget(entry);
    entry->terms = policy_class_from_json(value, &entry->arena, error);
    entry->json = entry->terms ? json_deep_copy(value) : NULL;
    return entry->terms;
}

static bool decode_terms(const struct receipt_field *field, void *record, const json_t *value,
                         struct arena *arena, struct receipt_memo *memo, struct error *error)
{
    const struct policy_class *terms =
        memo ? recall_terms(memo, value, error) : policy_class_from_json(value, arena, error);

    RECEIPT_FIELD(const struct policy_class *, record, field) = terms;
    return terms || error_wrap(error, "%s", field->path);
}

static void unset(const struct receipt_field *field, void *record)
{
    switch (field->type) {
    case FIELD_TEXT:
    case FIELD_TERMS:
        memset((char *)record + field->offset, 0, sizeof(void *));
        break;
    case FIELD_TEXTS:
    case FIELD_LIST:
        RECEIPT_FIELD(struct receipt_list, record, field) = (struct receipt_list){0};
        break;
    case FIELD_ENUM:
        RECEIPT_FIELD(unsigned, record, field) = 0;
        break;
    default:
        RECEIPT_FIELD(int64_t, record, field) =
            field->type == FIELD_NUMBER || field->type == FIELD_SPAN ? RECEIPT_NO_NUMBER : 0;
    }
}

/* The object that holds the last field. A schema lists one object's fields together. */
struct holder {
    const char *path;
    size_t length; /* of its part of that */
    const json_t *object;
};

static bool decode(const struct receipt_field *field, void *record, const json_t *object,
                   struct holder *holder, struct arena *arena, struct receipt_memo *memo,
                   struct error *error)
{
    bool is_within = holder->length && strncmp(field->path, holder->path, holder->length + 1) == 0;
    const json_t *value = is_within ? holder->object : object;

    unset(field, record);
    for (size_t done = is_within ? holder->length : 0; field->path[done];) {
        const char *key = field->path + done + (done > 0), *end = strchrnul(key, '.');

        *holder = (struct holder){field->path, done, value};
        if (!value || json_is_null(value))
            return true;
        if (!json_is_object(value))
            return refuse(error, field->path, done, value, "an object");
        value = json_object_getn(value, key, (size_t)(end - key));
        done = (size_t)(end - field->path);
    }
    if (!value || json_is_null(value))
        return true;
    if (field->type == FIELD_TERMS)
        return decode_terms(field, record, value, arena, memo, error);
    if (field->type == FIELD_LIST)
        return decode_list(field, &RECEIPT_FIELD(struct receipt_list, record, field), value, arena,
                           error);

    const char *wanted = decode_scalar(field, record, value, arena);
    return !wanted || refuse(error, field->path, INT_MAX, value, wanted);
}

bool receipt_read_many(const struct receipt_schema *schema, void *record, const json_t *object,
                       struct arena *arena, struct receipt_memo *memo, struct error *error)
{
    struct holder holder = {0};
    bool whole = true;

    for (size_t i = 0; i < schema->count; i++)
        whole &=
            decode(&schema->fields[i], record, object, &holder, arena, memo, whole ? error : NULL);
    return whole;
}

bool receipt_read(const struct receipt_schema *schema, void *record, const json_t *object,
                  struct arena *arena, struct error *error)
{
    return receipt_read_many(schema, record, object, arena, NULL, error);
}

void receipt_from_json(const struct receipt_schema *schema, void *record, const json_t *object,
                       struct arena *arena)
{
    receipt_read(schema, record, object, arena, NULL);
}
