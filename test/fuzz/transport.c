/* Takes the place of libcurl, and answers each request from the input. */
#include "fuzz.h"

#include "http/transport.h"

#include <string.h>

static struct fuzz_part replies = {.data = ""};
static fuzz_server *chosen_server;

void fuzz_serve(const char *text, size_t size)
{
    replies = (struct fuzz_part){.data = text, .size = size};
}

void fuzz_serve_with(fuzz_server *server)
{
    chosen_server = server;
}

struct http_transport *http_transport_new(struct event_base *loop UNUSED)
{
    return NULL;
}

void http_transport_free(struct http_transport *transport UNUSED)
{
}

struct http_flight *http_flight_start(struct http_transport *transport UNUSED,
                                      struct http_call *call, const struct http_request *request)
{
    struct fuzz_part reply = {"400", "", 0};

    fuzz_next_part(&replies, &reply);

    int status = (int)(strtoul(reply.name, NULL, 10) % 1000);
    AUTO_FREE char *body = chosen_server ? chosen_server(request, &status) : NULL;
    call->response.sent = true;
    http_call_headers(call, status, 0);
    http_call_body(call, body ?: reply.data, body ? strlen(body) : reply.size);
    http_call_end(call, HTTP_ANSWERED, NULL);
    return NULL;
}

void http_flight_free(struct http_flight *flight UNUSED)
{
}
