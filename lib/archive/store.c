#include "archive/backend.h"
#include "base/text.h"

#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>

bool archive_is_store(const char *location)
{
    struct stat about;

    return strstr(location, "://") || (stat(location, &about) == 0 && S_ISDIR(about.st_mode));
}

struct archive_store *archive_store_open(const char *location, struct error *error)
{
    if (text_starts_with(location, "s3://"))
        return archive_s3_open(location, error);
    if (*location && !strstr(location, "://"))
        return archive_folder_open(location);
    error_set(error, "\"%s\" is no store; give a folder or s3://BUCKET/PREFIX", location);
    return NULL;
}

void archive_store_free(struct archive_store *store)
{
    if (!store)
        return;
    if (store->clear)
        store->clear(store);
    free(store->location);
    free(store);
}

const char *archive_store_location(const struct archive_store *store)
{
    return store->location;
}

bool archive_store_list(struct archive_store *store, int64_t first, archive_names *names,
                        struct error *error)
{
    size_t kept = 0;

    if (!store->list(store, first, names, error))
        return error_wrap(error, "cannot list %s", store->location);
    LIST_SORT(names, archive_name_compare);
    LIST_EACH(name, names)
        if (archive_name_sequence(name) >= first &&
            (!kept || archive_name_compare(name, &names->items[kept - 1])))
            names->items[kept++] = *name;
    names->count = kept;
    return true;
}

enum archive_got archive_store_get(struct archive_store *store, const struct archive_name *name,
                                   char **data, size_t *size, struct error *error)
{
    enum archive_got got = store->get(store, name->text, data, size, error);

    if (got != ARCHIVE_GOT)
        error_wrap(error, "cannot read %s/%s", store->location, name->text);
    return got;
}

bool archive_store_put(struct archive_store *store, const struct archive_name *name,
                       const char *data, size_t size, struct error *error)
{
    return store->put(store, name->text, data, size, error) ||
           error_wrap(error, "cannot store a segment in %s", store->location);
}
