#include "base/json_span.h"

#include "base/json_lexer.h"

#include <string.h>

static const char *skip_value(const char *at, const char *end)
{
    struct json_lexer lexer = {0};

    if (at < end)
        json_lex(&lexer, &at, end);
    return json_lex_until(&lexer, at, end, 0);
}

static const char *skip_space(const char *at, const char *end)
{
    while (at < end && json_lex_is_space(*at))
        at++;
    return at;
}

struct json_span json_span_trim(struct json_span text)
{
    const char *end = text.data + text.size, *at = skip_space(text.data, end);

    while (end > at && json_lex_is_space(end[-1]))
        end--;
    return (struct json_span){at, (size_t)(end - at)};
}

struct json_span json_span_from_member(struct json_span object, const char *key)
{
    const char *end = object.data + object.size;
    const char *at = skip_space(object.data, end);
    size_t length = strlen(key);

    for (at += at < end; at < end;) {
        const char *next = skip_value(at, end);
        bool named =
            *at == '"' && (size_t)(next - at) == length + 2 && memcmp(at + 1, key, length) == 0;

        at = skip_space(next, end);
        if (named && at < end && *at == ':') {
            at = skip_space(at + 1, end);
            return (struct json_span){at, (size_t)(end - at)};
        }
    }
    return (struct json_span){end, 0};
}

struct json_span json_span_member(struct json_span object, const char *key)
{
    struct json_span rest = json_span_from_member(object, key);

    rest.size = (size_t)(skip_value(rest.data, rest.data + rest.size) - rest.data);
    return rest;
}

bool json_span_items(struct json_span array, json_spans *items)
{
    if (array.size < 2 || array.data[0] != '[' || array.data[array.size - 1] != ']')
        return false;

    const char *end = array.data + array.size - 1, *at = skip_space(array.data + 1, end);
    while (at < end) {
        const char *next = skip_value(at, end);

        LIST_ADD(items, {at, (size_t)(next - at)});
        at = skip_space(next, end);
        if (at < end && (*at != ',' || (at = skip_space(at + 1, end)) == end))
            return false;
    }
    return true;
}

char *json_span_compact(char *out, struct json_span text)
{
    const char *end = text.data + text.size, *kept = text.data;
    struct json_lexer lexer = {0};

    for (const char *at = text.data, *next = at; at < end; at = next)
        if (json_lex(&lexer, &next, end) == JSON_TOKEN_SPACE) {
            out = mempcpy(out, kept, (size_t)(at - kept));
            kept = next;
        }
    return mempcpy(out, kept, (size_t)(end - kept));
}
