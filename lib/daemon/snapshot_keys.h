/* Gives each agent that asks the key to its job's snapshots, sealed so that it alone can read it.
 *
 * A job's key is derived from its Workload's uid and a master key, so none is stored. The master
 * key is made on first use, in a Secret that the chart leaves empty. No eviction waits for this. */
#pragma once

#include "control/control.h"

#include <jansson.h>

#define SNAPSHOT_KEYS_SECRET "reclaimd-snapshot-key"

struct snapshot_keys;

/* Uses the options' client, lease, fleet and `on_change`. */
struct snapshot_keys *snapshot_keys_new(const struct control_options *options);
void snapshot_keys_free(struct snapshot_keys *keys); /* accepts NULL */

/* Call it with each ReclaimAgent that is seen. */
void snapshot_keys_note(struct snapshot_keys *keys, const json_t *agent);

/* Sends what is due. Call it while the fleet is whole, and again after the time that it returns. */
duration_ms snapshot_keys_serve(struct snapshot_keys *keys);
