#include "report/invoice.h"

#include "base/json.h"
#include "report/csv.h"

struct column {
    const char *heading, *key;
    bool is_number, is_for_items; /* which alone have it */
};

/* A new one goes last, since scripts count them. */
static const struct column columns[] = {
    {"from", .key = "from"},
    {"to", .key = "to"},
    {"account", .key = "account"},
    {"cluster_queue", .key = "clusterQueue"},
    {"class", .key = "class"},
    {"mode", .key = "mode"},
    {"item", .key = "item"},
    {"seconds", "seconds", .is_number = true},
    {"unit", .key = "unit"},
    {"unit_seconds", "unitSeconds", .is_number = true},
    {"currency", .key = "currency"},
    {"amount", "amount", .is_number = true},
    {"per_hour", "perHour", .is_number = true, .is_for_items = true},
    {"namespace", "namespace", .is_for_items = true},
    {"job_kind", "jobKind", .is_for_items = true},
    {"job", "job", .is_for_items = true},
    {"receipt", "receipt", .is_for_items = true},
    {"uid", "uid", .is_for_items = true},
    {"flavor", .key = "flavor"},
};

enum row_kind { SUM, ITEM };

/* A NULL row is the headings. */
static void print_row(FILE *out, const json_t *row, enum row_kind kind)
{
    struct csv_cell cells[COUNT_OF(columns)];
    size_t count = 0;

    for (const struct column *column = columns; column < columns + COUNT_OF(columns); column++)
        if (kind == ITEM || !column->is_for_items)
            cells[count++] = (struct csv_cell){
                row ? jsonx_string(row, column->key) : column->heading, column->is_number};
    csv_print_row(out, cells, count);
}

void report_invoice(FILE *out, const json_t *summary)
{
    print_row(out, NULL, SUM);
    JSON_EACH(line, jsonx_at(summary, "bills.lines")) {
        json_auto_t *row = json_copy(line);

        json_object_set(row, "from", jsonx_at(summary, "from"));
        json_object_set(row, "to", jsonx_at(summary, "to"));
        print_row(out, row, SUM);
    }
}

void report_invoice_item_headings(FILE *out)
{
    print_row(out, NULL, ITEM);
}

void report_invoice_item(FILE *out, const json_t *item)
{
    print_row(out, item, ITEM);
}
