/* HTTP requests: on a libevent loop, or one at a time and blocking.
 *
 * Callbacks come from the loop, never from inside a function of this module. They may start and
 * cancel any call, their own too, and may free the client. Redirects are not followed, and nothing
 * but a GET is ever sent twice. Each running call has a connection to itself (HTTP/1.1), so a
 * stalled stream holds up no other.
 *
 * libcurl carries them, except in the agent: lib/direct/direct.c says what that lacks. */
#pragma once

#include "base/time.h"

struct event_base;
struct http_client;
struct http_call;

/* How to reach and trust a server. Every field is optional. */
struct http_route {
    const char *ca_pem; /* trusted instead of the system's authorities */
    const char *certificate_pem;
    const char *key_pem;
    const char *server_name; /* sent in SNI and verified, instead of the URL's host */
    const char *proxy_url;   /* NULL obeys https_proxy and no_proxy; "" connects directly */
    bool skip_verify;
};

enum http_failure {
    HTTP_ANSWERED, /* a whole response came, whatever its status */
    HTTP_FAILED_NETWORK,
    HTTP_FAILED_TLS,
    HTTP_FAILED_TIMEOUT,
    HTTP_FAILED_TOO_LARGE,
};

struct http_response {
    enum http_failure failure;
    struct error error; /* why it failed */
    bool sent;          /* false if the server cannot have seen the request */
    int status;         /* 0 if none came */
    duration_ms retry_after;
    instant_ms date; /* from the Date header, if there is one and libcurl carried the call */
    char *body;      /* never NULL, and followed by a NUL; empty if it was streamed */
    size_t size;
};

/* Everything that it points to is copied. */
struct http_request {
    const char *method; /* NULL means GET */
    const char *url;
    const char *const *headers; /* "Name: value", up to a NULL; optional */
    const char *body;           /* optional */
    size_t body_size;
    struct http_route route;
    struct {
        const char *scope; /* "aws:amz:REGION:SERVICE"; NULL for no signature */
        const char *key_id, *secret;
    } sigv4; /* older libcurls sign the query as it is, so it must be sorted and escaped */
    duration_ms timeout; /* for the whole call; 0 means 30 s */
    size_t max_bytes;    /* of a body that is not streamed; 0 means 32 MiB */

    /* If set, the body of a 2xx response is streamed here. It is called as soon as the headers
     * have come, so the first piece may be empty. */
    void (*on_data)(void *context, const char *data, size_t size);
    /* Called once unless the call is cancelled. The call is gone by then; the response is lent. */
    void (*on_done)(void *context, const struct http_response *response);
    void *context;
};

/* A client is a pool of connections. Freeing it cancels its calls. */
struct http_client *http_client_new(struct event_base *loop);
void http_client_free(struct http_client *client);

/* Never fails: even a bad URL is reported through on_done. */
struct http_call *http_start(struct http_client *client, const struct http_request *request);

/* No callback follows. Accepts NULL. */
void http_cancel(struct http_call *call);

/* Runs one request to its end, ignoring its callbacks. The caller frees `response->body`. Not from
 * a callback. */
void http_fetch(struct event_base *loop, struct http_client *client,
                const struct http_request *request, struct http_response *response);
