#include "base/text.h"
#include "base/yaml_json.h"
#include "http/url.h"
#include "kube/entry.h"

#include <openssl/evp.h>
#include <string.h>

#define EXEC_GROUP "client.authentication.k8s.io"

DEFINE_CLEANUP(EVP_ENCODE_CTX *, EVP_ENCODE_CTX_free)

/* Empty if it is not base64. */
static const char *from_base64(const char *text, struct arena *arena)
{
    CLEANUP(EVP_ENCODE_CTX_free_at) EVP_ENCODE_CTX *decoder = mem_check(EVP_ENCODE_CTX_new());
    int size = (int)strlen(text), used = 0, tail;
    unsigned char *plain = arena_alloc(arena, (size_t)size + 1, 1);

    EVP_DecodeInit(decoder);
    if (EVP_DecodeUpdate(decoder, plain, &used, (const unsigned char *)text, size) < 0 ||
        EVP_DecodeFinal(decoder, plain + used, &tail) < 0)
        plain[0] = '\0';
    return (char *)plain;
}

/* KEY-data wins over the file KEY. */
static bool read_pem(struct kube_config *config, const struct kube_entry *entry, const char *key,
                     struct kube_source *source, struct error *error)
{
    AUTO_FREE char *data_key = mem_printf("%s-data", key);
    AUTO_FREE char *pem = NULL;
    const char *data, *path;
    struct error why;

    if (!kube_entry_text(entry, data_key, &data, error) ||
        !kube_entry_text(entry, key, &path, error))
        return false;
    if (data)
        source->text = from_base64(data, &config->arena);
    else if (path)
        source->path = kube_entry_path(entry, path, &config->arena);
    if (!kube_source_read(source, &pem, &why))
        return kube_entry_fail(entry, key, why.text, error);
    if (!pem || strstr(pem, "-----BEGIN "))
        return true;
    return data ? kube_entry_fail(entry, data_key, "must be a PEM file encoded in base64", error)
                : kube_entry_fail(entry, key, "must name a PEM file", error);
}

static bool read_server(struct kube_config *config, const struct kube_entry *cluster,
                        struct error *error)
{
    const char *text;

    if (!kube_entry_text(cluster, "server", &text, error))
        return false;
    AUTO_FREE char *url =
        mem_printf("%s%s", text && strstr(text, "://") ? "" : "https://", text ?: "");
    AUTO_FREE char *authority = http_url_authority(url);
    if (!authority || !(text_starts_with(url, "https://") || text_starts_with(url, "http://")))
        return kube_entry_fail(cluster, "server", "must be a URL such as https://HOST:6443", error);
    while (text_ends_with(url, "/"))
        url[strlen(url) - 1] = '\0';
    config->server = arena_strdup(&config->arena, url);
    return true;
}

static bool read_cluster(struct kube_config *config, const struct kube_entry *cluster,
                         struct error *error)
{
    const char *server_name, *proxy_url;

    if (!read_server(config, cluster, error) ||
        !kube_entry_text(cluster, "tls-server-name", &server_name, error) ||
        !kube_entry_text(cluster, "proxy-url", &proxy_url, error) ||
        !kube_entry_flag(cluster, "insecure-skip-tls-verify", &config->skip_verify, error) ||
        !read_pem(config, cluster, "certificate-authority", &config->ca, error))
        return false;
    if (config->skip_verify && kube_source_is_set(&config->ca))
        return kube_entry_fail(cluster, "insecure-skip-tls-verify",
                               "contradicts the certificate authority; remove one of them", error);
    config->server_name = arena_strdup(&config->arena, server_name);
    /* Like kubectl, never send a local address to the environment's proxy. */
    config->proxy_url = arena_strdup(
        &config->arena, !proxy_url && http_url_is_loopback(config->server) ? "" : proxy_url);
    return true;
}

/* Ignoring one of these would act as somebody else, or as nobody. */
static bool refuse_unsupported(const struct kube_entry *user, struct error *error)
{
    static const char *const unsupported[][2] = {
        {"auth-provider", "not supported; use your provider's exec plugin, such as "
                          "gke-gcloud-auth-plugin or kubelogin"},
        {"username", "not supported; use a token, a client certificate or an exec plugin"},
        {"as", "impersonation is not supported; use that user's own credentials"},
    };

    for (size_t i = 0; i < COUNT_OF(unsupported); i++)
        if (kube_entry_has(user, unsupported[i][0]))
            return kube_entry_fail(user, unsupported[i][0], unsupported[i][1], error);
    return true;
}

static bool read_token(struct kube_config *config, const struct kube_entry *user,
                       struct error *error)
{
    const char *text, *path;
    struct error why;

    if (!kube_entry_text(user, "token", &text, error) ||
        !kube_entry_text(user, "tokenFile", &path, error))
        return false;
    if (path)
        config->token.path = kube_entry_path(user, path, &config->arena);
    else if (text)
        config->token.text = arena_strdup(&config->arena, text);
    else
        return true;
    AUTO_FREE char *token = kube_config_token(config, &why);
    return token || kube_entry_fail(user, path ? "tokenFile" : "token", why.text, error);
}

