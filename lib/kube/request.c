/* Spells each verb of kube/client.h as an exchange. */
#include "base/text.h"
#include "http/url.h"
#include "kube/exchange.h"

#include <event2/event.h>

#define DEFAULT_TIMEOUT (30 * SECOND_MS)

static const struct {
    const char *method;
    const char *content_type;
} verbs[] = {
    [KUBE_GET] = {NULL, NULL},
    [KUBE_CREATE] = {"POST", "application/json"},
    [KUBE_UPDATE] = {"PUT", "application/json"},
    [KUBE_MERGE_PATCH] = {"PATCH", "application/merge-patch+json"},
    [KUBE_JSON_PATCH] = {"PATCH", "application/json-patch+json"},
    [KUBE_APPLY] = {"PATCH", "application/apply-patch+yaml"},
    [KUBE_DELETE] = {"DELETE", "application/json"},
    [KUBE_COUNT] = {NULL, NULL},
};

static bool takes_body(enum kube_verb verb)
{
    return verb != KUBE_GET && verb != KUBE_DELETE && verb != KUBE_COUNT;
}

static bool is_segment(const char *text)
{
    return text && *text && !text_equal(text, ".") && !text_equal(text, "..");
}

/* A path that lacks its name is the collection's, where DELETE would take every object. */
static const char *find_fault(const struct kube_request *request)
{
    if (request->verb == KUBE_COUNT)
        return NULL;
    if (request->verb != KUBE_CREATE && !is_segment(request->name))
        return "the request names no object";
    if (request->kind->namespaced && !is_segment(request->ns))
        return "the request names no namespace";
    if (takes_body(request->verb) && !json_is_object(request->body) &&
        !json_is_array(request->body))
        return "the request has no body";
    return NULL;
}

static char *path_of(const struct kube_request *request, const char *program)
{
    AUTO_FREE char *object = kube_kind_path(request->kind, request->ns,
                                            request->verb == KUBE_CREATE ? NULL : request->name);
    char *path =
        request->subresource ? mem_printf("%s/%s", object, request->subresource) : TAKE(object);

    if (takes_body(request->verb)) {
        http_url_add_query(&path, "fieldManager", program);
        http_url_add_query(&path, "fieldValidation", "Strict");
    }
    if (request->verb == KUBE_APPLY && request->force)
        http_url_add_query(&path, "force", "true");
    if (request->verb == KUBE_COUNT)
        http_url_add_query(&path, "limit", "1");
    return path;
}

static json_t *delete_options(const struct kube_request *request)
{
    /* Without a policy, a Job's pods would be left behind. */
    return mem_check(json_pack("{s:s, s:s, s:s, s:{s:s*, s:s*}, s:o*}", "apiVersion", "v1", "kind",
                               "DeleteOptions", "propagationPolicy", "Background", "preconditions",
                               "uid", request->uid, "resourceVersion", request->resource_version,
                               "gracePeriodSeconds",
                               request->has_grace ? json_integer(request->grace_seconds) : NULL));
}

struct kube_call *kube_send(struct kube_client *client, const struct kube_request *request,
                            kube_done *on_done, void *context)
{
    const char *fault = find_fault(request);

    if (fault)
        return kube_exchange_refuse(client, fault, on_done, context);
    AUTO_FREE char *path = path_of(request, kube_client_program(client));
    json_auto_t *options = request->verb == KUBE_DELETE ? delete_options(request) : NULL;
    struct kube_exchange exchange = {
        .method = verbs[request->verb].method,
        .content_type = verbs[request->verb].content_type,
        .path = path,
        .body = takes_body(request->verb) ? request->body : options,
        .timeout = request->timeout ?: DEFAULT_TIMEOUT,
        .on_done = on_done,
        .context = context,
    };
    return kube_exchange_start(client, &exchange);
}

struct wait {
    struct kube_result *result;
    bool over;
};

static void end_wait(void *context, const struct kube_result *result)
{
    struct wait *wait = context;

    *wait->result = *result;
    json_incref(result->body);
    wait->over = true;
}

bool kube_send_blocking(struct kube_client *client, const struct kube_request *request,
                        struct kube_result *result)
{
    struct wait wait = {.result = result};

    kube_send(client, request, end_wait, &wait);
    while (!wait.over)
        event_base_loop(kube_client_loop(client), EVLOOP_ONCE);
    return result->outcome == KUBE_OK;
}
