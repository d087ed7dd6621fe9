#include "slurm/poll.h"

#include "base/log.h"
#include "base/text.h"
#include "http/http.h"
#include "slurm/token.h"

#define NOT_FOUND 404

struct slurm_poll {
    struct slurm_poll_options options;
    struct http_client *client;
    int api, api_in_use;

    /* Of the sample under way. Jobs come first, so that a node which failed under one shows too. */
    struct slurm_token token;
    struct slurm_sample sample;
    enum slurm_kind list;
    struct slurm_stream *stream;
};

static void request(struct slurm_poll *poll);

struct slurm_poll *slurm_poll_new(struct event_base *loop, const struct slurm_poll_options *options)
{
    struct slurm_poll *poll = mem_alloc(1, sizeof(*poll));

    poll->options = *options;
    poll->client = http_client_new(loop);
    poll->api = options->api ?: SLURM_NEWEST_API;
    return poll;
}

static void forget(struct slurm_poll *poll)
{
    slurm_stream_free(TAKE(poll->stream));
    slurm_sample_clear(&poll->sample);
}

void slurm_poll_free(struct slurm_poll *poll)
{
    if (!poll)
        return;
    http_client_free(poll->client);
    forget(poll);
    free(poll);
}

static void finish(struct slurm_poll *poll, const char *failure)
{
    poll->sample.ended_at = time_now();
    poll->options.on_done(poll->options.context, failure ? NULL : &poll->sample, failure);
    forget(poll);
}

/* Slurm's answer to a bad token is often a bare 500. */
static void explain_refusal(const struct slurm_poll *poll, const struct http_response *response,
                            struct error *error)
{
    const struct slurm_token *token = &poll->token;

    slurm_stream_feed(poll->stream, response->body, response->size);
    if (token->expires_at && token->expires_at <= time_now())
        error_set(error, "the token expired at %s; renew %s", time_format(token->expires_at).text,
                  poll->options.token_path);
    else if (response->status == NOT_FOUND)
        error_set(error, "no API that this version reads; check --url, --api-version and the "
                         "plugins that slurmrestd loads");
    else if (response->body[strspn(response->body, " \r\n")] != '{' ||
             slurm_stream_finish(poll->stream, error))
        error_set(error, "check the token and its user, and that slurmctld is up");
    error_wrap(error, "status %d", response->status);
}

static bool was_read(struct slurm_poll *poll, const struct http_response *response,
                     struct error *error)
{
    if (response->failure != HTTP_ANSWERED)
        return error_set(error, "%s", response->error.text);
    if (response->status == 200)
        return slurm_stream_finish(poll->stream, error);
    explain_refusal(poll, response, error);
    return false;
}

static void fail(struct slurm_poll *poll, struct error *error)
{
    /* A server could quote the token, whole or cut short. Its signature is what must not leak. */
    const char *dot = strrchr(poll->token.text, '.');
    AUTO_FREE char *secret = mem_printf("%.8s", dot && dot[1] ? dot + 1 : poll->token.text);

    if (strstr(error->text, secret))
        error_set(error, "the server's answer quotes the token, and is withheld");
    error_wrap(error, "cannot list %s", slurm_list_names[poll->list]);
    finish(poll, error->text);
}

static void on_done(void *context, const struct http_response *response)
{
    struct slurm_poll *poll = context;
    bool seeks_api = response->status == NOT_FOUND && !poll->options.api && poll->list == SLURM_JOB;
    struct error error;

    if (seeks_api) {
        poll->api = poll->api > SLURM_OLDEST_API ? poll->api - 1 : SLURM_NEWEST_API;
        if (poll->api != SLURM_NEWEST_API) {
            request(poll);
            return;
        }
    }
    if (!was_read(poll, response, &error)) {
        fail(poll, &error);
        return;
    }
    if (poll->api != poll->api_in_use) {
        AUTO_FREE char *version = mem_printf("v0.0.%d", poll->api_in_use = poll->api);

        log_info("reading Slurm", "api", version);
    }
    if (++poll->list < SLURM_PROMISE)
        request(poll);
    else
        finish(poll, NULL);
}

static void on_data(void *context, const char *data, size_t size)
{
    slurm_stream_feed(((struct slurm_poll *)context)->stream, data, size);
}

static void request(struct slurm_poll *poll)
{
    const struct slurm_poll_options *options = &poll->options;
    const char *user = options->user ?: poll->token.user;
    size_t length = strlen(options->url) - text_ends_with(options->url, "/");
    AUTO_FREE char *url = mem_printf("%.*s/slurm/v0.0.%d/%s", (int)length, options->url, poll->api,
                                     slurm_list_names[poll->list]);
    AUTO_FREE char *token = mem_printf("X-SLURM-USER-TOKEN: %s", poll->token.text);
    AUTO_FREE char *name = user ? mem_printf("X-SLURM-USER-NAME: %s", user) : NULL;

    slurm_stream_free(poll->stream);
    poll->stream = slurm_sample_stream(&poll->sample, poll->list);
    http_start(poll->client,
               &(struct http_request){
                   .url = url,
                   .headers = (const char *const[]){"Accept: application/json", token, name, NULL},
                   .route = {.ca_pem = options->ca_pem, .proxy_url = ""},
                   .timeout = options->timeout,
                   .on_data = on_data,
                   .on_done = on_done,
                   .context = poll,
               });
}

void slurm_poll_start(struct slurm_poll *poll)
{
    struct error error;

    poll->sample.time = time_now();
    poll->list = SLURM_JOB;
    if (slurm_token_read(poll->options.token_path, &poll->token, &poll->sample.arena, &error))
        request(poll);
    else
        finish(poll, error.text);
}
