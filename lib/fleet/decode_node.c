/* Nodes, with the results of their canaries, and the settings by which they are checked. */
#include "base/compare.h"
#include "base/hash.h"
#include "base/text.h"
#include "fleet/decoder.h"
#include "fleet/marks.h"
#include "fleet/planned_drains.h"
#include "receipt/names.h"

#include <inttypes.h>

/* From GPU Feature Discovery. Its older versions give only the parts. */
static const char *read_driver(struct arena *arena, const json_t *node)
{
    const char *whole = jsonx_label(node, "nvidia.com/cuda.driver-version.full");
    const char *major = jsonx_label(node, "nvidia.com/cuda.driver.major");
    const char *minor = jsonx_label(node, "nvidia.com/cuda.driver.minor");
    const char *revision = jsonx_label(node, "nvidia.com/cuda.driver.rev") ?: "";

    if (whole || !major || !minor)
        return arena_strdup(arena, whole);
    return arena_printf(arena, "%s.%s%s%s", major, minor, *revision ? "." : "", revision);
}

static struct fleet_proof read_proof(const struct fleet_decoder *decoder, const char *key)
{
    const char *text = fleet_annotation(decoder->json, key);
    json_auto_t *proof = text ? json_loads(text, 0, NULL) : NULL;
    struct arena *arena = decoder->arena;

    fleet_fingerprint(decoder, proof);
    return (struct fleet_proof){
        .result = receipt_value(&receipt_checks, jsonx_string(proof, "result")),
        .time = jsonx_time(proof, "time"),
        .reason = fleet_read_report(arena, proof, "reason"),
        .stamp = fleet_read_text(arena, proof, "stamp"),
        .pod_uid = fleet_read_text(arena, proof, "lastTry.pod"),
        .tried_stamp = fleet_read_text(arena, proof, "lastTry.stamp"),
        .trouble = fleet_read_report(arena, proof, "lastTry.trouble"),
        .tried_at = jsonx_time(proof, "lastTry.time"),
    };
}

static void read_taints(struct fleet_node *node, const json_t *taints)
{
    node->taints = fleet_read_taints(&node->object.arena, taints);
    node->taint_count = (int)json_array_size(taints);
    node->own_taint = node->own_mark = -1;
    node->mark = fleet_mark_for(&node->object.arena, node->object.name);
    JSON_EACH(taint, taints) {
        if (text_equal(jsonx_string(taint, "key"), FLEET_TAINT))
            node->own_taint = (int)taint_index;
        if (!text_equal(jsonx_string(taint, "key"), FLEET_MARK) ||
            !text_equal(jsonx_string(taint, "effect"), FLEET_MARK_EFFECT))
            continue;
        node->own_mark = (int)taint_index;
        node->marked = text_equal(jsonx_string(taint, "value"), node->mark);
    }
}

static void read_devices(struct fleet_node *node, const json_t *status)
{
    struct arena *arena = &node->object.arena;
    const char *resource;
    json_t *capacity;

    node->allocatable = fleet_read_requests(arena, jsonx_at(status, "allocatable"));
    json_object_foreach(jsonx_at(status, "capacity"), resource, capacity) {
        quantity_milli lacks =
            fleet_read_quantity(capacity, 0) - fleet_requested(&node->allocatable, resource);

        if (lacks > 0 && text_starts_with(resource, FLEET_NVIDIA_PREFIX))
            ARENA_ADD(arena, &node->unhealthy, {arena_strdup(arena, resource), lacks});
    }
}

