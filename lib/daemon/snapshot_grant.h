/* What an agent under `save: snapshot` is told, in answer to its public key. */
#pragma once

#include "base/envelope.h"
#include "base/json.h"
#include "fleet/fleet.h"

/* The admitted work that a pod belongs to, or NULL. */
const struct fleet_work *snapshot_grant_work(const struct fleet_pod *pod);

/* Each is a new merge patch for the ReclaimAgent's spec.snapshot. */

/* `pod` is the whole object. NULL until its status says which image runs. */
json_t *snapshot_grant_new(const struct envelope_key *master, const struct fleet_work *work,
                           const json_t *pod, const char *public_key);
json_t *snapshot_grant_refusal(const char *public_key, const char *reason);
