/* The agent's transport for http/http.h, on libevent's HTTP client and OpenSSL.
 *
 * An agent lives in every pod, and libcurl with all that it links would be a third of its memory.
 * So this does only what a ServiceAccount needs: HTTPS with no proxy, to a server under a given
 * authority. Each call has a new connection. The process must block or ignore SIGPIPE. */
#include "base/compare.h"
#include "base/text.h"
#include "direct/tls.h"
#include "http/timer.h"
#include "http/url.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/bufferevent_ssl.h>
#include <event2/dns.h>
#include <event2/http.h>
#include <string.h>

#define MAX_HEADER_BYTES (64 * 1024)

struct http_transport {
    struct event_base *loop;
    struct evdns_base *resolver; /* NULL until a host has a name */
    size_t failed_connections;   /* picks among a name's addresses */
};

struct http_flight {
    struct http_transport *transport;
    struct http_call *call; /* NULL if it was freed while `lookup` had yet to call back */
    struct http_url url;
    enum evhttp_cmd_type method;
    struct event *timer;
    duration_ms started, timeout;
    struct evdns_getaddrinfo_request *lookup;

    SSL *tls;                       /* the connection's, once there is one */
    struct evhttp_request *request; /* likewise */
    struct evhttp_connection *connection;
    bool has_headers;
};

static void fail(struct http_flight *flight, enum http_failure failure, const char *why)
{
    http_call_end(flight->call, failure, why);
}

static void on_timer(evutil_socket_t fd UNUSED, short what UNUSED, void *context)
{
    struct http_flight *flight = context;
    duration_ms spent = time_monotonic() - flight->started;
    bool connected = flight->connection && SSL_is_init_finished(flight->tls);
    AUTO_FREE char *why =
        mem_printf("timed out %s", connected ? "waiting for the reply" : "connecting");

    if (connected && spent < flight->timeout)
        http_timer_set(flight->timer, flight->timeout - spent);
    else
        fail(flight, HTTP_FAILED_TIMEOUT, why);
}

static int on_headers(struct evhttp_request *request, void *context)
{
    struct http_flight *flight = context;
    const char *wait = evhttp_find_header(evhttp_request_get_input_headers(request), "Retry-After");

    flight->has_headers = true;
    http_call_headers(flight->call, evhttp_request_get_response_code(request),
                      wait ? strtoll(wait, NULL, 10) : 0);
    return 0;
}

static void on_body(struct evhttp_request *request, void *context)
{
    const struct http_flight *flight = context;
    struct evbuffer *piece = evhttp_request_get_input_buffer(request);

    if (evbuffer_get_length(piece))
        http_call_body(flight->call, (const char *)evbuffer_pullup(piece, -1),
                       evbuffer_get_length(piece));
}

static void on_done(struct evhttp_request *request, void *context)
{
    struct http_flight *flight = context;

    if (request && flight->has_headers)
        http_call_end(flight->call, HTTP_ANSWERED, NULL);
    else if (flight->has_headers)
        fail(flight, HTTP_FAILED_NETWORK, "the connection closed in the middle of the reply");
    else
        fail(flight, HTTP_FAILED_NETWORK, request ? "cannot connect" : HTTP_LOST_REPLY);
}

/* With an address and not a name, libevent makes the socket at once, so it can be prepared. */
static void connect_to(struct http_flight *flight, const char *address)
{
    struct event_base *loop = flight->transport->loop;
    struct bufferevent *stream =
        mem_check(bufferevent_openssl_socket_new(loop, -1, flight->tls, BUFFEREVENT_SSL_CONNECTING,
                                                 BEV_OPT_CLOSE_ON_FREE | BEV_OPT_DEFER_CALLBACKS));

    flight->connection = mem_check(evhttp_connection_base_bufferevent_new(
        loop, NULL, stream, address, (ev_uint16_t)flight->url.port));
    evhttp_connection_set_max_headers_size(flight->connection, MAX_HEADER_BYTES);
    /* Later than our own timer, in place of libevent's 50 s. */
    evhttp_connection_set_timeout(flight->connection,
                                  (int)LESSER(flight->timeout / SECOND_MS + 2, INT_MAX));
    if (evhttp_make_request(flight->connection, flight->request, flight->method,
                            flight->url.target) != 0)
        fail(flight, HTTP_FAILED_NETWORK, "cannot connect");
    http_socket_prepare(bufferevent_getfd(stream));
}

static void connect_to_one(struct http_flight *flight, const struct evutil_addrinfo *all)
{
    const struct evutil_addrinfo *chosen = all;
    char address[NI_MAXHOST] = "";

    for (size_t i = 0; i < flight->transport->failed_connections; i++)
        chosen = chosen->ai_next ?: all;
    getnameinfo(chosen->ai_addr, chosen->ai_addrlen, address, sizeof(address), NULL, 0,
                NI_NUMERICHOST);
    connect_to(flight, address);
}

static void on_resolved(int result, struct evutil_addrinfo *all, void *context)
{
    struct http_flight *flight = context;

    flight->lookup = NULL;
    if (!flight->call) {
        free(flight);
    } else if (all) {
        connect_to_one(flight, all);
    } else {
        AUTO_FREE char *why =
            mem_printf("cannot resolve %s: %s", flight->url.host, evutil_gai_strerror(result));
        fail(flight, HTTP_FAILED_NETWORK, why);
    }
    if (all)
        evutil_freeaddrinfo(all);
}

