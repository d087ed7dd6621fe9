/* Each receipt's fields, described once, so that comparing, copying, encoding and decoding cannot
 * disagree. The chart's CRDs list the same paths. */
#pragma once

#include "receipt/names.h"
#include "receipt/receipt.h"

enum receipt_type {
    FIELD_TEXT,
    FIELD_TEXTS,
    FIELD_TIME,
    FIELD_COUNT,  /* left out when 0 */
    FIELD_NUMBER, /* left out when RECEIPT_NO_NUMBER */
    FIELD_SPAN,   /* a FIELD_NUMBER of seconds or milliseconds, so clamped when it is read */
    FIELD_QUANTITY,
    FIELD_ENUM,
    FIELD_TERMS,
    FIELD_LIST,
};

struct receipt_field {
    const char *path;
    enum receipt_type type;
    size_t offset;
    const struct receipt_names *names; /* FIELD_ENUM */
    const struct receipt_schema *item; /* FIELD_LIST */
};

struct receipt_schema {
    const struct receipt_field *fields;
    size_t count;
    size_t size;
};

/* Neither has `open`, which is a label. */
extern const struct receipt_schema receipt_start_schema, receipt_reclaim_schema;

extern const struct receipt_schema receipt_amount_schema;

/* What any FIELD_LIST is, whatever its items. */
struct __attribute__((may_alias)) receipt_list {
    char *items;
    size_t count;
};

#define RECEIPT_FIELD(type, record, field) \
    (*(__typeof__(type) *)((char *)(record) + (field)->offset))

bool receipt_equal(const struct receipt_schema *schema, const void *a, const void *b);

/* Moves all that `record` points to into `arena`. */
void receipt_adopt(const struct receipt_schema *schema, void *record, struct arena *arena);
