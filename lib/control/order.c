#include "control/order.h"

#include "control/encode.h"
#include "control/status.h"
#include "receipt/home.h"

#include <stdio.h>

struct order_key order_key_of(const struct plan_write *write)
{
    struct order_key key;

    snprintf(key.text, sizeof(key.text), "%d/%s/%s", (int)control_kind_of(write), write->ns ?: "",
             write->name);
    return key;
}

static void regard(struct order *order, const char *api_version, const char *kind, const char *name,
                   const char *uid)
{
    struct arena *arena = &order->arena;

    if (api_version && kind && name)
        order->regarding = (__typeof__(order->regarding)){
            arena_strdup(arena, api_version), arena_strdup(arena, kind), order->request.ns,
            arena_strdup(arena, name), arena_strdup(arena, uid)};
}

static void regard_subject(struct order *order, const struct receipt_subject *subject)
{
    regard(order, subject->job_api_version, subject->job_kind, subject->job_name, subject->job_uid);
    order->class_name = arena_strdup(&order->arena, subject->class_name);
}

/* Events go on the job, where its tenant looks, if there is one. */
static void choose_regarding(struct order *order, const struct plan_write *write)
{
    const struct kube_kind *kind = order->request.kind;

    regard(order, kind->api_version, kind->name, write->name, order->uid);
    if (order->kind == FLEET_START_RECEIPT) {
        regard_subject(order, &write->start->subject);
    } else if (order->kind == FLEET_RECLAIM_RECEIPT) {
        regard_subject(order, &write->recall->subject);
    } else if (order->kind == FLEET_WORKLOAD && write->object) {
        const struct fleet_workload *workload = (const struct fleet_workload *)write->object;

        regard(order, workload->job.api_version, workload->job.kind, workload->job.name,
               workload->job.uid);
    }
}

static void copy_events(struct order *order, const struct plan_write *write)
{
    struct arena *arena = &order->arena;

    LIST_EACH(event, &write->events)
        ARENA_ADD(arena, &order->events,
                  {event->reason, arena_strdup(arena, event->note), event->type});
    if (write->action != PLAN_VERDICT)
        return;

    struct plan_event event = control_status_event(write, arena);
    if (event.reason)
        ARENA_ADD(arena, &order->events, event);
}

void order_create_in(struct order *order, const char *ns)
{
    json_auto_t *old = (json_t *)order->request.body;

    order->request.verb = KUBE_CREATE;
    order->request.ns = ns;
    order->request.body = receipt_copy_to(old, ns);
}

/* A receipt is encoded for its job's namespace, which may not be where it goes. */
static void place_receipt(struct order *order, const struct fleet *fleet,
                          const struct fleet_object *stored)
{
    bool moved = stored && stored->moved;
    const char *ns =
        moved || fleet_namespace_is_ending(fleet, order->ns) ? fleet->own_ns : order->ns;

    if (stored ? fleet_needs_new_place(fleet, stored) : ns != order->ns) {
        order_create_in(order, ns);
    } else if (moved) {
        order->request.ns = ns;
        json_object_set_new(json_object_get(order->request.body, "metadata"), "namespace",
                            json_string(ns));
    }
}

struct order *order_new(const struct fleet *fleet, const struct plan_write *write, instant_ms now)
{
    struct kube_request request;

    if (!control_encode(write, now, &request))
        return NULL;

    struct order *order = mem_alloc(1, sizeof(*order));
    struct arena *arena = &order->arena;
    order->key = arena_strdup(arena, order_key_of(write).text);
    order->action = write->action;
    order->urgency = write->urgency;
    order->kind = control_kind_of(write);
    order->request = request;
    order->ns = order->request.ns = arena_strdup(arena, request.ns);
    order->request.name = arena_strdup(arena, request.name);
    order->request.uid = arena_strdup(arena, request.uid);
    order->gives_notice =
        (write->action == PLAN_TELL_POD || write->action == PLAN_TELL_AGENT) && write->notice.id;
    if (write->object) {
        order->uid = arena_strdup(arena, write->object->uid);
        order->version = write->object->version;
    }
    order->assumption = plan_assumption_of(write);
    order->assumption.work_uid = arena_strdup(arena, order->assumption.work_uid);
    if (write->action == PLAN_START_RECEIPT)
        order->timed_uid = arena_strdup(arena, write->start->subject.workload_uid);
    else if (write->action == PLAN_HOLD || write->action == PLAN_ANSWER)
        order->timed_uid = order->uid;
    choose_regarding(order, write);
    copy_events(order, write);
    if (fleet_is_receipt(order->kind))
        place_receipt(order, fleet, write->object);
    return order;
}

void order_free(struct order *order)
{
    json_decref((json_t *)order->request.body);
    arena_clear(&order->arena);
    free(order);
}
