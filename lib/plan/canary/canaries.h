/* Small pods that prove that a node can start GPU work. docs/reference/nodes.md
 * has the rules. hosts.c says where, canaries.c starts them, and proofs.c reads their results and
 * removes them. */
#pragma once

#include "plan/snapshot/job.h"

/* Canaries belong to no cohort. `cohort` has only what REACHED and SAY need, and the fleet. */
struct canaries {
    const struct cohort *cohort;
    const struct fleet_checks *checks;
    LIST(const struct fleet_flavor *) wanted; /* by a claim that is being served */
};

/* Whether the node is one on which canaries run, when it has room. */
bool canaries_cover(const struct fleet *fleet, const struct fleet_host *host);

/* Whether a pod has failed at its launch there since the node's last canary. */
static inline bool canaries_suspect(const struct fleet_host *host)
{
    return host->launch_failed_at > host->node->proofs[FLEET_TEST_NODE].tried_at;
}

/* Whether a canary could be there now without getting in anyone's way. */
bool canaries_have_room(const struct canaries *canaries, const struct fleet_host *host);

/* The canary that is meant for this node, or NULL. */
const struct fleet_pod *canaries_find(const struct fleet *fleet, const char *node);

/* Records what each canary has shown, deletes those that are done, and sets the taints. */
void proofs_plan(const struct canaries *canaries);
