/* A report as one HTML file, which loads nothing and has no scripts. `summary` is what
 * report_finish() gave. A page of other content is made from the parts:
 *
 *     report_page_begin(out, "Start promises", summary);
 *     report_table_html(...), or <section><h2>...</h2>...</section> through html_print()
 *     report_page_end(out, summary);
 */
#pragma once

#include "report/svg.h"

#include <jansson.h>
#include <stdio.h>

void report_page(FILE *out, const json_t *summary);

/* The head, the style, the title, the period, and any problems. */
void report_page_begin(FILE *out, const char *title, const json_t *summary);

/* The notes. */
void report_page_end(FILE *out, const json_t *summary);

/* style.c: the page's style sheet. */
extern const char report_style[];

/* plot.c: the report's main plot: utilization against nominal quota, and promises kept and missed.
 */

/* One <svg> element with its legend, which is also a whole SVG file. */
svg_drawer report_plot;
