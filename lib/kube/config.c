#include "kube/config.h"

#include "kube/kubeconfig.h"

#include <string.h>
#include <unistd.h>

char *kube_config_token(const struct kube_config *config, struct error *error)
{
    AUTO_FREE char *token = NULL;

    if (!kube_source_read(&config->token, &token, error) || !kube_token_check(token, error))
        return NULL;
    if (!token)
        error_set(error, "the configuration has no bearer token");
    return TAKE(token);
}

static void clear_plugin(struct kube_plugin *plugin)
{
    LIST_EACH(each, &plugin->arguments)
        free(*each);
    LIST_EACH(each, &plugin->environment)
        free(*each);
    free(plugin->arguments.items);
    free(plugin->environment.items);
    free(plugin->api_version);
    free(plugin->install_hint);
    json_decref(plugin->cluster_config);
}

void kube_config_free(struct kube_config *config)
{
    if (!config)
        return;
    kube_source_clear(&config->ca);
    kube_source_clear(&config->certificate);
    kube_source_clear(&config->key);
    kube_source_clear(&config->token);
    clear_plugin(&config->plugin);
    free(config->server);
    free(config->ns);
    free(config->server_name);
    free(config->proxy_url);
    free(config);
}
