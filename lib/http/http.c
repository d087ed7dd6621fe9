#include "http/http.h"

#include "http/buffer.h"
#include "http/transport.h"

#include <event2/event.h>
#include <stdlib.h>
#include <utlist.h>

#define DEFAULT_MAX_BYTES ((size_t)32 << 20)
#define DEFAULT_TIMEOUT (30 * SECOND_MS)

struct http_client {
    struct event_base *loop;
    struct http_transport *transport;
    struct http_call *calls;
};

static void deliver_end(struct http_call *call)
{
    struct http_response response = call->response;
    __auto_type on_done = call->on_done;
    void *context = call->context;

    response.size = call->body.size;

    AUTO_FREE char *body = http_buffer_take(&call->body);
    response.body = body;
    http_cancel(call);
    on_done(context, &response);
}

static void deliver_piece(struct http_call *call)
{
    size_t size = call->body.size;
    AUTO_FREE char *piece = http_buffer_take(&call->body);

    call->has_piece = false;
    if (call->finished)
        event_active(call->news, EV_TIMEOUT, 0);
    call->on_data(call->context, piece, size);
}

static void deliver(evutil_socket_t fd UNUSED, short what UNUSED, void *context)
{
    struct http_call *call = context;

    if (call->has_piece)
        deliver_piece(call);
    else
        deliver_end(call);
}

struct http_call *http_start(struct http_client *client, const struct http_request *request)
{
    struct http_call *call = mem_alloc(1, sizeof(*call));
    struct http_request timed = *request;

    *call = (struct http_call){
        .client = client,
        .news = mem_check(evtimer_new(client->loop, deliver, call)),
        .on_data = request->on_data,
        .on_done = request->on_done,
        .context = request->context,
        .max_bytes = request->max_bytes ?: DEFAULT_MAX_BYTES,
    };
    DL_APPEND(client->calls, call);
    timed.timeout = request->timeout ?: DEFAULT_TIMEOUT;
    call->flight = http_flight_start(client->transport, call, &timed);
    return call;
}

void http_cancel(struct http_call *call)
{
    if (!call)
        return;
    DL_DELETE(call->client->calls, call);
    http_flight_free(call->flight);
    event_free(call->news);
    free(call->body.data);
    free(call);
}

struct http_client *http_client_new(struct event_base *loop)
{
    struct http_client *client = mem_alloc(1, sizeof(*client));

    client->loop = loop;
    client->transport = http_transport_new(loop);
    return client;
}

void http_client_free(struct http_client *client)
{
    struct http_call *call, *next;

    if (!client)
        return;
    DL_FOREACH_SAFE(client->calls, call, next)
        http_cancel(call);
    http_transport_free(client->transport);
    free(client);
}
