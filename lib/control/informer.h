/* Keeps one kind of a fleet in step with the API server, by a watch or by single lists. */
#pragma once

#include "fleet/fleet.h"
#include "kube/list.h"
#include "kube/watch.h"

/* The holder fills in the first part, and does not move it while it is in use. */
struct informer {
    struct fleet *fleet;
    enum fleet_kind kind;
    const char *own_ns;               /* reclaimd's */
    void (*on_change)(void *context); /* after each event; optional */
    void *context;
    void (*on_agent)(void *context, const json_t *agent); /* before `on_change`; optional */

    struct kube_watch *watch; /* the holder's to free */
    bool listed;              /* whole, at least once; or it is optional, and was refused */
    bool unserved;            /* it is optional, and the API server has no such kind */
};

/* Follows all namespaces. `options` gives only the timeout, the back-off and `must_catch_up`. */
void informer_watch(struct informer *informer, struct kube_client *client,
                    struct kube_watch_options options);

/* What to list, between fleet_begin_list() and fleet_end_list(). A NULL `ns` means all. */
struct kube_listing informer_listing(struct informer *informer, const char *ns);
