/* Leader election on a coordination.k8s.io Lease, over a connection of its own.
 *
 * Another's Lease has expired when we have seen no change in it for its duration, by our own
 * monotonic clock. One that names our identity is taken at once, so no two running instances may
 * share an identity. Needs get, create and update on the Lease. Failures are logged and retried
 * here. Callbacks come from the loop, and may release or free the lease. */
#pragma once

#include "kube/client.h"
#include "kube/clock.h"

extern const struct kube_kind kube_lease_kind;

struct kube_lease;

/* Strings must outlive the lease. Keep retry < renew_deadline < duration. */
struct kube_lease_options {
    const char *ns;
    const char *name;
    const char *identity;
    struct kube_client_options client;

    duration_ms duration;       /* 0 means 15 s; stored in whole seconds, rounded up */
    duration_ms renew_deadline; /* 0 means 10 s */
    duration_ms retry;          /* 0 means 2 s */

    struct kube_clock *clock; /* optional; it hears each answer, and is kept here until we lead */

    void (*on_acquired)(void *context);
    void (*on_lost)(void *context); /* final: it does not stand again */
    void *context;
};

/* Starts to stand for election. `config` must outlive the lease. */
struct kube_lease *kube_lease_new(struct event_base *loop, const struct kube_config *config,
                                  const struct kube_lease_options *options);
void kube_lease_free(struct kube_lease *lease);

/* Whether we lead and are within the renew deadline. Ask before each write: this reads the clock,
 * so it is right even in a process that was frozen and has not had on_lost yet. */
bool kube_lease_may_write(const struct kube_lease *lease);

/* Whether the API server has ever shown us the Lease, or let us create it. */
bool kube_lease_was_read(const struct kube_lease *lease);

/* Once acquired: when the last holder last renewed, by its own clock; or, if there was none or that
 * lies ahead, when we stood for the round that we won. */
instant_ms kube_lease_vacant_since(const struct kube_lease *lease);

/* Stops leading or standing at once and, if the Lease is ours, frees it for the next leader. Calls
 * `on_released` with the options' context when that is done, or else after `patience`. Neither
 * on_acquired nor on_lost follows. */
void kube_lease_release(struct kube_lease *lease, duration_ms patience,
                        void (*on_released)(void *context));
