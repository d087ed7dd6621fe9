/* A client's current token and certificates, kept fresh. Private to lib/kube. */
#pragma once

#include "http/http.h"
#include "kube/client.h"

struct kube_credentials;

/* Borrowed until the next refresh or turn of the loop. */
struct kube_login {
    struct http_route route;
    const char *token;   /* or NULL */
    unsigned generation; /* changes whenever the plugin answers */
};

enum kube_credentials_state {
    KUBE_CREDENTIALS_READY,
    KUBE_CREDENTIALS_PENDING, /* the plugin is running; on_plugin_ended follows */
    KUBE_CREDENTIALS_FAILED,
};

/* `failure` is NULL if the credentials are now ready. */
typedef void kube_plugin_ended(void *context, const struct error *failure);

struct kube_credentials *kube_credentials_new(struct event_base *loop,
                                              const struct kube_config *config,
                                              const struct kube_client_options *options,
                                              kube_plugin_ended *on_plugin_ended, void *context);
void kube_credentials_free(struct kube_credentials *credentials);

/* Rereads the files and starts the plugin, each if it is due. A file that could be read before and
 * cannot be now keeps its last content. */
enum kube_credentials_state kube_credentials_refresh(struct kube_credentials *credentials,
                                                     struct error *error);

struct kube_login kube_credentials_login(const struct kube_credentials *credentials);

/* Makes the files due. */
void kube_credentials_expire_files(struct kube_credentials *credentials);

/* Makes the files due, and the plugin too unless it has answered since `generation`. */
void kube_credentials_refused(struct kube_credentials *credentials, unsigned generation);
