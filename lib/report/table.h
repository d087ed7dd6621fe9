/* A table over an array of JSON objects, described once for a terminal and for a page. */
#pragma once

#include "report/spell.h"

#include <stdio.h>

struct report_column {
    const char *heading; /* NULL ends a table's columns */
    const char *path;    /* in each row */
    enum report_form form;
    bool is_bad;  /* the page marks a number above 0 */
    bool is_rare; /* a table by class leaves it out if its total is 0 */
};

/* clang-format off */
#define COLUMNS(...) ((const struct report_column[]){__VA_ARGS__, {0}})
#define COLUMN(form, heading, path) {heading, path, REPORT_##form, false, false}
#define BAD_COLUMN(heading, path) {heading, path, REPORT_COUNT, true, false}
#define RARE_COLUMN(heading, path) {heading, path, REPORT_COUNT, false, true}
/* clang-format on */

struct report_table {
    const char *id; /* the page's anchor */
    const char *title;
    const char *about; /* for the page: how to read it; optional */
    const struct report_column *columns;
};

/* Aligns the rows under their headings, with no title. `total` is as below. */
void report_table_print(FILE *out, const struct report_column *columns, size_t count,
                        const json_t *rows, const json_t *total);

/* `total` is a last row, or NULL. Both print nothing if there are no rows. */
void report_table_text(FILE *out, const struct report_table *table, const json_t *rows,
                       const json_t *total);
void report_table_html(FILE *out, const struct report_table *table, const json_t *rows,
                       const json_t *total);
