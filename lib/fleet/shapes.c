#include "fleet/shapes.h"

#include "base/hash.h"
#include "base/text.h"
#include "fleet/devices.h"
#include "fleet/kueue_config.h"
#include "fleet/node_index.h"
#include "fleet/requests.h"

#include <inttypes.h>
#include <stdio.h>

static uint64_t hash_constraints(uint64_t hash, const struct fleet_constraints *constraints)
{
    hash = fleet_hash_selector(hash, &constraints->node_selector);
    hash = hash_number(hash_number(hash, constraints->too_large), constraints->affinity.count);
    LIST_EACH(selector, &constraints->affinity)
        hash = fleet_hash_selector(hash, selector);
    LIST_EACH(toleration, &constraints->tolerations) {
        hash = hash_text(hash_text(hash, toleration->key), toleration->value);
        hash = hash_number(hash_text(hash, toleration->effect), toleration->any_value);
    }
    return hash_text(hash, NULL);
}

static uint64_t likeness_of(const struct fleet_pod_set *set)
{
    uint64_t hash = hash_number(HASH_START, set->defaults_key);

    hash = fleet_requests_hash(fleet_requests_hash(hash, &set->requests), &set->to_kueue);
    LIST_EACH(name, &set->claim_templates)
        hash = hash_text(hash, *name);
    return hash_constraints(hash_text(hash, NULL), &set->constraints);
}

/* Kueue takes an extended resource that DRA serves out of what it has transformed, and adds what
 * the pod asked for under the name of the class's quota. */
static fleet_requests estimate_renamed(const struct fleet *fleet, struct arena *arena,
                                       const fleet_requests *declared)
{
    fleet_requests transformed = fleet_kueue_transform(arena, fleet_kueue_config(fleet), declared);
    fleet_requests estimate = {0};

    LIST_EACH(request, &transformed)
        if (!fleet_class_renaming(fleet, request->resource))
            ARENA_ADD(arena, &estimate, *request);
    LIST_EACH(request, declared) {
        const struct fleet_counted_class *class = fleet_class_renaming(fleet, request->resource);

        if (class)
            fleet_requests_add(arena, &estimate, class->resource, request->quantity);
    }
    return estimate;
}

/* 0 while one is missing. */
static uint64_t hash_templates(const struct fleet *fleet, const struct fleet_shape *shape)
{
    uint64_t hash = HASH_START;

    LIST_EACH(name, &shape->claim_templates) {
        const struct fleet_object *found =
            fleet_find(fleet, FLEET_DEVICE_TEMPLATE, shape->ns, *name);

        if (!found)
            return 0;
        hash = hash_number(hash, found->fingerprint);
    }
    return hash;
}

static bool count(const struct fleet *fleet, struct fleet_shape *shape)
{
    CLEANUP(arena_clear) struct arena scratch = {0};
    fleet_requests requests = fleet_with_quota_names(fleet, &scratch, &shape->declared);
    fleet_requests estimate =
        shape->through_dra
            ? estimate_renamed(fleet, &scratch, &shape->declared_to_kueue)
            : fleet_kueue_transform(&scratch, fleet_kueue_config(fleet), &shape->declared_to_kueue);
    bool needed_figure = shape->needs_figure;

    shape->needs_figure = !fleet_count_templates(fleet, &scratch, shape->ns,
                                                 &shape->claim_templates, &requests, &estimate);
    shape->wrong_hosts_epoch = 0;

    uint64_t templates = hash_templates(fleet, shape);
    if (templates && shape->templates_hash && templates != shape->templates_hash)
        shape->figure_of = TIME_UNSET; /* one was swapped, so Kueue spoke of other pods */
    shape->templates_hash = templates ?: shape->templates_hash;

    bool changed = fleet_requests_update(&shape->arena, &shape->estimate, &estimate);
    changed |= fleet_requests_update(&shape->arena, &shape->requests, &requests);
    return changed || needed_figure != shape->needs_figure;
}

