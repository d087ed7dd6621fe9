#include "base/json.h"
#include "policy/json.h"
#include "receipt/json.h"
#include "receipt/terms.h"
#include "unit.h"

static const struct receipt_schema *const schemas[] = {&receipt_start_schema,
                                                       &receipt_reclaim_schema};

static const struct policy_class *terms_from(const char *text, struct arena *arena)
{
    json_auto_t *json = json_loads(text, 0, NULL);
    const struct policy_class *terms = policy_class_from_json(json, arena, NULL);

    ck_assert_ptr_nonnull(terms);
    return terms;
}

static void *empty(const struct receipt_schema *schema, struct arena *arena)
{
    void *record = arena_alloc(arena, 1, schema->size);

    receipt_from_json(schema, record, NULL, arena);
    return record;
}

/* Gives a field a value that no other has. */
static void fill_field(const struct receipt_field *field, void *record, struct arena *arena)
{
    static int64_t serial = 1800000000000;

    if (field->type == FIELD_TEXT) {
        RECEIPT_FIELD(const char *, record, field) = arena_printf(arena, "%s \"é\"\n", field->path);
    } else if (field->type == FIELD_ENUM) {
        RECEIPT_FIELD(unsigned, record, field) = (unsigned)field->names->count - 1;
    } else if (field->type == FIELD_QUANTITY) {
        RECEIPT_FIELD(quantity_milli, record, field) = ++serial;
    } else if (field->type == FIELD_TERMS) {
        RECEIPT_FIELD(const struct policy_class *, record, field) =
            terms_from("{\"name\": \"gold\", \"flavors\": [\"h100\"], \"promise\": "
                       "{\"startWithin\": \"15m\", \"lateCreditLimit\": \"1h\"}}",
                       arena);
    } else if (field->type == FIELD_LIST) {
        char *item = empty(field->item, arena);

        for (size_t i = 0; i < field->item->count; i++)
            fill_field(&field->item->fields[i], item, arena);
        RECEIPT_FIELD(struct receipt_list, record, field) = (struct receipt_list){item, 1};
    } else {
        RECEIPT_FIELD(int64_t, record, field) = ++serial;
    }
}

static void *full(const struct receipt_schema *schema, struct arena *arena)
{
    void *record = empty(schema, arena);

    for (size_t i = 0; i < schema->count; i++)
        fill_field(&schema->fields[i], record, arena);
    return record;
}

/* RFC 7386. */
static void merge(json_t *target, json_t *patch)
{
    const char *key;
    json_t *value;

    json_object_foreach(patch, key, value) {
        if (json_is_object(value) && !json_is_object(json_object_get(target, key)))
            json_object_set_new(target, key, json_object());
        if (json_is_object(value))
            merge(json_object_get(target, key), value);
        else if (json_is_null(value))
            json_object_del(target, key);
        else
            json_object_set(target, key, value);
    }
}

TEST_EACH(each_field_is_compared_and_comes_back_from_json, COUNT_OF(schemas))
{
    CLEANUP(arena_clear) struct arena arena = {0};
    const struct receipt_schema *schema = schemas[round];

    for (size_t i = 0; i < schema->count; i++) {
        void *record = empty(schema, &arena), *read = empty(schema, &arena);

        fill_field(&schema->fields[i], record, &arena);
        ck_assert_msg(!receipt_equal(schema, record, read), "%s", schema->fields[i].path);
        json_auto_t *json = receipt_to_json(schema, record, false);
        receipt_from_json(schema, read, json, &arena);
        ck_assert_msg(receipt_equal(schema, record, read), "%s", schema->fields[i].path);
    }
}

TEST_EACH(a_patch_removes_what_is_no_longer_recorded_and_keeps_what_a_later_version_wrote,
          COUNT_OF(schemas))
{
    CLEANUP(arena_clear) struct arena arena = {0};
    const struct receipt_schema *schema = schemas[round];
    void *next = empty(schema, &arena);
    json_auto_t *stored = receipt_to_json(schema, full(schema, &arena), false);

    ((struct receipt_subject *)next)->terms =
        terms_from("{\"name\": \"spot\", \"yield\": {\"notice\": \"1m\"}}", &arena);
    for (size_t i = 0; i < schema->count; i++)
        if (strcmp(schema->fields[i].path, "status.message") == 0)
            fill_field(&schema->fields[i], next, &arena);
    json_auto_t *expected = receipt_to_json(schema, next, false),
                *patch = receipt_to_json(schema, next, true);
    json_object_set_new(jsonx_at(stored, "status"), "later", json_true());
    json_object_set_new(jsonx_at(expected, "status"), "later", json_true());

    merge(stored, patch);
    ck_assert_msg(json_equal(stored, expected), "%s", json_dumps(stored, 0));
}

TEST(what_is_malformed_reads_as_not_recorded)
{
    CLEANUP(arena_clear) struct arena arena = {0};
    json_auto_t *json =
        json_pack("{s:{s:i, s:s}, s:{s:s, s:s, s:s, s:[]}}", "spec", "terms", 1, "number", "one",
                  "status", "phase", "Later", "evictAt", "soon", "pods", "none", "checkpoint");
    void *read = full(&receipt_reclaim_schema, &arena);

    receipt_from_json(&receipt_reclaim_schema, read, json, &arena);
    ck_assert(receipt_equal(&receipt_reclaim_schema, read, empty(&receipt_reclaim_schema, &arena)));
}

TEST_EACH(a_count_that_could_overflow_a_sum_reads_as_not_recorded, 3)
{
    static const json_int_t counts[] = {DURATION_MAX, INT64_MAX, INT64_MIN};
    CLEANUP(arena_clear) struct arena arena = {0};
    json_auto_t *json = json_pack("{s:{s:I}}", "status", "recalls", counts[round]);
    struct start_receipt read;

    receipt_from_json(&receipt_start_schema, &read, json, &arena);
    ck_assert_int_eq(read.recalls, round ? 0 : DURATION_MAX);
}

static const int64_t spans[][2] = {{0, 0},
                                   {DURATION_MAX, DURATION_MAX},
                                   {INT64_MAX, 10000000000000},
                                   {INT64_MIN, RECEIPT_NO_NUMBER}};

TEST_EACH(a_span_that_could_overflow_a_time_is_clamped_and_a_step_is_not, COUNT_OF(spans))
{
    CLEANUP(arena_clear) struct arena arena = {0};
    json_int_t given = spans[round][0];
    json_auto_t *json =
        json_pack("{s:{s:I, s:I}, s:{s:I, s:{s:I}}}", "spec", "noticeMilliseconds", given,
                  "graceSeconds", given, "status", "lostSeconds", given, "resume", "step", given);
    struct reclaim_receipt read;

    receipt_from_json(&receipt_reclaim_schema, &read, json, &arena);
    ck_assert_int_eq(read.notice_ms, spans[round][1]);
    ck_assert_int_eq(read.grace_seconds, spans[round][1]);
    ck_assert_int_eq(read.lost_seconds, spans[round][1]);
    ck_assert_int_eq(read.resume.step, given);
}
