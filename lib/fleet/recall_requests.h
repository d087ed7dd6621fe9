/* An operator's requests to recall work, from `recall` and `drain`.
 *
 * They are annotations of a cohort's state, since no tenant can write in reclaimd's namespace. On
 * a Workload or a pod, a tenant could ask for its own recall, and be credited for the lost work. */
#pragma once

#include "fleet/objects.h"

struct json_t;

/* Keeps them well inside the limit on annotations. */
#define FLEET_MOST_RECALL_REQUESTS 500

/* That for a workload, or NULL. */
const struct fleet_recall_request *fleet_recall_request_for(const struct fleet_state *state,
                                                            const char *workload_uid);

/* Sets its annotation in `annotations`; with no `request`, to null. */
void fleet_annotate_recall_request(struct json_t *annotations, const char *workload_uid,
                                   const struct fleet_recall_request *request);
