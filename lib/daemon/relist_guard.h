/* Reads the claims once more before a victim is evicted for them.
 *
 * The fleet is stale while workloads or pods are being listed again, and a watch that has stalled
 * looks like a quiet one. Either way the claim that a victim was warned for may be gone. The fleet
 * is left as it is: only its watches can put it right. */
#pragma once

#include "kube/client.h"
#include "plan/plan.h"

struct relist_guard;

enum relist_guard_sight {
    RELIST_GUARD_SEES_ALL, /* as far as anyone knows */
    RELIST_GUARD_LACKS_WORKLOADS,
    RELIST_GUARD_LACKS_PODS, /* and perhaps workloads */
};

/* `on_read` is called when it is worth planning again. The client must outlive the guard. */
struct relist_guard *relist_guard_new(struct kube_client *client, void (*on_read)(void *context),
                                      void *context);
void relist_guard_free(struct relist_guard *guard); /* accepts NULL */

/* Takes the evictions out of the plan until its claims have just been read, and begins to read
 * them. Returns how soon to try again, or TIME_NEVER if it took none out.
 *
 * If it sees all, they wait only for a claim that the fleet is shown to be wrong about, so neither
 * failing reads nor ever new claims can put them off. Otherwise every claim must be shown to be as
 * the fleet has it, and all other writes are taken out. */
duration_ms relist_guard_screen(struct relist_guard *guard, struct plan *plan,
                                enum relist_guard_sight sight);
