/* Whether a node can start GPU work, by the GPU Operator's validator and by reclaimd's canaries.
 *
 * The fleet keeps the result in each host's `health`. docs/reference/nodes.md gives the rules. */
#pragma once

#include "fleet/fleet.h"

#define FLEET_SHARED_SUFFIX \
    ".shared" /* of a resource that the device plugin has renamed as sliced */

/* The chart's settings, or NULL. */
const struct fleet_checks *fleet_checks(const struct fleet *fleet);

bool fleet_is_canary(const struct fleet *fleet, const struct fleet_pod *pod);

/* Why nothing may count on the node, or NULL. A failed network leaves it fit for other work. */
static inline const char *fleet_host_failure(const struct fleet_host *host)
{
    return host->health.canary.reason ?: host->health.validator.reason;
}

static inline bool fleet_node_takes_pods(const struct fleet_node *node)
{
    return node->ready && !node->cordoned;
}

/* Whether anything is wrong with the node, be it only a cordon, one GPU or its network. */
static inline bool fleet_host_is_broken(const struct fleet_host *host)
{
    return host->node && (!fleet_node_takes_pods(host->node) || host->node->unhealthy.count ||
                          fleet_host_failure(host) || host->health.network.reason);
}

static inline bool fleet_pod_has_devices(const struct fleet_pod *pod)
{
    return pod->gpus || pod->devices.count;
}

/* Whether it could not be launched, or exited with an error of its own accord just after. */
static inline bool fleet_failed_at_launch(const struct fleet_pod *pod)
{
    return pod->fault && (pod->fault->kind != FLEET_CRASHED ||
                          (!pod->object.deleted_by && pod->started_at &&
                           pod->fault->time <= pod->started_at + FLEET_LAUNCH_MS));
}

/* Whether a container that could not be launched has its own settings to blame. */
bool fleet_fault_is_misconfigured(const struct fleet_fault *fault);

/* How many units of `resource` the node offers for each GPU: 1 unless they are slices. */
int64_t fleet_node_replicas(const struct fleet_node *node, const char *resource);

/* Whether it makes those slices with MPS, and not by time-slicing. */
bool fleet_node_uses_mps(const struct fleet_node *node);

/* Inside the fleet: call it after each change to the host, its probes or the settings. */
void fleet_judge_host(struct fleet *fleet, struct fleet_host *host);
