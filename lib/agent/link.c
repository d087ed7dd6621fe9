#include "agent/link.h"

#include "agent/identity.h"
#include "base/log.h"
#include "base/text.h"
#include "base/unused.h"
#include "http/timer.h"
#include "kube/watch.h"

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

struct agent_link {
    struct event_base *loop;
    const char *service_account_dir;
    agent_link_spec *on_spec;
    void *context;

    struct kube_config *config;
    struct agent_identity pod;
    struct kube_client *client; /* NULL until there is a token */
    struct kube_watch *watch;

    enum presence presence;
    bool listed;              /* the list in progress has shown the object */
    char *uid;                /* of our object */
    json_t *wanted, *written; /* the status; `written` includes a write in flight */

    struct kube_call *call;
    struct event *retry;
    struct kube_backoff backoff;
    struct error last_failure;
};

static void advance(struct agent_link *link);

static void try_later(struct agent_link *link, const char *message, const struct error *error,
                      duration_ms retry_after)
{
    if (!text_equal(error->text, link->last_failure.text))
        log_warn(message, "error", error->text);
    link->last_failure = *error;
    http_timer_set(link->retry, kube_backoff_next(&link->backoff, retry_after));
}

static void forget_written(struct agent_link *link)
{
    json_decref(TAKE(link->written));
}

static void on_written(void *context, const struct kube_result *result)
{
    struct agent_link *link = context;

    link->call = NULL;
    if (result->outcome != KUBE_OK) {
        forget_written(link);
        try_later(link, "cannot write the ReclaimAgent; will try again", &result->error,
                  result->retry_after);
        return;
    }
    kube_backoff_reset(&link->backoff);
    link->last_failure = (struct error){0};
    advance(link);
}

static void on_created(void *context, const struct kube_result *result)
{
    struct agent_link *link = context;

    if (result->outcome != KUBE_OK && link->presence == PRESENCE_UNKNOWN)
        link->presence = PRESENCE_ABSENT;
    on_written(link, result);
}

static void send_write(struct agent_link *link, enum kube_verb verb, const json_t *body,
                       kube_done *on_done)
{
    struct kube_request request = {.verb = verb,
                                   .kind = &kind,
                                   .ns = link->pod.ns,
                                   .name = link->pod.name,
                                   .body = body,
                                   .timeout = WRITE_TIMEOUT};

    link->call = kube_send(link->client, &request, on_done, link);
}

static void create(struct agent_link *link)
{
    json_t *owner = json_pack("{s:s,s:s,s:s,s:s}", "apiVersion", "v1", "kind", "Pod", "name",
                              link->pod.name, "uid", link->pod.uid);
    json_auto_t *object =
        json_pack("{s:s,s:s,s:{s:s,s:[o]}}", "apiVersion", kind.api_version, "kind", kind.name,
                  "metadata", "name", link->pod.name, "ownerReferences", owner);

    link->presence = PRESENCE_UNKNOWN;
    send_write(link, KUBE_CREATE, object, on_created);
}

static void patch(struct agent_link *link)
{
    json_auto_t *body =
        json_pack("{s:{s:s},s:O}", "metadata", "uid", link->uid, "status", link->wanted);

    forget_written(link);
    link->written = json_incref(link->wanted);
    send_write(link, KUBE_MERGE_PATCH, body, on_written);
}

static void advance(struct agent_link *link)
{
    if (link->call || evtimer_pending(link->retry, NULL))
        return;
    if (link->presence == PRESENCE_ABSENT)
        create(link);
    else if (link->presence == PRESENCE_OURS && link->wanted &&
             !json_equal(link->wanted, link->written))
        patch(link);
}

static bool is_ours(const struct agent_link *link, const json_t *object)
{
    const json_t *owner = json_array_get(jsonx_at(object, "metadata.ownerReferences"), 0);

    return text_equal(jsonx_string(owner, "uid"), link->pod.uid);
}

