/* Figures as people read them. Results are in `arena`, or borrowed from the value. */
#pragma once

#include "base/arena.h"
#include "base/json.h"

enum report_form {
    REPORT_PLAIN, /* a string or an integer as it is; anything else is "-" */
    REPORT_TEXT,
    REPORT_COUNT,   /* 12,345 */
    REPORT_AMOUNT,  /* 1,234.5, with more places if it is small */
    REPORT_PERCENT, /* 99.5%; only all is 100%, and only none is 0% */
    REPORT_SECONDS, /* 1m30s */
    REPORT_MONEY,   /* an exact decimal in a string, with its thousands marked */
    REPORT_CENTS,   /* the same, rounded to two places */
    REPORT_TIME,    /* 2027-03-01 09:00:00, from RFC 3339 */
};

/* A value in words. null is "Unknown"; a missing one does not apply, and is "-". */
const char *report_spell(struct arena *arena, enum report_form form, const json_t *value);
const char *report_spell_number(struct arena *arena, enum report_form form, double number);
const char *report_spell_time(struct arena *arena, instant_ms instant);

/* That of the value at a path. */
#define REPORT_SPELL(arena, form, root, path) \
    report_spell(arena, REPORT_##form, jsonx_at(root, path))
