#include "fleet/decode.h"

#include "base/text.h"
#include "fleet/decoder.h"
#include "receipt/home.h"

static fleet_decode *const decoders[FLEET_KINDS] = {
    [FLEET_WORKLOAD] = fleet_decode_workload,
    [FLEET_QUEUE] = fleet_decode_queue,
    [FLEET_COHORT] = fleet_decode_queue,
    [FLEET_LOCAL_QUEUE] = fleet_decode_local_queue,
    [FLEET_FLAVOR] = fleet_decode_flavor,
    [FLEET_TOPOLOGY] = fleet_decode_topology,
    [FLEET_ADMISSION_CHECK] = fleet_decode_admission_check,
    [FLEET_NAMESPACE] = fleet_decode_namespace,
    [FLEET_NODE] = fleet_decode_node,
    [FLEET_POD] = fleet_decode_pod,
    [FLEET_BUDGET] = fleet_decode_budget,
    [FLEET_DEVICE_CLAIM] = fleet_decode_device_claim,
    [FLEET_DEVICE_TEMPLATE] = fleet_decode_device_template,
    [FLEET_DEVICE_CLASS] = fleet_decode_device_class,
    [FLEET_DEVICE_SLICE] = fleet_decode_device_slice,
    [FLEET_VOLUME_CLAIM] = fleet_decode_volume_claim,
    [FLEET_VOLUME] = fleet_decode_volume,
    [FLEET_STORAGE_CLASS] = fleet_decode_storage_class,
    [FLEET_PRIORITY_CLASS] = fleet_decode_priority_class,
    [FLEET_KUEUE_CONFIG] = fleet_decode_kueue_config,
    [FLEET_CHECKS] = fleet_decode_checks,
    [FLEET_AGENT] = fleet_decode_agent,
    [FLEET_START_RECEIPT] = fleet_decode_start_receipt,
    [FLEET_RECLAIM_RECEIPT] = fleet_decode_reclaim_receipt,
    [FLEET_SOURCE] = fleet_decode_source,
    [FLEET_STATE] = fleet_decode_state,
};

static const char *namespace_of(enum fleet_kind kind, const json_t *json)
{
    return fleet_is_receipt(kind) ? receipt_namespace(json)
                                  : jsonx_string(json, "metadata.namespace");
}

void fleet_observe(struct fleet *fleet, enum fleet_kind kind, const json_t *json, instant_ms now)
{
    const char *ns = namespace_of(kind, json);
    const char *name = jsonx_string(json, "metadata.name");
    const char *uid = jsonx_string(json, "metadata.uid");
    const char *version_text = jsonx_string(json, "metadata.resourceVersion");

    if (!name || !uid || !version_text)
        return;

    uint64_t version = strtoull(version_text, NULL, 10);
    struct fleet_object *old = fleet_find(fleet, kind, ns, name);
    if (old && old->version == version) {
        old->unlisted = old->missing = false;
        return;
    }

    struct fleet_object *object = fleet_object_new(kind, ns, name, uid);
    object->version = version;
    object->moved = fleet_is_receipt(kind) && receipt_is_moved(json);
    object->created_at = jsonx_time(json, "metadata.creationTimestamp");
    object->deleted_by = jsonx_time(json, "metadata.deletionTimestamp");
    decoders[kind](&(struct fleet_decoder){.json = json,
                                           .object = object,
                                           .old = old && text_equal(old->uid, uid) ? old : NULL,
                                           .arena = &object->arena,
                                           .now = now});
    fleet_put(fleet, object);
}

void fleet_observe_deletion(struct fleet *fleet, enum fleet_kind kind, const json_t *json)
{
    fleet_remove(fleet, kind, namespace_of(kind, json), jsonx_string(json, "metadata.name"),
                 jsonx_string(json, "metadata.uid"));
}

void fleet_observe_unreadable(struct fleet *fleet, enum fleet_kind kind, const json_t *stub)
{
    struct fleet_object *object = fleet_find(fleet, kind, jsonx_string(stub, "metadata.namespace"),
                                             jsonx_string(stub, "metadata.name"));

    if (object && text_equal(object->uid, jsonx_string(stub, "metadata.uid")))
        object->unlisted = false;
}