static void on_object(void *context, json_t *object)
{
    struct agent_link *link = context;
    const char *uid = jsonx_string(object, "metadata.uid");
    struct agent_notice notice = agent_notice_decode(object);

    link->listed = true;
    if (!is_ours(link, object)) {
        if (link->presence != PRESENCE_STALE)
            log_info("waiting for an earlier pod's ReclaimAgent to be collected");
        link->presence = PRESENCE_STALE;
        return;
    }
    if (!text_equal(uid, link->uid)) {
        free(link->uid);
        link->uid = mem_strdup(uid);
        forget_written(link);
    }
    link->presence = PRESENCE_OURS;
    link->on_spec(link->context, &notice, json_is_true(jsonx_at(object, "spec.dismissed")));
    advance(link);
}

static void on_deleted(void *context, json_t *object UNUSED)
{
    struct agent_link *link = context;

    /* Not at once: the garbage collector may be deleting it for a pod that is gone. */
    link->presence = PRESENCE_ABSENT;
    http_timer_set(link->retry, patience.first);
}

static void on_list_begun(void *context)
{
    struct agent_link *link = context;

    link->listed = false;
}

static void on_list_complete(void *context)
{
    struct agent_link *link = context;

    if (!link->listed)
        link->presence = PRESENCE_ABSENT;
    advance(link);
}

static bool log_in(struct agent_link *link, struct error *error)
{
    CLEANUP(kube_config_free_at)
    struct kube_config *config = kube_config_in_cluster(link->service_account_dir, error);
    AUTO_FREE char *token = config ? kube_config_token(config, error) : NULL;

    if (!token || !agent_identity_parse(token, &link->pod, error))
        return false;
    link->config = TAKE(config);
    link->client = kube_client_new(link->loop, link->config,
                                   &(struct kube_client_options){.program = "reclaim-agent"});
    return true;
}

static void start_watch(struct agent_link *link)
{
    struct error error;

    if (!log_in(link, &error)) {
        try_later(link, "cannot use the API, so no notice will be heard; will try again", &error,
                  0);
        return;
    }

    AUTO_FREE char *selector = mem_printf("metadata.name=%s", link->pod.name);
    struct kube_watch_options options = {
        .kind = &kind,
        .ns = link->pod.ns,
        .field_selector = selector,
        .on_list_begun = on_list_begun,
        .on_object = on_object,
        .on_deleted = on_deleted,
        .on_list_complete = on_list_complete,
        .context = link,
        .backoff = patience,
    };
    link->watch = kube_watch_new(link->client, &options);
}

static void on_retry(evutil_socket_t fd UNUSED, short what UNUSED, void *context)
{
    struct agent_link *link = context;

    if (link->client)
        advance(link);
    else
        start_watch(link);
}

struct agent_link *agent_link_new(struct event_base *loop, const char *service_account_dir,
                                  agent_link_spec *on_spec, void *context)
{
    struct agent_link *link = mem_alloc(1, sizeof(*link));

    *link = (struct agent_link){
        .loop = loop,
        .service_account_dir = service_account_dir,
        .on_spec = on_spec,
        .context = context,
        .retry = mem_check(evtimer_new(loop, on_retry, link)),
        .backoff = patience,
    };
    start_watch(link);
    return link;
}

void agent_link_free(struct agent_link *link)
{
    if (!link)
        return;
    if (link->watch)
        kube_watch_free(link->watch);
    kube_client_free(link->client);
    kube_config_free(link->config);
    event_free(link->retry);
    json_decref(link->wanted);
    json_decref(link->written);
    free(link->uid);
    free(link);
}

const char *agent_link_pod_uid(const struct agent_link *link)
{
    return link->client ? link->pod.uid : NULL;
}

void agent_link_report(struct agent_link *link, json_t *status)
{
    json_decref(link->wanted);
    link->wanted = status;
    advance(link);
}

bool agent_link_is_behind(const struct agent_link *link)
{
    return link->client && link->wanted && (link->call || !json_equal(link->wanted, link->written));
}

bool agent_link_is_writing(const struct agent_link *link)
{
    return link->call;
}
