#include "base/json.h"
#include "base/text.h"
#include "fixtures.h"
#include "receipt/json.h"
#include "receipt/quota_log.h"

static const struct {
    const char *name;
    const struct receipt_schema *schema;
} kinds[] = {{"StartReceipt", &receipt_start_schema}, {"ReclaimReceipt", &receipt_reclaim_schema}};

static json_t *receipts_of(const char *kind)
{
    AUTO_FREE char *plain = fixtures_read("receipts.jsonl");
    AUTO_FREE char *sealed = fixtures_read("archive/segments/*.jsonl");
    AUTO_FREE char *text = mem_printf("%s%s", plain, sealed);
    json_t *receipts = json_array();

    for (char *rest = text, *line; (line = strsep(&rest, "\n")) && *line;) {
        json_auto_t *receipt = mem_check(json_loads(line, 0, NULL));

        if (text_equal(jsonx_string(receipt, "kind"), kind))
            json_array_append(receipts, receipt);
    }
    ck_assert_uint_gt(json_array_size(receipts), 0);
    return receipts;
}

TEST_EACH(a_receipt_of_each_version_is_written_back_as_it_was, COUNT_OF(kinds))
{
    CLEANUP(arena_clear) struct arena arena = {0};
    const struct receipt_schema *schema = kinds[round].schema;
    json_auto_t *receipts = receipts_of(kinds[round].name);

    JSON_EACH(old, receipts) {
        void *record = arena_alloc(&arena, 1, schema->size);

        receipt_from_json(schema, record, old, &arena);
        json_auto_t *new = receipt_to_json(schema, record, false);
        ck_assert_msg(json_equal(jsonx_at(old, "spec"), jsonx_at(new, "spec")) &&
                          json_equal(jsonx_at(old, "status"), jsonx_at(new, "status")),
                      "%s has changed", jsonx_string(old, "metadata.name"));
    }
}

static void assert_every_field(const struct receipt_schema *schema, const json_t *objects)
{
    for (const struct receipt_field *field = schema->fields; field < schema->fields + schema->count;
         field++) {
        json_auto_t *items = json_array();
        bool found = false;

        JSON_EACH(object, objects) {
            found |= jsonx_at(object, field->path) != NULL;
            json_array_extend(items, jsonx_at(object, field->path));
        }
        ck_assert_msg(found, "add %s to the next version's fixtures", field->path);
        if (field->type == FIELD_LIST)
            assert_every_field(field->item, items);
    }
}

TEST_EACH(every_field_is_in_a_receipt_of_some_version, COUNT_OF(kinds))
{
    json_auto_t *receipts = receipts_of(kinds[round].name);

    assert_every_field(kinds[round].schema, receipts);
}

/* A log that cannot be read is begun anew, which would end its cohort's past invoices. */
TEST(the_quota_log_of_each_version_is_continued_with_all_that_it_had)
{
    AUTO_GLOB glob_t found = fixtures_find("quota-log.json");

    for (size_t i = 0; i < found.gl_pathc; i++) {
        json_auto_t *map = mem_check(json_load_file(found.gl_pathv[i], 0, NULL));
        const char *text = json_string_value(json_object_get(jsonx_at(map, "data"), QUOTA_LOG_KEY));
        const instant_ms in_2033 = 2000000000000;
        AUTO_FREE char *next =
            quota_log_advance(text, "fleet", &(quota_log_changes){0}, in_2033, SIZE_MAX);
        json_auto_t *old = mem_check(json_loads(text, 0, NULL));
        json_auto_t *new = mem_check(json_loads(next, 0, NULL));
        json_t *changes = json_object_get(new, "changes");
        size_t kept = json_array_size(jsonx_at(old, "changes"));

        ck_assert_uint_gt(kept, 0);
        ck_assert_uint_gt(json_array_size(changes), kept); /* its owners have left */
        while (json_array_size(changes) > kept)
            json_array_remove(changes, kept);
        ck_assert_msg(json_equal(old, new), "%s has become %s", text, next);
    }
}
