/* The transport on libcurl. */
#include "base/text.h"
#include "http/curl_driver.h"
#include "http/curl_transfer.h"
#include "http/transport.h"

#include <stdlib.h>

struct http_transport {
    struct http_driver driver;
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
    flight->multi = transport->driver.multi;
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

struct http_transport *http_transport_new(struct event_base *loop)
{
    struct http_transport *transport = mem_alloc(1, sizeof(*transport));

    http_driver_open(&transport->driver, loop, take_end);
    return transport;
}

void http_transport_free(struct http_transport *transport)
{
    http_driver_close(&transport->driver);
    free(transport);
}
