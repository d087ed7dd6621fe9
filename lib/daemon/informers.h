/* Keeps a fleet in step with the API server, by one watch a kind. */
#pragma once

#include "control/informer.h"

struct informers {
    struct informer of[FLEET_KINDS];
};

/* Starts one like `each` for every kind. The client and the fleet must outlive them. */
void informers_start(struct informers *informers, struct kube_client *client, struct informer each);
void informers_stop(struct informers *informers);

bool informers_is_healthy(const struct informers *informers, enum fleet_kind kind);

/* A kind without which the fleet cannot be planned on, or FLEET_KINDS. Every kind that is not
 * optional must have been listed once; those that change by the second must be followed now. */
enum fleet_kind informers_missing(const struct informers *informers);

/* If the missing kind's watch had stalled, how long it has been since it was last heard; else 0. */
duration_ms informers_silence(const struct informers *informers);

/* Whether no kind is missing but workloads and pods, and those have been listed before. */
bool informers_lacks_only_work(const struct informers *informers);
