/* Receipts to and from their `spec` and `status`. */
#pragma once

#include "receipt/schema.h"

#include <jansson.h>

/* A new reference. As a merge patch, it has null for all that is not recorded, and so leaves alone
 * only the fields that this version does not know. */
json_t *receipt_to_json(const struct receipt_schema *schema, const void *record, bool as_patch);

/* Fills every field of `record`, with strings and lists in `arena`. What is missing or null reads
 * as not recorded. So does what is malformed, but then it fails, and names such a field. */
bool receipt_read(const struct receipt_schema *schema, void *record, const json_t *object,
                  struct arena *arena, struct error *error);

/* The same for the controller, which must go on with what it can read. */
void receipt_from_json(const struct receipt_schema *schema, void *record, const json_t *object,
                       struct arena *arena);
