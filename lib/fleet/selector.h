/* Kubernetes' rules for labels, selectors, taints and tolerations. Nothing here owns memory. */
#pragma once

#include "base/list.h"

#include <stdbool.h>
#include <stdint.h>

struct fleet_label {
    const char *key, *value;
};
typedef LIST(struct fleet_label) fleet_labels;

enum fleet_operator {
    FLEET_IN,
    FLEET_NOT_IN,
    FLEET_EXISTS,
    FLEET_DOES_NOT_EXIST,
    FLEET_GT,
    FLEET_LT,
    FLEET_NEVER
};

/* Whether a label, which is there or not and has one of the listed values or not, passes a test
 * that compares no numbers. */
static inline bool fleet_passes(enum fleet_operator test, bool present, bool listed)
{
    return test == FLEET_IN       ? listed
           : test == FLEET_NOT_IN ? !listed
           : test == FLEET_EXISTS ? present
                                  : test == FLEET_DOES_NOT_EXIST && !present;
}

/* A node's name is kept among its labels under this key, which no real label can have. */
#define FLEET_NODE_NAME_KEY "/metadata.name"
#define FLEET_HOSTNAME_KEY "kubernetes.io/hostname"

struct fleet_requirement {
    const char *key;
    enum fleet_operator test;
    LIST(const char *) values;
};
typedef LIST(struct fleet_requirement) fleet_selector; /* all must hold */
typedef LIST(fleet_selector) fleet_node_terms;

/* Only taints that keep pods off. */
struct fleet_taint {
    const char *key, *value, *effect;
};
typedef LIST(struct fleet_taint) fleet_taints;

struct fleet_toleration {
    const char *key, *value, *effect; /* no key or no effect means any */
    bool any_value;
};
typedef LIST(struct fleet_toleration) fleet_tolerations;

/* Each plan holds these against every node, so there is a limit to them. */
#define FLEET_MOST_RULES 256   /* the requirements of an affinity, and tolerations */
#define FLEET_MOST_VALUES 4096 /* in those requirements */

/* Where a pod may run. */
struct fleet_constraints {
    fleet_selector node_selector;
    fleet_node_terms affinity; /* one must hold, if there are any */
    fleet_tolerations tolerations;
    bool too_large; /* past a limit, so the affinity is dropped and no node is allowed */
};

const char *fleet_label_value(const fleet_labels *labels, const char *key); /* or NULL */
bool fleet_labels_include(const fleet_labels *labels, const fleet_labels *wanted);
bool fleet_selects(const fleet_selector *selector, const fleet_labels *labels);
uint64_t fleet_hash_selector(uint64_t hash, const fleet_selector *selector);

/* Whether the node selector and affinity allow these labels. With `only_keys`, requirements on
 * other keys are passed over, which is how Kueue matches a pod to a flavor. */
bool fleet_allows(const struct fleet_constraints *constraints, const fleet_labels *labels,
                  const fleet_labels *only_keys);

/* Whether each taint is tolerated by the pod or by its flavor. */
bool fleet_tolerates(const fleet_tolerations *pod, const fleet_tolerations *flavor,
                     const fleet_taints *taints);
