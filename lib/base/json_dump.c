/* jansson looks for cycles at every object, by printing its address into a hash table. This writes
 * the same bytes without that, and leaves to jansson each value that is not plain. */
#include "base/json.h"
#include "base/memory.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define USUAL_MEMBERS 32

struct member {
    const char *key;
    const json_t *value;
};

static void put_value(FILE *out, const json_t *value, bool sorted);

static void put_string(FILE *out, const char *text, size_t length)
{
    size_t plain = 0;

    while (plain < length && text[plain] != '"' && text[plain] != '\\' &&
           (unsigned char)text[plain] >= ' ')
        plain++;
    if (plain < length) {
        json_auto_t *string = json_stringn_nocheck(text, length);

        json_dumpf(string, out, JSON_ENCODE_ANY);
        return;
    }
    putc_unlocked('"', out);
    fwrite_unlocked(text, 1, length, out);
    putc_unlocked('"', out);
}

static int compare_members(const void *a, const void *b)
{
    return strcmp(((const struct member *)a)->key, ((const struct member *)b)->key);
}

static void put_object(FILE *out, json_t *object, bool sorted)
{
    size_t count = json_object_size(object);
    struct member few[USUAL_MEMBERS];
    AUTO_FREE struct member *many = count > USUAL_MEMBERS ? mem_alloc(count, sizeof(*many)) : NULL;
    struct member *members = many ?: few;

    count = 0;
    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at))
        members[count++] = (struct member){json_object_iter_key(at), json_object_iter_value(at)};
    if (sorted)
        qsort(members, count, sizeof(*members), compare_members);
    putc_unlocked('{', out);
    for (size_t i = 0; i < count; i++) {
        if (i)
            putc_unlocked(',', out);
        put_string(out, members[i].key, strlen(members[i].key));
        putc_unlocked(':', out);
        put_value(out, members[i].value, sorted);
    }
    putc_unlocked('}', out);
}

static void put_value(FILE *out, const json_t *value, bool sorted)
{
    if (json_is_object(value)) {
        put_object(out, (json_t *)value, sorted);
    } else if (json_is_array(value)) {
        putc_unlocked('[', out);
        JSON_EACH(item, value) {
            if (item_index)
                putc_unlocked(',', out);
            put_value(out, item, sorted);
        }
        putc_unlocked(']', out);
    } else if (json_is_string(value)) {
        put_string(out, json_string_value(value), json_string_length(value));
    } else if (json_is_integer(value)) {
        fprintf(out, "%" JSON_INTEGER_FORMAT, json_integer_value(value));
    } else {
        json_dumpf(value, out, JSON_ENCODE_ANY);
    }
}

char *jsonx_dump(const json_t *value, size_t flags)
{
    char *text = NULL;
    size_t size;
    FILE *out = mem_check(open_memstream(&text, &size));

    put_value(out, value, flags & JSON_SORT_KEYS);
    return mem_check(fclose(out) == 0 ? text : NULL);
}
