/* PersistentVolumeClaims, PersistentVolumes and StorageClasses. */
#include "base/hash.h"
#include "base/text.h"
#include "fleet/decoder.h"
#include "fleet/volumes.h"

/* Each is looked up at every plan in which its pod waits. */
#define MOST_CLAIMS 64

receipt_texts fleet_read_volume_claims(struct arena *arena, const json_t *pod_spec)
{
    receipt_texts claims = {0};

    JSON_EACH(volume, jsonx_at(pod_spec, "volumes")) {
        const char *name = fleet_read_text(arena, volume, "persistentVolumeClaim.claimName");

        if (name && claims.count < MOST_CLAIMS)
            ARENA_ADD(arena, &claims, name);
    }
    return claims;
}

void fleet_decode_volume_claim(const struct fleet_decoder *decoder)
{
    struct fleet_volume_claim *claim = (struct fleet_volume_claim *)decoder->object;
    const json_t *json = decoder->json;

    claim->volume = fleet_read_text(decoder->arena, json, "spec.volumeName");
    claim->bound = claim->volume && jsonx_annotation(json, "pv.kubernetes.io/bind-completed");
    claim->lost = text_equal(jsonx_string(json, "status.phase"), "Lost");
    if (!claim->volume) {
        claim->class_name = arena_strdup(
            decoder->arena, fleet_annotation(json, "volume.beta.kubernetes.io/storage-class")
                                ?: jsonx_string(json, "spec.storageClassName"));
        claim->reach.node = arena_strdup(
            decoder->arena, fleet_annotation(json, "volume.kubernetes.io/selected-node"));
    }

    uint64_t hash = hash_text(hash_text(HASH_START, claim->volume), claim->class_name);
    hash = hash_number(hash_text(hash, claim->reach.node), (uint64_t)claim->object.deleted_by);
    claim->object.fingerprint = hash_number(hash_number(hash, claim->bound), claim->lost);
}

/* Several are joined by "__". */
static void add_zones(struct arena *arena, fleet_selector *zones, const char *key, const char *text)
{
    struct fleet_requirement *zone = ARENA_ADD(arena, zones, {key, .test = FLEET_IN});

    for (const char *end; text; text = end ? end + 2 : NULL) {
        end = strstr(text, "__");
        ARENA_ADD(
            arena, &zone->values,
            arena_printf(arena, "%.*s", (int)(end ? (size_t)(end - text) : strlen(text)), text));
    }
}

void fleet_decode_volume(const struct fleet_decoder *decoder)
{
    struct fleet_reach *reach = &((struct fleet_volume *)decoder->object)->reach;
    const json_t *terms = jsonx_at(decoder->json, "spec.nodeAffinity.required.nodeSelectorTerms");

    reach->terms = fleet_read_node_terms(decoder->arena, terms);
    for (size_t i = 0; i < COUNT_OF(fleet_zone_keys); i++) {
        const char *text = jsonx_label(decoder->json, fleet_zone_keys[i].key);

        if (text && *text)
            add_zones(decoder->arena, &reach->zones, fleet_zone_keys[i].key, text);
    }
    decoder->object->fingerprint = fleet_hash_selector(HASH_START, &reach->zones);
    fleet_fingerprint(decoder, terms);
}

void fleet_decode_storage_class(const struct fleet_decoder *decoder)
{
    struct fleet_storage_class *class = (struct fleet_storage_class *)decoder->object;
    struct arena *arena = decoder->arena;

    class->waits_for_pod =
        text_equal(jsonx_string(decoder->json, "volumeBindingMode"), "WaitForFirstConsumer");
    JSON_EACH(topology, jsonx_at(decoder->json, "allowedTopologies")) {
        fleet_selector *term = ARENA_ADD(arena, &class->reach.terms, {0});

        JSON_EACH(expression, jsonx_at(topology, "matchLabelExpressions")) {
            struct fleet_requirement *requirement = ARENA_ADD(
                arena, term, {fleet_read_text(arena, expression, "key"), .test = FLEET_IN});

            JSON_EACH(value, jsonx_at(expression, "values"))
                ARENA_ADD(arena, &requirement->values,
                          arena_strdup(arena, json_string_value(value) ?: ""));
        }
    }
}
