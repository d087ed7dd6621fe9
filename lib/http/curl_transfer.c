#include "http/curl_transfer.h"

#include "base/text.h"
#include "http/transport.h"
#include "http/url.h"

#include <openssl/ssl.h>
#include <string.h>

static void append(struct curl_slist **list, const char *text)
{
    *list = mem_check(curl_slist_append(*list, text));
}

static curl_socket_t open_socket(void *context UNUSED, curlsocktype purpose UNUSED,
                                 struct curl_sockaddr *address)
{
    int fd = socket(address->family, address->socktype | SOCK_CLOEXEC, address->protocol);

    if (fd >= 0)
        http_socket_prepare(fd);
    return fd;
}

static void set_connection(CURL *easy, const struct http_request *request)
{
    curl_easy_setopt(easy, CURLOPT_PROTOCOLS_STR, "http,https");
    curl_easy_setopt(easy, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    /* Without this, cancelling a call waits for its name lookup. */
    curl_easy_setopt(easy, CURLOPT_QUICK_EXIT, 1L);
    curl_easy_setopt(easy, CURLOPT_OPENSOCKETFUNCTION, open_socket);
    /* The API server closes a connection after 90 idle seconds, and a write is never sent twice. */
    curl_easy_setopt(easy, CURLOPT_MAXAGE_CONN, 60L);
    curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT_MS, (long)HTTP_CONNECT_TIMEOUT);
    curl_easy_setopt(easy, CURLOPT_TIMEOUT_MS, (long)request->timeout);
    /* Even a GET has one, as long as it lasts. This is the least; the default is four times it. */
    curl_easy_setopt(easy, CURLOPT_UPLOAD_BUFFERSIZE, 16 * 1024L);
    curl_easy_setopt(easy, CURLOPT_SUPPRESS_CONNECT_HEADERS, 1L);
    if (request->route.proxy_url) {
        curl_easy_setopt(easy, CURLOPT_PROXY, request->route.proxy_url);
        curl_easy_setopt(easy, CURLOPT_NOPROXY, "");
    }
}

static void set_pem(CURL *easy, CURLoption option, const char *pem)
{
    if (pem)
        curl_easy_setopt(easy, option,
                         (&(struct curl_blob){(void *)pem, strlen(pem), CURL_BLOB_COPY}));
}

/* Most connections are watches, and idle. */
static CURLcode lighten_tls(CURL *easy UNUSED, void *tls, void *context UNUSED)
{
    SSL_CTX_set_mode(tls, SSL_MODE_RELEASE_BUFFERS);
    return CURLE_OK;
}

static void set_tls(CURL *easy, const struct http_route *route)
{
    if (text_starts_with(curl_version_info(CURLVERSION_NOW)->ssl_version ?: "", "OpenSSL/"))
        curl_easy_setopt(easy, CURLOPT_SSL_CTX_FUNCTION, lighten_tls);
    curl_easy_setopt(easy, CURLOPT_SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2);
    curl_easy_setopt(easy, CURLOPT_SSL_VERIFYPEER, route->skip_verify ? 0L : 1L);
    curl_easy_setopt(easy, CURLOPT_SSL_VERIFYHOST, route->skip_verify ? 0L : 2L);
    if (route->ca_pem) {
        curl_easy_setopt(easy, CURLOPT_CAINFO, NULL);
        curl_easy_setopt(easy, CURLOPT_CAPATH, NULL);
    }
    set_pem(easy, CURLOPT_CAINFO_BLOB, route->ca_pem);
    set_pem(easy, CURLOPT_SSLCERT_BLOB, route->certificate_pem);
    set_pem(easy, CURLOPT_SSLKEY_BLOB, route->key_pem);
}

/* libcurl verifies the URL's host and no other. So the server name goes into the URL, and the
 * connection and the Host header are pointed back at the real host. */
static void set_url(struct http_transfer *transfer, const char *url, const char *server_name)
{
    AUTO_FREE char *authority = server_name ? http_url_authority(url) : NULL;
    AUTO_FREE char *renamed = authority ? http_url_with_host(url, server_name) : NULL;

    curl_easy_setopt(transfer->easy, CURLOPT_URL, server_name ? renamed : url);
    curl_easy_setopt(transfer->easy, CURLOPT_PATH_AS_IS, 1L);
    if (!renamed)
        return;
    AUTO_FREE char *redirection = mem_printf("::%s", authority);
    AUTO_FREE char *host = mem_printf("Host: %s", authority);
    append(&transfer->connect_to, redirection);
    append(&transfer->headers, host);
    curl_easy_setopt(transfer->easy, CURLOPT_CONNECT_TO, transfer->connect_to);
}

static void set_message(struct http_transfer *transfer, const struct http_request *request)
{
    /* This saves a round trip before a large body. But libcurl 7.88 would sign it, unsent. */
    if (!request->sigv4.scope)
        append(&transfer->headers, "Expect:");
    for (const char *const *header = request->headers; header && *header; header++)
        append(&transfer->headers, *header);
    curl_easy_setopt(transfer->easy, CURLOPT_HTTPHEADER, transfer->headers);
    curl_easy_setopt(transfer->easy, CURLOPT_CUSTOMREQUEST, request->method);
    if (request->sigv4.scope) {
        curl_easy_setopt(transfer->easy, CURLOPT_AWS_SIGV4, request->sigv4.scope);
        curl_easy_setopt(transfer->easy, CURLOPT_USERNAME, request->sigv4.key_id);
        curl_easy_setopt(transfer->easy, CURLOPT_PASSWORD, request->sigv4.secret);
    }
    if (request->body) {
        curl_easy_setopt(transfer->easy, CURLOPT_POSTFIELDSIZE, (long)request->body_size);
        curl_easy_setopt(transfer->easy, CURLOPT_COPYPOSTFIELDS, request->body);
    }
}

void http_transfer_open(struct http_transfer *transfer, const struct http_request *request)
{
    *transfer = (struct http_transfer){.easy = mem_check(curl_easy_init())};
    set_connection(transfer->easy, request);
    set_tls(transfer->easy, &request->route);
    set_url(transfer, request->url, request->route.server_name);
    set_message(transfer, request);
}

void http_transfer_close(struct http_transfer *transfer)
{
    curl_easy_cleanup(transfer->easy);
    curl_slist_free_all(transfer->headers);
    curl_slist_free_all(transfer->connect_to);
}
