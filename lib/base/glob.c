#include "base/glob.h"

#include "base/text.h"

#include <ctype.h>
#include <stdint.h>
#include <string.h>

#define MAX_NAMES 32 /* so that a set of places in a pattern fits one number */

static size_t name_length(const char *path)
{
    return strcspn(path, "/");
}

static const char *next_name(const char *path)
{
    return path + name_length(path) + strspn(path + name_length(path), "/");
}

static bool name_is(const char *path, const char *name)
{
    return name_length(path) == strlen(name) && text_starts_with(path, name);
}

bool glob_check(const char *pattern, struct error *error)
{
    size_t names = 0;

    if (!pattern[0] || isspace((unsigned char)pattern[0]) ||
        isspace((unsigned char)pattern[strlen(pattern) - 1]))
        return error_set(error, "it is empty, or has a space at one end");
    if (strpbrk(pattern, "?[]{}\\"))
        return error_set(error, "only * and ** are wildcards; use * in place of ?, [], {} and \\");
    for (const char *name = pattern; *name; name = next_name(name)) {
        if (!name_length(name) || name_is(name, ".") || name_is(name, ".."))
            return error_set(error, "write it relative to the folder, without . or .., as step-*");
        if (!name_is(name, "**") && memmem(name, name_length(name), "**", 2))
            return error_set(error, "** must be a name of its own, as in **/step-*");
        if (++names > MAX_NAMES)
            return error_set(error, "it is over %d folders deep", MAX_NAMES);
    }
    return true;
}

static bool name_matches(const char *pattern, const char *name)
{
    const char *star = NULL, *resume = NULL;

    while (*name && *name != '/') {
        if (*pattern == '*') {
            star = ++pattern;
            resume = name;
        } else if (*pattern == *name) {
            pattern++;
            name++;
        } else if (star) {
            pattern = star;
            name = ++resume;
        } else {
            return false;
        }
    }
    return !name_length(pattern + strspn(pattern, "*"));
}

/* Bit N of the result is set if the path can use up N of the pattern's names. `end` is the bit for
 * all of them. */
static uint64_t follow(const char *pattern, const char *path, uint64_t *end)
{
    for (uint64_t places = 1;; path = next_name(path)) {
        uint64_t bit = 1, next = 0;

        for (const char *name = pattern; *name; name = next_name(name), bit <<= 1) {
            if (places & bit && name_is(name, "**")) {
                places |= bit << 1;
                next |= bit;
            } else if (places & bit && name_matches(name, path)) {
                next |= bit << 1;
            }
        }
        *end = bit;
        if (!*path)
            return places;
        places = next;
    }
}

bool glob_matches(const char *pattern, const char *path)
{
    uint64_t end, places = follow(pattern, path, &end);

    return places & end;
}

bool glob_may_match_inside(const char *pattern, const char *path)
{
    uint64_t end, places = follow(pattern, path, &end);

    return places & ~end;
}
