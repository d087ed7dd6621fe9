/* Finds the configuration: a kubeconfig, or the pod's ServiceAccount. */
#include "kube/config.h"

#include "kube/entry.h"

#include <string.h>
#include <unistd.h>

#define ACCOUNT_FOLDER "/var/run/secrets/kubernetes.io/serviceaccount"

static const char *variable(const char *name)
{
    const char *value = getenv(name);

    return value && *value ? value : NULL;
}

static bool read_account(struct kube_config *config, const char *folder, struct error *error)
{
    AUTO_FREE char *ns_path = mem_printf("%s/namespace", folder);
    AUTO_FREE char *ca = NULL, *ns = NULL;

    config->token.path = arena_printf(&config->arena, "%s/token", folder);
    config->ca.path = arena_printf(&config->arena, "%s/ca.crt", folder);
    kube_source_read(&(struct kube_source){.path = ns_path}, &ns, NULL);
    config->ns = arena_strdup(&config->arena, ns ?: "default");
    AUTO_FREE char *token = kube_config_token(config, error);
    return token && kube_source_read(&config->ca, &ca, error);
}

struct kube_config *kube_config_in_cluster(const char *folder, struct error *error)
{
    CLEANUP(kube_config_free_at) struct kube_config *config = mem_alloc(1, sizeof(*config));
    const char *host = variable("KUBERNETES_SERVICE_HOST");
    const char *port = variable("KUBERNETES_SERVICE_PORT");

    if (!host || !port) {
        error_set(error, "not in a pod: KUBERNETES_SERVICE_HOST or _PORT is not set");
        return NULL;
    }
    config->server = arena_printf(
        &config->arena, strchr(host, ':') ? "https://[%s]:%s" : "https://%s:%s", host, port);
    config->proxy_url = "";
    if (read_account(config, folder ?: ACCOUNT_FOLDER, error))
        return TAKE(config);
    error_wrap(error, "the pod needs a ServiceAccount token (automountServiceAccountToken: true)");
    return NULL;
}

static struct kube_config *load_listed(const char *listed, const char *context, struct error *error)
{
    AUTO_FREE char *copy = mem_strdup(listed);
    AUTO_LIST LIST(const char *) paths = {0};

    for (char *rest = copy, *path; (path = strsep(&rest, ":"));)
        if (access(path, F_OK) == 0)
            LIST_ADD(&paths, path);
    if (paths.count)
        return kube_kubeconfig_load(paths.items, paths.count, context, error);
    error_set(error, "no file of KUBECONFIG=%s exists; correct or unset it", listed);
    return NULL;
}

struct kube_config *kube_config_load(const char *path, const char *context, struct error *error)
{
    const char *listed = variable("KUBECONFIG");
    const char *home = variable("HOME");

    context = context && *context ? context : NULL;
    if (path && *path)
        return kube_kubeconfig_load(&path, 1, context, error);
    if (listed)
        return load_listed(listed, context, error);
    bool in_pod = !context && variable("KUBERNETES_SERVICE_HOST");
    struct kube_config *config = in_pod ? kube_config_in_cluster(NULL, error) : NULL;
    if (config)
        return config;
    AUTO_FREE const char *usual = home ? mem_printf("%s/.kube/config", home) : NULL;
    if (usual && access(usual, F_OK) == 0)
        return kube_kubeconfig_load(&usual, 1, context, error);
    if (!in_pod)
        error_set(error, "no cluster is configured: pass --kubeconfig, set KUBECONFIG, or create "
                         "~/.kube/config");
    return NULL;
}
