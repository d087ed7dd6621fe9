#include "http/transport.h"

#include "base/compare.h"
#include "http/buffer.h"

#include <event2/event.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <utlist.h>

#define KEEPALIVE_IDLE_SECONDS 15
#define KEEPALIVE_INTERVAL_SECONDS 5
#define DEAD_PEER_MS 30000

void http_socket_prepare(int fd)
{
    fcntl(fd, F_SETFD, FD_CLOEXEC);
    setsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPIDLE, &(int){KEEPALIVE_IDLE_SECONDS}, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_KEEPINTVL, &(int){KEEPALIVE_INTERVAL_SECONDS}, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_USER_TIMEOUT, &(int){DEAD_PEER_MS}, sizeof(int));
}

static void announce_piece(struct http_call *call)
{
    call->has_piece = true;
    event_active(call->news, EV_TIMEOUT, 0);
}

void http_call_headers(struct http_call *call, int status, int64_t retry_after_seconds)
{
    if (call->finished)
        return;
    call->response.status = status;
    call->response.retry_after =
        LESSER(GREATER(retry_after_seconds, 0), DURATION_MAX / SECOND_MS) * SECOND_MS;
    call->streaming = call->on_data && status / 100 == 2;
    if (call->streaming)
        announce_piece(call);
}

bool http_call_body(struct http_call *call, const char *data, size_t size)
{
    if (!call->streaming && size > call->max_bytes - call->body.size) {
        AUTO_FREE char *why =
            mem_printf("the response is larger than the limit of %zu bytes", call->max_bytes);

        http_call_end(call, HTTP_FAILED_TOO_LARGE, why);
    }
    if (call->finished)
        return false;
    if (call->streaming)
        announce_piece(call);
    http_buffer_add(&call->body, data, size);
    return true;
}

void http_call_end(struct http_call *call, enum http_failure failure, const char *why)
{
    if (call->finished)
        return;
    call->finished = true;
    call->response.failure = failure;
    if (why)
        error_set(&call->response.error, "%s", why);
    event_active(call->news, EV_TIMEOUT, 0);
}
