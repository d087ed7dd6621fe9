#include "kube/watch.h"

#include "base/compare.h"
#include "base/json.h"
#include "base/log.h"
#include "base/text.h"
#include "http/timer.h"
#include "http/url.h"
#include "kube/exchange.h"
#include "kube/log_throttle.h"
#include "kube/result.h"
#include "kube/split.h"

#define DEFAULT_PAGE_SIZE 500
#define DEFAULT_TIMEOUT (5 * MINUTE_MS)
#define PAGE_TIMEOUT (2 * MINUTE_MS)
#define SHORTEST_GOOD_WATCH (SECOND_MS / 2)

/* Nothing in a stream marks the end of its backlog. But the server sends that first, so it has all
 * come by the end of a watch that lasts this long. */
#define CATCH_UP_TIMEOUT SECOND_MS

/* How long past its timeout a short watch may take to end. */
#define PATIENCE (10 * SECOND_MS)

struct kube_watch {
    struct kube_client *client;
    struct kube_watch_options options; /* without its strings */
    char *path;                        /* with the selectors */
    struct event *next_request;
    struct kube_log_throttle throttle;
    bool healthy;
    duration_ms heard_at; /* monotonic */
    bool stalled;

    char *version;   /* to watch from; NULL while a list is needed */
    char *next_page; /* NULL unless a list is under way */

    /* The request in flight. */
    struct kube_call *call;
    struct kube_split split;
    duration_ms opened_at; /* monotonic; 0 until the headers come */
    duration_ms ends_at;   /* monotonic; when the server should end it */
    bool advanced;         /* it brought a newer version */
    json_t *error_event;   /* the Status that ended it */
};

static void replace(char **field, const char *text)
{
    free(*field);
    *field = text && *text ? mem_strdup(text) : NULL;
}

static void tell(const struct kube_watch *watch, void (*callback)(void *, json_t *), json_t *object)
{
    if (callback)
        callback(watch->options.context, object);
}

static void signal_list(const struct kube_watch *watch, void (*callback)(void *))
{
    if (callback)
        callback(watch->options.context);
}

static void end_request(struct kube_watch *watch)
{
    kube_cancel(TAKE(watch->call));
    kube_split_clear(&watch->split);
    json_decref(TAKE(watch->error_event));
    watch->opened_at = 0;
    watch->advanced = false;
}

static void recover(struct kube_watch *watch)
{
    watch->healthy = true;
    watch->stalled = false;
    if (kube_log_throttle_end(&watch->throttle))
        log_info("watching again", "kind", watch->options.kind->name);
}

static const char *remedy_for(enum kube_outcome outcome)
{
    if (outcome == KUBE_NOT_FOUND)
        return "the API server does not serve this kind in this version; install its CRD";
    if (outcome == KUBE_FORBIDDEN)
        return "grant this account list and watch on the kind";
    return NULL;
}

static void report(struct kube_watch *watch, const struct kube_result *result)
{
    const struct kube_kind *kind = watch->options.kind;

    if (result->status == 410)
        log_debug("the watched version has expired; listing again", "kind", kind->name);
    else if (result->outcome == KUBE_NOT_FOUND && watch->options.on_refused)
        log_debug("the API server does not serve this kind", "kind", kind->name);
    else if (kube_log_throttle_is_new(&watch->throttle, result->error.text))
        log_warn("cannot list or watch; retrying", "kind", kind->name, "apiVersion",
                 kind->api_version, "error", result->error.text, "remedy",
                 remedy_for(result->outcome));
}

/* Our version is too old, or else too new because etcd was restored, or the kind is gone. */
static bool needs_new_list(const struct kube_result *result)
{
    const json_t *cause = jsonx_first(result->body, "details.causes");

    return result->outcome == KUBE_INVALID || result->outcome == KUBE_NOT_FOUND ||
           text_equal(jsonx_string(cause, "reason"), "ResourceVersionTooLarge");
}

static bool served_well(const struct kube_watch *watch)
{
    return watch->advanced || (watch->version && watch->opened_at &&
                               time_monotonic() - watch->opened_at >= SHORTEST_GOOD_WATCH);
}