/* It would print on the job's standard error, and a lookup that fails is reported anyway. */
static void drop_resolver_log(int is_warning UNUSED, const char *message UNUSED)
{
}

static void resolve(struct http_flight *flight)
{
    struct http_transport *transport = flight->transport;
    const char *host = flight->url.host;

    if (strchr(host, ':') || strspn(host, "0123456789.") == strlen(host)) {
        connect_to(flight, host);
        return;
    }
    if (!transport->resolver) {
        evdns_set_log_fn(drop_resolver_log);
        transport->resolver = mem_check(evdns_base_new(transport->loop, 0));
        evdns_base_resolv_conf_parse(transport->resolver, DNS_OPTIONS_ALL, "/etc/resolv.conf");
    }
    flight->lookup = evdns_getaddrinfo(transport->resolver, host, NULL,
                                       &(struct evutil_addrinfo){.ai_socktype = SOCK_STREAM},
                                       on_resolved, flight);
}

/* As in libcurl, a header with no value is left out. */
static void add_header(struct evkeyvalq *headers, const char *line)
{
    AUTO_FREE char *name = mem_strndup(line, strcspn(line, ":"));
    const char *value = line + strlen(name);

    value += strspn(value, ": ");
    if (*value)
        evhttp_add_header(headers, name, value);
}

static void compose(struct http_flight *flight, const struct http_request *request)
{
    AUTO_FREE char *authority = http_url_authority(request->url);
    AUTO_FREE char *length = mem_printf("%zu", request->body_size);

    flight->request = mem_check(evhttp_request_new(on_done, flight));
    evhttp_request_set_header_cb(flight->request, on_headers);
    evhttp_request_set_chunked_cb(flight->request, on_body);

    struct evkeyvalq *headers = evhttp_request_get_output_headers(flight->request);
    evhttp_add_header(headers, "Host", authority);
    for (const char *const *line = request->headers; line && *line; line++)
        add_header(headers, *line);
    if (request->body) {
        evhttp_add_header(headers, "Content-Length", length);
        evbuffer_add(evhttp_request_get_output_buffer(flight->request), request->body,
                     request->body_size);
    }
}

/* Why it cannot be sent, or NULL. */
static const char *accept_request(struct http_flight *flight, const struct http_request *request)
{
    static const char *const names[] = {"GET", "POST", "PUT", "PATCH", "DELETE"};
    static const enum evhttp_cmd_type methods[] = {EVHTTP_REQ_GET, EVHTTP_REQ_POST, EVHTTP_REQ_PUT,
                                                   EVHTTP_REQ_PATCH, EVHTTP_REQ_DELETE};
    const struct http_route *route = &request->route;
    int method = text_index(request->method ?: "GET", names, COUNT_OF(names));

    if (!http_url_parse(request->url, &flight->url) || !flight->url.secure)
        return "the URL is not of the form https://HOST:PORT";
    if (method < 0 || !route->ca_pem || route->certificate_pem || route->server_name ||
        route->skip_verify || (route->proxy_url && *route->proxy_url))
        return "this program reaches a server only as a ServiceAccount does";
    flight->method = methods[method];
    return NULL;
}

struct http_flight *http_flight_start(struct http_transport *transport, struct http_call *call,
                                      const struct http_request *request)
{
    struct http_flight *flight = mem_alloc(1, sizeof(*flight));

    *flight = (struct http_flight){
        .transport = transport,
        .call = call,
        .timer = mem_check(evtimer_new(transport->loop, on_timer, flight)),
        .started = time_monotonic(),
        .timeout = request->timeout,
    };

    const char *fault = accept_request(flight, request);
    if (fault) {
        fail(flight, HTTP_FAILED_NETWORK, fault);
    } else if ((flight->tls = direct_tls_new(call, request->route.ca_pem, flight->url.host))) {
        http_timer_set(flight->timer, LESSER(flight->timeout, HTTP_CONNECT_TIMEOUT));
        compose(flight, request);
        resolve(flight);
    }
    return flight;
}

void http_flight_free(struct http_flight *flight)
{
    if (flight->connection) {
        flight->transport->failed_connections += !flight->has_headers;
        direct_tls_detach(flight->tls);
        evhttp_connection_free(flight->connection);
    } else if (flight->tls) {
        SSL_free(flight->tls);
        evhttp_request_free(flight->request);
    }
    event_free(flight->timer);
    http_url_clear(&flight->url);
    flight->call = NULL;
    if (flight->lookup)
        evdns_getaddrinfo_cancel(flight->lookup);
    else
        free(flight);
}

struct http_transport *http_transport_new(struct event_base *loop)
{
    struct http_transport *transport = mem_alloc(1, sizeof(*transport));

    transport->loop = loop;
    return transport;
}

/* libevent ends a cancelled lookup from the loop, so after one the loop must not run again. */
void http_transport_free(struct http_transport *transport)
{
    if (transport->resolver)
        evdns_base_free(transport->resolver, 0);
    free(transport);
}
