/* When a cohort's quota had a price. This is kept apart from its quota log, in an annotation of the
 * cohort's state, so that an invoice can tell a log that was lost from a time that was free. */
#pragma once

#include "receipt/schema.h"

#define QUOTA_SPANS_ANNOTATION "reclaimd.io/quota-priced"

struct quota_span {
    instant_ms from;  /* the time of a change in the log that has a price */
    instant_ms until; /* unset while it lasts */
};

struct quota_spans {
    LIST(struct quota_span) priced; /* oldest first */
};

extern const struct receipt_schema quota_spans_schema;

/* Each takes the annotation's text, and takes one that is NULL or unreadable to have no span. */

bool quota_spans_are_open(const char *text);

/* The next text, for the caller to free. The last span ends at `time` if it is open, and otherwise
 * a new one begins then. Of very many, the oldest are joined. */
char *quota_spans_toggle(const char *text, instant_ms time);
