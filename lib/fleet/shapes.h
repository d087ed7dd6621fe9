/* What Kueue will ask for a pod, worked out once for all the pod sets that are alike.
 *
 * Kueue's own figure is the best, but it gives none for work that it has not tried, and it does not
 * try work that is like some that it has just refused. So what it has said of one pod set holds for
 * the others of its shape. Until it has spoken, the charge is estimated from its configuration. */
#pragma once

#include "fleet/fleet.h"

/* Of the pod sets of one LocalQueue whose pods ask for the same, and may run in the same places. */
struct fleet_shape {
    const char *key, *ns;
    size_t users;
    fleet_requests declared, declared_to_kueue;
    receipt_texts claim_templates;
    uint64_t templates_hash;
    bool through_dra; /* Kueue looks for DRA behind its resources, which a limit alone does not make
                         it do */

    fleet_requests requests; /* each of its pod sets' */
    fleet_requests estimate;
    bool needs_figure; /* the estimate lacks devices that only Kueue can count */

    /* From Kueue, for the newest workload that it has tried. */
    fleet_requests figure;
    instant_ms figure_of; /* when that was created; unset if there is none */
    bool refused_undeclared;
    receipt_texts flavors; /* all whose quota it has weighed or given */

    const bool *wrong_hosts;
    uint64_t wrong_hosts_epoch;
    struct arena arena;
    UT_hash_handle hh;
};

/* What one pod of a waiting set is charged; NULL if only Kueue can tell, and has not. */
const fleet_requests *fleet_charge_of(const struct fleet_pod_set *set);

/* Whether Kueue would refuse the set for asking for a resource that its queue does not list. */
bool fleet_refuses_undeclared(const struct fleet *fleet, const struct fleet_pod_set *set);

/* By host index, those whose devices are not of the kind that the set selects; NULL if there are
 * none. It is good until the fleet next changes. */
const bool *fleet_wrong_hosts(struct fleet *fleet, const struct fleet_pod_set *set);

/* Inside the fleet. */

/* Gives each pod set its `shape` and its whole `requests`, and takes them back. */
void fleet_join_shapes(struct fleet *fleet, struct fleet_workload *workload);
void fleet_leave_shapes(struct fleet *fleet, const struct fleet_workload *workload);

/* After a change to the configuration, a class or a template. Returns whether any shape changed. */
bool fleet_recount_shapes(struct fleet *fleet);
