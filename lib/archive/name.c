/* Segments' names. */
#include "archive/backend.h"
#include "base/text.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define SEQUENCE_DIGITS 10
#define DIGEST_DIGITS ((size_t)2 * DIGEST_BYTES)

struct archive_name archive_name_of(int64_t sequence, const char *data, size_t size)
{
    struct archive_name name;

    snprintf(name.text, sizeof(name.text), "%010" PRIu64 "-%s.jsonl",
             (uint64_t)sequence % (ARCHIVE_LAST_SEQUENCE + 1), digest_of(data, size).text);
    return name;
}

bool archive_name_parse(const char *text, struct archive_name *name)
{
    if (!text || strspn(text, "0123456789") != SEQUENCE_DIGITS || text[SEQUENCE_DIGITS] != '-')
        return false;

    const char *digest = text + SEQUENCE_DIGITS + 1;
    if (strspn(digest, "0123456789abcdef") != DIGEST_DIGITS ||
        !text_equal(digest + DIGEST_DIGITS, ".jsonl"))
        return false;
    memcpy(name->text, text, sizeof(name->text));
    return true;
}

int64_t archive_name_sequence(const struct archive_name *name)
{
    return strtoll(name->text, NULL, 10);
}

int archive_name_compare(const void *a, const void *b)
{
    return strcmp(((const struct archive_name *)a)->text, ((const struct archive_name *)b)->text);
}

bool archive_names_have(const archive_names *sorted, const struct archive_name *name)
{
    return sorted->count &&
           bsearch(name, sorted->items, sorted->count, sizeof(*name), archive_name_compare);
}
