/* Joins workloads to their receipts and pods, and pods to their nodes. */
#include "fleet/links.h"

#include "base/compare.h"
#include "base/text.h"
#include "fleet/departed.h"
#include "fleet/devices.h"
#include "fleet/displaced.h"
#include "fleet/elastic.h"
#include "fleet/health.h"
#include "fleet/node_index.h"
#include "fleet/requests.h"
#include "fleet/shapes.h"
#include "fleet/wishes.h"

#include <utlist.h>

/* NULL for no name. */
static struct fleet_group *use_group(struct fleet *fleet, const char *ns, const char *name)
{
    struct fleet_group *group;

    if (!name)
        return NULL;
    struct fleet_key key = fleet_key(ns, name);
    HASH_FIND(hh, fleet->groups, key.text, key.length, group);
    if (!group) {
        group = mem_alloc(1, sizeof(*group));
        group->key = mem_strdup(key.text);
        HASH_ADD_STR(fleet->groups, key, group);
    }
    group->users++;
    return group;
}

static void leave_group(struct fleet *fleet, struct fleet_group *group)
{
    if (!group || --group->users || !fleet->groups)
        return;
    HASH_DEL(fleet->groups, group);
    fleet_clear_departed(group);
    free(group->works.items);
    free(group->guests.items);
    free(group->key);
    free(group);
}

static struct fleet_group *enter_group(struct fleet_work *work, struct fleet_group *group)
{
    if (group) {
        group->has_work = true;
        LIST_ADD(&group->works, work);
    }
    return group;
}

static void quit_group(struct fleet *fleet, const struct fleet_work *work,
                       struct fleet_group *group)
{
    if (!group)
        return;
    LIST_REMOVE(&group->works, work);
    fleet_follow_slices(fleet, group);
    leave_group(fleet, group);
}

static bool has_plain_workload(const struct fleet_group *group)
{
    if (group)
        LIST_EACH(work, &group->works)
            if ((*work)->slice && !(*work)->slice->first_slice)
                return true;
    return false;
}

/* A tenant can write the name of a first slice on any pod, so it yields to a Workload that is none.
 */
static void group_pod(struct fleet *fleet, struct fleet_pod *pod)
{
    pod->group = pod->named ? use_group(fleet, pod->object.ns, pod->named)
                            : use_group(fleet, NULL, pod->owner_uid);
    if (has_plain_workload(pod->group))
        pod->first_slice = NULL;
    pod->workload = pod->first_slice ?: pod->named;
    if (pod->first_slice) {
        pod->home = pod->group;
        pod->group = use_group(fleet, pod->object.ns, pod->first_slice);
    }
    if (pod->home)
        LIST_ADD(&pod->home->guests, pod);
    if (pod->group)
        DL_APPEND2(pod->group->pods, pod, group_prev, group_next);
}

static void leave_home(struct fleet *fleet, struct fleet_pod *pod)
{
    if (pod->home)
        LIST_REMOVE(&pod->home->guests, pod);
    leave_group(fleet, TAKE(pod->home));
}

/* For pods that were listed before their Workload. */
static void call_guests_home(struct fleet *fleet, struct fleet_group *home)
{
    while (home && home->guests.count && has_plain_workload(home)) {
        struct fleet_pod *pod = home->guests.items[0];

        DL_DELETE2(pod->group->pods, pod, group_prev, group_next);
        leave_group(fleet, pod->group);
        leave_home(fleet, pod);
        group_pod(fleet, pod);
    }
}

struct fleet_work *fleet_work(const struct fleet *fleet, const char *uid)
{
    struct fleet_work *work = NULL;

    if (uid)
        HASH_FIND_STR(fleet->works, uid, work);
    return work;
}

/* Of a Workload, only the names and uids. */
static struct receipt_subject subject_of(const struct fleet_object *object)
{
    if (object->kind == FLEET_START_RECEIPT)
        return ((const struct fleet_start_receipt *)object)->record.subject;
    if (object->kind == FLEET_RECLAIM_RECEIPT)
        return ((const struct fleet_reclaim_receipt *)object)->record.subject;
    return (struct receipt_subject){.workload_name = object->name,
                                    .first_slice =
                                        ((const struct fleet_workload *)object)->first_slice,
                                    .workload_uid = object->uid,
                                    .job_uid = ((const struct fleet_workload *)object)->job.uid};
}

