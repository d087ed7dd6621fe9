#include "fleet/objects.h"

#include "base/text.h"
#include "fleet/devices.h"
#include "fleet/kueue_config.h"
#include "fleet/volumes.h"

static const size_t sizes[FLEET_KINDS] = {
    [FLEET_WORKLOAD] = sizeof(struct fleet_workload),
    [FLEET_QUEUE] = sizeof(struct fleet_queue),
    [FLEET_COHORT] = sizeof(struct fleet_queue),
    [FLEET_LOCAL_QUEUE] = sizeof(struct fleet_local_queue),
    [FLEET_FLAVOR] = sizeof(struct fleet_flavor),
    [FLEET_TOPOLOGY] = sizeof(struct fleet_topology),
    [FLEET_ADMISSION_CHECK] = sizeof(struct fleet_admission_check),
    [FLEET_NAMESPACE] = sizeof(struct fleet_namespace),
    [FLEET_NODE] = sizeof(struct fleet_node),
    [FLEET_POD] = sizeof(struct fleet_pod),
    [FLEET_BUDGET] = sizeof(struct fleet_budget),
    [FLEET_DEVICE_CLAIM] = sizeof(struct fleet_device_claim),
    [FLEET_DEVICE_TEMPLATE] = sizeof(struct fleet_device_template),
    [FLEET_DEVICE_CLASS] = sizeof(struct fleet_device_class),
    [FLEET_DEVICE_SLICE] = sizeof(struct fleet_device_slice),
    [FLEET_VOLUME_CLAIM] = sizeof(struct fleet_volume_claim),
    [FLEET_VOLUME] = sizeof(struct fleet_volume),
    [FLEET_STORAGE_CLASS] = sizeof(struct fleet_storage_class),
    [FLEET_PRIORITY_CLASS] = sizeof(struct fleet_priority_class),
    [FLEET_KUEUE_CONFIG] = sizeof(struct fleet_kueue_config),
    [FLEET_CHECKS] = sizeof(struct fleet_checks),
    [FLEET_AGENT] = sizeof(struct fleet_agent),
    [FLEET_START_RECEIPT] = sizeof(struct fleet_start_receipt),
    [FLEET_RECLAIM_RECEIPT] = sizeof(struct fleet_reclaim_receipt),
    [FLEET_SOURCE] = sizeof(struct fleet_source),
    [FLEET_STATE] = sizeof(struct fleet_state),
};

void *fleet_object_new(enum fleet_kind kind, const char *ns, const char *name, const char *uid)
{
    struct fleet_object *object = mem_alloc(1, sizes[kind]);
    struct arena *arena = &object->arena;

    object->kind = kind;
    object->ns = arena_strdup(arena, ns);
    object->uid = arena_strdup(arena, uid);
    object->key = arena_printf(arena, "%s/%s", ns ? ns : "", name);
    object->name = object->key + (ns ? strlen(ns) : 0) + 1;
    return object;
}

void fleet_object_free(struct fleet_object *object)
{
    if (!object)
        return;
    if (object->kind == FLEET_SOURCE)
        policy_verdict_clear(&((struct fleet_source *)object)->verdict);
    if (object->kind == FLEET_STATE)
        policy_free(((struct fleet_state *)object)->policy);
    arena_clear(&object->arena);
    free(object);
}

bool fleet_queue_can_borrow(const struct fleet_queue *queue)
{
    LIST_EACH(quota, &queue->quotas)
        if (quota->borrowing_limit != 0)
            return true;
    return false;
}

quantity_milli fleet_requested(const fleet_requests *requests, const char *resource)
{
    LIST_EACH(request, requests)
        if (text_equal(request->resource, resource))
            return request->quantity;
    return 0;
}
