#include "http/http.h"

#include <event2/event.h>
#include <string.h>

static void keep(void *context, const struct http_response *response)
{
    struct http_response *kept = context;

    *kept = *response;
    kept->body = memcpy(mem_alloc(response->size + 1, 1), response->body, response->size);
}

void http_fetch(struct event_base *loop, struct http_client *client,
                const struct http_request *request, struct http_response *response)
{
    struct http_request buffered = *request;

    buffered.on_data = NULL;
    buffered.on_done = keep;
    buffered.context = response;
    response->body = NULL;
    http_start(client, &buffered);
    while (!response->body)
        event_base_loop(loop, EVLOOP_ONCE);
}