/* The key spells out the queue, so that no tenant can get another's shape by a collision. */
static struct fleet_shape *shape_for(struct fleet *fleet, const struct fleet_workload *workload,
                                     const struct fleet_pod_set *set)
{
    char key[63 + 1 + 253 + 1 + 16 + 1];
    struct fleet_shape *shape;

    snprintf(key, sizeof(key), "%.63s/%.253s/%016" PRIx64, workload->object.ns ?: "",
             workload->local_queue ?: "", likeness_of(set));
    HASH_FIND_STR(fleet->shapes, key, shape);
    if (shape)
        return shape;

    shape = mem_alloc(1, sizeof(*shape));
    struct arena *arena = &shape->arena;
    shape->key = arena_strdup(arena, key);
    shape->ns = arena_strdup(arena, workload->object.ns);
    fleet_requests_update(arena, &shape->declared, &set->requests);
    shape->requests = shape->estimate = shape->declared_to_kueue = shape->declared;
    if (set->to_kueue.count)
        fleet_requests_update(arena, &shape->declared_to_kueue, &set->to_kueue);
    LIST_EACH(name, &set->claim_templates)
        ARENA_ADD(arena, &shape->claim_templates, arena_strdup(arena, *name));
    shape->through_dra = set->requests_extended || set->claim_templates.count;
    count(fleet, shape);
    HASH_ADD_KEYPTR(hh, fleet->shapes, shape->key, strlen(shape->key), shape);
    return shape;
}

static void note_flavor(struct fleet_shape *shape, const char *flavor)
{
    if (text_index(flavor, shape->flavors.items, shape->flavors.count) < 0)
        ARENA_ADD(&shape->arena, &shape->flavors, arena_strdup(&shape->arena, flavor));
}

static void learn(const struct fleet_workload *workload, const struct fleet_pod_set *set)
{
    CLEANUP(arena_clear) struct arena scratch = {0};
    struct fleet_shape *shape = set->shape;
    fleet_requests figure = set->usage.count ? (fleet_requests){0} : set->charged;
    const char *rest = workload->pending.text, *flavor;
    instant_ms created_at = workload->object.created_at ?: 1;

    while ((flavor = kueue_message_next_flavor(&scratch, &rest)))
        note_flavor(shape, flavor);
    LIST_EACH(amount, &set->usage) {
        note_flavor(shape, amount->flavor);
        if (set->count && !text_equal(amount->resource, "pods"))
            ARENA_ADD(&scratch, &figure, {amount->resource, amount->quantity / set->count});
    }
    if (!figure.count || created_at < shape->figure_of)
        return;
    fleet_requests_update(&shape->arena, &shape->figure, &figure);
    shape->figure_of = created_at;
    shape->refused_undeclared = workload->pending.topics & KUEUE_UNDECLARED;
}

void fleet_join_shapes(struct fleet *fleet, struct fleet_workload *workload)
{
    LIST_EACH(set, &workload->pod_sets) {
        set->shape = shape_for(fleet, workload, set);
        set->shape->users++;
        set->requests = set->shape->requests;
        learn(workload, set);
    }
}

void fleet_leave_shapes(struct fleet *fleet, const struct fleet_workload *workload)
{
    LIST_EACH(set, &workload->pod_sets) {
        if (--set->shape->users || !fleet->shapes)
            continue;
        HASH_DEL(fleet->shapes, set->shape);
        arena_clear(&set->shape->arena);
        free(set->shape);
    }
}

bool fleet_recount_shapes(struct fleet *fleet)
{
    bool changed = false;

    MAP_EACH(shape, fleet->shapes)
        changed |= count(fleet, shape);
    if (changed)
        FLEET_EACH(workload, workload, fleet, FLEET_WORKLOAD)
            LIST_EACH(set, &workload->pod_sets)
                set->requests = set->shape->requests;
    return changed;
}

const fleet_requests *fleet_charge_of(const struct fleet_pod_set *set)
{
    const struct fleet_shape *shape = set->shape;

    if (set->charged.count)
        return &set->charged;
    if (shape->figure_of)
        return &shape->figure;
    return shape->needs_figure ? NULL : &shape->estimate;
}

bool fleet_refuses_undeclared(const struct fleet *fleet, const struct fleet_pod_set *set)
{
    const struct fleet_kueue_config *config = fleet_kueue_config(fleet);

    return set->shape->refused_undeclared || (config && !config->ignores_undeclared);
}

const bool *fleet_wrong_hosts(struct fleet *fleet, const struct fleet_pod_set *set)
{
    struct fleet_shape *shape = set->shape;

    if (!set->claim_templates.count)
        return NULL;
    if (shape->wrong_hosts_epoch == fleet->node_index_epoch)
        return shape->wrong_hosts;

    size_t hosts = fleet_number_hosts(fleet);
    bool *wrong = NULL;
    MAP_EACH(host, fleet->hosts)
        if (fleet_host_has_wrong_devices(fleet, host, shape->ns, &shape->claim_templates)) {
            wrong = wrong ?: ARENA_NEW(&fleet->node_index_arena, bool, hosts);
            wrong[host->index] = true;
        }
    shape->wrong_hosts_epoch = fleet->node_index_epoch;
    return shape->wrong_hosts = wrong;
}
