/* Takes one file or segment apart into records. */
#include "archive/walk.h"
#include "base/text.h"
#include "http/buffer.h"

#include <inttypes.h>
#include <string.h>

#define WHITE_SPACE " \t\r\n"

/* A value is kept whole until it ends. */
#define MOST_ENTRY_BYTES ((size_t)256 << 20)

void archive_complain(const struct archive_walk *walk, struct archive_place place,
                      const char *format, ...)
{
    if (!walk->on_problem)
        return;
    AUTO_FREE char *what = MEM_FORMAT(format);
    AUTO_FREE char *problem = place.line ? mem_printf("%s:%zu: %s", place.source, place.line, what)
                                         : mem_printf("%s: %s", place.source, what);
    AUTO_FREE char *printable = text_printable(problem, SIZE_MAX);
    walk->on_problem(walk->context, printable);
}

/* A key that is there twice could show a person one value and the seal another. */
static json_t *parse(const struct archive_walk *walk, struct archive_entry entry)
{
    size_t flags = JSON_REJECT_DUPLICATES | (entry.is_item ? JSON_DECODE_ANY : 0);
    json_error_t why;
    json_t *value =
        (walk->is_quick ? jsonx_load : json_loadb)(entry.text.data, entry.text.size, flags, &why);

    if (value)
        return value;
    entry.place.line += why.line > 1 && why.column > 0 ? (size_t)why.line - 1 : 0;
    archive_complain(walk, entry.place, "torn line, at byte %zu: %s",
                     entry.offset + (size_t)why.position, why.text);
    return NULL;
}

/* The fields by which a record is picked for a tenant, or known to be open. Were one of them taken
 * as absent, the record would go to the wrong reader or to none, and nobody would look inside. */
static const char *unreadable_heading(const json_t *record)
{
    static const struct {
        const char *path;
        json_type type;
    } headings[] = {
        {"metadata.namespace", JSON_STRING},
        {"metadata.name", JSON_STRING},
        {"metadata.labels", JSON_OBJECT},
        {"metadata.annotations", JSON_OBJECT},
        {"spec", JSON_OBJECT},
        {"spec.cohort", JSON_STRING},
        {"spec.clusterQueue", JSON_STRING},
        {"spec.account", JSON_STRING},
    };

    for (size_t i = 0; i < COUNT_OF(headings); i++) {
        const json_t *value = jsonx_at(record, headings[i].path);

        if (value && !json_is_null(value) && json_typeof(value) != headings[i].type)
            return headings[i].path;
    }
    return NULL;
}

void archive_walk_entry(const struct archive_walk *walk, const struct archive_entry *entry)
{
    json_auto_t *value = parse(walk, *entry);
    const char *heading = unreadable_heading(value);

    if (!value)
        return;
    if (archive_kind_of(value) == ARCHIVE_NO_RECORD)
        archive_complain(walk, entry->place, "this is no receipt");
    else if (heading)
        archive_complain(walk, entry->place, "%s is of the wrong type, so the record is left out",
                         heading);
    else
        walk->on_record(walk->context, entry->place, value);
}

static void hand_over(const struct archive_walk *walk, const struct archive_entry *entry)
{
    if (walk->on_entry)
        walk->on_entry(walk->context, entry);
    else
        archive_walk_entry(walk, entry);
}

/* Whether the text is an array or a List, and sound but for what is inside its items. */
static bool find_items(struct json_span text, json_spans *items)
{
    struct json_span array = json_span_trim(text);

    if (array.size && *array.data == '[')
        return json_span_items(array, items);
    if (!memmem(text.data, text.size, "\"items\"", strlen("\"items\"")))
        return false;
    array = json_span_member(text, "items");
    if (!json_span_items(array, items))
        return false;

    AUTO_FREE struct http_buffer rest = {0};
    size_t inside = (size_t)(array.data - text.data) + 1, after = inside + array.size - 2;
    http_buffer_add(&rest, text.data, inside);
    http_buffer_add(&rest, text.data + after, text.size - after);

    json_auto_t *list = json_loadb(rest.data, rest.size, JSON_REJECT_DUPLICATES, NULL);
    return text_ends_with(jsonx_string(list, "kind") ?: "", "List");
}

static size_t count_lines(const char *at, const char *end)
{
    size_t count = 0;

    for (; (at = memchr(at, '\n', (size_t)(end - at))); at++)
        count++;
    return count;
}

static void read_value(const struct archive_walk *walk, struct archive_place place, size_t offset,
                       const char *text, size_t size)
{
    struct archive_entry entry = {place, offset, {text, size}, false};
    AUTO_LIST json_spans items = {0};

    if (!find_items(entry.text, &items)) {
        hand_over(walk, &entry);
        return;
    }
    LIST_EACH(item, &items) {
        place.line += count_lines(entry.text.data, item->data);
        entry = (struct archive_entry){place, offset + (size_t)(item->data - text), *item, true};
        hand_over(walk, &entry);
    }
}

