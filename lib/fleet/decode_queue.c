/* Kueue's settings: queues, cohorts, flavors, topologies and the AdmissionCheck. */
#include "base/hash.h"
#include "base/text.h"
#include "fleet/decoder.h"

static const char *spelling(struct arena *arena, const json_t *quantity)
{
    if (json_is_integer(quantity))
        return arena_printf(arena, "%" JSON_INTEGER_FORMAT, json_integer_value(quantity));
    return arena_strdup(arena, json_string_value(quantity));
}

/* The entry that has put `limit` in the place of the operator's, or NULL. A limit that is no longer
 * what reclaimd set was changed by an operator, and is theirs. */
static const json_t *entry_for(const struct fleet_quota *quota, const json_t *limit,
                               const json_t *entries)
{
    JSON_EACH(entry, entries)
        if (limit && text_equal(jsonx_string(entry, "flavor"), quota->flavor) &&
            text_equal(jsonx_string(entry, "resource"), quota->resource) &&
            fleet_read_quantity(jsonx_at(entry, "fenced"), -1) == fleet_read_quantity(limit, -2))
            return entry;
    return NULL;
}

static void read_limits(struct arena *arena, struct fleet_quota *quota, const json_t *resource,
                        const json_t *fence)
{
    const json_t *lending = jsonx_at(resource, "lendingLimit"),
                 *borrowing = jsonx_at(resource, "borrowingLimit");
    const json_t *fenced = entry_for(quota, lending, jsonx_at(fence, "limits")),
                 *capped = entry_for(quota, borrowing, jsonx_at(fence, "borrowingLimits"));

    quota->fenced_to = fenced ? fleet_read_quantity(lending, 0) : FLEET_NO_LIMIT;
    lending = fenced ? jsonx_at(fenced, "was") : lending;
    quota->lending_limit = fleet_read_quantity(lending, FLEET_NO_LIMIT);
    quota->lending_text = spelling(arena, lending);

    quota->capped = capped;
    quota->capped_to = capped ? fleet_read_quantity(borrowing, 0) : 0;
    borrowing = capped ? jsonx_at(capped, "was") : borrowing;
    quota->borrowing_limit = fleet_read_quantity(borrowing, FLEET_NO_LIMIT);
    quota->borrowing_text = spelling(arena, borrowing);
}

static fleet_quotas read_quotas(const struct fleet_decoder *decoder, const char *fence_text)
{
    json_auto_t *fence = fence_text ? json_loads(fence_text, 0, NULL) : NULL;
    fleet_quotas quotas = {0};

    JSON_EACH(group, jsonx_at(decoder->json, "spec.resourceGroups"))
        JSON_EACH(flavor, jsonx_at(group, "flavors"))
            JSON_EACH(resource, jsonx_at(flavor, "resources")) {
                struct fleet_quota quota = {
                    .flavor = fleet_read_text(decoder->arena, flavor, "name"),
                    .resource = fleet_read_text(decoder->arena, resource, "name"),
                    .group = (int)group_index,
                    .flavor_index = (int)flavor_index,
                    .resource_index = (int)resource_index,
                    .nominal = fleet_read_quantity(jsonx_at(resource, "nominalQuota"), 0),
                };

                read_limits(decoder->arena, &quota, resource, fence);
                if (quota.flavor && quota.resource)
                    ARENA_ADD(decoder->arena, &quotas, quota);
            }
    return quotas;
}

static bool lists(const json_t *array, const char *name)
{
    JSON_EACH(each, array)
        if (text_equal(json_string_value(each), name))
            return true;
    return false;
}

static bool is_gated(const json_t *spec, const fleet_quotas *quotas)
{
    JSON_EACH(rule, jsonx_at(spec, "admissionChecksStrategy.admissionChecks")) {
        const json_t *flavors = jsonx_at(rule, "onFlavors");

        if (!text_equal(jsonx_string(rule, "name"), FLEET_CHECK))
            continue;
        LIST_EACH(quota, quotas)
            if (json_array_size(flavors) && !lists(flavors, quota->flavor))
                return false;
        return true;
    }
    return false;
}

