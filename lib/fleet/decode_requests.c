/* Quantities, and what a pod asks for. */
#include "base/compare.h"
#include "base/text.h"
#include "fleet/decoder.h"

/* Any tenant can name tens of thousands in one pod. No node has this many, so it would never run.
 */
#define MOST_RESOURCES 128

quantity_milli fleet_read_quantity(const json_t *value, quantity_milli fallback)
{
    quantity_milli quantity;

    if (json_is_integer(value) && json_integer_value(value) >= 0)
        return json_integer_value(value) * QUANTITY_UNIT;
    if (json_is_string(value) && quantity_parse(json_string_value(value), &quantity, NULL))
        return quantity;
    return fallback;
}

fleet_requests fleet_read_requests(struct arena *arena, const json_t *map)
{
    fleet_requests requests = {0};
    const char *resource;
    json_t *value;

    requests.items = ARENA_NEW(arena, struct fleet_request, json_object_size(map));
    json_object_foreach((json_t *)map, resource, value) {
        quantity_milli quantity = fleet_read_quantity(value, 0);

        if (quantity)
            requests.items[requests.count++] =
                (struct fleet_request){arena_strdup(arena, resource), quantity};
    }
    return requests;
}

/* In the order in which they are added up. */
enum part { CONTAINER, SIDECAR, INIT_CONTAINER, WHOLE_POD, OVERHEAD };

struct totals {
    bool by_kueue;
    size_t count;
    struct total {
        const char *resource;
        quantity_milli containers, sidecars, peak;
    } each[MOST_RESOURCES];
};

static struct total *total_of(struct totals *totals, const char *resource, bool is_wanted)
{
    for (size_t i = 0; i < totals->count; i++)
        if (text_equal(totals->each[i].resource, resource))
            return &totals->each[i];
    if (!is_wanted || totals->count == MOST_RESOURCES)
        return NULL;
    totals->each[totals->count] = (struct total){.resource = resource};
    return &totals->each[totals->count++];
}

/* Sidecars stay once started, so each init container runs beside those before it. */
static void add(struct totals *totals, enum part part, const char *resource, const json_t *value)
{
    quantity_milli asked = fleet_read_quantity(value, -1);
    struct total *total = asked < 0 ? NULL : total_of(totals, resource, asked > 0);

    if (!total)
        return;
    if (part == CONTAINER)
        total->containers += asked;
    else if (part == SIDECAR)
        total->sidecars += asked;
    else if (part == INIT_CONTAINER)
        total->peak = GREATER(total->peak, total->sidecars + asked);
    else if (part == WHOLE_POD)
        *total = (struct total){resource, .peak = asked};
    else
        total->peak = GREATER(total->peak, total->containers + total->sidecars) + asked;
}

static void add_holder(struct totals *totals, enum part part, const json_t *holder)
{
    json_t *limits = jsonx_at(holder, "resources.limits");
    json_t *requests = jsonx_at(holder, "resources.requests"), *value;
    const char *resource;

    json_object_foreach(limits, resource, value) {
        const json_t *request = json_object_get(requests, resource);

        if (request || part != WHOLE_POD || totals->by_kueue || !total_of(totals, resource, false))
            add(totals, part, resource, request ?: value);
    }
    json_object_foreach(requests, resource, value)
        if (!json_object_get(limits, resource))
            add(totals, part, resource, value);
}

static fleet_requests read_pod(struct arena *arena, const json_t *pod_spec, bool by_kueue)
{
    struct totals totals;
    fleet_requests requests = {0};
    const char *resource;
    json_t *value;

    totals.by_kueue = by_kueue;
    totals.count = 0;
    JSON_EACH(container, jsonx_at(pod_spec, "containers"))
        add_holder(&totals, CONTAINER, container);
    JSON_EACH(container, jsonx_at(pod_spec, "initContainers")) {
        bool stays = text_equal(jsonx_string(container, "restartPolicy"), "Always");

        add_holder(&totals, stays ? SIDECAR : INIT_CONTAINER, container);
    }
    add_holder(&totals, WHOLE_POD, pod_spec);
    json_object_foreach(jsonx_at(pod_spec, "overhead"), resource, value)
        add(&totals, OVERHEAD, resource, value);

    requests.items = ARENA_NEW(arena, struct fleet_request, totals.count);
    for (const struct total *total = totals.each; total < totals.each + totals.count; total++) {
        quantity_milli quantity = GREATER(total->peak, total->containers + total->sidecars);

        if (quantity)
            requests.items[requests.count++] = (struct fleet_request){
                arena_strdup(arena, total->resource), LESSER(quantity, QUANTITY_MAX)};
    }
    return requests;
}

fleet_requests fleet_read_pod_requests(struct arena *arena, const json_t *pod_spec)
{
    return read_pod(arena, pod_spec, false);
}

fleet_requests fleet_read_kueue_requests(struct arena *arena, const json_t *pod_spec)
{
    return read_pod(arena, pod_spec, true);
}
