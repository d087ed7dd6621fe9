/* Reads the claims once more before a victim is evicted for them.
 *
 * The fleet is stale while workloads or pods are being listed again, and a watch that has stalled
 * looks like a quiet one. Either way the claim that a victim was warned for may be gone. The fleet
 * is left as it is: only its watches can put it right. */
#pragma once

#include "kube/client.h"
#include "plan/plan.h"

struct lookout;

enum lookout_sight {
    LOOKOUT_SEES_ALL, /* as far as anyone knows */
    LOOKOUT_LACKS_WORKLOADS,
    LOOKOUT_LACKS_PODS, /* and perhaps workloads */
};

/* `on_read` is called when it is worth planning again. The client must outlive the lookout. */
struct lookout *lookout_new(struct kube_client *client, void (*on_read)(void *context),
                            void *context);
void lookout_free(struct lookout *lookout); /* accepts NULL */

/* Takes the evictions out of the plan until its claims have just been read, and begins to read
 * them. Returns how soon to try again, or TIME_NEVER if it took none out.
 *
 * If it sees all, they wait only for a claim that the fleet is shown to be wrong about, so neither
 * failing reads nor ever new claims can put them off. Otherwise every claim must be shown to be as
 * the fleet has it, and all other writes are taken out. */
duration_ms lookout_screen(struct lookout *lookout, struct plan *plan, enum lookout_sight sight);