static bool read_certificate(struct kube_config *config, const struct kube_entry *user,
                             struct error *error)
{
    if (!read_pem(config, user, "client-certificate", &config->certificate, error) ||
        !read_pem(config, user, "client-key", &config->key, error))
        return false;
    bool has_key = kube_source_is_set(&config->key);
    if (kube_source_is_set(&config->certificate) == has_key)
        return true;
    return kube_entry_fail(user, has_key ? "client-certificate" : "client-key",
                           "missing; a client certificate and its key go together", error);
}

static bool read_command(struct kube_config *config, const struct kube_entry *exec,
                         struct error *error)
{
    const struct yamlx_node *arguments;
    const char *command;

    if (!kube_entry_text(exec, "command", &command, error) ||
        !kube_entry_list(exec, "args", &arguments, error))
        return false;
    if (!command)
        return kube_entry_fail(exec, "command", "missing; name the plugin to run", error);
    ARENA_ADD(&config->arena, &config->plugin.arguments,
              strchr(command, '/') ? kube_entry_path(exec, command, &config->arena)
                                   : arena_strdup(&config->arena, command));
    for (size_t i = 0; arguments && i < arguments->members.count; i++) {
        const struct yamlx_node *argument = arguments->members.items[i].value;

        if (argument->kind != YAMLX_SCALAR)
            return kube_entry_fail(exec, "args", "must be a list of strings; quote each", error);
        ARENA_ADD(&config->arena, &config->plugin.arguments,
                  arena_strdup(&config->arena, argument->text));
    }
    ARENA_ADD(&config->arena, &config->plugin.arguments, NULL);
    return true;
}

static bool read_environment(struct kube_config *config, const struct kube_entry *exec,
                             struct error *error)
{
    const struct yamlx_node *variables;

    if (!kube_entry_list(exec, "env", &variables, error))
        return false;
    for (size_t i = 0; variables && i < variables->members.count; i++) {
        const struct yamlx_node *variable = variables->members.items[i].value;
        const char *name = yamlx_text(variable, "name");

        if (!name)
            return kube_entry_fail(exec, "env", "each item needs a name and a value", error);
        ARENA_ADD(&config->arena, &config->plugin.environment,
                  arena_printf(&config->arena, "%s=%s", name, yamlx_text(variable, "value") ?: ""));
    }
    return true;
}

static bool read_protocol(struct kube_config *config, const struct kube_entry *exec,
                          struct error *error)
{
    const char *version = yamlx_text(exec->node, "apiVersion");

    if (!text_equal(version, EXEC_GROUP "/v1") && !text_equal(version, EXEC_GROUP "/v1beta1"))
        return kube_entry_fail(exec, "apiVersion", "must be " EXEC_GROUP "/v1 or v1beta1", error);
    if (text_equal(yamlx_text(exec->node, "interactiveMode"), "Always"))
        return kube_entry_fail(exec, "interactiveMode",
                               "plugins get no terminal here; log in with kubectl first, and set "
                               "it to IfAvailable",
                               error);
    config->plugin.api_version = arena_strdup(&config->arena, version);
    config->plugin.install_hint =
        arena_strdup(&config->arena, yamlx_text(exec->node, "installHint"));
    return kube_entry_flag(exec, "provideClusterInfo", &config->plugin.wants_cluster, error);
}

static bool read_plugin(struct kube_config *config, const struct kube_entry *cluster,
                        const struct kube_entry *user, struct error *error)
{
    const struct yamlx_node *extension = yamlx_get(
        kube_entry_named(yamlx_get(cluster->node, "extensions"), EXEC_GROUP "/exec"), "extension");
    struct kube_entry exec;

    if (!kube_entry_map(user, "exec", &exec, error))
        return false;
    if (!exec.node)
        return true;
    config->plugin.cluster_config = extension ? yamlx_to_json(extension) : NULL;
    return read_command(config, &exec, error) && read_environment(config, &exec, error) &&
           read_protocol(config, &exec, error);
}

static bool would_leak_token(const struct kube_config *config)
{
    return text_starts_with(config->server, "http://") && !http_url_is_loopback(config->server) &&
           (kube_source_is_set(&config->token) || config->plugin.arguments.count);
}

bool kube_profile_read(struct kube_config *config, const struct kube_entry *cluster,
                       const struct kube_entry *user, struct error *error)
{
    if (!read_cluster(config, cluster, error) || !refuse_unsupported(user, error) ||
        !read_token(config, user, error) || !read_certificate(config, user, error))
        return false;
    /* As in kubectl, a token of the user's own makes the plugin unnecessary. */
    if (!kube_source_is_set(&config->token) && !read_plugin(config, cluster, user, error))
        return false;
    if (would_leak_token(config))
        return kube_entry_fail(cluster, "server", "would get the token unencrypted; use https://",
                               error);
    return true;
}
