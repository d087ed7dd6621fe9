/* Where the API server is and how to log in to it: from a pod's ServiceAccount, or a kubeconfig.
 *
 * A config never changes once loaded. It names the files that hold tokens and certificates, and
 * each client rereads those as they rotate. */
#pragma once

#include "base/arena.h"
#include "base/error.h"
#include "base/list.h"
#include "kube/source.h"

#include <jansson.h>

/* A credential plugin. */
struct kube_plugin {
    LIST(const char *) arguments;   /* an argv, with its NULL; none if there is no plugin */
    LIST(const char *) environment; /* NAME=value, on top of ours */
    const char *api_version;
    const char *install_hint;
    bool wants_cluster;
    json_t *cluster_config; /* the cluster's client.authentication.k8s.io/exec extension */
};

struct kube_config {
    const char *server; /* a URL with no slash at its end */
    const char *ns;     /* the context's or the pod's namespace, else "default" */
    const char *server_name;
    const char *proxy_url; /* as in struct http_route */
    bool skip_verify;
    struct kube_source ca, certificate, key, token;
    struct kube_plugin plugin;
    struct arena arena; /* holds the strings and lists */
};

/* Uses the first that exists of: `path`; the files of $KUBECONFIG, merged as kubectl does; the
 * pod's ServiceAccount; ~/.kube/config. `path` and `context` may be NULL. A context rules out the
 * ServiceAccount. */
struct kube_config *kube_config_load(const char *path, const char *context, struct error *error);

/* The pod's ServiceAccount and nothing else, whatever $KUBECONFIG and https_proxy say. `folder`
 * holds its token, ca.crt and namespace; NULL means where the kubelet mounts them. */
struct kube_config *kube_config_in_cluster(const char *folder, struct error *error);

void kube_config_free(struct kube_config *config);
DEFINE_CLEANUP(struct kube_config *, kube_config_free)

/* The bearer token as it is now, for the caller to free. Fails if there is none; runs no plugin. */
char *kube_config_token(const struct kube_config *config, struct error *error);
