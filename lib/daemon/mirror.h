/* Follows objects that reclaimd writes for others to read, and sends the writes to them. Each bears
 * a digest of what it was made from, so one that is up to date needs no write, even after a
 * restart.
 */
#pragma once

#include "control/control.h"
#include "kube/backoff.h"

struct mirror_item {
    char *key, *ns, *name;
    char *version; /* NULL if it does not exist */
    char *digest;
    char *text;  /* of a ConfigMap, under the mirror's `data_key` */
    bool wanted; /* the caller's mark */

    /* The rest is the mirror's. */
    struct mirror *mirror;
    struct kube_call *call;
    bool deleting, unlisted;
    struct kube_backoff backoff;
    duration_ms retry_at; /* monotonic */
    UT_hash_handle hh;
};

/* Set the first five fields, zero the rest, and start it. It must not move. */
struct mirror {
    const struct control_options *options;
    const struct kube_kind *kind;
    const char *ns, *label_selector, *data_key; /* each may be NULL */

    struct mirror_item *items;
    struct kube_watch *watch;
    size_t in_flight;
    duration_ms due_at; /* monotonic */
};

void mirror_start(struct mirror *mirror);
void mirror_stop(struct mirror *mirror);

/* Whether to go through the items now: they are current, and one has changed, a write may be tried
 * again, or the caller has news. It then clears every `wanted`. */
bool mirror_begin_pass(struct mirror *mirror, bool has_news);

/* The item of that name, which need not exist, marked as `wanted`. */
struct mirror_item *mirror_want(struct mirror *mirror, const char *ns, const char *name);

/* If it is false, another pass will come. */
bool mirror_may_write(struct mirror_item *item);

/* Fills in the request's kind, namespace and name. */
void mirror_send(struct mirror_item *item, struct kube_request request);

/* A new reference: an object with the item's kind, name and that digest. */
json_t *mirror_draft(const struct mirror_item *item, const char *digest);
