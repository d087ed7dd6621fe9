/* Finds an object by its name. */
#include "fleet/links.h"

struct fleet_key fleet_key(const char *ns, const char *name)
{
    struct fleet_key key;
    char *end = mempcpy(key.text, ns ? ns : "", ns ? strnlen(ns, 63) : 0);

    *end++ = '/';
    end = mempcpy(end, name, strnlen(name, 253));
    *end = '\0';
    key.length = (unsigned)(end - key.text);
    return key;
}

void *fleet_find(const struct fleet *fleet, enum fleet_kind kind, const char *ns, const char *name)
{
    struct fleet_object *object = NULL;

    if (name && fleet->objects[kind]) {
        struct fleet_key key = fleet_key(ns, name);
        HASH_FIND(hh, fleet->objects[kind], key.text, key.length, object);
    }
    return object;
}
