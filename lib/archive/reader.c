#include "archive/reader.h"

#include "archive/mark.h"
#include "archive/quota.h"
#include "archive/seen.h"
#include "receipt/receipt.h"

/* Far enough back to meet the quota of every writer that was running. */
#define LOOK_BACK_MS (2 * ARCHIVE_QUOTA_RESTATED_MS)

/* As text, which takes a tenth of the memory. */
struct held {
    struct archive_entry entry; /* owns its source and its text */
    bool is_judged;             /* it has been parsed before */
};

struct archive_reader {
    struct archive_handlers handlers;
    struct archive_seen delivered, waiting;
    LIST(struct held) held;     /* those that wait */
    struct archive_place place; /* of the record in hand */
    struct json_span text;      /* likewise; empty if it was offered */
    size_t met;                 /* records of this source */
    bool knows_quota;           /* this source has told what was in force at `since` */
};

static void held_clear(struct held *held)
{
    free((char *)held->entry.text.data);
    free((char *)held->entry.place.source);
}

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
    LIST_EACH(held, &reader->held)
        held_clear(held);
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

/* Takes the entry's text. */
static void hold(struct archive_reader *reader, struct archive_entry entry, bool is_judged)
{
    entry.place.source = mem_strdup(entry.place.source);
    LIST_ADD(&reader->held, {entry, is_judged});
}

void archive_reader_offer(struct archive_reader *reader, json_t *record)
{
    if (archive_kind_of(record) == ARCHIVE_QUOTA_RECORD) {
        reader->knows_quota |= jsonx_time(record, "spec.time") <= reader->handlers.since;
        deliver(reader, reader->handlers.on_quota, record);
    } else if (!archive_is_receipt(record)) {
        return;
    } else if (!archive_is_open(record) &&
               archive_change_in(record, reader->text) == ARCHIVE_UNCHANGED) {
        deliver(reader, reader->handlers.on_receipt, record);
    } else if (is_new(&reader->waiting, record)) {
        char *text = mem_check(json_dumps(record, JSON_COMPACT));

        hold(reader, (struct archive_entry){reader->place, .text = {text, strlen(text)}}, true);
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

/* One that is open is not parsed until the finish, which saves doing it twice. */
static void on_entry(void *context, const struct archive_entry *entry)
{
    struct archive_reader *reader = context;
    struct json_span labels = json_span_member(json_span_member(entry->text, "metadata"), "labels");

    if (json_span_member(labels, RECEIPT_OPEN_LABEL).size) {
        struct archive_entry copy = *entry;

        copy.text.data =
            memcpy(mem_resize(NULL, copy.text.size, 1), copy.text.data, copy.text.size);
        hold(reader, copy, false);
        reader->met++;
        return;
    }
    reader->text = entry->text;
    archive_walk_entry(
        &(struct archive_walk){on_record, on_problem, .context = reader, .is_quick = true}, entry);
    reader->text = (struct json_span){0};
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
    return archive_walk(
        &(struct archive_walk){NULL, on_problem, on_segment, reader, .on_entry = on_entry},
        location, error);
}

bool archive_reader_was_empty(const struct archive_reader *reader)
{
    return !reader->met;
}

static void on_held(void *context, struct archive_place place, json_t *record)
{
    struct archive_reader *reader = context;

    reader->place = place;
    if (!archive_is_receipt(record))
        archive_reader_offer(reader, record);
    else if (deliver(reader, reader->handlers.on_receipt, record) &&
             archive_change_of(record) == ARCHIVE_EDITED)
        /* It goes unnamed, since the report may be for another tenant. */
        archive_complain(&(struct archive_walk){.on_problem = on_problem, .context = reader},
                         (struct archive_place){jsonx_string(record, "metadata.uid"), 0},
                         "the receipt with this uid was edited after it was archived, and the "
                         "archived version was not read");
    reader->place = (struct archive_place){0};
}

void archive_reader_finish(struct archive_reader *reader)
{
    struct archive_walk walk = {on_held, on_problem, .context = reader, .is_quick = true};

    LIST_EACH(held, &reader->held) {
        struct json_span text = held->entry.text;
        json_auto_t *judged =
            held->is_judged ? mem_check(jsonx_load(text.data, text.size, JSON_ALLOW_NUL, NULL))
                            : NULL;

        if (judged)
            on_held(reader, held->entry.place, judged);
        else
            archive_walk_entry(&walk, &held->entry);
        held_clear(held);
    }
    reader->held.count = 0;
}
