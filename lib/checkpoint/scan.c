#include "checkpoint/scan.h"

#include "base/compare.h"
#include "base/json.h"
#include "base/json_lexer.h"
#include "base/text.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>

#define MAX_LEVELS 64

struct scan {
    FILE *file;
    char block[BUFSIZ];
    const char *at, *end; /* what is left of it */
    struct json_lexer lexer;
    char text[CHECKPOINT_SCAN_TEXT_BYTES];
    size_t length;
    const char *key;
    checkpoint_scan_take *take;
    void *context;
    struct error *error;
};

/* The next byte, or EOF. */
static int next_byte(struct scan *scan)
{
    if (scan->at == scan->end) {
        scan->at = scan->block;
        scan->end = scan->at + fread(scan->block, 1, sizeof(scan->block), scan->file);
    }
    return scan->at < scan->end ? (unsigned char)*scan->at : EOF;
}

static int peek(struct scan *scan)
{
    while (json_lex_is_space((char)next_byte(scan)))
        scan->at++;
    return next_byte(scan);
}

static bool accept(struct scan *scan, int mark)
{
    bool found = peek(scan) == mark;

    scan->at += found;
    return found;
}

static bool fail(struct scan *scan)
{
    if (ferror(scan->file))
        return error_errno(scan->error, "cannot read it");
    return next_byte(scan) == EOF
               ? error_set(scan->error, "truncated: its JSON has no end")
               : error_set(scan->error, "it is not JSON at byte %lld",
                           (long long)ftello(scan->file) - (scan->end - scan->at));
}

/* Adds what the block has of a token to the text. A hole in a file shows as control characters. */
static bool keep(struct scan *scan)
{
    const char *from = scan->at, *to = from;

    json_lex(&scan->lexer, &to, scan->end);
    while (from < to && (unsigned char)*from >= ' ')
        from++;

    size_t size = LESSER((size_t)(from - scan->at), sizeof(scan->text) - 1 - scan->length);
    *(char *)mempcpy(scan->text + scan->length, scan->at, size) = '\0';
    scan->length += size;
    scan->at = from;
    return from == to;
}

/* Takes the quotes off the text. Escapes are rare enough to leave to jansson. */
static void unquote(struct scan *scan)
{
    json_auto_t *decoded =
        strchr(scan->text, '\\') ? json_loads(scan->text, JSON_DECODE_ANY, NULL) : NULL;

    scan->text[scan->length - 1] = '\0';
    const char *text = decoded ? json_string_value(decoded) : scan->text + 1;
    memmove(scan->text, text, strlen(text) + 1);
}

static bool read_string(struct scan *scan)
{
    if (peek(scan) != '"')
        return fail(scan);
    scan->length = 0;
    do
        if (next_byte(scan) == EOF || !keep(scan))
            return fail(scan);
    while (scan->lexer.in_string);
    unquote(scan);
    return true;
}

/* strtod knows NaN and Infinity. */
static bool read_word(struct scan *scan)
{
    static const char *const words[] = {"true", "false", "null"};
    char *end;

    scan->length = 0;
    while (json_lex_is_word((char)next_byte(scan)))
        keep(scan);
    if (scan->length == 0)
        return fail(scan);
    strtod(scan->text, &end);
    return !*end || text_index(scan->text, words, COUNT_OF(words)) >= 0 || fail(scan);
}

static bool read_value(struct scan *scan, int level, bool wanted)
{
    int first = peek(scan), last = first == '{' ? '}' : ']';

    if (first != '{' && first != '[')
        return (first == '"' ? read_string(scan) : read_word(scan)) &&
               (!wanted || scan->take(scan->context, scan->text, scan->error));
    if (level == MAX_LEVELS)
        return error_set(scan->error, "its JSON is over %d levels deep", MAX_LEVELS);
    scan->at++;
    if (accept(scan, last))
        return true;
    do {
        if (first == '{' && !(read_string(scan) && (accept(scan, ':') || fail(scan))))
            return false;
        if (!read_value(scan, level + 1, level ? wanted : text_equal(scan->text, scan->key)))
            return false;
    } while (accept(scan, ','));
    return accept(scan, last) || fail(scan);
}

bool checkpoint_scan_json(FILE *file, const char *key, checkpoint_scan_take *take, void *context,
                          struct error *error)
{
    struct scan scan = {.file = file, .key = key, .take = take, .context = context, .error = error};

    if (peek(&scan) != '{')
        return fail(&scan);
    return read_value(&scan, 0, false) && (peek(&scan) == EOF || fail(&scan));
}

static bool take_count(void *count, const char *text, struct error *error UNUSED)
{
    char *end;

    errno = 0;
    long long number = strtoll(text, &end, 10);
    *(int64_t *)count = isdigit((unsigned char)text[0]) && !*end && !errno ? number : -1;
    return true;
}

bool checkpoint_scan_count(FILE *file, const char *key, int64_t *count, struct error *error)
{
    *count = -1;
    return checkpoint_scan_json(file, key, take_count, count, error);
}
