#include "control/informer.h"

#include "base/json.h"
#include "base/text.h"
#include "control/kinds.h"
#include "control/stopwatch.h"
#include "fleet/decode.h"

static void changed(const struct informer *informer)
{
    if (informer->on_change)
        informer->on_change(informer->context);
}

static void on_list_begun(void *context)
{
    const struct informer *informer = context;

    fleet_begin_list(informer->fleet, informer->kind);
}

static void on_object(void *context, json_t *object)
{
    const struct informer *informer = context;

    if (informer->kind == FLEET_KUEUE_CONFIG &&
        !text_equal(jsonx_string(object, "metadata.name"), informer->fleet->kueue_config_map))
        return; /* a single list has its whole namespace */
    fleet_observe(informer->fleet, informer->kind, object, time_now());
    if (informer->kind == FLEET_WORKLOAD)
        stopwatch_run(fleet_work(informer->fleet, jsonx_string(object, "metadata.uid")));
    else if (informer->kind == FLEET_START_RECEIPT)
        stopwatch_run(fleet_work(informer->fleet, jsonx_string(object, "spec.workload.uid")));
    else if (informer->kind == FLEET_AGENT && informer->on_agent)
        informer->on_agent(informer->context, object);
    changed(informer);
}

static void on_deleted(void *context, json_t *object)
{
    const struct informer *informer = context;

    fleet_observe_deletion(informer->fleet, informer->kind, object);
    changed(informer);
}

static void on_unreadable(void *context, json_t *stub)
{
    const struct informer *informer = context;

    fleet_observe_unreadable(informer->fleet, informer->kind, stub);
}

static void on_list_complete(void *context)
{
    struct informer *informer = context;

    fleet_end_list(informer->fleet, informer->kind);
    informer->listed = informer->fleet->listed[informer->kind] = true;
    informer->unserved = false;
    changed(informer);
}

static void on_refused(void *context, enum kube_outcome outcome)
{
    struct informer *informer = context;

    informer->listed = true;
    informer->fleet->listed[informer->kind] = false;
    informer->unserved = outcome == KUBE_NOT_FOUND;
    changed(informer);
}

struct kube_listing informer_listing(struct informer *informer, const char *ns)
{
    const struct control_kind *where = &control_kinds[informer->kind];

    if (informer->kind == FLEET_KUEUE_CONFIG)
        ns = informer->fleet->kueue_ns;
    return (struct kube_listing){&where->kube, where->own_namespace ? informer->own_ns : ns,
                                 where->label_selector, on_object, informer};
}

void informer_watch(struct informer *informer, struct kube_client *client,
                    struct kube_watch_options options)
{
    struct kube_listing all = informer_listing(informer, NULL);
    AUTO_FREE char *by_name = mem_printf("metadata.name=%s", informer->fleet->kueue_config_map);

    options.kind = all.kind;
    options.ns = all.ns;
    options.label_selector = all.label_selector;
    options.field_selector = informer->kind == FLEET_KUEUE_CONFIG ? by_name : NULL;
    options.on_refused = control_kinds[informer->kind].optional ? on_refused : NULL;
    options.on_list_begun = on_list_begun;
    options.on_object = on_object;
    options.on_deleted = on_deleted;
    options.on_unreadable = on_unreadable;
    options.on_list_complete = on_list_complete;
    options.context = informer;
    informer->watch = kube_watch_new(client, &options);
}
