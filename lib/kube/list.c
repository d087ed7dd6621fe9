#include "kube/list.h"

#include "base/json.h"
#include "http/url.h"
#include "kube/exchange.h"
#include "kube/split.h"

#include <event2/event.h>

#define PAGE_SIZE "500"
#define PAGE_TIMEOUT MINUTE_MS

struct page {
    const struct kube_listing *listing;
    struct kube_split split;
    bool too_large, over;
    enum kube_outcome outcome;
    struct error *error;
};

static void on_item(void *context, struct kube_span text)
{
    const struct kube_listing *listing = ((struct page *)context)->listing;
    json_auto_t *object = kube_decode_lean(text) ?: kube_decode_stub(text);

    listing->on_object(listing->context, object);
}

static void on_data(void *context, const char *data, size_t size)
{
    struct page *page = context;

    page->too_large = page->too_large || !kube_split_feed(&page->split, data, size);
}

static void on_done(void *context, const struct kube_result *result)
{
    struct page *page = context;

    page->over = true;
    page->outcome = result->outcome;
    if (result->outcome != KUBE_OK)
        error_set(page->error, "%s", result->error.text);
}

/* Replaces `*token` with that of the next page, or NULL after the last. */
static enum kube_outcome read_page(struct kube_client *client, const struct kube_listing *listing,
                                   const char *fields, char **token, struct error *error)
{
    struct page page = {
        listing, {.is_list = true, .on_item = on_item, .context = &page}, .error = error};
    AUTO_FREE char *path = kube_kind_path(listing->kind, listing->ns, NULL);
    AUTO_FREE char *old_token = TAKE(*token);

    http_url_add_query(&path, "labelSelector", listing->label_selector);
    http_url_add_query(&path, "fieldSelector", fields);
    http_url_add_query(&path, "limit", PAGE_SIZE);
    http_url_add_query(&path, "continue", old_token);
    kube_exchange_start(client, &(struct kube_exchange){.path = path,
                                                        .timeout = PAGE_TIMEOUT,
                                                        .on_data = on_data,
                                                        .on_done = on_done,
                                                        .context = &page});
    while (!page.over)
        event_base_loop(kube_client_loop(client), EVLOOP_ONCE);

    json_auto_t *list = json_loads(page.split.rest.data ?: "", 0, NULL);
    const char *next = jsonx_string(list, "metadata.continue");
    kube_split_clear(&page.split);
    if (page.outcome != KUBE_OK)
        return page.outcome;
    if (page.too_large || !json_object_get(list, "items")) {
        error_set(error, page.too_large ? KUBE_SPLIT_TOO_LARGE
                                        : "the answer is not a whole Kubernetes list");
        return KUBE_INVALID;
    }
    *token = next && *next ? mem_strdup(next) : NULL;
    return KUBE_OK;
}

enum kube_outcome kube_list_where(struct kube_client *client, const struct kube_listing *listing,
                                  const char *fields, struct error *error)
{
    AUTO_FREE char *token = NULL;
    enum kube_outcome outcome;

    do
        outcome = read_page(client, listing, fields, &token, error);
    while (token);
    if (outcome != KUBE_OK)
        error_wrap(error, "cannot list %s of %s", listing->kind->plural,
                   listing->kind->api_version);
    return outcome;
}

enum kube_outcome kube_list_blocking(struct kube_client *client, const struct kube_listing *listing,
                                     struct error *error)
{
    return kube_list_where(client, listing, NULL, error);
}

int64_t kube_list_total(const json_t *page)
{
    return (int64_t)json_array_size(jsonx_at(page, "items")) +
           jsonx_integer(page, "metadata.remainingItemCount", 0);
}
