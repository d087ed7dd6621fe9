/* All that only the leader does: it replans whatever has changed or is due, and sends the writes.
 */
#pragma once

#include "control/control.h"
#include "daemon/daemon.h"
#include "daemon/informers.h"
#include "daemon/pace.h"
#include "daemon/publisher.h"
#include "daemon/relist_guard.h"
#include "daemon/snapshot_keys.h"
#include "daemon/sweeper.h"

/* One root cohort's planning, or with no scope that of the settings, the marks, the canaries or the
 * displaced receipts. */
struct leader_lane {
    struct control_lane lane;
    struct fleet_scope *scope;
    struct plan_report report;
    instant_ms wake_at;
    duration_ms retry_at;                  /* monotonic */
    struct pace pace;                      /* of plans for changes that are not pressing */
    struct pace pressing_pace, timed_pace; /* of the rest, while no owner waits */
    struct relist_guard *guard;            /* a cohort's */
    bool awaits_guard;
    UT_hash_handle hh;
};

struct leader {
    struct kube_client *client;
    struct fleet *fleet;
    struct informers informers;
    struct control *control;
    struct kube_clock *clock;
    struct leader_lane *cohorts; /* by name */
    struct leader_lane settings, marks, canaries, displaced;
    struct sweeper *sweeper;
    struct snapshot_keys *snapshot_keys;
    struct publisher *publisher;
    struct event *timer;
    bool woken;             /* the timer is set for a change, so nothing can set it sooner */
    struct pace pace;       /* of all plans */
    duration_ms trimmed_at; /* monotonic */
    instant_ms blind_since; /* unset while it can plan */
    uint64_t plans;
    double plan_seconds;
};

/* Takes `fleet`, `on_change` and `context` of the options into its own hands. `down_since` is when
 * the last leader was last known to work. */
struct leader *leader_new(struct control_options options, const struct daemon_options *settings,
                          struct kube_clock *clock, instant_ms down_since);
void leader_free(struct leader *leader);
