#include "base/json.h"
#include "base/memory.h"
#include "unit.h"

#include <string.h>

/* Sound ones, and each way in which cJSON is known to differ from jansson. */
static const char *const texts[] = {
    "{\"a\":{\"b\":[0,-7,true,false,null,[],{}],\"\":\"x\"}}",
    " {\n\t\"a\" : \"\\n\\\"\\\\\\/\\u0026\\u00e9\\ud83d\\ude00\"\r\n}\n",
    "{\"a\":[999999999999999,9007199254740993,9223372036854775808]}",
    "{\"a\":9007199254740993}",
    "{\"a\":12.0,\"b\":1e2}",
    "{\"a\":-0}",
    "{\"a\":012}",
    "{\"a\":1.}",
    "{\"a\":\"x\\u0000y\"}",
    "{\"a\":\"x\\u00zzy\"}",
    "{\"a\":\"\\ud83d\",\"b\":\"\\ude00\"}",
    "{\"a\":\"x\ty\"}",
    "{\"a\":\"\xc3\xa9\"}",
    "{\"a\":\"\xc3\"}",
    "{\"a\":\x01 1}",
    "\xef\xbb\xbf{}",
    "{\"a\":[{\"b\":1,\"\\u0062\":2}]}",
    "{} {}",
    "{\"a\":1,}",
    "[1]",
};

static void compare(const char *whole, size_t size, size_t flags)
{
    AUTO_FREE char *text = memcpy(mem_alloc(size, 1), whole, size);
    json_error_t our_error, their_error;
    json_auto_t *ours = jsonx_load(text, size, flags, &our_error);
    json_auto_t *theirs = json_loadb(text, size, flags, &their_error);
    AUTO_FREE char *spelled = json_dumps(ours, JSON_ENCODE_ANY);
    AUTO_FREE char *expected = json_dumps(theirs, JSON_ENCODE_ANY);

    if (strcmp(spelled ?: our_error.text, expected ?: their_error.text) != 0)
        ck_abort_msg("%.*s reads as %s", (int)size, text, spelled ?: our_error.text);
}

TEST(a_text_is_read_as_jansson_reads_it_even_if_it_is_cut_or_has_a_wrong_byte)
{
    static const char wrong[] = "\"\\{}[],: 01-.eu\n\x7f\x80";

    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        size_t size = strlen(texts[i]);

        compare(texts[i], size, JSON_REJECT_DUPLICATES);
        compare(texts[i], size, JSON_DECODE_ANY | JSON_ALLOW_NUL);
        for (size_t at = 0; at < size; at++) {
            AUTO_FREE char *changed = mem_strdup(texts[i]);

            compare(texts[i], at, JSON_DECODE_ANY);
            for (size_t k = 0; k < sizeof(wrong); k++) {
                changed[at] = wrong[k];
                compare(changed, size, JSON_REJECT_DUPLICATES);
            }
        }
    }
}

TEST(a_value_that_is_kept_or_changed_is_not_written_over_when_memory_is_reused)
{
    json_t *kept = json_array();

    jsonx_reuse_memory();
    for (int i = 0; i < 6000; i++) {
        AUTO_FREE char *text = mem_printf("{\"a\":[\"%d\"],\"b\":{}}", i);
        json_auto_t *value = jsonx_load(text, strlen(text), 0, NULL);

        json_array_append_new(json_object_get(value, "a"), json_integer(i));
        if (i % 2)
            json_array_append(kept, json_object_get(value, "a"));
        if (i == 3000)
            json_array_clear(kept);
    }
    ck_assert_int_eq(json_array_size(kept), 1500);
    JSON_EACH(pair, kept)
        if (strtol(json_string_value(json_array_get(pair, 0)), NULL, 10) !=
            3001 + 2 * (long)pair_index)
            ck_abort_msg("item %zu was written over", pair_index);
    json_decref(kept);
}