static bool is_set(const json_t *spec, const char *path, const char *off)
{
    const char *value = jsonx_string(spec, path);

    return value && !text_equal(value, off);
}

void fleet_decode_queue(const struct fleet_decoder *decoder)
{
    struct fleet_queue *queue = (struct fleet_queue *)decoder->object;
    const json_t *spec = jsonx_at(decoder->json, "spec");
    const char *fence = fleet_annotation(decoder->json, FLEET_FENCED);
    bool is_cohort = decoder->object->kind == FLEET_COHORT;

    queue->parent = fleet_read_text(decoder->arena, spec, is_cohort ? "parentName" : "cohortName");
    queue->quotas = read_quotas(decoder, fence);
    queue->weight = fleet_read_quantity(jsonx_at(spec, "fairSharing.weight"), QUANTITY_UNIT);
    queue->generation = jsonx_integer(decoder->json, "metadata.generation", 0);
    queue->has_annotations = jsonx_at(decoder->json, "metadata.annotations");
    queue->has_fence = fence;
    queue->admits =
        jsonx_condition_true(decoder->json, "Active") && !is_set(spec, "stopPolicy", "None");
    queue->strict_fifo = text_equal(jsonx_string(spec, "queueingStrategy"), "StrictFIFO");
    queue->orders_by_usage = text_equal(jsonx_string(spec, "admissionScope.admissionMode"),
                                        "UsageBasedAdmissionFairSharing");
    queue->prefers_own_flavor =
        text_equal(jsonx_string(spec, "flavorFungibility.whenCanBorrow"), "TryNextFlavor");
    queue->insists_on_own_flavor =
        queue->prefers_own_flavor &&
        text_equal(jsonx_string(spec, "flavorFungibility.preference"), "PreemptionOverBorrowing");
    queue->gated = is_gated(spec, &queue->quotas);
    queue->reclaims = is_set(spec, "preemption.reclaimWithinCohort", "Never");
    queue->preempts_within = is_set(spec, "preemption.withinClusterQueue", "Never");
    queue->namespaces = fleet_read_selector(decoder->arena, jsonx_at(spec, "namespaceSelector"));

    decoder->object->fingerprint = hash_text(queue->admits, fence);
    fleet_fingerprint(decoder, spec);
}

void fleet_decode_local_queue(const struct fleet_decoder *decoder)
{
    struct fleet_local_queue *local = (struct fleet_local_queue *)decoder->object;

    local->cluster_queue = fleet_read_text(decoder->arena, decoder->json, "spec.clusterQueue");
    local->stopped = is_set(decoder->json, "spec.stopPolicy", "None");
}

void fleet_decode_flavor(const struct fleet_decoder *decoder)
{
    struct fleet_flavor *flavor = (struct fleet_flavor *)decoder->object;
    const json_t *spec = jsonx_at(decoder->json, "spec");

    flavor->node_labels = fleet_read_labels(decoder->arena, jsonx_at(spec, "nodeLabels"));
    flavor->taints = fleet_read_taints(decoder->arena, jsonx_at(spec, "nodeTaints"));
    flavor->tolerations = fleet_read_tolerations(decoder->arena, jsonx_at(spec, "tolerations"));
    flavor->topology = fleet_read_text(decoder->arena, spec, "topologyName");
    fleet_fingerprint(decoder, spec);
}

void fleet_decode_topology(const struct fleet_decoder *decoder)
{
    struct fleet_topology *topology = (struct fleet_topology *)decoder->object;

    JSON_EACH(level, jsonx_at(decoder->json, "spec.levels"))
        ARENA_ADD(decoder->arena, &topology->levels,
                  fleet_read_text(decoder->arena, level, "nodeLabel"));
}

void fleet_decode_admission_check(const struct fleet_decoder *decoder)
{
    struct fleet_admission_check *check = (struct fleet_admission_check *)decoder->object;

    check->ours = text_equal(jsonx_string(decoder->json, "spec.controllerName"), FLEET_CONTROLLER);
    check->active = jsonx_condition_true(decoder->json, "Active");
}