/* A Workload that has been on hold has a receipt for each time that it was not. */
static struct fleet_start_receipt *later_of(struct fleet_start_receipt *known,
                                            struct fleet_start_receipt *receipt)
{
    return known && !text_equal(known->object.name, receipt->object.name) &&
                   known->record.submitted_at > receipt->record.submitted_at
               ? known
               : receipt;
}

/* A receipt of 0.1.0 names no first slice, and may be listed before the Workload that does. */
static void join_slices(struct fleet *fleet, struct fleet_work *work, struct fleet_group *slices)
{
    struct fleet_group *before = work->named;

    slices->is_elastic = true;
    if (slices == before) {
        leave_group(fleet, slices);
        return;
    }
    work->named = enter_group(work, slices);
    quit_group(fleet, work, before);
}

static void join_work(struct fleet *fleet, struct fleet_object *object)
{
    struct receipt_subject subject = subject_of(object);
    struct fleet_work *work = fleet_work(fleet, subject.workload_uid);

    if (!subject.workload_uid || !subject.workload_name)
        return;
    if (!work) {
        work = mem_alloc(1, sizeof(*work));
        work->uid = mem_strdup(subject.workload_uid);
        work->named = enter_group(
            work, use_group(fleet, object->ns, subject.first_slice ?: subject.workload_name));
        HASH_ADD_STR(fleet->works, uid, work);
    }
    work->owned = work->owned ?: enter_group(work, use_group(fleet, NULL, subject.job_uid));
    if (subject.first_slice && !work->named->is_elastic)
        join_slices(fleet, work, use_group(fleet, object->ns, subject.first_slice));
    if (object->kind == FLEET_WORKLOAD)
        work->workload = work->slice = (struct fleet_workload *)object;
    else if (object->kind == FLEET_START_RECEIPT)
        work->start = later_of(work->start, (struct fleet_start_receipt *)object);
    else
        LIST_ADD(&work->recalls, (struct fleet_reclaim_receipt *)object);
    call_guests_home(fleet, work->named);
    call_guests_home(fleet, work->owned);
    fleet_follow_pods(work);
    fleet_follow_slices(fleet, work->named);
    fleet_note_admission(work);
    fleet_assign(fleet, work);
}

static void leave_work(struct fleet *fleet, const struct fleet_object *object)
{
    struct fleet_work *work = fleet_work(fleet, subject_of(object).workload_uid);

    if (!work)
        return;
    if (work->slice == (const void *)object)
        work->slice = NULL;
    if (work->workload == (const void *)object)
        work->workload = NULL;
    if (work->start == (const void *)object) {
        /* If it comes back from being on hold, it begins afresh. */
        work->start = NULL;
        work->notes = (struct fleet_notes){0};
        work->admission = (struct fleet_admission){0};
        fleet_note_admission(work);
    }
    LIST_REMOVE(&work->recalls, (const void *)object);
    if (work->slice || work->start || work->recalls.count) {
        fleet_follow_slices(fleet, work->named);
        fleet_assign(fleet, work);
        return;
    }
    fleet_unassign(work);
    quit_group(fleet, work, work->named);
    quit_group(fleet, work, work->owned);
    HASH_DEL(fleet->works, work);
    free(work->recalls.items);
    free(work->uid);
    free(work);
}

struct fleet_host *fleet_host(const struct fleet *fleet, const char *name)
{
    struct fleet_host *host = NULL;

    if (name)
        HASH_FIND_STR(fleet->hosts, name, host);
    return host;
}

static struct fleet_host *host_named(struct fleet *fleet, const char *name)
{
    struct fleet_host *host = fleet_host(fleet, name);

    if (!host) {
        host = mem_alloc(1, sizeof(*host));
        host->name = mem_strdup(name);
        HASH_ADD_STR(fleet->hosts, name, host);
        fleet_forget_node_indexes(fleet);
    }
    return host;
}

static void count_on_host(struct fleet_host *host, const char *resource, quantity_milli quantity)
{
    LIST_EACH(used, &host->used)
        if (text_equal(used->resource, resource)) {
            used->quantity += quantity;
            return;
        }
    LIST_ADD(&host->used, {mem_strdup(resource), quantity});
}

