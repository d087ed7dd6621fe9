#include "fleet/kueue_config.h"

#include "base/compare.h"
#include "base/text.h"
#include "base/yaml_json.h"
#include "fleet/decoder.h"
#include "fleet/requests.h"

static quantity_milli read_factor(const json_t *value)
{
    AUTO_FREE char *text = json_is_string(value) ? mem_strdup(json_string_value(value))
                                                 : mem_printf("%.9f", json_number_value(value));
    bool negative = *text == '-';
    quantity_milli factor;

    if (!quantity_parse(text + negative, &factor, NULL))
        return 0;
    return negative ? -factor : factor;
}

static struct fleet_transformation read_transformation(struct arena *arena, const json_t *json)
{
    struct fleet_transformation transformation = {
        .input = fleet_read_text(arena, json, "input"),
        .multiply_by = fleet_read_text(arena, json, "multiplyBy"),
        .replaces = text_equal(jsonx_string(json, "strategy"), "Replace"),
    };
    const char *resource;
    json_t *factor;

    json_object_foreach(jsonx_at(json, "outputs"), resource, factor)
        ARENA_ADD(arena, &transformation.outputs,
                  {arena_strdup(arena, resource), read_factor(factor)});
    return transformation;
}

static void read_resources(struct fleet_kueue_config *config, const json_t *json)
{
    struct arena *arena = &config->object.arena;

    config->ignores_undeclared =
        text_equal(jsonx_string(json, "quotaCheckStrategy"), "IgnoreUndeclared");
    JSON_EACH(prefix, jsonx_at(json, "excludeResourcePrefixes"))
        if (json_is_string(prefix))
            ARENA_ADD(arena, &config->excluded_prefixes,
                      arena_strdup(arena, json_string_value(prefix)));
    JSON_EACH(each, jsonx_at(json, "transformations"))
        ARENA_ADD(arena, &config->transformations, read_transformation(arena, each));
    JSON_EACH(mapping, jsonx_at(json, "deviceClassMappings")) {
        const char *resource = fleet_read_text(arena, mapping, "name");

        JSON_EACH(name, jsonx_at(mapping, "deviceClassNames"))
            if (resource && json_is_string(name))
                ARENA_ADD(arena, &config->mappings,
                          {arena_strdup(arena, json_string_value(name)), resource,
                           jsonx_first(mapping, "sources")});
    }
}

void fleet_decode_kueue_config(const struct fleet_decoder *decoder)
{
    struct fleet_kueue_config *config = (struct fleet_kueue_config *)decoder->object;
    const json_t *text = json_object_get(jsonx_at(decoder->json, "data"), FLEET_KUEUE_CONFIG_KEY);
    struct error error;

    config->text = arena_strdup(decoder->arena, json_string_value(text));
    fleet_fingerprint(decoder, text);
    if (!config->text) {
        config->problem = "it has no key " FLEET_KUEUE_CONFIG_KEY;
        return;
    }

    json_auto_t *json = yamlx_load(config->text, strlen(config->text), &error);
    if (json)
        read_resources(config, jsonx_at(json, "resources"));
    else
        config->problem = arena_strdup(decoder->arena, error.text);
}

const struct fleet_kueue_config *fleet_kueue_config(const struct fleet *fleet)
{
    const struct fleet_kueue_config *config = (const void *)fleet->objects[FLEET_KUEUE_CONFIG];

    return config && !config->problem ? config : NULL;
}

static bool is_excluded(const struct fleet_kueue_config *config, const char *resource)
{
    LIST_EACH(prefix, &config->excluded_prefixes)
        if (text_starts_with(resource, *prefix))
            return true;
    return false;
}

static quantity_milli multiply(quantity_milli quantity, quantity_milli factor)
{
    if (factor < 0)
        return -multiply(quantity, -factor);
    if (factor && quantity > QUANTITY_MAX * QUANTITY_UNIT / factor)
        return QUANTITY_MAX;
    return (quantity * factor + QUANTITY_UNIT - 1) / QUANTITY_UNIT;
}

static const struct fleet_transformation *transformation_of(const struct fleet_kueue_config *config,
                                                            const char *resource)
{
    LIST_EACH(transformation, &config->transformations)
        if (text_equal(transformation->input, resource))
            return transformation;
    return NULL;
}

/* Outputs can cancel each other, but take nothing from what the pod itself asks for. */
fleet_requests fleet_kueue_transform(struct arena *arena, const struct fleet_kueue_config *config,
                                     const fleet_requests *requests)
{
    static const struct fleet_kueue_config defaults;
    fleet_requests inputs = {0}, outputs = {0}, result = {0};

    config = config ?: &defaults;
    LIST_EACH(request, requests)
        if (!is_excluded(config, request->resource))
            ARENA_ADD(arena, &inputs, *request);
    LIST_EACH(input, &inputs) {
        const struct fleet_transformation *rule = transformation_of(config, input->resource);

        if (!rule || !rule->replaces)
            ARENA_ADD(arena, &result, *input);
        if (!rule)
            continue;
        quantity_milli units =
            multiply(input->quantity, fleet_requested(&inputs, rule->multiply_by) ?: QUANTITY_UNIT);
        LIST_EACH(output, &rule->outputs)
            fleet_requests_add(arena, &outputs, output->resource,
                               multiply(units, output->quantity));
    }
    LIST_EACH(output, &outputs)
        fleet_requests_add(arena, &result, output->resource, GREATER(output->quantity, 0));
    LIST_EACH(request, &result)
        if (!text_equal(request->resource, "cpu"))
            request->quantity +=
                (QUANTITY_UNIT - request->quantity % QUANTITY_UNIT) % QUANTITY_UNIT;
    return result;
}
