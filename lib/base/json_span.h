/* Finds parts of a JSON text without parsing it. Nothing is judged: a part may still be malformed.
 */
#pragma once

#include "base/list.h"

#include <stdbool.h>

struct json_span {
    const char *data;
    size_t size;
};
typedef LIST(struct json_span) json_spans;

/* Without the white space around it. */
struct json_span json_span_trim(struct json_span text);

/* The value of an object's first member that is spelled so. Empty if there is none. */
struct json_span json_span_member(struct json_span object, const char *key);

/* From where that value begins to the end of the text. */
struct json_span json_span_from_member(struct json_span object, const char *key);

/* Adds an array's items. False unless the text is brackets, and items with commas between. */
bool json_span_items(struct json_span array, json_spans *items);

/* Copies all but the white space between tokens, and returns where the copy ends. */
char *json_span_compact(char *out, struct json_span text);
