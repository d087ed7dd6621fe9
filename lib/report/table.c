#include "report/table.h"

#include "base/compare.h"
#include "base/text.h"
#include "report/html.h"

#include <ctype.h>

#define COLUMN_GAP 3

static bool is_numeric(const struct report_column *column)
{
    return column->form != REPORT_PLAIN && column->form != REPORT_TEXT &&
           column->form != REPORT_TIME;
}

/* A NULL row is the headings. */
static char *text_cell(const struct report_column *column, const json_t *row)
{
    CLEANUP(arena_clear) struct arena arena = {0};
    char *text = text_printable(
        row ? report_spell(&arena, column->form, jsonx_at(row, column->path)) : column->heading,
        SIZE_MAX);

    for (char *at = text; !row && *at; at++)
        *at = (char)toupper((unsigned char)*at);
    return text;
}

static int characters_in(const char *text)
{
    int count = 0;

    for (; *text; text++)
        count += (*text & 0xc0) != 0x80;
    return count;
}

static void widen(int *widths, const struct report_column *columns, size_t count, const json_t *row)
{
    for (size_t i = 0; i < count; i++) {
        AUTO_FREE char *text = text_cell(&columns[i], row);

        widths[i] = GREATER(widths[i], characters_in(text));
    }
}

static void print_text_row(FILE *out, const int *widths, const struct report_column *columns,
                           size_t count, const json_t *row)
{
    int owed = 0;

    for (size_t i = 0; i < count; i++) {
        AUTO_FREE char *text = text_cell(&columns[i], row);
        int spare = widths[i] - characters_in(text), before = is_numeric(&columns[i]) ? spare : 0;

        fprintf(out, "%*s%s", owed + before, "", text);
        owed = spare - before + COLUMN_GAP;
    }
    fputc('\n', out);
}

void report_table_print(FILE *out, const struct report_column *columns, size_t count,
                        const json_t *rows, const json_t *total)
{
    AUTO_FREE int *widths = mem_alloc(count, sizeof(*widths));

    widen(widths, columns, count, NULL);
    widen(widths, columns, count, total);
    JSON_EACH(row, rows)
        widen(widths, columns, count, row);
    print_text_row(out, widths, columns, count, NULL);
    JSON_EACH(row, rows)
        print_text_row(out, widths, columns, count, row);
    if (total)
        print_text_row(out, widths, columns, count, total);
}

void report_table_text(FILE *out, const struct report_table *table, const json_t *rows,
                       const json_t *total)
{
    size_t count = 0;

    if (!json_array_size(rows))
        return;
    while (table->columns[count].heading)
        count++;
    fputc('\n', out);
    text_line(out, "%s", table->title);
    report_table_print(out, table->columns, count, rows, total);
}

static const char *style_of(const struct report_column *column, const json_t *value)
{
    if (!is_numeric(column))
        return "text";
    if (json_is_string(value) || json_is_null(value))
        return "number";
    if (json_number_value(value) == 0)
        return "number none";
    return column->is_bad ? "number bad" : "number";
}

static void print_html_row(FILE *out, const struct report_column *columns, const json_t *row)
{
    CLEANUP(arena_clear) struct arena arena = {0};

    html_print(out, "<tr>");
    for (const struct report_column *column = columns; column->heading; column++) {
        const json_t *value = jsonx_at(row, column->path);

        html_print(out, "<td class=\"%s\" data-label=\"%s\">%s</td>", style_of(column, value),
                   column->heading, report_spell(&arena, column->form, value));
    }
    html_print(out, "</tr>\n");
}

void report_table_html(FILE *out, const struct report_table *table, const json_t *rows,
                       const json_t *total)
{
    if (!json_array_size(rows))
        return;
    html_print(out, "<section id=\"%s\">\n<h2>%s</h2>\n", table->id, table->title);
    if (table->about)
        html_print(out, "<p class=\"about\">%s</p>\n", table->about);
    html_print(out, "<div class=\"scroll\"><table>\n<thead><tr>");
    for (const struct report_column *column = table->columns; column->heading; column++)
        html_print(out, "<th scope=\"col\" class=\"%s\">%s</th>",
                   is_numeric(column) ? "number" : "text", column->heading);
    html_print(out, "</tr></thead>\n<tbody>\n");
    JSON_EACH(row, rows)
        print_html_row(out, table->columns, row);
    html_print(out, "</tbody>\n");
    if (total) {
        html_print(out, "<tfoot>");
        print_html_row(out, table->columns, total);
        html_print(out, "</tfoot>\n");
    }
    html_print(out, "</table></div>\n</section>\n");
}
