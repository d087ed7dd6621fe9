#include "base/text.h"

#include "base/memory.h"

#include <ctype.h>
#include <stdint.h>
#include <string.h>

bool text_equal(const char *a, const char *b)
{
    return a == b || (a && b && strcmp(a, b) == 0);
}

bool text_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool text_ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text), suffix_length = strlen(suffix);

    return length >= suffix_length && strcmp(text + length - suffix_length, suffix) == 0;
}

bool text_has_only(const char *text, const char *allowed)
{
    return *text && !text[strspn(text, allowed)];
}

size_t text_bom_length(const char *text)
{
    return text_starts_with(text, TEXT_BOM) ? strlen(TEXT_BOM) : 0;
}

char *text_trim(char *text)
{
    size_t length = strlen(text += strspn(text, " \t"));

    while (length && isspace((unsigned char)text[length - 1]))
        text[--length] = '\0';
    return text;
}

int text_index(const char *text, const char *const *names, size_t count)
{
    for (size_t i = 0; text && i < count; i++)
        if (text_equal(text, names[i]))
            return (int)i;
    return -1;
}

/* The length of the character at `bytes`, or 0 if it is malformed, overlong or a surrogate. */
static size_t decode(const unsigned char *bytes, unsigned *code)
{
    static const unsigned smallest[] = {0, 0, 0x80, 0x800, 0x10000};

    *code = bytes[0];
    if (*code < 0x80)
        return 1;
    if (*code < 0xc0 || *code > 0xf4)
        return 0;
    size_t length = *code >= 0xf0 ? 4 : *code >= 0xe0 ? 3 : 2;
    *code &= 0x7fU >> length;
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        *code = *code << 6 | (bytes[i] & 0x3fU);
    }
    bool surrogate = *code >= 0xd800 && *code <= 0xdfff;
    return *code < smallest[length] || *code > 0x10ffff || surrogate ? 0 : length;
}

static char *clean_copy(const char *text, size_t max_bytes, bool keep_controls)
{
    char *copy = mem_alloc(strnlen(text, max_bytes) + 1, 1);
    size_t used = 0;

    while (*text) {
        unsigned code;
        size_t length = decode((const unsigned char *)text, &code);
        bool control = code < 0x20 || (code >= 0x7f && code < 0xa0);
        bool keep = length && (keep_controls || !control);
        size_t written = keep ? length : 1;

        if (written > max_bytes - used)
            break;
        memcpy(copy + used, keep ? text : "?", written);
        used += written;
        text += length ? length : 1;
    }
    return copy;
}

char *text_utf8(const char *text, size_t max_bytes)
{
    return clean_copy(text, max_bytes, true);
}

char *text_printable(const char *text, size_t max_bytes)
{
    return clean_copy(text, max_bytes, false);
}

void text_line(FILE *stream, const char *format, ...)
{
    AUTO_FREE char *line = MEM_FORMAT(format);
    AUTO_FREE char *printable = text_printable(line, SIZE_MAX);
    fprintf(stream, "%s\n", printable);
}
