/* What a pod requires of the other pods around it: affinity, anti-affinity, an even spread, and
 * host ports. Preferences are left out, since they keep no pod from a node. */
#pragma once

#include "fleet/pod_labels.h"

/* Each is held against every pod in a plan, so a pod's rules past these limits are not read. */
#define FLEET_MOST_TERMS 8        /* of each kind */
#define FLEET_MOST_TERM_VALUES 64 /* requirements, their values, and namespaces, in one term */
#define FLEET_MOST_PORTS 64

/* Some pods, and the node label whose values divide them into domains. */
struct fleet_pod_term {
    const char *key;
    fleet_pod_selector pods;
    LIST(const char *) namespaces;
    fleet_selector more_namespaces; /* by their labels */
    uint64_t hash;                  /* of all that */
};
typedef LIST(struct fleet_pod_term) fleet_pod_terms;

struct fleet_spread {
    struct fleet_pod_term term;
    int64_t max_skew, min_domains;
    bool honours_affinity, honours_taints; /* nodes that these rule out are in no domain */
};

struct fleet_port {
    int64_t number;
    const char *protocol, *address; /* a NULL address is all of the node's */
};
typedef LIST(struct fleet_port) fleet_ports;

/* A pod has only what keeps others away: the first two. */
struct fleet_pod_rules {
    fleet_pod_terms anti_affinity;
    fleet_ports ports;
    fleet_pod_terms affinity;
    LIST(struct fleet_spread) spreads;
};
