/* Lists a kind and then follows its changes for ever, one object at a time. It stores nothing.
 *
 * A store stays exact by marking all it has in on_list_begun, unmarking by uid in on_object and
 * on_unreadable, and dropping what is still marked in on_list_complete. A list that breaks off is
 * begun again, and never completes. A list begins before it is asked for, so it is no older than
 * anything that the store has marked. Failures are logged and retried here.
 *
 * An object is lent, and freed when the callback returns unless it was json_incref'ed. In a list,
 * built-in objects lack `kind` and `apiVersion`. None has its `managedFields`. What jansson cannot
 * hold is repaired as kube/decode.h says, so change objects by patch. Callbacks must not free the
 * watch. */
#pragma once

#include "kube/backoff.h"
#include "kube/client.h"

struct kube_watch;

/* Strings are copied; `kind` must outlive the watch. Every callback is optional. */
struct kube_watch_options {
    const struct kube_kind *kind;
    const char *ns; /* NULL means all namespaces */
    const char *label_selector;
    const char *field_selector;

    void (*on_list_begun)(void *context);
    void (*on_object)(void *context, json_t *object);  /* listed, added or modified */
    void (*on_deleted)(void *context, json_t *object); /* if unreadable, a stub */
    /* The object exists but is beyond repair. The stub has only metadata.{namespace, name, uid,
     * resourceVersion}. Keep what was known of it. */
    void (*on_unreadable)(void *context, json_t *stub);
    void (*on_list_complete)(void *context);
    /* A request met KUBE_NOT_FOUND or KUBE_FORBIDDEN. With this, the former is no warning. */
    void (*on_refused)(void *context, enum kube_outcome outcome);
    void *context;

    int page_size;       /* 0 means 500 */
    duration_ms timeout; /* each watch request lasts from this to twice this; 0 means 5 minutes */
    bool
        must_catch_up; /* after a failure, it is healthy only once it has told all that it missed */
    struct kube_backoff backoff;
};

struct kube_watch *kube_watch_new(struct kube_client *client,
                                  const struct kube_watch_options *options);
void kube_watch_free(struct kube_watch *watch);

/* True from a complete list until a request fails, and again once the watch has resumed. */
bool kube_watch_healthy(const struct kube_watch *watch);

/* If it is unhealthy because a request never ended, the time since it was last heard; else 0. */
duration_ms kube_watch_silence(const struct kube_watch *watch);
