/* A pod's labels, and selectors of them. A rule of any pod may select any other, so the labels of
 * all pods are kept. They are kept as hashes, of 8 bytes a label: a selector only ever compares. */
#pragma once

#include "base/arena.h"
#include "fleet/selector.h"

#include <stdint.h>

struct fleet_pod_label {
    uint32_t key, value;
};
typedef LIST(struct fleet_pod_label) fleet_pod_labels;

struct fleet_pod_requirement {
    uint32_t key;
    enum fleet_operator test;
    LIST(uint32_t) values;
};
typedef LIST(struct fleet_pod_requirement) fleet_pod_selector; /* all must hold */

struct fleet_pod_label fleet_pod_label(const char *key, const char *value);

/* The label with this key, or NULL. */
const struct fleet_pod_label *fleet_pod_label_find(const fleet_pod_labels *labels, const char *key);

fleet_pod_selector fleet_pod_selector_of(struct arena *arena, const fleet_selector *selector);
bool fleet_selects_pod(const fleet_pod_selector *selector, const fleet_pod_labels *labels);
