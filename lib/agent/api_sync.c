#include "agent/api_sync.h"

#include "agent/identity.h"
#include "base/log.h"
#include "base/text.h"
#include "http/timer.h"
#include "kube/watch.h"

#include <sys/socket.h>
#include <unistd.h>

static const struct kube_kind kind = {"reclaimd.io/v1alpha1", "ReclaimAgent", "reclaimagents",
                                      true};

/* A pod that cannot hear its notice loses work, so this is hastier than the usual back-off. */
static const struct kube_backoff patience = {.first = 500, .limit = 10 * SECOND_MS};
#define WRITE_TIMEOUT (5 * SECOND_MS)

enum presence {
    PRESENCE_UNKNOWN, /* the watch will tell */
    PRESENCE_ABSENT,
    PRESENCE_STALE, /* an earlier pod's, not yet collected */
    PRESENCE_OURS,
};

struct agent_api_sync {
    struct event_base *loop;
    const char *service_account_dir;
    agent_api_sync_spec *on_spec;
    void *context;

    struct kube_config *config;
    struct agent_identity pod;
    struct kube_client *client; /* NULL until there is a token */
    struct kube_watch *watch;
    struct event *local; /* reads the socket of `try`; else NULL */

    enum presence presence;
    bool listed;              /* the list in progress has shown the object */
    char *uid;                /* of our object */
    json_t *wanted, *written; /* the status; `written` includes a write in flight */

    struct kube_call *call;
    struct event *retry;
    struct kube_backoff backoff;
    struct error last_failure;
};

static void advance(struct agent_api_sync *api);

static void try_later(struct agent_api_sync *api, const char *message, const struct error *error,
                      duration_ms retry_after)
{
    if (!text_equal(error->text, api->last_failure.text))
        log_warn(message, "error", error->text);
    api->last_failure = *error;
    http_timer_set(api->retry, kube_backoff_next(&api->backoff, retry_after));
}

static void forget_written(struct agent_api_sync *api)
{
    json_decref(TAKE(api->written));
}

static void on_written(void *context, const struct kube_result *result)
{
    struct agent_api_sync *api = context;

    api->call = NULL;
    if (result->outcome != KUBE_OK) {
        forget_written(api);
        try_later(api, "cannot write the ReclaimAgent; will try again", &result->error,
                  result->retry_after);
        return;
    }
    kube_backoff_reset(&api->backoff);
    api->last_failure = (struct error){0};
    advance(api);
}

static void on_created(void *context, const struct kube_result *result)
{
    struct agent_api_sync *api = context;

    if (result->outcome != KUBE_OK && api->presence == PRESENCE_UNKNOWN)
        api->presence = PRESENCE_ABSENT;
    on_written(api, result);
}

static void send_write(struct agent_api_sync *api, enum kube_verb verb, const json_t *body,
                       kube_done *on_done)
{
    struct kube_request request = {.verb = verb,
                                   .kind = &kind,
                                   .ns = api->pod.ns,
                                   .name = api->pod.name,
                                   .body = body,
                                   .timeout = WRITE_TIMEOUT};

    api->call = kube_send(api->client, &request, on_done, api);
}

static void create(struct agent_api_sync *api)
{
    json_t *owner = json_pack("{s:s,s:s,s:s,s:s}", "apiVersion", "v1", "kind", "Pod", "name",
                              api->pod.name, "uid", api->pod.uid);
    json_auto_t *object =
        json_pack("{s:s,s:s,s:{s:s,s:[o]}}", "apiVersion", kind.api_version, "kind", kind.name,
                  "metadata", "name", api->pod.name, "ownerReferences", owner);

    api->presence = PRESENCE_UNKNOWN;
    send_write(api, KUBE_CREATE, object, on_created);
}

static void patch(struct agent_api_sync *api)
{
    json_auto_t *body =
        json_pack("{s:{s:s},s:O}", "metadata", "uid", api->uid, "status", api->wanted);

    forget_written(api);
    api->written = json_incref(api->wanted);
    send_write(api, KUBE_MERGE_PATCH, body, on_written);
}

static void advance(struct agent_api_sync *api)
{
    if (api->call || evtimer_pending(api->retry, NULL))
        return;
    if (api->presence == PRESENCE_ABSENT)
        create(api);
    else if (api->presence == PRESENCE_OURS && api->wanted &&
             !json_equal(api->wanted, api->written))
        patch(api);
}

static bool is_ours(const struct agent_api_sync *api, const json_t *object)
{
    const json_t *owner = json_array_get(jsonx_at(object, "metadata.ownerReferences"), 0);

    return text_equal(jsonx_string(owner, "uid"), api->pod.uid);
}

static void on_object(void *context, json_t *object)
{
    struct agent_api_sync *api = context;
    const char *uid = jsonx_string(object, "metadata.uid");

    api->listed = true;
    if (!is_ours(api, object)) {
        if (api->presence != PRESENCE_STALE)
            log_info("waiting for an earlier pod's ReclaimAgent to be collected");
        api->presence = PRESENCE_STALE;
        return;
    }
    if (!text_equal(uid, api->uid)) {
        free(api->uid);
        api->uid = mem_strdup(uid);
        forget_written(api);
    }
    api->presence = PRESENCE_OURS;
    api->on_spec(api->context, object);
    advance(api);
}

