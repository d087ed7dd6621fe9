#include "cli/line.h"

#include "cli/output.h"
#include "fleet/decode.h"
#include "fleet/queue_order.h"

#include <inttypes.h>

struct line {
    struct cli_session *session;
    const struct fleet_workload *workload;
    struct fleet *seen; /* beyond the session's, whose objects must stay where they are */
    enum fleet_kind listing;
    const char *queue; /* the ClusterQueue, or NULL if the user may not find out */
    bool is_whole;     /* no namespace of it is hidden */
    size_t waiting, ahead, more_urgent;
    const char *resource; /* the one that it is told about */
    quantity_milli running, asked_ahead;
};

static void on_object(void *context, json_t *object)
{
    const struct line *line = context;

    fleet_observe(line->seen, line->listing, object, time_now());
}

static bool load(struct line *line, enum fleet_kind kind, const char *ns)
{
    struct kube_listing listing = {&control_kinds[kind].kube, ns, NULL, on_object, line};

    line->listing = kind;
    return kube_list_blocking(line->session->client, &listing, &(struct error){0}) == KUBE_OK;
}

static const char *queue_of(const struct line *line, const struct fleet_workload *workload)
{
    const struct fleet_local_queue *local =
        fleet_find(line->seen, FLEET_LOCAL_QUEUE, workload->object.ns, workload->local_queue);

    return workload->reserved_in ?: local ? local->cluster_queue : NULL;
}

/* A new reference: the set of namespaces that feed its ClusterQueue. */
static json_t *find_namespaces(struct line *line)
{
    const char *own = line->workload->object.ns;
    json_t *namespaces = json_pack("{s:b}", own, true);

    line->is_whole = load(line, FLEET_LOCAL_QUEUE, NULL);
    if (!line->is_whole)
        load(line, FLEET_LOCAL_QUEUE, own);
    line->queue = queue_of(line, line->workload);
    FLEET_EACH(local_queue, local, line->seen, FLEET_LOCAL_QUEUE)
        if (line->queue && text_equal(local->cluster_queue, line->queue))
            json_object_set_new(namespaces, local->object.ns, json_true());
    return namespaces;
}

static void load_neighbours(struct line *line)
{
    json_auto_t *namespaces = find_namespaces(line), *queue = NULL;
    const char *ns;
    json_t *unused;

    json_object_foreach(namespaces, ns, unused)
        if (!text_equal(ns, line->workload->object.ns))
            line->is_whole &= load(line, FLEET_WORKLOAD, ns);
    if (line->queue && cli_get(line->session, &control_kinds[FLEET_QUEUE].kube, NULL, line->queue,
                               &queue) == KUBE_OK)
        fleet_observe(line->seen, FLEET_QUEUE, queue, time_now());
}

/* Held work keeps its place. */
static bool waits(const struct fleet_workload *workload)
{
    return !workload->finished && !workload->reserved_in &&
           (workload->active || workload->hold.reason);
}

static quantity_milli asked(const struct fleet_workload *workload, const char *resource)
{
    quantity_milli total = 0;

    LIST_EACH(set, &workload->pod_sets) {
        LIST_EACH(amount, &set->usage)
            total += text_equal(amount->resource, resource) ? amount->quantity : 0;
        if (!workload->reserved_in)
            total += set->count * (fleet_requested(&set->charged, resource)
                                       ?: fleet_requested(&set->requests, resource));
    }
    return LESSER(total, QUANTITY_MAX);
}

/* A device if it asks for any, since their names have a domain. */
static const char *scarcest_resource(const struct fleet_workload *workload)
{
    const char *found = NULL;

    LIST_EACH(set, &workload->pod_sets)
        LIST_EACH(request, set->charged.count ? &set->charged : &set->requests)
            if (request->quantity &&
                (!found || (strchr(request->resource, '/') && !strchr(found, '/'))))
                found = request->resource;
    return found;
}

