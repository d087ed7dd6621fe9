/* jsonx_load() and jsonx_dump() must agree with jansson on every text. */
#include "base/json.h"
#include "base/memory.h"
#include "unit.h"

static const char *const texts[] = {
    "{\"b\":[1,0,-1,1.5,1e3,true,false,null,{},[]],\"a\":{\"z\":\"\",\"\":\"x\"}}",
    " {\n\t\"a\" : [ 1 , 2 ] ,\r\n \"b\" : 999999999999999999 } ",
    "{\"k:{\\\"type\\\"}\":\"\\u00e9\\n\\\\\\/\"}",
    "{\"a\":\"\\ud83d\\ude00\\u001f\",\"\xc3\xa9\":\"\xe2\x80\xa8\x7f\"}",
    "{\"a\":9223372036854775807,\"b\":9223372036854775808}",
    "{\"a\":1,\"b\":2,\"a\":3}",
    "{\"a\":1,\"\\u0061\":2}",
    "{\"a\":\"\\u0000\"}",
    "{\"a\":01}",
    "{\"a\":1,}",
    "{\"a\":[1,]}",
    "{\"a\":\"\xff\"}",
    "[{\"a\":1}]",
};

static void assert_agree(const char *text, size_t size, size_t flags)
{
    json_error_t ours, theirs;
    json_auto_t *value = jsonx_load(text, size, flags, &ours);
    json_auto_t *expected = json_loadb(text, size, flags, &theirs);

    if (!value != !expected || (!value && strcmp(ours.text, theirs.text) != 0))
        ck_abort_msg("they differ on %.*s", (int)size, text);
    for (size_t sort = 0; value && sort <= JSON_SORT_KEYS; sort += JSON_SORT_KEYS) {
        AUTO_FREE char *spelled = jsonx_dump(value, sort);
        AUTO_FREE char *wanted = json_dumps(expected, JSON_COMPACT | JSON_ENCODE_ANY | sort);

        if (strcmp(spelled, wanted) != 0)
            ck_abort_msg("%s is not %s", spelled, wanted);
    }
}

TEST_EACH(a_text_its_prefixes_and_its_misprints_are_read_and_written_as_by_jansson, COUNT_OF(texts))
{
    static const char misprints[] = "\"\\{}[],: 0-.et\n\x80";
    size_t size = strlen(texts[round]);

    for (size_t at = 0; at <= size; at++) {
        AUTO_FREE char *prefix = memcpy(mem_alloc(at, 1), texts[round], at);

        assert_agree(prefix, at, JSON_REJECT_DUPLICATES);
        assert_agree(prefix, at, JSON_DECODE_ANY);
        for (size_t i = 0; at < size && i < sizeof(misprints); i++) {
            AUTO_FREE char *changed = memcpy(mem_alloc(size, 1), texts[round], size);

            changed[at] = misprints[i];
            assert_agree(changed, size, JSON_REJECT_DUPLICATES);
        }
    }
}

TEST(so_are_deep_and_wide_objects)
{
    json_auto_t *deep = json_object();

    for (int i = 0; i < 300; i++)
        deep = json_pack("{s:o}", "a", deep);
    for (int i = 100; i > 0; i--) {
        AUTO_FREE char *key = mem_printf("k%d", i);

        json_object_set_new(deep, key, json_integer(i));
    }

    AUTO_FREE char *text = json_dumps(deep, 0);
    assert_agree(text, strlen(text), 0);
}
