#include "kube/config.h"

char *kube_config_token(const struct kube_config *config, struct error *error)
{
    AUTO_FREE char *token = NULL;

    if (!kube_source_read(&config->token, &token, error) || !kube_token_check(token, error))
        return NULL;
    if (!token)
        error_set(error, "the configuration has no bearer token");
    return TAKE(token);
}

void kube_config_free(struct kube_config *config)
{
    if (!config)
        return;
    json_decref(config->plugin.cluster_config);
    arena_clear(&config->arena);
    free(config);
}
