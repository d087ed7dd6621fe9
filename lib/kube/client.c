#include "kube/client.h"

#include "base/compare.h"
#include "http/timer.h"
#include "kube/credentials.h"
#include "kube/exchange.h"
#include "kube/result.h"

#include <string.h>
#include <utlist.h>

struct kube_client {
    struct event_base *loop;
    bool owns_loop;
    const struct kube_config *config;
    const char *program;
    struct http_client *http;
    struct kube_credentials *credentials;
    struct kube_call *calls;
};

struct kube_call {
    struct kube_call *prev, *next;
    struct kube_client *client;
    struct kube_exchange exchange; /* its path and body are no longer valid */
    char *url;
    char *body;
    duration_ms deadline; /* monotonic */

    struct http_call *transfer;
    unsigned generation; /* of the credentials that it was sent with */
    bool repeated;
    bool awaits_plugin;
    struct event *give_up; /* ends a call that was never sent, with the two fields below */
    enum kube_outcome unsent_outcome;
    struct error unsent_error;
};

static void finish(struct kube_call *call, const struct kube_result *result)
{
    kube_done *on_done = call->exchange.on_done;
    void *context = call->exchange.context;

    kube_cancel(call);
    on_done(context, result);
}

static void on_give_up(evutil_socket_t fd UNUSED, short what UNUSED, void *context)
{
    struct kube_call *call = context;

    finish(call, &(struct kube_result){call->unsent_outcome, .error = call->unsent_error});
}

static void give_up_after(struct kube_call *call, duration_ms delay, const char *why)
{
    error_set(&call->unsent_error, "%s", why);
    http_timer_set(call->give_up, delay);
}

static void attempt(struct kube_call *call);

static void on_piece(void *context, const char *data, size_t size)
{
    struct kube_call *call = context;

    call->exchange.on_data(call->exchange.context, data, size);
}

static void on_response(void *context, const struct http_response *response)
{
    struct kube_call *call = context;
    struct kube_client *client = call->client;
    enum kube_exchange_type type = call->exchange.on_data  ? KUBE_EXCHANGE_STREAM
                                   : call->exchange.method ? KUBE_EXCHANGE_WRITE
                                                           : KUBE_EXCHANGE_READ;
    struct kube_result result;

    call->transfer = NULL;
    if (response->failure == HTTP_FAILED_TLS)
        kube_credentials_expire_files(client->credentials);
    if (response->status == 401)
        kube_credentials_refused(client->credentials, call->generation);
    if (response->status == 401 && !call->repeated) {
        call->repeated = true;
        attempt(call);
        return;
    }
    kube_result_from_response(&result, type, client->config->server, response);
    finish(call, &result);
    json_decref(result.body);
}

static void transmit(struct kube_call *call)
{
    struct kube_client *client = call->client;
    struct kube_login login = kube_credentials_login(client->credentials);
    AUTO_FREE char *agent = mem_printf("User-Agent: %s/%s", client->program, RECLAIMD_VERSION);
    AUTO_FREE char *type = mem_printf("Content-Type: %s", call->exchange.content_type ?: "");
    AUTO_FREE char *bearer =
        login.token ? mem_printf("Authorization: Bearer %s", login.token) : NULL;
    /* libcurl leaves out a header with no value. */
    const char *const headers[] = {"Accept: application/json", agent, type, bearer, NULL};
    struct http_request request = {
        .method = call->exchange.method,
        .url = call->url,
        .headers = headers,
        .body = call->body,
        .body_size = call->body ? strlen(call->body) : 0,
        .route = login.route,
        .timeout = GREATER(call->deadline - time_monotonic(), 1),
        .on_data = call->exchange.on_data ? on_piece : NULL,
        .on_done = on_response,
        .context = call,
    };

    evtimer_del(call->give_up);
    call->generation = login.generation;
    call->transfer = http_start(client->http, &request);
}

static void attempt(struct kube_call *call)
{
    struct error error;

    switch (kube_credentials_refresh(call->client->credentials, &error)) {
    case KUBE_CREDENTIALS_READY:
        transmit(call);
        break;
    case KUBE_CREDENTIALS_PENDING:
        call->awaits_plugin = true;
        give_up_after(call, call->deadline - time_monotonic(),
                      "timed out waiting for the kubeconfig's exec plugin");
        break;
    case KUBE_CREDENTIALS_FAILED:
        give_up_after(call, 0, error.text);
        break;
    }
}

static void on_plugin_ended(void *context, const struct error *failure)
{
    struct kube_client *client = context;
    struct kube_call *call;

    DL_FOREACH(client->calls, call) {
        if (!call->awaits_plugin)
            continue;
        call->awaits_plugin = false;
        if (failure)
            give_up_after(call, 0, failure->text);
        else
            transmit(call);
    }
}

static struct kube_call *add_call(struct kube_client *client, const struct kube_exchange *exchange)
{
    struct kube_call *call = mem_alloc(1, sizeof(*call));

    call->client = client;
    call->exchange = *exchange;
    call->give_up = mem_check(evtimer_new(client->loop, on_give_up, call));
    call->unsent_outcome = KUBE_RETRYABLE;
    DL_APPEND(client->calls, call);
    return call;
}

struct kube_call *kube_exchange_start(struct kube_client *client,
                                      const struct kube_exchange *exchange)
{
    struct kube_call *call = add_call(client, exchange);

    call->url = mem_printf("%s%s", client->config->server, exchange->path);
    call->body = exchange->body ? mem_check(json_dumps(exchange->body, JSON_COMPACT)) : NULL;
    call->deadline = time_monotonic() + exchange->timeout;
    attempt(call);
    return call;
}

struct kube_call *kube_exchange_refuse(struct kube_client *client, const char *why,
                                       kube_done *on_done, void *context)
{
    struct kube_call *call =
        add_call(client, &(struct kube_exchange){.on_done = on_done, .context = context});

    call->unsent_outcome = KUBE_INVALID;
    give_up_after(call, 0, why);
    return call;
}

void kube_cancel(struct kube_call *call)
{
    if (!call)
        return;
    DL_DELETE(call->client->calls, call);
    http_cancel(call->transfer);
    event_free(call->give_up);
    free(call->url);
    free(call->body);
    free(call);
}

struct kube_client *kube_client_new(struct event_base *loop, const struct kube_config *config,
                                    const struct kube_client_options *options)
{
    struct kube_client *client = mem_alloc(1, sizeof(*client));

    client->owns_loop = !loop;
    client->loop = loop ?: mem_check(event_base_new());
    client->config = config;
    client->program = options->program;
    client->http = http_client_new(client->loop);
    client->credentials =
        kube_credentials_new(client->loop, config, options, on_plugin_ended, client);
    return client;
}

void kube_client_free(struct kube_client *client)
{
    struct kube_call *call, *next;

    if (!client)
        return;
    DL_FOREACH_SAFE(client->calls, call, next)
        kube_cancel(call);
    kube_credentials_free(client->credentials);
    http_client_free(client->http);
    if (client->owns_loop)
        event_base_free(client->loop);
    free(client);
}

struct event_base *kube_client_loop(const struct kube_client *client)
{
    return client->loop;
}

const char *kube_client_program(const struct kube_client *client)
{
    return client->program;
}
