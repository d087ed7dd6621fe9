/* Kueue's own configuration, which says under which names it charges quota. */
#pragma once

#include "fleet/fleet.h"

/* Where Kueue's manifests and its chart put it. */
#define FLEET_KUEUE_NAMESPACE "kueue-system"
#define FLEET_KUEUE_CONFIG_MAP "kueue-manager-config"
#define FLEET_KUEUE_CONFIG_KEY "controller_manager_config.yaml"

struct fleet_transformation {
    const char *input, *multiply_by;
    bool replaces;
    fleet_requests outputs; /* for each unit of the input; one may be negative */
};

struct fleet_class_mapping {
    const char *class_name, *resource;
    bool by_amount; /* it charges a counter or a capacity, and not a number of devices */
};

struct fleet_kueue_config {
    struct fleet_object object;
    const char *text;
    const char *problem; /* why it cannot be read, or NULL */
    bool ignores_undeclared;
    receipt_texts excluded_prefixes;
    LIST(struct fleet_transformation) transformations;
    LIST(struct fleet_class_mapping) mappings;
};

/* NULL if it was not found, or cannot be read. */
const struct fleet_kueue_config *fleet_kueue_config(const struct fleet *fleet);

/* What Kueue makes of a pod's requests, devices aside. `config` may be NULL. The result borrows its
 * names. */
fleet_requests fleet_kueue_transform(struct arena *arena, const struct fleet_kueue_config *config,
                                     const fleet_requests *requests);
