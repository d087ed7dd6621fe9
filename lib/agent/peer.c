#include "agent/peer.h"

#include "http/probes.h"

#include <errno.h>
#include <netdb.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

/* The caller greets and the listener answers. Each then sends the payload, the caller first, and
 * the caller ends with a byte that says that it has checked its copy. The payload fills many
 * packets, so that a path which drops large ones fails. */
#define CALLER_GREETING "reclaimd canary 1?"
#define LISTENER_GREETING "reclaimd canary 1!"
#define GREETING_BYTES (sizeof(CALLER_GREETING) - 1)
#define PAYLOAD_BYTES ((size_t)AGENT_PEER_MEBIBYTES << 20)
#define GREETING_PATIENCE_SECONDS 5
#define RETRY_MICROSECONDS 200000

static void free_addresses(struct addrinfo *addresses)
{
    if (addresses)
        freeaddrinfo(addresses);
}

DEFINE_CLEANUP(struct addrinfo *, free_addresses)

bool agent_address_parse(const char *text, struct agent_address *address, struct error *error)
{
    unsigned short port;
    AUTO_FREE char *host = http_split_address(text, &port);

    if (!host || strlen(host) >= sizeof(address->host))
        return error_set(error, "\"%s\" is not HOST:PORT, with a port from 1 to 65535", text);
    /* With no host it listens on IPv6 too, which "0.0.0.0" would not. */
    snprintf(address->host, sizeof(address->host), "%s", strrchr(text, ':') == text ? "" : host);
    snprintf(address->port, sizeof(address->port), "%hu", port);
    return true;
}

static void set_patience(int fd, int seconds)
{
    struct timeval limit = {.tv_sec = seconds};

    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof(limit));
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof(limit));
}

static bool transfer(int fd, bool sending, void *bytes, size_t size, struct error *error)
{
    for (char *at = bytes, *end = at + size; at < end;) {
        ssize_t moved = sending ? send(fd, at, (size_t)(end - at), MSG_NOSIGNAL)
                                : recv(fd, at, (size_t)(end - at), 0);

        if (moved == 0)
            return error_set(error, "the peer closed the connection");
        if (moved < 0 && errno != EINTR)
            return error_set(error, "%s", strerror(errno == EAGAIN ? ETIMEDOUT : errno));
        at += moved > 0 ? moved : 0;
    }
    return true;
}

static bool hear(int fd, const char *greeting, struct error *error)
{
    char heard[GREETING_BYTES];

    return transfer(fd, false, heard, sizeof(heard), error) &&
           (memcmp(heard, greeting, sizeof(heard)) == 0 || error_set(error, "it is no canary"));
}

static unsigned char payload_byte(size_t position)
{
    return (unsigned char)(position * 2654435761U >> 16);
}

static bool pass_payload(int fd, bool sending, struct error *error)
{
    AUTO_FREE unsigned char *bytes = mem_alloc(PAYLOAD_BYTES, 1);

    for (size_t i = 0; sending && i < PAYLOAD_BYTES; i++)
        bytes[i] = payload_byte(i);
    if (!transfer(fd, sending, bytes, PAYLOAD_BYTES, error))
        return false;
    for (size_t i = 0; i < PAYLOAD_BYTES; i++)
        if (bytes[i] != payload_byte(i))
            return error_set(error, "byte %zu arrived changed", i);
    return true;
}

static bool exchange(int fd, bool calling, struct error *doing)
{
    struct error error;

    set_patience(fd, 0);
    error_set(doing, "network: exchanging bytes");
    if (!pass_payload(fd, calling, &error) || !pass_payload(fd, !calling, &error) ||
        !transfer(fd, calling, &(char){0}, 1, &error))
        return error_set(doing, "network: exchanging bytes: %s", error.text);
    return true;
}

static bool start_listening(int fd, const struct addrinfo *address)
{
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    if (address->ai_family == AF_INET6)
        setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &(int){0}, sizeof(int));
    return bind(fd, address->ai_addr, address->ai_addrlen) == 0 && listen(fd, SOMAXCONN) == 0;
}

static bool start_calling(int fd, const struct addrinfo *address)
{
    set_patience(fd, GREETING_PATIENCE_SECONDS);
    return connect(fd, address->ai_addr, address->ai_addrlen) == 0;
}

/* A socket for the first of the host's addresses with which `start` succeeds, or -1. */
static int open_socket(const char *host, const char *port,
                       bool (*start)(int fd, const struct addrinfo *address), struct error *error)
{
    CLEANUP(free_addresses_at) struct addrinfo *all = NULL;
    int failure = getaddrinfo(host, port, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &all);

    if (failure)
        error_set(error, "%s", gai_strerror(failure));
    for (const struct addrinfo *each = all; each; each = each->ai_next) {
        int fd = socket(each->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0);

        if (fd >= 0 && start(fd, each))
            return fd;
        error_set(error, "%s", strerror(errno == EINPROGRESS ? ETIMEDOUT : errno));
        mem_close_at(&fd);
    }
    return -1;
}

bool agent_peer_serve(const struct agent_address *address, struct error *doing)
{
    const char *host = address->host, *port = address->port;
    struct error error;

    error_set(doing, "network: waiting for a peer on %s:%s", host, port);

    AUTO_CLOSE int listener = open_socket(*host ? host : "::", port, start_listening, &error);
    if (listener < 0 && !*host)
        listener = open_socket("0.0.0.0", port, start_listening, &error);
    if (listener < 0)
        return error_set(doing, "network: listen on %s:%s: %s", host, port, error.text);
    for (;;) {
        AUTO_CLOSE int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC);

        set_patience(fd, GREETING_PATIENCE_SECONDS);
        if (fd < 0)
            usleep(RETRY_MICROSECONDS);
        else if (hear(fd, CALLER_GREETING, NULL) &&
                 transfer(fd, true, LISTENER_GREETING, GREETING_BYTES, NULL))
            return exchange(fd, false, doing);
    }
}

bool agent_peer_call(const struct agent_address *address, struct error *doing)
{
    error_set(doing, "network: connect to %s:%s", address->host, address->port);
    for (;; usleep(RETRY_MICROSECONDS)) {
        struct error error;
        AUTO_CLOSE int fd = open_socket(address->host, address->port, start_calling, &error);

        if (fd >= 0 && transfer(fd, true, CALLER_GREETING, GREETING_BYTES, &error)) {
            set_patience(fd, 0); /* the listener may be busy with a stranger */
            if (hear(fd, LISTENER_GREETING, &error))
                return exchange(fd, true, doing);
        }
        error_set(doing, "network: connect to %s:%s: %s", address->host, address->port, error.text);
    }
}
