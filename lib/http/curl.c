/* The transport on libcurl, whose multi interface it drives from a libevent loop. */
#include "base/text.h"
#include "http/curl_transfer.h"
#include "http/timer.h"
#include "http/transport.h"

#include <stdlib.h>

#define POOLED_CONNECTIONS 64L

struct http_transport {
    struct event_base *loop;
    CURLM *multi;
    struct event *timer;
};

struct http_flight {
    struct http_call *call;
    CURLM *multi; /* NULL once it has left */
    struct http_transfer transfer;
    bool repeatable, sent;
    char detail[CURL_ERROR_SIZE];
};

/* When a pooled connection closes without a reply, libcurl sends the request again, though the
 * server may have acted on it. */
static int before_sending(void *context, char *peer UNUSED, char *local UNUSED,
                          int peer_port UNUSED, int local_port UNUSED)
{
    struct http_flight *flight = context;

    if (flight->sent && !flight->repeatable)
        return CURL_PREREQFUNC_ABORT;
    flight->sent = true;
    flight->call->response.sent = true;
    return CURL_PREREQFUNC_OK;
}

static void take_date(const struct http_flight *flight)
{
    struct curl_header *header;

    if (curl_easy_header(flight->transfer.easy, "Date", 0, CURLH_HEADER, -1, &header) != CURLHE_OK)
        return;

    time_t seconds = curl_getdate(header->value, NULL);
    if (seconds > 0 && seconds < TIME_NEVER / SECOND_MS)
        flight->call->response.date = seconds * SECOND_MS;
}

static size_t take_header(char *line, size_t one UNUSED, size_t size, void *context)
{
    const struct http_flight *flight = context;
    long status = 0;
    curl_off_t retry_after = 0;

    if (size && (line[0] == '\r' || line[0] == '\n')) {
        curl_easy_getinfo(flight->transfer.easy, CURLINFO_RESPONSE_CODE, &status);
        curl_easy_getinfo(flight->transfer.easy, CURLINFO_RETRY_AFTER, &retry_after);
        take_date(flight);
        http_call_headers(flight->call, (int)status, retry_after);
    }
    return size;
}

static size_t take_body(char *data, size_t one UNUSED, size_t size, void *context)
{
    const struct http_flight *flight = context;

    return http_call_body(flight->call, data, size) ? size : CURL_WRITEFUNC_ERROR;
}

static enum http_failure failure_of(CURLcode code)
{
    switch (code) {
    case CURLE_OPERATION_TIMEDOUT:
        return HTTP_FAILED_TIMEOUT;
    case CURLE_PEER_FAILED_VERIFICATION:
    case CURLE_SSL_CONNECT_ERROR:
    case CURLE_SSL_CERTPROBLEM:
    case CURLE_SSL_CACERT_BADFILE:
        return HTTP_FAILED_TLS;
    default:
        return HTTP_FAILED_NETWORK;
    }
}

static void take_end(CURL *easy, CURLcode code)
{
    char *context;

    curl_easy_getinfo(easy, CURLINFO_PRIVATE, &context);

    struct http_flight *flight = (struct http_flight *)context;
    flight->multi = NULL;
    if (code == CURLE_OK)
        http_call_end(flight->call, HTTP_ANSWERED, NULL);
    else if (code == CURLE_ABORTED_BY_CALLBACK)
        http_call_end(flight->call, HTTP_FAILED_NETWORK, HTTP_LOST_REPLY);
    else
        http_call_end(flight->call, failure_of(code),
                      flight->detail[0] ? flight->detail : curl_easy_strerror(code));
}

static void set_callbacks(struct http_flight *flight)
{
    CURL *easy = flight->transfer.easy;

    curl_easy_setopt(easy, CURLOPT_PRIVATE, flight);
    curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, flight->detail);
    curl_easy_setopt(easy, CURLOPT_PREREQFUNCTION, before_sending);
    curl_easy_setopt(easy, CURLOPT_PREREQDATA, flight);
    curl_easy_setopt(easy, CURLOPT_HEADERFUNCTION, take_header);
    curl_easy_setopt(easy, CURLOPT_HEADERDATA, flight);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, take_body);
    curl_easy_setopt(easy, CURLOPT_WRITEDATA, flight);
}

