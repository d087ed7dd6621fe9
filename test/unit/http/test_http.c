/* What both transports must do. test/unit/direct runs this file too. */
#include "http/rig.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <pthread.h>

TEST(a_request_goes_out_whole_and_its_response_comes_back)
{
    RIG(rig);
    start(&rig, (struct http_request){.method = "PATCH",
                                      .headers = (const char *[]){"X-Test: yes", NULL},
                                      .body = "ping",
                                      .body_size = 4});
    struct mock_request *request = mock_next(rig.mock);
    ck_assert_str_eq(request->line, "PATCH /");
    assert_contains(request->head, "X-Test: yes\r\n");
    ck_assert_str_eq(request->body, "ping");
    mock_reply_with(request, 429, "Retry-After: 7\r\n", "pong");
    ck_assert_int_eq(finish(&rig), HTTP_ANSWERED);
    ck_assert_int_eq(rig.response.status, 429);
    ck_assert_int_eq(rig.response.retry_after, 7 * SECOND_MS);
    ck_assert_str_eq(rig.response.body, "pong");
}

TEST(a_wrong_authority_is_refused_even_with_a_pooled_connection)
{
    RIG(rig);
    CLEANUP(pki_clear) struct pki_pair stranger = pki_authority();
    const struct http_route routes[] = {{.ca_pem = stranger.certificate},
                                        {.ca_pem = "no certificate"}};

    round_trip(&rig, (struct http_request){0});
    for (size_t i = 0; i < COUNT_OF(routes); i++) {
        start(&rig, (struct http_request){.route = routes[i]});
        ck_assert_int_eq(finish(&rig), HTTP_FAILED_TLS);
        ck_assert(!rig.response.sent);
    }
    ck_assert_int_eq(rig.mock->requests.count, 1);
}

TEST(a_write_whose_reply_is_lost_is_not_sent_again)
{
    RIG(rig);
    round_trip(&rig, (struct http_request){0});
    start(&rig, (struct http_request){.method = "POST", .body = "x", .body_size = 1});
    mock_hang_up(mock_next(rig.mock));
    ck_assert_int_eq(finish(&rig), HTTP_FAILED_NETWORK);
    ck_assert(rig.response.sent);
    ck_assert_int_eq(rig.mock->requests.count, 2);
}

TEST(a_reply_that_is_cut_short_is_no_answer)
{
    RIG(rig);
    start(&rig, (struct http_request){.on_data = collect});
    struct mock_request *request = mock_next(rig.mock);
    mock_begin(request);
    mock_send(request, "half");
    MOCK_UNTIL(rig.mock, rig.streamed.size);
    mock_hang_up(request);
    ck_assert_int_eq(finish(&rig), HTTP_FAILED_NETWORK);
}

TEST(a_silent_server_meets_the_deadline)
{
    RIG(rig);
    start(&rig, (struct http_request){.timeout = 50});
    ck_assert_int_eq(finish(&rig), HTTP_FAILED_TIMEOUT);
}

TEST(a_body_over_the_limit_fails)
{
    RIG(rig);
    round_trip(&rig, (struct http_request){.max_bytes = 4});
    start(&rig, (struct http_request){.max_bytes = 4});
    mock_reply(mock_next(rig.mock), 200, "12345");
    ck_assert_int_eq(finish(&rig), HTTP_FAILED_TOO_LARGE);
    assert_contains(rig.response.error.text, "4 bytes");
}

TEST_EACH(a_bad_url_is_reported_from_the_loop, 2)
{
    RIG(rig);
    start(&rig, (struct http_request){.url = round ? "file:///dev/null" : "https://["});
    ck_assert_int_eq(rig.ends, 0);
    ck_assert_int_eq(finish(&rig), HTTP_FAILED_NETWORK);
    ck_assert(!rig.response.sent);
}

TEST(a_stream_is_announced_and_then_delivered_as_it_comes)
{
    RIG(rig);
    start(&rig, (struct http_request){.on_data = collect, .max_bytes = 1});
    struct mock_request *request = mock_next(rig.mock);
    mock_begin(request);
    MOCK_UNTIL(rig.mock, rig.pieces);
    mock_send(request, "one");
    MOCK_UNTIL(rig.mock, rig.streamed.size == 3);
    mock_send(request, "two");
    mock_end(request);
    ck_assert_int_eq(finish(&rig), HTTP_ANSWERED);
    ck_assert_str_eq(rig.streamed.data, "onetwo");
}

TEST(an_error_body_is_not_streamed)
{
    RIG(rig);
    start(&rig, (struct http_request){.on_data = collect});
    mock_reply(mock_next(rig.mock), 403, "no");
    finish(&rig);
    ck_assert_int_eq(rig.pieces, 0);
    ck_assert_str_eq(rig.response.body, "no");
}

static void cancel_and_restart(void *context, const char *data UNUSED, size_t size UNUSED)
{
    struct rig *rig = context;

    http_cancel(rig->call);
    start(rig, (struct http_request){0});
}

TEST(a_callback_may_cancel_its_call_and_start_another)
{
    RIG(rig);
    start(&rig, (struct http_request){.on_data = cancel_and_restart});
    mock_reply(mock_next(rig.mock), 200, "first");
    mock_reply(mock_next(rig.mock), 201, "second");
    finish(&rig);
    ck_assert_int_eq(rig.response.status, 201);
    ck_assert_int_eq(rig.ends, 1);
}

static void free_client(void *context, const struct http_response *response UNUSED)
{
    http_client_free(TAKE(((struct rig *)context)->client));
}

TEST(a_callback_may_free_the_client_which_cancels_the_rest)
{
    RIG(rig);
    start(&rig, (struct http_request){0});
    struct mock_request *other = mock_next(rig.mock);
    start(&rig, (struct http_request){.on_done = free_client});
    mock_reply(mock_next(rig.mock), 200, "");
    MOCK_UNTIL(rig.mock, mock_is_closed(other));
    ck_assert_int_eq(rig.ends, 0);
}

static int socket_connected_to(int port)
{
    for (int fd = 0; fd < 1024; fd++) {
        struct sockaddr_in peer = {0};

        if (getpeername(fd, (struct sockaddr *)&peer, &(socklen_t){sizeof(peer)}) == 0 &&
            ntohs(peer.sin_port) == port)
            return fd;
    }
    return -1;
}

TEST(a_connection_is_kept_alive_and_hidden_from_child_processes)
{
    RIG(rig);
    int keepalive = 0;

    start(&rig, (struct http_request){0});
    mock_next(rig.mock);
    int fd = socket_connected_to(rig.mock->port);
    getsockopt(fd, SOL_SOCKET, SO_KEEPALIVE, &keepalive, &(socklen_t){sizeof(keepalive)});
    ck_assert(keepalive);
    ck_assert_int_eq(fcntl(fd, F_GETFD), FD_CLOEXEC);
}

static void *fetch(void *context)
{
    struct rig *rig = context;
    struct http_request request = {.url = rig->mock->url,
                                   .route.ca_pem = rig->mock->authority.certificate};
    struct event_base *loop = event_base_new();
    struct http_client *client = http_client_new(loop);

    http_fetch(loop, client, &request, &rig->response);
    http_client_free(client);
    event_base_free(loop);
    return NULL;
}

TEST(a_request_can_run_blocking)
{
    RIG(rig);
    pthread_t thread;

    pthread_create(&thread, NULL, fetch, &rig);
    mock_reply(mock_next(rig.mock), 200, "whole");
    pthread_join(thread, NULL);
    ck_assert_str_eq(rig.response.body, "whole");
}
