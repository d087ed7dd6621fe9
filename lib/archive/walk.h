/* Visits every record of a source, repeats included, and reports damage without stopping. It checks
 * all that can be checked with no key. archive/reader.h and archive/verify.h build on it. */
#pragma once

#include "archive/record.h"
#include "archive/store.h"

#include <stdio.h>

struct archive_place {
    const char *source;
    size_t line; /* from 1; 0 for the source as a whole */
};

/* One record's text, not yet judged. */
struct archive_entry {
    struct archive_place place;
    size_t offset; /* in its source */
    struct json_span text;
    bool is_item; /* of a List */
};

struct archive_walk {
    void (*on_record)(void *context, struct archive_place place, json_t *record);
    void (*on_problem)(void *context, const char *problem); /* optional */
    /* Optional. Comes before a segment's records; false ends the walk. `header` is NULL if it is
     * unreadable, and `intact` says whether the bytes match the name. */
    bool (*on_segment)(const struct archive_walk *walk, const char *path,
                       const struct archive_name *name, const json_t *header, bool intact);
    void *context;
    int64_t first; /* segments before this one are neither read nor missed */
    /* Optional. Gets each entry, and calls archive_walk_entry() on it, then or later. */
    void (*on_entry)(void *context, const struct archive_entry *entry);
    bool is_quick; /* parses with jsonx_load(); what checks seals relies on jansson alone */
};

/* For any location of archive_reader_read. A store is walked from new to old. */
bool archive_walk(const struct archive_walk *walk, const char *location, struct error *error);

/* JSON Lines, or indented values one after another. A List or an array stands for its items. */
bool archive_walk_file(const struct archive_walk *walk, FILE *file, const char *source,
                       struct error *error);

/* False if on_segment ended the walk. */
bool archive_walk_segment(const struct archive_walk *walk, const char *path,
                          const struct archive_name *name, const char *data, size_t size);

/* Parses it, and calls on_record or on_problem. */
void archive_walk_entry(const struct archive_walk *walk, const struct archive_entry *entry);

void archive_complain(const struct archive_walk *walk, struct archive_place place,
                      const char *format, ...) PRINTF(3, 4);