/* A canary gives way to anything, so it takes no room. */
static void count_pod(const struct fleet *fleet, const struct fleet_pod *pod, int sign)
{
    if (fleet_is_canary(fleet, pod))
        return;
    LIST_EACH(request, &pod->requests)
        count_on_host(pod->host, request->resource, sign * request->quantity);
    if (!pod->ended)
        count_on_host(pod->host, "pods", sign * QUANTITY_UNIT);
}

static void drop_host_if_unused(struct fleet *fleet, struct fleet_host *host)
{
    if (host->node || host->pods || host->slices.count)
        return;
    HASH_DEL(fleet->hosts, host);
    fleet_forget_node_indexes(fleet);
    LIST_EACH(used, &host->used)
        free((char *)used->resource);
    free(host->used.items);
    free(host->probes.items);
    free(host->slices.items);
    free(host->name);
    free(host);
}

static void join_agent(const struct fleet *fleet, struct fleet_pod *pod)
{
    const struct fleet_agent *agent =
        fleet_find(fleet, FLEET_AGENT, pod->object.ns, pod->object.name);

    pod->agent = agent && text_equal(agent->pod_uid, pod->object.uid) ? agent : NULL;
}

static bool repels(const struct fleet_pod *pod)
{
    return pod->rules && pod->rules->anti_affinity.count;
}

static void join_pod(struct fleet *fleet, struct fleet_pod *pod)
{
    group_pod(fleet, pod);
    if (repels(pod))
        LIST_ADD(&fleet->repelling, pod);
    if (pod->node) {
        pod->host = host_named(fleet, pod->node);
        count_pod(fleet, pod, +1);
        if (pod->probe)
            LIST_ADD(&pod->host->probes, pod);
        pod->host->pods++;
    }
    if (fleet_is_canary(fleet, pod)) {
        LIST_ADD(&fleet->canaries, pod);
        fleet->canary_created_at = GREATER(fleet->canary_created_at, pod->object.created_at);
    } else if (pod->host && fleet_pod_has_devices(pod) && fleet_failed_at_launch(pod)) {
        pod->host->launch_failed_at = GREATER(pod->host->launch_failed_at, pod->ended_at ?: pod->fault->time ?: pod->placed_at);
    }
    join_agent(fleet, pod);
}

static void follow_pods(struct fleet *fleet, const struct fleet_group *group)
{
    if (group)
        LIST_EACH(work, &group->works)
            if (fleet_follow_pods(*work))
                fleet_assign(fleet, *work);
}

static void leave_pod(struct fleet *fleet, struct fleet_pod *pod)
{
    LIST_REMOVE(&fleet->canaries, pod);
    if (repels(pod)) {
        LIST_REMOVE(&fleet->repelling, pod);
    }
    if (pod->group)
        DL_DELETE2(pod->group->pods, pod, group_prev, group_next);
    follow_pods(fleet, pod->group);
    leave_group(fleet, pod->group);
    leave_home(fleet, pod);
    if (pod->host) {
        count_pod(fleet, pod, -1);
        LIST_REMOVE(&pod->host->probes, pod);
        pod->host->pods--;
        fleet_judge_host(fleet, pod->host);
        drop_host_if_unused(fleet, pod->host);
    }
}

/* A pod of a known workload concerns its cohort. Any other may be anybody's. */
static void touch_pod(struct fleet *fleet, const struct fleet_pod *pod)
{
    const struct fleet_object *workload =
        pod ? fleet_find(fleet, FLEET_WORKLOAD, pod->object.ns, pod->workload) : NULL;

    if (workload)
        fleet_touch(fleet_work(fleet, workload->uid));
    else if (pod)
        fleet_touch_all(fleet);
}

static bool holds_room(const struct fleet_pod *pod)
{
    return pod && pod->node && !pod->ended;
}

static void count_devices(const struct fleet *fleet, struct fleet_pod *pod)
{
    if (fleet->counted_classes.count || pod->tenure.requests.items != pod->declared.items)
        fleet_count_pod_devices(fleet, pod, fleet_host(fleet, pod->node));
    if (!pod->ended)
        pod->requests = pod->tenure.requests;
}

