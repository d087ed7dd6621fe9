/* Labels, selectors, taints and tolerations. */
#include "base/text.h"
#include "fleet/decoder.h"

fleet_labels fleet_read_labels(struct arena *arena, const json_t *map)
{
    fleet_labels labels = {0};
    const char *key;
    json_t *value;

    json_object_foreach((json_t *)map, key, value)
        if (json_is_string(value))
            ARENA_ADD(arena, &labels,
                      {arena_strdup(arena, key), arena_strdup(arena, json_string_value(value))});
    return labels;
}

static void add_labels(struct arena *arena, fleet_selector *selector, const json_t *map)
{
    fleet_labels labels = fleet_read_labels(arena, map);

    LIST_EACH(label, &labels)
        ARENA_ADD(arena, selector, {label->key, FLEET_IN, {&label->value, 1}});
}

static void add_expressions(struct arena *arena, fleet_selector *selector, const json_t *array,
                            const char *fixed_key)
{
    static const char *const tests[] = {"In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"};

    JSON_EACH(expression, array) {
        int test = text_index(jsonx_string(expression, "operator"), tests, COUNT_OF(tests));
        struct fleet_requirement requirement = {
            .key = fixed_key ? fixed_key : fleet_read_text(arena, expression, "key"),
            .test = test < 0 ? FLEET_NEVER : (enum fleet_operator)test,
        };

        JSON_EACH(value, jsonx_at(expression, "values"))
            if (json_is_string(value))
                ARENA_ADD(arena, &requirement.values,
                          arena_strdup(arena, json_string_value(value)));
        ARENA_ADD(arena, selector, requirement);
    }
}

fleet_selector fleet_read_selector(struct arena *arena, const json_t *selector)
{
    fleet_selector result = {0};

    if (!json_is_object(selector))
        ARENA_ADD(arena, &result, {.key = "", .test = FLEET_NEVER});
    add_labels(arena, &result, jsonx_at(selector, "matchLabels"));
    add_expressions(arena, &result, jsonx_at(selector, "matchExpressions"), NULL);
    return result;
}

fleet_taints fleet_read_taints(struct arena *arena, const json_t *array)
{
    fleet_taints taints = {0};

    JSON_EACH(taint, array)
        if (!text_equal(jsonx_string(taint, "effect"), "PreferNoSchedule"))
            ARENA_ADD(arena, &taints,
                      {fleet_read_text(arena, taint, "key"), fleet_read_text(arena, taint, "value"),
                       fleet_read_text(arena, taint, "effect")});
    return taints;
}

fleet_tolerations fleet_read_tolerations(struct arena *arena, const json_t *array)
{
    fleet_tolerations tolerations = {0};

    JSON_EACH(each, array)
        ARENA_ADD(arena, &tolerations,
                  {fleet_read_text(arena, each, "key"), fleet_read_text(arena, each, "value"),
                   fleet_read_text(arena, each, "effect"),
                   text_equal(jsonx_string(each, "operator"), "Exists")});
    return tolerations;
}

fleet_node_terms fleet_read_node_terms(struct arena *arena, const json_t *array)
{
    fleet_node_terms terms = {0};

    JSON_EACH(each, array) {
        fleet_selector term = {0};

        add_expressions(arena, &term, jsonx_at(each, "matchExpressions"), NULL);
        add_expressions(arena, &term, jsonx_at(each, "matchFields"), FLEET_NODE_NAME_KEY);
        /* An empty term matches no node. */
        ARENA_ADD(arena, &terms, term.count ? term : fleet_read_selector(arena, NULL));
    }
    return terms;
}

static bool is_too_large(const struct fleet_constraints *constraints)
{
    size_t rules = constraints->tolerations.count, values = 0;

    LIST_EACH(term, &constraints->affinity) {
        rules += term->count;
        LIST_EACH(requirement, term)
            values += requirement->values.count;
    }
    return rules > FLEET_MOST_RULES || values > FLEET_MOST_VALUES;
}

struct fleet_constraints fleet_read_constraints(struct arena *arena, const json_t *pod_spec)
{
    const json_t *required =
        jsonx_at(pod_spec, "affinity.nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution");
    struct fleet_constraints constraints = {
        .tolerations = fleet_read_tolerations(arena, jsonx_at(pod_spec, "tolerations")),
    };

    add_labels(arena, &constraints.node_selector, jsonx_at(pod_spec, "nodeSelector"));
    constraints.affinity = fleet_read_node_terms(arena, jsonx_at(required, "nodeSelectorTerms"));
    constraints.too_large = is_too_large(&constraints);
    if (constraints.too_large)
        constraints.affinity.count = 0;
    return constraints;
}
