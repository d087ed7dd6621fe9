#include "archive/mark.h"

#include "base/text.h"

#include <string.h>

bool archive_is_marked(const json_t *receipt)
{
    return json_object_get(jsonx_at(receipt, "metadata.labels"), ARCHIVE_MARKED_LABEL);
}

instant_ms archive_marked_at(const json_t *receipt)
{
    int64_t seconds = strtoll(jsonx_label(receipt, ARCHIVE_MARKED_LABEL) ?: "", NULL, 10);

    return seconds > 0 && seconds < TIME_NEVER / SECOND_MS ? seconds * SECOND_MS : TIME_UNSET;
}

static char *stored_as(const json_t *receipt, struct digest_text digest)
{
    return mem_printf("%s/%s", jsonx_string(receipt, "metadata.uid") ?: "", digest.text);
}

char *archive_stored_as(const json_t *receipt)
{
    return stored_as(receipt, archive_content_digest(receipt));
}

enum archive_change archive_change_of(const json_t *receipt)
{
    return archive_change_in(receipt, (struct json_span){0});
}

enum archive_change archive_change_in(const json_t *receipt, struct json_span text)
{
    const char *then = jsonx_annotation(receipt, ARCHIVE_STORED_ANNOTATION);

    if (!then || !archive_is_marked(receipt))
        return ARCHIVE_UNCHANGED;

    AUTO_FREE char *spelled =
        text.size ? stored_as(receipt, archive_spelled_digest(receipt, text)) : NULL;
    if (text_equal(then, spelled))
        return ARCHIVE_UNCHANGED;

    AUTO_FREE char *now = archive_stored_as(receipt);
    if (text_equal(then, now))
        return ARCHIVE_UNCHANGED;
    return text_equal(strrchr(then, '/'), strrchr(now, '/')) ? ARCHIVE_RESTORED : ARCHIVE_EDITED;
}
