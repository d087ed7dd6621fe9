/* Lists a kind once, a page at a time, and unlike a watch says when it cannot. */
#pragma once

#include "kube/client.h"

struct kube_listing {
    const struct kube_kind *kind;
    const char *ns; /* NULL means all namespaces */
    const char *label_selector;
    /* The object is lent, and has null for its `managedFields`. One that is beyond repair comes as
     * kube_decode_stub leaves it. */
    void (*on_object)(void *context, json_t *object);
    void *context;
};

/* Blocks until the list is whole. After a failure, some objects may have come. */
enum kube_outcome kube_list_blocking(struct kube_client *client, const struct kube_listing *listing,
                                     struct error *error);

/* The same with a field selector, or NULL. */
enum kube_outcome kube_list_where(struct kube_client *client, const struct kube_listing *listing,
                                  const char *fields, struct error *error);

/* The objects on a first page and after it. The server tells only of a list with no selector. */
int64_t kube_list_total(const json_t *page);