static bool is_only(const char *line, const char *brackets)
{
    return line[0] && strchr(brackets, line[0]) && !line[1 + strspn(line + 1, WHITE_SPACE)];
}

struct input {
    FILE *file;
    size_t at, size;
    char block[16 * 1024];
};

/* False at the file's end. */
static bool has_more(struct input *input)
{
    if (input->at == input->size) {
        input->size = fread(input->block, 1, sizeof(input->block), input->file);
        input->at = 0;
    }
    return input->size;
}

static bool is_indented_next(struct input *input)
{
    return has_more(input) && (input->block[input->at] == ' ' || input->block[input->at] == '\t');
}

static size_t line_length(const char *data, size_t size)
{
    const char *end = memchr(data, '\n', size);

    return end ? (size_t)(end - data) + 1 : size;
}

/* Adds the next line to `entry`, unless that grows too large first. False at the file's end. */
static bool add_line(struct input *input, struct http_buffer *entry)
{
    size_t before = entry->size;

    for (bool whole = false; !whole && entry->size <= MOST_ENTRY_BYTES && has_more(input);) {
        size_t length = line_length(input->block + input->at, input->size - input->at);

        http_buffer_add(entry, input->block + input->at, length);
        input->at += length;
        whole = input->block[input->at - 1] == '\n';
    }
    return entry->size > before;
}

bool archive_walk_file(const struct archive_walk *walk, FILE *file, const char *source,
                       struct error *error)
{
    struct archive_place place = {source, 0};
    struct input input = {.file = file};
    AUTO_FREE struct http_buffer entry = {0};
    size_t offset = 0, number = 0;

    for (size_t start = 0; add_line(&input, &entry); start = entry.size) {
        if (!number++ && text_starts_with(entry.data, TEXT_BOM)) {
            offset = strlen(TEXT_BOM);
            entry.size -= offset;
            memmove(entry.data, entry.data + offset, entry.size + 1);
        }
        if (!start)
            place.line = number;
        if (entry.size > MOST_ENTRY_BYTES)
            return error_set(error,
                             "%s:%zu: the value that begins here is larger than the limit of "
                             "%zu MiB; give a receipt a line, as `kubectl reclaim export` does",
                             source, place.line, MOST_ENTRY_BYTES >> 20);

        const char *line = entry.data + start;
        if (start ? !is_only(line, "}]") : is_only(line, "{[") && is_indented_next(&input))
            continue;
        if (strspn(entry.data, WHITE_SPACE) < entry.size)
            read_value(walk, place, offset, entry.data, entry.size);
        offset += entry.size;
        entry.size = 0;
    }
    if (ferror(file) || !feof(file))
        return error_errno(error, "cannot read %s", source);
    if (entry.size)
        read_value(walk, place, offset, entry.data, entry.size);
    return true;
}

/* Whoever changes a segment can also give it a new name, but not a new header. */
static void check_header(const struct archive_walk *walk, struct archive_place place,
                         const struct archive_name *name, const json_t *header, const char *rest,
                         size_t size)
{
    int64_t sequence = jsonx_integer(header, "spec.sequence", 0);

    if (sequence != archive_name_sequence(name))
        archive_complain(walk, place, "its header says that it is segment %" PRId64, sequence);
    if (!text_equal(jsonx_string(header, "spec.digest"), digest_of(rest, size).text))
        archive_complain(walk, place,
                         "its lines are not the %" PRId64 " that its header vouches for",
                         jsonx_integer(header, "spec.records", 0));
}

bool archive_walk_segment(const struct archive_walk *walk, const char *path,
                          const struct archive_name *name, const char *data, size_t size)
{
    struct archive_place whole = {path, 0}, place = {path, 1};
    struct archive_name actual = archive_name_of(archive_name_sequence(name), data, size);
    bool intact = !archive_name_compare(name, &actual);
    size_t at = line_length(data, size);

    if (!intact)
        archive_complain(walk, whole, "its bytes do not match its name: it was changed or cut");

    json_auto_t *first = parse(walk, (struct archive_entry){place, .text = {data, at}});
    const json_t *header = archive_kind_of(first) == ARCHIVE_SEGMENT_HEADER ? first : NULL;
    int64_t format = jsonx_integer(header, "spec.format", 0);

    if (intact && format > ARCHIVE_FORMAT) {
        archive_complain(walk, whole,
                         "it has format %" PRId64 ", and needs a later version to read", format);
        return true;
    }
    if (walk->on_segment && !walk->on_segment(walk, path, name, header, intact))
        return false;
    if (first && !header) {
        archive_complain(walk, place, "this is no segment's header");
        at = archive_is_receipt(first) ? 0 : at;
        place.line = at ? 1 : 0;
    } else if (header && intact) {
        check_header(walk, whole, name, header, data + at, size - at);
    }
    for (size_t length; at < size; at += length) {
        length = line_length(data + at, size - at);
        place.line++;
        read_value(walk, place, at, data + at, length);
    }
    return true;
}
