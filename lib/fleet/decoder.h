/* Inside the fleet: what the decoders of all kinds share. Results live in the object's arena. */
#pragma once

#include "base/json.h"
#include "fleet/fleet.h"
#include "fleet/names.h"

struct fleet_decoder {
    const json_t *json;
    struct fleet_object *object;
    const void *old; /* its last version, or NULL */
    struct arena *arena;
    instant_ms now;
};

typedef void fleet_decode(const struct fleet_decoder *decoder);
fleet_decode fleet_decode_workload, fleet_decode_queue, fleet_decode_local_queue,
    fleet_decode_flavor, fleet_decode_topology, fleet_decode_admission_check,
    fleet_decode_namespace, fleet_decode_node, fleet_decode_pod, fleet_decode_budget,
    fleet_decode_agent, fleet_decode_start_receipt, fleet_decode_reclaim_receipt,
    fleet_decode_source, fleet_decode_state, fleet_decode_device_claim,
    fleet_decode_device_template, fleet_decode_device_class, fleet_decode_device_slice,
    fleet_decode_volume_claim, fleet_decode_volume, fleet_decode_storage_class,
    fleet_decode_priority_class, fleet_decode_kueue_config, fleet_decode_checks;

/* A copy of the string at `path`; NULL if it is missing or empty. */
const char *fleet_read_text(struct arena *arena, const json_t *root, const char *path);

/* The same for words that may end up on a receipt: printable, and of bounded length. */
const char *fleet_read_report(struct arena *arena, const json_t *root, const char *path);

/* Borrowed from the JSON, or NULL. `root` is anything with `metadata`. */
const char *fleet_annotation(const json_t *root, const char *key);

/* A time recorded in whole seconds by another clock, made as exact as reclaimd can: `known` if it
 * was already seen, else now if it has only just happened, else as recorded. */
instant_ms fleet_sharpen(const struct fleet_decoder *decoder, instant_ms recorded,
                         instant_ms known);

/* Adds parts of the JSON to the object's fingerprint. */
void fleet_fingerprint(const struct fleet_decoder *decoder, const json_t *part);

quantity_milli fleet_read_quantity(const json_t *value, quantity_milli fallback);
fleet_requests fleet_read_requests(struct arena *arena, const json_t *map);

/* What one pod takes on a node, by the scheduler's rules, with limits standing in for requests. */
fleet_requests fleet_read_pod_requests(struct arena *arena, const json_t *pod_spec);

/* The same by Kueue's, for which the whole pod's limit stands in even if containers have requests.
 */
fleet_requests fleet_read_kueue_requests(struct arena *arena, const json_t *pod_spec);

receipt_texts fleet_read_claim_templates(struct arena *arena, const json_t *pod_spec);

/* Both take a pod or a pod template. */
bool fleet_declares_checkpoint(const json_t *pod);
void fleet_read_recipe(struct arena *arena, const json_t *template, struct fleet_wishes *wishes);
void fleet_read_drills(struct fleet_state *state, const json_t *config_map);
void fleet_read_recall_requests(struct fleet_state *state, const json_t *config_map);

/* `text` is the annotation FLEET_STATE_HISTORY, or NULL. */
struct fleet_history fleet_read_history(struct arena *arena, const char *text);

/* Both are NULL for most pods. */
const struct fleet_fault *fleet_read_fault(struct arena *arena, const json_t *pod);
const struct fleet_probe *fleet_read_probe(struct arena *arena, const json_t *pod);

fleet_labels fleet_read_labels(struct arena *arena, const json_t *map);
fleet_selector fleet_read_selector(struct arena *arena, const json_t *selector); /* NULL: nothing */
fleet_node_terms fleet_read_node_terms(struct arena *arena, const json_t *array);
fleet_taints fleet_read_taints(struct arena *arena, const json_t *array);
fleet_tolerations fleet_read_tolerations(struct arena *arena, const json_t *array);
struct fleet_constraints fleet_read_constraints(struct arena *arena, const json_t *pod_spec);
receipt_texts fleet_read_volume_claims(struct arena *arena, const json_t *pod_spec);

fleet_pod_labels fleet_read_pod_labels(struct arena *arena, const json_t *pod);
fleet_pod_selector fleet_read_pod_selector(struct arena *arena, const json_t *selector);

/* Those that the pods of a Workload's pod set will have, as far as is known. */
fleet_pod_labels fleet_read_template_labels(struct arena *arena, const json_t *pod_set,
                                            const struct fleet_workload *workload);

/* NULL if it has none. */
const struct fleet_pod_rules *fleet_read_pod_rules(const struct fleet_decoder *decoder,
                                                   const json_t *spec,
                                                   const fleet_pod_labels *labels);
