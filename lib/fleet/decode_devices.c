/* The kinds of DRA, and what pods say of them. */
#include "base/compare.h"
#include "base/hash.h"
#include "base/text.h"
#include "fleet/decoder.h"
#include "fleet/devices.h"

/* A tenant's selectors are held against every device. Those past this many bytes select all. */
#define MOST_SELECTOR_BYTES ((size_t)2048)

/* And it can name thousands of templates in a pod that no node could hold. */
#define MOST_TEMPLATES 64

static const char *device_id(struct arena *arena, const char *driver, const char *pool,
                             const char *name)
{
    return arena_printf(arena, "%s/%s/%s", driver ?: "", pool ?: "", name ?: "");
}

/* A name with no domain has its driver's. */
static struct cel_fact *add_fact(struct arena *arena, struct cel_device *device, const char *key)
{
    const char *slash = strchr(key, '/');

    return ARENA_ADD(
        arena, &device->facts,
        {.domain = slash ? arena_printf(arena, "%.*s", (int)(slash - key), key) : device->driver,
         .name = arena_strdup(arena, slash ? slash + 1 : key)});
}

static void read_facts(struct arena *arena, struct cel_device *device, const json_t *json)
{
    const char *key;
    json_t *value;

    json_object_foreach(jsonx_at(json, "attributes"), key, value) {
        struct cel_fact *fact = add_fact(arena, device, key);

        fact->text = arena_strdup(arena, jsonx_string(value, "string"));
        fact->type = fact->text                ? CEL_FACT_TEXT
                     : jsonx_at(value, "int")  ? CEL_FACT_NUMBER
                     : jsonx_at(value, "bool") ? CEL_FACT_BOOL
                                               : CEL_FACT_VERSION;
        fact->number =
            jsonx_integer(value, "int", 0) * QUANTITY_UNIT + jsonx_bool(value, "bool", false);
    }
    json_object_foreach(jsonx_at(json, "capacity"), key, value) {
        struct cel_fact *fact = add_fact(arena, device, key);

        fact->type = CEL_FACT_CAPACITY;
        fact->number = fleet_read_quantity(jsonx_at(value, "value"), 0);
    }
}

void fleet_decode_device_slice(const struct fleet_decoder *decoder)
{
    struct fleet_device_slice *slice = (struct fleet_device_slice *)decoder->object;
    struct arena *arena = decoder->arena;
    const json_t *spec = jsonx_at(decoder->json, "spec");
    const char *driver = fleet_read_text(arena, spec, "driver") ?: "";
    const char *pool = jsonx_string(spec, "pool.name");

    slice->node = fleet_read_text(arena, spec, "nodeName");
    slice->pool = arena_printf(arena, "%s/%s", driver, pool ?: "");
    slice->generation = jsonx_integer(spec, "pool.generation", 0);
    JSON_EACH(each, jsonx_at(spec, "devices")) {
        struct fleet_device *device =
            ARENA_ADD(arena, &slice->devices,
                      {.id = device_id(arena, driver, pool, jsonx_string(each, "name")),
                       .facts.driver = driver});

        JSON_EACH(taint, jsonx_at(each, "taints"))
            device->tainted |= !text_equal(jsonx_string(taint, "effect"), "None");
        read_facts(arena, &device->facts, each);
    }
}

static receipt_texts read_selectors(struct arena *arena, const json_t *holder, size_t *room)
{
    receipt_texts selectors = {0};

    JSON_EACH(selector, jsonx_at(holder, "selectors")) {
        const char *text = jsonx_string(selector, "cel.expression");

        if (!text || strlen(text) > *room)
            continue;
        *room -= strlen(text);
        ARENA_ADD(arena, &selectors, arena_strdup(arena, text));
    }
    return selectors;
}

void fleet_decode_device_class(const struct fleet_decoder *decoder)
{
    struct fleet_device_class *class = (struct fleet_device_class *)decoder->object;
    const json_t *spec = jsonx_at(decoder->json, "spec");

    class->selectors = read_selectors(decoder->arena, spec, &(size_t){SIZE_MAX});
    class->extended_resource = fleet_read_text(decoder->arena, spec, "extendedResourceName");
    fleet_fingerprint(decoder, spec);
}

void fleet_decode_device_template(const struct fleet_decoder *decoder)
{
    struct fleet_device_template *template = (struct fleet_device_template *)decoder->object;
    const json_t *requests = jsonx_at(decoder->json, "spec.spec.devices.requests");
    size_t room = MOST_SELECTOR_BYTES;

    JSON_EACH(each, requests) {
        const json_t *exactly = jsonx_at(each, "exactly");
        bool countable = !jsonx_bool(exactly, "adminAccess", false) &&
                         !text_equal(jsonx_string(exactly, "allocationMode"), "All");

        ARENA_ADD(decoder->arena, &template->requests,
                  {countable ? fleet_read_text(decoder->arena, exactly, "deviceClassName") : NULL,
                   GREATER(jsonx_integer(exactly, "count", 1), 0),
                   read_selectors(decoder->arena, exactly, &room)});
    }
    fleet_fingerprint(decoder, requests);
}

void fleet_decode_device_claim(const struct fleet_decoder *decoder)
{
    struct fleet_device_claim *claim = (struct fleet_device_claim *)decoder->object;

    JSON_EACH(result, jsonx_at(decoder->json, "status.allocation.devices.results"))
        if (!jsonx_bool(result, "adminAccess", false))
            ARENA_ADD(decoder->arena, &claim->devices,
                      device_id(decoder->arena, jsonx_string(result, "driver"),
                                jsonx_string(result, "pool"), jsonx_string(result, "device")));
    claim->holder =
        fleet_read_text(decoder->arena, jsonx_first(decoder->json, "status.reservedFor"), "name");
    claim->object.fingerprint =
        hash_text(hash_number(HASH_START, claim->devices.count), claim->holder);
}

receipt_texts fleet_read_claim_templates(struct arena *arena, const json_t *pod_spec)
{
    receipt_texts templates = {0};

    JSON_EACH(claim, jsonx_at(pod_spec, "resourceClaims")) {
        const char *name = jsonx_string(claim, "resourceClaimTemplateName");

        if (name && templates.count < MOST_TEMPLATES)
            ARENA_ADD(arena, &templates, arena_strdup(arena, name));
    }
    return templates;
}
