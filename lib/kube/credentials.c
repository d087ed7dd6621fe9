#include "kube/credentials.h"

#include "base/log.h"
#include "kube/plugin.h"

#define DEFAULT_REREAD MINUTE_MS
#define DEFAULT_PLUGIN_TIMEOUT (2 * MINUTE_MS)

struct kube_credentials {
    struct event_base *loop;
    const struct kube_config *config;
    duration_ms reread_every;
    duration_ms plugin_timeout;
    kube_plugin_ended *on_plugin_ended;
    void *context;

    char *ca, *certificate, *key, *token;
    duration_ms files_due; /* monotonic */

    struct kube_plugin_run *run;
    struct kube_grant grant;
    unsigned generation;
};

static bool reread(const struct kube_source *source, char **kept, struct error *error)
{
    char *text;

    if (kube_source_read(source, &text, error)) {
        free(*kept);
        *kept = text;
        return true;
    }
    if (*kept)
        log_warn("cannot reread a credential; keeping the last one", "error", error->text);
    return *kept != NULL;
}

static bool reread_files(struct kube_credentials *credentials, struct error *error)
{
    const struct kube_config *config = credentials->config;

    if (time_monotonic() < credentials->files_due)
        return true;
    if (!reread(&config->ca, &credentials->ca, error) ||
        !reread(&config->certificate, &credentials->certificate, error) ||
        !reread(&config->key, &credentials->key, error) ||
        !reread(&config->token, &credentials->token, error) ||
        !kube_token_check(credentials->token, error))
        return false;
    credentials->files_due = time_monotonic() + credentials->reread_every;
    return true;
}

static void on_grant(void *context, struct kube_grant *grant, const struct error *failure)
{
    struct kube_credentials *credentials = context;

    credentials->run = NULL;
    if (grant) {
        kube_grant_clear(&credentials->grant);
        credentials->grant = *grant;
        credentials->generation++;
    }
    credentials->on_plugin_ended(credentials->context, failure);
}

enum kube_credentials_state kube_credentials_refresh(struct kube_credentials *credentials,
                                                     struct error *error)
{
    if (!reread_files(credentials, error))
        return KUBE_CREDENTIALS_FAILED;
    if (!credentials->config->plugin.arguments.count || time_now() < credentials->grant.expires)
        return KUBE_CREDENTIALS_READY;
    if (!credentials->run)
        credentials->run =
            kube_plugin_start(credentials->loop, credentials->config, credentials->ca,
                              credentials->plugin_timeout, on_grant, credentials, error);
    return credentials->run ? KUBE_CREDENTIALS_PENDING : KUBE_CREDENTIALS_FAILED;
}

struct kube_login kube_credentials_login(const struct kube_credentials *credentials)
{
    const struct kube_config *config = credentials->config;
    const struct kube_grant *grant = &credentials->grant;
    struct http_route route = {
        .ca_pem = credentials->ca,
        .certificate_pem = grant->certificate ?: credentials->certificate,
        .key_pem = grant->key ?: credentials->key,
        .server_name = config->server_name,
        .proxy_url = config->proxy_url,
        .skip_verify = config->skip_verify,
    };

    return (struct kube_login){route, grant->token ?: credentials->token, credentials->generation};
}

void kube_credentials_expire_files(struct kube_credentials *credentials)
{
    credentials->files_due = 0;
}

void kube_credentials_refused(struct kube_credentials *credentials, unsigned generation)
{
    kube_credentials_expire_files(credentials);
    if (generation == credentials->generation)
        credentials->grant.expires = TIME_UNSET;
}

struct kube_credentials *kube_credentials_new(struct event_base *loop,
                                              const struct kube_config *config,
                                              const struct kube_client_options *options,
                                              kube_plugin_ended *on_plugin_ended, void *context)
{
    struct kube_credentials *credentials = mem_alloc(1, sizeof(*credentials));

    *credentials = (struct kube_credentials){
        .loop = loop,
        .config = config,
        .reread_every = options->reread_every ?: DEFAULT_REREAD,
        .plugin_timeout = options->plugin_timeout ?: DEFAULT_PLUGIN_TIMEOUT,
        .on_plugin_ended = on_plugin_ended,
        .context = context,
    };
    return credentials;
}

void kube_credentials_free(struct kube_credentials *credentials)
{
    if (!credentials)
        return;
    kube_plugin_cancel(credentials->run);
    kube_grant_clear(&credentials->grant);
    free(credentials->ca);
    free(credentials->certificate);
    free(credentials->key);
    free(credentials->token);
    free(credentials);
}
