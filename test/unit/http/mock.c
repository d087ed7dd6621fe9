#include "http/mock.h"

#include "http/buffer.h"
#include "unit.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <signal.h>
#include <unistd.h>

struct mock_peer {
    struct mock *mock;
    struct event *readable; /* NULL once closed */
    SSL *tls;
    bool greeted;
    struct http_buffer input;
};

static void close_peer(struct mock_peer *peer)
{
    if (!peer->readable)
        return;
    AUTO_CLOSE int fd = event_get_fd(peer->readable);
    event_free(TAKE(peer->readable));
    SSL_free(peer->tls);
    free(peer->input.data);
    ERR_clear_error();
}

static void take_request(struct mock_peer *peer)
{
    const char *text = peer->input.data;
    const char *gap = text ? strstr(text, "\r\n\r\n") : NULL;
    const char *length = gap ? strstr(text, "Content-Length:") : NULL;

    if (!gap || strlen(gap + 4) < (length ? strtoul(strchr(length, ' '), NULL, 10) : 0))
        return;
    struct mock_request *request = mem_alloc(1, sizeof(*request));
    X509 *client = SSL_get0_peer_certificate(peer->tls);
    request->peer = peer;
    request->line = mem_strndup(text, strstr(text, " HTTP/1.1") - text);
    request->head = mem_strndup(text, gap + 2 - text);
    request->body = mem_strdup(gap + 4);
    request->server_name = mem_strdup(SSL_get_servername(peer->tls, TLSEXT_NAMETYPE_host_name));
    if (client)
        X509_NAME_get_text_by_NID(X509_get_subject_name(client), NID_commonName,
                                  request->client_name, sizeof(request->client_name));
    LIST_ADD(&peer->mock->requests, request);
    free(http_buffer_take(&peer->input));
}

static void greet(struct mock_peer *peer, int fd)
{
    static const char established[] = "HTTP/1.1 200 OK\r\n\r\n";
    char text[1024] = "";

    peer->greeted = true;
    if (recv(fd, text, 1, MSG_PEEK) != 1 || text[0] != 'C')
        return;
    ck_assert(read(fd, text, sizeof(text) - 1) > 0);
    free(peer->mock->tunnel);
    peer->mock->tunnel = mem_strdup(text);
    ck_assert(write(fd, established, strlen(established)) > 0);
}

static void on_readable(evutil_socket_t fd, short what UNUSED, void *context)
{
    struct mock_peer *peer = context;
    char piece[16384];
    int size;

    if (!peer->greeted)
        greet(peer, fd);
    ERR_clear_error();
    while ((size = SSL_read(peer->tls, piece, sizeof(piece))) > 0)
        http_buffer_add(&peer->input, piece, size);
    bool open = SSL_get_error(peer->tls, size) == SSL_ERROR_WANT_READ;
    take_request(peer);
    if (!open)
        close_peer(peer);
}

static void on_connection(evutil_socket_t listener, short what UNUSED, void *context)
{
    struct mock *mock = context;
    struct mock_peer *peer = mem_alloc(1, sizeof(*peer));
    int fd = accept4(listener, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);

    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    peer->mock = mock;
    peer->tls = SSL_new(mock->tls);
    SSL_set_fd(peer->tls, fd);
    SSL_set_accept_state(peer->tls);
    peer->readable = event_new(mock->loop, fd, EV_READ | EV_PERSIST, on_readable, peer);
    event_add(peer->readable, NULL);
    LIST_ADD(&mock->peers, peer);
}

/* Wakes MOCK_UNTIL, whose condition may hang on a clock, a thread or a process. */
static void on_tick(evutil_socket_t fd UNUSED, short what UNUSED, void *context UNUSED)
{
}

struct mock *mock_new(void)
{
    struct mock *mock = mem_alloc(1, sizeof(*mock));
    struct sockaddr_in address = {AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);

    signal(SIGPIPE, SIG_IGN);
    setenv("no_proxy", "*", 1);
    ck_assert(bind(fd, (struct sockaddr *)&address, sizeof(address)) == 0 && listen(fd, 64) == 0);
    getsockname(fd, (struct sockaddr *)&address, &(socklen_t){sizeof(address)});
    mock->port = ntohs(address.sin_port);
    mock->url = mem_printf("https://127.0.0.1:%d", mock->port);
    mock->loop = event_base_new();
    mock->listener = event_new(mock->loop, fd, EV_READ | EV_PERSIST, on_connection, mock);
    mock->tick = event_new(mock->loop, -1, EV_PERSIST, on_tick, NULL);
    event_add(mock->listener, NULL);
    event_add(mock->tick, &(struct timeval){.tv_usec = 5000});
    mock_rotate(mock);
    return mock;
}

void mock_rotate(struct mock *mock)
{
    LIST_EACH(peer, &mock->peers)
        close_peer(*peer);
    pki_clear(&mock->authority);
    SSL_CTX_free(mock->tls);
    mock->authority = pki_authority();
    mock->tls = pki_server(&mock->authority);
}

void mock_free(struct mock *mock)
{
    AUTO_CLOSE int fd = event_get_fd(mock->listener);

    LIST_EACH(peer, &mock->peers) {
        close_peer(*peer);
        free(*peer);
    }
    LIST_EACH(request, &mock->requests) {
        free((*request)->line);
        free((*request)->head);
        free((*request)->body);
        free((*request)->server_name);
        free(*request);
    }
    event_free(mock->listener);
    event_free(mock->tick);
    event_base_free(mock->loop);
    SSL_CTX_free(mock->tls);
    pki_clear(&mock->authority);
    free(mock->peers.items);
    free(mock->requests.items);
    free(mock->tunnel);
    free(mock->url);
    free(mock);
}

struct mock_request *mock_next(struct mock *mock)
{
    MOCK_UNTIL(mock, mock->served < mock->requests.count);
    return mock->requests.items[mock->served++];
}

/* Frees `text`. While the socket is full, the loop runs so that the client can read. */
static void transmit(struct mock_peer *peer, char *text)
{
    int size = (int)strlen(text), result;

    while (peer->readable && (result = SSL_write(peer->tls, text, size)) <= 0 &&
           SSL_get_error(peer->tls, result) == SSL_ERROR_WANT_WRITE)
        event_base_loop(peer->mock->loop, EVLOOP_ONCE);
    free(text);
}

void mock_reply_with(struct mock_request *request, int status, const char *headers,
                     const char *body)
{
    transmit(request->peer, mem_printf("HTTP/1.1 %d Mock\r\n%sContent-Length: %zu\r\n\r\n%s",
                                       status, headers, strlen(body), body));
}

void mock_reply(struct mock_request *request, int status, const char *body)
{
    mock_reply_with(request, status, "", body);
}

void mock_begin(struct mock_request *request)
{
    transmit(request->peer, mem_strdup("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"));
}

void mock_send(struct mock_request *request, const char *piece)
{
    transmit(request->peer, mem_printf("%zx\r\n%s\r\n", strlen(piece), piece));
}

void mock_end(struct mock_request *request)
{
    mock_send(request, "");
}

void mock_hang_up(struct mock_request *request)
{
    close_peer(request->peer);
}

bool mock_is_closed(const struct mock_request *request)
{
    return !request->peer->readable;
}
