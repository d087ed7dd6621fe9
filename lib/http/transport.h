/* What carries the calls of http/http.h. A program links one of two: lib/http/curl*, or lib/direct.
 *
 * A transport sets `response.sent` and `response.date`, and reports the rest through the
 * http_call_* functions, at any time, even from within http_flight_start. They only take notes, and
 * never call back. */
#pragma once

#include "http/buffer.h"
#include "http/http.h"

#define HTTP_CONNECT_TIMEOUT (15 * SECOND_MS) /* with the TLS handshake */
#define HTTP_LOST_REPLY "the connection closed before a reply came"

struct http_transport;
struct http_flight; /* one call's part of it */

/* The transport only takes notes here and activates `news`. The caller's callbacks run from that
 * event, outside the transport and as its last act, which is why they may do anything. */
struct http_call {
    struct http_call *prev, *next;
    struct http_client *client;
    struct http_flight *flight;
    struct event *news;
    void (*on_data)(void *context, const char *data, size_t size);
    void (*on_done)(void *context, const struct http_response *response);
    void *context;
    size_t max_bytes;

    bool streaming;
    bool has_piece; /* for on_data; it may be empty */
    bool finished;
    struct http_response response; /* without its body */
    struct http_buffer body;
};

/* The transport's side. Flights are freed first, finished or not. The request has a timeout. */
struct http_transport *http_transport_new(struct event_base *loop);
void http_transport_free(struct http_transport *transport);
struct http_flight *http_flight_start(struct http_transport *transport, struct http_call *call,
                                      const struct http_request *request);
void http_flight_free(struct http_flight *flight);

void http_call_headers(struct http_call *call, int status, int64_t retry_after_seconds);

/* False if the body is too large, which has ended the call. */
bool http_call_body(struct http_call *call, const char *data, size_t size);

/* Only the first end counts. `why` is NULL for HTTP_ANSWERED. */
void http_call_end(struct http_call *call, enum http_failure failure, const char *why);

/* Hides a TCP socket from child processes, and has it notice a dead peer within half a minute. */
void http_socket_prepare(int fd);
