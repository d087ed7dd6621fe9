#include "receipt/quota_spans.h"

#include "base/compare.h"
#include "base/json.h"
#include "receipt/json.h"
#include "receipt/schema_table.h"

#define MOST_SPANS 100

/* clang-format off */
#define RECORD struct quota_span
static const struct receipt_schema span_schema = SCHEMA(
    PLAIN(TIME, "from", from),
    PLAIN(TIME, "until", until));
#undef RECORD

#define RECORD struct quota_spans
const struct receipt_schema quota_spans_schema = SCHEMA(
    ITEMS(span_schema, "priced", priced));
#undef RECORD
/* clang-format on */

/* Returns the open one, if any. */
static struct quota_span *read_spans(const char *text, struct quota_spans *spans,
                                     struct arena *arena)
{
    json_auto_t *json = json_loads(text ?: "", 0, NULL);

    receipt_from_json(&quota_spans_schema, spans, json, arena);
    return spans->priced.count && !LIST_LAST(&spans->priced)->until ? LIST_LAST(&spans->priced)
                                                                    : NULL;
}

bool quota_spans_are_open(const char *text)
{
    CLEANUP(arena_clear) struct arena arena = {0};
    struct quota_spans spans;

    return read_spans(text, &spans, &arena) != NULL;
}

char *quota_spans_toggle(const char *text, instant_ms time)
{
    CLEANUP(arena_clear) struct arena arena = {0};
    struct quota_spans spans;
    struct quota_span *open = read_spans(text, &spans, &arena);

    if (open)
        open->until = GREATER(open->from, time_whole_second(time));
    else
        ARENA_ADD(&arena, &spans.priced, {.from = time_whole_second(time)});
    for (; spans.priced.count > MOST_SPANS; spans.priced.count--, spans.priced.items++)
        spans.priced.items[1].from = spans.priced.items[0].from;

    json_auto_t *json = receipt_to_json(&quota_spans_schema, &spans, false);
    return mem_check(json_dumps(json, JSON_COMPACT));
}