static void count_new_pod(const struct fleet *fleet, const struct fleet_pod *old,
                          struct fleet_pod *pod)
{
    pod->declared = pod->tenure.requests;
    if (old)
        fleet_requests_update(&pod->object.arena, &pod->devices, &old->devices);
    count_devices(fleet, pod);
}

static void recount_pod(struct fleet *fleet, struct fleet_pod *pod)
{
    const struct fleet_request *before = pod->tenure.requests.items;

    if (pod->host)
        count_pod(fleet, pod, -1);
    count_devices(fleet, pod);
    if (pod->host)
        count_pod(fleet, pod, +1);
    if (pod->tenure.requests.items != before)
        fleet_touch_all(fleet);
}

static void relink_pod(struct fleet *fleet, struct fleet_pod *old, struct fleet_pod *pod, bool same)
{
    if (pod) {
        count_new_pod(fleet, old, pod);
        join_pod(fleet, pod);
    } else {
        fleet_add_departed(old);
    }
    if (old)
        leave_pod(fleet, old);
    if (pod && (!old || old->group != pod->group))
        follow_pods(fleet, pod->group);
    if (pod && pod->host)
        fleet_judge_host(fleet, pod->host);
    if (fleet_is_canary(fleet, pod ? pod : old))
        fleet->canaries_dirty = true;
    else if (holds_room(old) != holds_room(pod))
        fleet_touch_all(fleet); /* cohorts may share its node */
    else if (!same)
        touch_pod(fleet, pod ? pod : old);
}

static void relink_agent(struct fleet *fleet, const struct fleet_object *agent)
{
    struct fleet_pod *pod = fleet_find(fleet, FLEET_POD, agent->ns, agent->name);

    if (pod)
        join_agent(fleet, pod);
    touch_pod(fleet, pod);
}

static void relink_node(struct fleet *fleet, const char *name, struct fleet_node *node)
{
    struct fleet_host *host = host_named(fleet, name);

    LIST_REMOVE(&fleet->planned_drains, host->node);
    if (node && node->drain.at) {
        LIST_ADD(&fleet->planned_drains, node);
        fleet->canaries_dirty = true; /* they are planned together */
    }
    host->node = node;
    if (node) {
        host->unready_since = node->unready_since;
        node->advertised = node->allocatable;
        node->withheld = node->unhealthy;
        fleet_count_node_devices(fleet, host);
    }
    fleet_judge_host(fleet, host);
    drop_host_if_unused(fleet, host);
}

static void relink_slice(struct fleet *fleet, const struct fleet_device_slice *old,
                         const struct fleet_device_slice *slice)
{
    if (slice && slice->node)
        LIST_ADD(&host_named(fleet, slice->node)->slices, slice);
    if (old && old->node) {
        struct fleet_host *host = host_named(fleet, old->node);

        LIST_REMOVE(&host->slices, old);
        drop_host_if_unused(fleet, host);
    }
    if (fleet->uncounted < FLEET_NEW_SLICES)
        fleet->uncounted = FLEET_NEW_SLICES;
}

static void relink_claim(struct fleet *fleet, const struct fleet_device_claim *claim)
{
    struct fleet_pod *pod =
        claim ? fleet_find(fleet, FLEET_POD, claim->object.ns, claim->holder) : NULL;

    if (pod)
        recount_pod(fleet, pod);
    fleet_touch_all(fleet);
}

void fleet_recount(struct fleet *fleet)
{
    bool devices_changed = fleet->uncounted >= FLEET_NEW_SLICES;

    if (!fleet->uncounted)
        return;
    if (devices_changed) {
        fleet_classify_devices(fleet, fleet->uncounted == FLEET_NEW_CLASSES);
        MAP_EACH(host, fleet->hosts)
            if (host->node)
                fleet_count_node_devices(fleet, host);
        fleet_forget_node_indexes(fleet);
    }
    if (fleet_recount_shapes(fleet) || devices_changed)
        fleet_touch_all(fleet);
    MAP_EACH(object, fleet->objects[FLEET_POD]) {
        struct fleet_pod *pod = (struct fleet_pod *)object;

        if (devices_changed || (pod->claim_templates.count && !pod->devices.count))
            recount_pod(fleet, pod);
    }
    fleet->uncounted = FLEET_COUNTED;
}

