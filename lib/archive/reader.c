#include "archive/reader.h"

#include "archive/mark.h"
#include "archive/quota.h"
#include "archive/seen.h"

/* Far enough back to meet the quota of every writer that was running. */
#define LOOK_BACK_MS (2 * ARCHIVE_QUOTA_RESTATED_MS)

struct held {
    char *text; /* takes a tenth of the memory */
    char *source;
    size_t line;
};

struct archive_reader {
    struct archive_handlers handlers;
    struct archive_seen delivered, waiting;
    LIST(struct held) held;     /* those that wait */
    struct archive_place place; /* of the record in hand */
    size_t met;                 /* records of this source */
    bool knows_quota;           /* this source has told what was in force at `since` */
};

struct archive_reader *archive_reader_new(const struct archive_handlers *handlers)
{
    struct archive_reader *reader = mem_alloc(1, sizeof(*reader));

    reader->handlers = *handlers;
    return reader;
}

void archive_reader_free(struct archive_reader *reader)
{
    if (!reader)
        return;
    archive_seen_clear(&reader->delivered);
    archive_seen_clear(&reader->waiting);
    LIST_EACH(held, &reader->held) {
        free(held->text);
        free(held->source);
    }
    free(reader->held.items);
    free(reader);
}

static bool is_new(struct archive_seen *seen, const json_t *record)
{
    AUTO_FREE char *identity = archive_identity_of(record);

    return archive_seen_add(seen, identity);
}

static bool deliver(struct archive_reader *reader, void (*handler)(void *, json_t *),
                    json_t *record)
{
    if (!handler || !is_new(&reader->delivered, record))
        return false;
    handler(reader->handlers.context, record);
    return true;
}

void archive_reader_offer(struct archive_reader *reader, json_t *record)
{
    if (archive_kind_of(record) == ARCHIVE_QUOTA_RECORD) {
        reader->knows_quota |= jsonx_time(record, "spec.time") <= reader->handlers.since;
        deliver(reader, reader->handlers.on_quota, record);
    } else if (!archive_is_receipt(record)) {
        return;
    } else if (!archive_is_open(record) && archive_change_of(record) == ARCHIVE_UNCHANGED) {
        deliver(reader, reader->handlers.on_receipt, record);
    } else if (is_new(&reader->waiting, record)) {
        LIST_ADD(&reader->held, {mem_check(json_dumps(record, JSON_COMPACT)),
                                 mem_strdup(reader->place.source), reader->place.line});
    }
}

struct archive_place archive_reader_place(const struct archive_reader *reader)
{
    return reader->place;
}

static void on_record(void *context, struct archive_place place, json_t *record)
{
    struct archive_reader *reader = context;

    reader->place = place;
    reader->met++;
    archive_reader_offer(reader, record);
    reader->place = (struct archive_place){0};
}

static void on_problem(void *context, const char *problem)
{
    const struct archive_handlers *handlers = &((struct archive_reader *)context)->handlers;

    if (handlers->on_problem)
        handlers->on_problem(handlers->context, problem);
}

static bool on_segment(const struct archive_walk *walk, const char *path UNUSED,
                       const struct archive_name *name UNUSED, const json_t *header, bool intact)
{
    const struct archive_reader *reader = walk->context;
    instant_ms sealed_at = intact ? jsonx_time(header, "spec.sealedAt") : TIME_UNSET;

    return !reader->knows_quota || !sealed_at || sealed_at >= reader->handlers.since - LOOK_BACK_MS;
}

bool archive_reader_read(struct archive_reader *reader, const char *location, struct error *error)
{
    reader->knows_quota = false;
    reader->met = 0;
    return archive_walk(&(struct archive_walk){on_record, on_problem, on_segment, reader, 0},
                        location, error);
}

bool archive_reader_was_empty(const struct archive_reader *reader)
{
    return !reader->met;
}

void archive_reader_finish(struct archive_reader *reader)
{
    LIST_EACH(held, &reader->held) {
        AUTO_FREE char *text = held->text, *source = held->source;
        json_auto_t *receipt = mem_check(json_loads(text, JSON_ALLOW_NUL, NULL));

        reader->place = (struct archive_place){source, held->line};
        /* It goes unnamed, since the report may be for another tenant. */
        if (deliver(reader, reader->handlers.on_receipt, receipt) &&
            archive_change_of(receipt) == ARCHIVE_EDITED)
            archive_complain(&(struct archive_walk){.on_problem = on_problem, .context = reader},
                             (struct archive_place){jsonx_string(receipt, "metadata.uid"), 0},
                             "the receipt with this uid was edited after it was archived, and the "
                             "archived version was not read");
    }
    reader->place = (struct archive_place){0};
    reader->held.count = 0;
}
