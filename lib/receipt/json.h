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

/* The terms that were read last, which most receipts repeat. All zeroes is an empty one. */
struct receipt_memo {
    struct receipt_memo_entry {
        json_t *json;
        const struct policy_class *terms;
        struct arena arena;
    } entries[16];
    size_t next;
};

void receipt_memo_clear(struct receipt_memo *memo);

/* As receipt_read(), but the record's terms are the memo's, and last only until its next use. */
bool receipt_read_many(const struct receipt_schema *schema, void *record, const json_t *object,
                       struct arena *arena, struct receipt_memo *memo, struct error *error);

/* As receipt_read(), for the controller, which must go on with what it can read. */
void receipt_from_json(const struct receipt_schema *schema, void *record, const json_t *object,
                       struct arena *arena);
