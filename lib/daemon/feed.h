/* Keeps a fleet in step with the API server, by one watch a kind. */
#pragma once

#include "control/informer.h"

struct feed {
    struct informer of[FLEET_KINDS];
};

/* Starts one like `each` for every kind. The client and the fleet must outlive them. */
void feed_start(struct feed *feed, struct kube_client *client, struct informer each);
void feed_stop(struct feed *feed);

bool feed_is_healthy(const struct feed *feed, enum fleet_kind kind);

/* A kind without which the fleet cannot be planned on, or FLEET_KINDS. Every kind that is not
 * optional must have been listed once; those that change by the second must be followed now. */
enum fleet_kind feed_missing(const struct feed *feed);

/* If the missing kind's watch had stalled, how long it has been since it was last heard; else 0. */
duration_ms feed_silence(const struct feed *feed);

/* Whether no kind is missing but workloads and pods, and those have been listed before. */
bool feed_lacks_only_work(const struct feed *feed);
