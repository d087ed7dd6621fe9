/* jansson reads a byte at a time through a callback, and takes five times as long as cJSON. But
 * cJSON is lax: it takes 012, a raw control character and bytes that are not UTF-8, cuts a string
 * at \u0000, and makes every number a double. So it gets only objects with none of that, and
 * jansson judges the rest, and all that cJSON refuses. */
#include "base/json.h"

#include "base/json_lexer.h"
#include "base/json_span.h"

#include <cjson/cJSON.h>
#include <string.h>

#define SCRATCH_BYTES ((size_t)256 << 10)
#define MOST_DIGITS 15 /* which a double holds exactly */

static bool is_plain_unit(const char *digits, const char *end)
{
    for (int i = 0; i < 4; i++)
        if (digits + i == end || !isxdigit((unsigned char)digits[i]))
            return false;
    return memcmp(digits, "0000", 4) != 0;
}

static bool is_plain_string(const char *at, const char *end)
{
    for (; at < end; at++)
        if ((signed char)*at < ' ' ||
            (*at == '\\' && at + 1 < end && at[1] == 'u' && !is_plain_unit(at + 2, end)))
            return false;
    return true;
}

static bool is_plain_word(const char *word, const char *end)
{
    const char *at = word + (*word == '-');

    if (isalpha((unsigned char)*word))
        return true;
    if (at == end || end - at > MOST_DIGITS || (*at == '0' && end - word > 1))
        return false;
    while (at < end && isdigit((unsigned char)*at))
        at++;
    return at == end;
}

/* Some releases of cJSON read past the end of a text that is cut short. */
static bool is_plain_object(struct json_span text)
{
    const char *end = text.data + text.size, *next = text.data;
    struct json_lexer lexer = {0};

    if (!text.size || *text.data != '{')
        return false;
    do {
        const char *at = next;
        enum json_token_kind kind = json_lex(&lexer, &next, end);

        if (kind == JSON_TOKEN_STRING ? !is_plain_string(at, next)
            : kind == JSON_TOKEN_WORD ? !is_plain_word(at, next)
                                      : kind == JSON_TOKEN_MARK && (signed char)*at < ' ')
            return false;
    } while (next < end && lexer.depth);
    return next == end && !lexer.depth;
}

typedef __int128 cell; /* aligned for anything in a tree */

/* A tree is hundreds of small blocks, which are soon all freed. They are cut from here while there
 * is room, and it starts over once none is left in use. */
static struct {
    bool is_open;
    size_t used, live;
    cell cells[SCRATCH_BYTES / sizeof(cell)];
} scratch;

static void *allocate(size_t bytes)
{
    size_t cells = bytes / sizeof(cell) + 1;

    if (!scratch.is_open || cells > COUNT_OF(scratch.cells) - scratch.used)
        return malloc(bytes);
    scratch.live++;
    scratch.used += cells;
    return &scratch.cells[scratch.used - cells];
}

static void release(void *block)
{
    if ((uintptr_t)block - (uintptr_t)scratch.cells >= sizeof(scratch.cells))
        free(block);
    else if (!--scratch.live)
        scratch.used = 0;
}

void jsonx_reuse_memory(void)
{
    json_set_alloc_funcs(allocate, release);
    cJSON_InitHooks(&(cJSON_Hooks){allocate, release});
}

/* NULL if a key is there twice. */
static json_t *convert(const cJSON *node)
{
    switch (node->type) {
    case cJSON_String:
        return json_string_nocheck(node->valuestring);
    case cJSON_Number:
        return json_integer((json_int_t)node->valuedouble);
    case cJSON_True:
    case cJSON_False:
        return json_boolean(node->type == cJSON_True);
    case cJSON_NULL:
        return json_null();
    default:
        break;
    }

    json_auto_t *all = node->type == cJSON_Object ? json_object() : json_array();
    size_t members = 0;
    for (const cJSON *child = node->child; child; child = child->next) {
        members += child->string != NULL;
        if (child->string ? json_object_set_new_nocheck(all, child->string, convert(child))
                          : json_array_append_new(all, convert(child)))
            return NULL;
    }
    return json_object_size(all) == members ? TAKE(all) : NULL;
}

json_t *jsonx_load(const char *text, size_t size, size_t flags, json_error_t *error)
{
    if (!size)
        return json_loadb(text, size, flags, error);

    struct json_span value = json_span_trim((struct json_span){text, size});
    scratch.is_open = true;
    cJSON *tree = is_plain_object(value) ? cJSON_ParseWithLength(value.data, value.size) : NULL;
    json_t *converted = tree ? convert(tree) : NULL;
    scratch.is_open = false;
    cJSON_Delete(tree);
    return converted ?: json_loadb(text, size, flags, error);
}
