/* jansson reads a byte at a time through a callback, which is most of the time of any command that
 * reads many objects. This builds the same tree straight from the text. It judges nothing: jansson
 * gets each token that is not plain, and the whole text if anything is amiss. */
#include "base/json.h"

#include "base/json_lexer.h"

#include <string.h>

#define MOST_DEPTH 256
#define MOST_DIGITS 18 /* which cannot overflow */

struct cursor {
    const char *at, *end;
    size_t flags;
    int depth;
};

static json_t *read_value(struct cursor *cursor);

/* The next byte that is no white space, or 0 at the end. */
static char peek(struct cursor *cursor)
{
    for (; cursor->at < cursor->end; cursor->at++)
        if (!json_lex_is_space(*cursor->at))
            return *cursor->at;
    return 0;
}

static bool take(struct cursor *cursor, char mark)
{
    bool is_next = peek(cursor) == mark;

    cursor->at += is_next;
    return is_next;
}

static json_t *delegate_token(struct cursor *cursor)
{
    const char *token = cursor->at;

    json_lex(&(struct json_lexer){0}, &cursor->at, cursor->end);
    return json_loadb(token, (size_t)(cursor->at - token), JSON_DECODE_ANY, NULL);
}

/* Passes over a string of printable ASCII with no escape, and returns its content. Else NULL. */
static const char *take_plain_string(struct cursor *cursor, size_t *length)
{
    const char *content = cursor->at + 1, *at = content;

    while (at < cursor->end && *at != '"' && *at != '\\' && (signed char)*at >= ' ')
        at++;
    if (at == cursor->end || *at != '"')
        return NULL;
    *length = (size_t)(at - content);
    cursor->at = at + 1;
    return content;
}

static json_t *read_string(struct cursor *cursor)
{
    size_t length;
    const char *plain = take_plain_string(cursor, &length);

    return plain ? json_stringn_nocheck(plain, length) : delegate_token(cursor);
}

static json_t *read_word(struct cursor *cursor)
{
    const char *word = cursor->at, *end = word;
    json_int_t number = 0;

    while (end < cursor->end && json_lex_is_word(*end))
        end++;

    size_t length = (size_t)(end - word), digits = 0;
    for (; digits < length && digits < MOST_DIGITS && isdigit((unsigned char)word[digits]);
         digits++)
        number = number * 10 + (word[digits] - '0');

#define IS(constant) (length == strlen(constant) && memcmp(word, constant, length) == 0)
    json_t *value = length && digits == length && (*word != '0' || length == 1)
                        ? json_integer(number)
                    : IS("true")  ? json_true()
                    : IS("false") ? json_false()
                    : IS("null")  ? json_null()
                                  : NULL;
#undef IS
    if (!value)
        return delegate_token(cursor);
    cursor->at = end;
    return value;
}

static bool read_member(struct cursor *cursor, json_t *object)
{
    size_t length = 0, before = json_object_size(object);

    if (peek(cursor) != '"')
        return false;

    const char *key = take_plain_string(cursor, &length);
    json_auto_t *escaped = key ? NULL : delegate_token(cursor);
    if (escaped) {
        key = json_string_value(escaped);
        length = json_string_length(escaped);
    }
    return key && take(cursor, ':') &&
           json_object_setn_new_nocheck(object, key, length, read_value(cursor)) == 0 &&
           !(cursor->flags & JSON_REJECT_DUPLICATES && json_object_size(object) == before);
}

static bool read_item(struct cursor *cursor, json_t *array)
{
    return json_array_append_new(array, read_value(cursor)) == 0;
}

/* Takes `container`. */
static json_t *fill(struct cursor *cursor, json_t *container,
                    bool (*read_one)(struct cursor *, json_t *), char closing)
{
    bool whole = ++cursor->depth <= MOST_DEPTH;

    cursor->at++;
    if (whole && !take(cursor, closing)) {
        do
            whole = read_one(cursor, container);
        while (whole && take(cursor, ','));
        whole = whole && take(cursor, closing);
    }
    cursor->depth--;
    if (whole)
        return container;
    json_decref(container);
    return NULL;
}

static json_t *read_value(struct cursor *cursor)
{
    switch (peek(cursor)) {
    case 0:
        return NULL;
    case '{':
        return fill(cursor, json_object(), read_member, '}');
    case '[':
        return fill(cursor, json_array(), read_item, ']');
    case '"':
        return read_string(cursor);
    default:
        return read_word(cursor);
    }
}

json_t *jsonx_load(const char *text, size_t size, size_t flags, json_error_t *error)
{
    if (!size)
        return json_loadb(text, size, flags, error);

    struct cursor cursor = {text, text + size, .flags = flags};
    json_t *value = peek(&cursor) == '{' ? read_value(&cursor) : NULL;
    peek(&cursor);
    if (value && cursor.at == cursor.end)
        return value;
    json_decref(value);
    return json_loadb(text, size, flags, error);
}
