#include "control/queued_write.h"

#include "control/encode.h"
#include "control/kinds.h"
#include "control/status.h"
#include "receipt/home.h"

#include <stdio.h>

struct queued_write_key queued_write_key_of(const struct plan_write *write)
{
    struct queued_write_key key;

    snprintf(key.text, sizeof(key.text), "%d/%s/%s", (int)control_kind_of(write), write->ns ?: "",
             write->name);
    return key;
}

static void regard(struct queued_write *item, const char *api_version, const char *kind,
                   const char *name, const char *uid)
{
    struct arena *arena = &item->arena;

    if (api_version && kind && name)
        item->regarding = (__typeof__(item->regarding)){
            arena_strdup(arena, api_version), arena_strdup(arena, kind), item->request.ns,
            arena_strdup(arena, name), arena_strdup(arena, uid)};
}

static void regard_subject(struct queued_write *item, const struct receipt_subject *subject)
{
    const struct kube_kind *workload = &control_kinds[FLEET_WORKLOAD].kube;

    if (subject->job_api_version)
        regard(item, subject->job_api_version, subject->job_kind, subject->job_name,
               subject->job_uid);
    else
        regard(item, workload->api_version, workload->name, subject->workload_name,
               subject->workload_uid);
    item->class_name = arena_strdup(&item->arena, subject->class_name);
}

/* Events go on the job, where its tenant looks, if there is one. */
static void choose_regarding(struct queued_write *item, const struct plan_write *write)
{
    const struct kube_kind *kind = item->request.kind;

    regard(item, kind->api_version, kind->name, write->name,
           item->kind == FLEET_KINDS ? write->job.uid : item->uid);
    if (item->kind == FLEET_START_RECEIPT) {
        regard_subject(item, &write->start->subject);
    } else if (item->kind == FLEET_RECLAIM_RECEIPT) {
        regard_subject(item, &write->recall->subject);
        item->cause = write->recall->cause;
    } else if (item->kind == FLEET_WORKLOAD && write->object) {
        const struct fleet_workload *workload = (const struct fleet_workload *)write->object;

        regard(item, workload->job.api_version, workload->job.kind, workload->job.name,
               workload->job.uid);
    }
}

static void copy_events(struct queued_write *item, const struct plan_write *write)
{
    struct arena *arena = &item->arena;

    LIST_EACH(event, &write->events)
        ARENA_ADD(arena, &item->events,
                  {event->reason, arena_strdup(arena, event->note), event->type});
    if (write->action == PLAN_VERDICT)
        control_status_events(write, arena, &item->events);
}

void queued_write_create_in(struct queued_write *item, const char *ns)
{
    json_auto_t *old = (json_t *)item->request.body;

    item->request.verb = KUBE_CREATE;
    item->request.ns = ns;
    item->request.body = receipt_copy_to(old, ns);
}

/* A receipt is encoded for its job's namespace, which may not be where it goes. */
static void place_receipt(struct queued_write *item, const struct fleet *fleet,
                          const struct fleet_object *stored)
{
    bool moved = stored && stored->moved;
    const char *ns = moved || fleet_namespace_is_ending(fleet, item->ns) ? fleet->own_ns : item->ns;

    if (stored ? fleet_needs_new_place(fleet, stored) : ns != item->ns) {
        queued_write_create_in(item, ns);
    } else if (moved) {
        item->request.ns = ns;
        json_object_set_new(json_object_get(item->request.body, "metadata"), "namespace",
                            json_string(ns));
    }
}

struct queued_write *queued_write_new(const struct fleet *fleet, const struct plan_write *write,
                                      instant_ms now)
{
    struct kube_request request;

    if (!control_encode(write, now, &request))
        return NULL;

    struct queued_write *item = mem_alloc(1, sizeof(*item));
    struct arena *arena = &item->arena;
    item->key = arena_strdup(arena, queued_write_key_of(write).text);
    item->action = write->action;
    item->urgency = write->urgency;
    item->kind = control_kind_of(write);
    item->request = request;
    item->ns = item->request.ns = arena_strdup(arena, request.ns);
    item->request.name = arena_strdup(arena, request.name);
    item->request.uid = arena_strdup(arena, request.uid);
    if ((write->action == PLAN_TELL_POD || write->action == PLAN_TELL_AGENT) && write->notice.id)
        item->notice_at = write->notice.notice_at;
    if (write->object) {
        item->uid = arena_strdup(arena, write->object->uid);
        item->version = write->object->version;
    }
    item->assumption = plan_assumption_of(write, arena);
    if (write->action == PLAN_START_RECEIPT)
        item->timed_uid = arena_strdup(arena, write->start->subject.workload_uid);
    else if (write->action == PLAN_HOLD || write->action == PLAN_ANSWER)
        item->timed_uid = item->uid;
    choose_regarding(item, write);
    copy_events(item, write);
    if (fleet_is_receipt(item->kind))
        place_receipt(item, fleet, write->object);
    return item;
}

void queued_write_free(struct queued_write *item)
{
    json_decref((json_t *)item->request.body);
    arena_clear(&item->arena);
    free(item);
}
