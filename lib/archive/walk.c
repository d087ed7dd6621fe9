/* Follows a store's chain of segments, or opens a file. */
#include "archive/walk.h"

#include "archive/seen.h"
#include "base/compare.h"
#include "base/file.h"
#include "base/text.h"

#include <inttypes.h>
#include <string.h>

struct chain {
    struct archive_walk inner; /* `walk`, with on_segment() below; first, so that it leads here */
    const struct archive_walk *walk;
    struct archive_store *store;
    archive_names names;
    struct archive_seen missed;
    bool ended;
};

static void chain_clear(struct chain *chain)
{
    archive_store_free(chain->store);
    free(chain->names.items);
    archive_seen_clear(&chain->missed);
}

/* A listing may skip what is written while it runs, and still show something newer. So the first
 * one only finds the end, and the second has all that the end relies on. */
static bool list_settled(struct chain *chain, struct error *error)
{
    archive_names *names = &chain->names;

    if (!archive_store_list(chain->store, chain->walk->first, names, error))
        return false;

    int64_t end = names->count ? archive_name_sequence(LIST_LAST(names)) : 0;
    names->count = 0;
    if (!archive_store_list(chain->store, chain->walk->first, names, error))
        return false;
    while (names->count && archive_name_sequence(LIST_LAST(names)) > end)
        names->count--;
    return true;
}

static void miss(struct chain *chain, const struct archive_name *name, const char *how)
{
    AUTO_FREE char *path = mem_printf("%s/%s", archive_store_location(chain->store), name->text);

    if (archive_seen_add(&chain->missed, name->text))
        archive_complain(chain->walk, (struct archive_place){path, 0},
                         "this segment is missing: %s", how);
}

static bool on_segment(const struct archive_walk *inner, const char *path,
                       const struct archive_name *name, const json_t *header, bool intact)
{
    struct chain *chain = (struct chain *)inner;
    const struct archive_walk *walk = chain->walk;
    struct archive_name previous;

    if (walk->on_segment && !walk->on_segment(walk, path, name, header, intact))
        return false;
    JSON_EACH(each, intact ? jsonx_at(header, "spec.previous") : NULL)
        if (archive_name_parse(json_string_value(each), &previous) &&
            archive_name_sequence(&previous) >= walk->first &&
            !archive_names_have(&chain->names, &previous))
            miss(chain, &previous, "a later one names it");
    return true;
}

static bool visit(struct chain *chain, const struct archive_name *name, struct error *error)
{
    AUTO_FREE char *path = mem_printf("%s/%s", archive_store_location(chain->store), name->text);
    AUTO_FREE char *data = NULL;
    size_t size;
    enum archive_got got = archive_store_get(chain->store, name, &data, &size, error);

    if (got == ARCHIVE_NOT_THERE)
        miss(chain, name, "it is listed, but not there");
    else if (got == ARCHIVE_GOT)
        chain->ended = !archive_walk_segment(&chain->inner, path, name, data, size);
    return got != ARCHIVE_GET_FAILED;
}

/* Headers name only the segments just before them, and may be damaged themselves. */
static void check_gap(const struct chain *chain, size_t index)
{
    const struct archive_name *name = &chain->names.items[index];
    struct archive_place place = {archive_store_location(chain->store), 0};
    int64_t from = index ? archive_name_sequence(name - 1) + 1 : GREATER(chain->walk->first, 1);
    int64_t to = archive_name_sequence(name) - 1;

    if (from == to)
        archive_complain(chain->walk, place, "there is no segment %" PRId64, from);
    else if (from < to)
        archive_complain(chain->walk, place, "there are no segments %" PRId64 " to %" PRId64, from,
                         to);
}

static bool walk_store(const struct archive_walk *walk, const char *location, struct error *error)
{
    CLEANUP(chain_clear)
    struct chain chain = {*walk, walk, .store = archive_store_open(location, error)};

    chain.inner.on_segment = on_segment;
    if (!chain.store || !list_settled(&chain, error))
        return false;
    /* A wrong folder or prefix must not pass for a month in which nothing ran. */
    if (!chain.names.count)
        return error_set(error, "%s holds no segments", archive_store_location(chain.store));
    for (size_t i = chain.names.count; i-- && !chain.ended;) {
        if (!visit(&chain, &chain.names.items[i], error))
            return false;
        if (!chain.ended)
            check_gap(&chain, i);
    }
    return true;
}

static bool walk_lone_segment(const struct archive_walk *walk, const char *path,
                              const struct archive_name *name, struct error *error)
{
    size_t size;
    AUTO_FREE char *data = file_read(path, ARCHIVE_SEGMENT_MAX_BYTES, &size, error);

    if (data)
        archive_walk_segment(walk, path, name, data, size);
    return data;
}

bool archive_walk(const struct archive_walk *walk, const char *location, struct error *error)
{
    struct archive_name name;

    if (text_equal(location, "-"))
        return archive_walk_file(walk, stdin, "standard input", error);
    if (archive_is_store(location))
        return walk_store(walk, location, error);
    if (archive_name_parse(basename(location), &name))
        return walk_lone_segment(walk, location, &name, error);

    AUTO_FILE FILE *file = fopen(location, "re");
    if (!file)
        return error_errno(error, "cannot read %s", location);
    return archive_walk_file(walk, file, location, error);
}
