/* Reads and writes of single objects.
 *
 * A request is repeated once, with fresh credentials, after a 401. Any other retry is the caller's
 * decision. Callbacks come from the loop, never from inside a function of this module, and may
 * send and cancel requests. */
#pragma once

#include "base/time.h"
#include "kube/config.h"
#include "kube/kind.h"

struct event_base;
struct kube_client;
struct kube_call;

struct kube_client_options {
    const char *program;        /* the User-Agent and the field manager; not copied */
    duration_ms reread_every;   /* token and certificate files; 0 means a minute */
    duration_ms plugin_timeout; /* 0 means two minutes */
};

/* `config` must outlive the client. With a NULL `loop` it serves kube_send_blocking alone. */
struct kube_client *kube_client_new(struct event_base *loop, const struct kube_config *config,
                                    const struct kube_client_options *options);

/* Cancels its requests. Free its watches first. */
void kube_client_free(struct kube_client *client);
DEFINE_CLEANUP(struct kube_client *, kube_client_free)

enum kube_verb {
    KUBE_GET,
    KUBE_CREATE,
    KUBE_UPDATE,
    KUBE_MERGE_PATCH,
    KUBE_JSON_PATCH,
    KUBE_APPLY, /* recreates a deleted object unless the body has its uid */
    KUBE_DELETE,
    KUBE_COUNT, /* of a kind, in `ns` or all; give the answer to kube_list_total */
};

/* Everything that it points to is copied. The server refuses a write with an unknown field. */
struct kube_request {
    enum kube_verb verb;
    const struct kube_kind *kind;
    const char *ns;
    const char *name;        /* KUBE_CREATE takes it from the body instead */
    const char *subresource; /* such as "status"; optional */
    const json_t *body;      /* for a create, an update or a patch */
    duration_ms timeout;     /* 0 means 30 s */
    bool force;              /* KUBE_APPLY: take fields from other managers */

    /* KUBE_DELETE, all optional. Other verbs carry their preconditions in the body. */
    const char *uid;
    const char *resource_version;
    bool has_grace;
    int64_t grace_seconds;
};

enum kube_outcome {
    KUBE_OK,
    KUBE_NOT_FOUND,
    KUBE_CONFLICT,
    KUBE_ALREADY_EXISTS,
    KUBE_INVALID,   /* sending the same again will not help; also a failed JSON Patch `test` */
    KUBE_FORBIDDEN, /* 403 */
    KUBE_RETRYABLE, /* nothing changed: no connection, 401, 429, 503, or a read that broke off */
    KUBE_UNKNOWN,   /* the write may have happened: a timeout, a lost reply or another 5xx */
};

struct kube_result {
    enum kube_outcome outcome;
    int status;              /* HTTP's; 0 if none came */
    struct error error;      /* unless KUBE_OK: the Status's message, or what went wrong */
    duration_ms retry_after; /* what the server asked for, or 0 */
    instant_ms date;         /* of the answer, by the server's clock; or unset */
    json_t *body;            /* the object if KUBE_OK; else the Status, or NULL */
};

/* The call is gone by then. The result is lent: json_incref its body to keep that. */
typedef void kube_done(void *context, const struct kube_result *result);

/* Calls `on_done` exactly once, unless cancelled. */
struct kube_call *kube_send(struct kube_client *client, const struct kube_request *request,
                            kube_done *on_done, void *context);

/* No callback follows, though a write may still happen. Accepts NULL. */
void kube_cancel(struct kube_call *call);

/* Runs the client's loop until the answer is there, so not from a callback. True if KUBE_OK. The
 * caller json_decrefs `result->body`. */
bool kube_send_blocking(struct kube_client *client, const struct kube_request *request,
                        struct kube_result *result);

/* "ok", "not_found" and so on, for logs and metrics. */
const char *kube_outcome_name(enum kube_outcome outcome);
