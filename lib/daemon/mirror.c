#include "daemon/mirror.h"

#include "base/json.h"
#include "base/log.h"
#include "base/text.h"
#include "fleet/names.h"
#include "kube/watch.h"

#define MOST_IN_FLIGHT 4
#define LONGEST_WAIT_MS (5 * MINUTE_MS)

static struct mirror_item *item_of(struct mirror *mirror, const char *ns, const char *name)
{
    AUTO_FREE char *key = mem_printf("%s/%s", ns ?: "", name ?: "");
    struct mirror_item *item;

    HASH_FIND_STR(mirror->items, key, item);
    if (item)
        return item;
    item = mem_alloc(1, sizeof(*item));
    *item = (struct mirror_item){TAKE(key), mem_strdup(ns), mem_strdup(name), .mirror = mirror,
                                 .backoff.limit = LONGEST_WAIT_MS};
    HASH_ADD_KEYPTR(hh, mirror->items, item->key, strlen(item->key), item);
    return item;
}

static struct mirror_item *item_for(struct mirror *mirror, const json_t *object)
{
    return item_of(mirror, jsonx_string(object, "metadata.namespace"),
                   jsonx_string(object, "metadata.name"));
}

/* `object` is NULL if it is gone. */
static void store(struct mirror_item *item, const json_t *object)
{
    const char *data_key = item->mirror->data_key;

    free(item->version);
    free(item->digest);
    free(item->text);
    item->version = mem_strdup(jsonx_string(object, "metadata.resourceVersion"));
    item->digest = mem_strdup(jsonx_annotation(object, FLEET_DIGEST));
    item->text = mem_strdup(
        json_string_value(data_key ? json_object_get(jsonx_at(object, "data"), data_key) : NULL));
    item->mirror->due_at = 0;
}

static void drop(struct mirror_item *item)
{
    HASH_DEL(item->mirror->items, item);
    kube_cancel(item->call);
    store(item, NULL);
    free(item->key);
    free(item->ns);
    free(item->name);
    free(item);
}

/* The answer to a write may overtake the watch. A list is believed even if it goes back in time. */
static bool is_outdated(const struct mirror_item *item, const json_t *object)
{
    return !item->unlisted && strtoull(jsonx_string(object, "metadata.resourceVersion") ?: "", NULL,
                                       10) < strtoull(item->version ?: "", NULL, 10);
}

static void on_list_begun(void *context)
{
    MAP_EACH(item, ((struct mirror *)context)->items)
        item->unlisted = true;
}

static void on_object(void *context, json_t *object)
{
    struct mirror_item *item = item_for(context, object);

    if (!is_outdated(item, object))
        store(item, object);
    item->unlisted = false;
}

static void on_deleted(void *context, json_t *object)
{
    struct mirror_item *item = item_for(context, object);

    if (!is_outdated(item, object))
        store(item, NULL);
}

static void on_list_complete(void *context)
{
    struct mirror *mirror = context;

    MAP_EACH(item, mirror->items) {
        if (item->unlisted)
            store(item, NULL);
        item->unlisted = false;
    }
    mirror->due_at = 0;
}

void mirror_start(struct mirror *mirror)
{
    struct kube_watch_options options = {
        .kind = mirror->kind,
        .ns = mirror->ns,
        .label_selector = mirror->label_selector,
        .on_list_begun = on_list_begun,
        .on_object = on_object,
        .on_deleted = on_deleted,
        .on_list_complete = on_list_complete,
        .context = mirror,
        .backoff.limit = 5 * SECOND_MS,
    };

    mirror->watch = kube_watch_new(mirror->options->client, &options);
}

void mirror_stop(struct mirror *mirror)
{
    struct mirror_item *item, *next;

    kube_watch_free(mirror->watch);
    HASH_ITER(hh, mirror->items, item, next)
        drop(item);
}

bool mirror_begin_pass(struct mirror *mirror, bool has_news)
{
    struct mirror_item *item, *next;

    if (has_news)
        mirror->due_at = 0;
    if (mirror->due_at > time_monotonic() || !kube_watch_healthy(mirror->watch) ||
        !kube_lease_may_write(mirror->options->lease))
        return false;
    HASH_ITER(hh, mirror->items, item, next)
        if (!item->wanted && !item->version && !item->call)
            drop(item);
        else
            item->wanted = false;
    mirror->due_at = TIME_NEVER;
    return true;
}

struct mirror_item *mirror_want(struct mirror *mirror, const char *ns, const char *name)
{
    struct mirror_item *item = item_of(mirror, ns, name);

    item->wanted = true;
    return item;
}

bool mirror_may_write(struct mirror_item *item)
{
    struct mirror *mirror = item->mirror;

    if (item->call || mirror->in_flight >= MOST_IN_FLIGHT)
        return false;
    if (item->retry_at <= time_monotonic())
        return true;
    mirror->due_at = LESSER(mirror->due_at, item->retry_at);
    return false;
}

static void on_written(void *context, const struct kube_result *result)
{
    struct mirror_item *item = context;
    struct mirror *mirror = item->mirror;

    item->call = NULL;
    mirror->in_flight--;
    mirror->due_at = 0;
    if (item->deleting && (result->outcome == KUBE_OK || result->outcome == KUBE_NOT_FOUND)) {
        store(item, NULL);
    } else if (result->outcome == KUBE_OK) {
        if (!is_outdated(item, result->body))
            store(item, result->body);
        kube_backoff_reset(&item->backoff);
    } else {
        item->retry_at = time_monotonic() + kube_backoff_next(&item->backoff, result->retry_after);
        log_write(item->backoff.step < MINUTE_MS ? LOG_LEVEL_INFO : LOG_LEVEL_WARN,
                  "cannot publish; will try again", "kind", mirror->kind->name, "object", item->key,
                  "error", result->error.text, NULL);
    }
    mirror->options->on_change(mirror->options->context);
}

void mirror_send(struct mirror_item *item, struct kube_request request)
{
    request.kind = item->mirror->kind;
    request.ns = item->ns;
    request.name = item->name;
    item->deleting = request.verb == KUBE_DELETE;
    item->mirror->in_flight++;
    item->call = kube_send(item->mirror->options->client, &request, on_written, item);
}

json_t *mirror_draft(const struct mirror_item *item, const char *digest)
{
    const struct kube_kind *kind = item->mirror->kind;

    return mem_check(json_pack("{s:s, s:s, s:{s:s, s:s, s:{s:s}}}", "apiVersion", kind->api_version,
                               "kind", kind->name, "metadata", "namespace", item->ns, "name",
                               item->name, "annotations", FLEET_DIGEST, digest));
}