static void fail(struct kube_watch *watch, const struct kube_result *result)
{
    struct kube_backoff *backoff = &watch->options.backoff;

    watch->stalled |= watch->healthy && !result->body && time_monotonic() > watch->ends_at;
    watch->healthy = false;
    report(watch, result);
    if (served_well(watch))
        kube_backoff_reset(backoff);
    if (needs_new_list(result)) {
        replace(&watch->version, NULL);
        replace(&watch->next_page, NULL);
    }
    http_timer_set(watch->next_request, kube_backoff_next(backoff, result->retry_after));
    if (watch->options.on_refused &&
        (result->outcome == KUBE_NOT_FOUND || result->outcome == KUBE_FORBIDDEN))
        watch->options.on_refused(watch->options.context, result->outcome);
    end_request(watch);
}

static void fail_because(struct kube_watch *watch, enum kube_outcome outcome, const char *why)
{
    struct kube_result result = {.outcome = outcome};

    error_set(&result.error, "%s", why);
    fail(watch, &result);
}

static void go_on(struct kube_watch *watch)
{
    end_request(watch);
    http_timer_set(watch->next_request, 0);
}

static json_t *salvage(const struct kube_watch *watch, struct kube_span text)
{
    json_t *stub = kube_decode_stub(text);

    log_warn("skipping an object that is not valid JSON", "kind", watch->options.kind->name,
             "namespace", jsonx_string(stub, "metadata.namespace"), "name",
             jsonx_string(stub, "metadata.name"), "uid", jsonx_string(stub, "metadata.uid"));
    return stub;
}

static void on_list_item(void *context, struct kube_span text)
{
    struct kube_watch *watch = context;
    json_auto_t *whole = kube_decode_lean(text);
    json_auto_t *stub = whole ? NULL : salvage(watch, text);

    tell(watch, whole ? watch->options.on_object : watch->options.on_unreadable, whole ?: stub);
}

static void advance(struct kube_watch *watch, const json_t *object)
{
    const char *version = jsonx_string(object, "metadata.resourceVersion");

    if (version && *version && !text_equal(version, watch->version)) {
        replace(&watch->version, version);
        watch->advanced = true;
    }
}

static void on_event(void *context, struct kube_span text)
{
    struct kube_watch *watch = context;

    if (watch->error_event)
        return;
    struct kube_span payload = kube_decode_member(text, "object");
    json_auto_t *type = kube_decode(kube_decode_member(text, "type"));
    json_auto_t *whole = kube_decode_lean(payload);
    json_auto_t *object = json_is_object(whole) ? json_incref(whole) : salvage(watch, payload);
    const char *name = json_string_value(type);

    if (!name || text_equal(name, "ERROR")) {
        watch->error_event = TAKE(object);
        return;
    }
    advance(watch, object);
    if (text_equal(name, "DELETED"))
        tell(watch, watch->options.on_deleted, object);
    else if (text_equal(name, "ADDED") || text_equal(name, "MODIFIED"))
        tell(watch, object == whole ? watch->options.on_object : watch->options.on_unreadable,
             object);
}

static void on_opened(struct kube_watch *watch)
{
    watch->opened_at = time_monotonic();
    if (watch->version && !watch->options.must_catch_up)
        recover(watch);
}

static void on_data(void *context, const char *data, size_t size)
{
    struct kube_watch *watch = context;
    struct kube_result result;

    watch->heard_at = time_monotonic();
    if (!watch->opened_at)
        on_opened(watch);
    if (!kube_split_feed(&watch->split, data, size)) {
        fail_because(watch, KUBE_INVALID, KUBE_SPLIT_TOO_LARGE);
    } else if (watch->error_event) {
        kube_result_from_status(&result, watch->error_event);
        fail(watch, &result);
    }
}

static void end_page(struct kube_watch *watch)
{
    json_auto_t *list = json_loads(watch->split.rest.data ?: "", 0, NULL);
    const char *version = jsonx_string(list, "metadata.resourceVersion");

    if (!json_object_get(list, "items") || !version || !*version) {
        fail_because(watch, KUBE_INVALID, "the answer is not a whole Kubernetes list");
        return;
    }
    go_on(watch);
    replace(&watch->next_page, jsonx_string(list, "metadata.continue"));
    if (watch->next_page)
        return;
    replace(&watch->version, version);
    recover(watch);
    signal_list(watch, watch->options.on_list_complete);
}