/* Kueue rewrites a queue's status at each admission, so this must not divide the fleet again. */
static void relink_queue(struct fleet *fleet, struct fleet_queue *old, struct fleet_queue *queue,
                         bool same)
{
    if (!old || !queue || !text_equal(old->parent, queue->parent))
        fleet->needs_division = true;
    fleet->settings_dirty |= fleet->needs_division || old->gated != queue->gated;
    if (fleet->needs_division)
        return;

    struct fleet_scope *scope = fleet_scope(fleet, fleet_root_of(fleet, queue->parent));
    LIST_EACH(member, &scope->queues)
        if (*member == old)
            *member = queue;
    scope->dirty |= !same;
}

static void relink_local_queue(struct fleet *fleet, const struct fleet_local_queue *old,
                               const struct fleet_local_queue *local)
{
    if (!old || !local || old->stopped != local->stopped)
        fleet->needs_division = true;
}

/* Fair sharing rewrites the state at each recall, so this must not divide the fleet again either.
 */
static void relink_state(struct fleet *fleet, const struct fleet_state *old,
                         struct fleet_state *state)
{
    struct fleet_scope *scope =
        old && state && old->cohort && *old->cohort && text_equal(old->cohort, state->cohort)
            ? fleet_scope(fleet, state->cohort)
            : NULL;

    fleet->settings_dirty = true;
    if (!scope || scope->state != old) {
        fleet->needs_division = true;
        return;
    }
    scope->state = state;
    scope->pressing = true;
    fleet_touch_all(fleet);
}

void fleet_relink(struct fleet *fleet, struct fleet_object *old, struct fleet_object *object)
{
    const struct fleet_object *either = object ? object : old;
    bool same = old && object && old->fingerprint && old->fingerprint == object->fingerprint;

    if (!either)
        return;
    fleet_note_displaced(fleet, old, object);
    switch (either->kind) {
    case FLEET_WORKLOAD:
        if (object)
            fleet_join_shapes(fleet, (struct fleet_workload *)object);
        if (old)
            fleet_leave_shapes(fleet, (struct fleet_workload *)old);
        __attribute__((fallthrough));
    case FLEET_START_RECEIPT:
    case FLEET_RECLAIM_RECEIPT:
        if (object)
            join_work(fleet, object);
        if (old)
            leave_work(fleet, old);
        break;
    case FLEET_POD:
        relink_pod(fleet, (struct fleet_pod *)old, (struct fleet_pod *)object, same);
        break;
    case FLEET_AGENT:
        relink_agent(fleet, either);
        break;
    case FLEET_QUEUE:
        relink_queue(fleet, (struct fleet_queue *)old, (struct fleet_queue *)object, same);
        break;
    case FLEET_LOCAL_QUEUE:
        relink_local_queue(fleet, (void *)old, (void *)object);
        break;
    case FLEET_STATE:
        relink_state(fleet, (void *)old, (void *)object);
        break;
    case FLEET_COHORT:
        fleet->needs_division = fleet->settings_dirty = true;
        break;
    case FLEET_SOURCE:
    case FLEET_ADMISSION_CHECK:
        fleet->settings_dirty = true;
        break;
    case FLEET_DEVICE_CLAIM:
        if (!same)
            relink_claim(fleet, (void *)object);
        break;
    case FLEET_DEVICE_TEMPLATE:
        if (!same && !fleet->uncounted)
            fleet->uncounted = FLEET_NEW_TEMPLATES;
        break;
    case FLEET_DEVICE_SLICE:
        relink_slice(fleet, (void *)old, (void *)object);
        break;
    case FLEET_DEVICE_CLASS:
    case FLEET_KUEUE_CONFIG:
        fleet->uncounted = same ? fleet->uncounted : FLEET_NEW_CLASSES;
        break;
    case FLEET_CHECKS:
        MAP_EACH(host, fleet->hosts)
            fleet_judge_host(fleet, host);
        fleet_touch_all(fleet);
        break;
    case FLEET_NODE:
        relink_node(fleet, either->name, (struct fleet_node *)object);
        __attribute__((fallthrough));
    case FLEET_FLAVOR:
        if (!same)
            fleet_forget_node_indexes(fleet);
        __attribute__((fallthrough));
    default:
        if (!same)
            fleet_touch_all(fleet);
    }
}