static void on_deleted(void *context, json_t *object UNUSED)
{
    struct agent_api_sync *api = context;

    /* Not at once: the garbage collector may be deleting it for a pod that is gone. */
    api->presence = PRESENCE_ABSENT;
    http_timer_set(api->retry, patience.first);
}

static void on_list_begun(void *context)
{
    struct agent_api_sync *api = context;

    api->listed = false;
}

static void on_list_complete(void *context)
{
    struct agent_api_sync *api = context;

    if (!api->listed)
        api->presence = PRESENCE_ABSENT;
    advance(api);
}

static bool log_in(struct agent_api_sync *api, struct error *error)
{
    CLEANUP(kube_config_free_at)
    struct kube_config *config = kube_config_in_cluster(api->service_account_dir, error);
    AUTO_FREE char *token = config ? kube_config_token(config, error) : NULL;

    if (!token || !agent_identity_parse(token, &api->pod, error))
        return false;
    api->config = TAKE(config);
    api->client = kube_client_new(api->loop, api->config,
                                  &(struct kube_client_options){.program = "reclaim-agent"});
    return true;
}

static void start_watch(struct agent_api_sync *api)
{
    struct error error;

    if (!log_in(api, &error)) {
        try_later(api, "cannot use the API, so no notice will be heard; will try again", &error, 0);
        return;
    }

    AUTO_FREE char *selector = mem_printf("metadata.name=%s", api->pod.name);
    struct kube_watch_options options = {
        .kind = &kind,
        .ns = api->pod.ns,
        .field_selector = selector,
        .on_list_begun = on_list_begun,
        .on_object = on_object,
        .on_deleted = on_deleted,
        .on_list_complete = on_list_complete,
        .context = api,
        .backoff = patience,
    };
    api->watch = kube_watch_new(api->client, &options);
}

static void on_retry(evutil_socket_t fd UNUSED, short what UNUSED, void *context)
{
    struct agent_api_sync *api = context;

    if (api->client)
        advance(api);
    else
        start_watch(api);
}

struct agent_api_sync *agent_api_sync_new(struct event_base *loop, const char *service_account_dir,
                                          agent_api_sync_spec *on_spec, void *context)
{
    struct agent_api_sync *api = mem_alloc(1, sizeof(*api));

    *api = (struct agent_api_sync){
        .loop = loop,
        .service_account_dir = service_account_dir,
        .on_spec = on_spec,
        .context = context,
        .retry = mem_check(evtimer_new(loop, on_retry, api)),
        .backoff = patience,
    };
    start_watch(api);
    return api;
}

void agent_api_sync_send(int channel, const json_t *message)
{
    AUTO_FREE char *text = mem_check(json_dumps(message, JSON_COMPACT));

    send(channel, text, strlen(text), MSG_NOSIGNAL);
}

json_t *agent_api_sync_receive(int channel)
{
    ssize_t size = recv(channel, NULL, 0, MSG_PEEK | MSG_TRUNC | MSG_DONTWAIT);

    if (size <= 0)
        return NULL;

    AUTO_FREE char *text = mem_alloc((size_t)size + 1, 1);
    return recv(channel, text, (size_t)size, 0) == size ? json_loads(text, 0, NULL) : NULL;
}

/* If `try` has died, nobody else will dismiss the agent. */
static void on_local(evutil_socket_t fd, short what UNUSED, void *context)
{
    struct agent_api_sync *api = context;
    json_auto_t *object = agent_api_sync_receive(fd);

    if (!object) {
        event_del(api->local);
        object = json_pack("{s:{s:b}}", "spec", "dismissed", true);
    }
    api->on_spec(api->context, object);
}

struct agent_api_sync *agent_api_sync_new_local(struct event_base *loop, int channel,
                                                agent_api_sync_spec *on_spec, void *context)
{
    struct agent_api_sync *api = mem_alloc(1, sizeof(*api));

    *api = (struct agent_api_sync){
        .on_spec = on_spec,
        .context = context,
        .local = mem_check(event_new(loop, channel, EV_READ | EV_PERSIST, on_local, api)),
    };
    snprintf(api->pod.uid, sizeof(api->pod.uid), "try-%d", getppid());
    event_add(api->local, NULL);
    return api;
}

void agent_api_sync_free(struct agent_api_sync *api)
{
    if (!api)
        return;
    kube_watch_free(api->watch);
    kube_client_free(api->client);
    kube_config_free(api->config);
    event_free(api->local ?: api->retry);
    json_decref(api->wanted);
    json_decref(api->written);
    free(api->uid);
    free(api);
}

const char *agent_api_sync_pod_uid(const struct agent_api_sync *api)
{
    return api->client || api->local ? api->pod.uid : NULL;
}

void agent_api_sync_report(struct agent_api_sync *api, json_t *status)
{
    json_decref(api->wanted);
    api->wanted = status;
    if (api->local)
        agent_api_sync_send(event_get_fd(api->local), status);
    else
        advance(api);
}

bool agent_api_sync_is_behind(const struct agent_api_sync *api)
{
    return api->client && api->wanted && (api->call || !json_equal(api->wanted, api->written));
}

bool agent_api_sync_is_writing(const struct agent_api_sync *api)
{
    return api->call;
}
