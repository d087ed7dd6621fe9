/* The store of objects. */
#include "fleet/links.h"

#include "base/text.h"
#include "fleet/displaced.h"
#include "fleet/kueue_config.h"
#include "fleet/node_index.h"

struct fleet *fleet_new(void)
{
    struct fleet *fleet = mem_alloc(1, sizeof(*fleet));

    fleet->node_index_epoch = 1;
    fleet->kueue_ns = FLEET_KUEUE_NAMESPACE;
    fleet->kueue_config_map = FLEET_KUEUE_CONFIG_MAP;
    return fleet;
}

static void drop(struct fleet *fleet, struct fleet_object *object)
{
    HASH_DEL(fleet->objects[object->kind], object);
    fleet_relink(fleet, object, NULL);
    fleet_object_free(object);
}

static void lose(struct fleet *fleet, struct fleet_object *object)
{
    if (!fleet_miss(fleet, object))
        drop(fleet, object);
}

void fleet_free(struct fleet *fleet)
{
    if (!fleet)
        return;
    fleet->keeps_receipts = false;
    for (int kind = 0; kind < FLEET_KINDS; kind++) {
        fleet_begin_list(fleet, kind);
        fleet_end_list(fleet, kind);
    }

    struct fleet_scope *scope = fleet->scopes;
    HASH_CLEAR(hh, fleet->scopes);
    for (struct fleet_scope *next; scope; scope = next) {
        next = scope->hh.next;
        free(scope->name);
        free(scope->queues.items);
        free(scope->cohorts.items);
        free(scope);
    }
    fleet_forget_node_indexes(fleet);
    arena_clear(&fleet->counted_class_arena);
    free(fleet->repelling.items);
    free(fleet->planned_drains.items);
    free(fleet->canaries.items);
    free(fleet->displaced.items);
    LIST_EACH(ns, &fleet->unswept)
        free((char *)*ns);
    free(fleet->unswept.items);
    free(fleet);
}

static bool supersedes(const struct fleet_object *object, const struct fleet_object *old)
{
    if (object->moved != old->moved)
        return object->moved;
    /* A list is believed even if it goes back in time, as it does once etcd is restored. */
    return old->unlisted ? old->version != object->version : old->version < object->version;
}

void fleet_put(struct fleet *fleet, struct fleet_object *object)
{
    struct fleet_object *old = fleet_find(fleet, object->kind, object->ns, object->name);
    bool moves = old && old->moved != object->moved;

    if (moves)
        fleet_note_unswept(fleet, object->ns);
    if (old && !supersedes(object, old)) {
        old->unlisted &= moves;
        fleet_object_free(object);
        return;
    }
    /* The watch, which follows open receipts alone, will never say that this one has closed. */
    if (old && fleet->keeps_receipts && (old->missing || moves) && !fleet_is_open_receipt(object)) {
        drop(fleet, old);
        fleet_object_free(object);
        return;
    }
    /* A receipt is the same one in a new place, and its work keeps its notes. */
    if (old && !text_equal(old->uid, object->uid) && !fleet_is_receipt(object->kind))
        drop(fleet, TAKE(old));
    if (old) {
        object->told_at = old->told_at;
        HASH_DEL(fleet->objects[old->kind], old);
    }
    HASH_ADD_KEYPTR(hh, fleet->objects[object->kind], object->key, strlen(object->key), object);
    fleet_relink(fleet, old, object);
    fleet_object_free(old);
}

void fleet_remove(struct fleet *fleet, enum fleet_kind kind, const char *ns, const char *name,
                  const char *uid)
{
    struct fleet_object *object = fleet_find(fleet, kind, ns, name);

    if (object && (!uid || text_equal(uid, object->uid)))
        lose(fleet, object);
}

void fleet_begin_list(struct fleet *fleet, enum fleet_kind kind)
{
    MAP_EACH(object, fleet->objects[kind])
        object->unlisted = true;
}

void fleet_end_list(struct fleet *fleet, enum fleet_kind kind)
{
    struct fleet_object *object, *next;

    HASH_ITER(hh, fleet->objects[kind], object, next)
        if (object->unlisted)
            lose(fleet, object);
}

void fleet_divide(struct fleet *fleet)
{
    fleet_recount(fleet);
    fleet_divide_scopes(fleet);
}