struct http_flight *http_flight_start(struct http_transport *transport, struct http_call *call,
                                      const struct http_request *request)
{
    struct http_flight *flight = mem_alloc(1, sizeof(*flight));

    flight->call = call;
    flight->multi = transport->multi;
    flight->repeatable = !request->method || text_equal(request->method, "GET");
    http_transfer_open(&flight->transfer, request);
    set_callbacks(flight);
    if (curl_multi_add_handle(flight->multi, flight->transfer.easy) != CURLM_OK)
        take_end(flight->transfer.easy, CURLE_FAILED_INIT);
    return flight;
}

void http_flight_free(struct http_flight *flight)
{
    if (flight->multi)
        curl_multi_remove_handle(flight->multi, flight->transfer.easy);
    http_transfer_close(&flight->transfer);
    free(flight);
}

/* The timer comes here too: its descriptor, -1, is libcurl's CURL_SOCKET_TIMEOUT. */
static void on_ready(evutil_socket_t fd, short what, void *context)
{
    const struct http_transport *transport = context;
    int ready = (what & EV_READ ? CURL_CSELECT_IN : 0) | (what & EV_WRITE ? CURL_CSELECT_OUT : 0);
    int count;

    curl_multi_socket_action(transport->multi, fd, ready, &count);
    for (const CURLMsg *message; (message = curl_multi_info_read(transport->multi, &count));) {
        CURL *easy = message->easy_handle;
        CURLcode code = message->data.result;

        curl_multi_remove_handle(transport->multi, easy);
        take_end(easy, code);
    }
}

static int watch_socket(CURL *easy UNUSED, curl_socket_t fd, int wanted, void *context, void *old)
{
    struct http_transport *transport = context;

    if (old)
        event_free(old);
    if (wanted == CURL_POLL_REMOVE)
        return 0;
    int what = (wanted & CURL_POLL_IN ? EV_READ : 0) | (wanted & CURL_POLL_OUT ? EV_WRITE : 0);
    struct event *event =
        mem_check(event_new(transport->loop, fd, (short)(what | EV_PERSIST), on_ready, transport));
    event_add(event, NULL);
    curl_multi_assign(transport->multi, fd, event);
    return 0;
}

static int set_timer(CURLM *multi UNUSED, long delay_ms, void *context)
{
    struct http_transport *transport = context;

    if (delay_ms < 0)
        evtimer_del(transport->timer);
    else
        http_timer_set(transport->timer, delay_ms);
    return 0;
}

/* Debian's libcurl loads GnuTLS for protocols that are never used here. This hook of GnuTLS keeps
 * it from spending a megabyte on setting itself up before anything asks it to. */
int http_skip_gnutls_setup(void) __asm__("_gnutls_global_init_skip");
int http_skip_gnutls_setup(void)
{
    return 1;
}

struct http_transport *http_transport_new(struct event_base *loop)
{
    struct http_transport *transport = mem_alloc(1, sizeof(*transport));

    curl_global_init(CURL_GLOBAL_DEFAULT);
    transport->loop = loop;
    transport->multi = mem_check(curl_multi_init());
    transport->timer = mem_check(evtimer_new(loop, on_ready, transport));
    curl_multi_setopt(transport->multi, CURLMOPT_MAXCONNECTS, POOLED_CONNECTIONS);
    curl_multi_setopt(transport->multi, CURLMOPT_SOCKETFUNCTION, watch_socket);
    curl_multi_setopt(transport->multi, CURLMOPT_SOCKETDATA, transport);
    curl_multi_setopt(transport->multi, CURLMOPT_TIMERFUNCTION, set_timer);
    curl_multi_setopt(transport->multi, CURLMOPT_TIMERDATA, transport);
    return transport;
}

void http_transport_free(struct http_transport *transport)
{
    curl_multi_cleanup(transport->multi);
    event_free(transport->timer);
    curl_global_cleanup();
    free(transport);
}
