#include "fleet/displaced.h"

#include "base/text.h"

bool fleet_is_open_receipt(const struct fleet_object *object)
{
    const struct fleet_start_receipt *start = (const void *)object;
    const struct fleet_reclaim_receipt *recall = (const void *)object;

    if (object->kind == FLEET_START_RECEIPT)
        return start->record.open && start->record.subject.workload_uid;
    return object->kind == FLEET_RECLAIM_RECEIPT && recall->record.open &&
           recall->record.subject.workload_uid;
}

bool fleet_namespace_is_ending(const struct fleet *fleet, const char *ns)
{
    const struct fleet_object *object = fleet_find(fleet, FLEET_NAMESPACE, NULL, ns);

    return object && object->deleted_by && !text_equal(ns, fleet->own_ns);
}

bool fleet_needs_new_place(const struct fleet *fleet, const struct fleet_object *receipt)
{
    return receipt->missing || (!receipt->moved && fleet_namespace_is_ending(fleet, receipt->ns));
}

static void list_if_displaced(struct fleet *fleet, struct fleet_object *object)
{
    if (object->displaced || !fleet_is_open_receipt(object) ||
        !fleet_needs_new_place(fleet, object))
        return;
    object->displaced = fleet->displaced_dirty = true;
    LIST_ADD(&fleet->displaced, object);
}

bool fleet_miss(struct fleet *fleet, struct fleet_object *object)
{
    if (!fleet->keeps_receipts || !fleet_is_open_receipt(object))
        return false;
    object->missing = true;
    object->unlisted = false;
    fleet->displaced_dirty = true;
    list_if_displaced(fleet, object);
    return true;
}

void fleet_note_unswept(struct fleet *fleet, const char *ns)
{
    if (fleet->keeps_receipts && text_index(ns, fleet->unswept.items, fleet->unswept.count) < 0)
        LIST_ADD(&fleet->unswept, mem_strdup(ns));
}

void fleet_note_displaced(struct fleet *fleet, struct fleet_object *old,
                          struct fleet_object *object)
{
    if (old && old->displaced)
        LIST_REMOVE(&fleet->displaced, old);
    if (!object || !fleet->keeps_receipts)
        return;
    list_if_displaced(fleet, object);
    if (object->kind != FLEET_NAMESPACE || (old && old->deleted_by) ||
        !fleet_namespace_is_ending(fleet, object->name))
        return;
    fleet_note_unswept(fleet, object->name);
    for (enum fleet_kind kind = FLEET_START_RECEIPT; kind <= FLEET_RECLAIM_RECEIPT; kind++)
        MAP_EACH(receipt, fleet->objects[kind])
            if (text_equal(receipt->ns, object->name))
                list_if_displaced(fleet, receipt);
}
