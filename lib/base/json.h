/* What jansson lacks for reading Kubernetes objects, where nearly every field is optional.
 *
 * A path is keys joined by dots, such as "status.admission.clusterQueue". Every reader accepts a
 * NULL root, and treats a missing value like one of the wrong type. Results are borrowed. */
#pragma once

#include "base/time.h"

#include <jansson.h>

/* Walks an array, or nothing if `array` is anything else. The position is in ITEM_index. */
#define JSON_EACH(item, array)                                                   \
    for (size_t item##_index = 0, item##_more = 1; item##_more; item##_more = 0) \
        for (json_t *item##_all = (json_t *)(array), *(item);                    \
             ((item) = json_array_get(item##_all, item##_index)); item##_index++)

/* As json_loadb(), with the same result or error, in a third of the time for most objects. Its
 * flags are JSON_DECODE_ANY, JSON_REJECT_DUPLICATES and JSON_ALLOW_NUL. */
json_t *jsonx_load(const char *text, size_t size, size_t flags, json_error_t *error);

/* Makes that quicker still where each value is soon freed: copy one that is to be kept. For a
 * program with one thread. */
void jsonx_reuse_memory(void);

json_t *jsonx_at(const json_t *root, const char *path);
const char *jsonx_string(const json_t *root, const char *path); /* or NULL */
int64_t jsonx_integer(const json_t *root, const char *path, int64_t fallback);
bool jsonx_bool(const json_t *root, const char *path, bool fallback);
double jsonx_number(const json_t *root, const char *path); /* an integer or a real, or else 0 */
json_t *jsonx_first(const json_t *root, const char *path); /* of an array */

/* Takes 12.0 for 12, as does jsonx_integer. False, leaving `integer` alone, if it is no such. */
bool jsonx_to_integer(const json_t *value, int64_t *integer);

/* Of a Kubernetes object, or NULL. Their keys have dots, so no path can name them. */
const char *jsonx_label(const json_t *object, const char *key);
const char *jsonx_annotation(const json_t *object, const char *key);

/* The condition of this type, or NULL; with jsonx_condition_true, only if its status is True. */
const json_t *jsonx_condition(const json_t *root, const char *type);
const json_t *jsonx_condition_true(const json_t *root, const char *type);

/* TIME_UNSET unless it is from 1970 to 9999. Any other could not be written back: the API server
 * would refuse the whole receipt that it was copied to. */
instant_ms jsonx_time(const json_t *root, const char *path);
instant_ms jsonx_to_time(const json_t *value);

/* New references, for json_pack's "o*", which leaves out the key of a NULL. */
json_t *jsonx_text(const char *text);      /* any bytes, made valid UTF-8; NULL for NULL */
json_t *jsonx_instant(instant_ms instant); /* NULL for TIME_UNSET and TIME_NEVER */

/* Takes `value`, and makes the objects that are missing on the way to it. */
void jsonx_set(json_t *root, const char *path, json_t *value);

/* Sorts an array in place. `compare` is given pointers to `json_t *`. */
void jsonx_sort(json_t *array, int (*compare)(const void *, const void *));
