#include "base/text.h"
#include "report/headlines.h"
#include "report/tables.h"

#define MOST_MISSES 10

static void print_misses(FILE *out, const json_t *summary, struct arena *arena)
{
    static const struct report_column columns[] = {
        COLUMN(TIME, "Promised by", "promisedStart"),
        COLUMN(TEXT, "Namespace", "namespace"),
        COLUMN(TEXT, "Job", "job"),
        COLUMN(TEXT, "Class", "class"),
        COLUMN(SECONDS, "Late", "lateSeconds"),
        COLUMN(TEXT, "Owner", "owner"),
        COLUMN(TEXT, "Cause", "reason"),
        {0},
    };
    json_auto_t *rows = json_array();

    JSON_EACH(miss, jsonx_at(summary, "misses"))
        if (miss_index < MOST_MISSES)
            json_array_append(rows, miss);
    report_table_text(out, &(struct report_table){.title = "Misses", .columns = columns}, rows,
                      NULL);

    const char *left_out = report_misses_left_out(summary, json_array_size(rows), arena);
    if (left_out && json_array_size(rows))
        fprintf(out, "%s The page and the JSON have more.\n", left_out);
}

void report_text(FILE *out, const json_t *summary, unsigned parts)
{
    CLEANUP(arena_clear) struct arena arena = {0};
    report_headlines headlines = report_list_headlines(summary, &arena);

    text_line(out, "%s", report_scope(summary, &arena));
    fputs(headlines.count ? "\n" : "No receipts in this period.\n", out);
    LIST_EACH(headline, &headlines)
        text_line(out, "%-20s %12s   %s", headline->title, headline->value, headline->detail);
    report_tables(out, summary, parts, report_table_text);
    if (parts & REPORT_PROMISES)
        print_misses(out, summary, &arena);
}