static void count(struct line *line, const struct fleet_workload *other)
{
    const struct fleet_workload *workload = line->workload;

    if (other->finished || (line->queue ? !text_equal(queue_of(line, other), line->queue)
                                        : !text_equal(other->local_queue, workload->local_queue)))
        return;
    if (other->reserved_in)
        line->running += asked(other, line->resource);
    line->waiting += waits(other);
    if (!waits(other) || !fleet_is_queued_before(other, workload))
        return;
    line->ahead++;
    line->more_urgent += other->priority > workload->priority;
    line->asked_ahead += asked(other, line->resource);
}

static const char *place_in_words(const struct line *line, const struct fleet_queue *queue)
{
    struct cli_session *session = line->session;

    return CLI_SAY(
        session, "%zu of %zu waiting%s, at priority %" PRId64 "%s%s", line->ahead + 1,
        line->waiting, line->is_whole ? "" : " in the namespaces that you may read",
        line->workload->priority,
        line->more_urgent ? CLI_SAY(session, "; behind %s of higher priority",
                                    cli_counted(&session->arena, line->more_urgent, "workload"))
                          : "",
        queue && queue->orders_by_usage ? "; Kueue goes by each LocalQueue's past use first" : "");
}

static const char *need_in_words(const struct line *line, const struct fleet_queue *queue)
{
    struct cli_session *session = line->session;
    quantity_milli owned = 0;

    if (!line->resource)
        return NULL;
    if (queue)
        LIST_EACH(quota, &queue->quotas)
            owned += text_equal(quota->resource, line->resource) ? quota->nominal : 0;
    return CLI_SAY(session, "%s %s; its queue%s runs %s%s",
                   quantity_format(asked(line->workload, line->resource)).text, line->resource,
                   queue ? CLI_SAY(session, " owns %s and", quantity_format(owned).text) : "",
                   quantity_format(line->running).text,
                   line->asked_ahead ? CLI_SAY(session, ", and the work ahead asks for %s",
                                               quantity_format(line->asked_ahead).text)
                                     : "");
}

static bool is_in_line(const struct fleet_workload *workload)
{
    return workload && waits(workload) && workload->local_queue;
}

int64_t cli_line_size(struct cli_session *session, const struct fleet_workload *workload)
{
    if (!is_in_line(workload))
        return 0;

    CLEANUP(fleet_free_at) struct fleet *seen = fleet_new();
    json_auto_t *namespaces = find_namespaces(&(struct line){session, workload, .seen = seen});
    const char *ns;
    json_t *unused;
    int64_t size = 0;

    json_object_foreach(namespaces, ns, unused) {
        json_auto_t *page = NULL;

        cli_send(session,
                 &(struct kube_request){KUBE_COUNT, &control_kinds[FLEET_WORKLOAD].kube, .ns = ns},
                 &page);
        size += kube_list_total(page);
    }
    return GREATER(size, 1);
}

void cli_line_describe(struct cli_session *session, const struct fleet_workload *workload,
                       json_t *answer)
{
    if (!is_in_line(workload))
        return;

    CLEANUP(fleet_free_at) struct fleet *seen = fleet_new();
    struct line line = {session, workload, seen, .resource = scarcest_resource(workload)};

    load_neighbours(&line);
    FLEET_EACH(workload, other, session->fleet, FLEET_WORKLOAD)
        if (text_equal(other->object.ns, workload->object.ns))
            count(&line, other);
    FLEET_EACH(workload, other, seen, FLEET_WORKLOAD)
        count(&line, other);

    const struct fleet_queue *queue =
        line.queue ? fleet_find(seen, FLEET_QUEUE, NULL, line.queue) : NULL;
    json_object_update_new(
        answer,
        json_pack("{s:{s:I, s:I, s:I, s:I, s:b}, s:s, s:o*, s:o*}", "line", "place",
                  (json_int_t)line.ahead + 1, "waiting", (json_int_t)line.waiting, "priority",
                  (json_int_t)workload->priority, "higherPriority", (json_int_t)line.more_urgent,
                  "whole", line.is_whole, "place", place_in_words(&line, queue), "waitsFor",
                  jsonx_text(need_in_words(&line, queue)), "clusterQueue", jsonx_text(line.queue)));
}
