/* A pod's labels, and its rules about other pods. */
#include "base/compare.h"
#include "base/hash.h"
#include "base/text.h"
#include "fleet/decoder.h"

#define REQUIRED ".requiredDuringSchedulingIgnoredDuringExecution"

struct reader {
    struct arena *arena;
    const char *ns;
    const fleet_pod_labels *labels;
};

fleet_pod_labels fleet_read_pod_labels(struct arena *arena, const json_t *pod)
{
    json_t *map = jsonx_at(pod, "metadata.labels"), *value;
    fleet_pod_labels labels = {0};
    const char *key;

    if (json_object_size(map))
        labels.items = ARENA_NEW(arena, struct fleet_pod_label, json_object_size(map));
    json_object_foreach(map, key, value)
        if (labels.items && json_is_string(value))
            labels.items[labels.count++] = fleet_pod_label(key, json_string_value(value));
    return labels;
}

fleet_pod_selector fleet_read_pod_selector(struct arena *arena, const json_t *selector)
{
    CLEANUP(arena_clear) struct arena scratch = {0};
    fleet_selector spelled = fleet_read_selector(&scratch, selector);

    return fleet_pod_selector_of(arena, &spelled);
}

/* The API server does this when it creates a pod, but not to a template. */
static void add_own_values(const struct reader *reader, fleet_pod_selector *selector,
                           const json_t *keys, enum fleet_operator test)
{
    JSON_EACH(key, keys) {
        const struct fleet_pod_label *own =
            fleet_pod_label_find(reader->labels, json_string_value(key));

        if (!own)
            continue;
        struct fleet_pod_requirement *added =
            ARENA_ADD(reader->arena, selector, {own->key, .test = test});
        ARENA_ADD(reader->arena, &added->values, own->value);
    }
}

/* False if it is too large. */
static bool hash_term(struct fleet_pod_term *term)
{
    uint64_t hash = fleet_hash_selector(hash_text(HASH_START, term->key), &term->more_namespaces);
    size_t size = term->namespaces.count;

    LIST_EACH(ns, &term->namespaces)
        hash = hash_text(hash, *ns);
    LIST_EACH(requirement, &term->more_namespaces)
        size += 1 + requirement->values.count;
    LIST_EACH(requirement, &term->pods) {
        hash = hash_number(hash_number(hash, requirement->key), requirement->test);
        hash = hash_bytes(hash_number(hash, requirement->values.count), requirement->values.items,
                          requirement->values.count * sizeof(uint32_t));
        size += 1 + requirement->values.count;
    }
    term->hash = hash;
    return size <= FLEET_MOST_TERM_VALUES;
}

static bool read_term(const struct reader *reader, const json_t *json, struct fleet_pod_term *term)
{
    const json_t *more = jsonx_at(json, "namespaceSelector");

    *term = (struct fleet_pod_term){
        .key = fleet_read_text(reader->arena, json, "topologyKey"),
        .pods = fleet_read_pod_selector(reader->arena, jsonx_at(json, "labelSelector")),
        .more_namespaces = fleet_read_selector(reader->arena, more),
    };
    add_own_values(reader, &term->pods, jsonx_at(json, "matchLabelKeys"), FLEET_IN);
    add_own_values(reader, &term->pods, jsonx_at(json, "mismatchLabelKeys"), FLEET_NOT_IN);
    JSON_EACH(ns, jsonx_at(json, "namespaces"))
        ARENA_ADD(reader->arena, &term->namespaces,
                  arena_strdup(reader->arena, json_string_value(ns)));
    if (!term->namespaces.count && !json_is_object(more))
        ARENA_ADD(reader->arena, &term->namespaces, reader->ns);
    return term->key && hash_term(term);
}

static fleet_pod_terms read_terms(const struct reader *reader, const json_t *array)
{
    fleet_pod_terms terms = {0};
    struct fleet_pod_term term;

    JSON_EACH(each, array)
        if (each_index < FLEET_MOST_TERMS && read_term(reader, each, &term))
            ARENA_ADD(reader->arena, &terms, term);
    return terms;
}