void fleet_decode_node(const struct fleet_decoder *decoder)
{
    struct fleet_node *node = (struct fleet_node *)decoder->object;
    const struct fleet_node *old = decoder->old;
    const json_t *json = decoder->json;

    node->labels = fleet_read_labels(decoder->arena, jsonx_at(json, "metadata.labels"));
    ARENA_ADD(decoder->arena, &node->labels, {FLEET_NODE_NAME_KEY, node->object.name});
    read_taints(node, jsonx_at(json, "spec.taints"));
    read_devices(node, jsonx_at(json, "status"));
    node->ready = jsonx_condition_true(json, "Ready");
    if (!node->ready)
        node->unready_since = jsonx_time(jsonx_condition(json, "Ready"), "lastTransitionTime");
    node->cordoned = jsonx_bool(json, "spec.unschedulable", false);
    if (node->cordoned && old)
        node->cordoned_at = old->cordoned ? old->cordoned_at : decoder->now;
    node->drain = fleet_read_planned_drain(json);
    node->driver = read_driver(decoder->arena, json);

    uint64_t stamp = hash_text(hash_text(HASH_START, node->driver),
                               jsonx_string(json, "status.nodeInfo.bootID"));
    node->stamp = arena_printf(decoder->arena, "%016" PRIx64, stamp);
    node->object.fingerprint = hash_number(stamp, node->ready);
    node->proofs[FLEET_TEST_NODE] = read_proof(decoder, FLEET_PROOF_NODE);
    node->proofs[FLEET_TEST_PAIR] = read_proof(decoder, FLEET_PROOF_PAIR);
    fleet_fingerprint(decoder, jsonx_at(json, "metadata.labels"));
    fleet_fingerprint(decoder, jsonx_at(json, "spec"));
    fleet_fingerprint(decoder,
                      json_object_get(jsonx_at(json, "metadata.annotations"), FLEET_PLANNED_DRAIN));
    fleet_fingerprint(decoder, jsonx_at(json, "status.allocatable"));
    fleet_fingerprint(decoder, jsonx_at(json, "status.capacity"));
}

static duration_ms read_duration(struct fleet_checks *checks, const json_t *canary, const char *key)
{
    duration_ms duration = 0;
    struct error error;

    if (!duration_parse(jsonx_string(canary, key) ?: "", &duration, &error))
        checks->problem = arena_printf(&checks->object.arena, "canary.%s: %s", key, error.text);
    return duration;
}

static void read_canary(struct fleet_checks *checks, const json_t *canary)
{
    struct arena *arena = &checks->object.arena;
    const json_t *pod = jsonx_at(canary, "template.spec");

    checks->interval = read_duration(checks, canary, "interval");
    checks->timeout = GREATER(read_duration(checks, canary, "timeout"), SECOND_MS);
    checks->retry_after = read_duration(checks, canary, "retryAfter");
    checks->max_age = read_duration(checks, canary, "maxAge");
    checks->most_at_once = jsonx_integer(canary, "maxConcurrent", 1);
    checks->requests = fleet_read_pod_requests(arena, pod);
    checks->constraints = fleet_read_constraints(arena, pod);
    if (!json_is_object(json_array_get(jsonx_at(pod, "containers"), 0)))
        checks->problem = "canary.template has no container";
    if (checks->problem)
        return;

    AUTO_FREE char *text = mem_check(json_dumps(jsonx_at(canary, "template"), JSON_COMPACT));
    checks->template = arena_strdup(arena, text);
    checks->runs_canaries = true;
    checks->taints = jsonx_bool(canary, "taint", false);
}

void fleet_decode_checks(const struct fleet_decoder *decoder)
{
    struct fleet_checks *checks = (struct fleet_checks *)decoder->object;
    const json_t *text = json_object_get(jsonx_at(decoder->json, "data"), FLEET_CHECKS_KEY);
    json_auto_t *settings = json_loads(json_string_value(text) ?: "", 0, NULL);

    if (!json_is_object(settings))
        checks->problem = FLEET_CHECKS_KEY " is no JSON object";
    JSON_EACH(ns, jsonx_at(settings, "validator.namespaces"))
        ARENA_ADD(decoder->arena, &checks->validator_namespaces,
                  arena_strdup(decoder->arena, json_string_value(ns)));
    checks->steers = jsonx_bool(settings, "steering.enabled", false);
    if (jsonx_bool(settings, "canary.enabled", false))
        read_canary(checks, jsonx_at(settings, "canary"));
}
