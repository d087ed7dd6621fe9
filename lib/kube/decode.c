#include "kube/decode.h"

#include "base/json.h"
#include "base/json_lexer.h"
#include "base/json_span.h"
#include "base/memory.h"
#include "base/text.h"
#include "http/buffer.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#define MAX_DEPTH 1000
#define ESCAPE_BYTES 6 /* \uXXXX */

static void emit(struct http_buffer *out, const char *text)
{
    http_buffer_add(out, text, strlen(text));
}

/* The UTF-16 unit of the \u escape here, or -1. */
static long escaped_unit(const char *at, const char *end)
{
    char digits[5] = {0};

    if (end - at < ESCAPE_BYTES || at[0] != '\\' || at[1] != 'u')
        return -1;
    memcpy(digits, at + 2, 4);
    return strspn(digits, "0123456789abcdefABCDEF") == 4 ? strtol(digits, NULL, 16) : -1;
}

/* Copies one character of a string, and returns the bytes that it took up. */
static size_t repair_character(struct http_buffer *out, const char *at, const char *end)
{
    long unit = escaped_unit(at, end);
    size_t size = *at == '\\' && at + 1 < end ? 2 : 1;

    if (unit >= 0xd800 && unit < 0xdc00 && escaped_unit(at + ESCAPE_BYTES, end) >> 10 == 0x37) {
        size = 2 * ESCAPE_BYTES;
    } else if (unit == 0 || (unit >= 0xd800 && unit < 0xe000)) {
        emit(out, "\\ufffd");
        return ESCAPE_BYTES;
    }
    http_buffer_add(out, (unsigned char)*at < ' ' ? "?" : at, size);
    return size;
}

static json_t *load(const char *data, size_t size)
{
    return jsonx_load(data, size, JSON_DECODE_ANY, NULL);
}

static void repair_word(struct http_buffer *out, const char *at, size_t size)
{
    json_auto_t *valid = load(at, size);
    AUTO_FREE char *word = mem_strndup(at, size);
    char *integer_end, *real_end;
    AUTO_FREE char *clamped = mem_printf("%lld", strtoll(word, &integer_end, 10));

    (void)strtod(word, &real_end);
    if (valid || *real_end)
        emit(out, word);
    else
        emit(out, *integer_end ? "null" : clamped);
}

static char *repair(struct kube_span text)
{
    const char *end = text.data + text.size;
    struct http_buffer out = {0};
    struct json_lexer lexer = {0};

    for (const char *at = text.data, *next = at; at < end; at = next) {
        enum json_token_kind kind = json_lex(&lexer, &next, end);

        if (kind == JSON_TOKEN_STRING) {
            while (at < next)
                at += repair_character(&out, at, next);
        } else if (kind == JSON_TOKEN_WORD) {
            repair_word(&out, at, next - at);
        } else if (lexer.depth > MAX_DEPTH) {
            emit(&out, "null");
            next = json_lex_until(&lexer, next, end, MAX_DEPTH);
        } else {
            http_buffer_add(&out, at, next - at);
        }
    }
    AUTO_FREE char *repaired = http_buffer_take(&out);
    return text_utf8(repaired, SIZE_MAX);
}

json_t *kube_decode(struct kube_span text)
{
    json_t *value = load(text.data, text.size);

    if (value)
        return value;
    AUTO_FREE char *repaired = repair(text);
    return load(repaired, strlen(repaired));
}

struct kube_span kube_decode_member(struct kube_span object, const char *key)
{
    struct json_span value = json_span_member((struct json_span){object.data, object.size}, key);

    return (struct kube_span){value.data, value.size};
}

json_t *kube_decode_lean(struct kube_span object)
{
    struct kube_span cut =
        kube_decode_member(kube_decode_member(object, "metadata"), "managedFields");
    struct http_buffer lean = {0};

    if (!cut.size)
        return kube_decode(object);

    size_t before = (size_t)(cut.data - object.data);
    http_buffer_add(&lean, object.data, before);
    emit(&lean, "null");
    http_buffer_add(&lean, cut.data + cut.size, object.size - before - cut.size);

    AUTO_FREE char *text = lean.data;
    return kube_decode((struct kube_span){text, lean.size});
}

json_t *kube_decode_stub(struct kube_span object)
{
    static const char *const keys[] = {"namespace", "name", "uid", "resourceVersion"};
    struct kube_span text = kube_decode_member(object, "metadata");
    json_t *metadata = json_object();

    for (size_t i = 0; i < COUNT_OF(keys); i++) {
        json_auto_t *value = kube_decode(kube_decode_member(text, keys[i]));

        if (json_is_string(value))
            json_object_set(metadata, keys[i], value);
    }
    return json_pack("{s:o}", "metadata", metadata);
}