static void read_spreads(const struct reader *reader, const json_t *spec,
                         struct fleet_pod_rules *rules)
{
    JSON_EACH(each, jsonx_at(spec, "topologySpreadConstraints")) {
        struct fleet_spread spread = {
            .max_skew = LESSER(GREATER(jsonx_integer(each, "maxSkew", 1), 1), INT32_MAX),
            .min_domains = jsonx_integer(each, "minDomains", 1),
            .honours_affinity = !text_equal(jsonx_string(each, "nodeAffinityPolicy"), "Ignore"),
            .honours_taints = text_equal(jsonx_string(each, "nodeTaintsPolicy"), "Honor"),
        };

        if (rules->spreads.count < FLEET_MOST_TERMS &&
            text_equal(jsonx_string(each, "whenUnsatisfiable"), "DoNotSchedule") &&
            read_term(reader, each, &spread.term))
            ARENA_ADD(reader->arena, &rules->spreads, spread);
    }
}

/* On the host's network, each port of a container is one of the host. */
static void add_ports(struct arena *arena, const json_t *container, bool host_network,
                      fleet_ports *ports)
{
    JSON_EACH(port, jsonx_at(container, "ports")) {
        int64_t number = jsonx_integer(port, "hostPort", 0)
                             ?: jsonx_integer(host_network ? port : NULL, "containerPort", 0);

        if (number <= 0 || ports->count >= FLEET_MOST_PORTS)
            continue;

        const char *address = fleet_read_text(arena, port, "hostIP");
        ARENA_ADD(arena, ports,
                  {number, fleet_read_text(arena, port, "protocol") ?: "TCP",
                   text_equal(address, "0.0.0.0") ? NULL : address});
    }
}

static fleet_ports read_ports(struct arena *arena, const json_t *spec)
{
    bool host_network = jsonx_bool(spec, "hostNetwork", false);
    fleet_ports ports = {0};

    JSON_EACH(container, jsonx_at(spec, "initContainers"))
        if (text_equal(jsonx_string(container, "restartPolicy"), "Always"))
            add_ports(arena, container, host_network, &ports);
    JSON_EACH(container, jsonx_at(spec, "containers"))
        add_ports(arena, container, host_network, &ports);
    return ports;
}

const struct fleet_pod_rules *fleet_read_pod_rules(const struct fleet_decoder *decoder,
                                                   const json_t *spec,
                                                   const fleet_pod_labels *labels)
{
    const struct reader reader = {decoder->arena, decoder->object->ns, labels};
    struct fleet_pod_rules rules = {
        .anti_affinity = read_terms(&reader, jsonx_at(spec, "affinity.podAntiAffinity" REQUIRED)),
        .ports = read_ports(decoder->arena, spec),
    };

    if (decoder->object->kind != FLEET_POD) {
        rules.affinity = read_terms(&reader, jsonx_at(spec, "affinity.podAffinity" REQUIRED));
        read_spreads(&reader, spec, &rules);
    }
    if (!rules.anti_affinity.count && !rules.ports.count && !rules.affinity.count &&
        !rules.spreads.count)
        return NULL;
    return memcpy(ARENA_NEW(decoder->arena, struct fleet_pod_rules, 1), &rules, sizeof(rules));
}

/* Kueue takes the Job controller's labels out of a template, and JobSet's are not in it yet. */
fleet_pod_labels fleet_read_template_labels(struct arena *arena, const json_t *pod_set,
                                            const struct fleet_workload *workload)
{
    const struct {
        const char *kind, *key, *value;
    } added[] = {
        {"Job", "job-name", workload->job.name},
        {"Job", "batch.kubernetes.io/job-name", workload->job.name},
        {"Job", "controller-uid", workload->job.uid},
        {"Job", "batch.kubernetes.io/controller-uid", workload->job.uid},
        {"JobSet", "jobset.sigs.k8s.io/jobset-name", workload->job.name},
        {"JobSet", "jobset.sigs.k8s.io/replicatedjob-name", jsonx_string(pod_set, "name")},
    };
    fleet_pod_labels labels = fleet_read_pod_labels(arena, jsonx_at(pod_set, "template"));

    ARENA_UNSHARE(arena, &labels);
    for (size_t i = 0; i < COUNT_OF(added); i++)
        if (text_equal(added[i].kind, workload->job.kind))
            ARENA_ADD(arena, &labels, fleet_pod_label(added[i].key, added[i].value));
    return labels;
}