static void end_stream(struct kube_watch *watch)
{
    if (watch->split.in_item || watch->split.rest.size) {
        fail_because(watch, KUBE_RETRYABLE, "the watch ended in the middle of an event");
    } else if (!served_well(watch)) {
        fail_because(watch, KUBE_RETRYABLE, "the watch ended as soon as it began");
    } else {
        kube_backoff_reset(&watch->options.backoff);
        go_on(watch);
        recover(watch);
    }
}

static void on_done(void *context, const struct kube_result *result)
{
    struct kube_watch *watch = context;

    watch->call = NULL;
    if (result->outcome != KUBE_OK)
        fail(watch, result);
    else if (watch->version)
        end_stream(watch);
    else
        end_page(watch);
}

/* These two add their query, and return how long the request may take. */
static duration_ms ask_for_page(const struct kube_watch *watch, char **path)
{
    AUTO_FREE char *limit = mem_printf("%d", watch->options.page_size ?: DEFAULT_PAGE_SIZE);

    http_url_add_query(path, "limit", limit);
    http_url_add_query(path, "continue", watch->next_page);
    return PAGE_TIMEOUT;
}

static duration_ms ask_for_changes(struct kube_watch *watch, char **path)
{
    duration_ms least = watch->options.timeout ?: DEFAULT_TIMEOUT;
    bool behind = watch->options.must_catch_up && !watch->healthy;
    duration_ms timeout = behind ? CATCH_UP_TIMEOUT : kube_jitter(least, 2 * least);
    AUTO_FREE char *seconds = mem_printf("%lld", (long long)(timeout / SECOND_MS ?: 1));

    http_url_add_query(path, "watch", "true");
    http_url_add_query(path, "allowWatchBookmarks", "true");
    http_url_add_query(path, "resourceVersion", watch->version);
    http_url_add_query(path, "timeoutSeconds", seconds);
    watch->ends_at = time_monotonic() + timeout;
    return timeout + GREATER(least / 10, LESSER(least, PATIENCE));
}

static void request(evutil_socket_t fd UNUSED, short what UNUSED, void *context)
{
    struct kube_watch *watch = context;
    bool listing = !watch->version;
    AUTO_FREE char *path = mem_strdup(watch->path);
    struct kube_exchange exchange = {.on_data = on_data, .on_done = on_done, .context = watch};

    if (listing && !watch->next_page)
        signal_list(watch, watch->options.on_list_begun);
    exchange.timeout = listing ? ask_for_page(watch, &path) : ask_for_changes(watch, &path);
    exchange.path = path;
    watch->split = (struct kube_split){
        .is_list = listing,
        .on_item = listing ? on_list_item : on_event,
        .context = watch,
    };
    watch->call = kube_exchange_start(watch->client, &exchange);
}

struct kube_watch *kube_watch_new(struct kube_client *client,
                                  const struct kube_watch_options *options)
{
    struct kube_watch *watch = mem_alloc(1, sizeof(*watch));

    watch->client = client;
    watch->options = *options;
    watch->path = kube_kind_path(options->kind, TAKE(watch->options.ns), NULL);
    http_url_add_query(&watch->path, "labelSelector", TAKE(watch->options.label_selector));
    http_url_add_query(&watch->path, "fieldSelector", TAKE(watch->options.field_selector));
    watch->next_request = mem_check(evtimer_new(kube_client_loop(client), request, watch));
    http_timer_set(watch->next_request, 0);
    return watch;
}

void kube_watch_free(struct kube_watch *watch)
{
    if (!watch)
        return;
    end_request(watch);
    event_free(watch->next_request);
    free(watch->path);
    free(watch->version);
    free(watch->next_page);
    free(watch);
}

bool kube_watch_healthy(const struct kube_watch *watch)
{
    return watch->healthy;
}

duration_ms kube_watch_silence(const struct kube_watch *watch)
{
    return watch->stalled ? time_monotonic() - watch->heard_at : 0;
}
